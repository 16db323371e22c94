//! From a pixel's value to the sum of the specimen along its ray.

use rayon::prelude::*;
use tiepoint_core::{Error, Result};
use tiepoint_image::histogram::ranked;
use tiepoint_image::tiling::Rect;
use tiepoint_image::{SampleType, Source, with_samples};

use super::{Background, SirtOptions, TiltSeries};

/// Each tilt is looked at in this many strips, of as many rows.
const STRIPS: usize = 8;
/// Columns of a strip that are averaged, so that noise does not pass for the background.
const RUN: usize = 8;
/// The background is taken to fill at least one part in this many.
const RAREST_BACKGROUND: usize = 20;
/// A level that changes by this factor among the tilts may be a slab of matter, which thickens as it is tilted.
const STEADY: f32 = 1.25;
/// The least share of the beam that is believed.
const DARKEST: f32 = 1e-4;

/// The values of `window`, with NaN where there is none.
pub(super) fn read_values(tilt: &dyn Source, window: Rect) -> Result<Vec<f32>> {
    let image = tilt.read(window)?;
    let mut values: Vec<f32> = with_samples!(image.samples(), samples => {
        samples.iter().step_by(image.bands()).map(|&sample| Into::<f64>::into(sample) as f32).collect()
    });
    values.iter_mut().for_each(|value| *value = if value.is_finite() { *value } else { f32::NAN });
    // Finding the valid pixels takes longer than all the rest, and most stacks mark none.
    if image.nodata.is_some() || image.mask().is_some() || image.value_bands() < image.bands() {
        for (value, valid) in values.iter_mut().zip(image.validity().unwrap_or_default()) {
            *value = if valid { *value } else { f32::NAN };
        }
    }
    Ok(values)
}

/// The low end, the mean and the high end of a tilt's values.
fn survey(tilt: &dyn Source) -> Result<Option<[f64; 3]>> {
    let [width, height] = tilt.header().size;
    let mut runs = Vec::new();
    for strip in 0..STRIPS {
        let [top, bottom] = [strip, strip + 1].map(|strip| strip * height / STRIPS);
        let rows = STRIPS.min(bottom - top);
        if rows == 0 {
            continue;
        }
        let top = (top + bottom - rows) / 2;
        let values = read_values(tilt, Rect { start: [0, top], end: [width, top + rows] })?;
        let mean = |left: usize| {
            let block = values
                .chunks(width)
                .flat_map(|row| row[left..].iter().take(RUN))
                .filter(|value| !value.is_nan());
            block.clone().copied().map(f64::from).sum::<f64>() / block.count() as f64
        };
        runs.extend((0..width).step_by(RUN).map(mean).filter(|mean| mean.is_finite()));
    }
    Ok(runs.len().checked_sub(1).map(|last| {
        let [low, high] = ranked(&runs, [last / RAREST_BACKGROUND, last - last / RAREST_BACKGROUND]);
        [low, runs.iter().sum::<f64>() / runs.len() as f64, high]
    }))
}

#[derive(Clone, Copy)]
enum Law {
    /// The specimen adds to the background.
    Adds,
    /// It takes a share of the beam (Beer and Lambert). A pixel that gets none has this value.
    Absorbs(f32),
    /// It is dark, in values whose zero has been lost.
    Subtracts,
}

pub(super) struct Levels {
    law: Law,
    /// For each tilt.
    backgrounds: Vec<f32>,
    /// For each tilt, a high level that was taken for matter, and may be the background.
    doubtful: Option<Vec<f32>>,
    pub warning: Option<String>,
}

impl Levels {
    pub fn of(series: &TiltSeries, options: &SirtOptions) -> Result<Self> {
        let surveys: Vec<_> = series.tilts.par_iter().map(|tilt| survey(&**tilt)).collect::<Result<_>>()?;
        let known = || surveys.iter().flatten();
        let typical =
            [0, 1, 2].map(|part| known().map(|survey| survey[part]).sum::<f64>() / known().count() as f64);
        let [low, mean, _] = typical;
        if mean.is_nan() {
            return Err(Error::InvalidInput("the tilts hold no data: their pixels are NaN or nodata".into()));
        }
        let lowest = known().map(|survey| survey[0]).fold(f64::MAX, f64::min);
        // Microscopes store unsigned counts in signed 16 bits, less 32768.
        let shifted = lowest < 0.0 && series.tilts[0].header().sample_type == SampleType::I16;
        let law = match options.bright_field {
            false => Law::Adds,
            true if shifted => Law::Absorbs(i16::MIN.into()),
            true if lowest >= 0.0 => Law::Absorbs(0.0),
            true => Law::Subtracts,
        };
        let end = if options.bright_field { 2 } else { 0 };
        let measured = || surveys.iter().map(|survey| survey.unwrap_or(typical)[end] as f32).collect();
        let all = |value: f64| vec![value as f32; surveys.len()];
        let mut doubtful = None;
        let (backgrounds, warning) = match options.background {
            Background::Value(value) => (all(value), None),
            Background::Zero if !options.bright_field && mean < 0.0 && options.floor() == 0.0 => {
                let warning = format!(
                    "the tilts' mean is negative, so a measured background of about {low:.4} was taken off; \
                     --background sets another, and --allow-negative takes the values as they are"
                );
                (measured(), Some(warning))
            }
            Background::Zero if !options.bright_field => {
                let warning = format!(
                    "hardly a pixel is below {low:.4}, and that level was taken for matter; if it is the background, \
                     use --background auto, or --bright-field if the specimen is dark"
                );
                doubtful = (low > mean / 2.0 && mean > 0.0).then(measured);
                (all(0.0), doubtful.is_some().then_some(warning))
            }
            _ => (measured(), None),
        };
        if let (Law::Absorbs(zero), Background::Value(value)) = (law, options.background) {
            Error::require(
                value > zero.into(),
                "background",
                value,
                &format!("above {zero} in bright-field data"),
            )?;
        }
        Ok(Self { law, backgrounds, doubtful, warning })
    }

    /// Decides whether a high level is matter, now that the specimen is known to stand free on the level `around`.
    pub fn settle_background(&mut self, around: f64) {
        let is_steady = |levels: &Vec<f32>| {
            let [least, most] =
                [f32::min, f32::max].map(|extreme| levels.iter().copied().fold(f32::NAN, extreme));
            most < STEADY * least
        };
        let Some(levels) = self.doubtful.take().filter(is_steady) else { return };
        let low = levels.iter().map(|&level| f64::from(level)).sum::<f64>() / levels.len() as f64;
        // Otherwise the specimen nearly fills the frame, and the low values are its own.
        let is_background = around > low / 2.0;
        self.warning = is_background.then(|| {
            format!("the specimen stands on a level of about {low:.4}, which was taken off; --background sets another")
        });
        if is_background {
            self.backgrounds = levels;
        }
    }

    /// The mean of the tilts' backgrounds.
    pub fn background(&self) -> f64 {
        self.backgrounds.iter().map(|&level| f64::from(level)).sum::<f64>() / self.backgrounds.len() as f64
    }

    /// Turns values of tilt `index` into sums along rays.
    pub fn apply(&self, index: usize, values: &mut [f32]) {
        let background = self.backgrounds[index];
        for value in values {
            *value = match self.law {
                Law::Adds => *value - background,
                Law::Subtracts => background - *value,
                // Padding, or a dead pixel.
                Law::Absorbs(zero) if *value <= zero => f32::NAN,
                Law::Absorbs(zero) => {
                    -((*value - zero) / (background - zero)).clamp(DARKEST, DARKEST.recip()).ln()
                }
            };
        }
    }
}
