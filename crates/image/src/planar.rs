//! Pixels taken apart into their bands, and put together again.

use std::borrow::Cow;

use bytemuck::Pod;
use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use crate::{Image, Sample, Samples, is_nodata, nodata_as, with_samples};

/// Magnitudes from here on are what files put for missing data. Sums of them would overflow.
const FILL_VALUE: f32 = 1e30;
/// A task's samples stay in the cache while each of their bands is visited.
const SAMPLES_PER_TASK: usize = 1 << 15;

/// What `convert` makes of interleaved `values`, one band after the other.
pub(crate) fn split<T: Sample, U: Pod + Send>(
    values: &[T],
    bands: usize,
    convert: impl Fn(T) -> U + Sync,
) -> Vec<U> {
    let (pixels, run) = (values.len() / bands, SAMPLES_PER_TASK.div_ceil(bands).max(64));
    let mut planes: Vec<U> = bytemuck::zeroed_vec(values.len());
    let mut runs: Vec<_> = planes.chunks_mut(pixels).map(|plane| plane.chunks_mut(run)).collect();
    let tasks: Vec<(_, Vec<_>)> = values
        .chunks(run * bands)
        .map(|part| (part, runs.iter_mut().flat_map(Iterator::next).collect()))
        .collect();
    tasks.into_par_iter().for_each(|(part, targets)| {
        for (band, target) in targets.into_iter().enumerate() {
            dispatch!(Level::new(), _simd => match bands {
                1 => pick(part, 1, 0, target, &convert),
                3 => pick(part, 3, band, target, &convert),
                _ => pick(part, bands, band, target, &convert),
            });
        }
    });
    planes
}

#[inline(always)]
fn pick<T: Copy, U>(values: &[T], bands: usize, band: usize, target: &mut [U], convert: impl Fn(T) -> U) {
    target
        .iter_mut()
        .zip(values.chunks_exact(bands))
        .for_each(|(value, pixel)| *value = convert(pixel[band]));
}

/// The bands of `image` as floats, one after the other. NaN stands for what is masked or nodata, except in opacity.
pub(crate) fn floats(image: &Image) -> Cow<'_, [f32]> {
    fn convert<T: Sample>(values: &[T], image: &Image) -> Vec<f32> {
        let (pixels, bands) = (image.width() * image.height(), image.bands());
        if image.mask().is_none() && image.value_bands() == bands {
            return match nodata_as::<T>(image.nodata) {
                None => split(values, bands, |value| value.into() as f32),
                nodata => split(values, bands, |value| {
                    if is_nodata(value, nodata) { f32::NAN } else { value.into() as f32 }
                }),
            };
        }
        let mut planes = split(values, bands, |value| value.into() as f32);
        for (band, plane) in planes.chunks_mut(pixels).take(image.value_bands()).enumerate() {
            hide(plane, image.unmasked(band));
        }
        planes
    }
    let is_plain = image.bands() == 1 && image.mask().is_none() && image.nodata.is_none_or(f64::is_nan);
    match image.samples() {
        Samples::F32(values) if is_plain => values.into(),
        samples => with_samples!(samples, values => convert(values, image).into()),
    }
}

/// Puts NaN into each of `values` that is not `valid`.
pub(crate) fn hide(values: &mut [f32], valid: Option<Vec<bool>>) {
    for (value, valid) in values.iter_mut().zip(valid.unwrap_or_default()) {
        *value = if valid { *value } else { f32::NAN };
    }
}

/// Puts NaN into the other bands of each transparent pixel, in the [`floats`] of `image`.
pub(crate) fn hide_transparent(planes: &mut Cow<[f32]>, image: &Image) {
    let pixels = image.width() * image.height();
    if image.value_bands() < image.bands() {
        let (bands, opacity) = planes.to_mut().split_at_mut(image.value_bands() * pixels);
        for band in bands.chunks_mut(pixels) {
            let pixels = band.par_iter_mut().zip(&*opacity).with_min_len(SAMPLES_PER_TASK);
            pixels
                .filter(|(_, opacity)| opacity.is_nan() || **opacity <= 0.0)
                .for_each(|(value, _)| *value = f32::NAN);
        }
    }
}

/// What `convert` makes of `planes`, which are of one length, with the bands of each pixel side by side.
pub(crate) fn join<T: Sample>(planes: &[Vec<f32>], convert: impl Fn(f32) -> T + Sync) -> Vec<T> {
    let (bands, run) = (planes.len(), SAMPLES_PER_TASK.div_ceil(planes.len()).max(64));
    let mut values: Vec<T> = bytemuck::zeroed_vec(bands * planes[0].len());
    values.par_chunks_mut(run * bands).enumerate().for_each(|(task, part)| {
        for (band, plane) in planes.iter().enumerate() {
            let plane = &plane[task * run..];
            dispatch!(Level::new(), _simd => match bands {
                1 => place(plane, 1, 0, part, &convert),
                _ => place(plane, bands, band, part, &convert),
            });
        }
    });
    values
}

#[inline(always)]
fn place<T>(plane: &[f32], bands: usize, band: usize, target: &mut [T], convert: impl Fn(f32) -> T) {
    target.chunks_exact_mut(bands).zip(plane).for_each(|(pixel, &value)| pixel[band] = convert(value));
}

/// As [`join`], for floats. One band is not copied.
pub(crate) fn join_floats(mut planes: Vec<Vec<f32>>) -> Vec<f32> {
    if planes.len() == 1 { planes.remove(0) } else { join(&planes, |value| value) }
}

#[inline(always)]
pub(crate) fn is_missing(value: f32) -> bool {
    value.is_nan() | (value.abs() >= FILL_VALUE)
}

/// Whether none of `values` [is missing](is_missing).
pub(crate) fn is_complete(values: &[f32]) -> bool {
    values.par_chunks(SAMPLES_PER_TASK).all(|part| {
        dispatch!(Level::new(), _simd => part.iter().fold(true, #[inline(always)] |all, value| all & !is_missing(*value)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bands_part_and_meet_again_across_tasks() {
        for bands in [1, 3, 5, 700] {
            let values: Vec<u32> = (0..210_000).collect();
            let planes = split(&values, bands, |value| value as f32);
            assert_eq!(planes[..2], [0.0, bands as f32]);
            let planes: Vec<_> = planes.chunks(values.len() / bands).map(<[f32]>::to_vec).collect();
            assert!(join(&planes, |value| value as u32) == values);
        }
    }
}
