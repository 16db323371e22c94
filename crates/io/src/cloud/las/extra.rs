//! The extra bytes after each point, and the descriptors that say what they are.

use tiepoint_cloud::ValueType::{self, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64};
use tiepoint_cloud::{Attribute, Number, Values};

use super::{padded, unpadded};
use crate::cloud::columns::element_name;
use crate::cloud::records::AttributeColumn;
use crate::problem::{Problem, Reading};

pub const DESCRIPTOR_BYTES: usize = 192;
pub const NAME_BYTES: usize = 32;
/// What laspy too calls the bytes that no descriptor covers.
pub const UNDESCRIBED: &str = "ExtraBytes";
/// The types 1 to 10. The next ten are pairs of these, and the last ten are triples. Type 0 is plain bytes.
const TYPES: [ValueType; 10] = [U8, I8, U16, I16, U32, I32, U64, I64, F32, F64];
const LONGEST_ARRAY: usize = 3;

const TYPE: usize = 2;
const OPTIONS: usize = 3;
const NAME: usize = 4;
const DESCRIPTION: usize = 160;
const NO_DATA: OptionalField = OptionalField { bit: 1, start: 40 };
const SCALE: OptionalField = OptionalField { bit: 1 << 3, start: 112 };
const OFFSET: OptionalField = OptionalField { bit: 1 << 4, start: 136 };

/// A value that a descriptor may state.
struct OptionalField {
    /// The bit among the options that says it is stated.
    bit: u8,
    /// Its first byte in the descriptor.
    start: usize,
}

/// The attributes in the bytes `start..end` of each record. Two of them may have one name.
pub fn columns(descriptors: &[u8], mut start: usize, end: usize) -> Reading<Vec<AttributeColumn>> {
    let mut columns = Vec::new();
    'descriptors: for descriptor in descriptors.as_chunks().0 {
        for attribute in described(descriptor)? {
            let bytes = attribute.width * attribute.value_type().bytes();
            if start + bytes > end {
                break 'descriptors;
            }
            columns.extend((bytes > 0).then(|| AttributeColumn::new(attribute, start)));
            start += bytes;
        }
    }
    if start < end {
        let mut rest = Attribute::new(UNDESCRIBED, Values::empty(U8));
        rest.width = end - start;
        columns.push(AttributeColumn::new(rest, start));
    }
    Ok(columns)
}

/// One attribute, or one for each value of an array whose values differ in their scale, offset or no-data value.
fn described(descriptor: &[u8; DESCRIPTOR_BYTES]) -> Reading<Vec<Attribute>> {
    let (kind, options) = (usize::from(descriptor[TYPE]), descriptor[OPTIONS]);
    let mut whole = Attribute::new(unpadded(&descriptor[NAME..][..NAME_BYTES]), Values::empty(U8));
    whole.description = unpadded(&descriptor[DESCRIPTION..]);
    if kind == 0 {
        whole.width = options.into();
        return Ok(vec![whole]);
    }
    let (value_type, width) = (TYPES[(kind - 1) % TYPES.len()], kind.div_ceil(TYPES.len()));
    if width > LONGEST_ARRAY {
        return Err(Problem::damaged("its extra bytes have an unknown type"));
    }
    let element = |element: usize| {
        let stated = |field: OptionalField| {
            (options & field.bit != 0).then(|| descriptor[field.start..].as_chunks().0[element])
        };
        let mut own = whole.with_values(Values::empty(value_type));
        own.name = element_name(&whole.name, element, width);
        own.scale = stated(SCALE).map(f64::from_le_bytes).filter(|scale| scale.is_normal()).unwrap_or(1.0);
        own.offset =
            stated(OFFSET).map(f64::from_le_bytes).filter(|offset| offset.is_finite()).unwrap_or(0.0);
        own.no_data = stated(NO_DATA).map(|bytes| match value_type {
            F32 => Number::Float((f64::from_le_bytes(bytes) as f32).into()),
            F64 => Number::Float(f64::from_le_bytes(bytes)),
            I8 | I16 | I32 | I64 => Number::Integer(i64::from_le_bytes(bytes).into()),
            _ => Number::Integer(u64::from_le_bytes(bytes).into()),
        });
        own
    };
    let mut elements: Vec<_> = (0..width).map(element).collect();
    if elements.iter().all(|own| own.is_stored_like(&elements[0])) {
        elements.truncate(1);
        (elements[0].name, elements[0].width) = (whole.name, width);
    }
    Ok(elements)
}

/// Whether one descriptor can say what all the values of `attribute` are.
pub fn has_one_descriptor(attribute: &Attribute) -> bool {
    let is_plain_bytes =
        attribute.value_type() == U8 && !attribute.is_scaled() && attribute.no_data.is_none();
    attribute.width <= if is_plain_bytes { u8::MAX.into() } else { LONGEST_ARRAY }
}

/// The descriptor of an attribute of numbers that [has one](has_one_descriptor).
pub fn descriptor(attribute: &Attribute) -> [u8; DESCRIPTOR_BYTES] {
    let (mut bytes, width) = ([0; DESCRIPTOR_BYTES], attribute.width);
    bytes[NAME..][..NAME_BYTES].copy_from_slice(&padded::<NAME_BYTES>(&attribute.name));
    bytes[DESCRIPTION..].copy_from_slice(&padded::<NAME_BYTES>(&attribute.description));
    if width > LONGEST_ARRAY {
        bytes[OPTIONS] = width as u8;
        return bytes;
    }
    let place = TYPES.iter().position(|&own| own == attribute.value_type()).expect("it holds numbers");
    bytes[TYPE] = (1 + place + (width - 1) * TYPES.len()) as u8;
    let no_data = attribute.no_data.map(|number| match number {
        Number::Integer(value) if !attribute.value_type().is_float() => (value as u64).to_le_bytes(),
        number => number.to_f64().to_le_bytes(),
    });
    let scaling = |value: f64| attribute.is_scaled().then(|| value.to_le_bytes());
    for (field, value) in
        [(NO_DATA, no_data), (SCALE, scaling(attribute.scale)), (OFFSET, scaling(attribute.offset))]
    {
        if let Some(value) = value {
            bytes[OPTIONS] |= field.bit;
            bytes[field.start..].as_chunks_mut().0[..width].fill(value);
        }
    }
    bytes
}
