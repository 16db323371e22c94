//! A few points that stand for what a view sees.

use nalgebra::{Vector2, Vector3};
use rayon::prelude::*;
use tiepoint_core::quantile;
use tiepoint_scene::{DepthMap, SparseModel};

use crate::transfer::Pinhole;
use crate::{Task, View};

/// A view keeps at most this many points.
const MAX_SAMPLES: usize = 200;
/// Fewer of the model's points in a view tell nothing.
const MIN_TIES: usize = 12;
/// A coarse map misses them if its median disparity from them is more than so many of its pixels.
const MAX_TIE_DISPARITY: f64 = 0.7;
/// Guessed depths run from the distance to the nearest other camera, up to so many times that to the one of this rank.
const MAX_DEPTH_IN_SPACINGS: f64 = 25.0;
const SPACING_RANK: usize = 3;
/// Cameras closer than this share of the block's extent stand in one place.
const SAME_PLACE: f64 = 1e-6;
/// The steps of a sequence that fills a cube evenly: the powers of the root of x⁴ = x + 1, inverted.
const EVEN_STEPS: [f64; 3] = [0.819_172_513, 0.671_043_607, 0.549_700_478];

/// What a view is known to see, in a few kilobytes.
#[derive(Clone, Debug, Default)]
pub struct Coverage {
    /// The share of its pixels that other photos confirm.
    pub share: f64,
    pub(super) samples: Vec<Sample>,
    /// Whether its depths miss most of the model's own points; `None` if too few lie on them.
    pub(super) misses_ties: Option<bool>,
}

/// A point of a surface, in the world.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sample {
    pub position: Vector3<f64>,
    /// A unit vector.
    pub normal: Vector3<f64>,
}

impl Coverage {
    /// Of the valid pixels of a `map`, which the reference of a `task` has at a `level`.
    pub(crate) fn of_map(task: &Task, level: usize, map: &DepthMap) -> Self {
        let view = &task.views[0];
        let (camera, world_from_camera) = (Pinhole::new(view, level), view.camera_from_world.inverse());
        let valid = || map.pixels.iter().enumerate().filter(|(_, pixel)| pixel.is_valid());
        let count = valid().count();
        let samples = valid().step_by(count.div_ceil(MAX_SAMPLES).max(1)).map(|(index, pixel)| {
            let ray = camera.ray(Vector2::new(index % map.size[0], index / map.size[0]).cast());
            Sample {
                position: world_from_camera
                    .transform_point(&(ray / pixel.inverse_depth).cast().into())
                    .coords,
                normal: world_from_camera * pixel.unit_normal().cast(),
            }
        });
        Self {
            share: count as f64 / map.pixels.len() as f64,
            samples: samples.collect(),
            misses_ties: misses_ties(task, level, map),
        }
    }

    /// For each of the `views`, from its `ties` or else by a guess.
    pub(super) fn expected(model: &SparseModel, views: &[View], ties: &[Vec<Vector3<f64>>]) -> Vec<Self> {
        let centres: Vec<_> = model.images.iter().map(|image| image.centre()).collect();
        let of_view = |(view, ties): (&View, &Vec<Vector3<f64>>)| {
            let points = if ties.len() < MIN_TIES { &guessed_points(view, &centres) } else { ties };
            let facing = |&position: &Vector3<f64>| Sample {
                position,
                normal: (view.centre() - position).normalize(),
            };
            Self { samples: points.iter().map(facing).collect(), ..Self::default() }
        };
        views.par_iter().zip(ties).map(of_view).collect()
    }
}

/// Some of the model's points that each of the `views` has observed.
pub(super) fn ties(model: &SparseModel, views: &[View]) -> Vec<Vec<Vector3<f64>>> {
    let mut observed = vec![Vec::new(); model.images.len()];
    for (point, track) in model.tracks.iter().enumerate() {
        track.iter().for_each(|observation| observed[observation.image as usize].push(point));
    }
    let of_view = |view: &View| {
        let points = observed[view.photo].iter().map(|&point| model.points[point]);
        let inside = points.filter(|point| view.footprint(point).is_some());
        inside.clone().step_by(inside.count().div_ceil(MAX_SAMPLES).max(1)).collect()
    };
    views.par_iter().map(of_view).collect()
}

/// Photos that were cropped or undistorted after the model was made can still agree with each other, on wrong depths.
fn misses_ties(task: &Task, level: usize, map: &DepthMap) -> Option<bool> {
    let (view, camera) = (&task.views[0], Pinhole::new(&task.views[0], level));
    let transfers: Vec<_> = task.to_coarse_levels(level).collect();
    let disparity = |tie: &Vector3<f64>| {
        let local = view.camera_from_world.transform_point(&(*tie).into());
        let pixel = view.calibration_at(level) * local.coords / local.z;
        let at = [pixel.x, pixel.y].map(|place| place.round() as i32);
        let found = camera.has(at).then(|| map.pixels[camera.index(at)]).filter(|pixel| pixel.is_valid())?;
        let (pixel, inverse_depth) = (pixel.xy().cast(), local.z.recip() as f32);
        let parallax = transfers
            .iter()
            .find_map(|transfer| Some(transfer.parallax(&transfer.land(pixel, inverse_depth)?)))?;
        Some(f64::from((found.inverse_depth - inverse_depth).abs() * parallax))
    };
    let disparities: Vec<f64> = task.ties.iter().filter_map(disparity).collect();
    (disparities.len() >= MIN_TIES).then(|| quantile(disparities.into_iter(), 0.5) > Some(MAX_TIE_DISPARITY))
}

/// Points all over a `view`, at all the depths for which a photographer would space the `centres` so.
fn guessed_points(view: &View, centres: &[Vector3<f64>]) -> Vec<Vector3<f64>> {
    let own = centres[view.photo];
    let mut distances: Vec<f64> = centres.iter().map(|centre| (centre - own).norm()).collect();
    let least = SAME_PLACE * distances.iter().fold(0.0, |a, &b| b.max(a)) + own.norm() * 1e3 * f64::EPSILON;
    distances.retain(|&distance| distance > least);
    let Some(last) = distances.len().checked_sub(1) else { return Vec::new() };
    let (nearer, &mut spacing, _) = distances.select_nth_unstable_by(SPACING_RANK.min(last), f64::total_cmp);
    let (near, far) = (nearer.iter().fold(spacing, |a, &b| b.min(a)), MAX_DEPTH_IN_SPACINGS * spacing);
    let (camera, world_from_camera) = (Pinhole::new(view, 0), view.camera_from_world.inverse());
    let point = |index: usize| {
        let [across, down, deep] = EVEN_STEPS.map(|step| (0.5 + step * index as f64).fract());
        let pixel = Vector2::new(across * view.size[0] as f64, down * view.size[1] as f64).add_scalar(-0.5);
        let local = camera.ray(pixel.cast()).cast::<f64>() * near * (far / near).powf(deep);
        world_from_camera.transform_point(&local.into()).coords
    };
    (0..MAX_SAMPLES).map(point).collect()
}
