//! Wavefront OBJ, and the MTL files that hold its materials.

mod library;
mod read;
mod statements;
mod write;

pub use read::read;
pub use write::write;

/// The MTL keyword of the colour's map.
pub const COLOUR_MAP: &str = "map_Kd";
/// That of the normals' map, which means what glTF's does.
pub const NORMAL_MAP: &str = "norm";
/// The group of the faces that are in no other.
const NO_GROUP: &str = "default";
