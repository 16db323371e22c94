//! PBM, PGM and PPM, binary and plain. Values are kept as stored, whatever the header's maximum.

use std::io::{self, BufRead, Write};

use tiepoint_image::{Image, Sample, SampleType, with_samples};

use super::numbers::{read_numbers, write_big_endian};
use super::read::Input;
use crate::problem::{Problem, Reading, check_claim};

struct Header {
    /// The digit after the `P`: 1 to 3 are plain text and 4 to 6 binary, each as bitmap, grey and RGB.
    kind: u8,
    width: usize,
    height: usize,
    bands: usize,
    maximum: u32,
}

impl Header {
    fn read(reader: &mut impl BufRead) -> Reading<Self> {
        let kind = read_numbers::<u8>(reader, 2, true)?[1] - b'0';
        let (width, height) = (read_decimal(reader)? as usize, read_decimal(reader)? as usize);
        let maximum = if matches!(kind, 1 | 4) { 1 } else { read_decimal(reader)? };
        if !(1..=65_535).contains(&maximum) {
            return Err(Problem::damaged(format!("its maximum value is {maximum}")));
        }
        Ok(Self { kind, width, height, bands: if matches!(kind, 3 | 6) { 3 } else { 1 }, maximum })
    }
}

pub fn size(mut input: Input) -> Reading<(usize, usize)> {
    Header::read(&mut input.reader).map(|header| (header.width, header.height))
}

pub fn read(mut input: Input) -> Reading<Image> {
    let header = Header::read(&mut input.reader)?;
    if header.maximum < 256 { read_as::<u8>(input, &header) } else { read_as::<u16>(input, &header) }
}

fn read_as<T: Sample + From<u8> + TryFrom<u32>>(mut input: Input, header: &Header) -> Reading<Image> {
    let &Header { kind, width, height, bands, .. } = header;
    Image::check_size(width as u64, height as u64, bands as u64, T::TYPE)?;
    let count = width * height * bands;
    let least_bytes = if kind == 4 { width.div_ceil(8) * height } else { count * size_of::<T>() };
    check_claim(least_bytes as u64, input.remaining()?, 1)?;
    let reader = &mut input.reader;
    // A bitmap's ones are ink.
    let shade = |ink: bool| T::from(if ink { 0 } else { 255 });
    let too_large = |_| Problem::damaged("a value is above the maximum");
    let values = match kind {
        1 => (0..count).map(|_| Ok(shade(first_digit(reader)? != 0))).collect::<Reading<_>>()?,
        2 | 3 => (0..count)
            .map(|_| T::try_from(read_decimal(reader)?).map_err(too_large))
            .collect::<Reading<_>>()?,
        4 => read_numbers::<u8>(reader, least_bytes, true)?
            .chunks_exact(width.div_ceil(8))
            .flat_map(|row| (0..width).map(move |x| shade(row[x / 8] & (0x80 >> (x % 8)) != 0)))
            .collect(),
        _ => read_numbers(reader, count, true)?,
    };
    Ok(Image::new(width, height, bands, values)?)
}

/// The next byte, where a comment reads as the line end that closes it.
fn next_byte(reader: &mut impl BufRead) -> io::Result<Option<u8>> {
    let Some(&byte) = reader.fill_buf()?.first() else { return Ok(None) };
    if byte == b'#' {
        reader.skip_until(b'\n')?;
        return Ok(Some(b'\n'));
    }
    reader.consume(1);
    Ok(Some(byte))
}

fn first_digit(reader: &mut impl BufRead) -> Reading<u32> {
    loop {
        let byte = next_byte(reader)?.ok_or(Problem::CutShort)?;
        if !byte.is_ascii_whitespace() {
            return digit(byte);
        }
    }
}

/// Reads a number and the one byte of white space after it, which is where binary samples start.
fn read_decimal(reader: &mut impl BufRead) -> Reading<u32> {
    let mut number = first_digit(reader)?;
    while let Some(byte) = next_byte(reader)?.filter(|byte| !byte.is_ascii_whitespace()) {
        number = number.saturating_mul(10).saturating_add(digit(byte)?);
    }
    Ok(number)
}

fn digit(byte: u8) -> Reading<u32> {
    char::from(byte).to_digit(10).ok_or_else(|| Problem::damaged("a PNM number is not decimal"))
}

/// Writes a grey or RGB image of 8 or 16 unsigned bits, in binary.
pub fn write(writer: &mut impl Write, image: &Image) -> io::Result<()> {
    let kind = if image.bands() == 1 { 5 } else { 6 };
    let maximum = if image.sample_type() == SampleType::U8 { 255 } else { 65_535 };
    writeln!(writer, "P{kind}\n{} {}\n{maximum}", image.width(), image.height())?;
    with_samples!(image.samples(), values => write_big_endian(writer, values))
}
