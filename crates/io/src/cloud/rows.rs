//! Parses points that are lines of text.

use rayon::prelude::*;
use tiepoint_cloud::Cloud;

use super::Fields;
use super::lists::{allocate, append, push};
use super::slots::{COLOUR, SLOTS, Slots, colour_scale};
use crate::problem::{Problem, Reading};
use crate::text::{Cells, Dialect, Lines, cut, is_remark, is_whole, quoted, run_bytes, split_lines};

/// What a cell of each row holds.
#[derive(Clone, Copy, PartialEq)]
pub enum Cell {
    Unused,
    Slot(usize),
    /// The number of unused cells that follow it.
    List,
    /// Red, green and blue, in the bits of an integer or of a float.
    PackedColour {
        float: bool,
    },
}

#[derive(Clone)]
pub struct Rows {
    pub dialect: Dialect,
    /// Any cells after these are passed over.
    pub cells: Vec<Cell>,
    /// How many of them every row has.
    pub required: usize,
    pub fields: Fields,
    pub colour_scale: f64,
    /// Whether comments and words may stand between the rows.
    pub remarks: bool,
    /// Whether a line of one whole number says how many rows follow.
    pub counts: bool,
}

/// What some lines hold.
struct Piece {
    cloud: Cloud,
    /// The sum of the count lines.
    claimed: u64,
}

enum Slip<'a> {
    TooShort,
    NoNumber(&'a [u8]),
}

impl Rows {
    /// Rows between white space, and nothing else.
    pub fn new(cells: Vec<Cell>, fields: Fields) -> Self {
        let (dialect, required) = (Dialect::default(), cells.len());
        Self { dialect, cells, required, fields, colour_scale: 1.0, remarks: false, counts: false }
    }

    /// Rows that end with the last column that fills a slot.
    pub fn of(slots: &Slots) -> Self {
        let width = slots.filled().map(|(_, column)| column + 1).max().unwrap_or_default();
        let cells = (0..width).map(|column| slots.slot_of(column).map_or(Cell::Unused, Cell::Slot));
        Self::new(cells.collect(), slots.fields())
    }

    /// Scales the colours as the next lines need.
    pub fn scale_colours(&mut self, lines: &mut Lines, stored_as_floats: bool) -> Reading<()> {
        let rows = lines.sample()?.filter_map(|line| self.values(self.dialect.cells(line)).ok());
        let levels = rows.flat_map(|values| values.into_iter().skip(COLOUR).take(3));
        self.colour_scale = colour_scale(levels, stored_as_floats);
        Ok(())
    }

    /// Reads exactly `count` rows.
    pub fn read(&self, lines: &mut Lines, count: u64) -> Reading<Cloud> {
        let (cloud, _) = self.read_up_to(lines, count)?;
        if (cloud.points.len() as u64) < count { Err(Problem::CutShort) } else { Ok(cloud) }
    }

    /// Reads `most` rows or all that are left, and adds up the count lines among them.
    pub fn read_up_to(&self, lines: &mut Lines, most: u64) -> Reading<(Cloud, u64)> {
        let (mut cloud, mut claimed) = (allocate(0, &self.fields)?, 0u64);
        let (ending, bytes) = (lines.ending, run_bytes());
        loop {
            let before = lines.taken;
            let run = lines.take(most - cloud.points.len() as u64, bytes)?;
            if run.is_empty() {
                return Ok((cloud, claimed));
            }
            let parse = |(start, piece)| {
                self.parse(piece, ending, || before + split_lines(&run[..start], ending).count())
            };
            for piece in cut(run, ending).into_par_iter().map(parse).collect::<Vec<_>>() {
                let piece = piece?;
                append(&mut cloud, &piece.cloud);
                claimed = claimed.saturating_add(piece.claimed);
            }
        }
    }

    /// `before` gives the number of lines that come before `text`.
    fn parse(&self, text: &[u8], ending: u8, before: impl Fn() -> usize) -> Reading<Piece> {
        let mut piece = Piece { cloud: allocate(0, &self.fields)?, claimed: 0 };
        for (index, line) in split_lines(text, ending).enumerate().filter(|(_, line)| !line.is_empty()) {
            match self.values(self.dialect.cells(line)) {
                // A remark can pass for a row only by a first cell that is not read, or by empty cells.
                Ok(values) if self.cells[0] != Cell::Unused && !values[0].is_nan() => {
                    push(&mut piece.cloud, &values)
                }
                _ if self.remarks && is_remark(line) => {}
                _ if self.counts && self.count(line).is_some() => {
                    piece.claimed = piece.claimed.saturating_add(self.count(line).unwrap_or_default())
                }
                Ok(values) => push(&mut piece.cloud, &values),
                Err(slip) => {
                    return Err(slip.at(before() + index + 1, self.required, line.ends_with(&[ending])));
                }
            }
        }
        Ok(piece)
    }

    /// The number on a line that has one whole number and nothing else.
    pub fn count(&self, line: &[u8]) -> Option<u64> {
        let mut cells = self.dialect.cells(line);
        let first = cells.next().filter(|cell| is_whole(cell))?;
        cells.all(<[u8]>::is_empty).then(|| str::from_utf8(first).ok()?.parse().ok())?
    }

    fn values<'a>(&self, mut cells: Cells<'a>) -> Result<[f64; SLOTS], Slip<'a>> {
        let mut values = [0.0; SLOTS];
        for (index, &cell) in self.cells.iter().enumerate() {
            let read = if cell == Cell::Unused { cells.next().map(|_| Ok(0.0)) } else { cells.number() };
            let value = match read {
                Some(value) => value.map_err(Slip::NoNumber)?,
                None if index < self.required => return Err(Slip::TooShort),
                None => break,
            };
            match cell {
                Cell::Unused => {}
                Cell::Slot(slot) => values[slot] = value,
                Cell::List => cells.by_ref().take(value as usize).for_each(drop),
                Cell::PackedColour { float } => {
                    let bits = if float { (value as f32).to_bits() } else { value as i64 as u32 };
                    values[COLOUR..][..3]
                        .copy_from_slice(&[16, 8, 0].map(|shift| f64::from(bits >> shift & 255)));
                }
            }
        }
        values[COLOUR..][..3].iter_mut().for_each(|level| *level *= self.colour_scale);
        Ok(values)
    }
}

impl Slip<'_> {
    fn at(self, line: usize, required: usize, ended: bool) -> Problem {
        let cause = match self {
            Self::TooShort => format!("fewer than {required} values"),
            Self::NoNumber(cell) => format!("{} where a number belongs", quoted(cell)),
        };
        let cut = if ended { "" } else { ", or if the file is truncated copy it again" };
        Problem::Mistyped(format!("line {line} has {cause}; correct or remove it{cut}"))
    }
}
