//! Writes a point to a line, with the fewest digits that give each number back exactly.

use std::io::{self, Seek, Write};

use crate::CloudFormat;
use crate::cloud::Fields;
use crate::cloud::parts::{Parts, Point};

/// A line being added to `bytes`. Each number is followed by the separator, until the line ends.
pub struct Line<'a> {
    pub bytes: &'a mut Vec<u8>,
    pub separator: u8,
}

pub fn write(writer: &mut (impl Write + Seek), parts: &mut Parts, format: CloudFormat) -> io::Result<()> {
    let mut fields = parts.contents.fields.clone();
    if format == CloudFormat::Pts {
        for name in (Fields { colours: false, intensities: false, ..fields }).names() {
            parts.lose(format!("cannot hold {name}; .ply and .laz can"));
        }
        // Colours are always the fifth to the seventh number.
        fields = Fields {
            intensities: fields.intensities || fields.colours,
            normals: false,
            classes: false,
            ..fields
        };
    }
    let columns = [
        (true, "x y z"),
        (fields.intensities, "intensity"),
        (fields.colours, "red green blue"),
        (fields.normals, "nx ny nz"),
        (fields.classes, "classification"),
    ];
    let names: Vec<_> = columns.into_iter().filter_map(|(present, names)| present.then_some(names)).collect();
    let header = |count: u64, _| match format {
        CloudFormat::Pts => format!("{count:<15}\n"),
        CloudFormat::Csv => names.join(" ").replace(' ', ",") + "\n",
        _ if names.len() > 1 => format!("# {}\n", names.join(" ")),
        _ => String::new(),
    };
    let separator = if format == CloudFormat::Csv { b',' } else { b' ' };
    parts.write_plainly(writer, header, |point, bytes| encode(point, &fields, Line { bytes, separator }))
}

fn encode(point: &Point, fields: &Fields, mut line: Line) {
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
