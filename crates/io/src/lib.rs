//! Every file that tiepoint reads or writes. `docs/formats.md` lists the formats and their layouts.
//!
//! Inputs are recognised by content, outputs by extension. A job claims each [`Output`] before it starts,
//! writes them all when it has its results, and then commits each [`Pending`] file.

mod cloud;
mod colmap;
mod control;
mod counts;
mod extension;
mod features;
mod gcps;
mod image;
mod labels;
mod mesh;
mod npy;
mod output;
mod pair_list;
mod photos;
mod prj;
mod problem;
mod shared_file;
mod tags;
mod text;
mod ties;
mod volume;

pub use cloud::*;
pub use colmap::*;
pub use control::*;
pub use counts::write_counts;
pub use extension::{CloudFormat, ImageFormat, MeshFormat, require_extension};
pub use features::{write_features, write_table};
pub use gcps::{check_gcps_source, write_gcps};
pub use image::*;
pub use labels::{LabelRow, read_labels};
pub use mesh::*;
pub use output::*;
pub use pair_list::read_pairs;
pub use photos::*;
pub use prj::read_crs;
pub use tags::*;
pub use text::{parse_matrix, read_matrix};
pub use ties::{write_corners, write_ties};
pub use volume::*;
