//! The line that names a table's columns.

use super::names::{Unit, is_one_name, is_placeholder, plain_name, words};
use super::remarks::{is_comment, without_mark};
use super::table::owned_cells;
use super::{Coordinates, Dialect, Table};

/// Names that are no part of an ordinary title.
const TELLING_NAMES: &[&str] = &[
    "x",
    "y",
    "z",
    "easting",
    "northing",
    "longitude",
    "latitude",
    "lon",
    "lat",
    "time",
    "timestamp",
    "id",
    "col",
];

/// A line of names.
pub struct Header {
    /// Its place among the lines above the rows, from 0.
    pub index: usize,
    pub names: Vec<String>,
    /// Whether only single spaces part the names, so that one of several words counts as several.
    pub is_spaced: bool,
}

impl Table {
    /// The last line above the rows whose names `fit`, and are as many as the columns if any such line's are.
    pub fn header(&self, fit: impl Fn(&[String]) -> bool) -> Option<Header> {
        let headers =
            (0..self.above.len()).map(|index| self.names_at(index)).filter(|header| fit(&header.names));
        let width = self.width();
        headers.max_by_key(|header| (width..=self.usual_cells).contains(&header.names.len()))
    }

    /// The last line above the rows that is plainly meant to name the columns, whatever its names are.
    pub fn any_header(&self) -> Option<Header> {
        (0..self.above.len())
            .rev()
            .map(|index| self.names_at(index))
            .find(|header| self.is_meant_as_names(header))
    }

    fn names_at(&self, index: usize) -> Header {
        let (line, width) = (without_mark(&self.above[index]), self.width());
        let (mut names, mut is_spaced) =
            (names_in(line, self.dialect), separator_in(line, self.dialect).is_none());
        if is_spaced && names.len() > width {
            let text = String::from_utf8_lossy(line);
            let aligned: Vec<_> = text.split("  ").map(str::trim).filter(|name| !name.is_empty()).collect();
            if aligned.len() == width && !text.contains('"') {
                (names, is_spaced) = (aligned.into_iter().map(String::from).collect(), false);
            }
        }
        while is_spaced
            && names.len() > width
            && let Some(at) = names.windows(2).position(|two| is_one_name(&two[0], &two[1]))
        {
            let second = names.remove(at + 1);
            names[at] = format!("{} {second}", names[at]);
        }
        Header { index, names, is_spaced }
    }

    fn is_meant_as_names(&self, Header { index, names, is_spaced }: &Header) -> bool {
        let is_unit = |name: &String| words(name).iter().all(|word| Unit::of(word).is_some());
        if names.iter().any(|name| self.dialect.number(name.as_bytes()).is_some())
            || names.iter().all(|name| is_placeholder(name) || is_unit(name))
        {
            return false;
        }
        let is_telling = names.iter().any(|name| TELLING_NAMES.contains(&&*plain_name(name)));
        let has_axes = Coordinates::of(names).axes() > 1;
        let may_be_prose = *is_spaced || is_comment(&self.above[*index]);
        let is_as_wide = (self.width()..=self.usual_cells).contains(&names.len());
        (is_as_wide && (is_telling || has_axes || !may_be_prose))
            || (is_telling && has_axes && names.len() > 2)
    }
}

/// The names on a line, which may have other separators than the rows, as `# x y z` has above `1,2,3`.
pub fn names_in(line: &[u8], dialect: Dialect) -> Vec<String> {
    let line = without_mark(line);
    let separator = separator_in(line, dialect);
    let cells = owned_cells(Dialect { separator, ..dialect }, line);
    if separator.is_some() || line.contains(&b'"') {
        return cells;
    }
    let mut names: Vec<String> = Vec::new();
    for cell in cells {
        match names.last_mut() {
            // Between spaces, the unit in `X (m)` is a cell of its own.
            Some(name) if cell.starts_with(['(', '[']) || is_open(name) => *name = format!("{name} {cell}"),
            // A label, as in `Columns: x y z`.
            None if cell.ends_with(':') => {}
            _ => names.push(cell),
        }
    }
    names
}

fn separator_in(line: &[u8], dialect: Dialect) -> Option<u8> {
    let unquoted = || line.split(|&byte| byte == b'"').step_by(2).flatten();
    let count = |mark: &u8| unquoted().filter(|&byte| byte == mark).count();
    dialect
        .separator
        .filter(|mark| count(mark) > 0)
        .or_else(|| b"\t;|,".iter().copied().find(|mark| count(mark) > 1))
}

/// Whether a bracket in a name is yet to close.
fn is_open(name: &str) -> bool {
    name.matches(['(', '[']).count() > name.matches([')', ']']).count()
}
