//! JPEG: baseline and progressive, in 8 bits.

use std::io::{self, Read, Write};

use jpeg_encoder::{ColorType, Encoder, EncodingError};
use tiepoint_image::{Image, SampleType, with_samples};
use zune_jpeg::JpegDecoder;
use zune_jpeg::errors::DecodeErrors;
use zune_jpeg::zune_core::bytestream::{ZByteReaderTrait, ZCursor};
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::orientation::Orientation;
use super::read::Input;
use super::stored::Stored;
use crate::problem::{Problem, Reading, check_claim};

/// The longest side that libjpeg, and so most programs, will open.
pub const MAX_SIDE: usize = 65_500;
/// The most pixels in one byte: each block of 8 × 8 takes at least a bit.
pub const EXPANSION: u64 = 512;
const END_OF_IMAGE: [u8; 2] = [0xFF, 0xD9];
/// The first byte of a zlib stream with the usual window.
const ZLIB_START: u8 = 0x78;
const QUALITY: u8 = 95;
const RESAVE: &str = "save it as an ordinary 8-bit JPEG, or as PNG or TIFF";

/// A JPEG stream whose headers have been read.
pub struct Stream<R: ZByteReaderTrait> {
    decoder: JpegDecoder<R>,
    pub width: usize,
    pub height: usize,
    /// As stored.
    pub colours: ColorSpace,
}

impl<R: ZByteReaderTrait> Stream<R> {
    /// Reads the headers leniently, since cameras leave padding between them.
    pub fn open(reader: R) -> Reading<Self> {
        let options = DecoderOptions::default()
            .set_strict_mode(false)
            .set_max_width(usize::MAX)
            .set_max_height(usize::MAX);
        let mut decoder = JpegDecoder::new_with_options(reader, options);
        decoder.decode_headers()?;
        let ((width, height), colours) = decoder
            .dimensions()
            .zip(decoder.input_colorspace())
            .ok_or_else(|| Problem::damaged("no frame header"))?;
        Ok(Self { decoder, width, height, colours })
    }

    /// Decodes strictly: otherwise missing or damaged scans come out as grey.
    pub fn decode(mut self, colours: ColorSpace) -> Reading<Vec<u8>> {
        self.decoder
            .set_options(self.decoder.options().set_strict_mode(true).jpeg_set_out_colorspace(colours));
        Ok(self.decoder.decode()?)
    }
}

pub fn size(input: Input) -> Reading<(usize, usize)> {
    Stream::open(input.reader).map(|stream| (stream.width, stream.height))
}

/// What we do to the file's pixels that GDAL does not.
pub fn unlike_gdal(input: Input, may_reorient: bool) -> Reading<Option<&'static str>> {
    let orientation = Orientation::from_exif(Stream::open(input.reader)?.decoder.exif().map(Vec::as_slice));
    Ok((may_reorient && orientation.turns()).then_some("a JPEG that is turned by its EXIF orientation"))
}

pub fn is_ycbcr(file: &[u8]) -> bool {
    Stream::open(ZCursor::new(file)).is_ok_and(|stream| stream.colours == ColorSpace::YCbCr)
}

pub fn read(mut input: Input) -> Reading<Stored> {
    let mut bytes = Vec::new();
    input.reader.read_to_end(&mut bytes)?;
    let stream = Stream::open(ZCursor::new(&bytes))?;
    let colours = match stream.colours {
        ColorSpace::Luma => ColorSpace::Luma,
        ColorSpace::YCbCr => input.jpeg_colours,
        _ => ColorSpace::RGB,
    };
    let shape = [stream.width, stream.height, colours.num_components()];
    let [width, height, bands] = shape.map(|length| length as u64);
    Image::check_size(width, height, bands, SampleType::U8)?;
    check_claim(width * height, input.length, EXPANSION)?;
    let orientation = Orientation::from_exif(stream.decoder.exif().map(Vec::as_slice));
    let image = Image::new(shape[0], shape[1], shape[2], stream.decode(colours)?)?;
    let mask = appended_mask(&bytes, shape[0], shape[1])?.map(|mask| Box::new(mask) as _);
    Ok(Stored { orientation, mask, ..Stored::decoded(image) })
}

/// The mask that GDAL appends: a zlib stream of one bit for each pixel, the least significant first and with no
/// padding of rows, and then the length of the JPEG stream before it.
fn appended_mask(file: &[u8], width: usize, height: usize) -> Reading<Option<Image>> {
    let parts = file
        .split_last_chunk()
        .and_then(|(rest, length)| rest.split_at_checked(u32::from_le_bytes(*length) as usize));
    let is_mask =
        |(jpeg, mask): &(&[u8], &[u8])| jpeg.ends_with(&END_OF_IMAGE) && mask.first() == Some(&ZLIB_START);
    let Some((_, compressed)) = parts.filter(is_mask) else { return Ok(None) };
    let mut bits = vec![0; (width * height).div_ceil(8)];
    let inflated = flate2::bufread::ZlibDecoder::new(compressed).read_exact(&mut bits);
    inflated.map_err(|error| Problem::damaged(format!("its mask band: {error}")))?;
    let flags = (0..width * height).map(|index| bits[index / 8] >> (index % 8) & 1).collect::<Vec<u8>>();
    Ok(Some(Image::new(width, height, 1, flags)?))
}

/// Writes an 8-bit grey or RGB image of at most [`MAX_SIDE`] pixels on a side.
pub fn write(writer: &mut impl Write, image: &Image) -> io::Result<()> {
    let colours = if image.bands() == 1 { ColorType::Luma } else { ColorType::Rgb };
    let bytes = with_samples!(image.samples(), values => bytemuck::cast_slice(values));
    let encoded =
        Encoder::new(writer, QUALITY).encode(bytes, image.width() as u16, image.height() as u16, colours);
    encoded.map_err(|error| match error {
        EncodingError::IoError(error) => error,
        error => io::Error::other(error),
    })
}

impl From<DecodeErrors> for Problem {
    fn from(error: DecodeErrors) -> Self {
        match error {
            error if error.is_recoverable_eof() => Self::CutShort,
            DecodeErrors::Unsupported(_) => {
                Self::unsupported("arithmetic, lossless or hierarchical JPEG", RESAVE)
            }
            error if error.to_string().contains("12-bit") => Self::unsupported("12-bit JPEG", RESAVE),
            DecodeErrors::FormatStatic(cause) => Self::damaged(cause),
            DecodeErrors::Format(cause) => Self::damaged(cause),
            error => Self::damaged(error),
        }
    }
}
