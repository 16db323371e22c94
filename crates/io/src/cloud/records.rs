//! Decodes points that are binary records of one size.

use rayon::prelude::*;
use tiepoint_cloud::{Attribute, Cloud, ValueType};

use super::Fields;
use super::lists::{Block, allocate_with};
use super::read::Input;
use super::rows::BRIGHTEST_FRACTION;
use super::slots::is_colour;
use crate::problem::{Reading, check_claim};

/// A block's bytes stay in the cache while each of its columns is decoded.
const BLOCK_BYTES: usize = 1 << 18;
/// So many records fill whole vectors.
const RECORDS_AT_ONCE: usize = 32;

/// How a number is stored.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scalar {
    /// The low five bits of a byte.
    U5,
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    F32,
    F64,
}

/// A number in each record, and the slot that it fills after being scaled and then shifted.
#[derive(Clone, Copy)]
pub struct Column {
    pub slot: usize,
    pub offset: usize,
    pub scalar: Scalar,
    pub big_endian: bool,
    pub scale: f64,
    pub shift: f64,
}

/// The values of an attribute in each record, which are copied as they are.
#[derive(Clone)]
pub struct AttributeColumn {
    /// It has no values.
    pub attribute: Attribute,
    pub offset: usize,
    pub big_endian: bool,
    /// Its bits, if it shares a byte with other fields.
    pub mask: Option<u8>,
}

#[derive(Clone)]
pub struct Records {
    /// The bytes of one record. Every column lies within them.
    pub size: usize,
    pub columns: Vec<Column>,
    pub fields: Fields,
    pub attributes: Vec<AttributeColumn>,
}

impl Scalar {
    const TYPES: [(Self, ValueType); 10] = [
        (Self::I8, ValueType::I8),
        (Self::U8, ValueType::U8),
        (Self::I16, ValueType::I16),
        (Self::U16, ValueType::U16),
        (Self::I32, ValueType::I32),
        (Self::U32, ValueType::U32),
        (Self::I64, ValueType::I64),
        (Self::U64, ValueType::U64),
        (Self::F32, ValueType::F32),
        (Self::F64, ValueType::F64),
    ];

    /// The one that stores numbers of `value_type`.
    pub fn of(value_type: ValueType) -> Self {
        Self::TYPES.iter().find(|own| own.1 == value_type).map_or(Self::U8, |own| own.0)
    }

    pub fn value_type(self) -> ValueType {
        Self::TYPES.iter().find(|own| own.0 == self).map_or(ValueType::U8, |own| own.1)
    }

    pub fn bytes(self) -> usize {
        match self {
            Self::U5 | Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// The number at the start of `bytes`.
    #[inline(always)]
    pub fn read(self, bytes: &[u8], big_endian: bool) -> f64 {
        macro_rules! read {
            ($type:ty) => {{
                let bytes = *bytes.first_chunk().expect("the number lies within its record");
                (if big_endian { <$type>::from_be_bytes(bytes) } else { <$type>::from_le_bytes(bytes) })
                    as f64
            }};
        }
        match self {
            Self::U5 => f64::from(bytes[0] & 31),
            Self::I8 => read!(i8),
            Self::U8 => read!(u8),
            Self::I16 => read!(i16),
            Self::U16 => read!(u16),
            Self::I32 => read!(i32),
            Self::U32 => read!(u32),
            Self::I64 => read!(i64),
            Self::U64 => read!(u64),
            Self::F32 => read!(f32),
            Self::F64 => read!(f64),
        }
    }
}

impl Column {
    /// A little-endian number that is taken as it is.
    pub fn new(slot: usize, offset: usize, scalar: Scalar) -> Self {
        Self { slot, offset, scalar, big_endian: false, scale: 1.0, shift: 0.0 }
    }

    /// Fills its slot in `block`, from records of `size` bytes.
    pub fn decode(&self, bytes: &[u8], size: usize, block: &mut Block) {
        // The types that hold most of the data get loops of their own.
        match self.scalar {
            Scalar::F32 => {
                block.fill(self.slot, self.values(bytes, size, |at, order| Scalar::F32.read(at, order)))
            }
            Scalar::F64 => {
                block.fill(self.slot, self.values(bytes, size, |at, order| Scalar::F64.read(at, order)))
            }
            Scalar::I32 => {
                block.fill(self.slot, self.values(bytes, size, |at, order| Scalar::I32.read(at, order)))
            }
            other => block.fill(self.slot, self.values(bytes, size, |at, order| other.read(at, order))),
        }
    }

    pub fn is_float_colour(&self) -> bool {
        is_colour(self.slot) && self.scalar.is_float()
    }

    /// Its greatest value in records of `size` bytes, or 0.
    pub fn greatest(&self, bytes: &[u8], size: usize) -> f64 {
        self.values(bytes, size, |at, order| self.scalar.read(at, order)).fold(0.0, f64::max)
    }

    fn values(
        self,
        bytes: &[u8],
        size: usize,
        read: impl Fn(&[u8], bool) -> f64,
    ) -> impl Iterator<Item = f64> {
        bytes
            .chunks_exact(size)
            .map(move |record| read(&record[self.offset..], self.big_endian) * self.scale + self.shift)
    }
}

impl AttributeColumn {
    /// Little-endian values that fill their bytes.
    pub fn new(attribute: Attribute, offset: usize) -> Self {
        Self { attribute, offset, big_endian: false, mask: None }
    }

    /// Of all the values of one point.
    fn bytes(&self) -> usize {
        self.attribute.width * self.attribute.value_type().bytes()
    }

    /// Fills `values`, the memory of an attribute's values, from records of `size` bytes.
    pub fn decode(&self, bytes: &[u8], size: usize, values: &mut [u8]) {
        fn copy<'a, const N: usize>(fields: impl Iterator<Item = &'a [u8]>, values: &mut [u8]) {
            values
                .as_chunks_mut::<N>()
                .0
                .iter_mut()
                .zip(fields)
                .for_each(|(to, from)| to.copy_from_slice(&from[..N]));
        }
        let fields = bytes.chunks_exact(size).map(|record| &record[self.offset..]);
        match (self.mask, self.bytes()) {
            (Some(mask), _) => values
                .iter_mut()
                .zip(fields)
                .for_each(|(to, from)| *to = (from[0] & mask) >> mask.trailing_zeros()),
            (_, 1) => copy::<1>(fields, values),
            (_, 2) => copy::<2>(fields, values),
            (_, 4) => copy::<4>(fields, values),
            (_, 8) => copy::<8>(fields, values),
            (_, length) => values
                .chunks_exact_mut(length)
                .zip(fields)
                .for_each(|(to, from)| to.copy_from_slice(&from[..length])),
        }
        if self.big_endian != cfg!(target_endian = "big") {
            values.chunks_exact_mut(self.attribute.value_type().bytes()).for_each(<[u8]>::reverse);
        }
    }
}

/// The bitwise OR of all runs of `length` in `bytes`.
fn overlaid(bytes: &[u8], length: usize) -> Vec<u8> {
    let mut bits = vec![0; length];
    for run in bytes.chunks(length) {
        bits.iter_mut().zip(run).for_each(|(bits, byte)| *bits |= byte);
    }
    bits
}

impl Records {
    /// A cloud of zeros, with the lists and the attributes that these records fill.
    pub fn allocate(&self, count: u64) -> Reading<Cloud> {
        allocate_with(count, &self.fields, self.attributes.iter().map(|column| &column.attribute))
    }

    /// The records that are decoded at once.
    pub fn block_length(&self) -> usize {
        (BLOCK_BYTES / self.size).max(1)
    }

    pub fn decode(&self, bytes: &[u8], block: &mut Block) {
        self.columns.iter().for_each(|column| column.decode(bytes, self.size, block));
        if self.attributes.is_empty() {
            return;
        }
        // A field that is all zeros is not written, so that one which a file does not use takes no memory.
        let used = overlaid(&overlaid(bytes, self.size * RECORDS_AT_ONCE), self.size);
        for (place, column) in self.attributes.iter().enumerate() {
            if used[column.offset..][..column.bytes()]
                .iter()
                .any(|bits| bits & column.mask.unwrap_or(u8::MAX) != 0)
            {
                column.decode(bytes, self.size, block.attribute(place));
            }
        }
    }

    /// The greatest of the colours that are floats, in `bytes`.
    pub fn brightest(&self, bytes: &[u8]) -> f64 {
        let colours = self.columns.iter().filter(|column| column.is_float_colour());
        colours.map(|column| column.greatest(bytes, self.size)).fold(0.0, f64::max)
    }

    /// These records, with colours that are floats scaled as the `brightest` of them needs.
    pub fn scaled_for(&self, brightest: f64) -> Self {
        let mut records = self.clone();
        let colours = records.columns.iter_mut().filter(|column| column.is_float_colour());
        colours.for_each(|column| {
            column.scale = if brightest <= BRIGHTEST_FRACTION { u16::MAX.into() } else { 1.0 }
        });
        records
    }

    /// Fails unless the file has room for `count` records from `start` on.
    pub fn check_room(&self, input: &Input, start: u64, count: u64) -> Reading<()> {
        check_claim(count, input.length.saturating_sub(start) / self.size as u64, 1)
    }

    /// Reads `count` records from `start` on.
    pub fn read(&self, input: &Input, start: u64, count: u64) -> Reading<Cloud> {
        self.check_room(input, start, count)?;
        let (mut cloud, length) = (self.allocate(count)?, self.block_length());
        let (mut brightest, mut bytes) = (0.0, Vec::new());
        let has_float_colours = self.columns.iter().any(Column::is_float_colour);
        for first in (0..cloud.points.len()).step_by(length).filter(|_| has_float_colours) {
            bytes.resize(length.min(cloud.points.len() - first) * self.size, 0);
            input.file.read_at(start + first as u64 * self.size as u64, &mut bytes)?;
            brightest = self.brightest(&bytes).max(brightest);
        }
        let records = self.scaled_for(brightest);
        let blocks = Block::of(&mut cloud).cut(length).into_par_iter().enumerate();
        blocks.try_for_each_init(Vec::new, |bytes, (index, mut block)| {
            bytes.resize(block.len() * self.size, 0);
            input.file.read_at(start + (index * length) as u64 * self.size as u64, bytes)?;
            records.decode(bytes, &mut block);
            Reading::Ok(())
        })?;
        Ok(cloud)
    }
}
