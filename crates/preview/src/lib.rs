//! Pictures of results, drawn in memory.
//!
//! Positions in an image have the centre of its top-left pixel at (0, 0). Positions in a picture have the
//! picture's top-left corner there.

mod canvas;
mod chart;
mod closeups;
mod counts;
mod dense;
mod faces;
mod graph;
mod hulls;
mod layout;
mod legend;
mod meshes;
mod overlay;
mod parallel;
mod render;
mod scale;
mod scans;
mod sparse;
mod text;
mod thumbnail;
mod ties;
mod tomograms;

pub use chart::{Chart, Series, chart};
pub use closeups::{Closeup, closeups};
pub use counts::counts;
pub use dense::{DensePreview, DenseScene};
pub use faces::{Portrait, faces};
pub use graph::{Node, graph, is_graph};
pub use hulls::{OUTLINED, Outline, hull};
pub use meshes::meshes;
pub use overlay::overlay;
pub use render::Model;
pub use scans::{Layer, scans};
pub use sparse::{ControlMark, SparseScene, sparse_model};
pub use ties::{Cells, Tie, tie_points};
pub use tomograms::tomogram;
