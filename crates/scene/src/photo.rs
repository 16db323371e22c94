//! The features of one photo of a block.

use serde::{Deserialize, Serialize};

/// RootSIFT scaled to a length of 512, in OpenCV's order: 4 rows of 4 columns of 8 directions.
pub type Descriptor = [u8; 128];

/// What is stored of a photo.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Photo {
    /// Width and height.
    pub size: [usize; 2],
    /// Whether it is an equirectangular panorama of the whole sphere.
    pub spherical: bool,
    /// x, y and size in pixels, and the angle in degrees from x towards y. Those of one place follow each other.
    #[serde(with = "tiepoint_core::cluster::plain")]
    pub keypoints: Vec<[f32; 4]>,
    /// One for each keypoint.
    #[serde(with = "tiepoint_core::cluster::plain")]
    pub descriptors: Vec<Descriptor>,
}
