//! Reads an STL file, and makes one vertex of positions that are equal or differ only by rounding.
//!
//! Each piece is welded on its own thread, which leaves about a fifth of its corners for the table of the whole.

use std::io::Read;

use foldhash::HashMap;
use rayon::prelude::*;
use tiepoint_mesh::Mesh;
use tiepoint_mesh::cracks::close_cracks;

use super::rounding::{Digits, tolerance};
use super::{HEADER_BYTES, RECORD_BYTES};
use crate::cloud::Input;
use crate::mesh::draft::{Draft, Mark, check_count, too_large};
use crate::mesh::names::spelt;
use crate::mesh::precision::Stored;
use crate::mesh::rows::{Slip, cut_short, finite, keyword, three};
use crate::mesh::sources::Sources;
use crate::problem::{Problem, Reading};
use crate::text::{Dialect, Lines, Run, decoder, quoted};

const PIECE_RECORDS: usize = 1 << 13;
const BLOCK_RECORDS: usize = 16 * PIECE_RECORDS;

/// Distinct positions, in the order that they first came.
#[derive(Default)]
struct Welded {
    positions: Vec<[f64; 3]>,
    known: HashMap<(u64, u64, u64), u32>,
}

#[derive(Default)]
struct Piece {
    welded: Welded,
    corners: Vec<u32>,
    /// In text, each with the number of corners before it, and its line.
    events: Vec<(usize, usize, Event)>,
}

enum Event {
    Solid(String),
    LoopEnd,
    SolidEnd,
}

fn claimed_records(start: &[u8]) -> Option<u64> {
    start.get(..HEADER_BYTES)?.last_chunk().map(|&count| u32::from_le_bytes(count).into())
}

/// Whether a file is exactly as long as a binary one with this start.
pub fn is_binary(start: &[u8], length: u64) -> bool {
    claimed_records(start)
        .is_some_and(|count| count > 0 && length == HEADER_BYTES as u64 + count * RECORD_BYTES as u64)
}

/// Whether a file starts as a text one does. Many binary ones also start with "solid", but go on with zeros.
pub fn is_text(start: &[u8]) -> bool {
    let mut text = Vec::new();
    let decoded = decoder(start).take(512).read_to_end(&mut text);
    let word = text.trim_ascii_start().get(..5);
    decoded.is_ok() && word.is_some_and(|word| word.eq_ignore_ascii_case(b"solid")) && !text.contains(&0)
}

pub fn read(input: &Input, start: &[u8], sources: &mut Sources) -> Reading<Mesh> {
    let (mut draft, mut welded) = (Draft::default(), Welded::default());
    let stored = if !is_binary(start, input.length) && is_text(start) {
        read_text(input, &mut draft, &mut welded).map(|()| Stored::Text)
    } else {
        let count = record_count(start, input.length, sources)?;
        read_binary(input, count, &mut draft, &mut welded, sources).map(|()| Stored::Floats)
    }?;
    draft.positions = welded.positions;
    drop(welded.known);
    let digits = (stored == Stored::Text).then(|| Digits::of(input)).transpose()?;
    let distance = tolerance(&draft.positions, digits.as_ref());
    close_cracks(&mut draft.positions, &mut draft.triangles, distance);
    draft.finish(stored, Vec::new(), sources)
}

impl Welded {
    #[inline]
    fn index(&mut self, position: [f64; 3]) -> u32 {
        // Adding 0 makes −0 equal to it.
        *self.known.entry(position.map(|value| (value + 0.0).to_bits()).into()).or_insert_with(|| {
            self.positions.push(position);
            self.positions.len() as u32 - 1
        })
    }

    /// Adds a piece's positions, and gives its corners as indices among all.
    fn join(&mut self, piece: &Piece) -> Vec<u32> {
        let indices: Vec<_> = piece.welded.positions.iter().map(|&position| self.index(position)).collect();
        piece.corners.iter().map(|&corner| indices[corner as usize]).collect()
    }
}

impl Piece {
    #[inline]
    fn corner(&mut self, position: [f64; 3]) -> Result<(), Slip> {
        self.corners.push(self.welded.index(finite(position)?));
        Ok(())
    }

    fn decode(records: &[[u8; RECORD_BYTES]], first: usize) -> Reading<Self> {
        let mut piece = Self::default();
        piece.welded.known.reserve(records.len());
        for (record, index) in records.iter().zip(first..) {
            for corner in record[12..48].as_chunks::<4>().0.as_chunks::<3>().0 {
                let position = corner.map(|value| f32::from_le_bytes(value).into());
                piece.corner(position).map_err(|slip| slip.at(format!("triangle {index}")))?;
            }
        }
        Ok(piece)
    }

    fn parse(run: Run) -> Reading<Self> {
        let mut piece = Self::default();
        run.each_line(|line, number| {
            let (first, rest) = keyword(line);
            let (mut cells, mut event) = (Dialect::default().cells(line), None);
            if first.eq_ignore_ascii_case(b"solid") {
                event = Some(Event::Solid(spelt(rest)));
            }
            while event.is_none()
                && let Some(word) = cells.next()
            {
                let is = |known: &str| word.eq_ignore_ascii_case(known.as_bytes());
                if is("vertex") {
                    piece.corner(three(&mut cells)?)?;
                } else if is("normal") {
                    cells.nth(2);
                } else if is("endloop") {
                    piece.events.push((piece.corners.len(), number, Event::LoopEnd));
                } else if is("endsolid") || (is("end") && rest.to_ascii_lowercase().starts_with(b"solid")) {
                    event = Some(Event::SolidEnd);
                } else if is("color") || word == b"\x1a" {
                    break;
                } else if !["facet", "outer", "loop", "endfacet"].into_iter().any(is) {
                    return Err(Slip(format!("{} where a keyword belongs", quoted(word))));
                }
            }
            piece.events.extend(event.map(|event| (piece.corners.len(), number, event)));
            Ok(())
        })?;
        Ok(piece)
    }
}

/// Programs that write to a stream leave the count at 0, or too low.
fn record_count(start: &[u8], length: u64, sources: &mut Sources) -> Reading<usize> {
    let claimed = claimed_records(start).ok_or(Problem::CutShort)?;
    let (body, size) = (length - HEADER_BYTES as u64, RECORD_BYTES as u64);
    let held = body / size;
    if held < claimed {
        return Err(cut_short("triangle", held, claimed));
    } else if held > claimed && body.is_multiple_of(size) {
        sources.warn(format!("its header counts {claimed} triangles, but it has {held}; all are read"));
        return Ok(held as usize);
    } else if held > claimed {
        sources.warn(format!(
            "has {} bytes more than its header declares, which are left out",
            body - claimed * size
        ));
    }
    Ok(claimed as usize)
}

fn read_binary(
    input: &Input,
    count: usize,
    draft: &mut Draft,
    welded: &mut Welded,
    sources: &mut Sources,
) -> Reading<()> {
    let mut records = Vec::new();
    check_count(count as u64)?;
    // A closed surface has half as many vertices as triangles.
    if welded.known.try_reserve(count / 2).is_err() || draft.triangles.try_reserve_exact(count).is_err() {
        return Err(too_large(count as u64));
    }
    for first in (0..count).step_by(BLOCK_RECORDS) {
        records.resize(BLOCK_RECORDS.min(count - first), [0; RECORD_BYTES]);
        input
            .file
            .read_at(HEADER_BYTES as u64 + first as u64 * RECORD_BYTES as u64, records.as_flattened_mut())?;
        // Programs disagree on what the bits of the spare bytes mean.
        if records.iter().any(|record| record[48..] != records[0][48..]) {
            sources.leave_out("face colours");
        }
        let pieces = records.par_chunks(PIECE_RECORDS).enumerate();
        for piece in pieces
            .map(|(index, records)| Piece::decode(records, first + index * PIECE_RECORDS))
            .collect::<Vec<_>>()
        {
            draft.triangles.extend_from_slice(welded.join(&piece?).as_chunks().0);
        }
    }
    Ok(())
}

fn read_text(input: &Input, draft: &mut Draft, welded: &mut Welded) -> Reading<()> {
    let (mut lines, mut ring, mut ended) = (Lines::decoded(input.from(0))?, Vec::new(), false);
    while let Some(run) = Run::take(&mut lines, u64::MAX)? {
        for piece in run.parse(Piece::parse)? {
            let (corners, mut taken) = (welded.join(&piece), 0);
            for (count, line, event) in piece.events {
                ring.extend_from_slice(&corners[std::mem::replace(&mut taken, count)..count]);
                ended = matches!(event, Event::SolidEnd);
                match event {
                    Event::LoopEnd if ring.len() >= 3 => _ = draft.face(&ring),
                    Event::Solid(name) if ring.is_empty() => draft.mark(Mark::Name(name)),
                    Event::SolidEnd if ring.is_empty() => {}
                    _ => {
                        return Err(
                            Slip("the end of a facet that is not whole".into()).at(format!("line {line}"))
                        );
                    }
                }
                ring.clear();
            }
            ring.extend_from_slice(&corners[taken..]);
        }
    }
    if ended && ring.is_empty() {
        return Ok(());
    }
    Err(Problem::Mistyped(format!(
        "is truncated: it ends at line {} with no endsolid; copy or download it again",
        lines.taken
    )))
}
