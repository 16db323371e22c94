//! The cameras and the shape together, by robust Gauss-Newton steps under the [prior](surface).
//!
//! Landmarks give the start. Those of a turned head are good to a few millimetres only, which is no better than the
//! prior, so depth comes from [matching](matches) the skin between the photos, from coarse to fine.

mod adjust;
pub mod fairing;
mod matches;
pub mod surface;
pub mod visibility;

use nalgebra::{DVector, Rotation3, Vector2, Vector3};
use tiepoint_geometry::OrbitCamera;
use tiepoint_image::pyramid::Pyramid;

use self::adjust::Adjustment;
use self::surface::Surface;
use crate::Landmarks;
use crate::frame::{Frame, Point};
use crate::layout::LAYOUT;

/// The spacing of the samples in each round of matching, in millimetres.
const ROUNDS: [f64; 6] = [2.0, 1.5, 1.1, 0.8, 0.8, 0.6];
/// The steps for the cameras alone, then with the shape's modes, and then in each round.
const CAMERA_STEPS: usize = 4;
const SHAPE_STEPS: usize = 8;
const ROUND_STEPS: usize = 2;
/// One over the distance of a portrait, in millimetres.
const USUAL_INVERSE_DISTANCE: f64 = 1.0 / 900.0;

/// A photo, with what is known of it.
#[derive(Clone, Copy)]
pub struct Shot<'a> {
    pub photo: &'a Pyramid<1>,
    pub landmarks: &'a Landmarks,
    /// In pixels.
    pub focal_length: Option<f64>,
}

/// A shape, and a camera for each shot.
#[derive(Clone)]
pub struct Fit {
    pub cameras: Vec<OrbitCamera>,
    pub coefficients: DVector<f64>,
}

impl Fit {
    /// From the landmarks of one or two `shots`.
    pub fn to_landmarks(surface: &Surface, shots: &[Shot]) -> Self {
        let mut fit = Self {
            cameras: shots.iter().map(first_camera).collect(),
            coefficients: DVector::zeros(surface.basis.nrows()),
        };
        Adjustment { surface, shots, matches: &[], free: 0 }.run(&mut fit, CAMERA_STEPS);
        Adjustment { surface, shots, matches: &[], free: surface.modes() }.run(&mut fit, SHAPE_STEPS);
        fit
    }

    /// Refines a fit to two `shots` by photo-consistency. Also returns the median correlation of the last matches.
    pub fn refined(mut self, surface: &Surface, shots: &[Shot]) -> (Self, f64) {
        let mut correlations = Vec::new();
        for step in ROUNDS {
            // A photo has nothing to say below its pixels.
            let step = self.cameras.iter().fold(step, |step, camera| step.max(1.0 / camera.scale));
            let matches = matches::find(
                shots,
                &self.cameras,
                &surface.vertices(&self.coefficients),
                &surface.triangles,
                step,
            );
            Adjustment { surface, shots, matches: &matches, free: surface.basis.nrows() }
                .run(&mut self, ROUND_STEPS);
            correlations = matches.iter().map(|found| found.correlation).collect();
        }
        correlations.sort_by(f64::total_cmp);
        (self, correlations.get(correlations.len() / 2).copied().unwrap_or(0.0))
    }
}

/// Lays the mean face on the landmarks, turned as the shape model's view is.
fn first_camera(shot: &Shot) -> OrbitCamera {
    let (yaw, mean) = LAYOUT.seen(shot.landmarks.facing.yaw_sign());
    let found: Vec<Point> =
        shot.landmarks.points.iter().map(|&[x, y]| Point::new(x as f32, y as f32)).collect();
    let (frame, principal_point) =
        (Frame::fit(&mean, &found), Vector2::from(shot.photo.size().map(|side| (side as f64 - 1.0) / 2.0)));
    let roll =
        Rotation3::from_axis_angle(&Vector3::z_axis(), -f64::from(frame.linear.im.atan2(frame.linear.re)));
    OrbitCamera {
        rotation: roll * yaw,
        principal_point,
        translation: Vector2::new(frame.origin.re, frame.origin.im).cast() - principal_point,
        scale: frame.scale().into(),
        inverse_distance: USUAL_INVERSE_DISTANCE,
    }
}
