//! A figure that rotates about z before a camera and a background that stand still.

use std::f64::consts::TAU;

use nalgebra::{Point3, Vector3};
use tiepoint_geometry::Intrinsics;
use tiepoint_geometry::rigid::Pose;
use tiepoint_image::synthetic::Texture;

use crate::view::{chance, pinhole};
use crate::{Shade, Surface, View};

const BALLS: usize = 7;
const BALL_RADIUS: f64 = 0.06;
/// Each coordinate of a ball's centre is within this distance of 0.
const SCATTER: f64 = 0.04;
/// The camera's distance from the origin, and its angle above the table in radians.
const DISTANCE: f64 = 0.36;
const ELEVATION: f64 = 0.4;

/// A cluster of textured balls about the origin, which hide parts of each other.
#[derive(Clone, Copy, Debug)]
pub struct Figure {
    centres: [Vector3<f64>; BALLS],
    /// The texture is made for pixels of this side.
    pixel: f64,
    seed: u64,
}

impl Surface for Figure {
    const IS_GREY: bool = true;

    fn intersect(&self, origin: &Vector3<f64>, direction: &Vector3<f64>) -> Option<Vector3<f64>> {
        let entry = |centre: &Vector3<f64>| {
            let along = (centre - origin).dot(direction);
            let squared_half_chord =
                BALL_RADIUS.powi(2) - (origin + direction * along - centre).norm_squared();
            (along > 0.0 && squared_half_chord > 0.0).then(|| along - squared_half_chord.sqrt())
        };
        self.centres.iter().filter_map(entry).reduce(f64::min).map(|distance| origin + direction * distance)
    }

    /// A texture along each axis, so that no side has streaks alone.
    fn shade(&self, origin: &Vector3<f64>, direction: &Vector3<f64>, _: f64) -> Option<Shade> {
        let (at, mean) = (self.intersect(origin, direction)? / self.pixel, 128.0);
        let along =
            |axis: usize| Texture(self.seed + axis as u64).at(at[(axis + 1) % 3], at[(axis + 2) % 3]) - mean;
        Some(Shade::grey(mean + (0..3).map(along).sum::<f64>() / 3f64.sqrt()))
    }

    fn background(&self, [x, y]: [f64; 2]) -> f64 {
        Texture(self.seed + 3).at(x, y)
    }
}

/// One full rotation in even steps. The world is the figure's frame, so the camera goes round in it.
#[derive(Clone, Copy, Debug)]
pub struct Turntable {
    /// With a longer focal length than its photos' width, the figure may not fit.
    pub camera: Intrinsics,
    /// The number of photos.
    pub steps: usize,
    /// Seeds the figure and the background.
    pub seed: u64,
}

impl Turntable {
    /// Photos of `size`, with no distortion.
    pub fn new(size: [usize; 2], steps: usize) -> Self {
        Self { camera: pinhole(size), steps, seed: 1 }
    }

    /// The photo with this `number`.
    pub fn view(&self, number: usize) -> View<Figure> {
        let centres =
            std::array::from_fn(|ball| Vector3::from_fn(|axis, _| SCATTER * chance(self.seed, ball, axis)));
        let surface = Figure { centres, pixel: DISTANCE / self.camera.calibration().m11, seed: self.seed };
        let (sine, cosine) = (TAU * number as f64 / self.steps as f64).sin_cos();
        let eye = Point3::new(cosine * ELEVATION.cos(), sine * ELEVATION.cos(), ELEVATION.sin()) * DISTANCE;
        let world_from_camera = Pose::face_towards(&eye, &Point3::origin(), &-Vector3::z());
        View { surface, camera: self.camera, world_from_camera, exposure: 1.0, seed: number as u64 + 100 }
    }
}
