//! Gathers what is kept of a verified pair, so that a block can be judged without its features.

use tiepoint_core::{Context, Result};
use tiepoint_scene::{Evidence, SampledTie};

use super::Resident;
use crate::geometry::spread;
use crate::pair::stored;

/// The evidence of the sorted `inliers` of two `photos`. Any that name a feature which is not there are ignored.
pub fn gather_evidence(context: &Context, photos: [&Resident; 2], inliers: &[[u32; 2]]) -> Result<Evidence> {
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
    Ok(Evidence { sample: spread(&inliers, Evidence::SAMPLE_SIZE).map(sampled).collect(), contradiction })
}
