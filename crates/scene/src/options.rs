//! The settings that a block's features and matches depend on.

use serde::{Deserialize, Serialize};
use tiepoint_core::{Error, Result};

/// Settings of a block. A database keeps those that it was begun with.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BlockOptions {
    /// The most keypoints in each photo, from 100 to 100,000. One with several directions gives several features.
    pub max_keypoints: usize,
    /// Whether all photos of one size share a camera, whatever their tags say.
    pub single_camera: bool,
    /// Seeds the search for each pair's geometry.
    pub seed: u64,
}

impl Default for BlockOptions {
    fn default() -> Self {
        // With fewer keypoints, the mapper gets fewer points than from COLMAP's own.
        Self { max_keypoints: 12_000, single_camera: false, seed: 0 }
    }
}

impl BlockOptions {
    /// Fails if an option is out of its range.
    pub fn validate(&self) -> Result<()> {
        let cap = self.max_keypoints;
        Error::require((100..=100_000).contains(&cap), "max keypoints", cap, "from 100 to 100,000")
    }
}
