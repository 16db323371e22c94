//! Clouds as plain text, a point to a line.

mod guess;
mod read;
mod write;

pub use read::open;
pub use write::{Line, write};
