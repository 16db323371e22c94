//! Chooses the point format and the extra bytes that hold a cloud, and encodes its points in them.

use tiepoint_cloud::{Attribute, Number, ValueType, Values};

use super::extra::{self, DESCRIPTOR_BYTES, NAME_BYTES, UNDESCRIBED};
use super::fields::{Field, PointFormat};
use super::scales::{Grid, Levels};
use crate::cloud::columns::element_name;
use crate::cloud::names::{self, Namer, SOURCE_ID, WITHHELD};
use crate::cloud::parts::{Parts, Point};
use crate::cloud::{Contents, Fields};

/// As PDAL and CloudCompare call them.
const NORMAL_NAMES: [&str; 3] = ["NormalX", "NormalY", "NormalZ"];
/// The coarsest step in which an input's way of storing normals is still used.
const NORMAL_STEP: f64 = 0.01;
/// The names that laspy gives to what every point format has. It cannot open a file whose extra bytes repeat one.
const RESERVED: [&str; 20] = [
    "X",
    "Y",
    "Z",
    "x",
    "y",
    "z",
    "intensity",
    "bit_fields",
    "raw_classification",
    "classification",
    "classification_flags",
    "return_number",
    "number_of_returns",
    "scan_direction_flag",
    "edge_of_flight_line",
    "synthetic",
    "key_point",
    "withheld",
    "user_data",
    "point_source_id",
];
/// Its names for fields that only some formats have, each with the standard name.
const RESERVED_WITH: [(&str, &str); 6] = [
    ("gps_time", names::GPS_TIME),
    ("nir", names::INFRARED),
    ("overlap", names::OVERLAP),
    ("scanner_channel", names::SCAN_CHANNEL),
    ("scan_angle", names::SCAN_CHANNEL),
    ("scan_angle_rank", names::SCAN_ANGLE),
];

/// How each point is written.
pub struct Layout {
    pub format: PointFormat,
    pub grid: Grid,
    /// The bytes of a record.
    pub size: usize,
    lists: Fields,
    eight_bit_colours: bool,
    /// Each standard field that an attribute fills, and that attribute's place in the file's contents.
    filled: Vec<(Field, usize)>,
    withheld: Field,
    extras: Vec<Extra>,
}

/// What one descriptor covers.
struct Extra {
    /// It has no values.
    attribute: Attribute,
    source: Source,
    offset: usize,
}

#[derive(Clone, Copy)]
enum Source {
    /// A normal's x, y or z.
    Normal(usize),
    /// An attribute of the file's contents, from one of its values on.
    Attribute { place: usize, first: usize },
}

impl Layout {
    /// Keeps the input's point format if that holds everything. Otherwise the formats before 6 are tried first if
    /// the input had one or the system is `in_keys`, which the later formats do not allow.
    pub fn new(parts: &mut Parts, in_keys: bool) -> Self {
        let contents = parts.contents;
        let stored = contents.las.as_ref().map(|layout| PointFormat(layout.point_format));
        let first = if stored.map_or(in_keys, |format| !format.is_extended()) { 0 } else { 6 };
        let candidates = stored.into_iter().chain((first..=PointFormat::LAST).map(PointFormat));
        let held = |&format: &PointFormat| {
            let has_colours = !contents.fields.colours || format.colour().is_some();
            (has_colours, contents.greatest_class <= format.class().1, filled(contents, format).len())
        };
        // Of equals, this takes the last.
        let format = candidates.rev().max_by_key(held).expect("there are point formats");
        let mut layout = Self {
            format,
            grid: Grid::around(contents),
            size: format.bytes(),
            lists: contents.fields.clone(),
            eight_bit_colours: contents.las.as_ref().is_some_and(|layout| layout.eight_bit_colours),
            filled: filled(contents, format),
            withheld: field(format, WITHHELD),
            extras: Vec::new(),
        };
        layout.add_extras(parts);
        layout
    }

    fn add_extras(&mut self, parts: &mut Parts) {
        let (contents, mut namer, mut lost) = (parts.contents, self.namer(), Vec::new());
        let mut wanted: Vec<_> = normals(contents).into_iter().zip((0..3).map(Source::Normal)).collect();
        for (place, summary) in contents.attributes.iter().enumerate() {
            let is_standard = self.filled.iter().any(|&(_, own)| own == place);
            if !is_standard && summary.attribute.value_type() != ValueType::Text {
                wanted.extend(split(&summary.attribute, place));
            }
        }
        wanted.sort_by_key(|(attribute, _)| is_undescribed(attribute));
        for (mut attribute, source) in wanted {
            let bytes = attribute.width * attribute.value_type().bytes();
            if (self.size + bytes).max((self.extras.len() + 1) * DESCRIPTOR_BYTES) > u16::MAX.into() {
                lost.push(attribute.name);
                continue;
            }
            let name = namer.name(&attribute.name);
            if name != attribute.name {
                parts.lose(format!("cannot call an attribute {:?}, so it is {name:?}", attribute.name));
            }
            attribute.name = name;
            self.extras.push(Extra { attribute, source, offset: self.size });
            self.size += bytes;
        }
        if !lost.is_empty() {
            parts.lose(format!(
                "has no room for {}; .ply and .pcd have",
                names::listed(lost.iter().map(|own| &**own))
            ));
        }
    }

    fn namer(&self) -> Namer {
        let fields = self.format.fields();
        let present = RESERVED_WITH.iter().filter(|(_, name)| fields.iter().any(|field| field.name == *name));
        let colours = ["red", "green", "blue"].into_iter().filter(|_| self.format.colour().is_some());
        Namer::new(RESERVED.into_iter().chain(present.map(|(own, _)| *own)).chain(colours)).within(NAME_BYTES)
    }

    /// The descriptors of the extra bytes.
    pub fn descriptors(&self) -> Vec<u8> {
        let described = self.extras.iter().filter(|own| !is_undescribed(&own.attribute));
        described.flat_map(|own| extra::descriptor(&own.attribute)).collect()
    }

    /// The place in the file's contents of the attribute that fills the standard field `name`.
    pub fn source_of(&self, name: &str) -> Option<usize> {
        self.filled.iter().find(|(field, _)| field.name == name).map(|&(_, place)| place)
    }

    /// The record of a point with no attributes: the first return of one, from `source`.
    pub fn blank_record(&self, source: u16) -> Vec<u8> {
        let mut record = vec![0; self.size];
        for (name, value) in [(names::RETURN_NUMBER, 1), (names::NUMBER_OF_RETURNS, 1), (SOURCE_ID, source)] {
            field(self.format, name).set(Number::Integer(value.into()), &mut record);
        }
        record
    }

    /// Fills a copy of the [blank record](Self::blank_record).
    #[inline]
    pub fn encode(&self, point: &Point, levels: Levels, record: &mut [u8]) {
        let counts = self.grid.count(point.position).map(|count| (count as i32).to_le_bytes());
        record[..12].copy_from_slice(counts.as_flattened());
        if self.lists.intensities {
            record[12..14].copy_from_slice(&levels.apply(point.intensity).to_le_bytes());
        }
        if self.lists.classes {
            let (offset, greatest) = self.format.class();
            record[offset] = point.class & greatest;
        }
        if let Some(red) = self.format.colour().filter(|_| self.lists.colours) {
            let colour =
                if self.eight_bit_colours { point.colour_bytes().map(u16::from) } else { point.colour };
            record[red..red + 6].copy_from_slice(colour.map(u16::to_le_bytes).as_flattened());
        }
        for (field, place) in &self.filled {
            if let Some(value) = point.value(*place, 0) {
                field.set(value, record);
            }
        }
        if point.withheld {
            self.withheld.set(Number::Integer(1), record);
        }
        self.extras.iter().for_each(|extra| extra.encode(point, record));
    }
}

impl Extra {
    #[inline]
    fn encode(&self, point: &Point, record: &mut [u8]) {
        let value_type = self.attribute.value_type();
        for element in 0..self.attribute.width {
            let stored = match self.source {
                Source::Normal(axis) => self.attribute.stored(Some(Number::Float(point.normal[axis].into()))),
                Source::Attribute { place, first } => {
                    point.stored_as(&self.attribute, place, first + element)
                }
            };
            value_type.put(stored, &mut record[self.offset + element * value_type.bytes()..]);
        }
    }
}

/// One of the fields that every point format has.
pub fn field(format: PointFormat, name: &str) -> Field {
    format.fields().into_iter().find(|field| field.name == name).expect("every point format has this field")
}

/// The fields of `format` that attributes fill. What came as extra bytes stays so, whatever its name.
fn filled(contents: &Contents, format: PointFormat) -> Vec<(Field, usize)> {
    let was_extra = |name| contents.las.as_ref().is_some_and(|layout| layout.extra_names.contains(name));
    let meanings = contents.attributes.iter().enumerate().filter_map(|(place, summary)| {
        let name = &summary.attribute.name;
        Some((place, names::standard(name).filter(|_| !was_extra(name))?))
    });
    let meanings: Vec<_> = meanings.collect();
    let source = |field: Field| {
        let fits =
            |&&(place, name): &&(usize, &str)| name == field.name && field.holds(&contents.attributes[place]);
        meanings.iter().find(fits).map(|&(place, _)| (field, place))
    };
    format.fields().into_iter().filter_map(source).collect()
}

/// How the normals are stored: as the input stored them, if that holds any unit vector, and else as floats.
fn normals(contents: &Contents) -> Vec<Attribute> {
    let holds_units = |own: &Attribute| {
        own.value_type().integer_range().is_none_or(|range| {
            let [least, most] = range.map(|end| end as f64 * own.scale + own.offset);
            own.scale <= NORMAL_STEP && least <= NORMAL_STEP - 1.0 && most >= 1.0 - NORMAL_STEP
        })
    };
    match contents.las.as_ref().map(|layout| &layout.normals) {
        _ if !contents.fields.normals => Vec::new(),
        Some(stored) if stored.len() == 3 && stored.iter().all(holds_units) => stored.clone(),
        _ => NORMAL_NAMES.map(|name| Attribute::new(name, Values::empty(ValueType::F32))).into(),
    }
}

/// The attribute at `place`, whole or, if no descriptor covers it, value by value.
fn split(attribute: &Attribute, place: usize) -> Vec<(Attribute, Source)> {
    if extra::has_one_descriptor(attribute) || is_undescribed(attribute) {
        return vec![(attribute.clone(), Source::Attribute { place, first: 0 })];
    }
    let element = |first: usize| {
        let mut own = attribute.clone();
        (own.name, own.width) = (element_name(&attribute.name, first, attribute.width), 1);
        (own, Source::Attribute { place, first })
    };
    (0..attribute.width).map(element).collect()
}

/// Such bytes come last, and get no descriptor, as in the file that they came from.
fn is_undescribed(attribute: &Attribute) -> bool {
    let is_plain = !attribute.is_scaled() && attribute.no_data.is_none() && attribute.description.is_empty();
    attribute.name == UNDESCRIBED && attribute.value_type() == ValueType::U8 && is_plain
}
