//! The focal length of photos that all look one way.
//!
//! Such photos fit a longer focal length and a deeper scene about equally well, and a bundle adjustment only creeps along
//! that curved valley. So it is treated as an eighth parameter of the datum: a stretch along the view, which known heights
//! and a drone's flying height settle. The adjustment holds the result.

use nalgebra::{UnitQuaternion, Vector3};
use tiepoint_core::quantile;
use tiepoint_geometry::rigid::Pose;
use tiepoint_geometry::shape::median;
use tiepoint_geometry::{CameraModel, Intrinsics};
use tiepoint_scene::SparseModel;

use super::Capture;
use super::upright::mean_view;
use crate::mapper::refocused;

/// Photos look one way if the mean of their viewing directions is this long.
const MIN_COMMON_VIEW: f64 = 0.97;
/// The ground lies above this share of the points; trees and roofs lie higher.
const GROUND_SHARE: f64 = 0.3;
/// The take-off point is taken to be within this many metres of flat ground.
const TAKE_OFF_DEVIATION: f64 = 1.5;
/// It was elsewhere, such as on a cliff, if it differs from all else by this many standard deviations.
const MAX_TAKE_OFF_MISS: f64 = 4.0;

/// The focal length of the main camera, where the tie points leave it open.
#[derive(Clone, Copy, Debug)]
pub struct LooseFocal {
    pub camera: usize,
    /// That of the expected focal length.
    pub logarithm: f64,
    /// The standard deviation of that logarithm.
    pub deviation: f64,
}

impl LooseFocal {
    /// Whether a longer focal length and a deeper scene could give the same photos.
    pub fn is_possible(model: &SparseModel) -> bool {
        let is_pinhole = |camera: &Intrinsics| {
            camera.model().id() <= CameraModel::OpenCv.id() || camera.model() == CameraModel::FullOpenCv
        };
        mean_view(model).norm() > MIN_COMMON_VIEW && model.cameras.iter().all(is_pinhole)
    }

    /// Adds what a drone's heights above its take-off point say, as far as that point lies at the level of the ground.
    /// The `model` is in metres, with z up.
    pub fn add_flying_height(&mut self, model: &SparseModel, captures: &[Capture]) -> Option<()> {
        let heights = || model.points.iter().map(|point| point.z);
        let ground = quantile(heights(), GROUND_SHARE).filter(|_| mean_view(model).z < -MIN_COMMON_VIEW)?;
        let relief = ground - quantile(heights(), GROUND_SHARE / 3.0)?;
        let stated =
            median(captures.iter().filter_map(|capture| capture.relative_height)).filter(|&own| own > 0.0)?;
        let photos = model.images.iter().zip(captures);
        let ratio =
            median(photos.filter_map(|(image, capture)| {
                Some(capture.relative_height? / (image.centre().z - ground))
            }))?;
        let miss = (ratio * self.focal(model)).ln() - self.logarithm;
        let deviation = self.deviation.hypot(TAKE_OFF_DEVIATION.hypot(relief) / stated);
        let gain =
            (miss.abs() < MAX_TAKE_OFF_MISS * deviation).then(|| (self.deviation / deviation).powi(2))?;
        (self.logarithm, self.deviation) =
            (self.logarithm + gain * miss, self.deviation * (1.0 - gain).sqrt());
        Some(())
    }

    /// As it is in the `model`.
    pub fn focal(&self, model: &SparseModel) -> f64 {
        model.cameras[self.camera].parameters()[0]
    }
}

/// Multiplies the focal lengths by a `factor`, and stretches the block and `more` points along its view by as much. Every
/// point keeps its pixels, as nearly as the photos are parallel.
pub fn refocus(model: &mut SparseModel, more: &mut [Vector3<f64>], factor: f64) {
    let axis = mean_view(model).normalize();
    let stretched = |vector: Vector3<f64>| vector + axis * (axis.dot(&vector) * (factor - 1.0));
    model.points.iter_mut().chain(more).for_each(|point| *point = stretched(*point));
    for image in &mut model.images {
        let view = image.camera_from_world.inverse_transform_vector(&Vector3::z());
        let tilt = UnitQuaternion::rotation_between(&stretched(view), &view).unwrap_or_default();
        let rotation = image.camera_from_world.rotation * tilt;
        image.camera_from_world = Pose::from_parts((rotation * -stretched(image.centre())).into(), rotation);
    }
    model.cameras.iter_mut().for_each(|camera| *camera = refocused(camera, factor));
}
