//! What each column of a text cloud holds, going by the header.

use super::guess;
use tiepoint_crs::CoordinateSystem;

use crate::cloud::slots::{CLASS, COLOUR, INTENSITY, NORMAL, POSITION, Slots};
use crate::problem::{Problem, Reading};
use crate::text::{Coordinate, Coordinates, Header, NumberedHeader, Table, is_whole, plain_name, quoted};

const NAME_THE_COLUMNS: &str = "name those columns x, y and z, and the others otherwise";
/// Of a longitude, and of a latitude.
const MOST_DEGREES: [f64; 2] = [360.0, 90.0];

pub struct Layout {
    pub header: Option<Header>,
    pub slots: Slots,
    /// That of columns that are named as longitude and latitude.
    pub system: Option<CoordinateSystem>,
    /// Whether a first line that numbers the columns was passed over.
    pub numbered_header: Option<NumberedHeader>,
}

impl Layout {
    /// `is_counted` says that a count of points stands above the rows, as in Leica's PTS.
    pub fn of(table: &mut Table, is_counted: bool) -> Reading<Self> {
        let header = table.header(|names| Coordinates::of(names).position().is_ok());
        let Some(header) = header.or_else(|| table.any_header()) else {
            let numbered_header = if is_counted { None } else { table.take_numbered_header()? };
            let first = usize::from(numbered_header == Some(NumberedHeader::Indexed));
            let slots = guess::slots(table, first, is_counted)?;
            return Ok(Self { header: None, slots, system: None, numbered_header });
        };
        let unclear = |cause: String| {
            let (line, names) = (header.index + 1, header.names.join(","));
            let hint =
                if names.contains(char::REPLACEMENT_CHARACTER) { ", and save it as UTF-8" } else { "" };
            let names = quoted(names.as_bytes());
            Problem::Mistyped(format!(
                "is ambiguous: its header in line {line}, {names}, {cause}; {NAME_THE_COLUMNS}{hint}"
            ))
        };
        Coordinates::of(&header.names).position().map_err(unclear)?;
        let names = aligned_names(table, &header)?;
        let coordinates = Coordinates::of(&names).with_values(|column| table.column(column).next().is_some());
        let position = coordinates.position().map_err(|_| miscounted(table, &header))?;
        let exceeds =
            |axis: usize| table.numbers(position.columns[axis]).any(|value| value.abs() > MOST_DEGREES[axis]);
        if position.geographic && (0..2).any(exceeds) {
            return Err(unclear(
                "names a longitude and a latitude whose values are no degrees, or are swapped".into(),
            ));
        }
        let mut slots = Slots::named(&names);
        // A class is read as an attribute, since it may be a word or any number.
        slots.0[CLASS] = None;
        for (first, count) in [(COLOUR, 3), (INTENSITY, 1), (NORMAL, 3)] {
            let slots = &mut slots.0[first..][..count];
            if slots.iter().flatten().any(|&column| !table.is_numeric(column)) {
                slots.fill(None);
            }
        }
        slots.0[POSITION..][..3].copy_from_slice(&position.columns.map(Some));
        let system = position
            .geographic
            .then(|| CoordinateSystem::unknown_geographic().with_height_unit(position.metres[1]));
        Ok(Self { header: Some(Header { names, ..header }), slots, system, numbered_header: None })
    }

    /// For each of the first columns, its name, which is empty if it has none.
    pub fn names(&self) -> &[String] {
        self.header.as_ref().map_or(&[], |header| &header.names)
    }
}

/// The header's names, each at the place of its column.
fn aligned_names(table: &Table, header: &Header) -> Reading<Vec<String>> {
    let names = &header.names;
    if header.is_spaced && names.len() > table.widest() {
        return Ok(from_both_ends(names, table.width()));
    }
    let ends_in_words = table.dialect.separator.is_none()
        && !table.is_numeric(names.len() - 1)
        && Coordinate::named(&names[names.len() - 1]).is_none();
    if table.rows.iter().all(|row| row.len() > names.len()) && !ends_in_words {
        // The columns without a name must be shown to be the last.
        table.refuse_double_commas(3)?;
        if !table.is_numeric(0) || Coordinates::of(&names[..3]).position().is_err() {
            return Err(miscounted(table, header));
        }
        guess::refuse_leading_columns(table, 0, false)?;
        let is_cut = |column| table.column(column).all(|cell| is_whole(cell.as_bytes()));
        if table.dialect.separator == Some(b',') && (0..3).any(is_cut) {
            return Err(miscounted(table, header));
        }
    }
    Ok(names.clone())
}

/// Of more words than columns: the known names at either end have a column each, and the words between them are
/// one name if one column is left.
fn from_both_ends(words: &[String], width: usize) -> Vec<String> {
    let slots = Slots::named(words);
    let is_known = |&index: &usize| {
        slots.slot_of(index).is_some()
            || Coordinate::named(&words[index]).is_some()
            || plain_name(&words[index]) == "id"
    };
    let first = (0..width).take_while(is_known).count();
    let last = (0..words.len()).rev().take(width - first).take_while(is_known).count();
    let middle = match width - first - last {
        1 => vec![words[first..words.len() - last].join(" ")],
        columns => vec![String::new(); columns],
    };
    [&words[..first], &middle, &words[words.len() - last..]].concat()
}

fn miscounted(table: &Table, header: &Header) -> Problem {
    Problem::Mistyped(format!(
        "is ambiguous: its header has {} names for {} columns; give each column one name, without spaces, and \
         leave out thousands marks",
        header.names.len(),
        table.width()
    ))
}
