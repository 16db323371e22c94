//! The settings of a pair.

use serde::{Deserialize, Serialize};
use tiepoint_core::{Error, Result};

use crate::geometry::ModelKind;

/// How tie points are found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Method {
    /// By their SIFT descriptors: for photos, from any direction and distance.
    #[default]
    Sift,
    /// By correlation around Harris corners, one in each cell of a grid: for scenes and orthophotos.
    Ncc,
}

/// Settings of matching. The defaults are meant for any pair.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct MatchOptions {
    /// How points are found.
    pub method: Method,
    /// The kind of model; by default the simplest that explains the matches.
    pub model: Option<ModelKind>,
    /// Whether the Wallis filter comes first; by default for correlation, and for SIFT if much of an image
    /// lies in deep shadow.
    pub wallis: Option<bool>,
    /// Whether points are refined by least-squares matching; by default they are.
    pub refine: Option<bool>,
    /// The most keypoints in each photo; by default from 12,000 to 32,000, by its size.
    pub max_keypoints: Option<usize>,
    /// About how many points are sought in scenes that are matched in tiles; by default 10,000.
    pub points: Option<usize>,
    /// Seeds the search for the model.
    pub seed: u64,
}

impl MatchOptions {
    /// Fails if an option is out of its range.
    pub fn validate(&self) -> Result<()> {
        let points = self.points.unwrap_or(100);
        Error::require((100..=10_000_000).contains(&points), "points", points, "from 100 to 10,000,000")?;
        let cap = self.max_keypoints.unwrap_or(100);
        Error::require(cap >= 100, "max keypoints", cap, "at least 100")
    }
}
