//! The one band of an image that matching works on.

use std::borrow::Cow;

use fearless_simd::{Level, dispatch};
use rayon::prelude::*;
use tiepoint_core::{Backend, Context, Result};

use crate::gpu::GpuImage;
use crate::histogram::{range_of_sample, typical_places, typical_range};
use crate::{Band, GreyPlane, Header, Image, Plane, Sample, SampleType, Samples, Source, with_samples};

/// ITU-R BT.601 weights of red, green and blue.
pub const LUMA: [f64; 3] = [0.299, 0.587, 0.114];
/// Grey levels of stretched data are kept within these, so that a wild value spoils no sum.
pub(crate) const FLOAT_LEVELS: [f32; 2] = [-1024.0, 3072.0];
/// A range that one value at its end makes this many times as wide is taken without that value.
const FILL_GAP: f64 = 4.0;
const PIXELS_PER_TASK: usize = 1 << 15;

enum Levels<'a> {
    Bytes(Cow<'a, [u8]>),
    Floats(Vec<f32>),
    /// An image without gaps, and the value that becomes level 0.
    OnGpu(&'a GpuImage, f64),
}

/// All of a band, where it lies if that will do.
#[expect(clippy::large_enum_variant, reason = "there are one or two at a time")]
pub enum Whole<'a> {
    /// In the host's memory.
    Host(Cow<'a, Image>),
    /// [Lent](Source::lent_bytes), with its width, height and bands.
    Lent(&'a [u8], [usize; 3]),
    /// On the GPU that will work on it, and without gaps.
    Gpu(&'a GpuImage),
}

impl<'a> Whole<'a> {
    /// For work on the device of `context`.
    pub fn of(context: &Context, band: &Band<'a>) -> Result<Self> {
        if let (Some(bytes), None, None) = (band.source.lent_bytes(), band.number, band.mask) {
            let Header { size: [width, height], bands, .. } = band.source.header();
            return Ok(Self::Lent(bytes, [width, height, bands]));
        }
        match (band.source.on_gpu(), context.backend()) {
            (Some(image), Backend::Cuda(gpu))
                if band.number.is_none()
                    && band.mask.is_none()
                    && image.gpu().is(gpu)
                    && image.is_complete()? =>
            {
                Ok(Self::Gpu(image))
            }
            _ => band.whole().map(Self::Host),
        }
    }

    /// Its grey levels.
    pub fn grey(&self) -> Result<Grey<'_>> {
        match self {
            Self::Host(image) => Ok(Grey::of(image)),
            &Self::Lent(bytes, [width, height, bands]) => {
                Ok(Grey::of_bytes([width, height], byte_luma(bytes, bands, bands), None))
            }
            Self::Gpu(image) => Grey::of_gpu(image),
        }
    }
}

/// Grey levels on the scale of 8-bit data.
///
/// Three bands are taken as RGB and give their ITU-R 601 luma; any other number gives their mean. 8-bit
/// data keeps its levels. Other data is stretched, unclipped, so that its [`typical_range`] spans 0 to 255.
/// Pixels without data in some band get the middle of that range.
pub struct Grey<'a> {
    width: usize,
    height: usize,
    levels: Levels<'a>,
    valid: Option<Vec<bool>>,
    range: [f32; 2],
    gain: f64,
}

impl<'a> Grey<'a> {
    /// The grey levels of `image`. One band of 8 bits is borrowed.
    pub fn of(image: &'a Image) -> Self {
        let (width, height, valid) = (image.width(), image.height(), image.completeness());
        if let Samples::U8(values) = image.samples() {
            return Self::of_bytes(
                [width, height],
                byte_luma(values, image.bands(), image.value_bands()),
                valid,
            );
        }
        let is_valid = |index: usize| valid.as_ref().is_none_or(|valid| valid[index]);
        let (levels, gain) = with_samples!(image.samples(), values => stretch(values, image, is_valid));
        Self { width, height, levels: Levels::Floats(levels), valid, range: [0.0, 255.0], gain }
    }

    fn of_bytes([width, height]: [usize; 2], mut bytes: Cow<'a, [u8]>, valid: Option<Vec<bool>>) -> Self {
        let is_valid = |index: usize| valid.as_ref().is_none_or(|valid| valid[index]);
        let range = typical_range(width * height, |index| is_valid(index).then(|| bytes[index].into()));
        if let Some(valid) = &valid {
            let middle = range[0].midpoint(range[1]) as u8;
            let missing = bytes.to_mut().iter_mut().zip(valid).filter(|(_, valid)| !**valid);
            missing.for_each(|(level, _)| *level = middle);
        }
        Self {
            width,
            height,
            levels: Levels::Bytes(bytes),
            valid,
            range: range.map(|level| level as f32),
            gain: 1.0,
        }
    }

    /// As [`of`](Self::of), for an image without gaps that stays on its GPU. Only a sample of it is looked at here.
    pub(crate) fn of_gpu(image: &'a GpuImage) -> Result<Self> {
        let [width, height, _] = image.shape();
        let sample = image.lumas(&typical_places(width * height).collect::<Vec<_>>())?;
        let typical = |counts: &dyn Fn(f64) -> bool| {
            let kept: Vec<_> = sample.iter().copied().filter(|&value| counts(value)).collect();
            range_of_sample(&kept, kept.iter().copied())
        };
        let (range, (low, gain)) = match image.header().sample_type {
            SampleType::U8 => (typical(&|_| true).map(|level| level as f32), (0.0, 1.0)),
            _ => ([0.0, 255.0], low_and_gain(typical)),
        };
        Ok(Self { width, height, levels: Levels::OnGpu(image, low), valid: None, range, gain })
    }

    /// The levels of some pixels, wherever they lie.
    pub fn levels_at(&self, places: &[[usize; 2]]) -> Result<Vec<f32>> {
        let Levels::OnGpu(image, low) = self.levels else {
            return Ok(places.iter().map(|&[x, y]| self.level(x, y)).collect());
        };
        let lumas = image.lumas(&places.iter().map(|[x, y]| y * self.width + x).collect::<Vec<_>>())?;
        Ok(lumas.into_iter().map(|luma| stretched(luma, low, self.gain)).collect())
    }

    /// Width and height.
    pub fn size(&self) -> [usize; 2] {
        [self.width, self.height]
    }

    /// The [`typical_range`] of the levels.
    pub fn range(&self) -> [f32; 2] {
        self.range
    }

    /// Grey levels to one unit of the image's values.
    pub fn gain(&self) -> f64 {
        self.gain
    }

    /// The level of one pixel, of levels on the host.
    #[inline]
    pub fn level(&self, x: usize, y: usize) -> f32 {
        match &self.levels {
            Levels::Bytes(levels) => levels[y * self.width + x].into(),
            Levels::Floats(levels) => levels[y * self.width + x],
            Levels::OnGpu(..) => panic!("a GPU's image reached CPU code"),
        }
    }

    /// Whether all pixels within `radius` of `centre`, along x and y, hold data.
    pub fn holds_data_around(&self, centre: [f32; 2], radius: f32) -> bool {
        let Some(valid) = &self.valid else { return true };
        let columns = span(centre[0], radius, self.width);
        span(centre[1], radius, self.height)
            .all(|y| !valid[y * self.width..][columns.clone()].contains(&false))
    }

    /// Whether any pixel lacks data.
    pub fn has_gaps(&self) -> bool {
        self.valid.is_some()
    }

    /// The levels with NaN for each pixel without data; `None` if there is no such pixel.
    pub(crate) fn levels_with_gaps(&self) -> Option<Vec<f32>> {
        let (valid, level) =
            (self.valid.as_ref()?, |(level, &valid): (f32, &bool)| if valid { level } else { f32::NAN });
        Some(match &self.levels {
            Levels::Bytes(levels) => levels.iter().map(|&level| level.into()).zip(valid).map(level).collect(),
            Levels::Floats(levels) => levels.iter().copied().zip(valid).map(level).collect(),
            Levels::OnGpu(..) => return None,
        })
    }

    /// Copies the levels to the device, with NaN for each pixel without data.
    pub fn upload_with_gaps(&self, context: &Context) -> Result<GreyPlane> {
        let Some(levels) = self.levels_with_gaps() else { return self.upload(context) };
        Plane::upload(context, self.width, self.height, &levels).map(GreyPlane::Floats)
    }

    /// Copies the levels to the device.
    pub fn upload(&self, context: &Context) -> Result<GreyPlane> {
        match &self.levels {
            Levels::Bytes(levels) => {
                Plane::upload(context, self.width, self.height, levels).map(GreyPlane::Bytes)
            }
            Levels::Floats(levels) => {
                Plane::upload(context, self.width, self.height, levels).map(GreyPlane::Floats)
            }
            &Levels::OnGpu(image, low) => Ok(match image.header().sample_type {
                SampleType::U8 => GreyPlane::Bytes(Plane::of_gpu(self.size(), image.grey(low, self.gain)?)),
                _ => GreyPlane::Floats(Plane::of_gpu(self.size(), image.grey(low, self.gain)?)),
            }),
        }
    }
}

/// The pixels within `radius` of `centre` along an axis of `size`.
pub(crate) fn span(centre: f32, radius: f32, size: usize) -> std::ops::Range<usize> {
    let end = ((centre + radius).round() as usize + 1).min(size);
    ((centre - radius).round() as usize).min(end)..end
}

fn byte_luma(values: &[u8], bands: usize, value_bands: usize) -> Cow<'_, [u8]> {
    if bands == 1 {
        return Cow::Borrowed(values);
    }
    let (simd, mut levels) = (Level::new(), vec![0; values.len() / bands]);
    let tasks = levels.par_chunks_mut(PIXELS_PER_TASK).zip(values.par_chunks(PIXELS_PER_TASK * bands));
    tasks.for_each(|(levels, values)| match (bands, value_bands) {
        (3, 3) => dispatch!(simd, _simd => rgb_luma::<3>(values, levels)),
        (4, 3) => dispatch!(simd, _simd => rgb_luma::<4>(values, levels)),
        _ => {
            let pixels = levels.iter_mut().zip(values.chunks_exact(bands));
            pixels.for_each(|(level, pixel)| *level = u8::nearest(luma(&pixel[..value_bands])));
        }
    });
    Cow::Owned(levels)
}

#[inline(always)]
fn rgb_luma<const BANDS: usize>(values: &[u8], levels: &mut [u8]) {
    for (level, rgb) in levels.iter_mut().zip(values.as_chunks::<BANDS>().0) {
        let sum = 19_595 * u32::from(rgb[0]) + 38_470 * u32::from(rgb[1]) + 7_471 * u32::from(rgb[2]);
        *level = ((sum + 0x8000) >> 16) as u8;
    }
}

pub(crate) fn luma<T: Sample>(bands: &[T]) -> f64 {
    match *bands {
        [only] => only.into(),
        [red, green, blue] => LUMA[0] * red.into() + LUMA[1] * green.into() + LUMA[2] * blue.into(),
        _ => bands.iter().map(|&value| value.into() / bands.len() as f64).sum(),
    }
}

/// The value that becomes level 0, and the levels to a unit. `typical` gives the typical range of the values that count.
fn low_and_gain(typical: impl Fn(&dyn Fn(f64) -> bool) -> [f64; 2]) -> (f64, f64) {
    let [mut low, mut high] = typical(&|_| true);
    let without_ends = typical(&|value| value != low && value != high);
    // An end far from all else is a fill value that the file does not declare.
    if (f64::MIN_POSITIVE..(high - low) / FILL_GAP).contains(&(without_ends[1] - without_ends[0])) {
        [low, high] = without_ends;
    }
    (low, if (high - low).is_normal() { 255.0 / (high - low) } else { 0.0 })
}

#[expect(clippy::manual_clamp, reason = "`clamp` would pass NaN on")]
#[inline]
fn stretched(value: f64, low: f64, gain: f64) -> f32 {
    (((value - low) * gain) as f32).max(FLOAT_LEVELS[0]).min(FLOAT_LEVELS[1])
}

fn stretch<T: Sample>(
    values: &[T],
    image: &Image,
    is_valid: impl Fn(usize) -> bool + Sync,
) -> (Vec<f32>, f64) {
    let (bands, value_bands) = (image.bands(), image.value_bands());
    let value = |index: usize| is_valid(index).then(|| luma(&values[index * bands..][..value_bands]));
    let pixels = values.len() / bands;
    let (low, gain) =
        low_and_gain(|counts| typical_range(pixels, |index| value(index).filter(|&value| counts(value))));
    let level = |value: f64| stretched(value, low, gain);
    let levels = (0..pixels)
        .into_par_iter()
        .with_min_len(PIXELS_PER_TASK)
        .map(|index| value(index).map_or(127.5, level));
    (levels.collect(), gain)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rgb_gives_its_luma_and_ignores_opacity() {
        let mut image = Image::new(2, 1, 4, vec![255u8, 0, 0, 9, 10, 200, 30, 255]).unwrap();
        image.alpha = true;
        let grey = Grey::of(&image);
        assert_eq!([grey.level(0, 0), grey.level(1, 0)], [76.0, 124.0]);
    }

    #[test]
    fn narrow_sixteen_bit_data_is_stretched_past_a_hot_pixel() {
        let mut values: Vec<u16> = (0..100_000).map(|index| 40_000 + (index % 101) as u16).collect();
        values[7] = 65_535;
        let image = Image::new(1000, 100, 1, values).unwrap();
        let grey = Grey::of(&image);
        assert!((grey.level(50, 0) - 127.5).abs() < 2.0);
        assert!((grey.level(100, 0) - 255.0).abs() < 3.0);
        assert_eq!(grey.level(7, 0), FLOAT_LEVELS[1]);
    }

    #[test]
    fn an_undeclared_fill_value_does_not_flatten_the_rest() {
        let values =
            (0..10_000).map(|index| if index < 900 { -9999.0 } else { (index % 101) as f32 / 100.0 });
        let image = Image::new(100, 100, 1, values.collect()).unwrap();
        assert!((Grey::of(&image).gain() - 255.0).abs() < 10.0);
    }

    #[test]
    fn missing_pixels_are_filled_and_remembered() {
        let image = Image::new(5, 1, 1, vec![f32::NAN, 1.0, 2.0, 3.0, 2.0]).unwrap();
        let grey = Grey::of(&image);
        assert_eq!([0, 1, 3].map(|x| grey.level(x, 0)), [127.5, 0.0, 255.0]);
        assert!(!grey.holds_data_around([1.0, 0.0], 1.0));
        assert!(grey.holds_data_around([3.0, 0.0], 2.0));
    }

    #[test]
    fn a_nearly_flat_image_takes_its_extremes() {
        assert_eq!(typical_range(1_000_000, |index| Some(if index == 5 { 9.0 } else { 1.0 })), [1.0, 9.0]);
        assert_eq!(typical_range(10, |_| None), [0.0, 0.0]);
    }
}
