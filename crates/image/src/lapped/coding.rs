//! What rounding the coefficients saves, and what it costs.

use std::collections::HashMap;

use rayon::prelude::*;
use tiepoint_core::{Context, Error, Result};

use super::{Lapped, LappedOptions};
use crate::planar::{floats, is_missing};
use crate::tiled::{TileFilter, Tiled};
use crate::tiling::Rect;
use crate::{Image, SampleType, Source};

/// The image is taken in windows of about this many samples, at any memory budget, so that the sums round alike.
const WINDOW_SAMPLES: usize = 1 << 21;
/// Levels up to this far from 0 are counted in an array.
const NEAR: usize = 127;
const MOST_FAR_LEVELS: usize = 1 << 23;

/// An image after its coefficients are rounded.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Coding {
    /// Bits for each sample: the mean, over the bands and the places in a block, of the entropy of the rounded values.
    pub entropy_bits: f64,
    /// The peak signal-to-noise ratio of the inverse, in dB; infinite if nothing changed. An image of integers is
    /// rounded first, and one of 8 bits clipped.
    pub psnr_db: f64,
    /// The peak of that ratio: 255 for 8-bit data, else the width of the data's range.
    pub peak: f64,
}

/// How often each level comes up, at one place in the blocks of one band.
#[derive(Clone)]
struct Levels {
    near: [u64; 2 * NEAR + 1],
    far: HashMap<i64, u64>,
}

impl Levels {
    fn add(&mut self, level: f32) {
        if level.abs() <= NEAR as f32 {
            self.near[(level + NEAR as f32 + 0.5) as usize] += 1;
        } else if level.is_finite() {
            *self.far.entry(level.round() as i64).or_default() += 1;
        }
    }

    fn entropy(&self) -> f64 {
        let mut counts: Vec<u64> =
            self.near.iter().chain(self.far.values()).copied().filter(|&count| count > 0).collect();
        counts.sort();
        let total = counts.iter().sum::<u64>() as f64;
        counts.into_iter().map(|count| count as f64 / total * (total / count as f64).log2()).sum()
    }
}

/// The squared errors so far, their number, and the extremes of the image.
#[derive(Clone, Copy)]
struct Errors([f64; 4]);

impl Errors {
    const NONE: Self = Self([0.0, 0.0, f64::INFINITY, f64::NEG_INFINITY]);

    fn join(self, Self(other): Self) -> Self {
        let Self(own) = self;
        Self([own[0] + other[0], own[1] + other[1], own[2].min(other[2]), own[3].max(other[3])])
    }

    fn between(image: &Image, decoded: &Image) -> Self {
        let sample_type = image.sample_type();
        let stored = |value: f32| match sample_type {
            SampleType::U8 => value.round_ties_even().clamp(0.0, 255.0),
            SampleType::F32 | SampleType::F64 => value,
            _ => value.round_ties_even(),
        };
        let of_sample = |(&truth, &value): (&f32, &f32)| {
            let error = f64::from(stored(value) - truth).powi(2);
            let [error, count] = if error.is_finite() { [error, 1.0] } else { [0.0; 2] };
            (!is_missing(truth)).then_some(Self([error, count, truth.into(), truth.into()]))
        };
        let (truth, decoded) = (floats(image), floats(decoded));
        let runs = truth.par_chunks(1 << 15).zip(decoded.par_chunks(1 << 15));
        let sums: Vec<_> =
            runs.map(|(a, b)| a.iter().zip(b).filter_map(of_sample).fold(Self::NONE, Self::join)).collect();
        sums.into_iter().fold(Self::NONE, Self::join)
    }
}

/// Rounds the coefficients of `source` with the options' step, and compares their inverse with it.
///
/// Samples that a gap in the data reaches take no part.
pub fn lapped_coding(context: &Context, source: &dyn Source, options: &LappedOptions) -> Result<Coding> {
    let step =
        options.step.ok_or_else(|| Error::InvalidOption("coding needs a step to round with".into()))?;
    let (header, block) = (source.header(), options.block);
    let coefficients = Tiled::new(context, Lapped::forward(source, options)?);
    let inverse = Lapped::inverse(&coefficients, Some(header.size), options)?;
    let side = (WINDOW_SAMPLES / header.bands).isqrt().max(1).next_multiple_of(16);
    let windows: Vec<Rect> = header.rect().cut([side; 2]).collect();
    let mut levels = vec![Levels { near: [0; _], far: HashMap::new() }; header.bands * block * block];
    let mut errors = Errors::NONE;
    for (done, &window) in windows.iter().enumerate() {
        context.step("coding", done, windows.len())?;
        context.install(|| {
            let rounded = inverse.input(context, window)?;
            let own = window.aligned([block; 2], inverse.header.size).within(inverse.extent(window));
            tally(&mut levels, &rounded.read(own)?, block, step as f32);
            errors = errors.join(Errors::between(
                &source.read(window)?,
                &inverse.apply(context.lead(), &rounded, window)?,
            ));
            let few = levels.iter().map(|levels| levels.far.len()).sum::<usize>() <= MOST_FAR_LEVELS;
            Error::require(few, "step", step, "larger, so that fewer than 2^23 levels come up")
        })?;
    }
    let Errors([squares, count, least, greatest]) = errors;
    if count == 0.0 {
        return Err(Error::InvalidInput(
            "no block has finite coefficients: gaps in the data reach them all, or the step is far too small"
                .into(),
        ));
    }
    let peak = if header.sample_type.bytes() == 1 {
        255.0
    } else if greatest > least {
        greatest - least
    } else {
        greatest.abs().max(1.0)
    };
    let psnr_db = if squares > 0.0 { 10.0 * (peak * peak * count / squares).log10() } else { f64::INFINITY };
    Ok(Coding {
        entropy_bits: levels.iter().map(Levels::entropy).sum::<f64>() / levels.len() as f64,
        psnr_db,
        peak,
    })
}

fn tally(levels: &mut [Levels], coefficients: &Image, block: usize, step: f32) {
    let (values, width) = (floats(coefficients), coefficients.width());
    let planes: Vec<&[f32]> = values.chunks(width * coefficients.height()).collect();
    levels.par_chunks_mut(block).enumerate().for_each(|(index, levels)| {
        for row in planes[index / block].chunks(width).skip(index % block).step_by(block) {
            for values in row.chunks(block) {
                levels.iter_mut().zip(values).for_each(|(levels, value)| levels.add(value / step));
            }
        }
    });
}

/// The block that `coefficients` were made with, if the places of their DC values show it plainly.
pub fn apparent_block(coefficients: &dyn Source) -> Result<Option<usize>> {
    let size = coefficients.header().size;
    if size.iter().any(|&side| side < 64) {
        return Ok(None);
    }
    let start = size.map(|side| side.saturating_sub(512) / 32 * 16);
    let window =
        coefficients.read(Rect { start, end: [0, 1].map(|axis| size[axis].min(start[axis] + 512)) })?;
    let values = floats(&window);
    let magnitude = |offset: usize| {
        let rows = values.chunks(window.width()).take(window.height()).skip(offset).step_by(16);
        let finite = rows.flat_map(|row| row[offset..].iter().step_by(16)).filter(|value| value.is_finite());
        finite.map(|value| f64::from(value.abs())).sum::<f64>()
    };
    // The DC values are alike, and far above the others.
    let [first, fourth, eighth] = [1, 4, 8].map(|offset| magnitude(offset) / magnitude(0));
    Ok((first < 0.25).then_some(if fourth > 0.5 {
        4
    } else if eighth > 0.5 {
        8
    } else {
        16
    }))
}
