//! Finds a table's dialect and its first row, among titles, comments and names.

use std::cmp::Reverse;

use super::header::names_in;
use super::remarks::{after_hash, is_remark};
use super::{Coordinates, Dialect, Lines, cell_text, is_whole, quoted};
use crate::problem::{Problem, Reading};

/// Of two that fit equally, the earlier is taken. Commas come last, as they may be decimal marks.
const SEPARATORS: [Option<u8>; 5] = [Some(b'\t'), Some(b';'), Some(b'|'), None, Some(b',')];
/// The lines that the separator is chosen by.
const JUDGED_LINES: usize = 200;
/// Rows whose x and y are all beyond this have nothing to do with a first row of 1, 2 and 3.
const FAR: f64 = 100.0;

/// The start of a table.
pub struct Table {
    pub dialect: Dialect,
    /// The lines above the first row.
    pub above: Vec<Vec<u8>>,
    /// The cells of the first rows, without empty ones at their ends. There is at least one row.
    pub rows: Vec<Vec<String>>,
    /// The mean length of those rows, in bytes.
    pub row_bytes: f64,
    /// How many cells most rows have, empty ones included.
    pub usual_cells: usize,
    /// Whether every row starts with #, which is then a part of its name.
    pub all_hashed: bool,
}

/// How a line that pandas wrote for want of names, such as `0,1,2`, starts.
#[derive(Clone, Copy, PartialEq)]
pub enum NumberedHeader {
    /// With the 0.
    Bare,
    /// With an empty cell, above the column that numbers the rows.
    Indexed,
}

impl Table {
    /// Looks at the next lines, and takes none. Gives `None` if none holds as many as `numbers`.
    pub fn find(lines: &mut Lines, numbers: usize) -> Reading<Option<Self>> {
        Self::find_with_units(lines, numbers, &[])
    }

    /// As [`find`](Self::find), for a table whose numbers may end in one of `units`.
    pub fn find_with_units(
        lines: &mut Lines,
        numbers: usize,
        units: &'static [&'static str],
    ) -> Reading<Option<Self>> {
        let sample: Vec<_> = lines.sample()?.collect();
        let among = |all_hashed| Self::among(&sample, numbers, units, all_hashed);
        Ok(among(false).or_else(|| among(true)))
    }

    fn among(sample: &[&[u8]], numbers: usize, units: &'static [&str], all_hashed: bool) -> Option<Self> {
        let may_be_row = |line: &[u8]| if all_hashed { after_hash(line).is_some() } else { !is_remark(line) };
        let candidates: Vec<_> = sample.iter().copied().filter(|line| may_be_row(line)).collect();
        let judged = &candidates[..candidates.len().min(JUDGED_LINES)];
        let plain = SEPARATORS.map(|separator| Dialect { separator, units, ..Dialect::default() });
        let best =
            plain.into_iter().min_by_key(|dialect| misfit(dialect.with_marks_of(judged), judged, numbers))?;
        let mut patterns: Vec<_> = {
            let dialect = best.with_marks_of(judged);
            judged.iter().map(|line| numeric_columns(dialect, line)).collect()
        };
        let full: Vec<_> =
            candidates.iter().copied().filter(|line| best.cells(line).count() >= numbers).collect();
        let dialect = best.with_marks_of(&full);
        patterns.retain(|columns| columns.len() >= numbers);
        patterns.sort_by_key(Vec::len);
        let usual = &patterns.get(patterns.len().checked_sub(1)? / 2)?[..numbers];
        let matches = |line: &[u8]| {
            let columns = numeric_columns(dialect, line);
            usual.iter().filter(|column| columns.contains(column)).count()
        };
        // A row with a slip in it is still a row, so that it is reported and not taken for a title.
        let is_row = |line: &[u8]| may_be_row(line) && matches(line) + 1 >= numbers;
        let first_whole = sample.iter().position(|line| may_be_row(line) && matches(line) == numbers)?;
        // Lines above the names are about the file, however many numbers they hold.
        let is_header = |line: &&[u8]| !is_row(line) && Coordinates::of(&names_in(line, dialect)).axes() > 1;
        let top = sample[..first_whole].iter().rposition(is_header).map_or(0, |header| header + 1);
        let first = top + sample[top..].iter().position(|line| is_row(line))?;
        let rows: Vec<_> = sample[first..].iter().filter(|line| is_row(line)).collect();
        let mut lengths: Vec<_> = rows.iter().map(|row| dialect.cells(row).count()).collect();
        lengths.sort_unstable();
        Some(Self {
            dialect,
            above: sample[..first].iter().map(|line| line.to_vec()).collect(),
            row_bytes: rows.iter().map(|row| row.len()).sum::<usize>() as f64 / rows.len() as f64,
            rows: rows.into_iter().map(|row| owned_cells(dialect, row)).collect(),
            usual_cells: lengths.chunk_by(usize::eq).min_by_key(|alike| Reverse(alike.len()))?[0],
            all_hashed,
        })
    }

    /// Why `lines`, in which no table is found, have no `things`. It shows a line that may be meant as a row.
    pub fn lacking(lines: &mut Lines, things: &str, cure: &str) -> Problem {
        let sample = lines.sample().into_iter().flatten().take(JUDGED_LINES);
        let Some((number, line)) = (1..).zip(sample).filter(|(_, line)| !is_remark(line)).last() else {
            return Problem::Mistyped(format!("has no {things}; {cure}"));
        };
        let text = String::from_utf8_lossy(line).to_uppercase();
        let cause = match () {
            _ if text.contains('°') => "has angles that are not plain decimal degrees",
            _ if text.contains("POINT") && text.contains('(') => "has its coordinates in one cell of WKT",
            _ => "has too few plain numbers",
        };
        Problem::Mistyped(format!("has no {things}: line {number}, {}, {cause}; {cure}", quoted(line)))
    }

    /// Adds to the sampled rows a line from further down, if it is a row.
    pub fn add_row(&mut self, line: &[u8]) {
        if !is_remark(line) && self.dialect.cells(line).count() == self.usual_cells {
            self.rows.push(owned_cells(self.dialect, line));
        }
    }

    /// Takes the first row away if it only numbers the columns from 0. It then counts among the lines above.
    pub fn take_numbered_header(&mut self) -> Reading<Option<NumberedHeader>> {
        let Some((first, others @ [_, ..])) = self.rows.split_first() else { return Ok(None) };
        let is_indexed = first.first().is_some_and(|cell| cell.is_empty() || cell == "Unnamed: 0");
        let numbers: Option<Vec<usize>> =
            first[usize::from(is_indexed)..].iter().map(|cell| cell.parse().ok()).collect();
        let Some(numbers) = numbers.filter(|numbers| numbers.is_sorted_by(|a, b| *a == b.wrapping_sub(1)))
        else {
            return Ok(None);
        };
        let below = |column| others.iter().filter_map(move |row| row.get(column)).map(String::as_bytes);
        let [has_whole, has_decimals] =
            [true, false].map(|whole| move |column| below(column).any(|cell| is_whole(cell) == whole));
        // pandas gives a decimal point to every number of a column, or to none.
        let is_from_pandas = (0..first.len()).any(has_decimals)
            && !(0..first.len()).any(|column| has_whole(column) && has_decimals(column));
        let is_far = |column| {
            below(column).filter_map(|cell| self.dialect.number(cell)).all(|value| value.abs() > FAR)
        };
        let starts_at_zero = numbers.first() == Some(&0);
        if !(is_indexed || starts_at_zero && is_from_pandas) {
            // It writes spaces between cells only on request.
            let is_usual = starts_at_zero && self.dialect.separator.is_some();
            let is_doubtful =
                is_usual || (0..2).all(is_far) && numbers.iter().all(|&number| number < first.len() + 2);
            let line = self.above.len() + 1;
            let doubt = format!(
                "is ambiguous: line {line} may be a row, or the numbered header that pandas writes; put the \
                 columns' names above it, or in its place"
            );
            return if is_doubtful { Err(Problem::Mistyped(doubt)) } else { Ok(None) };
        }
        self.rows.remove(0);
        self.above.push(Vec::new());
        Ok(Some(if is_indexed { NumberedHeader::Indexed } else { NumberedHeader::Bare }))
    }

    /// How many columns there are: those that most rows fill, and any before them.
    pub fn width(&self) -> usize {
        let mut lengths: Vec<_> = self.rows.iter().map(Vec::len).collect();
        lengths.sort_unstable();
        lengths[(lengths.len() - 1) / 2]
    }

    /// The most cells that a row has.
    pub fn widest(&self) -> usize {
        self.rows.iter().map(Vec::len).max().unwrap_or_default()
    }

    /// The cells of a column that are not empty.
    pub fn column(&self, index: usize) -> impl Iterator<Item = &str> + Clone {
        self.rows
            .iter()
            .filter_map(move |row| row.get(index))
            .map(String::as_str)
            .filter(|cell| !cell.is_empty())
    }

    /// The finite numbers in a column.
    pub fn numbers(&self, index: usize) -> impl Iterator<Item = f64> + Clone {
        let numbers = self.column(index).filter_map(|cell| self.dialect.number(cell.as_bytes()));
        numbers.filter(|value| value.is_finite())
    }

    /// Whether most of a column's cells are numbers.
    pub fn is_numeric(&self, index: usize) -> bool {
        let numbers = self.column(index).filter(|cell| self.dialect.number(cell.as_bytes()).is_some());
        2 * numbers.count() > self.column(index).count()
    }

    /// Fails if the rows could as well be fewer numbers, no less than `numbers`, with decimal commas.
    pub fn refuse_double_commas(&self, numbers: usize) -> Reading<()> {
        let cells = || self.rows.iter().flatten();
        let digits = cells().filter(|cell| self.dialect.number(cell.as_bytes()).is_some());
        let all_whole = digits.clone().all(|cell| is_whole(cell.as_bytes()));
        let padded = digits.clone().any(|cell| cell.len() > 1 && cell.starts_with('0'));
        let wide = digits.count() >= 2 * numbers * self.rows.len();
        let ragged = self.rows.iter().any(|row| row.len() != self.rows[0].len());
        if self.dialect.separator == Some(b',')
            && all_whole
            && self.widest() > numbers
            && (wide || padded || ragged)
        {
            return Err(Problem::Mistyped(
                "is ambiguous: its commas may be both separators and decimal marks or thousands marks; save it \
                 with semicolons or decimal points, or name every column in a first line"
                    .into(),
            ));
        }
        Ok(())
    }
}

/// The lines that are no rows in this dialect, and then the cells of the rows that are no numbers.
fn misfit(dialect: Dialect, lines: &[&[u8]], numbers: usize) -> (usize, usize) {
    let (mut others, mut words) = (0, 0);
    for line in lines {
        match numeric_columns(dialect, line).len() {
            found if found < numbers => others += 1,
            found => words += dialect.cells(line).filter(|cell| !cell.is_empty()).count() - found,
        }
    }
    (others, words)
}

fn numeric_columns(dialect: Dialect, line: &[u8]) -> Vec<usize> {
    let cells = dialect.cells(line).enumerate();
    cells.filter(|(_, cell)| dialect.number(cell).is_some()).map(|(index, _)| index).collect()
}

/// The cells of a line as text, without empty ones at its end.
pub fn owned_cells(dialect: Dialect, line: &[u8]) -> Vec<String> {
    let mut cells: Vec<String> = dialect.cells(line).map(cell_text).collect();
    while cells.pop_if(|cell| cell.is_empty()).is_some() {}
    cells
}
