//! Reads glTF's materials. A mesh has one set of UVs, so each material says which, and how to transform them.

use serde_json::{Value, json};
use tiepoint_mesh::{Material, Setting, Texture};

use super::container::{Document, Linked, follow};
use super::schema::pick;
use super::{ALPHA_MODE, COLOUR_FACTOR, COLOUR_MAP, METALLIC};
use crate::mesh::colours::{in_other_space, srgb_from_linear};
use crate::mesh::sources::Sources;
use crate::mesh::texture::kind;
use crate::problem::Reading;

/// The older model of materials. Its diffuse colour is taken for the base colour.
const GLOSSY: &str = "/extensions/KHR_materials_pbrSpecularGlossiness";
// OpenGL's numbers for the usual wrapping, and for a filter that shows the pixels.
const REPEAT: u64 = 10497;
const NEAREST: u64 = 9728;

/// Which UVs a map uses, and `KHR_texture_transform`.
#[derive(Clone, Copy, PartialEq)]
pub struct Mapping {
    pub set: u64,
    offset: [f64; 2],
    rotation: f64,
    scale: [f64; 2],
}

struct Reader<'a, 'b> {
    document: &'a Document<'a>,
    sources: &'a mut Sources<'b>,
    /// Each, once it has been asked for.
    images: Vec<Option<Option<Texture>>>,
}

impl Mapping {
    /// That of a reference to a texture.
    pub fn of(map: &Value) -> Self {
        let transform = &map["extensions"]["KHR_texture_transform"];
        let pair = |name: &str, default| [0, 1].map(|axis| transform[name][axis].as_f64().unwrap_or(default));
        Self {
            set: transform["texCoord"].as_u64().or(map["texCoord"].as_u64()).unwrap_or(0),
            offset: pair("offset", 0.0),
            rotation: transform["rotation"].as_f64().unwrap_or(0.0),
            scale: pair("scale", 1.0),
        }
    }

    /// From glTF's UV to a mesh's.
    pub fn function(self) -> impl Fn([f64; 2]) -> [f32; 2] {
        let (sine, cosine) = self.rotation.sin_cos();
        move |[u, v]| {
            let (u, v) = (u * self.scale[0], v * self.scale[1]);
            [self.offset[0] + cosine * u + sine * v, 1.0 - (self.offset[1] - sine * u + cosine * v)]
                .map(|value| value as f32)
        }
    }
}

pub fn read(document: &Document, sources: &mut Sources) -> Reading<(Vec<Material>, Vec<Mapping>)> {
    let mut reader = Reader { document, sources, images: vec![None; document.root.images.len()] };
    document.root.materials.iter().map(|material| reader.material(material)).collect()
}

/// Has opaque materials say so, since the writer would otherwise blend them over translucent vertices.
pub fn state_opacity(materials: &mut [Material]) {
    for Material { settings, .. } in materials {
        if settings.iter().all(|setting| setting.key != ALPHA_MODE) {
            settings.push(Setting::new(ALPHA_MODE, json!("OPAQUE").to_string(), None));
        }
    }
}

/// Adds the factors, switches and maps within `value`, each with its JSON pointer.
fn flatten<'a>(pointer: String, value: &'a Value, leaves: &mut Vec<(String, &'a Value)>) {
    match value.as_object().filter(|fields| !fields.is_empty() && !is_map(&pointer)) {
        Some(fields) => {
            let own = fields.iter().filter(|(name, _)| *name != "extras" && !name.contains('/'));
            own.for_each(|(name, field)| flatten(format!("{pointer}/{name}"), field, leaves));
        }
        None => leaves.push((pointer, value)),
    }
}

fn is_map(pointer: &str) -> bool {
    pointer.ends_with("Texture")
}

/// Whether a setting says no more than a plain material does.
fn is_plain(key: &str, value: &Value) -> bool {
    let numbers =
        |wanted| value.as_array().is_some_and(|all| all.iter().all(|one| one.as_f64() == Some(wanted)));
    match key {
        "" | "/name" | "/extensions" | "/pbrMetallicRoughness" | COLOUR_FACTOR => true,
        METALLIC => value.as_f64() == Some(0.0),
        "/pbrMetallicRoughness/roughnessFactor" => value.as_f64() == Some(1.0),
        "/emissiveFactor" => numbers(0.0),
        ALPHA_MODE => value == "OPAQUE",
        "/doubleSided" => value == false,
        _ => false,
    }
}

impl Reader<'_, '_> {
    fn material(&mut self, json: &Value) -> Reading<(Material, Mapping)> {
        let (mut material, mut leaves) =
            (Material::new(json["name"].as_str().unwrap_or_default()), Vec::new());
        let either = |key, older| json.pointer(&format!("{GLOSSY}/{older}")).or(json.pointer(key));
        let factor = either(COLOUR_FACTOR, "diffuseFactor").unwrap_or(&Value::Null);
        material.colour = in_other_space(
            [0, 1, 2, 3].map(|band| factor[band].as_f64().unwrap_or(1.0) as f32),
            srgb_from_linear,
        );
        if !matches!(json["alphaMode"].as_str(), Some("BLEND" | "MASK")) {
            material.colour[3] = 1.0;
        }
        if json.pointer(METALLIC).or(json.pointer(GLOSSY)).is_none() {
            material.settings.push(Setting::new(METALLIC, "1", None));
        }
        flatten(String::new(), json, &mut leaves);
        leaves.retain(|(key, value)| key != COLOUR_MAP && !is_plain(key, value));
        leaves.splice(..0, either(COLOUR_MAP, "diffuseTexture").map(|map| (COLOUR_MAP.into(), map)));
        let mapping =
            Mapping::of(leaves.iter().find(|(key, _)| is_map(key)).map_or(&Value::Null, |(_, map)| map));
        for (key, value) in leaves {
            let extension = key.split_once("/extensions/").and_then(|(_, rest)| rest.split('/').next());
            // Anisotropy needs the tangents, which a mesh does not have.
            let is_kept = |name: &&str| {
                name.starts_with("KHR_materials_")
                    && !name.ends_with("anisotropy")
                    && !key.starts_with(GLOSSY)
            };
            if let Some(name) = extension.filter(|name| !is_kept(name)) {
                self.sources.leave_out(name);
            } else if !is_map(&key) {
                material.settings.push(Setting::new(key, value.to_string(), None));
            } else if Mapping::of(value) != mapping {
                self.sources.leave_out("maps with UVs of their own");
            } else {
                self.add_map(key, value, &mut material)?;
            }
        }
        Ok((material, mapping))
    }

    /// The setting keeps the map's strength, and the sampler itself in place of its index.
    fn add_map(&mut self, key: String, map: &Value, material: &mut Material) -> Reading<()> {
        let (root, index) = (&self.document.root, |value: &Value| value.as_u64().map(|index| index as usize));
        let Some(texture) = index(&map["index"]).map(|at| pick(&root.textures, at, "texture")).transpose()?
        else {
            return Ok(());
        };
        let others = texture["extensions"].as_object().into_iter().flat_map(|extensions| extensions.values());
        let source = [texture].into_iter().chain(others).find_map(|holder| index(&holder["source"]));
        let Some(image) = source.map(|source| self.image(source)).transpose()?.flatten() else {
            return Ok(());
        };
        let mut options = json!({});
        for name in ["scale", "strength"].into_iter().filter(|name| map[name].is_number()) {
            options[name] = map[name].clone();
        }
        let sampler = index(&texture["sampler"]).map(|at| pick(&root.samplers, at, "sampler")).transpose()?;
        let is_special = |sampler: &&Value| {
            ["wrapS", "wrapT"].iter().any(|axis| sampler[axis].as_u64().is_some_and(|wrap| wrap != REPEAT))
                || sampler["magFilter"] == NEAREST
        };
        sampler.filter(is_special).into_iter().for_each(|sampler| options["sampler"] = sampler.clone());
        if key == COLOUR_MAP {
            material.texture = Some(image);
            material
                .settings
                .extend((options != json!({})).then(|| Setting::new(key, options.to_string(), None)));
        } else {
            material.settings.push(Setting::new(key, options.to_string(), Some(image)));
        }
        Ok(())
    }

    fn image(&mut self, index: usize) -> Reading<Option<Texture>> {
        if let Some(known) = pick(&self.images, index, "image")? {
            return Ok(known.clone());
        }
        let image = &self.document.root.images[index];
        let texture = match (image.buffer_view, image.uri.as_deref().map(follow).transpose()?) {
            (Some(view), _) => self.embedded(index, self.document.view(view)?),
            (_, Some(Linked::Data(bytes))) => self.embedded(index, &bytes),
            (_, Some(Linked::File(name))) => self.sources.texture(self.sources.folder(), &name),
            _ => self.embedded(index, &[]),
        };
        Ok(self.images[index].insert(texture).clone())
    }

    fn embedded(&mut self, index: usize, bytes: &[u8]) -> Option<Texture> {
        let Some(extension) = kind("", bytes) else {
            self.sources.warn(format!("its image {index} is in no known format, and is left out"));
            return None;
        };
        let given =
            self.document.root.images[index].name.as_deref().and_then(|name| name.rsplit(['/', '\\']).next());
        let name = given
            .filter(|name| !name.is_empty())
            .map_or_else(|| format!("{}_{index}", self.sources.stem()), String::from);
        let has_extension = crate::ImageFormat::of(name.as_ref()).is_ok();
        Some(Texture::new(if has_extension { name } else { format!("{name}.{extension}") }, bytes))
    }
}
