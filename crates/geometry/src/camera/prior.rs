//! A camera as far as it is known before a bundle adjustment: no lens distortion, and the principal point in the middle.

use std::f64::consts::TAU;

use nalgebra::{Matrix3, Vector2, Vector3};

use super::{CameraModel, Intrinsics};

/// Takes a photo's pixels to viewing rays. The centre of the first pixel is at (0, 0).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CameraPrior {
    /// Width and height.
    pub size: [usize; 2],
    /// In pixels; `None` for an equirectangular panorama of the whole sphere.
    pub focal_length: Option<f64>,
    /// How far the natural logarithm of the focal length may be off.
    pub focal_uncertainty: f64,
}

impl CameraPrior {
    /// The guess for a focal length, in lengths of the photo's longer side. It is COLMAP's.
    pub const DEFAULT_FOCAL: f64 = 1.2;
    /// The uncertainty of a focal length that is stated or well determined. It also covers moderate lens distortion.
    pub const KNOWN_FOCAL_UNCERTAINTY: f64 = 0.1;
    /// That of a guess.
    pub const UNKNOWN_FOCAL_UNCERTAINTY: f64 = 1.0;

    /// An ordinary camera, with the focal length that its photos state, or else with a guess.
    pub fn pinhole(size: [usize; 2], stated: Option<f64>) -> Self {
        let (focal, focal_uncertainty) = match stated.filter(|focal| focal.is_normal() && *focal > 0.0) {
            Some(focal) => (focal, Self::KNOWN_FOCAL_UNCERTAINTY),
            None => (Self::DEFAULT_FOCAL * size[0].max(size[1]) as f64, Self::UNKNOWN_FOCAL_UNCERTAINTY),
        };
        Self { size, focal_length: Some(focal), focal_uncertainty }
    }

    /// The camera of a 360° panorama.
    pub fn spherical(size: [usize; 2]) -> Self {
        Self { size, focal_length: None, focal_uncertainty: 0.0 }
    }

    /// The model and the parameters that a calibration starts from.
    pub fn intrinsics(&self) -> Intrinsics {
        let [width, height] = self.size.map(|side| side as f64);
        match self.focal_length {
            Some(focal) => Intrinsics::new(
                CameraModel::SimpleRadial,
                self.size,
                &[focal, width / 2.0, height / 2.0, 0.0],
            ),
            None => Intrinsics::new(CameraModel::Equirectangular, self.size, &[width, height]),
        }
    }

    /// The unit ray of a pixel.
    pub fn ray(&self, pixel: [f64; 2]) -> Vector3<f64> {
        self.intrinsics().unproject(&Vector2::from(pixel).add_scalar(0.5)).expect("nothing is distorted")
    }

    /// The angle of a pixel in the middle of the photo, in radians.
    pub fn pixel_angle(&self) -> f64 {
        self.focal_length.map_or(TAU / self.size[0] as f64, f64::recip)
    }

    /// K, from rays to homogeneous pixels, if it had this focal length.
    #[inline]
    pub fn calibration(&self, focal: f64) -> Matrix3<f64> {
        let [x, y] = self.size.map(|side| (side as f64 - 1.0) / 2.0);
        Matrix3::new(focal, 0.0, x, 0.0, focal, y, 0.0, 0.0, 1.0)
    }
}
