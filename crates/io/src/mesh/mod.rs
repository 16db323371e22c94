//! Mesh files: one module for each format, under the code that chooses between them.
//!
//! A reader decodes pieces of its file in parallel, each to a [`draft`], and joins them. The draft then cuts its
//! polygons and fills its gaps, alike for all formats. A writer hands [`stream`] a way to encode one item.

mod beside;
mod colours;
mod corners;
mod draft;
mod gltf;
mod names;
mod obj;
mod off;
mod ply;
mod polygons;
mod precision;
mod read;
mod rows;
mod sources;
mod stl;
mod stream;
mod texture;
mod write;

pub use read::{MeshFile, is_mesh, read_mesh, read_mesh_allowing};
pub use texture::{decode_texture, encode_texture};
pub use write::{check_mesh_size, write_mesh};
