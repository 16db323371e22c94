//! Parses a piece of an OBJ file.

use memchr::memchr;

use super::NO_GROUP;
use crate::mesh::colours::{UNCOLOURED, stated};
use crate::mesh::draft::{ABSENT, Draft, Mark, fan, fill_from};
use crate::mesh::names::spelt;
use crate::mesh::rows::{Slip, finite, keyword, three, uncommented, up_to};
use crate::mesh::sources::note;
use crate::problem::Reading;
use crate::text::{Dialect, Run, quoted, split_lines};

/// What a corner has an index for, in the order that it gives them.
pub const LISTS: [&str; 3] = ["vertex", "UV", "normal"];

#[derive(Default)]
pub struct Piece {
    /// Its marks of materials are indices into `materials`.
    pub draft: Draft,
    pub materials: Vec<Vec<u8>>,
    pub libraries: Vec<Vec<u8>>,
    pub left_out: Vec<String>,
    /// For each of the [`LISTS`], the length that the faces need, and the line that needs it.
    pub needs: [(u64, usize); 3],
    /// The lengths of the lists before this piece.
    before: [u64; 3],
    /// The indices of the face at hand.
    corners: [Vec<u32>; 3],
}

/// Which of the [`LISTS`] a statement adds to.
#[inline]
fn list_of(word: &[u8]) -> Option<usize> {
    match word {
        [b'v' | b'V'] => Some(0),
        [b'v' | b'V', b't' | b'T'] => Some(1),
        [b'v' | b'V', b'n' | b'N'] => Some(2),
        _ => None,
    }
}

/// How much a run adds to each list. Negative indices count back from the lengths so far.
pub fn count(run: Run) -> [u64; 3] {
    let mut counts = [0; 3];
    split_lines(run.text, run.ending)
        .filter_map(|line| list_of(keyword(line).0))
        .for_each(|list| counts[list] += 1);
    counts
}

impl Piece {
    pub fn parse(run: Run, before: [u64; 3]) -> Reading<Self> {
        let mut piece = Self { before, ..Self::default() };
        run.each_line(|line, number| {
            let (word, rest) = keyword(line);
            match list_of(word) {
                Some(list) => piece.value(list, uncommented(rest)),
                None if matches!(word, b"f" | b"F" | b"fo") => {
                    piece.face(rest, number, line.ends_with(&[run.ending]))
                }
                None => piece.other(word, rest),
            }
        })?;
        Ok(piece)
    }

    #[inline]
    fn value(&mut self, list: usize, text: &[u8]) -> Result<(), Slip> {
        let (draft, cells) = (&mut self.draft, &mut Dialect::default().cells(text));
        match list {
            0 => {
                let vertex = draft.positions.len();
                draft.positions.push(finite(three(cells)?)?);
                // One more number alone is a weight, which only curves heed.
                let (more, count) = up_to::<4>(cells)?;
                if let Some(colour) = stated(&more[..count]) {
                    fill_from(&mut draft.colours, vertex, UNCOLOURED, [colour]);
                }
            }
            1 => match up_to(cells)? {
                (_, 0) => return Err(Slip::too_short()),
                (uv, _) => draft.uvs.push(uv),
            },
            _ => draft.normals.push(three(cells)?.map(|value| value as f32)),
        }
        Ok(())
    }

    /// `ended` is whether the line has its end. Without one, an odd face is the sign of a file cut short.
    #[inline]
    fn face(&mut self, mut text: &[u8], line: usize, ended: bool) -> Result<(), Slip> {
        self.corners.iter_mut().for_each(Vec::clear);
        while !matches!(text, [] | [b'#', ..]) {
            let (indices, rest) = corner(text)
                .ok_or_else(|| Slip(format!("{} where a corner belongs", quoted(keyword(text).0))))?;
            for (list, index) in indices.into_iter().enumerate() {
                let index = if list > 0 && index == 0 { ABSENT } else { self.resolve(list, index, line)? };
                self.corners[list].push(index);
            }
            text = rest.trim_ascii_start();
        }
        let [vertices, uvs, normals] = &self.corners;
        let is_given = |indices: &[u32]| indices.iter().any(|&index| index != ABSENT);
        let is_partial = |indices: &[u32]| is_given(indices) && indices.contains(&ABSENT);
        if !ended && (vertices.len() < 3 || is_partial(uvs) || is_partial(normals)) {
            return Err(Slip::too_short());
        }
        let first = self.draft.face(vertices);
        for (list, indices) in [(&mut self.draft.uv_corners, uvs), (&mut self.draft.normal_corners, normals)]
        {
            if is_given(indices) {
                fill_from(list, first, [ABSENT; 3], fan(indices));
            }
        }
        Ok(())
    }

    /// An index from 0, for one that counts from 1 or back from the list's end.
    #[inline]
    fn resolve(&mut self, list: usize, index: i64, line: usize) -> Result<u32, Slip> {
        let place = if index > 0 {
            index - 1
        } else {
            let own = [self.draft.positions.len(), self.draft.uvs.len(), self.draft.normals.len()];
            let length = self.before[list] as i64 + own[list] as i64;
            if index == 0 || length + index < 0 {
                let name = LISTS[list];
                return Err(Slip(format!(
                    "the {name} index {index}, which is out of range: {length} come before it, counted from 1"
                )));
            }
            length + index
        };
        if place as u64 >= self.needs[list].0 {
            self.needs[list] = (place as u64 + 1, line);
        }
        Ok(place as u32)
    }

    fn other(&mut self, word: &[u8], rest: &[u8]) -> Result<(), Slip> {
        let name = || Some(spelt(rest)).filter(|name| name != NO_GROUP).unwrap_or_default();
        match &word.to_ascii_lowercase()[..] {
            b"#mrgb" => note(&mut self.left_out, "ZBrush's vertex colours"),
            [b'#', ..] | b"s" | b"mg" | b"usemap" | b"maplib" => {}
            b"o" => self.draft.mark(Mark::Name(name())),
            b"g" => self.draft.mark(Mark::Group(name())),
            b"usemtl" if matches!(rest, b"" | b"(null)") => self.draft.mark(Mark::Material(None)),
            b"usemtl" => {
                self.draft.mark(Mark::Material(Some(self.materials.len())));
                self.materials.push(rest.into());
            }
            b"mtllib" => self.libraries.push(rest.into()),
            b"l" => note(&mut self.left_out, "lines"),
            b"p" => note(&mut self.left_out, "points"),
            b"vp" | b"cstype" | b"deg" | b"bmat" | b"step" | b"curv" | b"curv2" | b"surf" | b"parm"
            | b"trim" | b"hole" | b"scrv" | b"sp" | b"end" | b"con" => {
                note(&mut self.left_out, "free-form curves and surfaces")
            }
            // Passing over a misspelt vertex would shift every index after it.
            [b'v' | b'f', next, ..] if !next.is_ascii_alphabetic() => {
                return Err(Slip(format!("{} where a keyword belongs", quoted(word))));
            }
            _ => note(&mut self.left_out, &format!("{} statements", quoted(word))),
        }
        Ok(())
    }
}

/// The indices of the corner that `text` starts with, 0 where it has none, and the text after it.
#[inline]
fn corner(mut text: &[u8]) -> Option<([i64; 3], &[u8])> {
    let mut indices = [0i64; 3];
    for index in &mut indices {
        let sign = if text.first() == Some(&b'-') { -1 } else { 1 };
        if let [b'-' | b'+', digits @ ..] = text {
            text = digits.first()?.is_ascii_digit().then_some(digits)?;
        }
        while let [digit @ b'0'..=b'9', rest @ ..] = text {
            (*index, text) = (index.checked_mul(10)?.checked_add(i64::from(digit - b'0'))?, rest);
        }
        *index *= sign;
        match text {
            [b'/', rest @ ..] => text = rest,
            _ => break,
        }
    }
    text.first().is_none_or(|&next| next.is_ascii_whitespace() || next == b'#').then_some((indices, text))
}

/// Whether a line goes on in the next. A comment does not: it may end in the name of a Windows folder.
pub fn is_continued(line: &[u8]) -> bool {
    line.trim_ascii_end().ends_with(b"\\") && memchr(b'#', line).is_none()
}

/// `text` with each continued line joined to the next. Blank lines after it keep the numbers of those that follow.
pub fn joined(text: &[u8], ending: u8) -> Vec<u8> {
    let (mut whole, mut owed) = (Vec::with_capacity(text.len()), 0);
    for line in text.split_inclusive(|&byte| byte == ending) {
        if is_continued(line) {
            whole.extend_from_slice(&line[..line.trim_ascii_end().len() - 1]);
            whole.push(b' ');
            owed += 1;
        } else {
            whole.extend_from_slice(line);
            whole.extend(std::iter::repeat_n(ending, std::mem::take(&mut owed)));
        }
    }
    whole
}
