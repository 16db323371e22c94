//! Parses points that are lines of text.

use tiepoint_cloud::{Attribute, Cloud, Number, ValueType};

use super::Fields;
use super::lists::{allocate, append, push};
use super::slots::{COLOUR, SLOTS, Slots};
use super::text::columns::{TextColumn, align_integers};
use crate::problem::{Problem, Reading};
use crate::text::{
    Cells, Dialect, LineKind, Lines, OTHER_HEADER, Run, Shape, is_remark, is_whole, split_lines,
};

/// The brightest level of a colour in 16 bits.
const WHITE: f64 = 65535.0;
/// Colours are fractions of 1 if none is above this. It leaves room for rounding, and is below the whole level 2.
pub const BRIGHTEST_FRACTION: f64 = 1.5;

/// What a cell of each row holds.
#[derive(Clone, Copy, PartialEq)]
pub enum Cell {
    Unused,
    Slot(usize),
    /// A value of the attribute at this place in [`Rows::attributes`].
    Attribute(usize),
    /// The value of the column at this place in [`Rows::columns`].
    Column(usize),
    /// The number of unused cells that follow it.
    List,
}

#[derive(Clone)]
pub struct Rows {
    pub dialect: Dialect,
    /// Any cells after these are passed over, unless there is a `shape`.
    pub cells: Vec<Cell>,
    /// How many of them every row has.
    pub required: usize,
    pub fields: Fields,
    /// The attributes whose type a header fixes, without values.
    pub attributes: Vec<Attribute>,
    /// The attributes whose type follows from their cells.
    pub columns: Vec<TextColumn>,
    /// Whether colours are fractions of 1 if no level in the whole file is greater.
    pub colours_may_be_fractions: bool,
    /// That of a table, in which comments and words may stand between the rows.
    pub shape: Option<Shape>,
    /// Whether a line of one whole number says how many rows follow.
    pub counts: bool,
}

/// What some lines hold.
pub struct Parsed {
    pub cloud: Cloud,
    /// The sum of the count lines.
    pub claimed: u64,
    /// How many lines are not read although they may be meant as rows, and the number of the first.
    pub passed_over: Option<(usize, usize)>,
    /// Whether the colours are so far taken for fractions, and so stretched to 16 bits.
    has_fractions: bool,
}

/// The values of the attributes in some rows.
struct Extras<'a> {
    attributes: Vec<Attribute>,
    /// The cells of each of [`Rows::columns`].
    columns: Vec<Vec<&'a [u8]>>,
}

enum Slip<'a> {
    TooShort,
    TooLong,
    NoNumber(&'a [u8]),
    OtherHeader,
}

impl Rows {
    /// Rows between white space, and nothing else.
    pub fn new(cells: Vec<Cell>, fields: Fields) -> Self {
        Self {
            dialect: Dialect::default(),
            required: cells.len(),
            cells,
            fields,
            attributes: Vec::new(),
            columns: Vec::new(),
            colours_may_be_fractions: false,
            shape: None,
            counts: false,
        }
    }

    /// Rows that end with the last column that fills a slot.
    pub fn of(slots: &Slots) -> Self {
        let width = slots.filled().map(|(_, column)| column + 1).max().unwrap_or_default();
        let cells = (0..width).map(|column| slots.slot_of(column).map_or(Cell::Unused, Cell::Slot));
        Self::new(cells.collect(), slots.fields())
    }

    /// Reads exactly `count` rows.
    pub fn read(&self, lines: &mut Lines, count: u64) -> Reading<Cloud> {
        let cloud = self.read_up_to(lines, count)?.cloud;
        if (cloud.points.len() as u64) < count { Err(Problem::CutShort) } else { Ok(cloud) }
    }

    /// Reads `most` rows or all that are left.
    pub fn read_up_to(&self, lines: &mut Lines, most: u64) -> Reading<Parsed> {
        let mut all = self.parse(Run { text: &[], ending: lines.ending, before: 0 })?;
        while let Some(run) = Run::take(lines, most - all.cloud.points.len() as u64)? {
            run.parse(|piece| self.parse(piece))?.into_iter().for_each(|piece| all.append(piece));
        }
        Ok(all)
    }

    /// The number on a line that has one whole number and nothing else.
    pub fn count(&self, line: &[u8]) -> Option<u64> {
        let mut cells = self.dialect.cells(line);
        let first = cells.next().filter(|cell| is_whole(cell))?;
        cells.all(<[u8]>::is_empty).then(|| str::from_utf8(first).ok()?.parse().ok())?
    }

    fn parse(&self, Run { text, ending, before }: Run) -> Reading<Parsed> {
        let has_fractions = self.colours_may_be_fractions && self.fields.colours;
        let mut piece =
            Parsed { cloud: allocate(0, &self.fields)?, claimed: 0, passed_over: None, has_fractions };
        let mut extras =
            Extras { attributes: self.attributes.clone(), columns: vec![Vec::new(); self.columns.len()] };
        for (index, line) in split_lines(text, ending).enumerate().filter(|(_, line)| !line.is_empty()) {
            let values = self.values(line, &mut extras);
            // A remark can pass for a row only by a first cell that is no slot, or by empty cells.
            let starts_with_number = matches!(self.cells[0], Cell::Slot(_));
            let is_plain =
                |values: &[f64; SLOTS]| !values[0].is_nan() && (starts_with_number || !is_remark(line));
            let shape = self.shape.as_ref().filter(|_| !values.as_ref().is_ok_and(is_plain));
            let count = shape.filter(|_| self.counts).and_then(|_| self.count(line));
            let fail = |slip| Err(self.problem(slip, before + index + 1, line, ending));
            match (shape.map_or(LineKind::Row, |shape| shape.kind(line)), values) {
                _ if count.is_some() => {
                    piece.claimed = piece.claimed.saturating_add(count.unwrap_or_default())
                }
                (LineKind::Row, Ok(values)) => {
                    piece.push(values);
                    continue;
                }
                (LineKind::Row, Err(slip)) => return fail(slip),
                (LineKind::OtherHeader, _) => return fail(Slip::OtherHeader),
                (LineKind::Remark, _) => {}
                (LineKind::CommentedRow | LineKind::Words, _) => {
                    piece.passed_over.get_or_insert_with(|| (0, before + index + 1)).0 += 1;
                }
            }
            extras.columns.iter_mut().for_each(|cells| cells.truncate(piece.cloud.points.len()));
        }
        let columns = self.columns.iter().zip(&extras.columns);
        extras.attributes.extend(columns.map(|(column, cells)| column.attribute(self.dialect, cells)));
        piece.cloud.attributes = extras.attributes;
        Ok(piece)
    }

    /// The values of a line's slots. Its other values are added to `extras`.
    fn values<'a>(&self, line: &'a [u8], extras: &mut Extras<'a>) -> Result<[f64; SLOTS], Slip<'a>> {
        let (mut cells, mut values) = (self.dialect.cells(line), [0.0; SLOTS]);
        for (index, &cell) in self.cells.iter().enumerate() {
            let is_there = match cell {
                Cell::Slot(slot) => number(&mut cells)?.map(|value| values[slot] = value),
                Cell::Unused => cells.next().map(drop),
                Cell::Column(column) => {
                    let text = if self.columns[column].ends_line { cells.remainder() } else { cells.next() };
                    extras.columns[column].push(text.unwrap_or_default());
                    text.map(drop)
                }
                Cell::Attribute(attribute) => {
                    let values = &mut extras.attributes[attribute].values;
                    exact_number(&mut cells, values.value_type())?.map(|value| values.push(value))
                }
                Cell::List => {
                    number(&mut cells)?.map(|count| cells.by_ref().take(count as usize).for_each(drop))
                }
            };
            if is_there.is_none() && index < self.required {
                return Err(Slip::TooShort);
            }
        }
        match &self.shape {
            Some(shape) if !cells.has_ended() && shape.has_surplus_before(line, cells) => Err(Slip::TooLong),
            _ => Ok(values),
        }
    }

    fn problem(&self, slip: Slip, number: usize, line: &[u8], ending: u8) -> Problem {
        let cut = if line.ends_with(&[ending]) { "" } else { ", or if the file is truncated copy it again" };
        let cause = match slip {
            Slip::TooShort => format!("fewer than {} values; correct or remove it{cut}", self.required),
            Slip::TooLong => self.shape.iter().map(|shape| shape.surplus(line)).collect(),
            Slip::NoNumber(cell) => self.dialect.slip(cell) + cut,
            Slip::OtherHeader => OTHER_HEADER.into(),
        };
        Problem::Mistyped(format!("line {number} has {cause}"))
    }
}

impl Parsed {
    fn push(&mut self, mut values: [f64; SLOTS]) {
        if self.has_fractions {
            let levels = &mut values[COLOUR..][..3];
            if levels.iter().any(|&level| level > BRIGHTEST_FRACTION) {
                self.take_colours_as_levels();
            } else {
                levels.iter_mut().for_each(|level| *level *= WHITE);
            }
        }
        push(&mut self.cloud, &values);
    }

    fn append(&mut self, mut more: Self) {
        if self.has_fractions != more.has_fractions {
            self.take_colours_as_levels();
            more.take_colours_as_levels();
        }
        for (own, other) in self.cloud.attributes.iter_mut().zip(&mut more.cloud.attributes) {
            align_integers(&mut own.values, &mut other.values);
        }
        append(&mut self.cloud, &more.cloud);
        self.claimed = self.claimed.saturating_add(more.claimed);
        if let Some((count, first)) = more.passed_over {
            self.passed_over.get_or_insert((0, first)).0 += count;
        }
    }

    /// Undoes the stretching of colours, now that a brighter one shows them to be whole levels.
    fn take_colours_as_levels(&mut self) {
        if std::mem::take(&mut self.has_fractions) {
            let levels = self.cloud.colours.as_deref_mut().unwrap_or_default().as_flattened_mut();
            levels.iter_mut().for_each(|level| *level = u16::from(*level > u16::MAX / 2));
        }
    }
}

/// The next cell's number, or `None` at the end of the line.
#[inline]
fn number<'a>(cells: &mut Cells<'a>) -> Result<Option<f64>, Slip<'a>> {
    cells.number().transpose().map_err(Slip::NoNumber)
}

/// As [`number`], with every digit of an integer of 64 bits.
fn exact_number<'a>(cells: &mut Cells<'a>, value_type: ValueType) -> Result<Option<Number>, Slip<'a>> {
    let is_wide = matches!(value_type, ValueType::I64 | ValueType::U64);
    let integer = is_wide.then(|| str::from_utf8(cells.clone().next()?).ok()?.parse().ok()).flatten();
    Ok(number(cells)?.map(|value| integer.map_or(Number::Float(value), Number::Integer)))
}
