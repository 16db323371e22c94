//! A model while its files are read: first the cameras, then any points, and then the images.
//!
//! The tracks come from the images, which name the point of each keypoint.

use std::collections::HashMap;

use nalgebra::{Quaternion, UnitQuaternion, Vector3};
use tiepoint_geometry::rigid::Pose;
use tiepoint_geometry::{CameraModel, Intrinsics};
use tiepoint_scene::{Observation, PosedImage, SparseModel};

use crate::problem::{Problem, Reading};
use crate::text::quoted;

/// A shorter quaternion has no direction.
const MIN_QUATERNION_NORM: f64 = 1e-9;

/// What is wrong with a record, in words that follow the name of its file or its line.
pub type Fault = String;

#[derive(Default)]
pub struct Draft {
    pub model: SparseModel,
    /// The index of each camera and point, by COLMAP's number.
    cameras: HashMap<u64, usize>,
    points: HashMap<u64, usize>,
    /// Each with its point's index.
    observations: Vec<(usize, Observation)>,
}

/// The model that a file calls `name`, if it has been `found`.
pub fn known_model(found: Option<CameraModel>, name: &[u8]) -> Reading<CameraModel> {
    found.ok_or_else(|| {
        Problem::unsupported(format!("the camera model {}", quoted(name)), "undistort the photos first")
    })
}

impl Draft {
    pub fn add_camera(&mut self, id: u64, intrinsics: Intrinsics) -> Result<(), Fault> {
        if self.cameras.insert(id, self.model.cameras.len()).is_some() {
            return Err(format!("has camera \"{id}\" again; give each its own number"));
        }
        self.model.cameras.push(intrinsics);
        Ok(())
    }

    pub fn add_point(&mut self, id: u64, position: &[f64], colour: [u8; 3]) -> Result<(), Fault> {
        if self.points.insert(id, self.model.points.len()).is_some() {
            return Err(format!("has point {id} again; give each its own number"));
        }
        self.model.points.push(Vector3::from_column_slice(position));
        self.model.colours.push(colour);
        Ok(())
    }

    /// Its `pose` is QW, QX, QY, QZ, TX, TY and TZ.
    pub fn add_image(&mut self, name: String, camera: u64, pose: &[f64]) -> Result<(), Fault> {
        let lacking =
            || format!("names camera {camera}, which the file of cameras lacks; take both from one model");
        let camera = *self.cameras.get(&camera).ok_or_else(lacking)?;
        let quaternion = Quaternion::new(pose[0], pose[1], pose[2], pose[3]);
        let rotation = UnitQuaternion::try_new(quaternion, MIN_QUATERNION_NORM)
            .ok_or("has a rotation of all zeros; export the model again")?;
        let camera_from_world = Pose::from_parts([pose[4], pose[5], pose[6]].into(), rotation);
        self.model.images.push(PosedImage { name, camera, camera_from_world });
        Ok(())
    }

    /// Whether keypoints are of any use.
    pub fn has_points(&self) -> bool {
        !self.points.is_empty()
    }

    /// Adds the keypoint number `feature` of the last image, if its `point` is one of the model's.
    pub fn add_keypoint(&mut self, feature: usize, pixel: [f64; 2], point: u64) {
        if let Some((&point, image)) = self.points.get(&point).zip(self.model.images.len().checked_sub(1)) {
            let (image, feature, pixel) = (image as u32, feature as u32, pixel.map(|value| value as f32));
            self.observations.push((point, Observation { image, feature, pixel, deviation: 1.0 }));
        }
    }

    pub fn finish(mut self) -> SparseModel {
        self.observations.sort_by_key(|&(point, _)| point);
        let mut rest = self.observations.into_iter().peekable();
        for point in 0..self.model.points.len() {
            self.model.tracks.push(std::iter::from_fn(|| Some(rest.next_if(|next| next.0 == point)?.1)));
        }
        self.model
    }
}
