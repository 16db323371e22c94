//! Writes a cloud as binary PLY, with coordinates as doubles.

use std::io::{self, Seek, Write};

use crate::cloud::Fields;
use crate::cloud::parts::{Parts, Point};

pub fn write(writer: &mut (impl Write + Seek), parts: &mut Parts) -> io::Result<()> {
    let fields = &parts.contents.fields;
    parts.write_plainly(writer, |count, _| header(fields, count), |point, bytes| encode(point, fields, bytes))
}

fn header(fields: &Fields, count: u64) -> String {
    let groups: [(bool, &str, &[&str]); 5] = [
        (true, "double", &["x", "y", "z"]),
        (fields.normals, "float", &["nx", "ny", "nz"]),
        (fields.colours, "uchar", &["red", "green", "blue"]),
        (fields.intensities, "float", &["intensity"]),
        (fields.classes, "uchar", &["classification"]),
    ];
    // The comment takes up the room that the count leaves, since not every reader allows a padded number.
    let padding = " ".repeat(20 - count.to_string().len());
    let mut header =
        format!("ply\nformat binary_little_endian 1.0\ncomment {padding}tiepoint\nelement vertex {count}\n");
    for (_, kind, names) in groups.into_iter().filter(|&(present, ..)| present) {
        header.extend(names.iter().map(|name| format!("property {kind} {name}\n")));
    }
    header + "end_header\n"
}

fn encode(point: &Point, fields: &Fields, bytes: &mut Vec<u8>) {
    bytes.extend_from_slice(point.position.map(f64::to_le_bytes).as_flattened());
    if fields.normals {
        bytes.extend_from_slice(point.normal.map(f32::to_le_bytes).as_flattened());
    }
    if fields.colours {
        bytes.extend_from_slice(&point.colour_bytes());
    }
    if fields.intensities {
        bytes.extend_from_slice(&point.intensity.to_le_bytes());
    }
    if fields.classes {
        bytes.push(point.class);
    }
}
