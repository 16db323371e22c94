//! Cameras and points with known poses, for tests that need tie points and no pictures.

use nalgebra::{Matrix3, UnitQuaternion, Vector3};
use tiepoint_geometry::CameraPrior;
use tiepoint_geometry::two_view::PairMatrix;
use tiepoint_image::synthetic::Texture;
use tiepoint_scene::SampledTie;

pub const SIZE: [usize; 2] = [1200, 800];

/// From −1 to 1 along each axis.
pub fn scatter(seed: u64, index: usize) -> Vector3<f64> {
    Vector3::from_fn(|axis, _| 2.0 * Texture(seed).noise(index as i64, axis as i64))
}

/// A rotation about the vertical, which is y.
pub fn yaw(degrees: f64) -> UnitQuaternion<f64> {
    UnitQuaternion::from_axis_angle(&Vector3::y_axis(), degrees.to_radians())
}

#[derive(Clone, Copy)]
pub struct View {
    pub camera: CameraPrior,
    pub centre: Vector3<f64>,
    pub world_from_camera: UnitQuaternion<f64>,
}

impl View {
    /// It looks along z when `degrees` is 0, and is not quite level.
    pub fn new(focal: f64, centre: [f64; 3], degrees: f64) -> Self {
        let tilt = UnitQuaternion::from_scaled_axis(
            0.1 * scatter(1, (100.0 * (degrees + centre[0]).abs()) as usize),
        );
        Self {
            camera: CameraPrior::pinhole(SIZE, Some(focal)),
            centre: centre.into(),
            world_from_camera: yaw(degrees) * tilt,
        }
    }

    /// With half a pixel of noise; `None` outside the photo.
    pub fn project(&self, point: Vector3<f64>) -> Option<[f32; 2]> {
        let local = self.world_from_camera.inverse() * (point - self.centre);
        let [width, height] = self.camera.size.map(|side| side as f64);
        let pixel = self.camera.intrinsics().project(&local)?.add_scalar(-0.5);
        let seen = pixel + 0.5 * scatter(pixel.x.to_bits(), 0).xy();
        ((0.0..width).contains(&seen.x) && (0.0..height).contains(&seen.y)).then(|| seen.cast().into())
    }

    /// The rotation from its frame to the `other`'s.
    pub fn rotation_to(&self, other: &Self) -> UnitQuaternion<f64> {
        other.world_from_camera.inverse() * self.world_from_camera
    }

    /// F, or a homography if the two share their centre.
    pub fn matrix_to(&self, other: &Self) -> PairMatrix {
        let [a, b] = [self, other].map(|view| view.camera.calibration(view.camera.focal_length.unwrap()));
        let rotated: Matrix3<f64> = self.rotation_to(other).to_rotation_matrix() * a.try_inverse().unwrap();
        let translation = other.world_from_camera.inverse() * (self.centre - other.centre);
        match translation == Vector3::zeros() {
            true => PairMatrix::Homography(b * rotated),
            false => PairMatrix::Fundamental(
                b.try_inverse().unwrap().transpose() * translation.cross_matrix() * rotated,
            ),
        }
    }
}

/// Those `matches` between `points` that the two `views` see. A feature's index is that of its point.
pub fn ties(
    views: [&View; 2],
    points: &[Vector3<f64>],
    matches: impl Iterator<Item = [usize; 2]>,
) -> Vec<SampledTie> {
    let tie = |[a, b]: [usize; 2]| {
        let pixels = [views[0].project(points[a])?, views[1].project(points[b])?];
        Some(SampledTie { features: [a as u32, b as u32], pixels })
    };
    matches.filter_map(tie).collect()
}
