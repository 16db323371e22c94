//! Decides which of the named fields of a PLY or PCD file fill a cloud's own lists, and which become attributes.

use tiepoint_cloud::{Attribute, Cloud, Number, ValueType, Values};

use super::names::{self, Namer, WITHHELD};
use super::read::Detail;
use super::records::Scalar;
use super::rows::Cell;
use super::slots::{CLASS, INTENSITY, Slots};
use super::summary::Summary;
use crate::text::plain_name;

/// PDAL's name for the four flags of a LAS point in one number.
const CLASS_FLAGS: &str = "ClassFlags";
/// The bit of `Withheld` in it.
const WITHHELD_IN_CLASS_FLAGS: u8 = 4;

/// A field of each point.
pub struct Property<'a> {
    pub name: &'a str,
    pub scalar: Scalar,
    /// Its values in each point.
    pub count: usize,
}

/// The slots that `properties` fill.
pub fn slots(properties: &[Property]) -> Slots {
    let names: Vec<_> = properties.iter().map(|own| if own.count == 1 { own.name } else { "" }).collect();
    let mut slots = Slots::named(&names);
    // Wider values may not fit, so they are read as an attribute and then left to `take_classes`.
    slots.0[CLASS].take_if(|column| properties[*column].scalar != Scalar::U8);
    slots
}

/// For each of `properties`, the attribute that it becomes, if any. These have no values yet.
pub fn attributes(properties: &[Property], slots: &Slots, detail: Detail) -> Vec<Option<Attribute>> {
    let mut namer = Namer::new([]);
    let attribute = |(column, property): (usize, &Property)| {
        let is_wanted = match slots.slot_of(column) {
            // A field that only stands in for a missing intensity also stays what it is, unless it is a float `i`.
            Some(INTENSITY) => match plain_name(property.name) {
                name if name == "i" => property.scalar != Scalar::F32,
                name => name.starts_with("reflect"),
            },
            Some(_) => false,
            None => property.name != "_",
        };
        (is_wanted && (detail == Detail::Full || marks_withheld(property.name))).then(|| {
            let mut attribute =
                Attribute::new(namer.name(property.name), Values::empty(property.scalar.value_type()));
            attribute.width = property.count;
            attribute
        })
    };
    properties.iter().enumerate().map(attribute).collect()
}

/// What the cells of each property hold, in a file of text.
pub fn cells(slots: &Slots, attributes: &[Option<Attribute>]) -> Vec<Cell> {
    let mut places = 0..;
    let cell = |(column, attribute): (usize, &Option<Attribute>)| match attribute {
        Some(_) => places.next().map_or(Cell::Unused, Cell::Attribute),
        None => slots.slot_of(column).map_or(Cell::Unused, Cell::Slot),
    };
    attributes.iter().enumerate().map(cell).collect()
}

/// Gives the intensities the values of a field, such as a reflectance, that was read as one of `attributes` in their place.
pub fn take_reflectance(cloud: &mut Cloud, slots: &Slots, attributes: &[Option<Attribute>]) {
    let name = slots.0[INTENSITY].and_then(|column| attributes[column].as_ref()).map(|own| &own.name);
    if let Some(own) = name.and_then(|name| cloud.attribute(name)) {
        let intensity = |index| own.value(index).map_or(0.0, |value| value.to_f64() as f32);
        cloud.intensities = Some((0..cloud.points.len()).map(intensity).collect());
    }
}

/// Moves an attribute of classes to the cloud's own list, if it has none and they all fit.
pub fn take_classes(cloud: &mut Cloud) {
    let is_classes = |own: &Attribute| {
        Slots::named(&[&own.name]).has(CLASS) && Summary::of(own).is_whole_within(0.0, u8::MAX.into())
    };
    if let Some(place) = cloud.attributes.iter().position(is_classes).filter(|_| cloud.classes.is_none()) {
        let attribute = cloud.attributes.remove(place);
        let class = |index| attribute.value(index).map_or(0, |class| class.to_f64() as u8);
        cloud.classes = Some((0..cloud.points.len()).map(class).collect());
    }
}

/// Withholds the points that an attribute flags as withheld. An attribute that says nothing else is dropped.
pub fn take_withheld(cloud: &mut Cloud) {
    let flag = |(place, own): (usize, &Attribute)| {
        Some((
            place,
            withheld_bit(&own.name).filter(|_| own.width == 1 && own.value_type() != ValueType::Text)?,
        ))
    };
    let Some((place, bit)) = cloud.attributes.iter().enumerate().find_map(flag) else { return };
    let flags = cloud.attributes.remove(place);
    cloud.withhold(|index| flags.value(index).map_or(0, |flags| Number::to_f64(flags) as u8) & bit != 0);
    if bit != u8::MAX {
        cloud.attributes.insert(place, flags);
    }
}

pub fn marks_withheld(name: &str) -> bool {
    withheld_bit(name).is_some()
}

/// The bits that mark a point as withheld in an attribute called `name`.
fn withheld_bit(name: &str) -> Option<u8> {
    match names::standard(name) {
        Some(WITHHELD) => Some(u8::MAX),
        _ => (name == CLASS_FLAGS).then_some(WITHHELD_IN_CLASS_FLAGS),
    }
}
