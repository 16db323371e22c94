//! JPEG 2000, as a JP2 file or a bare codestream, with up to 16 bits. Values stay as stored.

mod boxes;
mod gml;

use std::io::Read;

use hayro_jpeg2000::{ComponentData, DecodeSettings, DecoderContext};
use tiepoint_image::{Image, Sample, SampleType, Source, with_samples};

use self::boxes::Contents;
use super::colours::{ALPHA, from_cmyk, set_colours};
use super::read::Input;
use super::stored::Stored;
use crate::problem::{Problem, Reading};

const TRANSLATE: &str = "convert it with gdal_translate -co TILED=YES -co COMPRESS=DEFLATE in.jp2 out.tif";
const END_OF_CODESTREAM: [u8; 2] = [0xFF, 0xD9];
/// Where a codestream has its number of components. Three bytes for each follow.
const COMPONENTS_AT: usize = 40;

/// What all components have in common.
struct Depth {
    bands: usize,
    bits: u8,
    signed: bool,
}

pub fn size(input: Input) -> Reading<(usize, usize)> {
    let bytes = bytes_of(input)?;
    open(Contents::of(&bytes)?.codestream).map(|stream| (stream.width() as usize, stream.height() as usize))
}

/// What we do to the file's pixels that GDAL does not.
pub fn unlike_gdal(input: Input) -> Reading<Option<&'static str>> {
    let bytes = bytes_of(input)?;
    let contents = Contents::of(&bytes)?;
    Ok((contents.palette || contents.is_cmyk()).then_some("a JPEG 2000 with a palette or in CMYK"))
}

pub fn read(input: Input) -> Reading<Stored> {
    let bytes = bytes_of(input)?;
    let contents = Contents::of(&bytes)?;
    // Given the boxes, the decoder would reorder the bands, and refuse those that are neither colour nor opacity.
    let stream = open(if contents.needs_conversion() { &bytes } else { contents.codestream })?;
    let depth = Depth::of(contents.codestream)?;
    let size = [stream.width(), stream.height()].map(|length| length as usize);
    // The decoder holds every sample as a float.
    Image::check_size(size[0] as u64, size[1] as u64, depth.bands as u64, SampleType::F32)?;
    let mut scratch = DecoderContext::default();
    let decoded = stream.decode(&mut scratch).map_err(undecodable)?;
    let bands = decoded.components();
    // A palette's colours have their own depth.
    let bits = bands.iter().map(ComponentData::bit_depth).max().unwrap_or(depth.bits);
    let offset = if depth.signed { f64::from(1u32 << (depth.bits - 1)) } else { 0.0 };
    let mut image = match (bits, depth.signed) {
        (..=8, false) => interleave::<u8>(bands, size, offset),
        (..=8, true) => interleave::<i8>(bands, size, offset),
        (_, false) => interleave::<u16>(bands, size, offset),
        (_, true) => interleave::<i16>(bands, size, offset),
    }?;
    let count = image.bands();
    let has_opacity = count > 1 && contents.colour(count - 1, count) == ALPHA;
    let is_cmyk = contents.is_cmyk() && count == 4 + usize::from(has_opacity) && !depth.signed;
    if is_cmyk {
        let rgb =
            with_samples!(image.samples(), values => from_cmyk(values, count, f64::from((1u32 << bits) - 1)));
        image = with_samples!(rgb, values => Image::new(size[0], size[1], count - 1, values))?;
    }
    let mut header = image.header();
    (header.alpha, header.georeference) = (has_opacity, contents.georeference()?);
    if !is_cmyk && !contents.needs_conversion() {
        set_colours(&mut header, |band| contents.colour(band, count));
    }
    Ok(Stored { header, is_converted: is_cmyk || contents.palette, ..Stored::decoded(image) })
}

fn bytes_of(mut input: Input) -> Reading<Vec<u8>> {
    let mut bytes = Vec::new();
    input.reader.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Strictly: otherwise damaged tiles come out blank.
fn open(bytes: &[u8]) -> Reading<hayro_jpeg2000::Image<'_>> {
    hayro_jpeg2000::Image::new(bytes, &DecodeSettings { strict: true, ..Default::default() })
        .map_err(undecodable)
}

fn undecodable(cause: hayro_jpeg2000::DecodeError) -> Problem {
    Problem::unsupported(format!("this damaged or unusual JPEG 2000 ({cause})"), TRANSLATE)
}

impl Depth {
    /// The decoder does not tell whether samples are signed.
    fn of(codestream: &[u8]) -> Reading<Self> {
        let short = || Problem::damaged("its JPEG 2000 header is incomplete");
        let (count, rest) =
            codestream.get(COMPONENTS_AT..).and_then(<[u8]>::split_first_chunk).ok_or_else(short)?;
        let components =
            rest.as_chunks::<3>().0.get(..usize::from(u16::from_be_bytes(*count))).ok_or_else(short)?;
        let [code, ..] = *components.first().ok_or_else(short)?;
        let depth = Self { bands: components.len(), bits: (code & 0x7F) + 1, signed: code & 0x80 != 0 };
        if depth.bits > 16 {
            return Err(Problem::unsupported(
                format!("JPEG 2000 with {} bits per sample", depth.bits),
                TRANSLATE,
            ));
        }
        // GDAL writes an opacity of one bit beside three bands of 8.
        let alike = if let [[7, ..], _, _, [0, ..]] = components { &components[..3] } else { components };
        if alike.iter().any(|&[other, ..]| other != code) {
            return Err(Problem::unsupported("JPEG 2000 with bands of different depths", TRANSLATE));
        }
        Ok(depth)
    }
}

/// The decoder counts signed samples from their least value, which is `offset` below zero.
fn interleave<T: Sample>(
    bands: &[ComponentData],
    [width, height]: [usize; 2],
    offset: f64,
) -> Reading<Image> {
    if bands.iter().any(|band| band.samples().len() != width * height) {
        return Err(Problem::unsupported("JPEG 2000 with bands of different sizes", TRANSLATE));
    }
    let mut values = vec![T::zeroed(); width * height * bands.len()];
    for (index, band) in bands.iter().enumerate() {
        // Lossy data overshoots its range.
        let top = 2f32.powi(band.bit_depth().into()) - 1.0;
        let is_flag = band.bit_depth() == 1 && bands[0].bit_depth() == 8;
        for (value, sample) in values[index..].iter_mut().step_by(bands.len()).zip(band.samples()) {
            let level = f64::from(sample.clamp(0.0, top));
            *value = T::nearest(if is_flag { 255.0 * level.round() } else { level - offset });
        }
    }
    Ok(Image::new(width, height, bands.len(), values)?)
}
