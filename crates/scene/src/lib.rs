//! The data in which the algorithms and the file formats meet. It has no algorithm, and touches no file.
//!
//! The promised API is what the `tiepoint` crate re-exports.

mod depth_map;
mod evidence;
mod options;
mod photo;
mod sparse_model;
mod tracks;
mod two_view;
mod view_graph;
mod volume;

pub use depth_map::{DepthMap, DepthPixel};
pub use evidence::{Contradiction, Evidence, SampledTie};
pub use options::BlockOptions;
pub use photo::{Descriptor, Photo};
pub use sparse_model::{PosedImage, SparseModel};
pub use tracks::{Observation, Tracks};
pub use two_view::{Overlap, TwoViewGeometry};
pub use view_graph::{Calibration, InitialCamera, View, ViewGraph, ViewPair};
pub use volume::{MAX_TILT_SIDE, MAX_TILTS, MAX_VIEWS, Volume};
