//! Tie points by direction and inverse distance from their *anchor*, the projection centre of their first observation.
//!
//! Pixels are nearly linear in those, however far the point is (Civera, Davison and Montiel, 2008). The inverse distance
//! may pass through zero. Otherwise a point whose rays diverge would pull at the block in every step, and never arrive.

use bytemuck::{Pod, Zeroable};
use nalgebra::Vector3;
use rayon::prelude::*;
use tiepoint_core::quantile;
use tiepoint_scene::{PosedImage, SparseModel};

const MIN_POINTS_PER_TASK: usize = 4096;
/// The typical inverse distance is the median of about so many.
const SAMPLES: usize = 256;
/// A point at or beyond infinity is handed back at so many typical distances.
const MAX_RELATIVE_DISTANCE: f64 = 1e6;

/// Mirrors `Point` in `track.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Point {
    /// A unit vector along the world's axes; NaN for a point that has no anchor, or lies on it.
    pub direction: Vector3<f64>,
    pub inverse_distance: f64,
}

/// The points of a `model`.
pub fn anchored(model: &SparseModel) -> Vec<Point> {
    let centres: Vec<_> = model.images.iter().map(PosedImage::centre).collect();
    let anchored = |(index, position): (usize, &Vector3<f64>)| {
        let offset = model.tracks[index]
            .first()
            .map_or(Vector3::zeros(), |first| position - centres[first.image as usize]);
        let inverse_distance = offset.norm().recip();
        Point { direction: offset * inverse_distance, inverse_distance }
    };
    model.points.par_iter().enumerate().with_min_len(MIN_POINTS_PER_TASK).map(anchored).collect()
}

/// The unit in which a step changes an inverse distance, so that damping means the same at any scale.
pub fn typical_inverse_distance(points: &[Point]) -> f64 {
    let sample = points.iter().step_by(1 + points.len() / SAMPLES).map(|point| point.inverse_distance);
    quantile(sample.filter(|own| own.is_finite()), 0.5).unwrap_or(1.0)
}

/// Gives the `points` back to a `model`, which has its new poses already.
pub fn place(points: &[Point], model: &mut SparseModel) {
    let centres: Vec<_> = model.images.iter().map(PosedImage::centre).collect();
    let least = typical_inverse_distance(points).abs() / MAX_RELATIVE_DISTANCE;
    let all = model.points.par_iter_mut().zip(points).enumerate().with_min_len(MIN_POINTS_PER_TASK);
    all.filter(|(_, (_, point))| point.direction.sum().is_finite()).for_each(|(index, (position, point))| {
        let anchor = centres[model.tracks[index][0].image as usize];
        *position = anchor + point.direction / point.inverse_distance.max(least);
    });
}
