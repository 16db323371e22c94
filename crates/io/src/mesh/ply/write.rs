//! Writes a mesh as binary PLY. A vertex on a seam stays one vertex, as MeshLab and CloudCompare have it.

use std::borrow::Cow;
use std::io::Write;

use tiepoint_core::Result;
use tiepoint_mesh::{Attribute, Mesh, Vertices};

use crate::Pending;
use crate::mesh::corners::at_corner;
use crate::mesh::stream::{put_floats, stream};
use crate::mesh::write::{Paint, Writing, is_translucent};

/// What the file holds, and where.
struct Layout<'a> {
    mesh: &'a Mesh,
    normals: Option<Cow<'a, [[f32; 3]]>>,
    paint: Paint<'a>,
    has_opacity: bool,
    vertex_uvs: Option<&'a Attribute<[f32; 2]>>,
    face_uvs: Option<&'a Attribute<[f32; 2]>>,
    /// The names of the texture files.
    textures: Vec<String>,
    /// Each material's index among them, or −1; none if all triangles have the same.
    numbers: Option<Vec<i32>>,
}

pub fn write(writing: &mut Writing) -> Result<Pending> {
    let mesh = writing.mesh;
    let (textures, numbers) = place_textures(writing)?;
    let number = |material: Option<usize>| material.map_or(-1, |material| numbers[material]);
    let is_numbered = !textures.is_empty() && mesh.parts.iter().any(|part| number(part.material) != 0);
    let on_faces = |uvs: &&Attribute<[f32; 2]>| uvs.corners.is_some() || !textures.is_empty();
    let layout = Layout {
        mesh,
        normals: writing.at_vertices(&mesh.normals, "normals"),
        paint: writing.paint(true),
        has_opacity: mesh.colours.as_ref().is_some_and(|colours| is_translucent(&colours.values)),
        vertex_uvs: mesh.uvs.as_ref().filter(|uvs| !on_faces(uvs)),
        face_uvs: mesh.uvs.as_ref().filter(on_faces),
        numbers: is_numbered.then_some(numbers),
        textures,
    };
    let is_tinted = mesh.materials.iter().any(|material| material.colour != [1.0; 4]);
    writing.lose_any(&[
        (is_tinted, "the colours of materials"),
        (writing.has_named_parts(), "the names of parts"),
    ]);
    mesh.materials
        .iter()
        .flat_map(|material| &material.settings)
        .for_each(|setting| writing.lose_setting(setting));
    writing.output.write(|writer| {
        writer.write_all(layout.header().as_bytes())?;
        stream(writer, mesh.vertices.len(), |vertex, bytes| layout.vertex(vertex, bytes))?;
        stream(writer, mesh.triangles.len(), |triangle, bytes| layout.face(triangle, bytes))
    })
}

/// The names of the textures beside the file, and each material's index among them.
fn place_textures(writing: &mut Writing) -> Result<(Vec<String>, Vec<i32>)> {
    let (mut names, mut numbers) = (Vec::new(), Vec::new());
    for material in &writing.mesh.materials {
        let name = material.texture.as_ref().map(|texture| writing.place(texture)).transpose()?.flatten();
        names.extend(name.clone().filter(|name| !names.contains(name)));
        numbers.push(
            names.iter().position(|known| Some(known) == name.as_ref()).map_or(-1, |index| index as i32),
        );
    }
    Ok((names, numbers))
}

impl Layout<'_> {
    fn header(&self) -> String {
        let properties = |groups: &[(bool, &str, &str)]| -> String {
            let present = groups.iter().filter(|(present, ..)| *present);
            present
                .flat_map(|(_, kind, names)| {
                    names.split(' ').map(move |name| format!("property {kind} {name}\n"))
                })
                .collect()
        };
        let colour = if self.has_opacity { "red green blue alpha" } else { "red green blue" };
        let (vertices, triangles) = (self.mesh.vertices.len(), self.mesh.triangles.len());
        let vertex = properties(&[
            (
                true,
                if matches!(self.mesh.vertices, Vertices::Single(_)) { "float" } else { "double" },
                "x y z",
            ),
            (self.normals.is_some(), "float", "nx ny nz"),
            (self.paint.vertices.is_some(), "uchar", colour),
            (self.vertex_uvs.is_some(), "float", "s t"),
        ]);
        let face = properties(&[
            (
                true,
                if i32::try_from(vertices).is_ok() { "list uchar int" } else { "list uchar uint" },
                "vertex_indices",
            ),
            (self.face_uvs.is_some(), "list uchar float", "texcoord"),
            (self.numbers.is_some(), "int", "texnumber"),
            (self.paint.faces.is_some(), "uchar", colour),
        ]);
        let textures: String =
            self.textures.iter().map(|name| format!("comment TextureFile {name}\n")).collect();
        format!(
            "ply\nformat binary_little_endian 1.0\ncomment tiepoint\n{textures}\
             element vertex {vertices}\n{vertex}element face {triangles}\n{face}end_header\n"
        )
    }

    #[inline]
    fn vertex(&self, vertex: usize, bytes: &mut Vec<u8>) {
        match &self.mesh.vertices {
            Vertices::Single(positions) => put_floats(bytes, positions[vertex]),
            Vertices::Double(positions) => {
                bytes.extend_from_slice(positions[vertex].map(f64::to_le_bytes).as_flattened())
            }
        }
        if let Some(normals) = &self.normals {
            put_floats(bytes, normals[vertex]);
        }
        if let Some(colours) = &self.paint.vertices {
            self.colour(colours[vertex], bytes);
        }
        if let Some(uvs) = self.vertex_uvs {
            put_floats(bytes, uvs.values[vertex]);
        }
    }

    #[inline]
    fn face(&self, triangle: usize, bytes: &mut Vec<u8>) {
        bytes.push(3);
        bytes.extend_from_slice(self.mesh.triangles[triangle].map(u32::to_le_bytes).as_flattened());
        if let Some(uvs) = self.face_uvs {
            bytes.push(6);
            (0..3).for_each(|side| put_floats(bytes, at_corner(uvs, self.mesh, 3 * triangle + side)));
        }
        if let Some(numbers) = &self.numbers {
            bytes.extend(
                self.mesh.material_of(triangle).map_or(-1, |material| numbers[material]).to_le_bytes(),
            );
        }
        if let Some(colours) = self.paint.faces {
            self.colour(at_corner(colours, self.mesh, 3 * triangle), bytes);
        }
    }

    #[inline]
    fn colour(&self, colour: [u8; 4], bytes: &mut Vec<u8>) {
        bytes.extend_from_slice(&colour[..3]);
        if self.has_opacity {
            bytes.push(colour[3]);
        }
    }
}
