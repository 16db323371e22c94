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
    /// Red, green, blue and opacity, from 0 to 1, in sRGB. It multiplies the texture.
    pub colour: [f32; 4],
    /// The picture of its colour.
    pub texture: Option<Texture>,
    /// All else that its file says of it, which a file of the same format can say again.
    pub settings: Vec<Setting>,
}

/// One factor, switch or map of a material, in the words of its format.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Setting {
    /// An MTL keyword, such as `Ks`; or a JSON pointer into a glTF material, such as `/normalTexture`.
    pub key: String,
    /// The arguments or the JSON, without the file of a map.
    pub value: String,
    /// The file of a map. That of the colour's map is [`Material::texture`].
    pub texture: Option<Texture>,
}

impl Setting {
    /// `key`, set to `value`.
    pub fn new(key: impl Into<String>, value: impl Into<String>, texture: Option<Texture>) -> Self {
        Self { key: key.into(), value: value.into(), texture }
    }

    /// Whether its words are those of glTF, rather than MTL.
    pub fn is_gltf(&self) -> bool {
        self.key.starts_with('/')
    }
}

impl Material {
    /// White, matt and opaque.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), colour: [1.0; 4], texture: None, settings: Vec::new() }
    }
}
