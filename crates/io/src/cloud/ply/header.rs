//! A PLY file's encoding, and the elements that it declares.

use crate::cloud::records::Scalar;
use crate::problem::{Problem, Reading};
use crate::text::{Lines, quoted, unmarked};

#[derive(Clone, Copy, PartialEq)]
pub enum Encoding {
    Ascii,
    Binary { big_endian: bool },
}

pub struct Header {
    pub encoding: Encoding,
    /// In the order of their data.
    pub elements: Vec<Element>,
    /// What follows the word `comment` on each of its lines.
    pub comments: Vec<String>,
}

pub struct Element {
    pub name: String,
    pub count: u64,
    pub properties: Vec<Property>,
}

pub struct Property {
    pub name: String,
    pub scalar: Scalar,
    /// If it is a list, how its length is stored.
    pub length: Option<Scalar>,
}

/// Whether a file that starts with these bytes is a PLY file.
pub fn is_signature(start: &[u8]) -> bool {
    matches!(unmarked(start), [b'p', b'l', b'y', b'\n' | b'\r' | b' ' | b'\t', ..])
}

impl Header {
    /// Takes the lines up to the data.
    pub fn read(lines: &mut Lines) -> Reading<Self> {
        let (mut encoding, mut elements, mut comments) = (None, Vec::<Element>::new(), Vec::new());
        loop {
            let line = lines.line()?.ok_or(Problem::CutShort)?;
            let wrong = || Problem::damaged(format!("its header has the line {}", quoted(line)));
            let text = String::from_utf8_lossy(line);
            match text.split_whitespace().collect::<Vec<_>>()[..] {
                ["end_header"] => {
                    return Ok(Self { encoding: encoding.ok_or_else(wrong)?, elements, comments });
                }
                ["format", "ascii", ..] => encoding = Some(Encoding::Ascii),
                ["format", "binary_little_endian", ..] => {
                    encoding = Some(Encoding::Binary { big_endian: false })
                }
                ["format", "binary_big_endian", ..] => encoding = Some(Encoding::Binary { big_endian: true }),
                ["element", name, count] => {
                    let count = count.parse().map_err(|_| wrong())?;
                    elements.push(Element { name: name.into(), count, properties: Vec::new() });
                }
                ["property", ref words @ ..] => {
                    let property = Property::parse(words).ok_or_else(wrong)?;
                    elements.last_mut().ok_or_else(wrong)?.properties.push(property);
                }
                ["comment", ..] => comments.push(text.trim_start()["comment".len()..].trim().into()),
                [] | ["ply" | "obj_info", ..] => {}
                // Some programs leave the word "comment" out.
                _ if elements.is_empty() && !text.starts_with("element") => {}
                _ => return Err(wrong()),
            }
        }
    }
}

impl Element {
    /// The bytes of an item's properties that are not lists.
    pub fn scalar_bytes(&self) -> usize {
        self.scalars().map(|property| property.scalar.bytes()).sum()
    }

    pub fn scalars(&self) -> impl Iterator<Item = &Property> {
        self.properties.iter().filter(|property| property.length.is_none())
    }

    pub fn has_lists(&self) -> bool {
        self.properties.iter().any(|property| property.length.is_some())
    }
}

impl Property {
    fn parse(words: &[&str]) -> Option<Self> {
        let (length, kind, name) = match words {
            ["list", length, kind, name @ ..] => (Some(scalar(length)?), kind, name),
            [kind, name @ ..] => (None, kind, name),
            [] => return None,
        };
        Some(Self { name: name.join(" "), scalar: scalar(kind)?, length })
    }
}

fn scalar(name: &str) -> Option<Scalar> {
    Some(match name {
        "char" | "int8" => Scalar::I8,
        "uchar" | "uint8" => Scalar::U8,
        "short" | "int16" => Scalar::I16,
        "ushort" | "uint16" => Scalar::U16,
        "int" | "int32" => Scalar::I32,
        "uint" | "uint32" => Scalar::U32,
        "int64" => Scalar::I64,
        "uint64" => Scalar::U64,
        "float" | "float32" => Scalar::F32,
        "double" | "float64" => Scalar::F64,
        _ => return None,
    })
}
