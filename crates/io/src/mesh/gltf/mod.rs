//! glTF 2.0: read as GLB or as JSON, and written as GLB.
//!
//! Its v axis points down and its colours are linear, unlike a mesh's. The `gltf` crate keeps a node's translation
//! in single precision, which would cost map coordinates their millimetres, so [`schema`] declares what is read.

mod accessors;
mod container;
mod materials;
mod palette;
mod read;
mod schema;
mod write;

pub use read::{read, strip};
pub use write::{check_size, write};

/// Where a material has the map of its colour.
pub const COLOUR_MAP: &str = "/pbrMetallicRoughness/baseColorTexture";
pub const NORMAL_MAP: &str = "/normalTexture";
const COLOUR_FACTOR: &str = "/pbrMetallicRoughness/baseColorFactor";
const ALPHA_MODE: &str = "/alphaMode";
const METALLIC: &str = "/pbrMetallicRoughness/metallicFactor";

const MAGIC: [u8; 4] = *b"glTF";
const JSON_CHUNK: [u8; 4] = *b"JSON";
const BINARY_CHUNK: [u8; 4] = *b"BIN\0";

// OpenGL's numbers for the types of components.
const BYTE: u32 = 5120;
const UNSIGNED_BYTE: u32 = 5121;
const SHORT: u32 = 5122;
const UNSIGNED_SHORT: u32 = 5123;
const UNSIGNED_INT: u32 = 5125;
const FLOAT: u32 = 5126;
