//! The overlap under a pose, cut into squares.
//!
//! Each square has its own range of grey levels and its own joint histogram. So how one sensor's levels
//! follow the other's may change across the image, and an image of any size costs a few hundred windows.

use nalgebra::{Matrix2, Matrix3, Vector2};
use rayon::prelude::*;
use tiepoint_core::Result;
use tiepoint_image::Layer;
use tiepoint_swarm::random::uniform;

use super::information::CLASSES;
use super::pose::{affine, apply, extent, inverse, linear, zoom};
use super::scene::{Scene, Window};

/// The shifts that a patch tries along each axis, to either side, in steps.
pub const REACH: usize = 8;
/// The least and the greatest side of a patch, in steps.
const MIN_SIDE: f64 = 16.0;
const MAX_SIDE: f64 = 32.0;
/// Patches across the overlap, as far as their sides allow.
const ACROSS: f64 = 6.0;
/// The overlap is probed at this many points along each axis.
const PROBES: usize = 32;
/// The share of a patch that must hold data in both images.
const MIN_FILLED: f64 = 0.6;
/// The share of a patch's values that lies beyond each end of its range.
const TAIL: f64 = 0.02;

/// The part of A's ground where both images hold data.
pub struct Overlap {
    /// Evenly spread over it.
    pub points: Vec<Vector2<f64>>,
    pub area: f64,
    extent: [Vector2<f64>; 2],
}

impl Overlap {
    pub fn of([a, b]: &[Scene; 2], pose: &Matrix3<f64>) -> Self {
        let [low, high] = extent(b.corners().map(|corner| apply(&inverse(pose), corner)));
        let (low, high) = (low.sup(&-a.reach()), high.inf(&a.reach()));
        let cell = (high - low).sup(&Vector2::zeros()) / PROBES as f64;
        let (in_a, in_b) = (a.whole(cell.min() / 4.0), b.whole(cell.min() / 4.0 * zoom(pose)));
        let holds_data = |window: &Window, point| {
            !window.raster.at(apply(&window.raster_from_ground, point).cast()).is_nan()
        };
        let probe = |index: usize| {
            low + cell.component_mul(&Vector2::new(index % PROBES, index / PROBES).cast().add_scalar(0.5))
        };
        let points: Vec<_> = (0..PROBES * PROBES)
            .map(probe)
            .filter(|&point| holds_data(&in_a, point) && holds_data(&in_b, apply(pose, point)))
            .collect();
        let [low, high] = extent(points.iter().copied());
        Self {
            area: points.len() as f64 * cell.product(),
            points,
            extent: [low - cell / 2.0, high + cell / 2.0],
        }
    }

    /// The side of the patches in steps, and their centres. No two patches overlap.
    fn layout(&self, step: f64, most: f64) -> (usize, Vec<Vector2<f64>>) {
        let side = (self.area.sqrt() / step / ACROSS).clamp(MIN_SIDE, MAX_SIDE).floor();
        let (pitch, [low, high]) = ((side * step).max((self.area / most).sqrt()), self.extent);
        // The outer patches may stick out a little.
        let counts = ((high - low) / pitch).map(|count| (count + 0.4).floor().clamp(1.0, most));
        let pitch = (high - low).component_div(&counts).sup(&Vector2::repeat(side * step));
        let first = (low + high - pitch.component_mul(&counts.add_scalar(-1.0))) / 2.0;
        let (columns, rows) = (counts.x as usize, counts.y as usize);
        let centre = |index: usize| {
            first + pitch.component_mul(&Vector2::new(index % columns, index / columns).cast())
        };
        (side as usize, (0..columns * rows).map(centre).collect())
    }
}

/// Takes grey levels to the scale of classes, from 0 to the last.
#[derive(Clone, Copy)]
pub struct Range {
    low: f32,
    pub gain: f32,
}

impl Range {
    /// `None` if the values are flat, to within rounding.
    fn of(mut values: Vec<f32>) -> Option<Self> {
        let (last, tail) = (values.len().checked_sub(1)?, (TAIL * values.len() as f64) as usize);
        let [low, high] =
            [tail, last - tail].map(|rank| *values.select_nth_unstable_by(rank, f32::total_cmp).1);
        (high - low > 1e-3).then(|| Self { low, gain: (CLASSES - 1) as f32 / (high - low) })
    }

    /// NaN stays NaN.
    #[inline(always)]
    pub fn class(self, value: f32) -> f32 {
        ((value - self.low) * self.gain).clamp(0.0, (CLASSES - 1) as f32)
    }
}

pub struct Patch<'a> {
    /// From its grid of steps to A's ground.
    pub ground_from_grid: Matrix3<f64>,
    /// A on that grid, on the scale of classes.
    pub classes: Layer<f32>,
    /// x and y on the grid, and A's class there. They lie anywhere between pixels, so no pose has an easier
    /// interpolation than another.
    pub samples: Vec<[f32; 3]>,
    /// B around it, with room for its shifts.
    pub window: Window<'a>,
    pub range: Range,
}

impl<'a> Patch<'a> {
    /// Up to about `most` of the overlap, at a spacing of `step` on A's ground, that are neither flat nor mostly empty.
    pub fn cut_from(
        scenes: &'a [Scene; 2],
        pose: &Matrix3<f64>,
        overlap: &Overlap,
        step: f64,
        most: usize,
    ) -> Result<Vec<Self>> {
        if overlap.points.is_empty() {
            return Ok(Vec::new());
        }
        let (side, centres) = overlap.layout(step, most as f64);
        let cut: Vec<_> =
            centres.into_par_iter().map(|centre| Self::cut(scenes, pose, centre, side, step)).collect();
        cut.into_iter().filter_map(Result::transpose).collect()
    }

    fn cut(
        [a, b]: &'a [Scene; 2],
        pose: &Matrix3<f64>,
        centre: Vector2<f64>,
        side: usize,
        step: f64,
    ) -> Result<Option<Self>> {
        let ground_from_grid =
            affine(Matrix2::identity() * step, centre.add_scalar(-step * (side - 1) as f64 / 2.0));
        let own = a.around(centre, 0.75 * side as f64 * step, step)?;
        let longest = linear(pose).norm();
        let window =
            b.around(apply(pose, centre), (side / 2 + REACH + 3) as f64 * step * longest, step * zoom(pose))?;
        let [mut classes, other] = [(&own, ground_from_grid), (&window, pose * ground_from_grid)]
            .map(|(window, matrix)| window.resampled(&matrix, [side; 2]));
        let shared: (Vec<f32>, Vec<f32>) = classes
            .pixels
            .iter()
            .zip(&other.pixels)
            .filter(|(a, b)| !(*a + *b).is_nan())
            .map(|(a, b)| (*a, *b))
            .unzip();
        let is_filled = shared.0.len() as f64 >= MIN_FILLED * (side * side) as f64;
        let Some((own_range, range)) = Range::of(shared.0).zip(Range::of(shared.1)).filter(|_| is_filled)
        else {
            return Ok(None);
        };
        classes.pixels.iter_mut().for_each(|value| *value = own_range.class(*value));
        let own_from_grid = (own.raster_from_ground * ground_from_grid).cast::<f32>();
        let sample = |index: usize| {
            let [x, y] = uniform(0, index);
            let point =
                Vector2::new((index % side) as f64 + x - 0.5, (index / side) as f64 + y - 0.5).cast::<f32>();
            [point.x, point.y, own_range.class(own.raster.at((own_from_grid * point.push(1.0)).xy()))]
        };
        let samples = (0..side * side).map(sample).filter(|sample| !sample[2].is_nan()).collect();
        Ok(Some(Self { ground_from_grid, classes, samples, window, range }))
    }

    /// On A's ground.
    pub fn centre(&self) -> Vector2<f64> {
        apply(&self.ground_from_grid, Vector2::repeat((self.classes.size[0] - 1) as f64 / 2.0))
    }
}
