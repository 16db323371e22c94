//! Recognises a mesh file and hands it to its reader.

use std::path::{Path, PathBuf};

use tiepoint_core::{Error, Result};
use tiepoint_mesh::Mesh;

use super::sources::Sources;
use super::{gltf, obj, off, ply, stl};
use crate::cloud::Input;
use crate::cloud::ply::header::is_signature;
use crate::extension::has_extension;
use crate::image::is_image;
use crate::problem::Problem;
use crate::{MeshFormat, is_cloud};

/// A mesh, and what came of reading it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MeshFile {
    /// It passes [`Mesh::validate`].
    pub mesh: Mesh,
    /// What is missing or was left out, one line each.
    pub warnings: Vec<String>,
    /// The MTL, texture and buffer files that were read. They are inputs too.
    pub companions: Vec<PathBuf>,
}

/// Whether a file is meant as a mesh: by its signature, or else by its extension.
///
/// A PLY file is one if it has faces. [`is_cloud`] holds for it too, since its vertices can be read as a cloud.
pub fn is_mesh(path: &Path) -> bool {
    match Input::open(path) {
        Ok((input, start)) if is_signature(&start) => ply::has_faces(&input),
        Ok((input, start)) => recognise(path, &input, &start).is_some(),
        Err(_) => named(path).is_some(),
    }
}

/// Reads an OBJ, PLY, STL, OFF or glTF file, with its materials and textures.
///
/// Polygons become triangles, and only STL is welded. Every failure is an [`Error::File`]. Parallel work runs in
/// the caller's rayon pool. A file that the mesh names is read only if it lies in or below the mesh's folder.
pub fn read_mesh(path: &Path) -> Result<MeshFile> {
    read_mesh_allowing(path, &[])
}

/// As [`read_mesh`], but textures, MTL files and buffers may also lie in or below these `folders`.
pub fn read_mesh_allowing(path: &Path, folders: &[PathBuf]) -> Result<MeshFile> {
    let mut sources = Sources::new(path, folders)?;
    let mesh = Input::open(path).and_then(|(input, start)| {
        match recognise(path, &input, &start).ok_or(Problem::NotAMesh)? {
            MeshFormat::Obj => obj::read(&input, &mut sources),
            MeshFormat::Ply => ply::read(&input, &mut sources),
            MeshFormat::Stl => stl::read(&input, &start, &mut sources),
            MeshFormat::Off => off::read(&input, &mut sources),
            MeshFormat::Glb => gltf::read(&input, &mut sources),
        }
    });
    let mesh = mesh.map_err(|problem| problem.about(path))?;
    mesh.validate().map_err(|error| Error::file(path, format!("{error}; correct it or export it again")))?;
    Ok(sources.into_file(mesh))
}

fn recognise(path: &Path, input: &Input, start: &[u8]) -> Option<MeshFormat> {
    match start {
        _ if is_signature(start) => Some(MeshFormat::Ply),
        [b'g', b'l', b'T', b'F', ..] => Some(MeshFormat::Glb),
        // The header of a binary STL file is any text, which may begin as another format does.
        _ if has_extension(path, "stl") && stl::is_binary(start, input.length) => Some(MeshFormat::Stl),
        _ if is_image(start) || is_cloud(path) => None,
        _ if stl::is_binary(start, input.length) || stl::is_text(start) => Some(MeshFormat::Stl),
        _ if off::is_keyword(start) => Some(MeshFormat::Off),
        _ => named(path),
    }
}

/// The format that an extension stands for. That of PLY says nothing, since clouds have it too.
fn named(path: &Path) -> Option<MeshFormat> {
    let written = MeshFormat::of(path).ok().filter(|&format| format != MeshFormat::Ply);
    written.or(has_extension(path, "gltf").then_some(MeshFormat::Glb))
}
