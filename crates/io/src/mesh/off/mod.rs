//! Geomview's OFF, in text: `[ST][C][N]OFF`, the counts, the vertices and the faces.

mod read;
mod write;

pub use read::{is_keyword, read};
pub use write::write;
