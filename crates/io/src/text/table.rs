//! Finds a table's dialect and its first row, among titles, comments and names.

use super::{Dialect, Lines, is_whole};
use crate::problem::{Problem, Reading};

/// Of two that fit equally, the earlier is taken. Commas come last, as they may be decimal marks.
const SEPARATORS: [Option<u8>; 5] = [Some(b'\t'), Some(b';'), Some(b'|'), None, Some(b',')];
const TOTALS: [&str; 5] = ["total", "totals", "sum", "mean", "average"];
/// The lines that the dialect is chosen by.
const JUDGED_LINES: usize = 200;

/// The start of a table.
pub struct Table {
    pub dialect: Dialect,
    /// The cells of each line above the first row, without a comment's mark.
    pub above: Vec<Vec<String>>,
    /// The cells of the first rows, without empty ones at their ends. There is at least one row.
    pub rows: Vec<Vec<String>>,
    /// The mean length of those rows, in bytes.
    pub row_bytes: f64,
}

impl Table {
    /// Looks at the next lines, and takes none. Gives `None` if none holds as many as `numbers`.
    pub fn find(lines: &mut Lines, numbers: usize) -> Reading<Option<Self>> {
        let sample: Vec<_> = lines.sample()?.collect();
        let judged: Vec<_> =
            sample.iter().copied().filter(|line| !is_remark(line)).take(JUDGED_LINES).collect();
        let dialects = SEPARATORS.map(|separator| {
            let dialect = Dialect { separator, grouping: None };
            dialect.grouped_as(judged.iter().flat_map(|line| dialect.cells(line)))
        });
        let best = dialects.into_iter().min_by_key(|&dialect| misfit(dialect, &judged, numbers));
        let dialect = best.unwrap_or_default();
        let mut patterns: Vec<_> = judged.iter().map(|line| numeric_columns(dialect, line)).collect();
        patterns.retain(|columns| columns.len() >= numbers);
        patterns.sort_by_key(Vec::len);
        let Some(usual) = patterns.get(patterns.len() / 2) else { return Ok(None) };
        // A row with a slip in it is still a row, so that it is reported and not taken for a title.
        let is_row = |line: &[u8]| {
            let columns = if is_remark(line) { Vec::new() } else { numeric_columns(dialect, line) };
            usual[..numbers].iter().filter(|column| columns.contains(column)).count() + 1 >= numbers
        };
        let first = sample.iter().position(|line| is_row(line)).unwrap_or_default();
        let rows: Vec<_> = sample[first..].iter().filter(|line| is_row(line)).collect();
        Ok(Some(Self {
            dialect,
            above: sample[..first].iter().map(|line| owned_cells(dialect, without_mark(line))).collect(),
            row_bytes: rows.iter().map(|row| row.len()).sum::<usize>() as f64 / rows.len() as f64,
            rows: rows.into_iter().map(|row| owned_cells(dialect, row)).collect(),
        }))
    }

    /// The last line above the rows in which `read` finds names: its index, and what `read` made of it.
    pub fn header<T>(&self, read: impl Fn(&[String]) -> Option<T>) -> Option<(usize, Vec<String>, T)> {
        self.above.iter().enumerate().rev().find_map(|(index, cells)| {
            // Between spaces, the unit in `X (m)` is a cell of its own.
            let names: Vec<_> = cells.iter().filter(|cell| !cell.starts_with(['(', '['])).cloned().collect();
            read(&names).map(|found| (index, names, found))
        })
    }

    /// The most cells that a row has.
    pub fn width(&self) -> usize {
        self.rows.iter().map(Vec::len).max().unwrap_or_default()
    }

    /// The cells of a column that are not empty.
    pub fn column(&self, index: usize) -> impl Iterator<Item = &str> {
        self.rows
            .iter()
            .filter_map(move |row| row.get(index))
            .map(String::as_str)
            .filter(|cell| !cell.is_empty())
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
            && self.width() > numbers
            && (wide || padded || ragged)
        {
            return Err(Problem::Mistyped(
                "is ambiguous: its commas may be both separators and decimal marks; save it with semicolons or \
                 decimal points, or name every column in a first line"
                    .into(),
            ));
        }
        Ok(())
    }
}

/// What `read` makes of each line below the first `above` that is no remark, given its number from 1.
pub fn rows_below<T>(
    mut lines: Lines,
    above: usize,
    mut read: impl FnMut(usize, &[u8]) -> Reading<T>,
) -> Reading<Vec<T>> {
    let mut rows = Vec::new();
    loop {
        let line = lines.taken + 1;
        match lines.take(1, 1)? {
            [] => return Ok(rows),
            text if line <= above || is_remark(text) => {}
            text => rows.push(read(line, text)?),
        }
    }
}

/// Whether a line is a comment or a spreadsheet's total, or has no number to give: blank, empty cells, a rule, or words alone.
pub fn is_remark(line: &[u8]) -> bool {
    let has_nan = || line.windows(3).any(|word| word.eq_ignore_ascii_case(b"nan"));
    is_total(line)
        || without_mark(line).len() < line.len()
        || !(line.iter().any(u8::is_ascii_digit) || has_nan())
}

/// `Total 7 8 9` and `Total points: 5` are totals. `Total Station 1` and `mean face.jpg` are the names of rows.
fn is_total(line: &[u8]) -> bool {
    let line = line.strip_prefix(b"\"").unwrap_or(line);
    let cell = line.split(|byte| b"\t,;|\"".contains(byte)).next().unwrap_or_default();
    let mut words = cell.split(|byte| b" :".contains(byte));
    let first = words.next().unwrap_or_default();
    TOTALS.iter().any(|total| first.eq_ignore_ascii_case(total.as_bytes()))
        && (cell.contains(&b':') || !words.any(|word| word.first().is_some_and(u8::is_ascii_alphabetic)))
}

/// A column's name in small letters and digits, without its unit: `Normal_X (m)` is `normalx`.
pub fn plain_name(name: &str) -> String {
    let name = name.split(['(', '[']).next().unwrap_or_default().trim().to_lowercase();
    let bare = ["_m", " m", "/m", "_mm", "_ft"].iter().find_map(|unit| name.strip_suffix(unit));
    bare.unwrap_or(&name).chars().filter(|letter| letter.is_alphanumeric()).collect()
}

fn without_mark(line: &[u8]) -> &[u8] {
    match line.trim_ascii_start() {
        // Alone in its cell, # names a column of row numbers.
        [b'#', b',' | b';' | b'\t', ..] => &line[1..],
        [b'/', b'/', rest @ ..] | [b'#' | b'%', rest @ ..] => rest,
        _ => line,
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

fn owned_cells(dialect: Dialect, line: &[u8]) -> Vec<String> {
    let mut cells: Vec<String> =
        dialect.cells(line).map(|cell| String::from_utf8_lossy(cell).into()).collect();
    while cells.pop_if(|cell| cell.is_empty()).is_some() {}
    cells
}
