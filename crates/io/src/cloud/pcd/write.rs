//! Writes a cloud as PCD.
//!
//! PCL's point types have coordinates that are floats, and Open3D's `read_point_cloud` takes binary doubles for
//! zeros without a word. So the file is binary floats where those are precise enough, and else doubles in text.

use std::io::{self, Seek, Write};

use tiepoint_cloud::{Pose, ValueType};

use crate::cloud::columns::OutputColumn;
use crate::cloud::names::{Namer, one_word};
use crate::cloud::parts::{Parts, Point};
use crate::cloud::text::Line;
use crate::cloud::{Contents, Fields};

/// Below this, rounding to a float moves a coordinate by less than 0.0001.
const FLOAT_REACH: f64 = 2048.0;
/// Within this many of its own sizes from the origin, it moves a cloud's points by a millionth of that size.
const FLOAT_SIZES: f64 = 16.0;
/// Room for two counts and a viewpoint.
const VARIABLE_BYTES: usize = 2 * 20 + 3 * 24;

pub fn write(writer: &mut (impl Write + Seek), parts: &mut Parts) -> io::Result<()> {
    let (contents, binary) = (parts.contents, floats_suffice(parts.contents));
    let mut columns = contents.columns(&mut Namer::new([]), one_word);
    columns.retain(|column| column.value_type != ValueType::Text);
    let declarations = declarations(contents, &columns, binary);
    let rotation = contents.rotation.unwrap_or(Pose::IDENTITY.rotation);
    let header = |count, viewpoint| header(&declarations, binary, count, viewpoint, rotation);
    if binary {
        parts.write_plainly(writer, header, |point, bytes| {
            encode(point, &contents.fields, bytes);
            columns.iter().for_each(|column| column.value_type.encode(point.number(column), bytes));
        })
    } else {
        parts.write_plainly(writer, header, |point, bytes| {
            let mut line = Line { bytes, separator: b' ' };
            print(point, &contents.fields, &mut line);
            columns.iter().for_each(|column| point.print(column, &mut line));
            line.end();
        })
    }
}

/// Whether floats are precise enough for the coordinates. For degrees they are only if they change nothing.
fn floats_suffice(contents: &Contents) -> bool {
    let [least, most] = contents.bounds;
    let reach = least.iter().chain(&most).fold(0.0, |reach, value| value.abs().max(reach));
    let size = (0..3).map(|axis| most[axis] - least[axis]).fold(0.0, f64::max);
    reach < FLOAT_REACH && reach <= FLOAT_SIZES * size && (contents.in_floats || !contents.may_be_degrees())
}

/// The header's lines FIELDS, SIZE, TYPE and COUNT.
fn declarations(contents: &Contents, columns: &[OutputColumn], binary: bool) -> String {
    // In text, a colour's bits would not survive as a float.
    let (position, colour) =
        if binary { (ValueType::F32, ValueType::F32) } else { (ValueType::F64, ValueType::U32) };
    let groups: [(bool, &[&str], ValueType); 5] = [
        (true, &["x", "y", "z"], position),
        (contents.fields.normals, &["normal_x", "normal_y", "normal_z"], ValueType::F32),
        (contents.fields.colours, &["rgb"], colour),
        (contents.fields.intensities, &["intensity"], ValueType::F32),
        (contents.fields.classes, &["classification"], ValueType::U8),
    ];
    let present = groups.into_iter().filter(|&(present, ..)| present);
    let mut fields: Vec<_> = present
        .flat_map(|(_, names, kind)| names.iter().map(move |&name| (name.to_owned(), kind, 1)))
        .collect();
    // Readers take these for padding and for colours.
    let mut namer = Namer::new(fields.iter().map(|(name, ..)| &**name).chain(["_", "rgb", "rgba"]));
    for column in columns.iter().filter(|column| column.element == 0) {
        let attribute = &contents.attributes[column.attribute].attribute;
        fields.push((namer.name(&one_word(&attribute.name)), column.value_type, attribute.width));
    }
    let mut lines = ["FIELDS", "SIZE", "TYPE", "COUNT"].map(String::from);
    for (name, value_type, count) in fields {
        let kind = value_type.integer_range().map_or("F", |[least, _]| if least < 0 { "I" } else { "U" });
        let words = [&name, &value_type.bytes().to_string(), kind, &count.to_string()];
        lines.iter_mut().zip(words).for_each(|(line, word)| line.extend([" ", word]));
    }
    lines.join("\n")
}

fn header(
    declarations: &str,
    binary: bool,
    count: u64,
    viewpoint: Option<[f64; 3]>,
    rotation: [f64; 4],
) -> String {
    let [x, y, z] = viewpoint.unwrap_or_default().map(|value| zmij::Buffer::new().format(value).to_owned());
    let padding = " ".repeat(VARIABLE_BYTES - 2 * count.to_string().len() - x.len() - y.len() - z.len());
    let (rotation, data) =
        (rotation.map(|part| part.to_string()).join(" "), if binary { "binary" } else { "ascii" });
    format!(
        "# .PCD v0.7 - Point Cloud Data file format{padding}\nVERSION 0.7\n{declarations}\nWIDTH {count}\nHEIGHT 1\n\
         VIEWPOINT {x} {y} {z} {rotation}\nPOINTS {count}\nDATA {data}\n"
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

fn print(point: &Point, fields: &Fields, line: &mut Line) {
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
}
