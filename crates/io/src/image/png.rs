//! PNG. A palette becomes RGB, and fewer than 8 bits are scaled to 8; what is transparent in those becomes an alpha
//! band. Any other transparent colour is nodata, as it is to GDAL.

use std::io::{self, BufRead, BufReader, Seek, Write};

use bytemuck::Pod;
use png::{BitDepth, ColorType, Compression, Decoder, DecodingError, Encoder, Reader, Transformations};
use tiepoint_image::{Image, SampleType, nodata_as, with_samples};

use super::numbers::write_big_endian;
use super::orientation::Orientation;
use super::read::Input;
use super::stored::Stored;
use crate::problem::{DEFLATE_EXPANSION, Problem, Reading, check_claim};

/// The size of the data chunks that are written.
const CHUNK_BYTES: usize = 1 << 18;

pub fn size(input: Input) -> Reading<(usize, usize)> {
    let (width, height) = Decoder::new(input.reader).read_header_info()?.size();
    Ok((width as usize, height as usize))
}

/// What we do to the file's pixels that GDAL does not.
pub fn unlike_gdal(input: Input, may_reorient: bool) -> Reading<Option<&'static str>> {
    let mut reader = Decoder::new(input.reader).read_info()?;
    // An EXIF chunk may follow the pixels.
    reader.finish()?;
    let info = reader.info();
    let kinds = [
        (
            may_reorient && Orientation::from_exif(info.exif_metadata.as_deref()).turns(),
            "a PNG that is turned by its EXIF orientation",
        ),
        (info.color_type == ColorType::Indexed, "a PNG with a palette"),
        ((info.bit_depth as u8) < 8, "a PNG of fewer than 8 bits"),
    ];
    Ok(kinds.into_iter().find_map(|(applies, kind)| applies.then_some(kind)))
}

/// `nodata` is what a side file states of the first band.
pub fn read(input: Input, nodata: Option<f64>) -> Reading<Stored> {
    let (again, mut decoder) = (input.file().part(0, input.length), decoder(input.reader));
    let header = decoder.read_header_info()?;
    let (width, height) = (header.width as usize, header.height as usize);
    let sample_type = if header.bit_depth == BitDepth::Sixteen { SampleType::U16 } else { SampleType::U8 };
    Image::check_size(width as u64, height as u64, header.color_type.samples() as u64, sample_type)?;
    check_claim((width * height * header.bits_per_pixel() / 8) as u64, input.length, DEFLATE_EXPANSION)?;
    let is_converted = header.color_type == ColorType::Indexed || (header.bit_depth as u8) < 8;
    let expands = is_converted || input.as_picture;
    decoder.set_transformations(if expands { Transformations::EXPAND } else { Transformations::IDENTITY });

    let mut reader = decoder.read_info()?;
    let bands = reader.output_color_type().0.samples();
    let mut image = if sample_type == SampleType::U16 {
        let mut values: Vec<u16> = decode(&mut reader, width * height * bands)?;
        values.iter_mut().for_each(|value| *value = u16::from_be(*value));
        Image::new(width, height, bands, values)
    } else {
        Image::new(width, height, bands, decode::<u8>(&mut reader, width * height * bands)?)
    }?;
    image.alpha = matches!(bands, 2 | 4);
    let mut stored = Stored { is_converted, ..Stored::decoded(image) };
    stored.orientation = Orientation::from_exif(reader.info().exif_metadata.as_deref());
    // The decoder keeps as many bytes of each level as a sample has.
    let levels =
        reader.info().trns.as_deref().filter(|_| !expands).unwrap_or_default().chunks(sample_type.bytes());
    let level = |bytes: &[u8]| bytes.iter().fold(0.0, |level, &byte| 256.0 * level + f64::from(byte));
    stored.nodata_values = levels.map(level).take(bands).collect();
    if bands == 1 {
        stored.header.nodata = stored.nodata_values.pop();
    }
    if let Some(nodata) = nodata_as::<u8>(nodata).filter(|_| is_converted) {
        stored.mask = Some(Box::new(other_codes(BufReader::new(again), nodata)?));
    }
    Ok(stored)
}

fn decoder<R: BufRead + Seek>(reader: R) -> Decoder<R> {
    // The decoder's default memory limit covers only its rows and metadata, not the image.
    let mut decoder = Decoder::new(reader);
    decoder.set_ignore_text_chunk(true);
    decoder.set_ignore_iccp_chunk(true);
    decoder
}

/// For each pixel of one stored index or level of up to 8 bits: 1 if that is not `code`, else 0.
fn other_codes(file: impl BufRead + Seek, code: u8) -> Reading<Image> {
    let mut reader = decoder(file).read_info()?;
    let (width, height) = (reader.info().width as usize, reader.info().height as usize);
    let bits = reader.info().bit_depth as usize;
    let row_bytes = (width * bits).div_ceil(8);
    let packed: Vec<u8> = decode(&mut reader, row_bytes * height)?;
    let at = |row: &[u8], x: usize| row[x * bits / 8] << (x * bits % 8) >> (8 - bits);
    let flags =
        packed.chunks(row_bytes).flat_map(|row| (0..width).map(move |x| u8::from(at(row, x) != code)));
    Ok(Image::new(width, height, 1, flags.collect())?)
}

fn decode<T: Pod>(reader: &mut Reader<impl BufRead + Seek>, count: usize) -> Reading<Vec<T>> {
    let mut values = bytemuck::zeroed_vec(count);
    reader.next_frame(bytemuck::cast_slice_mut(&mut values))?;
    // Finds a file cut short after its pixels, and an EXIF chunk that follows them.
    reader.finish()?;
    Ok(values)
}

/// The nodata value of a grey image of 8 or 16 unsigned bits, which PNG holds as its transparent colour.
pub fn transparent_level(image: &Image) -> Option<u16> {
    let level = match image.sample_type() {
        SampleType::U8 => nodata_as::<u8>(image.nodata).map(u16::from),
        SampleType::U16 => nodata_as(image.nodata),
        _ => None,
    };
    level.filter(|_| image.bands() == 1 && image.mask().is_none())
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
    if let Some(level) = transparent_level(image) {
        encoder.set_trns(level.to_be_bytes().to_vec());
    }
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
