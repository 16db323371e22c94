//! The matches of two photos, and the geometry that they share.

use nalgebra::Matrix3;
use serde::{Deserialize, Serialize};

use crate::Evidence;

/// What a pair gave. Matches are places in the two photos' features.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TwoViewGeometry {
    /// Those found by their appearance, and those that the model guided to.
    #[serde(with = "tiepoint_core::cluster::plain")]
    pub matches: Vec<[u32; 2]>,
    /// Those of them that are verified.
    #[serde(with = "tiepoint_core::cluster::plain")]
    pub inliers: Vec<[u32; 2]>,
    /// Rows of F, with bᵀ F a = 0.
    pub fundamental: [[f64; 3]; 3],
    /// Rows of the matrix from A to B, if the scene is flat or the camera only turned. F is then not determined.
    pub homography: Option<[[f64; 3]; 3]>,
    /// Where the inliers lie.
    pub overlap: Overlap,
    /// What the block's tests need of them.
    pub evidence: Evidence,
}

impl TwoViewGeometry {
    /// With the two photos exchanged.
    pub fn reversed(self) -> Self {
        let swapped = |matches: Vec<[u32; 2]>| {
            let mut matches: Vec<_> = matches.into_iter().map(|[a, b]| [b, a]).collect();
            matches.sort_unstable();
            matches
        };
        Self {
            matches: swapped(self.matches),
            inliers: swapped(self.inliers),
            fundamental: Matrix3::from(self.fundamental).transpose().into(),
            homography: self.homography.and_then(|rows| Some(Matrix3::from(rows).try_inverse()?.into())),
            overlap: self.overlap.reversed(),
            evidence: self.evidence.reversed(),
        }
    }
}

/// What two photos have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Overlap {
    /// The number of tie points.
    pub ties: usize,
    /// For each photo, a bit for each of 8 × 8 cells that has one.
    pub cells: [u64; 2],
}

impl Overlap {
    /// With the two photos exchanged.
    pub fn reversed(self) -> Self {
        Self { cells: [self.cells[1], self.cells[0]], ..self }
    }
}
