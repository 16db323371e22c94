//! Triangle meshes, and their subdivision.
//!
//! The promised API is what the `tiepoint` crate re-exports.

mod material;
mod mesh;
mod vertices;

pub use material::{Material, Setting, Texture};
pub use mesh::{Attribute, MAX_TRIANGLES, Mesh, Part};
pub use vertices::Vertices;
