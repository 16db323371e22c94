//! Reduces an image to the bands and the 8 or 16 unsigned bits that PNG, JPEG and PNM hold.
//!
//! Each loss is a phrase that follows the format's name.

use std::borrow::Cow;

use rayon::prelude::*;
use tiepoint_core::Result;
use tiepoint_image::{Header, Image, LUMA, Sample, SampleType, Source, with_samples};

use super::colours::RGB;
use crate::ImageFormat;

/// Fractional values that span fewer levels than this would lose their picture by rounding.
const FEWEST_LEVELS: f64 = 32.0;
/// How far, as a share of the type's range, a filter's overshoot may be clipped.
const OVERSHOOT: f64 = 0.25;

/// `image` as `format` can hold it.
pub fn fit<'a>(image: &'a Image, format: ImageFormat, losses: &mut Vec<String>) -> Result<Cow<'a, Image>> {
    let bands = Bands::choose(image, format, losses);
    let sixteen_bits = format != ImageFormat::Jpeg;
    let kept =
        image.sample_type() == SampleType::U8 || (sixteen_bits && image.sample_type() == SampleType::U16);
    if kept && bands.luma.is_none() && bands.sources.iter().copied().eq(0..image.bands()) {
        return Ok(Cow::Borrowed(image));
    }
    let levels = if kept {
        Levels::unscaled(if image.sample_type() == SampleType::U8 { 255.0 } else { 65_535.0 })
    } else {
        Levels::choose(image, &bands, sixteen_bits, losses)
    };
    let fitted = with_samples!(image.samples(), values => if levels.top == 255.0 {
        convert::<_, u8>(image, values, &bands, &levels)
    } else {
        convert::<_, u16>(image, values, &bands, &levels)
    });
    fitted.map(Cow::Owned)
}

/// `image` with an opacity band in which the pixels that are not `valid` are transparent. They are masked too, so
/// that their values take no part in a stretch.
pub fn with_opacity(image: &Image, valid: Vec<bool>) -> Result<Image> {
    fn add<T: Sample>(values: &[T], image: &Image, valid: &[bool]) -> Result<Image> {
        let (count, opaque) = (image.value_bands(), T::nearest(u16::MAX.into()));
        let mut samples = Vec::with_capacity(valid.len() * (count + 1));
        for (pixel, &valid) in values.chunks_exact(image.bands()).zip(valid) {
            samples.extend(&pixel[..count]);
            samples.push(if valid { pixel.get(count).copied().unwrap_or(opaque) } else { T::zeroed() });
        }
        Image::new(image.width(), image.height(), count + 1, samples)
    }
    let mut result = with_samples!(image.samples(), values => add(values, image, &valid))?;
    (result.alpha, result.labels) = (true, image.labels.clone());
    result.set_mask(Some(valid)).map(|()| result)
}

/// The red, the green and the blue band, if the image has them.
pub fn primaries(header: &Header) -> Option<[usize; 3]> {
    let find =
        |colour| (0..header.value_bands()).find(|&band| header.colour(band).eq_ignore_ascii_case(colour));
    let [red, green, blue] = RGB.map(find);
    Some([red?, green?, blue?])
}

/// Whether PNG takes the last of the bands for opacity, which the image does not say it is. Two or four bands that
/// are not known as colours are kept that way.
pub fn fills_png(header: &Header) -> bool {
    matches!(header.value_bands(), 2 | 4)
        && header.value_bands() == header.bands
        && primaries(header).is_none()
}

/// The bands to write.
struct Bands {
    /// For each, the image's band that it comes from.
    sources: Vec<usize>,
    /// The red, green and blue that the only one is mixed from instead.
    luma: Option<[usize; 3]>,
    /// Whether the last is the image's opacity.
    opacity: bool,
}

impl Bands {
    fn choose(image: &Image, format: ImageFormat, losses: &mut Vec<String>) -> Self {
        let (header, count) = (image.header(), image.value_bands());
        let had_opacity = count < image.bands();
        if format == ImageFormat::Png && fills_png(&header) {
            losses.push(format!("marks band {count} as opacity"));
            return Self { sources: (0..count).collect(), luma: None, opacity: false };
        }
        let colours = primaries(&header).unwrap_or([0, 1, 2]);
        let mut sources = if count < 3 { vec![0] } else { colours.to_vec() };
        if colours != [0, 1, 2] {
            let [red, green, blue] = colours.map(|band| band + 1);
            losses.push(format!("holds only red, green and blue, so it has bands {red}, {green} and {blue}"));
        } else if sources.len() < count {
            let which = if count < 3 { "the first" } else { "the first three" };
            losses.push(format!("cannot hold {count} bands, so it has only {which}"));
        }
        let luma = (format == ImageFormat::Pgm && count >= 3).then_some(colours);
        if luma.is_some() {
            losses.push("cannot hold colour, so it has the luma".into());
            sources = vec![0];
        } else if format == ImageFormat::Ppm && count < 3 {
            sources = vec![0; 3];
        }
        let opacity = had_opacity && format == ImageFormat::Png;
        if opacity {
            sources.push(count);
        } else if had_opacity {
            losses.push("cannot hold the opacity band".into());
        }
        Self { sources, luma, opacity }
    }

    /// The image's bands that the written values come from.
    fn value_sources(&self) -> &[usize] {
        self.luma
            .as_ref()
            .map_or(&self.sources[..self.sources.len() - usize::from(self.opacity)], |colours| colours)
    }
}

/// The map from the image's values to the file's: `(value - offset) * gain`, rounded and clipped to `0..=top`.
struct Levels {
    offset: f64,
    gain: f64,
    opacity_gain: f64,
    top: f64,
}

impl Levels {
    fn unscaled(top: f64) -> Self {
        Self { offset: 0.0, gain: 1.0, opacity_gain: 1.0, top }
    }

    /// Keeps the values if the format can show them, and stretches them over its range if not.
    fn choose(image: &Image, bands: &Bands, sixteen_bits: bool, losses: &mut Vec<String>) -> Self {
        let Span { low, high, whole, missing } = Span::of(image, bands.value_sources());
        let deepest = if sixteen_bits { 65_535.0 } else { 255.0 };
        let holds = |top: f64| match whole {
            true => low >= 0.0 && high <= top,
            false => {
                high - low >= FEWEST_LEVELS && low >= -OVERSHOOT * 255.0 && high <= top + OVERSHOOT * 255.0
            }
        };
        let (mut levels, fate) = if let Some(top) = [255.0, deepest].into_iter().find(|&top| holds(top)) {
            (Self::unscaled(top), if whole { "the same values" } else { "rounded and clipped values" }.into())
        } else {
            let (low, high) = if low >= 0.0 && high <= 1.0 { (0.0, 1.0) } else { (low, high) };
            let stretched = Self { offset: low, gain: deepest / (high - low), ..Self::unscaled(deepest) };
            (stretched, format!("{:?}..{:?} stretched to 0..{deepest}", low as f32, high as f32))
        };
        if bands.opacity {
            levels.opacity_gain = levels.top / Span::of(image, &[image.value_bands()]).high;
        }
        let (from, to) = (image.sample_type().name(), if levels.top == 255.0 { "uint8" } else { "uint16" });
        losses.push(format!("cannot hold {from}, so it has {to} with {fate}"));
        if missing {
            losses.push("cannot hold NaN or infinity, so they are clipped, NaN to 0".into());
        }
        levels
    }
}

/// The range of the samples that are finite, and neither masked nor nodata.
struct Span {
    low: f64,
    high: f64,
    /// Whether all of them are integers.
    whole: bool,
    /// Whether any sample is not finite.
    missing: bool,
}

impl Span {
    fn of(image: &Image, bands: &[usize]) -> Self {
        let mut span = Self { low: f64::INFINITY, high: f64::NEG_INFINITY, whole: true, missing: false };
        with_samples!(image.samples(), values => {
            for &band in bands {
                let unmasked = image.unmasked(band);
                for (index, &sample) in values[band..].iter().step_by(image.bands()).enumerate() {
                    let counts = unmasked.as_ref().is_none_or(|unmasked| unmasked[index]);
                    if counts || !is_finite(sample) {
                        span.include(sample);
                    }
                }
            }
        });
        span
    }

    fn include(&mut self, sample: impl Sample) {
        let value: f64 = sample.into();
        if value.is_finite() {
            (self.low, self.high) = (self.low.min(value), self.high.max(value));
            self.whole = self.whole && value.fract() == 0.0;
        } else {
            self.missing = true;
        }
    }
}

fn is_finite(sample: impl Sample) -> bool {
    sample.into().is_finite()
}

fn convert<S: Sample, T: Sample>(
    image: &Image,
    values: &[S],
    bands: &Bands,
    levels: &Levels,
) -> Result<Image> {
    let count = bands.sources.len();
    let mut converted = vec![T::zeroed(); image.width() * image.height() * count];
    let pixels = converted.par_chunks_exact_mut(count).zip(values.par_chunks_exact(image.bands()));
    pixels.with_min_len(1 << 14).for_each(|(target, pixel)| {
        let value = |band: usize| -> f64 { pixel[band].into() };
        for (target, &source) in target.iter_mut().zip(&bands.sources) {
            *target = T::nearest(if source == image.value_bands() {
                value(source) * levels.opacity_gain
            } else {
                let mixed = match bands.luma {
                    Some(colours) => {
                        LUMA.iter().zip(colours).map(|(weight, band)| weight * value(band)).sum()
                    }
                    None => value(source),
                };
                (mixed - levels.offset) * levels.gain
            });
        }
    });
    Image::new(image.width(), image.height(), count, converted)
}
