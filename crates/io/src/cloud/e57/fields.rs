//! The fields that a cloud's classes and attributes are written in, each a whole number of bytes.

use std::collections::HashSet;

use tiepoint_cloud::{Attribute, Cloud, E57Element, Number, ValueType, Values};

use super::prototype::{RETURN_INDEX, STANDARD_NAMES, UNSIGNED_OFFSET};
use super::xml::{OUR_PREFIX, element, structure};
use crate::cloud::columns::element_name;
use crate::cloud::names::{GPS_TIME, NUMBER_OF_RETURNS, Namer, RETURN_NUMBER, standard};
use crate::cloud::parts::Point;
use crate::cloud::summary::Summary;

/// The name of the field of classes, in our extension.
const CLASSES: &str = "classification";

pub struct Field {
    /// The names of the structures around it and its own, between slashes.
    pub path: String,
    /// How it is stored. This has no values.
    stored: Attribute,
    /// The attribute's place among those of the scan, and the value's among those of a point. Classes have none.
    source: Option<(usize, usize)>,
    /// The least and the greatest of its values, as they are written.
    pub limits: [f64; 2],
}

/// The fields for the classes of `cloud` and for `attributes`.
pub fn of(cloud: &Cloud, attributes: &[&Attribute]) -> Vec<Field> {
    let summaries: Vec<_> = attributes.iter().map(|own| Summary::of(own)).collect();
    let (mut namer, mut taken, mut fields) = (Namer::new([]), HashSet::new(), Vec::new());
    let mut ours = |name: &str| format!("{OUR_PREFIX}:{}", namer.name(&xml_name(name)));
    if cloud.classes.is_some() {
        let stored = Attribute::new(CLASSES, Vec::<u8>::new());
        fields.push(Field { path: ours(CLASSES), stored, source: None, limits: [0.0; 2] });
    }
    for (place, summary) in
        summaries.iter().enumerate().filter(|(_, own)| own.attribute.value_type() != ValueType::Text)
    {
        let Attribute { name, width, .. } = &summary.attribute;
        let known =
            standard_path(summary, &summaries).or_else(|| former_path(cloud, name).filter(|_| *width == 1));
        let known = known.filter(|path| taken.insert(path.clone()));
        for element in 0..*width {
            let path = known.clone().unwrap_or_else(|| ours(&element_name(name, element, *width)));
            let stored = stored(summary, &path);
            fields.push(Field {
                path,
                stored,
                source: Some((place, element)),
                limits: [summary.range.least, summary.range.most],
            });
        }
    }
    // The streams are in the order of the prototype, in which the fields of a structure stand together.
    let mut ordered = Vec::new();
    order(fields, 0, &mut ordered);
    ordered
}

/// The standard's field for an attribute, if it has one that holds it. Return numbers need the numbers of returns.
fn standard_path(summary: &Summary, all: &[Summary]) -> Option<String> {
    let fits = |own: &Summary, name: &str| {
        let least = if name == RETURN_NUMBER { 1.0 } else { 0.0 };
        standard(&own.attribute.name) == Some(name)
            && match name {
                GPS_TIME => {
                    own.lies_within(f64::MIN, f64::MAX) && own.attribute.value_type() == ValueType::F64
                }
                _ => own.is_whole_within(least, u32::MAX.into()),
            }
    };
    let (path, name) = STANDARD_NAMES.into_iter().find(|(_, name)| fits(summary, name))?;
    let returns = [RETURN_NUMBER, NUMBER_OF_RETURNS];
    let is_complete =
        !returns.contains(&name) || returns.iter().all(|name| all.iter().any(|own| fits(own, name)));
    is_complete.then(|| path.into())
}

/// The field that an attribute was read from, if that was another program's and within no vector.
fn former_path(cloud: &Cloud, name: &str) -> Option<String> {
    let (_, path) = cloud.metadata.e57.as_ref()?.fields.iter().find(|(own, _)| own == name)?;
    let in_vector = path.split('/').any(|step| step.starts_with(|letter: char| letter.is_ascii_digit()));
    let is_ours = path.strip_prefix(OUR_PREFIX).is_some_and(|rest| rest.starts_with(':'));
    (!in_vector && !is_ours && path != RETURN_INDEX).then(|| path.clone())
}

/// A scale is kept for integers that have no gaps. The standard's indices are plain integers.
fn stored(summary: &Summary, path: &str) -> Attribute {
    let own = &summary.attribute;
    let is_index = STANDARD_NAMES.iter().any(|&(field, name)| field == path && name != GPS_TIME);
    let plain = match own.value_type().integer_range() {
        _ if is_index => ValueType::holding(0, summary.range.most as i128).unwrap_or(ValueType::U32),
        Some(_) if own.is_scaled() && !summary.range.gaps && own.value_type() != ValueType::U64 => {
            return own.clone();
        }
        _ => summary.plain_type(),
    };
    let mut stored = Attribute::new("", Values::empty(plain));
    stored.no_data = own.no_data.filter(|_| !is_index && plain.integer_range().is_some());
    stored
}

/// `name` in the letters that libE57 allows in an element's name.
fn xml_name(name: &str) -> String {
    let name = name.replace(|letter: char| !letter.is_ascii_alphanumeric() && !"_-.".contains(letter), "_");
    if name.starts_with(|letter: char| letter.is_ascii_alphabetic() || letter == '_') {
        name
    } else {
        format!("_{name}")
    }
}

/// Adds `fields` to `ordered`, with those together whose paths agree at `depth`.
fn order(mut fields: Vec<Field>, depth: usize, ordered: &mut Vec<Field>) {
    while !fields.is_empty() {
        let Some(name) = fields[0].structure(depth).map(str::to_owned) else {
            ordered.push(fields.remove(0));
            continue;
        };
        order(fields.extract_if(.., |own| own.structure(depth) == Some(&name)).collect(), depth + 1, ordered);
    }
}

/// The prototype's elements for `fields`, which lie within `depth` structures.
pub fn declarations(fields: &[Field], depth: usize) -> Vec<E57Element> {
    let together =
        |a: &Field, b: &Field| a.structure(depth).is_some() && a.structure(depth) == b.structure(depth);
    let declare = |group: &[Field]| match group[0].structure(depth) {
        Some(name) => structure(name, declarations(group, depth + 1)),
        None => group[0].declaration(),
    };
    fields.chunk_by(together).map(declare).collect()
}

impl Field {
    pub fn bytes(&self) -> usize {
        self.stored.value_type().bytes()
    }

    /// The name of the structure around it at `depth`, if there is one.
    fn structure(&self, depth: usize) -> Option<&str> {
        self.path.rsplit_once('/')?.0.split('/').nth(depth)
    }

    fn declaration(&self) -> E57Element {
        let (name, value_type) = (self.path.rsplit('/').next().unwrap_or_default(), self.stored.value_type());
        let limits =
            |[least, most]: [i128; 2]| vec![("minimum", least.to_string()), ("maximum", most.to_string())];
        let scaled = |range, scale: f64, offset: f64| {
            let scaling = vec![("scale", format!("{scale:e}")), ("offset", format!("{offset:e}"))];
            element(name, "ScaledInteger", [limits(range), scaling].concat(), "")
        };
        match value_type.integer_range() {
            None if value_type == ValueType::F32 => {
                element(name, "Float", [("precision", "single".into())], "")
            }
            None => element(name, "Float", [], ""),
            Some(_) if value_type == ValueType::U64 => {
                scaled([i64::MIN.into(), i64::MAX.into()], 1.0, UNSIGNED_OFFSET)
            }
            Some(range) if self.stored.is_scaled() => scaled(range, self.stored.scale, self.stored.offset),
            // With one less, a return number is read back in the type that it has now.
            Some([least, most]) if self.path == RETURN_INDEX => {
                element(name, "Integer", limits([least, most - 1]), "")
            }
            Some(range) => element(name, "Integer", limits(range), ""),
        }
    }

    /// Adds its values for `points`. An integer is stored as its distance from the least.
    pub fn encode(&self, points: &[Point], bytes: &mut Vec<u8>) {
        let Some((place, element)) = self.source else {
            return bytes.extend(points.iter().map(|point| point.class));
        };
        let value_type = self.stored.value_type();
        let least =
            value_type.integer_range().map(|[least, _]| least + i128::from(self.path == RETURN_INDEX));
        for point in points {
            match (point.stored_as(&self.stored, place, element), least) {
                (number, None) => value_type.encode(number, bytes),
                (number, Some(least)) => {
                    let value = if let Number::Integer(value) = number {
                        value
                    } else {
                        number.to_f64().round() as i128
                    };
                    bytes.extend_from_slice(&(value - least).to_le_bytes()[..value_type.bytes()]);
                }
            }
        }
    }
}
