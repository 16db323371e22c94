//! Calibrated cameras, posed images, and the points that tie them.

use nalgebra::{Vector2, Vector3};
use tiepoint_geometry::rigid::Pose;
use tiepoint_geometry::{Intrinsics, Similarity};

use crate::{Observation, Tracks};

/// A photo whose pose is known.
#[derive(Clone, Debug, PartialEq)]
pub struct PosedImage {
    /// Its path from the folder of the photos.
    pub name: String,
    /// Its index among the model's cameras.
    pub camera: usize,
    /// The camera looks along its z, with x to the right and y down.
    pub camera_from_world: Pose,
}

impl PosedImage {
    /// The projection centre, in the world.
    pub fn centre(&self) -> Vector3<f64> {
        self.camera_from_world.inverse().translation.vector
    }
}

/// The result of structure from motion, with COLMAP's conventions.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SparseModel {
    /// Several images may share one.
    pub cameras: Vec<Intrinsics>,
    /// The registered photos.
    pub images: Vec<PosedImage>,
    /// Their positions in the world.
    pub points: Vec<Vector3<f64>>,
    /// One for each point, or none.
    pub colours: Vec<[u8; 3]>,
    /// One for each point.
    pub tracks: Tracks,
}

impl SparseModel {
    /// The camera of an `image`.
    #[inline]
    pub fn camera_of(&self, image: usize) -> &Intrinsics {
        &self.cameras[self.images[image].camera]
    }

    /// The unit vector in the world along which an `image` looks at a `pixel`; `None` where its lens has no ray.
    #[inline]
    pub fn ray_direction(&self, image: usize, pixel: &Vector2<f64>) -> Option<Vector3<f64>> {
        let in_camera = self.camera_of(image).unproject(pixel)?;
        Some(self.images[image].camera_from_world.inverse_transform_vector(&in_camera))
    }

    /// The pixel at which an `image` shows a `point`; `None` where its lens has none.
    #[inline]
    pub fn project(&self, image: usize, point: &Vector3<f64>) -> Option<Vector2<f64>> {
        let PosedImage { camera, camera_from_world: pose, .. } = &self.images[image];
        self.cameras[*camera].project(&(pose.rotation * point + pose.translation.vector))
    }

    /// The distance in pixels from an `observation` to its `point`; infinite where the lens has no pixel for that.
    #[inline]
    pub fn reprojection_error(&self, point: &Vector3<f64>, observation: &Observation) -> f64 {
        let projected = self.project(observation.image as usize, point);
        projected.map_or(f64::INFINITY, |pixel| (pixel - observation.position()).norm())
    }

    /// Moves the world. Every point keeps its pixels.
    pub fn transform(&mut self, new_from_old: &Similarity) {
        let old_from_new = new_from_old.pose.inverse();
        for point in &mut self.points {
            *point = new_from_old.apply(point);
        }
        for PosedImage { camera_from_world, .. } in &mut self.images {
            camera_from_world.translation.vector *= new_from_old.scale;
            *camera_from_world *= old_from_new;
        }
    }
}
