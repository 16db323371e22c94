//! A small table in memory, with the coordinate system that a line above it states.

use std::path::Path;

use tiepoint_crs::CoordinateSystem;

use crate::problem::{Problem, Reading, open_file};
use crate::text::{
    Dialect, Header, Lines, NumberedHeader, Shape, Table, Unit, cell_text, passed_over, words,
};

/// A coordinate system is looked for in this many lines, since a title may stand above it.
const SYSTEM_LINES: usize = 10;
/// Words that make a column an accuracy.
const ACCURACY: &[&str] =
    &["accuracy", "acc", "precision", "std", "stdev", "stddev", "sd", "sigma", "deviation", "rms"];

pub struct Sheet {
    pub system: Option<CoordinateSystem>,
    /// The first rows, by which the columns are told.
    pub table: Table,
    /// Those of the columns; empty without a header.
    pub names: Vec<String>,
    /// The first column, after any that pandas numbers the rows in.
    pub start: usize,
    pub rows: Vec<Row>,
    pub warnings: Vec<String>,
}

pub struct Row {
    pub line: usize,
    pub cells: Vec<String>,
    dialect: Dialect,
}

impl Sheet {
    /// Reads rows of `things`, each with at least this many `numbers`. The `layout` describes a row for a message.
    pub fn read(path: &Path, numbers: usize, things: &str, layout: &str) -> Reading<Self> {
        let mut lines = Lines::decoded(open_file(path)?.0)?;
        let system = take_system(&mut lines)?;
        let Some(mut table) = Table::find(&mut lines, numbers)? else {
            return Err(Table::lacking(&mut lines, things, &format!("give rows of {layout}")));
        };
        let header = table.any_header();
        let is_indexed = match &header {
            Some(Header { names, .. }) => names[0].is_empty() || names[0] == "Unnamed: 0",
            None => table.take_numbered_header()? == Some(NumberedHeader::Indexed),
        };
        if header.is_none() {
            table.refuse_double_commas(numbers)?;
        }
        let mut shape = Shape::of(&table, header.as_ref(), !table.is_numeric(0));
        shape.above += lines.taken;
        let dialect = table.dialect;
        let (rows, skipped) = shape.read_rows(lines, |line, cells| {
            Ok(Row { line, cells: cells.iter().copied().map(cell_text).collect(), dialect })
        })?;
        let names = header.map(|header| header.names).unwrap_or_default();
        let warnings = skipped.first().map(|&first| passed_over(skipped.len(), first)).into_iter().collect();
        Ok(Self { system, table, names, start: usize::from(is_indexed), rows, warnings })
    }

    /// The first column whose name's words `fit`.
    pub fn column(&self, fit: impl Fn(&[String]) -> bool) -> Option<usize> {
        self.names.iter().position(|name| fit(&words(name)))
    }

    /// The metres in the unit that a column's name gives.
    pub fn metres(&self, column: usize) -> Option<f64> {
        words(self.names.get(column)?).iter().find_map(|word| match Unit::of(word)? {
            Unit::Length(_, metres) => Some(metres),
            _ => None,
        })
    }
}

/// Whether one of a name's `words` is `wanted`.
pub fn has_word(words: &[String], wanted: &[&str]) -> bool {
    words.iter().any(|word| wanted.contains(&word.as_str()))
}

pub fn is_accuracy(words: &[String]) -> bool {
    has_word(words, ACCURACY)
}

impl Row {
    /// Empty if the row ends before that column.
    pub fn text(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }

    pub fn number(&self, column: usize) -> Reading<f64> {
        self.number_or_nan(column)
            .and_then(|value| if value.is_nan() { Err(self.slip(column)) } else { Ok(value) })
    }

    /// A cell may say `nan` or `NA`, but may not be empty.
    pub fn number_or_nan(&self, column: usize) -> Reading<f64> {
        let found = self.dialect.sure_number(self.text(column).as_bytes());
        found.filter(|value| !value.is_infinite()).ok_or_else(|| self.slip(column))
    }

    /// `None` for a cell that is empty, `nan` or 0, as programs write for an accuracy that they do not know.
    pub fn accuracy(&self, column: usize) -> Reading<Option<f64>> {
        if self.text(column).is_empty() {
            return Ok(None);
        }
        Ok(Some(self.number_or_nan(column)?).filter(|&value| value > 0.0))
    }

    /// An error about this row. The `slip` follows "has".
    pub fn problem(&self, slip: &str) -> Problem {
        Problem::Mistyped(format!("line {} has {slip}", self.line))
    }

    fn slip(&self, column: usize) -> Problem {
        self.problem(
            &self.dialect.slip_at(self.text(column).as_bytes(), &format!(" in column {}", column + 1)),
        )
    }
}

/// Takes the lines up to the one that states a coordinate system, if there is one.
fn take_system(lines: &mut Lines) -> Reading<Option<CoordinateSystem>> {
    let first = lines.sample()?.take(SYSTEM_LINES).map(String::from_utf8_lossy);
    let Some((index, system)) = first.enumerate().find_map(|(index, line)| Some((index, system_in(&line)?)))
    else {
        return Ok(None);
    };
    for _ in 0..=index {
        lines.line()?;
    }
    system.map(Some).map_err(|error| Problem::Mistyped(format!("line {}: {error}", index + 1)))
}

/// `None` if the line is not meant as a coordinate system. A spreadsheet may have quoted it, or split it into cells.
fn system_in(line: &str) -> Option<tiepoint_core::Result<CoordinateSystem>> {
    let is_padding = |mark: char| mark.is_whitespace() || "#'\",;|".contains(mark);
    let text = line.trim_matches(is_padding).replace("\"\"", "\"").replace("=True", "");
    if text.contains("[\"") {
        return Some(CoordinateSystem::parse(&text));
    }
    let words: Vec<_> = text.split(is_padding).filter(|word| !word.is_empty()).collect();
    let joined = words.concat().to_uppercase();
    if let Some(zone) = joined.strip_prefix("WGS84UTM") {
        return Some(utm_zone(zone).map_or_else(|| CoordinateSystem::parse(&text), Ok));
    }
    // Commas also part the values of one parameter, as in +towgs84=1,2,3.
    let proj = || words.iter().map(|word| format!("{}{word}", if word.starts_with('+') { ' ' } else { ',' }));
    match joined.as_str() {
        _ if joined.starts_with('+') && joined.contains("+PROJ=") => {
            Some(CoordinateSystem::parse(&proj().collect::<String>()))
        }
        _ if joined.starts_with("EPSG:") => Some(CoordinateSystem::parse(&joined)),
        "LOCAL" | "WGS84" => Some(CoordinateSystem::parse(&joined)),
        _ => None,
    }
}

/// Of such as `32N`. As in OpenDroneMap, S means south; another letter is a band of latitude.
fn utm_zone(text: &str) -> Option<CoordinateSystem> {
    let (number, letter) = text.split_at_checked(text.len().checked_sub(1)?)?;
    let zone: u16 = number.parse().ok().filter(|zone| (1..=60).contains(zone))?;
    match letter.as_bytes() {
        [b'C'..=b'M' | b'S'] => Some(CoordinateSystem::from_epsg(32700 + zone)),
        [b'N'..=b'X'] => Some(CoordinateSystem::from_epsg(32600 + zone)),
        _ => None,
    }
}
