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

    /// What these numbers become, unless that depends on their values or they cannot be read.
    pub fn sample_type(self) -> Option<SampleType> {
        Some(match self {
            Self::Unsigned(1) => SampleType::U8,
            Self::Unsigned(2) => SampleType::U16,
            Self::Unsigned(4) => SampleType::U32,
            Self::Signed(1) => SampleType::I8,
            Self::Signed(2) => SampleType::I16,
            Self::Signed(4) => SampleType::I32,
            Self::Float(2 | 4) => SampleType::F32,
            Self::Float(8) => SampleType::F64,
            _ => return None,
        })
    }

    /// The largest type that these numbers may become.
    pub fn widest(self) -> SampleType {
        self.sample_type().unwrap_or(SampleType::F64)
    }

    /// Refuses an image of these numbers that is empty or past the limits.
    pub fn check_size(self, width: u64, height: u64, bands: u64) -> Reading<()> {
        Ok(Image::check_size(width, height, bands, self.widest())?)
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
    to_native_order(bytemuck::cast_slice_mut(&mut values), size_of::<T>(), big_endian);
    Ok(values)
}

/// Puts numbers of `size` bytes in this machine's byte order.
pub fn to_native_order(bytes: &mut [u8], size: usize, big_endian: bool) {
    fn reverse<const SIZE: usize>(bytes: &mut [u8]) {
        bytes.as_chunks_mut::<SIZE>().0.iter_mut().for_each(|number| number.reverse());
    }
    match size {
        _ if big_endian == cfg!(target_endian = "big") => {}
        2 => reverse::<2>(bytes),
        4 => reverse::<4>(bytes),
        8 => reverse::<8>(bytes),
        _ => {}
    }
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
