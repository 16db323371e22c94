//! PCD, the Point Cloud Library's format.

mod header;
mod read;
mod write;

pub use header::is_header;
pub use read::open;
pub use write::write;
