//! PNG. A palette becomes RGB, fewer than 8 bits are scaled to 8, and a transparent colour becomes an alpha band.

use std::io::{self, BufRead, Seek, Write};

use bytemuck::Pod;
use png::{BitDepth, ColorType, Compression, Decoder, DecodingError, Encoder, Reader, Transformations};
use tiepoint_image::{Image, SampleType, Samples, with_samples};

use super::numbers::write_big_endian;
use super::orientation::Orientation;
use super::read::Input;
use crate::problem::{DEFLATE_EXPANSION, Problem, Reading, check_claim};

/// The size of the data chunks that are written.
const CHUNK_BYTES: usize = 1 << 18;

pub fn size(input: Input) -> Reading<(usize, usize)> {
    let (width, height) = Decoder::new(input.reader).read_header_info()?.size();
    Ok((width as usize, height as usize))
}

/// What we do to the file's pixels that GDAL does not.
pub fn unlike_gdal(input: Input) -> Reading<Option<&'static str>> {
    let mut reader = Decoder::new(input.reader).read_info()?;
    // An EXIF chunk may follow the pixels.
    reader.finish()?;
    let info = reader.info();
    let kinds = [
        (
            Orientation::from_exif(info.exif_metadata.as_deref()).turns(),
            "a PNG that is turned by its EXIF orientation",
        ),
        (info.color_type == ColorType::Indexed, "a PNG with a palette"),
        (info.trns.is_some(), "a PNG with a transparent colour"),
        ((info.bit_depth as u8) < 8, "a PNG of fewer than 8 bits"),
    ];
    Ok(kinds.into_iter().find_map(|(applies, kind)| applies.then_some(kind)))
}

pub fn read(input: Input) -> Reading<Image> {
    // The decoder's default memory limit covers only its rows and metadata, not the image.
    let mut decoder = Decoder::new(input.reader);
    decoder.set_transformations(Transformations::EXPAND);
    decoder.set_ignore_text_chunk(true);
    decoder.set_ignore_iccp_chunk(true);
    let header = decoder.read_header_info()?;
    let (width, height) = (u64::from(header.width), u64::from(header.height));
    let sample_type = if header.bit_depth == BitDepth::Sixteen { SampleType::U16 } else { SampleType::U8 };
    Image::check_size(width, height, header.color_type.samples() as u64, sample_type)?;
    check_claim(width * height * header.bits_per_pixel() as u64 / 8, input.length, DEFLATE_EXPANSION)?;

    let mut reader = decoder.read_info()?;
    let shape = [width as usize, height as usize, reader.output_color_type().0.samples()];
    let count = shape.iter().product();
    let samples = if sample_type == SampleType::U16 {
        let mut values: Vec<u16> = decode(&mut reader, count)?;
        values.iter_mut().for_each(|value| *value = u16::from_be(*value));
        Samples::U16(values)
    } else {
        Samples::U8(decode(&mut reader, count)?)
    };
    let exif = reader.info().exif_metadata.as_deref().filter(|_| input.follows_exif);
    let mut image = Orientation::from_exif(exif).upright(shape, samples)?;
    image.alpha = matches!(image.bands(), 2 | 4);
    Ok(image)
}

fn decode<T: Pod>(reader: &mut Reader<impl BufRead + Seek>, count: usize) -> Reading<Vec<T>> {
    let mut values = bytemuck::zeroed_vec(count);
    reader.next_frame(bytemuck::cast_slice_mut(&mut values))?;
    // Finds a file cut short after its pixels, and an EXIF chunk that follows them.
    reader.finish()?;
    Ok(values)
}

/// Writes an image of one to four bands of 8 or 16 unsigned bits.
pub fn write(writer: &mut impl Write, image: &Image) -> io::Result<()> {
    let colours = [ColorType::Grayscale, ColorType::GrayscaleAlpha, ColorType::Rgb, ColorType::Rgba];
    let mut encoder = Encoder::new(writer, image.width() as u32, image.height() as u32);
    encoder.set_color(colours[image.bands() - 1]);
    encoder.set_depth(if image.sample_type() == SampleType::U8 {
        BitDepth::Eight
    } else {
        BitDepth::Sixteen
    });
    encoder.set_compression(Compression::Fast);
    let mut file = encoder.write_header()?;
    let mut rows = file.stream_writer_with_size(CHUNK_BYTES)?;
    with_samples!(image.samples(), values => write_big_endian(&mut rows, values))?;
    rows.finish()?;
    Ok(file.finish()?)
}

impl From<DecodingError> for Problem {
    fn from(error: DecodingError) -> Self {
        match error {
            DecodingError::IoError(error) => error.into(),
            error => Self::damaged(error),
        }
    }
}
