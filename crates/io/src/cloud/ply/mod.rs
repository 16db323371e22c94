//! PLY. [`header`] and [`body`] know nothing of what the elements mean.

pub mod body;
pub mod header;
mod read;
mod write;

pub use read::open;
pub use write::write;
