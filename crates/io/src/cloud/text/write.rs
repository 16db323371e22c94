//! Writes a point to a line, with the fewest digits that give each number back exactly.

use std::io::{self, Seek, Write};

use crate::CloudFormat;
use crate::cloud::Fields;
use crate::cloud::columns::OutputColumn;
use crate::cloud::names::{Namer, listed};
use crate::cloud::parts::{Parts, Point};
use crate::text::text_cell;

/// A line being added to `bytes`. Each number is followed by the separator, until the line ends.
pub struct Line<'a> {
    pub bytes: &'a mut Vec<u8>,
    pub separator: u8,
}

pub fn write(writer: &mut (impl Write + Seek), parts: &mut Parts, format: CloudFormat) -> io::Result<()> {
    let fields = if format == CloudFormat::Pts { pts_fields(parts) } else { parts.contents.fields.clone() };
    let groups = [
        (true, "x y z"),
        (fields.intensities, "intensity"),
        (fields.colours, "red green blue"),
        (fields.normals, "nx ny nz"),
        (fields.classes, "classification"),
    ];
    let own = groups.into_iter().filter(|&(present, _)| present).flat_map(|(_, names)| names.split(' '));
    let mut columns = parts.contents.columns(&mut Namer::new(own.clone()), str::to_owned);
    if format == CloudFormat::Pts && !columns.is_empty() {
        let names = listed(columns.iter().map(|column| &*column.name));
        parts.lose(format!("cannot hold {names}; .csv, .ply and .laz can"));
        columns.clear();
    }
    let names: Vec<_> = own.chain(columns.iter().map(|column| &*column.name)).map(name_cell).collect();
    let header = |count: u64, _| match format {
        CloudFormat::Pts => format!("{count:<15}\n"),
        CloudFormat::Csv => names.join(",") + "\n",
        _ if names.len() > 3 => format!("# {}\n", names.join(" ")),
        _ => String::new(),
    };
    let separator = if format == CloudFormat::Csv { b',' } else { b' ' };
    parts.write_plainly(writer, header, |point, bytes| {
        encode(point, &fields, &columns, Line { bytes, separator })
    })
}

/// What Leica's PTS holds of the cloud. The rest is reported as lost.
fn pts_fields(parts: &mut Parts) -> Fields {
    let fields = parts.contents.fields.clone();
    for name in (Fields { colours: false, intensities: false, ..fields }).names() {
        parts.lose(format!("cannot hold {name}; .ply and .laz can"));
    }
    // Colours are always the fifth to the seventh number.
    Fields { intensities: fields.intensities || fields.colours, normals: false, classes: false, ..fields }
}

/// A plain word stands as it is, and any other name as text.
fn name_cell(name: &str) -> String {
    let is_word =
        name.starts_with(char::is_alphabetic) && name.chars().all(|own| own.is_alphanumeric() || own == '_');
    if is_word { name.to_owned() } else { text_cell(name) }
}

fn encode(point: &Point, fields: &Fields, columns: &[OutputColumn], mut line: Line) {
    line.position(point.position);
    if fields.intensities {
        line.float(point.intensity);
    }
    if fields.colours {
        point.colour_bytes().into_iter().for_each(|level| line.whole(level.into()));
    }
    if fields.normals {
        point.normal.into_iter().for_each(|value| line.float(value));
    }
    if fields.classes {
        line.whole(point.class.into());
    }
    for column in columns {
        match point.text(column) {
            Some(text) => line.cell(&text_cell(text)),
            None => point.print(column, &mut line),
        }
    }
    line.end();
}

impl Line<'_> {
    /// Whole coordinates keep their `.0`, which tells them from the numbers of points.
    pub fn position(&mut self, position: [f64; 3]) {
        position.into_iter().for_each(|value| self.cell(zmij::Buffer::new().format_finite(value)));
    }

    pub fn float(&mut self, value: f32) {
        self.cell(zmij::Buffer::new().format(value).trim_end_matches(".0"));
    }

    pub fn whole(&mut self, value: u32) {
        self.cell(itoa::Buffer::new().format(value));
    }

    pub fn end(self) {
        self.bytes.pop();
        self.bytes.push(b'\n');
    }

    pub fn cell(&mut self, text: &str) {
        self.bytes.extend_from_slice(text.as_bytes());
        self.bytes.push(self.separator);
    }
}
