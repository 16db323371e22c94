//! Writes a mesh as GLB: a node for each name of a part, and in it a primitive for each material.
//!
//! The buffer holds the interleaved vertices, then the indices, then the images. glTF has one index for all of
//! a corner's values, so a vertex on a seam is written once for each side.

use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;

use foldhash::HashMap;
use nalgebra::Vector3;
use rayon::prelude::*;
use serde_json::{Value, json};
use tiepoint_core::{Error, Result};
use tiepoint_mesh::{Attribute, Material, Mesh, Part, Vertices};

use super::palette::{Palette, media_type};
use super::{BINARY_CHUNK, FLOAT, JSON_CHUNK, MAGIC, UNSIGNED_INT, UNSIGNED_SHORT};
use crate::Pending;
use crate::mesh::colours::linear_from_srgb;
use crate::mesh::corners::{Wedges, at_corner, unit};
use crate::mesh::precision::offset;
use crate::mesh::stream::{put_floats, stream};
use crate::mesh::write::{Writing, is_translucent};

// OpenGL's numbers for what a buffer view holds.
const VERTEX_DATA: u32 = 34962;
const INDEX_DATA: u32 = 34963;
/// The file's header, and those of its two chunks.
const HEADER_BYTES: u64 = 28;

/// The triangles of one name and one material, and their vertices, in the file's order.
struct Primitive<'a> {
    name: &'a str,
    material: Option<usize>,
    vertices: Range<usize>,
    triangles: Range<usize>,
}

struct Layout<'a> {
    mesh: &'a Mesh,
    primitives: Vec<Primitive<'a>>,
    /// The file's vertices and triangles, unless they are the mesh's own.
    wedges: Option<Wedges>,
    /// The translation of every node.
    origin: [f64; 3],
}

/// Each attribute of a vertex: its name, its type, that of its components, and its bytes.
fn attributes(mesh: &Mesh) -> impl Iterator<Item = (&'static str, &'static str, u32, usize)> {
    let all = [
        Some(("POSITION", "VEC3", FLOAT, 12)),
        mesh.normals.as_ref().map(|_| ("NORMAL", "VEC3", FLOAT, 12)),
        mesh.uvs.as_ref().map(|_| ("TEXCOORD_0", "VEC2", FLOAT, 8)),
        // Linear levels need 16 bits to give back the dark ones of sRGB.
        mesh.colours.as_ref().map(|_| ("COLOR_0", "VEC4", UNSIGNED_SHORT, 8)),
    ];
    all.into_iter().flatten()
}

fn stride(mesh: &Mesh) -> usize {
    attributes(mesh).map(|(.., bytes)| bytes).sum()
}

/// Fails if so many vertices and triangles are too much, whatever else the file holds.
pub fn check_size(path: &Path, like: &Mesh, vertices: u64, triangles: u64) -> Result<()> {
    let used = vertices.min(triangles.saturating_mul(3));
    length(path, used.saturating_mul(stride(like) as u64).saturating_add(triangles.saturating_mul(12)))
        .map(drop)
}

fn length(path: &Path, bytes: u64) -> Result<u32> {
    u32::try_from(bytes).map_err(|_| {
        let size = bytes as f64 / f64::from(1 << 30);
        Error::file(
            path,
            format!("would take at least {size:.2} GiB, but a GLB file holds under 4 GiB; write .ply"),
        )
    })
}

pub fn write(writing: &mut Writing) -> Result<Pending> {
    let (mesh, mut palette) = (writing.mesh, Palette::default());
    let layout = Layout::of(mesh);
    writing.round_positions(layout.origin)?;
    // glTF's default material is a metal, so triangles that have none get a plain one.
    let plain = layout
        .primitives
        .iter()
        .any(|primitive| primitive.material.is_none())
        .then(|| Material::new("plain"));
    let translucent = mesh.colours.as_ref().is_some_and(|colours| is_translucent(&colours.values));
    mesh.materials.iter().chain(&plain).for_each(|material| palette.add(material, translucent, writing));

    let lengths = [layout.vertex_count() * stride(mesh), mesh.triangles.len() * 12].into_iter();
    let lengths: Vec<_> = lengths.chain(palette.images.iter().map(|image| image.bytes.len())).collect();
    let binary = lengths.iter().map(|length| length.next_multiple_of(4)).sum();
    let mut json = layout.document(&palette, &lengths, binary).to_string().into_bytes();
    json.resize(json.len().next_multiple_of(4), b' ');
    let total = length(writing.output.path(), HEADER_BYTES + json.len() as u64 + binary as u64)?;
    writing.output.write(|writer| {
        let [version, total, json_length, binary] =
            [2, total, json.len() as u32, binary as u32].map(u32::to_le_bytes);
        writer.write_all([MAGIC, version, total, json_length, JSON_CHUNK].as_flattened())?;
        writer.write_all(&json)?;
        writer.write_all([binary, BINARY_CHUNK].as_flattened())?;
        layout.write_vertices(writer)?;
        layout.write_indices(writer)?;
        palette.images.iter().try_for_each(|image| {
            writer.write_all(&image.bytes)?;
            writer.write_all(&[0; 3][..image.bytes.len().next_multiple_of(4) - image.bytes.len()])
        })
    })
}

/// The parts that have triangles, gathered by name and then by material, in the order that those first come.
fn groups(mesh: &Mesh) -> Vec<Vec<&Part>> {
    let (mut groups, mut known, mut names) =
        (Vec::<Vec<&Part>>::new(), HashMap::default(), HashMap::default());
    for part in mesh.parts.iter().filter(|part| !part.triangles.is_empty()) {
        let index = *known.entry((&part.name, part.material)).or_insert(groups.len());
        names.entry(&part.name).or_insert(index);
        groups.resize(groups.len().max(index + 1), Vec::new());
        groups[index].push(part);
    }
    groups.sort_by_key(|parts| names[&parts[0].name]);
    groups
}

/// Whether two corners of one vertex have the same value.
fn agree<T: Copy + PartialEq>(attribute: &Option<Attribute<T>>, mesh: &Mesh, a: usize, b: usize) -> bool {
    attribute
        .as_ref()
        .is_none_or(|own| own.corners.is_none() || at_corner(own, mesh, a) == at_corner(own, mesh, b))
}

fn has_corners<T>(attribute: &Option<Attribute<T>>) -> bool {
    attribute.as_ref().is_some_and(|attribute| attribute.corners.is_some())
}

impl<'a> Layout<'a> {
    fn of(mesh: &'a Mesh) -> Self {
        let is_far = matches!(mesh.vertices, Vertices::Double(_)) && !mesh.vertices.fit_single();
        let centre = |[least, most]: [[f64; 3]; 2]| [0, 1, 2].map(|axis| least[axis].midpoint(most[axis]));
        let origin = if is_far { centre(mesh.vertices.bounds()) } else { [0.0; 3] };
        let (groups, all) = (groups(mesh), 0..mesh.triangles.len());
        let primitive = |parts: Option<&Vec<&'a Part>>, vertices, triangles| {
            let (name, material) = parts.map_or(("", None), |parts| (&parts[0].name[..], parts[0].material));
            Primitive { name, material, vertices, triangles }
        };
        if groups.len() <= 1
            && !(has_corners(&mesh.uvs) || has_corners(&mesh.normals) || has_corners(&mesh.colours))
        {
            let primitives = vec![primitive(groups.first(), 0..mesh.vertices.len(), all)];
            return Self { mesh, primitives, wedges: None, origin };
        }
        let alike = |a, b| {
            agree(&mesh.uvs, mesh, a, b)
                && agree(&mesh.normals, mesh, a, b)
                && agree(&mesh.colours, mesh, a, b)
        };
        let (mut wedges, mut primitives) = (Wedges::new(mesh.vertices.len()), Vec::new());
        for parts in (0..groups.len().max(1)).map(|index| groups.get(index)) {
            let (vertex, triangle) = (wedges.corners.len(), wedges.triangles.len());
            wedges.floor = vertex as u32;
            match parts {
                Some(parts) => {
                    parts.iter().for_each(|part| wedges.add(&mesh.triangles, part.triangles.clone(), alike))
                }
                None => wedges.add(&mesh.triangles, all.clone(), alike),
            }
            primitives.push(primitive(parts, vertex..wedges.corners.len(), triangle..wedges.triangles.len()));
        }
        Self { mesh, primitives, wedges: Some(wedges), origin }
    }

    fn vertex_count(&self) -> usize {
        self.primitives.last().map_or(0, |last| last.vertices.end)
    }

    #[inline]
    fn position(&self, vertex: usize) -> [f32; 3] {
        let own =
            |wedges: &Wedges| self.mesh.triangles.as_flattened()[wedges.corners[vertex] as usize] as usize;
        offset(&self.mesh.vertices, self.wedges.as_ref().map_or(vertex, own), self.origin)
    }

    #[inline]
    fn value<T: Copy>(&self, attribute: &Attribute<T>, vertex: usize) -> T {
        match &self.wedges {
            Some(wedges) => at_corner(attribute, self.mesh, wedges.corners[vertex] as usize),
            None => attribute.values[vertex],
        }
    }

    fn write_vertices(&self, writer: &mut (impl Write + Send)) -> io::Result<()> {
        let linear: [u16; 256] =
            std::array::from_fn(|level| (linear_from_srgb(level as f32 / 255.0) * 65535.0).round() as u16);
        stream(writer, self.vertex_count(), |vertex, bytes| {
            put_floats(bytes, self.position(vertex));
            if let Some(normals) = &self.mesh.normals {
                put_floats(bytes, unit(Vector3::from(self.value(normals, vertex)).cast()));
            }
            if let Some(uvs) = &self.mesh.uvs {
                let [u, v] = self.value(uvs, vertex);
                put_floats(bytes, [u, 1.0 - v]);
            }
            if let Some(colours) = &self.mesh.colours {
                let [red, green, blue, opacity] = self.value(colours, vertex).map(usize::from);
                let levels = [linear[red], linear[green], linear[blue], opacity as u16 * 257];
                bytes.extend_from_slice(levels.map(u16::to_le_bytes).as_flattened());
            }
        })
    }

    fn write_indices(&self, writer: &mut (impl Write + Send)) -> io::Result<()> {
        let all = self.wedges.as_ref().map_or(&self.mesh.triangles, |wedges| &wedges.triangles);
        self.primitives.iter().try_for_each(|primitive| {
            let (triangles, first) = (&all[primitive.triangles.clone()], primitive.vertices.start as u32);
            stream(writer, triangles.len(), |index, bytes| {
                bytes.extend_from_slice(
                    triangles[index].map(|vertex| (vertex - first).to_le_bytes()).as_flattened(),
                );
            })
        })
    }

    /// `lengths` are those of the buffer views.
    fn document(&self, palette: &Palette, lengths: &[usize], binary: usize) -> Value {
        let (mut nodes, mut meshes, mut accessors, mut views, mut start) =
            (vec![], vec![], vec![], vec![], 0);
        for group in self.primitives.chunk_by(|a, b| a.name == b.name) {
            let mut node = json!({ "mesh": meshes.len() });
            if !group[0].name.is_empty() {
                node["name"] = json!(group[0].name);
            }
            if self.origin != [0.0; 3] {
                node["translation"] = json!(self.origin);
            }
            nodes.push(node);
            let primitives: Vec<_> =
                group.iter().map(|primitive| self.describe(primitive, &mut accessors)).collect();
            meshes.push(json!({ "primitives": primitives }));
        }
        for length in lengths {
            views.push(json!({ "buffer": 0, "byteOffset": start, "byteLength": length }));
            start += length.next_multiple_of(4);
        }
        views[0]["byteStride"] = json!(stride(self.mesh));
        (views[0]["target"], views[1]["target"]) = (json!(VERTEX_DATA), json!(INDEX_DATA));
        let images = palette.images.iter().zip(2..);
        let images: Vec<_> = images.map(|(image, view)| json!({ "name": image.name, "mimeType": media_type(image), "bufferView": view })).collect();
        let mut document = json!({
            "asset": { "version": "2.0", "generator": "tiepoint" }, "extensionsUsed": palette.extensions,
            "scene": 0, "scenes": [{ "nodes": (0..nodes.len()).collect::<Vec<_>>() }], "nodes": nodes,
            "meshes": meshes, "materials": palette.materials, "textures": palette.textures,
            "samplers": palette.samplers, "images": images, "accessors": accessors, "bufferViews": views,
            "buffers": [{ "byteLength": binary }],
        });
        // glTF allows no empty list.
        document.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| *value != json!([])));
        document
    }

    fn describe(&self, primitive: &Primitive, accessors: &mut Vec<Value>) -> Value {
        let Primitive { vertices, triangles, .. } = primitive;
        let (first, mut indices, mut start) =
            (accessors.len(), json!({}), vertices.start * stride(self.mesh));
        for (name, shape, component, bytes) in attributes(self.mesh) {
            indices[name] = json!(accessors.len());
            accessors.push(json!({
                "bufferView": 0, "byteOffset": start, "count": vertices.len(), "type": shape,
                "componentType": component, "normalized": component != FLOAT,
            }));
            start += bytes;
        }
        let union = |[a, b]: [Vector3<f32>; 2], [c, d]: [Vector3<f32>; 2]| [a.inf(&c), b.sup(&d)];
        let corners = vertices
            .clone()
            .into_par_iter()
            .with_min_len(1 << 14)
            .map(|vertex| [self.position(vertex).into(); 2]);
        let [least, most] = corners.reduce_with(union).unwrap_or_default().map(<[f32; 3]>::from);
        (accessors[first]["min"], accessors[first]["max"]) = (json!(least), json!(most));
        accessors.push(json!({
            "bufferView": 1, "byteOffset": 12 * triangles.start, "count": 3 * triangles.len(), "type": "SCALAR",
            "componentType": UNSIGNED_INT,
        }));
        let material = primitive.material.unwrap_or(self.mesh.materials.len());
        json!({ "attributes": indices, "indices": accessors.len() - 1, "material": material })
    }
}
