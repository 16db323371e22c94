//! What is kept of a verified pair, so that a block can be judged without its features.

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};
use tiepoint_core::{Context, Result};

use super::Resident;
use crate::geometry::spread;
use crate::pair::{Contradiction, stored};

/// One tie point of a pair. Databases store it as it lies in memory.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct SampledTie {
    /// Its feature in each photo.
    pub features: [u32; 2],
    /// Its x and y in each photo.
    pub pixels: [[f32; 2]; 2],
}

/// A sample of what supports a pair, and what contradicts it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    /// Up to [`SAMPLE_SIZE`](Self::SAMPLE_SIZE) of its tie points.
    #[serde(with = "tiepoint_core::cluster::plain")]
    pub sample: Vec<SampledTie>,
    /// Its missing features, if they speak against it.
    pub contradiction: Option<Contradiction>,
}

impl Evidence {
    /// The most tie points in a sample. They fix a rotation to about a degree.
    pub const SAMPLE_SIZE: usize = 32;

    /// For the sorted `inliers` of two `photos`. Any that name a feature which is not there are ignored.
    pub fn of(context: &Context, photos: [&Resident; 2], inliers: &[[u32; 2]]) -> Result<Self> {
        let exists = |tie: &[u32; 2]| (0..2).all(|side| (tie[side] as usize) < photos[side].keypoints.len());
        let inliers: Vec<[u32; 2]> = inliers.iter().copied().filter(exists).collect();
        let sampled = |features: [u32; 2]| SampledTie {
            features,
            pixels: [0, 1].map(|side| photos[side].keypoints[features[side] as usize].position()),
        };
        // No affine map outlines the overlap of a spherical panorama.
        let contradiction = match photos.iter().any(|photo| photo.spherical) {
            true => None,
            false => stored::contradiction(context, photos, &inliers)?,
        };
        Ok(Self { sample: spread(&inliers, Self::SAMPLE_SIZE).map(sampled).collect(), contradiction })
    }

    /// With the two photos exchanged.
    pub fn reversed(mut self) -> Self {
        for tie in &mut self.sample {
            tie.features.reverse();
            tie.pixels.reverse();
        }
        self
    }
}
