//! Which samples hold data: by a mask band, the nodata value, opacity, and being finite.
//!
//! As in GDAL, each band has its own gaps, and a mask band takes the place of the nodata value.

use std::slice;

use rayon::prelude::*;
use tiepoint_core::{Error, Result};

use crate::{Header, Image, Sample, Samples, Source, with_samples};

const PIXELS_PER_TASK: usize = 1 << 14;
/// GDAL takes a float for nodata if their difference is below this share of their sum.
const NODATA_TOLERANCE: f64 = 2.0 * f32::EPSILON as f64;

/// What the flags of a mask band stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MaskKind {
    /// One flag for all bands of a pixel.
    PerPixel,
    /// One flag for each sample.
    PerBand,
}

/// The sample that marks missing data, unless it is outside the range of `T`.
pub fn nodata_as<T: Sample>(nodata: Option<f64>) -> Option<T> {
    // A float32 file states its nodata in decimal digits, which must be rounded as its samples were.
    if T::TYPE.is_float() {
        return nodata.map(T::nearest);
    }
    let range = T::nearest(f64::MIN).into()..=T::nearest(f64::MAX).into();
    // GDAL drops a fraction.
    nodata.filter(|value| range.contains(value)).map(|value| T::nearest(value.trunc()))
}

/// Whether GDAL takes `value` for `nodata`. Floats need only be near, since files state too few digits.
#[inline(always)]
pub fn is_nodata<T: Sample>(value: T, nodata: Option<T>) -> bool {
    let Some(nodata) = nodata.filter(|_| T::TYPE.is_float()) else { return Some(value) == nodata };
    let (value, nodata): (f64, f64) = (value.into(), nodata.into());
    let near = (value - nodata).abs() < NODATA_TOLERANCE * T::nearest(value + nodata).into().abs();
    (value == nodata) | near | (value.is_nan() & nodata.is_nan())
}

/// One pixel, with all that may mark its samples as missing.
struct Pixel<'a, T> {
    /// Without opacity.
    values: &'a [T],
    opacity: &'a [T],
    /// Empty without a mask.
    flags: &'a [bool],
    nodata: Option<T>,
}

impl<T: Sample> Pixel<'_, T> {
    #[inline(always)]
    fn value(&self, band: usize) -> T {
        self.values.get(band).copied().unwrap_or_else(|| self.opacity[0])
    }

    /// What GDAL's mask of the band says, if it is made of a mask band or of nodata.
    #[inline(always)]
    fn is_unmasked(&self, band: usize) -> bool {
        match self.flags {
            [] => !is_nodata(self.value(band), self.nodata),
            [all] => *all,
            flags => flags[band],
        }
    }

    #[inline(always)]
    fn is_visible(&self) -> bool {
        self.opacity.iter().all(|&opacity| opacity.into() > 0.0)
    }

    #[inline(always)]
    fn is_finite(&self, band: usize) -> bool {
        self.value(band).into().is_finite()
    }

    #[inline(always)]
    fn holds(&self, band: usize) -> bool {
        // A nodata value of 255 does not make opaque pixels missing.
        let is_exempt = band >= self.values.len() && self.flags.is_empty();
        self.is_visible() && self.is_finite(band) && (is_exempt || self.is_unmasked(band))
    }
}

/// `$test` of each `$pixel` of `$image`; `None` if it is true of all.
macro_rules! each_pixel {
    ($image:ident, $pixel:ident => $test:expr) => {{
        let flags = with_samples!($image.samples(), values => $image.test_pixels(values, |$pixel| $test));
        flags.contains(&false).then_some(flags)
    }};
}

impl Image {
    /// The mask band, if there is one: `true` where there is data, for each pixel or for each sample.
    ///
    /// With a mask, the nodata value marks nothing.
    pub fn mask(&self) -> Option<&[bool]> {
        self.mask.as_deref()
    }

    /// Sets or removes the [mask](Self::mask). Fails unless it has a flag for each pixel or for each sample.
    pub fn set_mask(&mut self, mask: Option<Vec<bool>>) -> Result<()> {
        let (pixels, bands) = (self.width() * self.height(), self.bands());
        match mask.as_ref().map(Vec::len) {
            Some(flags) if flags != pixels && flags != pixels * bands => Err(Error::InvalidInput(format!(
                "a mask of {flags} flags does not fit {pixels} pixels of {bands} band(s)"
            ))),
            _ => {
                self.mask = mask;
                Ok(())
            }
        }
    }

    /// For each pixel, whether it holds data; `None` if all do.
    ///
    /// A pixel holds none if it is transparent, if all its bands are masked or nodata, or if another band is not
    /// finite.
    pub fn validity(&self) -> Option<Vec<bool>> {
        self.may_have_gaps().then(|| {
            each_pixel!(self, pixel => {
                let mut unmasked = (0..pixel.values.len()).filter(|&band| pixel.is_unmasked(band));
                pixel.is_visible()
                    && unmasked.next().is_some_and(|band| pixel.is_finite(band))
                    && unmasked.all(|band| pixel.is_finite(band))
            })
        })?
    }

    /// For each pixel, whether `band` (from 0) holds data there; `None` if it does everywhere.
    ///
    /// A sample holds none if it is masked or nodata, not finite, or transparent. Panics if there is no such band.
    pub fn band_validity(&self, band: usize) -> Option<Vec<bool>> {
        assert!(band < self.bands(), "the image has no band {band}");
        self.may_have_gaps().then(|| each_pixel!(self, pixel => pixel.holds(band)))?
    }

    /// The number of pixels that hold data; see [`validity`](Self::validity).
    pub fn valid_pixels(&self) -> usize {
        let pixels = self.width() * self.height();
        self.validity().map_or(pixels, |valid| valid.iter().filter(|&&valid| valid).count())
    }

    fn may_have_gaps(&self) -> bool {
        self.sample_type().is_float() || self.is_marked() || self.value_bands() < self.bands()
    }

    fn test_pixels<T: Sample>(&self, values: &[T], test: impl Fn(Pixel<T>) -> bool + Sync) -> Vec<bool> {
        let (nodata, planes, value_bands) = (nodata_as(self.nodata), self.mask_planes(), self.value_bands());
        let mask = self.mask().unwrap_or_default();
        let (bands, mut results) = (self.bands(), vec![false; self.width() * self.height()]);
        results.par_chunks_mut(PIXELS_PER_TASK).enumerate().for_each(|(task, results)| {
            let first = task * PIXELS_PER_TASK;
            let (values, mask) = (&values[first * bands..], &mask[first * planes..]);
            // One band has loops of its own, in which every length is known and so the test is vectorised.
            let alone =
                |value, flags| test(Pixel { values: slice::from_ref(value), opacity: &[], flags, nodata });
            match (bands, value_bands, planes) {
                (1, 1, 0) => {
                    results.iter_mut().zip(values).for_each(|(result, value)| *result = alone(value, &[]))
                }
                (1, 1, 1) => {
                    for ((result, value), flag) in results.iter_mut().zip(values).zip(mask) {
                        *result = alone(value, slice::from_ref(flag));
                    }
                }
                _ => {
                    for (index, (result, samples)) in
                        results.iter_mut().zip(values.chunks_exact(bands)).enumerate()
                    {
                        let (values, opacity) = samples.split_at(value_bands);
                        *result =
                            test(Pixel { values, opacity, flags: &mask[index * planes..][..planes], nodata });
                    }
                }
            }
        });
        results
    }
}

/// For readers, writers and operations; not part of the promised API.
#[doc(hidden)]
impl Image {
    /// Whether it has a mask or a nodata value.
    pub fn is_marked(&self) -> bool {
        self.mask.is_some() || self.nodata.is_some()
    }

    /// The mask's flags for one pixel: 0, 1 or the number of bands.
    pub fn mask_planes(&self) -> usize {
        self.mask().map_or(0, |mask| mask.len() / (self.width() * self.height()))
    }

    /// For each pixel, whether all its bands hold data, as a mix of them needs; `None` if all pixels do.
    pub fn completeness(&self) -> Option<Vec<bool>> {
        self.may_have_gaps()
            .then(|| each_pixel!(self, pixel => (0..pixel.values.len()).all(|band| pixel.holds(band))))?
    }

    /// For each pixel, whether `band` is neither masked nor nodata there; `None` if that is so everywhere.
    pub fn unmasked(&self, band: usize) -> Option<Vec<bool>> {
        self.is_marked().then(|| each_pixel!(self, pixel => pixel.is_unmasked(band)))?
    }

    /// What the mask or else the nodata value says, as a mask with `planes` flags for each pixel.
    pub fn explicit_mask(&self, planes: usize) -> Vec<bool> {
        let (pixels, value_bands) = (self.width() * self.height(), self.value_bands());
        // The nodata value does not apply to opacity.
        let marked = if self.mask.is_some() { planes } else { planes.min(value_bands) };
        join_planes((0..planes).map(|band| (band < marked).then(|| self.unmasked(band))?), pixels)
    }
}

/// A mask of `pixels` from the flags of each of its planes. `None` stands for a plane without gaps.
pub fn join_planes(mut planes: impl ExactSizeIterator<Item = Option<Vec<bool>>>, pixels: usize) -> Vec<bool> {
    let count = planes.len();
    if count == 1 {
        return planes.next().flatten().unwrap_or_else(|| vec![true; pixels]);
    }
    let mut mask = vec![true; pixels * count];
    for (plane, flags) in planes.enumerate() {
        let targets = mask[plane..].iter_mut().step_by(count);
        targets.zip(flags.unwrap_or_default()).for_each(|(target, flag)| *target = flag);
    }
    mask
}

/// For readers, writers and operations; not part of the promised API.
#[doc(hidden)]
impl Header {
    /// The mask's flags for one pixel: 0, 1 or the number of bands.
    pub fn mask_planes(&self) -> usize {
        self.mask.map_or(0, |kind| if kind == MaskKind::PerBand { self.bands } else { 1 })
    }

    /// Whether there is a nodata value that a sample can have, other than NaN.
    pub fn has_numeric_nodata(&self) -> bool {
        fn is_number<T: Sample>(_: &[T], nodata: Option<f64>) -> bool {
            nodata_as::<T>(nodata).is_some_and(|value| !value.into().is_nan())
        }
        with_samples!(Samples::empty(self.sample_type), none => is_number(&none, self.nodata))
    }

    /// The header of new values in the same type. They may equal the nodata value, so they get a mask.
    pub(crate) fn of_new_values(self) -> Self {
        let kind = if self.bands > 1 { MaskKind::PerBand } else { MaskKind::PerPixel };
        let mask = self.mask.or(self.has_numeric_nodata().then_some(kind));
        Self { mask, mask_is_provisional: mask.is_some(), lapped: None, ..self }
    }

    /// The header of new `float32` values, in which NaN marks what is missing.
    pub(crate) fn of_new_floats(self) -> Self {
        let nodata = (self.nodata.is_some() || self.mask.is_some()).then_some(f64::NAN);
        let sample_type = crate::SampleType::F32;
        Self { sample_type, nodata, mask: None, mask_is_provisional: false, lapped: None, ..self }
    }
}

/// How a provisional mask compares with the nodata value, over the windows of an image.
///
/// The mask is dropped if the nodata value says the same. The nodata value is dropped if a sample with data has
/// it, since some programs would go by it and not by the mask.
#[derive(Clone, Copy, Debug, Default)]
pub struct MaskReview {
    masks_other_values: bool,
    passes_nodata: bool,
}

impl MaskReview {
    /// Of one window.
    pub fn of(image: &Image) -> Self {
        // Whether a finite sample has a flag of `flag`, which the nodata value alone would not give it.
        let differs = |flag: bool| {
            let agreeing = each_pixel!(image, pixel => (0..pixel.values.len()).all(|band| {
                pixel.is_unmasked(band) != flag
                    || is_nodata(pixel.value(band), pixel.nodata) != flag
                    || !pixel.is_finite(band)
            }));
            agreeing.is_some()
        };
        Self { masks_other_values: differs(false), passes_nodata: image.nodata.is_some() && differs(true) }
    }

    /// Of the windows of both.
    pub fn join(self, other: Self) -> Self {
        Self {
            masks_other_values: self.masks_other_values || other.masks_other_values,
            passes_nodata: self.passes_nodata || other.passes_nodata,
        }
    }

    /// Leaves `header` with the mask and the nodata value that its image needs.
    pub fn settle(self, header: &mut Header) {
        if std::mem::take(&mut header.mask_is_provisional) {
            header.mask = header.mask.filter(|_| self.masks_other_values || self.passes_nodata);
            header.nodata = header.nodata.filter(|_| !self.passes_nodata);
        }
    }

    /// As [`settle`](Self::settle), for a whole image whose mask is provisional.
    pub(crate) fn settle_whole(image: &mut Image) {
        let mut header = Header { mask_is_provisional: true, ..image.header() };
        Self::of(image).settle(&mut header);
        (image.nodata, image.mask) = (header.nodata, header.mask.and(image.mask.take()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nodata_nan_and_transparency_are_not_valid() {
        let mut image = Image::new(4, 1, 2, vec![1.0f32, 1.0, f32::NAN, 1.0, -0.1, 1.0, 5.0, 0.0]).unwrap();
        assert_eq!(image.valid_pixels(), 3);
        (image.alpha, image.nodata) = (true, Some(-0.1));
        assert_eq!(image.validity().unwrap(), [true, false, false, false]);
    }

    #[test]
    fn each_band_has_its_own_gaps_and_a_mask_overrides_nodata() {
        let mut image = Image::new(3, 1, 2, vec![0u8, 0, 0, 5, 7, 5]).unwrap();
        image.nodata = Some(0.0);
        assert_eq!(image.validity().unwrap(), [false, true, true]);
        assert_eq!(image.band_validity(0).unwrap(), [false, false, true]);
        assert_eq!(image.completeness().unwrap(), [false, false, true]);
        image.set_mask(Some(vec![true, true, false])).unwrap();
        assert_eq!(image.band_validity(0).unwrap(), [true, true, false]);
        assert!(image.set_mask(Some(vec![true; 4])).is_err());
    }

    #[test]
    fn nodata_is_compared_as_gdal_does() {
        assert!(is_nodata(f32::MIN, nodata_as(Some(-3.402823e38))));
        assert!(is_nodata(f64::from(-9999.9f32), Some(-9999.9)) && !is_nodata(-9999.8, Some(-9999.9)));
        assert!(!is_nodata(1e-30f32, Some(0.0)));
        assert_eq!([1.7, -0.5, 256.0].map(|value| nodata_as::<u8>(Some(value))), [Some(1), None, None]);
    }
}
