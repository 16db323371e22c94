//! Writes a mesh as OFF.

use std::io::Write;

use tiepoint_core::Result;

use crate::Pending;
use crate::mesh::corners::at_corner;
use crate::mesh::precision::spell;
use crate::mesh::stream::stream_lines;
use crate::mesh::write::Writing;

pub fn write(writing: &mut Writing) -> Result<Pending> {
    let (mesh, paint) = (writing.mesh, writing.paint(true));
    let (normals, uvs) =
        (writing.at_vertices(&mesh.normals, "normals"), writing.at_vertices(&mesh.uvs, "UVs"));
    writing.lose_any(&[
        (!mesh.materials.is_empty(), "materials"),
        (writing.has_named_parts(), "the names of parts"),
    ]);
    let letters = [(uvs.is_some(), "ST"), (paint.vertices.is_some(), "C"), (normals.is_some(), "N")];
    let prefix: String =
        letters.into_iter().filter_map(|(present, letters)| present.then_some(letters)).collect();
    writing.output.write(|writer| {
        writeln!(writer, "{prefix}OFF\n{} {} 0", mesh.vertices.len(), mesh.triangles.len())?;
        stream_lines(writer, mesh.vertices.len(), |vertex, line| {
            spell(line, &mesh.vertices, vertex);
            normals.iter().flat_map(|normals| normals[vertex]).for_each(|value| line.float(value));
            paint
                .vertices
                .iter()
                .flat_map(|colours| colours[vertex])
                .for_each(|level| line.whole(level.into()));
            uvs.iter().flat_map(|uvs| uvs[vertex]).for_each(|value| line.float(value));
        })?;
        stream_lines(writer, mesh.triangles.len(), |triangle, line| {
            line.cell("3");
            mesh.triangles[triangle].into_iter().for_each(|vertex| line.whole(vertex));
            let colour = paint.faces.iter().flat_map(|colours| at_corner(colours, mesh, 3 * triangle));
            colour.for_each(|level| line.whole(level.into()));
        })
    })
}
