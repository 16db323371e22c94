//! What a table's rows look like, by which any line of the file is judged.

use super::header::names_in;
use super::names::{Unit, words};
use super::remarks::{after_hash, is_comment, is_remark, is_total};
use super::{Coordinates, Dialect, Header, Lines, Table};
use crate::problem::{Problem, Reading};

#[derive(Clone)]
pub struct Shape {
    pub dialect: Dialect,
    /// The number of columns.
    pub width: usize,
    /// The lines up to the header, or without one up to the first row.
    pub above: usize,
    /// The header's names; empty without a header.
    header: Vec<String>,
    /// Whether every column has a name, so that no words may follow them.
    is_fully_named: bool,
    usual_cells: usize,
    /// For each column, whether most rows have a number in it.
    numeric: Vec<bool>,
    /// Whether the last column is empty in some rows.
    last_is_optional: bool,
    /// Whether the first column may hold the rows' names.
    starts_with_name: bool,
    all_hashed: bool,
}

/// What a line below the header is.
#[derive(Clone, Copy, PartialEq)]
pub enum LineKind {
    Row,
    /// A blank line, a comment, a rule, units or the header once more.
    Remark,
    /// A row that a comment's mark takes out.
    CommentedRow,
    /// A spreadsheet's total, or words that are no row.
    Words,
    /// Names that differ from the header's.
    OtherHeader,
}

impl Shape {
    /// `starts_with_name` says whether the first column may hold the rows' names, and so such a one as `#1`.
    pub fn of(table: &Table, header: Option<&Header>, starts_with_name: bool) -> Self {
        let is_numeric = |column| 2 * table.numbers(column).count() > table.rows.len();
        let names = header.map_or(0, |header| header.names.len());
        let is_fully_named = table.rows.iter().any(|row| row.len() <= names);
        let last_number = (0..table.width()).rev().find(|&column| table.is_numeric(column));
        let width =
            if is_fully_named { names } else { names.max(last_number.map_or(1, |column| column + 1)) };
        let mut shape = Self {
            dialect: table.dialect,
            width,
            above: header.map_or(table.above.len(), |header| header.index + 1),
            header: header
                .map(|header| names_in(&table.above[header.index], table.dialect))
                .unwrap_or_default(),
            is_fully_named,
            usual_cells: table.usual_cells,
            numeric: (0..width).map(is_numeric).collect(),
            last_is_optional: table.rows.iter().any(|row| row.len() < width),
            starts_with_name,
            all_hashed: table.all_hashed,
        };
        // Rows that start with # or lack most of their numbers may come first.
        let is_row = |line: &&Vec<u8>| {
            let first = shape.dialect.cells(line).next().unwrap_or_default();
            let starts_well = !shape.numeric[0] || first.is_empty() || shape.dialect.number(first).is_some();
            shape.has_numbers_of_row(line) && (starts_well || is_comment(line))
        };
        if header.is_none() {
            shape.above -= table.above.iter().rev().take_while(is_row).count();
        }
        shape
    }

    /// Whether most rows have a number in `column`.
    pub fn is_numeric(&self, column: usize) -> bool {
        self.numeric[column]
    }

    pub fn kind(&self, line: &[u8]) -> LineKind {
        if is_comment(line) && self.has_numbers_of_row(line) {
            let is_name = after_hash(line).is_some_and(|next| self.all_hashed || next.is_ascii_digit());
            return if is_name && self.starts_with_name { LineKind::Row } else { LineKind::CommentedRow };
        }
        let has_number = self.dialect.cells(line).any(|cell| self.dialect.number(cell).is_some());
        if has_number && !is_remark(line) {
            return LineKind::Row;
        }
        let names = names_in(line, self.dialect);
        let is_unit = |name: &String| words(name).iter().all(|word| Unit::of(word).is_some());
        let is_as_wide = names.len() == self.header.len().max(self.width);
        match () {
            _ if names == self.header || names.iter().all(is_unit) => LineKind::Remark,
            _ if (is_as_wide || !is_comment(line)) && Coordinates::of(&names).axes() == 3 => {
                LineKind::OtherHeader
            }
            _ if is_comment(line) => LineKind::Remark,
            _ if is_total(line) => LineKind::Words,
            // A name beside empty cells is a row that lacks its numbers.
            _ if !is_remark(line) || self.has_only_empty_numbers(line) => LineKind::Row,
            _ => LineKind::Words,
        }
    }

    /// Whether a row has a cell too many, so that its values may stand in the wrong columns.
    pub fn has_surplus(&self, line: &[u8]) -> bool {
        self.has_surplus_before(line, self.dialect.cells(line).skip(self.width))
    }

    /// The same, given the cells of the line that come `after` the table's columns.
    pub fn has_surplus_before<'a>(&self, line: &[u8], after: impl Iterator<Item = &'a [u8]>) -> bool {
        let is_number = |cell: &[u8]| self.dialect.value(cell).is_some_and(|value| !value.is_nan());
        let cells = self.dialect.cells(line);
        let mut extra = after.take_while(|cell| !cell.starts_with(b"#") && !cell.starts_with(b"//"));
        let is_longer = || cells.clone().count() > self.usual_cells;
        let Some(first) = extra.find(|cell| !cell.is_empty()) else {
            // The cell too many may have pushed an empty one out.
            return self.last_is_optional
                && is_longer()
                && cells.clone().nth(self.width - 1).is_some_and(is_number);
        };
        if !self.is_fully_named {
            return is_longer() && self.dialect.number(first).is_some();
        }
        // Between spaces, a last column of text may have several words.
        let text = self.numeric.iter().rposition(|&numeric| numeric).map_or(0, |last| last + 1);
        self.dialect.separator.is_some()
            || text == self.width
            || cells.clone().nth(text).is_some_and(is_number)
    }

    /// Says what is wrong with a line that [has a surplus](Self::has_surplus), and what to do about it.
    pub fn surplus(&self, line: &[u8]) -> String {
        format!(
            "{} cells for {} columns, so a cell too many; look in it for a decimal comma, a thousands mark or a \
             name that needs quotes",
            self.dialect.cells(line).count(),
            self.width
        )
    }

    /// What `read` makes of the number and the cells of each row, and the numbers of the lines that are passed
    /// over although they may be meant as rows.
    pub fn read_rows<T>(
        &self,
        mut lines: Lines,
        mut read: impl FnMut(usize, &[&[u8]]) -> Result<T, String>,
    ) -> Reading<(Vec<T>, Vec<usize>)> {
        let (mut rows, mut passed_over) = (Vec::new(), Vec::new());
        loop {
            let number = lines.taken + 1;
            let line = lines.take(1, 1)?;
            if line.is_empty() {
                return Ok((rows, passed_over));
            }
            let wrong = |slip: &str| Problem::Mistyped(format!("line {number} has {slip}"));
            match self.kind(line) {
                LineKind::Remark => {}
                _ if number <= self.above => {}
                LineKind::CommentedRow | LineKind::Words => passed_over.push(number),
                LineKind::OtherHeader => return Err(wrong(OTHER_HEADER)),
                LineKind::Row if self.has_surplus(line) => return Err(wrong(&self.surplus(line))),
                LineKind::Row => {
                    let cells: Vec<_> = self.dialect.cells(line).collect();
                    rows.push(read(number, &cells).map_err(|slip| wrong(&slip))?);
                }
            }
        }
    }

    /// Whether a line has the cells of a row, with numbers where rows have them, its first cell aside.
    fn has_numbers_of_row(&self, line: &[u8]) -> bool {
        let mut cells = self.dialect.cells(line).skip(1);
        let mut fits = |&numeric: &bool| {
            let cell = cells.next();
            !numeric || cell.is_some_and(|cell| cell.is_empty() || self.dialect.number(cell).is_some())
        };
        self.numeric[1..].iter().all(&mut fits)
            && line.iter().any(u8::is_ascii_digit)
            && !self.has_surplus(line)
    }

    fn has_only_empty_numbers(&self, line: &[u8]) -> bool {
        let cells: Vec<_> = self.dialect.cells(line).collect();
        let is_missing = |cell: &[u8]| cell.is_empty() || self.dialect.number(cell).is_some_and(f64::is_nan);
        cells.len() >= self.width
            && cells.iter().zip(&self.numeric).all(|(cell, &numeric)| !numeric || is_missing(cell))
    }
}

/// What is wrong with a line of [other names](LineKind::OtherHeader), and what to do about it.
pub const OTHER_HEADER: &str = "names of columns that the rows above it do not have; keep one header, above all rows, or split the file there";
