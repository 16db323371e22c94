//! Every file that tiepoint reads or writes. `docs/formats.md` lists the formats and their layouts.
//!
//! Inputs are recognised by content, outputs by extension. A job claims each [`Output`] before it starts,
//! writes them all when it has its results, and then commits each [`Pending`] file.

mod extension;
mod features;
mod image;
mod npy;
mod output;
mod problem;
mod ties;

pub use extension::{ImageFormat, require_extension};
pub use features::write_features;
pub use image::{image_size, read_image, write_image};
pub use output::{Output, Pending};
pub use ties::write_ties;
