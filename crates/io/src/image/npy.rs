//! Images as NumPy arrays of shape (height, width) or (height, width, bands).

use std::io::{self, Read, Write};

use bytemuck::Pod;
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};
use tiepoint_image::{Image, with_samples};

use super::numbers::{Decode, Number, read_numbers};
use super::read::Input;
use crate::npy::write_array;
use crate::problem::{Problem, Reading, check_claim};

/// An array whose header has been read.
struct Array<R> {
    reader: R,
    /// Width, height and bands.
    shape: [usize; 3],
    number: Number,
    big_endian: bool,
    order: Order,
}

impl<R: Read> Array<R> {
    fn open(mut reader: R) -> Reading<Self> {
        let header = NpyHeader::from_reader(&mut reader)?;
        let shape = match *header.shape() {
            [height, width] => [width, height, 1],
            [height, width, bands] => [width, height, bands],
            ref shape => {
                let cure = "save one of shape (height, width) or (height, width, bands)";
                return Err(Problem::unsupported(format!("an array of shape {shape:?}"), cure));
            }
        };
        let refuse = |name: &str| {
            let cure = "save real numbers, as with astype('float32')";
            Err(Problem::unsupported(format!("an array of {name}"), cure))
        };
        let DType::Plain(code) = header.dtype() else { return refuse("records") };
        let number = match (code.type_char(), code.size_field() as usize) {
            (TypeChar::Bool | TypeChar::Uint, bytes) => Number::Unsigned(bytes),
            (TypeChar::Int, bytes) => Number::Signed(bytes),
            (TypeChar::Float, bytes) => Number::Float(bytes),
            (TypeChar::Complex, _) => return refuse("complex numbers"),
            _ => return refuse(&format!("type '{code}'")),
        };
        let big_endian = code.endianness() == Endianness::Big;
        Ok(Self {
            reader,
            shape: shape.map(|length| length as usize),
            number,
            big_endian,
            order: header.order(),
        })
    }
}

impl<R: Read> Decode for Array<R> {
    fn decode<T: Pod + Send + Sync>(mut self, _fill: T) -> Reading<Vec<T>> {
        let [width, height, bands] = self.shape;
        let stored = read_numbers(&mut self.reader, width * height * bands, self.big_endian)?;
        if self.order == Order::C {
            return Ok(stored);
        }
        let mut values = Vec::with_capacity(stored.len());
        for y in 0..height {
            for x in 0..width {
                values.extend((0..bands).map(|band| stored[(band * width + x) * height + y]));
            }
        }
        Ok(values)
    }
}

pub fn size(input: Input) -> Reading<(usize, usize)> {
    Array::open(input.reader).map(|array| (array.shape[0], array.shape[1]))
}

pub fn read(input: Input) -> Reading<Image> {
    let array = Array::open(input.reader.take(input.length))?;
    let ([width, height, bands], number) = (array.shape, array.number);
    number.check_size(width as u64, height as u64, bands as u64)?;
    check_claim((width * height * bands * number.bytes()) as u64, array.reader.limit(), 1)?;
    Ok(with_samples!(number.decode(array, 0.0)?, values => Image::new(width, height, bands, values))?)
}

pub fn write(writer: &mut impl Write, image: &Image) -> io::Result<()> {
    let shape = [image.height(), image.width(), image.bands()];
    let axes = if image.bands() == 1 { 2 } else { 3 };
    with_samples!(image.samples(), values => write_array(writer, &shape[..axes], values))
}
