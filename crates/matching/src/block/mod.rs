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
//! | `rotation` | A pair's relative rotation |
//! | `cycles` | Whether a relative rotation closes a cycle of others |
//! | `transfer` | Whether a third photo agrees with a pair's tie points |
//! | `consistency` | Joins those tests, and says which pairs to drop |
//!
//! Nothing here knows of files or of other devices, so any scheduler can drive it.

mod consistency;
pub mod cycles;
mod evidence;
#[cfg(test)]
mod focal_tests;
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

use tiepoint_core::{Context, Result};
use tiepoint_scene::TwoViewGeometry;

pub use self::consistency::{Inconsistency, VerifiedBlock, VerifiedPair};
pub use self::evidence::gather_evidence;
pub use self::graph::{Graph, Pair, in_local_order};
pub use self::photo::{Extractor, MAX_PHOTO_PIXELS, Resident};
pub use self::plan::{Planner, SMALL_BLOCK, Shot, all_pairs};
pub use self::signature::{Signature, Vocabulary};
pub use crate::pair::stored::joins_opposite_halves;

/// The most photos in a block. Comparing their signatures takes a time that grows with the square of their number.
pub const MAX_PHOTOS: usize = 100_000;

/// The ties of two `photos`; `None` if they have none that can be trusted.
pub fn tie(context: &Context, photos: [&Resident; 2], seed: u64) -> Result<Option<TwoViewGeometry>> {
    if photos.iter().any(|photo| photo.spherical) {
        sphere::tie(context, photos, seed)
    } else {
        crate::pair::stored::tie(context, photos, seed)
    }
}
