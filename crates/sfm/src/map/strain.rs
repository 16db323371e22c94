//! How far the constraints have bent a block against its tie points.
//!
//! Weights are estimates. Where they are wrong, a few coarse positions could trade a sharp model for a fit to themselves.

use rayon::prelude::*;
use tiepoint_scene::SparseModel;
use tiepoint_solve::Loss;

use crate::adjust::Adjustment;

/// The mean error of the tie points may rise by this factor, and by so many pixels more.
const MAX_RISE: f64 = 1.1;
const MAX_RISE_PIXELS: f64 = 0.02;
/// A greater error than so many pixels counts as this.
const MAX_ERROR: f64 = 20.0;
/// About so many points stand for all.
const SAMPLE: usize = 20_000;
/// Each stiffening divides the standard deviation of the tie points by this.
const STIFFENING: f64 = 8.0;

/// The mean reprojection error of a `model`, in pixels.
pub fn mean_error(model: &SparseModel) -> f64 {
    let of_point = |point: usize| {
        model.tracks[point]
            .iter()
            .map(move |own| model.reprojection_error(&model.points[point], own).min(MAX_ERROR))
    };
    let sample = (0..model.points.len()).into_par_iter().step_by(model.points.len() / SAMPLE + 1);
    let errors: Vec<f64> = sample.flat_map_iter(of_point).collect();
    errors.iter().sum::<f64>() / errors.len().max(1) as f64
}

/// Whether a `model` fits its tie points clearly worse than the free network did, which had that `free_error`.
pub fn is_strained(model: &SparseModel, free_error: f64) -> bool {
    mean_error(model) > MAX_RISE * free_error + MAX_RISE_PIXELS
}

/// With tie points that weigh more against the constraints, and the same loss in pixels.
pub fn stiffened(adjustment: &Adjustment) -> Adjustment {
    let loss = match adjustment.loss {
        Loss::Cauchy(scale) => Loss::Cauchy(scale * STIFFENING),
        Loss::GemanMcClure(scale) => Loss::GemanMcClure(scale * STIFFENING),
    };
    Adjustment { pixel_deviation: adjustment.pixel_deviation / STIFFENING, loss, ..adjustment.clone() }
}
