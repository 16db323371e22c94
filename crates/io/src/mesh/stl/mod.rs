//! STL: triangles that share nothing, in text or in binary.

mod read;
mod rounding;
mod write;

pub use read::{is_binary, is_text, read};
pub use write::write;

/// Eighty bytes of any text, and the number of triangles.
const HEADER_BYTES: usize = 84;
/// A normal, three corners and two spare bytes.
const RECORD_BYTES: usize = 50;
