//! The number types that files hold, and the sample types that they become.

use std::io::{self, Read, Write};

use bytemuck::Pod;
use half::f16;
use tiepoint_image::{Image, Sample, SampleType, Samples};

use crate::problem::{Problem, Reading};

/// A file's number type, with its size in bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Unsigned(usize),
    Signed(usize),
    Float(usize),
}

/// A decoder that can give its samples as any type of the right size.
pub trait Decode {
    /// All samples in this machine's byte order: row after row, with the bands of a pixel side by side.
    fn decode<T: Pod + Send + Sync>(self, fill: T) -> Reading<Vec<T>>;
}

impl Number {
    pub fn bytes(self) -> usize {
        let (Self::Unsigned(bytes) | Self::Signed(bytes) | Self::Float(bytes)) = self;
        bytes
    }

    /// Refuses an image of these numbers that is empty or past the limits.
    pub fn check_size(self, width: u64, height: u64, bands: u64) -> Reading<()> {
        let widest = match self {
            Self::Unsigned(1) | Self::Signed(1) => SampleType::U8,
            Self::Unsigned(2) | Self::Signed(2) => SampleType::U16,
            _ if self.bytes() <= 4 => SampleType::F32,
            _ => SampleType::F64,
        };
        Ok(Image::check_size(width, height, bands, widest)?)
    }

    /// Runs `decoder` for this type. Samples that the file leaves out are `fill`.
    pub fn decode(self, decoder: impl Decode, fill: f64) -> Reading<Samples> {
        Ok(match self {
            Self::Unsigned(1) => Samples::U8(decoder.decode(fill as _)?),
            Self::Unsigned(2) => Samples::U16(decoder.decode(fill as _)?),
            Self::Unsigned(4) => Samples::U32(decoder.decode(fill as _)?),
            Self::Unsigned(8) => narrow(&decoder.decode(fill as u64)?)?,
            Self::Signed(1) => Samples::I8(decoder.decode(fill as _)?),
            Self::Signed(2) => Samples::I16(decoder.decode(fill as _)?),
            Self::Signed(4) => Samples::I32(decoder.decode(fill as _)?),
            Self::Signed(8) => narrow(&decoder.decode(fill as i64)?)?,
            Self::Float(2) => {
                let halves = decoder.decode(f16::from_f64(fill).to_bits())?;
                Samples::F32(halves.into_iter().map(|bits| f16::from_bits(bits).to_f32()).collect())
            }
            Self::Float(4) => Samples::F32(decoder.decode(fill as _)?),
            Self::Float(8) => Samples::F64(decoder.decode(fill)?),
            _ => {
                let feature = format!("a sample of {} bits", 8 * self.bytes());
                return Err(Problem::unsupported(feature, "save the image as float64"));
            }
        })
    }
}

/// 64-bit integers as the first of int32, uint32 and float64 that holds them all exactly.
fn narrow<W: Copy + Into<i128>>(values: &[W]) -> Reading<Samples> {
    fn exactly<T: Sample>(values: &[impl Copy + Into<i128>]) -> Option<Samples> {
        let convert =
            |value: i128| Some(T::nearest(value as f64)).filter(|&near| near.into() as i128 == value);
        values.iter().map(|&value| convert(value.into())).collect::<Option<_>>().map(T::wrap)
    }
    let narrowed =
        exactly::<i32>(values).or_else(|| exactly::<u32>(values)).or_else(|| exactly::<f64>(values));
    narrowed.ok_or_else(|| {
        Problem::unsupported("a 64-bit integer beyond 2^53", "round the image to float64 and save it again")
    })
}

/// Reads `count` numbers of the given byte order straight into their vector.
pub fn read_numbers<T: Pod>(reader: &mut impl Read, count: usize, big_endian: bool) -> io::Result<Vec<T>> {
    let mut values = bytemuck::zeroed_vec(count);
    reader.read_exact(bytemuck::cast_slice_mut(&mut values))?;
    if big_endian != cfg!(target_endian = "big") {
        values.iter_mut().for_each(|value| bytemuck::bytes_of_mut(value).reverse());
    }
    Ok(values)
}

/// Writes samples with their most significant byte first, as PNG and PNM have them.
pub fn write_big_endian<T: Pod>(writer: &mut impl Write, values: &[T]) -> io::Result<()> {
    for block in values.chunks(1 << 16) {
        let mut block = block.to_vec();
        if cfg!(target_endian = "little") {
            block.iter_mut().for_each(|value| bytemuck::bytes_of_mut(value).reverse());
        }
        writer.write_all(bytemuck::cast_slice(&block))?;
    }
    Ok(())
}
