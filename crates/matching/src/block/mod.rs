//! A block of photos: each one's features, which pairs to try, and the ties of a pair.
//!
//! | File | Does |
//! |---|---|
//! | `photo` | A photo's features, on the host and on a device |
//! | `signature` | Sums up a photo in 8,192 bits, by words that are learnt from the block |
//! | `plan` | Chooses pairs in rounds, from what the last ones gave |
//! | `sphere` | Verifies a pair that has a spherical panorama |
//! | `graph` | The verified pairs, their groups, and an order of pairs that keeps photos in memory |
//! | `evidence` | What is kept of a verified pair for the tests below |
//! | `focal` | The focal lengths that no tag states |
//! | `rotation` | A pair's relative rotation |
//! | `cycles` | Whether a relative rotation closes a cycle of others |
//! | `transfer` | Whether a third photo agrees with a pair's tie points |
//! | `consistency` | Joins those tests, and says which pairs to drop |
//!
//! Nothing here knows of files or of other devices, so any scheduler can drive it.

mod consistency;
pub mod cycles;
mod evidence;
pub mod focal;
mod graph;
mod photo;
mod plan;
pub mod rotation;
mod signature;
#[cfg(test)]
mod simulated;
mod sphere;
#[cfg(test)]
mod tests;
mod transfer;

use serde::{Deserialize, Serialize};
use tiepoint_core::{Context, Error, Result};

pub use self::consistency::{Inconsistency, VerifiedBlock, VerifiedPair};
pub use self::evidence::{Evidence, SampledTie};
pub use self::graph::{Graph, Overlap, Pair, in_local_order};
pub use self::photo::{Extractor, MAX_PHOTO_PIXELS, Photo, Resident};
pub use self::plan::{Planner, SMALL_BLOCK, Shot, all_pairs};
pub use self::signature::{Signature, Vocabulary};
pub use crate::pair::stored::Ties;

/// The most photos in a block. Comparing their signatures takes a time that grows with the square of their number.
pub const MAX_PHOTOS: usize = 100_000;

/// The ties of two `photos`; `None` if they have none that can be trusted.
pub fn tie(context: &Context, photos: [&Resident; 2], seed: u64) -> Result<Option<Ties>> {
    if photos.iter().any(|photo| photo.spherical) {
        sphere::tie(context, photos, seed)
    } else {
        crate::pair::stored::tie(context, photos, seed)
    }
}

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
