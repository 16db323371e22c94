//! The angles of a tilt series, as text.

use std::path::{Path, PathBuf};

use tiepoint_core::Result;
use tiepoint_volume::sirt::MAX_TILTS;

use crate::problem::{Problem, Reading, open_file};
use crate::text::{Dialect, Lines, Table, is_remark, plain_name, quoted};

const MOST_BYTES: u64 = 1 << 22;
const COUNTERS: [&str; 9] = ["index", "n", "no", "nr", "number", "id", "frame", "image", "section"];
const NAMES: [&str; 6] = ["tiltangle", "angle", "alpha", "theta", "deg", "tilt"];
const ONE_A_LINE: &str = "give one angle in degrees on each line";

/// The `.tlt` or else the `.rawtlt` file of the same name as `stack`, if there is one.
pub fn angles_beside(stack: &Path) -> Option<PathBuf> {
    ["tlt", "TLT", "rawtlt", "RAWTLT"]
        .map(|extension| stack.with_extension(extension))
        .into_iter()
        .find(|path| path.is_file())
}

/// Reads angles: one on each line, all on one line, or a column of a table.
pub fn read_angles(path: &Path) -> Result<Vec<f64>> {
    read(path).map_err(|problem| problem.about(path))
}

struct Row {
    line: usize,
    cells: Vec<(String, Option<f64>)>,
}

impl Row {
    fn new(dialect: Dialect, line: usize, text: &[u8]) -> Self {
        let text = text.split(|&byte| byte == b'#').next().filter(|text| !text.is_empty()).unwrap_or(text);
        let cells = dialect.cells(text).filter(|cell| !cell.is_empty());
        Self {
            line,
            cells: cells.map(|cell| (String::from_utf8_lossy(cell).into(), dialect.number(cell))).collect(),
        }
    }

    /// Which cells are numbers.
    fn pattern(&self) -> Vec<bool> {
        self.cells.iter().map(|cell| cell.1.is_some()).collect()
    }

    fn angle(&self, column: usize) -> Reading<f64> {
        let (text, number) = self.cells.get(column).cloned().unwrap_or_default();
        number.filter(|number| number.is_finite()).ok_or_else(|| {
            Problem::Mistyped(format!(
                "line {} has {} for its angle; put a number there",
                self.line,
                quoted(text.as_bytes())
            ))
        })
    }
}

fn read(path: &Path) -> Reading<Vec<f64>> {
    let (file, length) = open_file(path)?;
    if length > MOST_BYTES {
        return Err(Problem::Mistyped(format!("is too long for a list of at most {MAX_TILTS} angles")));
    }
    let mut text = Vec::new();
    let mut lines = Lines::decoded(file)?;
    while let Some(line) = lines.line()? {
        // The sign of degrees is no UTF-8 in a file from Windows.
        let line = String::from_utf8_lossy(line).replace(['°', char::REPLACEMENT_CHARACTER], "");
        text.extend(line.bytes().chain([b'\n']));
    }
    if memchr::memmem::find(&text, b"[ZValue").is_some() {
        return Err(Problem::unsupported(
            "SerialEM's .mdoc",
            "write its angles to a file with IMOD's extracttilts",
        ));
    }
    let none = || Problem::Mistyped(format!("has no angles; {ONE_A_LINE}"));
    let dialect =
        Table::find(&mut Lines::new(std::io::Cursor::new(text.clone()))?, 1)?.ok_or_else(none)?.dialect;
    let lines = || (1..).zip(text.split(|&byte| byte == b'\n'));
    let rows: Vec<_> = lines()
        .filter(|(_, text)| !is_remark(text))
        .map(|(line, text)| Row::new(dialect, line, text))
        .collect();
    let mut patterns: Vec<_> =
        rows.iter().map(Row::pattern).filter(|pattern| pattern.contains(&true)).collect();
    patterns.sort_by_key(|pattern| (std::cmp::Reverse(pattern.contains(&false)), pattern.clone()));
    let usual = patterns.chunk_by(Vec::eq).max_by_key(|alike| alike.len()).ok_or_else(none)?[0].clone();
    let is_title = |row: &&Row| row.pattern() != usual && row.pattern().contains(&false);
    let rows = &rows[rows.iter().take_while(is_title).count()..];
    if let [row] = rows {
        let first = usual.iter().position(|&number| number).ok_or_else(none)?;
        return (first..usual.len()).map(|column| row.angle(column)).collect();
    }
    if let Some(row) = rows.iter().find(|row| row.cells.len() != usual.len()) {
        return Err(Problem::Mistyped(format!(
            "line {} has other columns than most; {ONE_A_LINE}",
            row.line
        )));
    }
    let above = lines().take(rows[0].line - 1).map(|(line, text)| Row::new(dialect, line, text));
    let column = choose_column(rows, &usual, above.filter(|row| row.cells.len() >= usual.len()).last())?;
    rows.iter().map(|row| row.angle(column)).collect()
}

/// The only column of numbers that does not count the rows, or else the one that `header` names.
fn choose_column(rows: &[Row], usual: &[bool], header: Option<Row>) -> Reading<usize> {
    let unclear = |cause| Problem::Mistyped(format!("is ambiguous: {cause}; {ONE_A_LINE}"));
    let counts = |value: &dyn Fn(&Row) -> Option<f64>| {
        [0, 1]
            .iter()
            .any(|&first| (first..).zip(rows).all(|(count, row)| value(row) == Some(f64::from(count))))
    };
    let numeric: Vec<_> = (0..usual.len()).filter(|&column| usual[column]).collect();
    if let [column] = numeric[..] {
        if header.as_ref().is_some_and(|names| COUNTERS.contains(&&*plain_name(&names.cells[column].0))) {
            return Err(Problem::Mistyped(format!(
                "has no angles: its only numbers are a column that counts its rows; {ONE_A_LINE}"
            )));
        }
        let decimals = |row: &Row| row.cells[column].0.split_once(',').map(|parts| parts.1.len());
        let ragged = rows.iter().any(|row| decimals(row) != decimals(&rows[0]));
        let parted =
            decimals(&rows[0]).is_some() && header.as_ref().is_some_and(|names| decimals(names).is_some());
        return match parted || ragged && counts(&|row| row.cells[column].0.split_once(',')?.0.parse().ok()) {
            true => Err(unclear("its commas may be separators or decimal marks")),
            false => Ok(column),
        };
    }
    let others: Vec<_> = numeric.into_iter().filter(|&column| !counts(&|row| row.cells[column].1)).collect();
    let named = |word: &&str| {
        let names = &header.as_ref().filter(|header| header.cells.len() == usual.len())?.cells;
        let mut fitting = others.iter().copied().filter(|&column| {
            let name = plain_name(&names[column].0);
            name.contains(word) && !name.contains("axis")
        });
        fitting.next().filter(|_| fitting.next().is_none())
    };
    match others[..] {
        [column] => Ok(column),
        _ => NAMES
            .iter()
            .find_map(named)
            .ok_or_else(|| unclear("no one column of numbers is plainly the angle")),
    }
}
