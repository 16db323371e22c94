//! Decodes points that are binary records of one size.

use rayon::prelude::*;
use tiepoint_cloud::Cloud;

use super::Fields;
use super::lists::{Block, allocate};
use super::read::Input;
use super::slots::{colour_scale, is_colour};
use crate::problem::{Reading, check_claim};

/// A block's bytes stay in the cache while each of its columns is decoded.
const BLOCK_BYTES: usize = 1 << 18;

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

#[derive(Clone)]
pub struct Records {
    /// The bytes of one record. Every column lies within them.
    pub size: usize,
    pub columns: Vec<Column>,
    pub fields: Fields,
}

impl Scalar {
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

impl Records {
    /// The records that are decoded at once.
    pub fn block_length(&self) -> usize {
        (BLOCK_BYTES / self.size).max(1)
    }

    pub fn decode(&self, bytes: &[u8], block: &mut Block) {
        self.columns.iter().for_each(|column| column.decode(bytes, self.size, block));
    }

    /// These records, with colours that are floats scaled as those in `sample` need.
    pub fn scaled_for(&self, sample: &[u8]) -> Self {
        let mut records = self.clone();
        let is_float_colour = |column: &Column| is_colour(column.slot) && column.scalar.is_float();
        let colours = self.columns.iter().filter(|column| is_float_colour(column));
        let values = colours
            .flat_map(|column| column.values(sample, self.size, |at, order| column.scalar.read(at, order)));
        let scale = colour_scale(values, true);
        records
            .columns
            .iter_mut()
            .filter(|column| is_float_colour(column))
            .for_each(|column| column.scale = scale);
        records
    }

    /// Fails unless the file has room for `count` records from `start` on.
    pub fn check_room(&self, input: &Input, start: u64, count: u64) -> Reading<()> {
        check_claim(count, input.length.saturating_sub(start) / self.size as u64, 1)
    }

    /// Reads `count` records from `start` on.
    pub fn read(&self, input: &Input, start: u64, count: u64) -> Reading<Cloud> {
        self.check_room(input, start, count)?;
        let mut cloud = allocate(count, &self.fields)?;
        let length = self.block_length();
        let mut sample = vec![0; length.min(cloud.points.len()) * self.size];
        input.file.read_at(start, &mut sample)?;
        let records = self.scaled_for(&sample);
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
