//! Every file that tiepoint reads or writes. `docs/formats.md` lists the formats and their layouts.
//!
//! Inputs are recognised by content, outputs by extension. A job claims each [`Output`] before it starts,
//! writes them all when it has its results, and then commits each [`Pending`] file.

mod extension;
mod features;
mod gcps;
mod image;
mod npy;
mod output;
mod problem;
mod ties;

pub use extension::{ImageFormat, require_extension};
pub use features::write_features;
pub use gcps::{check_gcps_source, write_gcps};
pub use image::{image_size, open_image, read_image, write_image, write_source};
pub use output::{Output, Pending};
pub use ties::{write_corners, write_ties};
