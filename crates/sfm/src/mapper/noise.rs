//! How good the observations of an adjusted model are, judged by its residuals.
//!
//! Residuals are seldom independent. A rolling shutter, or a lens that no model fits, moves all keypoints in one part of a
//! photo alike, and a thousand of them then say no more than a few dozen would. Weighed as independent, they would
//! overrule every prior, and a flight that looks straight down would find its focal length 15% off.

use std::f64::consts::SQRT_2;

use nalgebra::Vector2;
use rayon::prelude::*;
use tiepoint_core::quantile;
use tiepoint_scene::{Observation, SparseModel};

use super::tracks::cell;

/// The median length of a normal residual in two dimensions, and of the one along a line that a track of two leaves.
const MEDIAN_LENGTH: f64 = 1.177;
const MEDIAN_LENGTH_OF_TWO: f64 = 0.674 * SQRT_2;
/// The median is taken over about this many observations.
const SAMPLE: usize = 16_000;
const MIN_PIXELS: f64 = 0.02;
/// Residuals are summed in so many cells along each side of a photo. A longer one than so many standard deviations is shortened.
const GRID: usize = 4;
const MAX_DEVIATIONS: f64 = 2.5;

/// The errors of the observations whose own deviation is 1.
#[derive(Clone, Copy, Debug)]
pub struct Noise {
    /// Their standard deviation along x or y.
    pub pixels: f64,
    /// So many of them are worth one that is independent. Statisticians call it the design effect. It is at least 1.
    pub dependence: f64,
}

impl Noise {
    /// Of a `model` that has points.
    pub fn of(model: &SparseModel) -> Self {
        let of_point = |point: usize| {
            let (position, track) = (&model.points[point], &model.tracks[point]);
            track.iter().filter_map(move |own| {
                let residual = model.project(own.image as usize, position)? - own.position();
                Some((own, track.len(), (residual / f64::from(own.deviation)).cast::<f32>()))
            })
        };
        let residuals: Vec<(&Observation, usize, Vector2<f32>)> =
            (0..model.points.len()).into_par_iter().flat_map_iter(of_point).collect();
        let estimates =
            residuals.iter().step_by(residuals.len() / SAMPLE + 1).map(|&(_, views, residual)| {
                let median = if views == 2 { MEDIAN_LENGTH_OF_TWO } else { MEDIAN_LENGTH };
                // The point's three coordinates take up part of the noise.
                f64::from(residual.norm()) / median / (1.0 - 1.5 / views as f64).sqrt()
            });
        let pixels = quantile(estimates, 0.5).unwrap_or(0.0).max(MIN_PIXELS);
        let (mut sums, mut squares) =
            (vec![Vector2::zeros(); model.images.len() * GRID * GRID], f64::MIN_POSITIVE);
        for (own, _, residual) in residuals {
            let (image, residual) =
                (own.image as usize, residual.cast::<f64>().cap_magnitude(MAX_DEVIATIONS * pixels));
            sums[image * GRID * GRID + cell(own.pixel, model.camera_of(image).size(), GRID)] += residual;
            squares += residual.norm_squared();
        }
        Self { pixels, dependence: (sums.iter().map(Vector2::norm_squared).sum::<f64>() / squares).max(1.0) }
    }
}
