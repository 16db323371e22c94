//! The materials, textures and images of a GLB file that is being written.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};
use tiepoint_core::Result;
use tiepoint_mesh::{Material, Texture};

use super::{COLOUR_FACTOR, COLOUR_MAP, METALLIC, NORMAL_MAP};
use crate::mesh::colours::{in_other_space, linear_from_srgb};
use crate::mesh::texture::kind;
use crate::mesh::write::Writing;
use crate::mesh::{decode_texture, encode_texture, obj};
use crate::tags::without_position;

#[derive(Default)]
pub struct Palette {
    pub materials: Vec<Value>,
    pub textures: Vec<Value>,
    pub samplers: Vec<Value>,
    /// Each is a PNG or a JPEG.
    pub images: Vec<Texture>,
    pub extensions: BTreeSet<String>,
    /// The textures that were asked for, and the image that each became.
    known: Vec<(Texture, Option<usize>)>,
}

/// Sets what `pointer` names, and makes the objects on the way to it.
fn set(json: &mut Value, pointer: &str, value: Value) {
    let slot = pointer.split('/').skip(1).fold(json, |parent, name| {
        if !parent.is_object() {
            *parent = json!({});
        }
        &mut parent[name]
    });
    *slot = value;
}

fn index_in(list: &mut Vec<Value>, value: Value) -> usize {
    list.iter().position(|known| *known == value).unwrap_or_else(|| {
        list.push(value);
        list.len() - 1
    })
}

pub fn media_type(image: &Texture) -> &'static str {
    if kind("", &image.bytes) == Some("png") { "image/png" } else { "image/jpeg" }
}

/// A PNG or JPEG as it is but for its GPS tags, and any other as a PNG.
fn embeddable(texture: &Texture, writing: &mut Writing) -> Result<Texture> {
    if let Some(bytes) = without_position(&texture.bytes) {
        writing.lose(format!(
            "leaves out any GPS tags of the texture \"{}\", and what may repeat them",
            texture.name
        ));
        return Ok(Texture::new(&texture.name, bytes));
    }
    if matches!(kind(&texture.name, &texture.bytes), Some("png" | "jpg")) {
        return Ok(texture.clone());
    }
    let stem = Path::new(&texture.name).file_stem().unwrap_or_default().to_string_lossy();
    encode_texture(
        &format!("{}.png", if stem.is_empty() { "texture" } else { &stem }),
        &decode_texture(texture)?,
    )
}

impl Palette {
    /// `is_translucent` is whether the colours of the vertices are.
    pub fn add(&mut self, material: &Material, is_translucent: bool, writing: &mut Writing) {
        let (mut json, mut options) = (json!({ "name": material.name }), json!({}));
        set(&mut json, COLOUR_FACTOR, json!(in_other_space(material.colour, linear_from_srgb)));
        set(&mut json, METALLIC, json!(0));
        if is_translucent || material.colour[3] < 1.0 {
            json["alphaMode"] = json!("BLEND");
        }
        for setting in &material.settings {
            let value = serde_json::from_str(&setting.value).ok().filter(|_| setting.is_gltf());
            match (&setting.key[..], value, &setting.texture) {
                (COLOUR_MAP, Some(value), _) => options = value,
                (key, Some(value), Some(texture)) => self.set_map(&mut json, key, value, texture, writing),
                (key, Some(value), None) => set(&mut json, key, value),
                (obj::NORMAL_MAP, _, Some(texture)) => {
                    self.set_map(&mut json, NORMAL_MAP, json!({}), texture, writing)
                }
                // This is how MTL says that the texture's own opacity counts.
                ("map_d", _, texture) if *texture == material.texture => json["alphaMode"] = json!("BLEND"),
                _ => writing.lose_setting(setting),
            }
        }
        if let Some(texture) = &material.texture {
            self.set_map(&mut json, COLOUR_MAP, options, texture, writing);
        }
        self.extensions
            .extend(json["extensions"].as_object().into_iter().flat_map(|all| all.keys().cloned()));
        self.materials.push(json);
    }

    fn set_map(
        &mut self,
        json: &mut Value,
        key: &str,
        mut map: Value,
        texture: &Texture,
        writing: &mut Writing,
    ) {
        if writing.mesh.uvs.is_none() {
            return writing.lose("cannot hold the textures of a mesh that has no UVs; .obj can");
        }
        let Some(source) = self.image(texture, writing) else { return };
        let mut entry = json!({ "source": source });
        if let Some(sampler) = map.as_object_mut().and_then(|fields| fields.remove("sampler")) {
            entry["sampler"] = json!(index_in(&mut self.samplers, sampler));
        }
        set(&mut map, "/index", json!(index_in(&mut self.textures, entry)));
        set(json, key, map);
    }

    fn image(&mut self, texture: &Texture, writing: &mut Writing) -> Option<usize> {
        if let Some(&(_, index)) = self.known.iter().find(|(known, _)| known == texture) {
            return index;
        }
        let image = embeddable(texture, writing)
            .inspect_err(|error| writing.lose(format!("leaves out the texture {error}")));
        let index = image.is_ok().then_some(self.images.len());
        self.images.extend(image);
        self.known.push((texture.clone(), index));
        index
    }
}
