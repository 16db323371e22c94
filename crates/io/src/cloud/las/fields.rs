//! Where each point format keeps the fields that a cloud holds as attributes.

use tiepoint_cloud::ValueType::{self, F32, F64, I8, I16, U8, U16, U32, U64};
use tiepoint_cloud::{Attribute, Number, Values};

use crate::cloud::names::*;
use crate::cloud::records::AttributeColumn;
use crate::cloud::summary::Summary;

/// The degrees in one step of the scan angle of formats 6 to 10.
const ANGLE_STEP: f64 = 0.006;
const WAVE_PACKET_BYTES: usize = 29;

/// A point data record format, from 0 to 10.
#[derive(Clone, Copy, PartialEq)]
pub struct PointFormat(pub u8);

/// A number in each record.
#[derive(Clone, Copy)]
pub struct Field {
    pub name: &'static str,
    pub offset: usize,
    value_type: ValueType,
    /// Its bits, if it shares a byte with other fields.
    mask: Option<u8>,
    scale: f64,
}

impl PointFormat {
    pub const LAST: u8 = 10;

    /// Whether it is one of those that LAS 1.4 added.
    pub fn is_extended(self) -> bool {
        self.0 >= 6
    }

    /// The first minor version that has it.
    pub fn minor_version(self) -> u8 {
        (self.0 / 2 + 1).min(4)
    }

    /// The offset of the class, and the greatest that it holds.
    pub fn class(self) -> (usize, u8) {
        if self.is_extended() { (16, u8::MAX) } else { (15, 31) }
    }

    /// The offset of red, which green and blue follow.
    pub fn colour(self) -> Option<usize> {
        match self.0 {
            2 => Some(20),
            3 | 5 => Some(28),
            7 | 8 | 10 => Some(30),
            _ => None,
        }
    }

    /// The bytes of a record, without extra bytes.
    pub fn bytes(self) -> usize {
        [20, 28, 26, 34, 57, 63, 30, 36, 38, 59, 67][usize::from(self.0)]
    }

    /// All but the coordinates, intensity, class and colour. The return number and the number of returns come first.
    pub fn fields(self) -> Vec<Field> {
        let mut fields = if self.is_extended() { extended_fields() } else { legacy_fields() };
        if matches!(self.0, 1 | 3..=5) {
            fields.push(Field::whole(GPS_TIME, 20, F64));
        }
        if matches!(self.0, 8 | 10) {
            fields.push(Field::whole(INFRARED, 36, U16));
        }
        if matches!(self.0, 4 | 5 | 9 | 10) {
            let mut offset = self.bytes() - WAVE_PACKET_BYTES;
            let names = WAVE_PACKET.into_iter().chain(Attribute::WAVE_DIRECTION);
            for (name, value_type) in names.zip([U8, U64, U32, F32, F32, F32, F32]) {
                fields.push(Field::whole(name, offset, value_type));
                offset += value_type.bytes();
            }
        }
        fields
    }
}

fn legacy_fields() -> Vec<Field> {
    vec![
        Field::bits(RETURN_NUMBER, 14, 0x07),
        Field::bits(NUMBER_OF_RETURNS, 14, 0x38),
        Field::bits(SCAN_DIRECTION, 14, 0x40),
        Field::bits(EDGE_OF_FLIGHT_LINE, 14, 0x80),
        Field::bits(SYNTHETIC, 15, 0x20),
        Field::bits(KEY_POINT, 15, 0x40),
        Field::bits(WITHHELD, 15, 0x80),
        Field::whole(SCAN_ANGLE, 16, I8),
        Field::whole(USER_DATA, 17, U8),
        Field::whole(SOURCE_ID, 18, U16),
    ]
}

fn extended_fields() -> Vec<Field> {
    vec![
        Field::bits(RETURN_NUMBER, 14, 0x0F),
        Field::bits(NUMBER_OF_RETURNS, 14, 0xF0),
        Field::bits(SCAN_DIRECTION, 15, 0x40),
        Field::bits(EDGE_OF_FLIGHT_LINE, 15, 0x80),
        Field::bits(SYNTHETIC, 15, 0x01),
        Field::bits(KEY_POINT, 15, 0x02),
        Field::bits(WITHHELD, 15, 0x04),
        Field::bits(OVERLAP, 15, 0x08),
        Field::bits(SCAN_CHANNEL, 15, 0x30),
        Field { scale: ANGLE_STEP, ..Field::whole(SCAN_ANGLE, 18, I16) },
        Field::whole(USER_DATA, 17, U8),
        Field::whole(SOURCE_ID, 20, U16),
        Field::whole(GPS_TIME, 22, F64),
    ]
}

impl Field {
    fn whole(name: &'static str, offset: usize, value_type: ValueType) -> Self {
        Self { name, offset, value_type, mask: None, scale: 1.0 }
    }

    fn bits(name: &'static str, offset: usize, mask: u8) -> Self {
        Self { mask: Some(mask), ..Self::whole(name, offset, U8) }
    }

    /// How it is read.
    pub fn column(&self) -> AttributeColumn {
        let mut attribute = Attribute::new(self.name, Values::empty(self.value_type));
        attribute.scale = self.scale;
        AttributeColumn { mask: self.mask, ..AttributeColumn::new(attribute, self.offset) }
    }

    /// Whether it holds every value of an attribute. A scan angle is held to the nearest step.
    pub fn holds(&self, summary: &Summary) -> bool {
        match (self.mask, self.value_type.integer_range()) {
            (Some(mask), _) => summary.is_whole_within(0.0, (mask >> mask.trailing_zeros()).into()),
            (_, Some([least, most])) if self.scale == 1.0 => {
                summary.is_whole_within(least as f64, most as f64)
            }
            (_, Some([least, most])) => {
                summary.lies_within(least as f64 * self.scale, most as f64 * self.scale)
                    && !summary.range.gaps
            }
            (_, None) => {
                let is_exact = summary.plain_type().is_float() || summary.range.fits_doubles();
                summary.lies_within(f64::NEG_INFINITY, f64::INFINITY) && is_exact
            }
        }
    }

    /// Its value in `record`, if it is a few bits.
    pub fn bits_in(&self, record: &[u8]) -> u8 {
        self.mask.map_or(0, |mask| (record[self.offset] & mask) >> mask.trailing_zeros())
    }

    /// Sets it in `record`.
    #[inline]
    pub fn set(&self, value: Number, record: &mut [u8]) {
        let place = &mut record[self.offset..];
        match self.mask {
            Some(mask) => {
                place[0] = place[0] & !mask | (value.to_f64() as u8) << mask.trailing_zeros() & mask
            }
            None if self.scale == 1.0 => self.value_type.put(value, place),
            None => self.value_type.put(Number::Float(value.to_f64() / self.scale), place),
        }
    }
}
