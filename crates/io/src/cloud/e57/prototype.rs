//! The fields of a scan's points, as its prototype declares them, and the attributes that they become.

use tiepoint_cloud::{Attribute, E57Element, ValueType, Values};

use super::document::Element;
use crate::cloud::names::{COLUMN, GPS_TIME, NUMBER_OF_RETURNS, RETURN_NUMBER, ROW};
use crate::problem::{Problem, Reading};

/// The standard's fields that other formats know under another name.
pub const STANDARD_NAMES: [(&str, &str); 5] = [
    ("rowIndex", ROW),
    ("columnIndex", COLUMN),
    (RETURN_INDEX, RETURN_NUMBER),
    ("returnCount", NUMBER_OF_RETURNS),
    ("timeStamp", GPS_TIME),
];
/// It counts from 0, where a return number counts from 1.
pub const RETURN_INDEX: &str = "returnIndex";
/// E57's integers are signed, so we store unsigned ones of 64 bits as scaled integers with this offset.
pub const UNSIGNED_OFFSET: f64 = (1u64 << 63) as f64;

pub struct Field {
    /// The names of the structures around it and its own, between slashes.
    pub path: String,
    pub kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Float { single: bool, limits: Option<[f64; 2]> },
    Integer { least: i64, most: i64, scale: f64, offset: f64 },
    Text,
}

/// The fields within `parent`, in the order of their streams.
pub fn fields(parent: &E57Element) -> Reading<Vec<Field>> {
    let mut all = Vec::new();
    for (index, child) in parent.children.iter().enumerate() {
        let name = if parent.kind() == "Vector" { index.to_string() } else { child.name.clone() };
        if matches!(child.kind(), "Structure" | "Vector") {
            all.extend(
                fields(child)?.into_iter().map(|own| Field { path: format!("{name}/{}", own.path), ..own }),
            );
        } else {
            all.push(Field { path: name, kind: Kind::of(child)? });
        }
    }
    Ok(all)
}

impl Kind {
    fn of(element: &E57Element) -> Reading<Self> {
        match element.kind() {
            "String" => Ok(Self::Text),
            "Float" => {
                let limits = [element.stated("minimum", f64::NAN)?, element.stated("maximum", f64::NAN)?];
                let single = element.attribute("precision") == Some("single");
                Ok(Self::Float { single, limits: (limits[0] <= limits[1]).then_some(limits) })
            }
            "Integer" | "ScaledInteger" => {
                let (least, most) =
                    (element.stated("minimum", i64::MIN)?, element.stated("maximum", i64::MAX)?);
                let (scale, offset) = (element.stated("scale", 1.0)?, element.stated("offset", 0.0)?);
                let reversed =
                    || Problem::damaged(format!("the limits of its field {} are reversed", element.name));
                (least <= most).then_some(Self::Integer { least, most, scale, offset }).ok_or_else(reversed)
            }
            _ => Err(Problem::damaged(format!("its field {} has an unknown type", element.name))),
        }
    }

    /// The bits that a number takes. A constant takes none.
    pub fn bits(self) -> usize {
        match self {
            Self::Float { single: true, .. } => 32,
            Self::Float { single: false, .. } => 64,
            Self::Integer { least, most, .. } => (u64::BITS - most.abs_diff(least).leading_zeros()) as usize,
            Self::Text => 0,
        }
    }

    /// The least and the greatest value, if they are stated.
    pub fn limits(self) -> Option<[f64; 2]> {
        match self {
            Self::Float { limits, .. } => limits,
            Self::Integer { least, most, scale, offset } => {
                Some([least, most].map(|end| end as f64 * scale + offset))
            }
            Self::Text => None,
        }
    }
}

impl Field {
    /// Its name as an attribute: the standard one, or its path without prefixes and with points for slashes.
    pub fn name(&self) -> String {
        let standard =
            STANDARD_NAMES.iter().find(|(own, _)| *own == self.path).map(|(_, name)| (*name).into());
        let steps = self.path.split('/').map(|step| step.split_once(':').map_or(step, |(_, local)| local));
        standard.unwrap_or_else(|| steps.collect::<Vec<_>>().join("."))
    }

    /// The attribute, without values, that holds its numbers, and the integer that stands in it for the least.
    pub fn attribute(&self, name: String) -> Option<(Attribute, i128)> {
        let (least, most, scale, offset) = match self.kind {
            Kind::Text => return None,
            Kind::Float { single, .. } => {
                return Some((
                    Attribute::new(name, Values::empty(if single { ValueType::F32 } else { ValueType::F64 })),
                    0,
                ));
            }
            Kind::Integer { least, most, scale, offset } => {
                (i128::from(least), i128::from(most), scale, offset)
            }
        };
        let (shift, offset) = match (scale, offset) {
            (1.0, UNSIGNED_OFFSET) => (UNSIGNED_OFFSET as i128, 0.0),
            _ => (i128::from(self.path == RETURN_INDEX), offset),
        };
        let value_type = ValueType::holding(least + shift, most + shift).unwrap_or(ValueType::I64);
        let mut attribute = Attribute::new(name, Values::empty(value_type));
        (attribute.scale, attribute.offset) = (scale, offset);
        Some((attribute, least + shift))
    }
}
