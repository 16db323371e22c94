//! Writes a cloud as binary PLY, with coordinates as doubles.

use std::io::{self, Seek, Write};

use tiepoint_cloud::{Number, ValueType};

use super::SIGNATURE_COMMENT;
use super::wide::{HIGH, LOW};
use crate::cloud::columns::OutputColumn;
use crate::cloud::names::{Namer, one_word};
use crate::cloud::parts::{Parts, Point};
use crate::cloud::{Contents, Fields};

/// Readers that are built on RPly, such as Open3D's and CloudCompare's, fail on a much longer word or line.
const NAME_BYTES: usize = 200;
const COMMENT_BYTES: usize = 1000;

/// A column of an attribute, or a half of one.
struct Property {
    name: String,
    value_type: ValueType,
    column: OutputColumn,
    /// For a half, the bits below it.
    shift: Option<u32>,
}

pub fn write(writer: &mut (impl Write + Seek), parts: &mut Parts) -> io::Result<()> {
    let contents = parts.contents;
    let properties = properties(contents);
    parts.write_plainly(
        writer,
        |count, _| header(contents, &properties, count),
        |point, bytes| {
            encode(point, &contents.fields, bytes);
            properties.iter().for_each(|property| property.encode(point, bytes));
        },
    )
}

/// The name and the type of each property of the cloud's own lists.
fn lists(fields: &Fields) -> impl Iterator<Item = (&'static str, ValueType)> {
    let groups: [(bool, ValueType, &[&str]); 5] = [
        (true, ValueType::F64, &["x", "y", "z"]),
        (fields.normals, ValueType::F32, &["nx", "ny", "nz"]),
        (fields.colours, ValueType::U8, &["red", "green", "blue"]),
        (fields.intensities, ValueType::F32, &["intensity"]),
        (fields.classes, ValueType::U8, &["classification"]),
    ];
    let present = groups.into_iter().filter(|&(present, ..)| present);
    present.flat_map(|(_, value_type, names)| names.iter().map(move |&name| (name, value_type)))
}

fn properties(contents: &Contents) -> Vec<Property> {
    let mut namer = Namer::new(lists(&contents.fields).map(|(name, _)| name)).within(NAME_BYTES);
    let mut properties = Vec::new();
    for column in contents.columns(&mut namer, one_word) {
        let mut add = |suffix: &str, value_type, shift| {
            let name = format!("{}{suffix}", column.name);
            properties.push(Property { name, value_type, column: column.clone(), shift });
        };
        let summary = &contents.attributes[column.attribute];
        match column.value_type {
            ValueType::Text => {}
            ValueType::U64 | ValueType::I64 if summary.range.fits_doubles() => add("", ValueType::F64, None),
            wide @ (ValueType::U64 | ValueType::I64) => {
                add(HIGH, if wide == ValueType::U64 { ValueType::U32 } else { ValueType::I32 }, Some(32));
                add(LOW, ValueType::U32, Some(0));
            }
            other => add("", other, None),
        }
    }
    properties
}

fn header(contents: &Contents, properties: &[Property], count: u64) -> String {
    // The comment takes up the room that the count leaves, since not every reader allows a padded number.
    let padding = " ".repeat(20 - count.to_string().len());
    let mut header = format!("ply\nformat binary_little_endian 1.0\ncomment {padding}{SIGNATURE_COMMENT}\n");
    for comment in &contents.comments {
        let line = comment[..comment.floor_char_boundary(COMMENT_BYTES)].replace(char::is_control, " ");
        header += &format!("comment {line}\n");
    }
    header += &format!("element vertex {count}\n");
    let mut declare =
        |name: &str, value_type| header += &format!("property {} {name}\n", type_name(value_type));
    lists(&contents.fields).for_each(|(name, value_type)| declare(name, value_type));
    properties.iter().for_each(|property| declare(&property.name, property.value_type));
    header + "end_header\n"
}

fn type_name(value_type: ValueType) -> &'static str {
    match value_type {
        ValueType::I8 => "char",
        ValueType::U8 => "uchar",
        ValueType::I16 => "short",
        ValueType::U16 => "ushort",
        ValueType::I32 => "int",
        ValueType::U32 => "uint",
        ValueType::F32 => "float",
        _ => "double",
    }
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

impl Property {
    #[inline]
    fn encode(&self, point: &Point, bytes: &mut Vec<u8>) {
        match (point.number(&self.column), self.shift) {
            (Number::Integer(value), Some(shift)) => bytes.extend(((value >> shift) as u32).to_le_bytes()),
            (number, _) => self.value_type.encode(number, bytes),
        }
    }
}
