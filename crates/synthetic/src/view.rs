//! One camera before a surface, by ray casting.

use nalgebra::{Vector2, Vector3};
use tiepoint_geometry::Intrinsics;
use tiepoint_geometry::rigid::Pose;
use tiepoint_image::synthetic::{Texture, render};
use tiepoint_image::{Image, Sample};

/// The range of the sensor's noise, in grey levels.
const NOISE: f64 = 6.0;
/// A point is hidden if its ray meets the surface this share of its distance away from it.
const HIDDEN_SHARE: f64 = 1e-4;
/// [`Intrinsics`] have the centre of the first pixel here.
const FIRST_CENTRE: f64 = 0.5;

/// Something to photograph.
pub trait Surface: Sync {
    /// The first of its points on the ray from `origin` along the unit vector `direction`.
    fn intersect(&self, origin: &Vector3<f64>, direction: &Vector3<f64>) -> Option<Vector3<f64>>;
    /// The grey level of one of its points, which is the same from all sides.
    fn level(&self, point: &Vector3<f64>) -> f64;
    /// The grey level of a pixel that does not show it.
    fn background(&self, pixel: [f64; 2]) -> f64;
}

/// One photo's truth.
#[derive(Clone, Copy, Debug)]
pub struct View<S> {
    /// What it shows.
    pub surface: S,
    /// Its lens and size.
    pub camera: Intrinsics,
    /// The camera looks along its z, with x to the right and y down.
    pub world_from_camera: Pose,
    /// Seeds its noise.
    pub seed: u64,
}

impl<S: Surface> View<S> {
    /// The projection centre.
    pub fn centre(&self) -> Vector3<f64> {
        self.world_from_camera.translation.vector
    }

    /// The point of the surface that a `pixel` shows, if it shows one.
    pub fn point(&self, pixel: [f64; 2]) -> Option<Vector3<f64>> {
        let ray = self.camera.unproject(&Vector2::from(pixel).add_scalar(FIRST_CENTRE))?;
        self.surface.intersect(&self.centre(), &(self.world_from_camera.rotation * ray))
    }

    /// The pixel that shows a `point` of the surface; `None` if it is outside the photo, or hidden.
    pub fn pixel(&self, point: &Vector3<f64>) -> Option<[f64; 2]> {
        let offset = point - self.centre();
        let projected = self.camera.project(&self.world_from_camera.inverse_transform_vector(&offset))?;
        let is_inside = (0..2).all(|axis| (0.0..self.camera.size()[axis] as f64).contains(&projected[axis]));
        let pixel = projected.add_scalar(-FIRST_CENTRE).into();
        (is_inside && (self.point(pixel)? - point).norm() < HIDDEN_SHARE * offset.norm()).then_some(pixel)
    }

    /// In grey, with a little noise of its own.
    pub fn photo(&self) -> Image {
        let [width, height] = self.camera.size();
        render(width, height, |x, y| {
            let level = match self.point([x, y]) {
                Some(point) => self.surface.level(&point),
                None => self.surface.background([x, y]),
            };
            u8::nearest(level + NOISE * Texture(self.seed).noise(x as i64, y as i64))
        })
    }

    /// 255 where the photo shows the surface, and 0 on the background.
    pub fn mask(&self) -> Image {
        let [width, height] = self.camera.size();
        render(width, height, |x, y| self.point([x, y]).map_or(0, |_| u8::MAX))
    }
}

/// A seeded number from −1 to 1, for one `quantity` of the item `index`.
pub(crate) fn chance(seed: u64, index: usize, quantity: usize) -> f64 {
    2.0 * Texture(seed).noise(index as i64, quantity as i64)
}

/// A lens without distortion, whose focal length is the width of its photos.
pub(crate) fn pinhole(size: [usize; 2]) -> Intrinsics {
    let [width, height] = size.map(|side| side as f64);
    Intrinsics::new(tiepoint_geometry::CameraModel::SimplePinhole, size, &[width, width / 2.0, height / 2.0])
}
