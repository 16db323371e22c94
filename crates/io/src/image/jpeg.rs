//! JPEG: baseline and progressive, in 8 bits.

use std::io::{self, Read, Write};

use jpeg_encoder::{ColorType, Encoder, EncodingError};
use tiepoint_image::{Image, SampleType, Samples, with_samples};
use zune_jpeg::JpegDecoder;
use zune_jpeg::errors::DecodeErrors;
use zune_jpeg::zune_core::bytestream::{ZByteReaderTrait, ZCursor};
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::orientation::Orientation;
use super::read::Input;
use crate::problem::{Problem, Reading, check_claim};

/// The longest side that libjpeg, and so most programs, will open.
pub const MAX_SIDE: usize = 65_500;
/// The most pixels in one byte: each block of 8 × 8 takes at least a bit.
pub const EXPANSION: u64 = 512;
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
pub fn unlike_gdal(input: Input) -> Reading<Option<&'static str>> {
    let orientation = Orientation::from_exif(Stream::open(input.reader)?.decoder.exif().map(Vec::as_slice));
    Ok(orientation.turns().then_some("a JPEG that is turned by its EXIF orientation"))
}

pub fn read(mut input: Input) -> Reading<Image> {
    let mut bytes = Vec::new();
    input.reader.read_to_end(&mut bytes)?;
    let stream = Stream::open(ZCursor::new(&bytes))?;
    let is_grey =
        stream.colours == ColorSpace::Luma || (input.wants_grey && stream.colours == ColorSpace::YCbCr);
    let colours = if is_grey { ColorSpace::Luma } else { ColorSpace::RGB };
    let shape = [stream.width, stream.height, colours.num_components()];
    let [width, height, bands] = shape.map(|length| length as u64);
    Image::check_size(width, height, bands, SampleType::U8)?;
    check_claim(width * height, input.length, EXPANSION)?;
    let orientation =
        Orientation::from_exif(stream.decoder.exif().filter(|_| input.follows_exif).map(Vec::as_slice));
    orientation.upright(shape, Samples::U8(stream.decode(colours)?))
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
