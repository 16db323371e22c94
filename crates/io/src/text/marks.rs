//! Tells the marks between thousands from decimal marks, by the numbers that a file shows.

use std::collections::HashSet;

use super::{Dialect, is_whole};

/// What the cells with a comma, or those with a point, show.
#[derive(Default)]
struct Evidence {
    cells: usize,
    /// Whether one of them can only be a decimal, such as 0.125 or 2.5.
    decimal: bool,
    /// Whether one has other than three digits after its mark.
    other_length: bool,
    columns: HashSet<usize>,
    /// The columns in which one ends in 0.
    padded_columns: HashSet<usize>,
}

impl Dialect {
    /// This dialect, with the mark between thousands that `lines` show, or the one that they leave in doubt.
    pub(super) fn with_marks_of(self, lines: &[&[u8]]) -> Self {
        let [by_commas, by_points] = [b',', b'.'].map(|mark| Self { grouping: Some(mark), ..self });
        let (mut commas, mut points) = (Evidence::default(), Evidence::default());
        let (mut whole_columns, mut has_ungrouped_thousands) = (HashSet::new(), false);
        for (column, cell) in lines.iter().flat_map(|line| self.cells(line).enumerate()) {
            match [self, by_commas, by_points].map(|dialect| dialect.number(cell).is_some()) {
                [false, true, _] => return by_commas,
                [false, _, true] => return by_points,
                [false, ..] => continue,
                [_, grouped, _] if cell.contains(&b',') => commas.add(column, cell, grouped),
                [_, _, grouped] if cell.contains(&b'.') => points.add(column, cell, grouped),
                _ => whole_columns.extend((is_whole(cell) && cell != b"0").then_some(column)),
            }
            let digits = cell.strip_prefix(b"-").unwrap_or(cell);
            has_ungrouped_thousands |= digits.iter().take_while(|byte| byte.is_ascii_digit()).count() > 3;
        }
        // A program that writes 985 without decimals would write 1.25, and not 1.250.
        let looks_grouped =
            |mark: &Evidence| !has_ungrouped_thousands && !mark.padded_columns.is_disjoint(&whole_columns);
        let in_doubt = |mark| Self { doubtful: Some(mark), ..self };
        let points_may_group = match self.separator {
            // Decimals would be in all three of x, y and z.
            Some(b';') => looks_grouped(&points) || points.columns.len() < 3 && !has_ungrouped_thousands,
            separator => separator == Some(b'\t') && looks_grouped(&points),
        };
        match (commas.decimal, points.decimal) {
            (true, true) => self,
            (true, false) if points.cells <= commas.cells && !has_ungrouped_thousands => by_points,
            (true, false) => in_doubt(b'.'),
            (false, true) if points.other_length && !has_ungrouped_thousands => by_commas,
            (false, false) if commas.cells == 0 && points.cells > 0 && points_may_group => in_doubt(b'.'),
            // Spreadsheets put semicolons between cells where the comma is the decimal mark.
            (false, false)
                if points.cells == 0 && self.separator == Some(b';') && !looks_grouped(&commas) =>
            {
                in_doubt(b'.')
            }
            _ => in_doubt(b','),
        }
    }
}

impl Evidence {
    /// `grouped` says whether the cell would be a number if its mark parted thousands.
    fn add(&mut self, column: usize, cell: &[u8], grouped: bool) {
        self.cells += 1;
        self.columns.insert(column);
        self.decimal |= !grouped;
        self.other_length |= cell.iter().rev().take_while(|byte| !b",.".contains(byte)).count() != 3;
        self.padded_columns.extend(cell.ends_with(b"0").then_some(column));
    }
}
