//! Photos of the village, from the ground or from the air.

use nalgebra::{Point3, Vector3};
use tiepoint_geometry::Intrinsics;
use tiepoint_geometry::rigid::Pose;

use crate::view::{chance, pinhole};
use crate::{View, Village};

const ARC_RADIUS: f64 = 17.0;
/// The radians between two photos on the arc. Sixty photos go once round.
const ARC_STEP: f64 = 0.105;
const EYE_HEIGHT: f64 = 1.7;
/// Photos on the arc look at a point this high above the origin.
const TARGET_HEIGHT: f64 = 2.5;
const FLYING_HEIGHT: f64 = 24.0;
/// The distance between two strips, and that between two photos of one.
const STRIP_SPACING: f64 = 7.0;
const PHOTO_SPACING: f64 = 3.5;
/// Each coordinate of a camera varies by this much to either side, and each of the point that it looks at by this much.
const POSITION_SWAY: f64 = 0.15;
const TARGET_SWAY: f64 = 0.6;
const SEED: u64 = 5;

/// Where the photos of a [`Survey`] are taken. Either route has its middle at the village.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Route {
    /// At eye level, 17 m south of the village and 1.8 m apart, from west to east. The photos show sky.
    Arc,
    /// Looking down from 24 m, along strips that run south and north in turn.
    Strips {
        /// The photos in one strip.
        length: usize,
    },
}

/// A block of photos of the [`Village`].
#[derive(Clone, Copy, Debug)]
pub struct Survey {
    /// Any lens. For photos of mixed cameras, replace that of a [`View`].
    pub camera: Intrinsics,
    /// The number of photos.
    pub count: usize,
    /// Where they are taken.
    pub route: Route,
    /// The exposure of a photo is up to this many stops above or below the mean.
    pub exposure_stops: f64,
}

impl Survey {
    /// `count` photos of `size` on the arc, with no distortion, whose exposures vary by about a tenth.
    pub fn arc(size: [usize; 2], count: usize) -> Self {
        Self { camera: pinhole(size), count, route: Route::Arc, exposure_stops: 0.15 }
    }

    /// As [`arc`](Self::arc), from the air and over a roughly square area.
    pub fn aerial(size: [usize; 2], count: usize) -> Self {
        let strips = (count / 2).isqrt().max(1);
        Self { route: Route::Strips { length: count.div_ceil(strips) }, ..Self::arc(size, count) }
    }

    /// The photo with this `number`.
    pub fn view(&self, number: usize) -> View<Village> {
        let sway = |first: usize| Vector3::from_fn(|axis, _| chance(SEED, number, first + axis));
        let (eye, target, down) = match self.route {
            Route::Arc => {
                let (sine, cosine) = (ARC_STEP * from_middle(number, self.count)).sin_cos();
                let eye = Point3::new(ARC_RADIUS * sine, -ARC_RADIUS * cosine, EYE_HEIGHT);
                (eye, Point3::new(0.0, 0.0, TARGET_HEIGHT), -Vector3::z())
            }
            Route::Strips { length } => {
                let strip = number / length;
                let heading = if strip.is_multiple_of(2) { -1.0 } else { 1.0 };
                let east = STRIP_SPACING * from_middle(strip, self.count.div_ceil(length));
                let north = PHOTO_SPACING * from_middle(number % length, length) * heading;
                (
                    Point3::new(east, north, FLYING_HEIGHT),
                    Point3::new(east, north, 0.0),
                    Vector3::y() * heading,
                )
            }
        };
        let (eye, target) = (eye + POSITION_SWAY * sway(0), target + TARGET_SWAY * sway(3));
        View {
            surface: Village::at(number),
            camera: self.camera,
            world_from_camera: Pose::face_towards(&eye, &target, &down),
            exposure: (self.exposure_stops * chance(SEED, number, 6)).exp2(),
            seed: number as u64 + 100,
        }
    }

    /// All its photos.
    pub fn views(&self) -> Vec<View<Village>> {
        (0..self.count).map(|number| self.view(number)).collect()
    }
}

/// How many steps `index` is past the middle of `count` places.
fn from_middle(index: usize, count: usize) -> f64 {
    index as f64 - (count as f64 - 1.0) / 2.0
}
