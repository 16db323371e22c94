//! A camera as far as it is known before a bundle adjustment: no lens distortion, and the principal point in the middle.

use std::f64::consts::{PI, TAU};

use nalgebra::{Matrix3, Vector3};

/// The uncertainty of a focal length that is stated or well determined. It also covers moderate lens distortion.
pub(super) const KNOWN_FOCAL_UNCERTAINTY: f64 = 0.1;
/// That of a guess.
pub(super) const UNKNOWN_FOCAL_UNCERTAINTY: f64 = 1.0;

/// Takes a photo's pixels to viewing rays.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Camera {
    /// Width and height.
    pub size: [usize; 2],
    /// In pixels; `None` for an equirectangular panorama of the whole sphere.
    pub focal_length: Option<f64>,
    /// How far the natural logarithm of the focal length may be off.
    pub focal_uncertainty: f64,
}

impl Camera {
    /// The guess for a focal length, in lengths of the photo's longer side. It is COLMAP's.
    pub const DEFAULT_FOCAL: f64 = 1.2;

    /// An ordinary camera, with the focal length that its photos state, or else with a guess.
    pub fn pinhole(size: [usize; 2], stated: Option<f64>) -> Self {
        let stated = stated.filter(|focal| focal.is_normal() && *focal > 0.0);
        Self {
            size,
            focal_length: Some(stated.unwrap_or(Self::DEFAULT_FOCAL * size[0].max(size[1]) as f64)),
            focal_uncertainty: if stated.is_some() {
                KNOWN_FOCAL_UNCERTAINTY
            } else {
                UNKNOWN_FOCAL_UNCERTAINTY
            },
        }
    }

    /// The camera of a 360° panorama.
    pub fn spherical(size: [usize; 2]) -> Self {
        Self { size, focal_length: None, focal_uncertainty: 0.0 }
    }

    /// The unit ray of a pixel, with x to the right, y down, and z through the middle of the photo.
    pub fn ray(&self, pixel: [f64; 2]) -> Vector3<f64> {
        let [x, y] = self.centre();
        match self.focal_length {
            Some(focal) => Vector3::new(pixel[0] - x, pixel[1] - y, focal).normalize(),
            None => spherical_ray(self.size, pixel),
        }
    }

    /// The angle of a pixel in the middle of the photo, in radians.
    pub(super) fn pixel_angle(&self) -> f64 {
        self.focal_length.map_or(TAU / self.size[0] as f64, f64::recip)
    }

    /// The matrix from rays to homogeneous pixels, if it had this focal length.
    pub(super) fn calibration(&self, focal: f64) -> Matrix3<f64> {
        let [x, y] = self.centre();
        Matrix3::new(focal, 0.0, x, 0.0, focal, y, 0.0, 0.0, 1.0)
    }

    fn centre(&self) -> [f64; 2] {
        self.size.map(|side| (side as f64 - 1.0) / 2.0)
    }
}

/// As [`Camera::ray`], for an equirectangular panorama of that `size`.
pub(super) fn spherical_ray(size: [usize; 2], [x, y]: [f64; 2]) -> Vector3<f64> {
    let azimuth = TAU * ((x + 0.5) / size[0] as f64 - 0.5);
    let depression = PI * ((y + 0.5) / size[1] as f64 - 0.5);
    Vector3::new(depression.cos() * azimuth.sin(), depression.sin(), depression.cos() * azimuth.cos())
}
