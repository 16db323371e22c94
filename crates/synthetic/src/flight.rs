//! A drone's photos of hilly ground. The world's x points east, and its y north.

use std::f64::consts::PI;

use nalgebra::{UnitQuaternion, Vector2, Vector3};
use tiepoint_geometry::Intrinsics;
use tiepoint_geometry::rigid::Pose;
use tiepoint_image::synthetic::Texture;

use crate::view::{chance, pinhole};
use crate::{Shade, Surface, Tags, View, site};

/// The drone's position varies by this share of its height or of a photo's side, to either side.
const SWAY: f64 = 0.02;
/// Its heading varies by this many radians.
const YAW: f64 = 0.05;
/// The distance between two strips as a share of a photo's width, and that between two photos as a share of its height.
const STRIP_SPACING: f64 = 0.4;
const PHOTO_SPACING: f64 = 0.2;
/// A ray that falls by less for each unit of its length could pass through a hill and meet another. It shows haze.
const MIN_DESCENT: f64 = 0.35;
const HAZE: f64 = 200.0;
/// A ray has met the ground within this many metres, and takes at most this many steps.
const PRECISION: f64 = 1e-4;
const MAX_STEPS: usize = 20;
const SECONDS_BETWEEN_PHOTOS: usize = 2;

/// Endless textured hills about z = 0.
#[derive(Clone, Copy, Debug)]
pub struct Terrain {
    /// The most that they rise or fall. It should be under an eighth of `hill_spacing`.
    pub relief: f64,
    /// About how far it is from a hill to the next valley.
    pub hill_spacing: f64,
    /// Seeds the hills and their texture.
    pub seed: u64,
}

impl Terrain {
    /// The texture is made for pixels of this side.
    pub const PIXEL: f64 = 0.05;

    /// The point of the ground at an x and a y.
    pub fn at(&self, place: Vector2<f64>) -> Vector3<f64> {
        let cells = place / self.hill_spacing;
        place.push(2.0 * self.relief * Texture(self.seed + 1).smooth_noise(cells.x, -cells.y))
    }
}

impl Surface for Terrain {
    const IS_GREY: bool = true;

    /// By the secant method, from where the ray meets z = 0.
    fn intersect(&self, origin: &Vector3<f64>, direction: &Vector3<f64>) -> Option<Vector3<f64>> {
        if direction.z > -MIN_DESCENT {
            return None;
        }
        let clearance = |point: Vector3<f64>| point.z - self.at(point.xy()).z;
        let mut point = origin - direction * (origin.z / direction.z);
        let (mut above, mut derivative) = (clearance(point), direction.z);
        for _ in 0..MAX_STEPS {
            if above.abs() < PRECISION {
                break;
            }
            let (step, before) = (-above / derivative, above);
            point += direction * step;
            above = clearance(point);
            derivative = (above - before) / step;
        }
        Some(point)
    }

    fn shade(&self, origin: &Vector3<f64>, direction: &Vector3<f64>, _: f64) -> Option<Shade> {
        let point = self.intersect(origin, direction)?;
        Some(Shade::grey(Texture(self.seed).at(point.x / Self::PIXEL, -point.y / Self::PIXEL)))
    }

    fn background(&self, _: [f64; 2]) -> f64 {
        HAZE
    }
}

/// Strips that run south and north in turn, each east of the last. They overlap by 60%, and their photos by 80%.
#[derive(Clone, Copy, Debug)]
pub struct Flight {
    /// The ground.
    pub terrain: Terrain,
    /// The drone flies so high that a pixel in the middle of a photo covers [`Terrain::PIXEL`].
    pub camera: Intrinsics,
    /// The photos in one strip.
    pub strip: usize,
    /// The camera leans from the vertical by up to this many radians, about each of two axes.
    pub tilt: f64,
}

impl Flight {
    /// Vertical photos of `size`, with no distortion, of ground that varies by 6% of the flying height.
    pub fn new(size: [usize; 2], strip: usize) -> Self {
        let height = size[0] as f64 * Terrain::PIXEL;
        let terrain = Terrain { relief: 0.06 * height, hill_spacing: height / 2.0, seed: 1 };
        Self { terrain, camera: pinhole(size), strip, tilt: 0.0 }
    }

    /// The ground that a vertical photo without distortion covers, along x and y.
    pub fn footprint(&self) -> Vector2<f64> {
        Vector2::from(self.camera.size()).cast() * Terrain::PIXEL
    }

    /// The projection centre of the photo with this `number`.
    pub fn centre(&self, number: usize) -> Vector3<f64> {
        let (strip, step) = (number / self.strip, number % self.strip);
        let row = if strip % 2 == 0 { step } else { self.strip - 1 - step };
        let sway = |quantity: usize| SWAY * self.chance(number, quantity);
        let (east, south) = (strip as f64 * STRIP_SPACING + sway(0), row as f64 * PHOTO_SPACING + sway(1));
        let height = self.camera.calibration().m11 * Terrain::PIXEL * (1.0 + sway(3));
        Vector2::new(east, -south).component_mul(&self.footprint()).push(height)
    }

    /// The photo with this `number`.
    pub fn view(&self, number: usize) -> View<Terrain> {
        let heading = PI * (number / self.strip) as f64 + YAW * self.chance(number, 2);
        let [roll, pitch] = [4, 5].map(|quantity| self.tilt * self.chance(number, quantity));
        let rotation = UnitQuaternion::from_euler_angles(PI + roll, pitch, -heading);
        let world_from_camera = Pose::from_parts(self.centre(number).into(), rotation);
        let seed = number as u64 + 100;
        View { surface: self.terrain, camera: self.camera, world_from_camera, exposure: 1.0, seed }
    }

    /// The share of one photo's [footprint](Self::footprint) that lies in another's.
    pub fn overlap(&self, a: usize, b: usize) -> f64 {
        let apart = (self.centre(a) - self.centre(b)).xy().component_div(&self.footprint());
        apart.map(|share| (1.0 - share.abs()).max(0.0)).product()
    }

    /// The tags of the photo with this `number`, with a position that is off by `error`.
    pub fn tags(&self, number: usize, error: Vector3<f64>) -> Tags {
        Tags {
            seconds: number * SECONDS_BETWEEN_PHOTOS,
            position: Some(site::geodetic(&(self.centre(number) + error))),
            ..Tags::of(&self.camera)
        }
    }

    /// Points of the ground in a grid of `across` × `along`, between the outermost centres of the first `count` photos.
    pub fn control_points(&self, count: usize, [across, along]: [usize; 2]) -> Vec<Vector3<f64>> {
        let (last_strip, last_row) = ((count - 1) / self.strip, self.strip - 1);
        let far_corner = Vector2::new(last_strip as f64 * STRIP_SPACING, -(last_row as f64) * PHOTO_SPACING);
        let step = far_corner
            .component_mul(&self.footprint())
            .component_div(&Vector2::new(across - 1, along - 1).cast());
        let point = |index: usize| Vector2::new(index % across, index / across).cast().component_mul(&step);
        (0..across * along).map(|index| self.terrain.at(point(index))).collect()
    }

    fn chance(&self, number: usize, quantity: usize) -> f64 {
        chance(self.terrain.seed + 2, number, quantity)
    }
}
