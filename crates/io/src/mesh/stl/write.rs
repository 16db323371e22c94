//! Writes a mesh as binary STL.

use std::io::Write;

use tiepoint_core::Result;
use tiepoint_mesh::areas::area_normal;

use super::HEADER_BYTES;
use crate::Pending;
use crate::mesh::corners::unit;
use crate::mesh::stream::{put_floats, stream};
use crate::mesh::write::Writing;

pub fn write(writing: &mut Writing) -> Result<Pending> {
    let mesh = writing.mesh;
    writing.round_positions([0.0; 3])?;
    writing.lose_any(&[
        (mesh.uvs.is_some(), "UVs"),
        (mesh.normals.is_some(), "the normals of vertices"),
        (mesh.colours.is_some(), "colours"),
        (!mesh.materials.is_empty(), "materials"),
        (writing.has_named_parts(), "the names of parts"),
    ]);
    writing.output.write(|writer| {
        write!(writer, "{:1$}", "Binary STL, written by tiepoint", HEADER_BYTES - 4)?;
        writer.write_all(&(mesh.triangles.len() as u32).to_le_bytes())?;
        stream(writer, mesh.triangles.len(), |triangle, bytes| {
            let corners = mesh.triangles[triangle].map(|vertex| mesh.vertices.at(vertex as usize));
            put_floats(bytes, unit(area_normal(corners)));
            corners.into_iter().for_each(|corner| put_floats(bytes, corner.map(|value| value as f32)));
            bytes.extend_from_slice(&[0; 2]);
        })
    })
}
