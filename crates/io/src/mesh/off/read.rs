//! Reads an OFF file.

use tiepoint_mesh::Mesh;

use crate::cloud::Input;
use crate::mesh::colours::{UNCOLOURED, stated};
use crate::mesh::draft::Draft;
use crate::mesh::precision::Stored;
use crate::mesh::rows::{Slip, finite, keyword, number, read_rows, row, surplus, three, up_to, vertex_index};
use crate::mesh::sources::Sources;
use crate::problem::{Problem, Reading};
use crate::text::{Cells, Lines, quoted, unmarked};

#[derive(Default)]
struct Header {
    /// The letters before `OFF`.
    prefix: Vec<u8>,
    vertices: u64,
    faces: u64,
}

/// The letters before `OFF`, and the rest of the line. Some files have no space before their counts.
fn split_keyword(line: &[u8]) -> Option<(&[u8], &[u8])> {
    let (prefix, rest) = line.split_at(line.iter().position(|letter| !b"STCN4n".contains(letter))?);
    let rest = rest.strip_prefix(b"OFF")?;
    rest.first().is_none_or(|next| !next.is_ascii_alphabetic()).then_some((prefix, rest))
}

/// Whether a file starts with the keyword.
pub fn is_keyword(start: &[u8]) -> bool {
    split_keyword(unmarked(start)).is_some()
}

pub fn read(input: &Input, sources: &mut Sources) -> Reading<Mesh> {
    let (mut lines, mut draft) = (Lines::decoded(input.from(0))?, Draft::default());
    let header = Header::read(&mut lines)?;
    let vertex = |piece: &mut Draft, cells: Cells| header.vertex(piece, cells);
    read_rows(&mut lines, ("vertex", header.vertices), vertex, |piece| draft.append(piece))?;
    let face = |(piece, corners): &mut (Draft, Vec<u32>), cells: Cells| header.face(piece, corners, cells);
    read_rows(&mut lines, ("face", header.faces), face, |(piece, _)| draft.append(piece))?;
    surplus(&mut lines)?.into_iter().for_each(|warning| sources.warn(warning));
    draft.finish(Stored::Text, Vec::new(), sources)
}

impl Header {
    /// The keyword is optional.
    fn read(lines: &mut Lines) -> Reading<Self> {
        let mut header = Self::default();
        loop {
            let place = format!("line {}", lines.taken + 1);
            let mut line = lines.line()?.ok_or(Problem::CutShort)?;
            if let Some((prefix, rest)) = split_keyword(line) {
                if prefix.contains(&b'4') || prefix.contains(&b'n') {
                    return Err(Problem::unsupported(
                        "OFF in other than three dimensions",
                        "export plain OFF",
                    ));
                } else if keyword(rest).0 == b"BINARY" {
                    return Err(Problem::unsupported("binary OFF", "export it as text"));
                }
                (header.prefix, line) = (prefix.into(), rest);
            }
            let Some(cells) = row(line) else { continue };
            let mut counts = cells.map(|cell| str::from_utf8(cell).ok()?.parse().ok());
            let counts = counts.next().flatten().zip(counts.next().flatten());
            let wrong =
                || Slip(format!("{} where the counts of vertices and faces belong", quoted(line))).at(place);
            (header.vertices, header.faces) = counts.ok_or_else(wrong)?;
            return Ok(header);
        }
    }

    /// A position, and then a normal, a colour and a UV, if the keyword says so.
    fn vertex(&self, draft: &mut Draft, mut cells: Cells) -> Result<(), Slip> {
        draft.positions.push(finite(three(&mut cells)?)?);
        if self.prefix.contains(&b'N') {
            draft.normals.push(three(&mut cells)?.map(|value| value as f32));
        }
        let (values, count) = up_to::<6>(&mut cells)?;
        let mut rest = &values[..count];
        if self.prefix.contains(&b'S') {
            let (before, &uv) = rest.split_last_chunk().ok_or_else(Slip::too_short)?;
            draft.uvs.push(uv);
            rest = before;
        }
        if self.prefix.contains(&b'C') {
            draft.colours.push(stated(rest).unwrap_or(UNCOLOURED));
        }
        Ok(())
    }

    /// The number of corners, their indices, and perhaps a colour.
    fn face(&self, draft: &mut Draft, corners: &mut Vec<u32>, mut cells: Cells) -> Result<(), Slip> {
        let count = number(&mut cells)?;
        if count as u32 as f64 != count {
            return Err(Slip(format!("{count} as its number of corners")));
        }
        corners.clear();
        for _ in 0..count as u32 {
            corners.push(vertex_index(number(&mut cells)?, self.vertices)?);
        }
        let (first, (values, count)) = (draft.face(corners), up_to::<4>(&mut cells)?);
        stated(&values[..count]).into_iter().for_each(|colour| draft.paint(first, colour));
        Ok(())
    }
}
