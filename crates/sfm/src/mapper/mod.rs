//! The global mapper.

use tiepoint_core::{Context, Result};
use tiepoint_scene::{SparseModel, ViewGraph};

use crate::adjust::Adjustment;

/// One connected model, as a free network.
#[derive(Clone, Debug)]
pub struct Solution {
    /// It has only the cameras that its images use, and no colours.
    pub model: SparseModel,
    /// For each image, its view in the graph. They rise.
    pub views: Vec<usize>,
    /// The last adjustment, with the lens terms that the data supports.
    pub adjustment: Adjustment,
}

/// Why a photo is in no model. `Display` gives a sentence for the report.
#[derive(Clone, Debug, PartialEq)]
pub enum Omission {
    /// It has no verified pair.
    Unmatched,
}

impl std::fmt::Display for Omission {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("it matches no other photo")
    }
}

/// All that a view graph gives.
#[derive(Clone, Debug)]
pub struct Reconstruction {
    /// At least one. The one with the most images comes first.
    pub solutions: Vec<Solution>,
    /// The views that are in none of them.
    pub omitted: Vec<(usize, Omission)>,
}

/// Finds the poses, lenses and points of each group of photos. Refuses a graph that gives no model, or an ambiguous one.
pub fn reconstruct(context: &Context, graph: &ViewGraph, seed: u64) -> Result<Reconstruction> {
    let _ = (context, graph, seed);
    todo!()
}
