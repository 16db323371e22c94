//! Image files: one module for each format, under the code that chooses between them.

mod fit;
mod jpeg;
mod npy;
mod numbers;
mod orientation;
mod png;
mod pnm;
mod read;
mod short_tag;
mod tiff;
mod write;

pub use read::{image_size, read_image};
pub use write::write_image;
