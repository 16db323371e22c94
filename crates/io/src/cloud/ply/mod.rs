//! PLY. [`header`] and [`body`] know nothing of what the elements mean.

pub mod body;
pub mod header;
mod read;
mod wide;
mod write;

pub use read::open;
pub use write::write;

/// The first comment of our own files.
const SIGNATURE_COMMENT: &str = "tiepoint";
