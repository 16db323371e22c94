//! Clouds as plain text: a point to a line, or an ESRI grid of heights.

pub(super) mod columns;
mod grid;
mod guess;
mod layout;
mod read;
mod write;

pub use read::open;
pub use write::{Line, write};
