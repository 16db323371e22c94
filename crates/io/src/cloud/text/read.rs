//! Finds the rows of a text cloud, and reads them.

use std::io::Read;
use std::path::Path;

use rayon::prelude::*;
use tiepoint_cloud::{Cloud, Values};

use super::columns::TextColumn;
use super::grid;
use super::layout::Layout;
use crate::cloud::names::Namer;
use crate::cloud::parts::is_finite;
use crate::cloud::read::{Input, Scans};
use crate::cloud::rows::{Cell, Rows};
use crate::cloud::slots::{CLASS, Slots};
use crate::problem::{Problem, Reading};
use crate::text::{
    Lines, NumberedHeader, SAMPLE_BYTES, Shape, Table, is_whole, passed_over, quoted, split_lines,
};

/// At so many places below its start, a long file is sampled too, since its first rows may all be black or empty.
const PROBES: u64 = 32;
const PROBE_BYTES: u64 = 1 << 11;

/// A text cloud whose columns are known.
struct Text {
    input: Input,
    rows: Rows,
    /// The lines before the first that is read.
    above: usize,
    /// The attribute that holds the classes, if one is named so.
    classes: Option<String>,
    warnings: Vec<String>,
}

pub fn open(input: Input, path: &Path) -> Reading<Scans> {
    let mut lines = Lines::decoded(input.from(0))?;
    if let Some(header) = grid::Header::find(&mut lines)? {
        return header.open(input, path);
    }
    let Some(mut table) = Table::find(&mut lines, 3)? else {
        let cure = "give a line of x, y and z for each, between spaces, tabs, commas or semicolons";
        return Err(Table::lacking(&mut lines, "points", cure));
    };
    probe(&input, lines.ending, &mut table)?;
    let count_line = count_line(&table);
    let layout = Layout::of(&mut table, count_line.is_some())?;
    let shape = Shape::of(&table, layout.header.as_ref(), layout.slots.slot_of(0).is_none());
    let above = count_line.map_or(shape.above, |line| line.min(shape.above));
    let (mut rows, unread) = rows(&table, &layout, shape);
    rows.counts = count_line.is_some();
    let classes = Slots::named(layout.names()).0[CLASS].and_then(|column| match rows.cells.get(column)? {
        &Cell::Column(place) => Some(rows.columns[place].name.clone()),
        _ => None,
    });
    let numbered = (layout.numbered_header == Some(NumberedHeader::Bare)).then(|| {
        format!(
            "line {} is taken for a header that numbers the columns, and not for a point",
            table.above.len()
        )
    });
    let estimate = (input.length as f64 / table.row_bytes) as u64;
    let text = Text { input, rows, above, classes, warnings: Vec::from_iter(numbered) };
    Ok(Scans { system: layout.system, ..Scans::one(estimate, unread, move || text.read()) })
}

/// Adds to `table` rows from all over the rest of the file, and from its end.
fn probe(input: &Input, ending: u8, table: &mut Table) -> Reading<()> {
    let rest = input.length.saturating_sub(SAMPLE_BYTES as u64);
    let probes = (rest / PROBE_BYTES).min(PROBES);
    for probe in 1..=probes {
        let mut bytes = Vec::new();
        let end = SAMPLE_BYTES as u64 + rest * probe / probes;
        input.from(end - PROBE_BYTES).take(PROBE_BYTES).read_to_end(&mut bytes)?;
        // Lines of UTF-16, which have zero bytes, are not decoded here.
        let is_whole_line = |line: &&[u8]| line.ends_with(&[ending]) && !line.contains(&0);
        split_lines(&bytes, ending).skip(1).filter(is_whole_line).for_each(|line| table.add_row(line));
    }
    Ok(())
}

/// The place of a line of one whole number that stands above the rows, or directly above their names.
fn count_line(table: &Table) -> Option<usize> {
    let is_count = |line: &[u8]| {
        let mut cells = table.dialect.cells(line);
        cells.next().is_some_and(is_whole) && cells.all(<[u8]>::is_empty)
    };
    let mut lines = (0..table.above.len()).rev().filter(|&index| !table.above[index].is_empty());
    let header = table.any_header().map(|header| header.index);
    lines.find(|&index| Some(index) != header).filter(|&index| is_count(&table.above[index]))
}

/// How to parse the rows, and what to call the columns that are not carried for want of a name.
fn rows(table: &Table, layout: &Layout, shape: Shape) -> (Rows, Vec<String>) {
    let (mut rows, mut unread, mut namer) = (Rows::of(&layout.slots), Vec::new(), Namer::new([]));
    rows.cells.resize(shape.width.max(rows.cells.len()), Cell::Unused);
    for column in
        (0..table.widest().max(shape.width)).filter(|&column| layout.slots.slot_of(column).is_none())
    {
        let name = layout.names().get(column).filter(|name| !name.is_empty());
        // pandas numbers the rows in a first column without a name.
        let is_index =
            column == 0 && table.rows.iter().zip(0..16).all(|(row, index)| row[0] == index.to_string());
        match name {
            Some(name) => {
                rows.cells[column] = Cell::Column(rows.columns.len());
                rows.columns.push(TextColumn::of(table, column, namer.name(name), column + 1 == shape.width));
            }
            None if is_index || table.column(column).next().is_none() => {}
            None if rows.columns.last().is_some_and(|last| last.ends_line) => {}
            None => unread.push(format!("column {}", column + 1)),
        }
    }
    // A row that lacks a number at its end may as well lack one before it.
    let is_always_there = |&column: &usize| column < table.usual_cells && shape.is_numeric(column);
    rows.required = rows.required.max((0..shape.width).rfind(is_always_there).map_or(0, |last| last + 1));
    (Rows { dialect: table.dialect, colours_may_be_fractions: true, shape: Some(shape), ..rows }, unread)
}

impl Text {
    fn read(&self) -> Reading<Cloud> {
        let mut lines = Lines::decoded(self.input.from(0))?;
        lines.take(self.above as u64, 1 << 20)?;
        let parsed = self.rows.read_up_to(&mut lines, u64::MAX)?;
        let (mut cloud, claimed) = (parsed.cloud, parsed.claimed);
        let found = cloud.points.len();
        if claimed > found as u64 {
            return Err(Problem::Mistyped(format!(
                "is truncated: it claims {claimed} points and holds {found}; copy it again, or correct the count \
                 above its rows"
            )));
        }
        cloud.warnings.clone_from(&self.warnings);
        if self.rows.counts && claimed < found as u64 {
            cloud.warnings.push(format!(
                "its header's count claims {claimed} points, and all {found} that it holds are read"
            ));
        }
        cloud.warnings.extend(parsed.passed_over.map(|(count, first)| passed_over(count, first)));
        match cloud.points.par_iter().filter(|point| !is_finite(point)).count() {
            0 => {}
            1 => cloud.warnings.push("1 row lacks a finite x, y or z, and is dropped".into()),
            count => cloud.warnings.push(format!("{count} rows lack a finite x, y or z, and are dropped")),
        }
        warn_of_other_encodings(&mut cloud);
        self.classes.iter().for_each(|name| move_to_classes(&mut cloud, name));
        Ok(cloud)
    }
}

/// Makes the attribute `name` the cloud's classes, if all its values are whole and in their range.
fn move_to_classes(cloud: &mut Cloud, name: &str) {
    let Some(place) = cloud.attributes.iter().position(|attribute| attribute.name == name) else { return };
    let values = &cloud.attributes[place].values;
    let class =
        |index| values.number(index).map(|own| own.to_f64()).filter(|&own| f64::from(own as u8) == own);
    cloud.classes = (0..values.len()).map(|index| Some(class(index)? as u8)).collect();
    if cloud.classes.is_some() {
        cloud.attributes.remove(place);
    }
}

fn warn_of_other_encodings(cloud: &mut Cloud) {
    let is_spoilt = |text: &String| text.contains(char::REPLACEMENT_CHARACTER);
    let spoilt = cloud.attributes.iter().find(|attribute| {
        is_spoilt(&attribute.name)
            || matches!(&attribute.values, Values::Text(texts) if texts.iter().any(is_spoilt))
    });
    if let Some(attribute) = spoilt {
        let name = quoted(attribute.name.as_bytes());
        cloud
            .warnings
            .push(format!("letters in the column {name} are not UTF-8, and are lost; save it as UTF-8"));
    }
}
