//! Which way is up, as far as the photos show it.

use nalgebra::{Matrix3, UnitQuaternion, Vector3};
use tiepoint_geometry::Similarity;
use tiepoint_geometry::rigid::Pose;
use tiepoint_geometry::shape::{Spread, mean, median, median_point};
use tiepoint_scene::SparseModel;

use super::Capture;

/// Gimbals agree with the block if the mean of their unit vectors is this long.
const MIN_AGREEMENT: f64 = 0.98;
/// Photos look down if the mean of the directions to their tops is shorter than this.
const MIN_COMMON_TOP: f64 = 0.5;
/// How much a photo's top counts as up, beside its rows counting as level.
const TOP_WEIGHT: f64 = 0.01;
/// The scene is a plane if it is thinner than this share of its width.
const MAX_THICKNESS: f64 = 0.25;
/// Points beyond this many times the median distance from the middle are no part of that plane.
const MAX_REACH: f64 = 3.0;
/// Photos that look squarely at a scene from this many metres are taken from the air.
const MIN_FLYING_HEIGHT: f64 = 25.0;
/// Photos that are held level roll by less than this many radians, and most differ in height by less than this share of
/// their distance from the scene.
const MAX_HANDHELD_ROLL: f64 = 0.15;
const MAX_HANDHELD_CLIMB: f64 = 0.25;
/// The cosine of the angle within which two directions count as one.
const PARALLEL: f64 = 0.8;
/// In a model without a scale, the median distance from a camera to its points.
const VIEWING_DISTANCE: f64 = 5.0;

/// What shows which way is up.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cue {
    /// A drone's tags.
    Gimbal,
    /// People hold a camera level.
    Horizon,
    /// The scene below photos that look down.
    Ground,
}

impl Cue {
    pub fn name(self) -> &'static str {
        match self {
            Self::Gimbal => "gimbal",
            Self::Horizon => "horizon",
            Self::Ground => "ground",
        }
    }

    /// In radians.
    pub fn deviation(self) -> f64 {
        f64::to_radians(if self == Self::Gimbal { 1.0 } else { 4.0 })
    }
}

/// The unit vector upwards in the `model`. If the photos were taken along a `line`, the model is in metres.
pub fn up(model: &SparseModel, captures: &[Capture], line: Option<&Vector3<f64>>) -> (Vector3<f64>, Cue) {
    let photos = model
        .images
        .iter()
        .zip(captures)
        .map(|(image, capture)| (image.camera_from_world.rotation.inverse(), capture));
    let gimbals: Vec<_> =
        photos.clone().filter_map(|(rotation, capture)| Some(rotation * -capture.gravity?)).collect();
    let by_gimbals = mean(gimbals.iter().copied());
    if 2 * gimbals.len() >= captures.len() && by_gimbals.norm() > MIN_AGREEMENT {
        return (by_gimbals.normalize(), Cue::Gimbal);
    }
    let downs = photos.map(|(rotation, capture)| (rotation, capture.down.unwrap_or([0.0, 1.0])));
    let top = mean(downs.clone().map(|(rotation, [x, y])| rotation * Vector3::new(-x, -y, 0.0)));
    let view = mean_view(model);
    let is_flown = |line: &Vector3<f64>| {
        let looks_across = view.dot(line).abs() < 1.0 - PARALLEL && view.norm() > PARALLEL;
        top.dot(line).abs() > PARALLEL || looks_across && viewing_distance(model) > MIN_FLYING_HEIGHT
    };
    let rows = downs.map(|(rotation, [x, y])| rotation * Vector3::new(y, -x, 0.0));
    let moments = rows.map(|row| row * row.transpose()).sum::<Matrix3<f64>>() / captures.len() as f64;
    let level = (moments + Matrix3::identity() * TOP_WEIGHT).lu().solve(&top);
    let level = level.and_then(|up| up.try_normalize(0.0)).unwrap_or(Vector3::z());
    let is_held_level =
        top.norm() > MIN_COMMON_TOP && !(view.norm() > PARALLEL && is_airborne(model, &level, &moments));
    if view.norm() > MIN_COMMON_TOP && (!is_held_level || line.is_some_and(is_flown)) {
        let view = view.normalize();
        let normal = plane_normal(model).filter(|normal| normal.dot(&view).abs() > PARALLEL);
        return (normal.map_or(-view, |normal| -normal * normal.dot(&view).signum()), Cue::Ground);
    }
    (level, Cue::Horizon)
}

/// Whether photos roll or climb more than a person's would, if that way were `up`. `rows` has the second moments of their rows.
fn is_airborne(model: &SparseModel, up: &Vector3<f64>, rows: &Matrix3<f64>) -> bool {
    let heights: Vec<f64> = model.images.iter().map(|image| image.centre().dot(up)).collect();
    let middle = median(heights.iter().copied()).unwrap_or(0.0);
    let climb = median(heights.iter().map(|height| (height - middle).abs())).unwrap_or(0.0);
    up.dot(&(rows * up)).sqrt() > MAX_HANDHELD_ROLL || climb > MAX_HANDHELD_CLIMB * viewing_distance(model)
}

/// A vector that points upwards in nearly every block, whether its photos are held level or look down.
pub fn skyward(model: &SparseModel, captures: &[Capture]) -> Vector3<f64> {
    up(model, captures, None).0 - 2.0 * mean_view(model)
}

/// The mean of the cameras' viewing directions. It is short if they look different ways.
pub fn mean_view(model: &SparseModel) -> Vector3<f64> {
    mean(model.images.iter().map(|image| image.camera_from_world.inverse_transform_vector(&Vector3::z())))
}

/// Puts the middle of the scene at the origin, z `up`, and x along the rows of the first photo. Without a `scale`, the
/// model gets a moderate size.
pub fn standing(model: &SparseModel, up: &Vector3<f64>, scale: Option<f64>) -> Similarity {
    let first = &model.images[0].camera_from_world;
    let across = [Vector3::x(), Vector3::y()].map(|axis| up.cross(&first.inverse_transform_vector(&axis)));
    let y = if across[0].norm() > 1.0 - PARALLEL { across[0] } else { across[1] };
    let rotation = UnitQuaternion::face_towards(up, &y).inverse();
    let scale = scale.unwrap_or_else(|| VIEWING_DISTANCE / viewing_distance(model));
    let middle = median_point(model.points.iter().map(|point| rotation * point));
    Similarity { pose: Pose::from_parts((-middle * scale).into(), rotation), scale }
}

/// The median distance from a point to the first camera that sees it.
pub fn viewing_distance(model: &SparseModel) -> f64 {
    let first_centres = model.tracks.iter().map(|track| model.images[track[0].image as usize].centre());
    median(model.points.iter().zip(first_centres).map(|(point, centre)| (point - centre).norm()))
        .unwrap_or(1.0)
}

fn plane_normal(model: &SparseModel) -> Option<Vector3<f64>> {
    let middle = median_point(model.points.iter().copied());
    let reach = MAX_REACH * median(model.points.iter().map(|point| (point - middle).norm()))?;
    let spread = Spread::of(model.points.iter().copied().filter(|point| (point - middle).norm() < reach));
    (spread.deviations.z < MAX_THICKNESS * spread.deviations.y).then_some(spread.axes[2])
}
