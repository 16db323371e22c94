//! PLY with faces, on the header and the walk that clouds use.

mod items;
mod read;
mod write;

pub use read::{has_faces, read};
pub use write::write;
