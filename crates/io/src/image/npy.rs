//! Images as NumPy arrays of shape (height, width) or (height, width, bands).

use std::io::{self, Read, Write};

use bytemuck::Pod;
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};
use tiepoint_image::{Header, Image, Source, with_samples};

use super::batches::Batches;
use super::numbers::{Decode, Number, read_numbers};
use super::raw::Raw;
use super::read::Input;
use super::stored::{Pixels, Stored};
use crate::npy::write_header;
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

/// The file stays on disk if it is larger than `cache_bytes` and can be read by windows.
pub fn open(input: Input, cache_bytes: Option<usize>) -> Reading<Stored> {
    let (file, array) = (input.file().clone(), Array::open(input.reader.take(input.length))?);
    let Array { shape: [width, height, bands], number, big_endian, .. } = array;
    let header = Header::new([width, height], bands, number.widest());
    let has_windows = number.sample_type().is_some() && array.order == Order::C;
    let stays = has_windows && cache_bytes.is_some_and(|bytes| header.bytes() > bytes as u64);
    if stays {
        header.check_size()?
    } else {
        number.check_size(width as u64, height as u64, bands as u64)?
    }
    check_claim((width * height * bands * number.bytes()) as u64, array.reader.limit(), 1)?;
    if stays {
        let (path, offset) = (input.path.to_owned(), input.length - array.reader.limit());
        let raw = Raw { path, file, offset, number, big_endian, header: header.clone() };
        return Ok(Stored::new(Pixels::Windows(Box::new(raw)), header));
    }
    Ok(Stored::decoded(
        with_samples!(number.decode(array, 0.0)?, values => Image::new(width, height, bands, values))?,
    ))
}

/// The planes of an array of shape (planes, height, width), which stay on disk.
pub fn pages(input: Input) -> Reading<Vec<Box<dyn Source>>> {
    let Array { reader, shape: [height, count, width], number, big_endian, order } =
        Array::open(input.reader.take(input.length))?;
    let Some(sample_type) = number.sample_type().filter(|_| order == Order::C && width > 1) else {
        let cure = "save one of shape (tilts, height, width) with astype('float32', order='C')";
        return Err(Problem::unsupported("this array as a stack", cure));
    };
    let (offset, file) = (input.length - reader.limit(), reader.into_inner().into_inner().file);
    let header = Header::new([width, height], 1, sample_type);
    Raw { path: input.path.to_owned(), file, offset, number, big_endian, header }.stack(count, input.length)
}

/// Writes one image, or several of one size and type along a first axis.
pub fn write(writer: &mut impl Write, pages: &[Batches]) -> io::Result<()> {
    let Header { size: [width, height], bands, sample_type, .. } = pages[0].source.header();
    let axes = usize::from(pages.len() == 1)..if bands == 1 { 3 } else { 4 };
    write_header(writer, &[pages.len(), height, width, bands][axes], sample_type)?;
    let mut write =
        |rows: Image| with_samples!(rows.samples(), values => writer.write_all(bytemuck::cast_slice(values)));
    pages.iter().try_for_each(|page| page.for_each([1, 1], Ok, &mut write))
}
