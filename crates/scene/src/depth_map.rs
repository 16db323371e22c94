//! What multi-view stereo finds for each pixel of a view.

use bytemuck::{Pod, Zeroable};
use nalgebra::Vector3;
use serde::{Deserialize, Serialize};

/// The surface that one pixel shows. All zeros stand for none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct DepthPixel {
    /// One over the distance along the camera's z.
    pub inverse_depth: f32,
    /// In the camera's frame, towards the camera, with a length of [`NORMAL_LENGTH`](Self::NORMAL_LENGTH).
    pub normal: [i8; 3],
    /// From 0 to 255 for certain.
    pub confidence: u8,
}

impl DepthPixel {
    /// The length at which normals are stored.
    pub const NORMAL_LENGTH: f32 = 127.0;

    /// Whether it shows a surface.
    #[inline]
    pub fn is_valid(&self) -> bool {
        self.inverse_depth > 0.0
    }

    /// The normal with a length of about 1.
    #[inline]
    pub fn unit_normal(&self) -> Vector3<f32> {
        Vector3::from(self.normal.map(f32::from)) * (1.0 / Self::NORMAL_LENGTH)
    }
}

/// Depths, normals and confidences on the pixel grid of a pinhole camera.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DepthMap {
    /// The width and the height.
    pub size: [usize; 2],
    /// Row after row.
    #[serde(with = "tiepoint_core::cluster::plain")]
    pub pixels: Vec<DepthPixel>,
}
