//! The decoded rows of a TIFF image's strips or tiles.
//!
//! A large chunk is decoded in pieces of some rows, so that even one strip of a whole scene takes little memory.

use std::io::{self, Read};
use std::ops::Range;

use parking_lot::Mutex;
use tiff::tags::Predictor;

use super::cache::Cache;
use super::codec::{Codec, Rows};
use super::layout::Layout;
use crate::problem::{Problem, Reading};
use crate::shared_file::SharedFile;

/// A compressed chunk of up to this many bytes of samples is one piece.
const LARGEST_WHOLE: usize = 1 << 22;
const PIECE_BYTES: usize = 1 << 18;
/// From this length on, it pays to read only the wanted part of each uncompressed row.
const LONG_ROW_BYTES: usize = 1 << 14;
/// Streams that are kept for their next piece, besides one for each plane.
const SPARE_STREAMS: usize = 16;

pub struct Chunks {
    pub layout: Layout,
    file: SharedFile,
    cache: Cache,
    /// A compressed chunk can only be read from its start, so streams wait here, the newest last.
    paused: Mutex<Vec<Paused>>,
}

struct Paused {
    index: usize,
    next_row: usize,
    rows: Rows,
}

impl Chunks {
    pub fn new(layout: Layout, file: SharedFile, cache_bytes: usize) -> Self {
        Self { layout, file, cache: Cache::new(cache_bytes), paused: Mutex::default() }
    }

    /// The rows in a piece.
    pub fn piece_rows(&self) -> usize {
        let Layout { codec, chunk_height, .. } = &self.layout;
        let small = *codec != Codec::None && self.layout.row_bytes() * chunk_height <= LARGEST_WHOLE;
        if small || !codec.is_gradual() {
            return *chunk_height;
        }
        (PIECE_BYTES / self.layout.row_bytes()).clamp(1, *chunk_height)
    }

    /// Gives `take` the samples in `columns` of each of `rows`. Both count from the corner of chunk `index`.
    pub fn read(
        &self,
        index: usize,
        [columns, rows]: [Range<usize>; 2],
        take: impl FnMut(&[u8]),
    ) -> Reading<()> {
        let layout = &self.layout;
        let pixel = layout.chunk_bands() * layout.number.bytes();
        let bytes = columns.start * pixel..columns.end * pixel;
        let plain = layout.codec == Codec::None && layout.predictor == Predictor::None && !layout.is_packed();
        let done = if plain && layout.row_bytes() >= LONG_ROW_BYTES {
            self.read_directly(index, bytes, rows, take)
        } else {
            self.read_pieces(index, bytes, rows, take)
        };
        done.map_err(|problem| self.blame(index, problem))
    }

    fn read_directly(
        &self,
        index: usize,
        bytes: Range<usize>,
        rows: Range<usize>,
        mut take: impl FnMut(&[u8]),
    ) -> Reading<()> {
        let mut samples = vec![0; bytes.len()];
        for row in rows {
            let offset = self.layout.extents[index].0 + (row * self.layout.row_bytes() + bytes.start) as u64;
            self.file.part(offset, bytes.len() as u64).read_exact(&mut samples)?;
            self.layout.coding().undo(&mut samples);
            take(&samples);
        }
        Ok(())
    }

    fn read_pieces(
        &self,
        index: usize,
        bytes: Range<usize>,
        rows: Range<usize>,
        mut take: impl FnMut(&[u8]),
    ) -> Reading<()> {
        let (step, row_bytes) = (self.piece_rows(), self.layout.row_bytes());
        for first in (rows.start / step * step..rows.end).step_by(step) {
            let held = first..(first + step).min(self.layout.chunk(index).size()[1]);
            let piece =
                self.cache.get((index, first), held.len() * row_bytes, || self.decode(index, &held))?;
            for row in rows.start.max(first)..rows.end.min(held.end) {
                take(&piece[(row - first) * row_bytes..][bytes.clone()]);
            }
        }
        Ok(())
    }

    /// The samples of some whole rows, in this machine's byte order.
    fn decode(&self, index: usize, rows: &Range<usize>) -> Reading<Vec<u8>> {
        let (layout, row_bytes) = (&self.layout, self.layout.stored_row_bytes());
        let mut stream = self.stream_at(index, rows.start)?;
        let mut stored = vec![0; rows.len() * row_bytes];
        stream.read_exact(&mut stored)?;
        if rows.end == layout.chunk(index).size()[1] {
            layout.codec.finish(stream, (layout.chunk_height - rows.end) * row_bytes)?;
        } else if layout.codec != Codec::None {
            self.pause(Paused { index, next_row: rows.end, rows: stream });
        }
        if layout.is_packed() {
            return Ok(unpack(&stored, layout));
        }
        stored.chunks_exact_mut(row_bytes).for_each(|row| layout.coding().undo(row));
        Ok(stored)
    }

    fn stream_at(&self, index: usize, row: usize) -> Reading<Rows> {
        let (layout, (offset, length)) = (&self.layout, self.layout.extents[index]);
        let bytes_of = |rows: usize| (rows * layout.stored_row_bytes()) as u64;
        if layout.codec == Codec::None {
            return Ok(Box::new(self.file.part(offset + bytes_of(row), length - bytes_of(row))));
        }
        let (next_row, mut rows) = match self.resume(index, row) {
            Some(paused) => (paused.next_row, paused.rows),
            None => (0, layout.codec.open(self.file.part(offset, length), layout, index)?),
        };
        io::copy(&mut rows.by_ref().take(bytes_of(row - next_row)), &mut io::sink())?;
        Ok(rows)
    }

    fn pause(&self, stream: Paused) {
        let mut paused = self.paused.lock();
        if paused.len() >= self.layout.planes + SPARE_STREAMS {
            paused.remove(0);
        }
        paused.push(stream);
    }

    /// The stream that has come nearest to `row` without passing it.
    fn resume(&self, index: usize, row: usize) -> Option<Paused> {
        let mut paused = self.paused.lock();
        let usable = (0..paused.len()).filter(|&at| paused[at].index == index && paused[at].next_row <= row);
        usable.max_by_key(|&at| paused[at].next_row).map(|at| paused.remove(at))
    }

    fn blame(&self, index: usize, problem: Problem) -> Problem {
        let cause = match problem {
            Problem::Damaged(cause) => cause,
            Problem::CutShort | Problem::ClaimsTooMuch => "its data ends too early".into(),
            other => return other,
        };
        let ([x, y], kind) =
            (self.layout.chunk(index).start, if self.layout.tiled { "tile" } else { "strip" });
        Problem::Damaged(format!("{kind} {index}, which starts at pixel {x}, {y}: {cause}"))
    }
}

/// Gives each sample one or two whole bytes. Its most significant bit is stored first, in either byte order.
fn unpack(stored: &[u8], layout: &Layout) -> Vec<u8> {
    let (bits, count) = (layout.bits, layout.chunk_width * layout.chunk_bands());
    let mut samples = Vec::with_capacity(stored.len() / layout.stored_row_bytes() * layout.row_bytes());
    for row in stored.chunks_exact(layout.stored_row_bytes()) {
        let (mut bytes, mut held, mut held_bits) = (row.iter(), 0u32, 0);
        for _ in 0..count {
            while held_bits < bits {
                (held, held_bits) = (held << 8 | u32::from(*bytes.next().unwrap_or(&0)), held_bits + 8);
            }
            held_bits -= bits;
            let value = (held >> held_bits) as u16 & ((1 << bits) - 1);
            if bits < 8 { samples.push(value as u8) } else { samples.extend(value.to_ne_bytes()) }
        }
    }
    samples
}
