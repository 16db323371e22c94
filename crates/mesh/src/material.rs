//! How a surface looks.

use std::sync::Arc;

/// An image file that a material uses, as it was stored.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Texture {
    /// Its file name, without folders.
    pub name: String,
    /// The whole file.
    pub bytes: Arc<[u8]>,
}

impl Texture {
    /// The file `name`, which holds `bytes`.
    pub fn new(name: impl Into<String>, bytes: impl Into<Arc<[u8]>>) -> Self {
        Self { name: name.into(), bytes: bytes.into() }
    }
}

/// How some triangles look.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Material {
    /// As the file gives it.
    pub name: String,
    /// Red, green, blue and opacity, from 0 to 1. It multiplies the texture.
    pub colour: [f32; 4],
    /// The picture of its colour.
    pub texture: Option<Texture>,
}

impl Material {
    /// White, matt and opaque.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), colour: [1.0; 4], texture: None }
    }
}
