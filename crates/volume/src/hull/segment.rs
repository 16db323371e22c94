//! Silhouettes from masks, and from photos on a plain background.

use tiepoint_core::{Error, Result};
use tiepoint_image::{Image, Sample, SampleType, with_samples};

use super::silhouette::{Silhouette, rim};

/// A mask's pixels lie mostly within this share of its least or its greatest value.
const NEAR_A_LEVEL: f32 = 0.15;
/// Holes and specks of less than one part in this many of the object are noise.
const NOISE_SHARE: usize = 200;
/// A crack is closed if half its width is less than one part in this many of the object's.
const CRACK_SHARE: usize = 50;
/// Opacity makes the mask if one pixel in this many is clear.
const RAREST_CLEAR: usize = 100;
/// Whole values up to this are the labels of objects.
const MOST_LABELS: f32 = 16.0;
const BINS: usize = 256;

/// How far from the background a pixel of the object is.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Threshold {
    /// Found for each photo: a third of the level of Otsu, or up to half if the rim is noisy, so that the object keeps its shaded side.
    Auto,
    /// This share of the whole range of values, above 0 and below 1.
    Share(f64),
}

impl Threshold {
    /// Fails on a share that is out of its range.
    pub fn validate(self) -> Result<()> {
        let Self::Share(share) = self else { return Ok(()) };
        Error::require(
            share > 0.0 && share < 1.0,
            "threshold",
            share,
            "above 0 and below 1, a share of full brightness",
        )
    }
}

fn single<T: Sample>(sample: T) -> f32 {
    Some(sample.into() as f32).filter(|value| value.is_finite()).unwrap_or(0.0)
}

/// For each pixel, the greatest of `value(band, sample)` over `bands`.
fn greatest(image: &Image, bands: std::ops::Range<usize>, value: impl Fn(usize, f32) -> f32) -> Vec<f32> {
    with_samples!(image.samples(), samples => {
        let pixels = samples.chunks(image.bands());
        pixels.map(|pixel| bands.clone().map(|band| value(band, single(pixel[band]))).fold(f32::MIN, f32::max)).collect()
    })
}

fn extremes(values: &[f32]) -> [f32; 2] {
    values.iter().fold([f32::MAX, f32::MIN], |[least, most], &value| [least.min(value), most.max(value)])
}

impl Silhouette {
    /// Of a mask: the opaque pixels if some are clear, else the bright ones, in whatever two levels it has, or
    /// those with a small label.
    /// Fails on an image of many levels, which is no mask.
    pub fn of_mask(image: &Image) -> Result<Self> {
        let (width, height, colours) = (image.width(), image.height(), image.value_bands());
        let opacity =
            (colours < image.bands()).then(|| greatest(image, colours..colours + 1, |_, value| value));
        let opacity = opacity.filter(|values| {
            let least = extremes(values)[0];
            (values.len() / RAREST_CLEAR..values.len())
                .contains(&values.iter().filter(|&&value| value == least).count())
        });
        let values = opacity.unwrap_or_else(|| greatest(image, 0..colours, |_, value| value));
        let [least, most] = extremes(&values);
        if most <= MOST_LABELS && values.iter().all(|value| value.fract() == 0.0) {
            return Self::new(width, height, |x, y| values[y * width + x] > 0.0);
        }
        let above =
            |share: f32| values.iter().filter(|&&value| value > least + share * (most - least)).count();
        if above(NEAR_A_LEVEL) > 2 * above(1.0 - NEAR_A_LEVEL) {
            let problem = "it has many levels, so it is no mask; for a photo on a plain background, use --threshold auto";
            return Err(Error::InvalidInput(problem.into()));
        }
        let level = if least == most { 0.0 } else { least.midpoint(most) };
        Self::new(width, height, |x, y| values[y * width + x] > level)
    }

    /// Of a photo on a plain background of any colour, which is taken from its rim. The object is what differs from
    /// that by more than `threshold` in some band, less small specks, and with cracks and small holes filled.
    pub fn of_photo(image: &Image, threshold: Threshold) -> Result<Self> {
        threshold.validate()?;
        let (size @ [width, height], colours) = ([image.width(), image.height()], 0..image.value_bands());
        Self::check_size(size)?;
        let median = |band: usize| {
            let mut values: Vec<_> = with_samples!(image.samples(), samples => {
                rim(size).map(|[x, y]| single(samples[(y * width + x) * image.bands() + band])).collect()
            });
            *values.select_nth_unstable_by(width + height, f32::total_cmp).1
        };
        let background: Vec<_> = colours.clone().map(median).collect();
        let distances = greatest(image, colours, |band, value| (value - background[band]).abs());
        let level = match (threshold, image.sample_type()) {
            (Threshold::Auto, _) => {
                let mut noise: Vec<_> = rim(size).map(|[x, y]| distances[y * width + x]).collect();
                let (rank, otsu) = (noise.len() * 9 / 10, otsu(&distances));
                (4.0 * *noise.select_nth_unstable_by(rank, f32::total_cmp).1).max(otsu / 3.0).min(otsu / 2.0)
            }
            (Threshold::Share(share), SampleType::U8) => share as f32 * f32::from(u8::MAX),
            (Threshold::Share(share), SampleType::U16) => share as f32 * f32::from(u16::MAX),
            (Threshold::Share(share), _) => share as f32 * extremes(&distances)[1],
        };
        let mut object: Vec<_> = distances.into_iter().map(|distance| distance > level).collect();
        // Shadows leave cracks in the object, and each would carve a slit through the whole hull.
        let area = object.iter().filter(|&&object| object).count();
        flip_small_regions(&mut object, width, true, area / NOISE_SHARE);
        [true, false].into_iter().for_each(|kind| grow(&mut object, width, kind, area.isqrt() / CRACK_SHARE));
        flip_small_regions(&mut object, width, false, area / NOISE_SHARE);
        Self::new(width, height, |x, y| object[y * width + x])
    }
}

/// The level that best parts values from zero up in two classes (Otsu 1979).
fn otsu(values: &[f32]) -> f32 {
    let (step, mut counts) = (extremes(values)[1] / (BINS - 1) as f32, [0.0; BINS]);
    values.iter().for_each(|value| counts[(value / step) as usize % BINS] += 1.0);
    let (all, sum) = (values.len() as f64, (0..BINS).map(|bin| bin as f64 * counts[bin]).sum::<f64>());
    let (mut below, mut sum_below) = (0.0, 0.0);
    let spreads = (0..BINS - 1).map(|bin| {
        (below, sum_below) = (below + counts[bin], sum_below + bin as f64 * counts[bin]);
        ((sum * below - sum_below * all).powi(2) / (below * (all - below)).max(1.0), bin)
    });
    // Across empty bins the spread stays the same.
    let spreads: Vec<_> = spreads.collect();
    let most = spreads.iter().map(|spread| spread.0).fold(0.0, f64::max);
    let best = || spreads.iter().filter(|spread| spread.0 == most).map(|spread| spread.1 + 1);
    best().sum::<usize>() as f32 / best().count() as f32 * step
}

/// Gives `kind` to each pixel that has one of it within `reach` along both axes.
fn grow(pixels: &mut [bool], width: usize, kind: bool, reach: usize) {
    let pass = |pixel: &mut bool, left: &mut usize| {
        *left = if *pixel == kind { reach + 1 } else { left.saturating_sub(1) };
        *pixel = (*left > 0) == kind;
    };
    for row in pixels.chunks_mut(width) {
        let (mut rightwards, mut leftwards) = (0, 0);
        row.iter_mut().for_each(|pixel| pass(pixel, &mut rightwards));
        row.iter_mut().rev().for_each(|pixel| pass(pixel, &mut leftwards));
    }
    let pass_row = |mut left: Vec<usize>, row: &mut [bool]| {
        row.iter_mut().zip(&mut left).for_each(|(pixel, left)| pass(pixel, left));
        left
    };
    pixels.chunks_mut(width).fold(vec![0; width], pass_row);
    pixels.chunks_mut(width).rev().fold(vec![0; width], pass_row);
}

/// Flips each connected region of `kind` that has fewer than `least` pixels.
fn flip_small_regions(pixels: &mut [bool], width: usize, kind: bool, least: usize) {
    let (mut seen, mut region) = (vec![false; pixels.len()], Vec::<u32>::new());
    for seed in 0..pixels.len() {
        if seen[seed] || pixels[seed] != kind {
            continue;
        }
        seen[seed] = true;
        region.clear();
        region.push(seed as u32);
        let mut next = 0;
        while let Some(&at) = region.get(next) {
            let (at, x) = (at as usize, at as usize % width);
            let around = [
                (x > 0).then(|| at - 1),
                (x + 1 < width).then_some(at + 1),
                at.checked_sub(width),
                Some(at + width),
            ];
            for other in around.into_iter().flatten() {
                if pixels.get(other) == Some(&kind) && !std::mem::replace(&mut seen[other], true) {
                    region.push(other as u32);
                }
            }
            next += 1;
        }
        if region.len() < least {
            region.iter().for_each(|&at| pixels[at as usize] = !kind);
        }
    }
}
