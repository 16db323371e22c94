//! Parses lines of text in parallel, and names the line that is wrong.

use memchr::memchr;

use crate::problem::{Problem, Reading};
use crate::text::{Cells, Dialect, Lines, Run, quoted, split_lines};

/// What a line or an item has that it should not, to follow the word "has".
pub struct Slip(pub String);

impl Slip {
    /// The problem with `place`, such as "line 7" or "face 12".
    pub fn at(self, place: String) -> Problem {
        Problem::Mistyped(format!("{place} has {}; correct it or export the file again", self.0))
    }

    pub fn too_short() -> Self {
        Self("too few values".into())
    }

    pub fn no_number(cell: &[u8]) -> Self {
        Self(format!("{} where a number belongs", quoted(cell)))
    }

    pub fn out_of_range(name: &str, index: impl std::fmt::Display, count: u64) -> Self {
        Self(format!("the {name} index {index}, which is out of range: the file has {count}"))
    }
}

impl<'a> Run<'a> {
    /// Shows `visit` each line that is not blank, with its number.
    #[inline]
    pub fn each_line(self, mut visit: impl FnMut(&'a [u8], usize) -> Result<(), Slip>) -> Reading<()> {
        for (line, number) in split_lines(self.text, self.ending).zip(self.before + 1..) {
            if !line.is_empty() {
                visit(line, number).map_err(|slip| match line.ends_with(&[self.ending]) {
                    true => slip.at(format!("line {number}")),
                    false => slip.at(format!("may be truncated: its last line, line {number},")),
                })?;
            }
        }
        Ok(())
    }
}

/// Has `parse` add `count` rows to pieces, which go to `join` in order. Each row is an item called `name`.
pub fn read_rows<T: Default + Send>(
    lines: &mut Lines,
    (name, count): (&str, u64),
    parse: impl Fn(&mut T, Cells) -> Result<(), Slip> + Sync,
    mut join: impl FnMut(T),
) -> Reading<()> {
    let mut done = 0;
    while done < count {
        let run = Run::take(lines, count - done)?.ok_or_else(|| cut_short(name, done, count))?;
        let pieces = run.parse(|run| {
            let (mut piece, mut rows) = (T::default(), 0);
            run.each_line(|line, _| {
                let Some(cells) = row(line) else { return Ok(()) };
                rows += 1;
                parse(&mut piece, cells)
            })?;
            Ok((piece, rows))
        });
        for (piece, rows) in pieces? {
            done += rows;
            join(piece);
        }
    }
    Ok(())
}

/// What to say if rows follow those that the header declares.
pub fn surplus(lines: &mut Lines) -> Reading<Option<String>> {
    let taken = lines.taken;
    let found = lines.sample()?.position(|line| row(line).is_some());
    Ok(found.map(|after| {
        format!("from line {} on is more than its header declares, which is left out", taken + after + 1)
    }))
}

/// The problem of a file that ends after `done` of its `count` items.
pub fn cut_short(name: &str, done: u64, count: u64) -> Problem {
    Problem::Mistyped(format!("is truncated: it ends at {name} {done} of {count}; copy or download it again"))
}

/// The cells of a line before any comment, if it has some.
#[inline]
pub fn row(line: &[u8]) -> Option<Cells<'_>> {
    let text = uncommented(line).trim_ascii_start();
    (!text.is_empty()).then(|| Dialect::default().cells(text))
}

#[inline]
pub fn uncommented(line: &[u8]) -> &[u8] {
    &line[..memchr(b'#', line).unwrap_or(line.len())]
}

/// A line's first word, and what follows it.
#[inline]
pub fn keyword(line: &[u8]) -> (&[u8], &[u8]) {
    let line = line.trim_ascii();
    let (word, rest) = line.split_at(line.iter().position(u8::is_ascii_whitespace).unwrap_or(line.len()));
    (word, rest.trim_ascii_start())
}

#[inline]
pub fn number(cells: &mut Cells) -> Result<f64, Slip> {
    cells.number().ok_or_else(Slip::too_short)?.map_err(Slip::no_number)
}

#[inline]
pub fn three(cells: &mut Cells) -> Result<[f64; 3], Slip> {
    Ok([number(cells)?, number(cells)?, number(cells)?])
}

/// The next numbers, as many as there are up to `N`, and their count.
#[inline]
pub fn up_to<const N: usize>(cells: &mut Cells) -> Result<([f32; N], usize), Slip> {
    let mut values = [0.0; N];
    for (count, value) in values.iter_mut().enumerate() {
        match cells.number() {
            Some(read) => *value = read.map_err(Slip::no_number)? as f32,
            None => return Ok((values, count)),
        }
    }
    Ok((values, N))
}

#[inline]
pub fn finite(position: [f64; 3]) -> Result<[f64; 3], Slip> {
    match position.iter().find(|value| !value.is_finite()) {
        None => Ok(position),
        Some(value) => Err(Slip(format!("the coordinate {value}, which is not finite"))),
    }
}

/// `value` as the index, from 0, of one of `count` vertices.
#[inline]
pub fn vertex_index(value: f64, count: u64) -> Result<u32, Slip> {
    let index = value as u32;
    let holds = f64::from(index) == value && u64::from(index) < count;
    if holds { Ok(index) } else { Err(Slip::out_of_range("vertex", value, count)) }
}
