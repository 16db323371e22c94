//! Writes a cloud as PCD.
//!
//! PCL's point types have coordinates that are floats, and Open3D's `read_point_cloud` takes binary doubles for
//! zeros without a word. So the file is binary floats where those are precise enough, and else doubles in text.

use std::io::{self, Seek, Write};

use crate::cloud::Fields;
use crate::cloud::parts::{Parts, Point};
use crate::cloud::text::Line;

/// Below this, rounding to a float moves a coordinate by less than 0.0001.
const FLOAT_REACH: f64 = 2048.0;
/// Within this many of its own sizes from the origin, it moves a cloud's points by a millionth of that size.
const FLOAT_SIZES: f64 = 16.0;
/// Room for two counts and a viewpoint.
const VARIABLE_BYTES: usize = 2 * 20 + 3 * 24;

pub fn write(writer: &mut (impl Write + Seek), parts: &mut Parts) -> io::Result<()> {
    let (fields, [least, most]) = (&parts.contents.fields, parts.contents.bounds);
    let reach = least.iter().chain(&most).fold(0.0, |reach, value| value.abs().max(reach));
    let size = (0..3).map(|axis| most[axis] - least[axis]).fold(0.0, f64::max);
    let binary = reach < FLOAT_REACH && reach <= FLOAT_SIZES * size;
    let header = |count, viewpoint| header(fields, binary, count, viewpoint);
    if binary {
        parts.write_plainly(writer, header, |point, bytes| encode(point, fields, bytes))
    } else {
        parts.write_plainly(writer, header, |point, bytes| {
            print(point, fields, Line { bytes, separator: b' ' })
        })
    }
}

fn header(fields: &Fields, binary: bool, count: u64, viewpoint: Option<[f64; 3]>) -> String {
    // In text, a colour's bits would not survive as a float.
    let (size, colour, data) = if binary { ("4", "F", "binary") } else { ("8", "U", "ascii") };
    let groups: [(bool, &[&str], &str, &str); 5] = [
        (true, &["x", "y", "z"], size, "F"),
        (fields.normals, &["normal_x", "normal_y", "normal_z"], "4", "F"),
        (fields.colours, &["rgb"], "4", colour),
        (fields.intensities, &["intensity"], "4", "F"),
        (fields.classes, &["classification"], "1", "U"),
    ];
    let mut lines = ["FIELDS", "SIZE", "TYPE", "COUNT"].map(String::from);
    for (_, names, size, kind) in groups.into_iter().filter(|&(present, ..)| present) {
        for name in names {
            lines.iter_mut().zip([name, size, kind, "1"]).for_each(|(line, word)| line.extend([" ", word]));
        }
    }
    let [x, y, z] = viewpoint.unwrap_or_default().map(|value| zmij::Buffer::new().format(value).to_owned());
    let padding = " ".repeat(VARIABLE_BYTES - 2 * count.to_string().len() - x.len() - y.len() - z.len());
    format!(
        "# .PCD v0.7 - Point Cloud Data file format{padding}\nVERSION 0.7\n{}\nWIDTH {count}\nHEIGHT 1\n\
         VIEWPOINT {x} {y} {z} 1 0 0 0\nPOINTS {count}\nDATA {data}\n",
        lines.join("\n")
    )
}

fn packed_colour(point: &Point) -> u32 {
    let [red, green, blue] = point.colour_bytes();
    u32::from_be_bytes([0, red, green, blue])
}

fn encode(point: &Point, fields: &Fields, bytes: &mut Vec<u8>) {
    let mut word = |bits: u32| bytes.extend_from_slice(&bits.to_le_bytes());
    point.position.into_iter().for_each(|value| word((value as f32).to_bits()));
    point.normal.into_iter().filter(|_| fields.normals).for_each(|value| word(value.to_bits()));
    if fields.colours {
        word(packed_colour(point));
    }
    if fields.intensities {
        word(point.intensity.to_bits());
    }
    bytes.extend(fields.classes.then_some(point.class));
}

fn print(point: &Point, fields: &Fields, mut line: Line) {
    line.position(point.position);
    point.normal.into_iter().filter(|_| fields.normals).for_each(|value| line.float(value));
    if fields.colours {
        line.whole(packed_colour(point));
    }
    if fields.intensities {
        line.float(point.intensity);
    }
    if fields.classes {
        line.whole(point.class.into());
    }
    line.end();
}
