//! Writes a mesh in the format that its output's name asks for, and says what that format loses.

use std::borrow::Cow;
use std::path::Path;

use tiepoint_core::{Error, Result};
use tiepoint_mesh::{Attribute, Mesh, Setting, Texture};

use super::beside::Beside;
use super::corners::{at_corner, at_vertices};
use super::precision::harmful_rounding;
use super::sources::note;
use super::{gltf, obj, off, ply, stl};
use crate::{MeshFormat, Output, Pending};

const WHITE: [u8; 4] = [255; 4];

/// A mesh that is being written.
pub struct Writing<'a> {
    pub mesh: &'a Mesh,
    pub output: &'a Output,
    pub beside: Beside<'a>,
    /// Each follows the name of the format.
    losses: Vec<String>,
    lost_settings: Vec<String>,
}

/// Colours, for a format that has them at vertices or on faces.
#[derive(Default)]
pub struct Paint<'a> {
    pub vertices: Option<Cow<'a, [[u8; 4]]>>,
    /// Alike at the three corners of each triangle.
    pub faces: Option<&'a Attribute<[u8; 4]>>,
}

/// Writes `mesh` in the format of the output's extension, with any MTL file and textures beside it.
///
/// Commit the files in their order: the mesh is the last. Also returns one warning, which names the file, for each
/// thing that the format cannot hold. Parallel work runs in the caller's rayon pool.
pub fn write_mesh(output: &Output, mesh: &Mesh) -> Result<(Vec<Pending>, Vec<String>)> {
    let format = MeshFormat::of(output.path())?;
    check_mesh_size(output.path(), mesh, mesh.vertices.len() as u64, mesh.triangles.len() as u64)?;
    mesh.validate()?;
    let (losses, lost_settings) = Default::default();
    let mut writing = Writing { mesh, output, beside: Beside::new(output), losses, lost_settings };
    let written = match format {
        MeshFormat::Obj => obj::write(&mut writing),
        MeshFormat::Ply => ply::write(&mut writing),
        MeshFormat::Stl => stl::write(&mut writing),
        MeshFormat::Off => off::write(&mut writing),
        MeshFormat::Glb => gltf::write(&mut writing),
    }?;
    let Writing { mut beside, mut losses, lost_settings, .. } = writing;
    if !lost_settings.is_empty() {
        losses.push(format!("cannot hold these settings of materials: {}", lost_settings.join(", ")));
    }
    beside.pending.push(written);
    let warning = |loss| format!("{}: {} {loss}", output.path().display(), format.name());
    Ok((beside.pending, losses.into_iter().map(warning).collect()))
}

/// Fails if the format of `path` cannot hold so many vertices and triangles, with the attributes of `like`.
///
/// It lets a job stop before it makes such a mesh. Seams and textures add to the size, so writing may still fail.
pub fn check_mesh_size(path: &Path, like: &Mesh, vertices: u64, triangles: u64) -> Result<()> {
    match MeshFormat::of(path)? {
        MeshFormat::Glb => gltf::check_size(path, like, vertices, triangles),
        _ => Ok(()),
    }
}

impl<'a> Writing<'a> {
    pub fn lose(&mut self, loss: impl AsRef<str>) {
        note(&mut self.losses, loss.as_ref());
    }

    /// Names those of `things` that the mesh has, for a format that has none of them.
    pub fn lose_any(&mut self, things: &[(bool, &str)]) {
        let names: Vec<_> = things.iter().filter_map(|&(present, name)| present.then_some(name)).collect();
        if !names.is_empty() {
            self.lose(format!("cannot hold {}; .obj and .glb can", names.join(", ")));
        }
    }

    pub fn lose_setting(&mut self, setting: &Setting) {
        let name = setting.key.rsplit('/').next().unwrap_or_default();
        let is_of_colour = setting.key == obj::COLOUR_MAP || setting.key == gltf::COLOUR_MAP;
        note(
            &mut self.lost_settings,
            &format!("{}{name}", if is_of_colour { "the options of " } else { "" }),
        );
    }

    /// Puts a texture beside the file, and gives its name.
    pub fn place(&mut self, texture: &Texture) -> Result<Option<String>> {
        let name = self.beside.texture(texture)?;
        if name.is_none() {
            self.lose(format!("leaves out the texture \"{}\", which is not an image", texture.name));
        }
        Ok(name)
    }

    /// Whether several parts are told apart by their names.
    pub fn has_named_parts(&self) -> bool {
        self.mesh.parts.iter().any(|part| part.name != self.mesh.parts[0].name)
    }

    /// For a format that has floats, measured from `origin`: warns if they move the vertices.
    pub fn round_positions(&mut self, origin: [f64; 3]) -> Result<()> {
        let cure = ".ply and .obj keep double precision";
        match harmful_rounding(&self.mesh.vertices, origin) {
            None => {}
            Some(error) if error.is_finite() => {
                let digits = (1.0 - error.log10().floor()).max(0.0) as usize;
                self.lose(format!(
                    "has single precision, which moves vertices by up to {error:.digits$}; {cure}"
                ));
            }
            Some(_) => {
                return Err(Error::file(
                    self.output.path(),
                    format!("the coordinates are past single precision; {cure}"),
                ));
            }
        }
        Ok(())
    }

    /// For a format that has `name` only at vertices: none, with a warning, if the corners of one differ.
    pub fn at_vertices<T: Copy + Default + PartialEq>(
        &mut self,
        attribute: &'a Option<Attribute<T>>,
        name: &str,
    ) -> Option<Cow<'a, [T]>> {
        let values = at_vertices(attribute.as_ref()?, self.mesh, T::default());
        self.lose_any(&[(values.is_none(), &format!("several {name} at one vertex"))]);
        values
    }

    /// The colours at the vertices; else on the faces, if the format `has_faces`; else their means at the vertices.
    pub fn paint(&mut self, has_faces: bool) -> Paint<'a> {
        let mesh = self.mesh;
        let Some(colours) = &mesh.colours else { return Paint::default() };
        let at = |corner| at_corner(colours, mesh, corner);
        let is_even = |triangle: usize| {
            at(3 * triangle) == at(3 * triangle + 1) && at(3 * triangle) == at(3 * triangle + 2)
        };
        if let Some(vertices) = at_vertices(colours, mesh, WHITE) {
            return Paint { vertices: Some(vertices), faces: None };
        } else if has_faces && (0..mesh.triangles.len()).all(is_even) {
            return Paint { vertices: None, faces: Some(colours) };
        }
        self.lose("cannot hold several colours at one vertex, so it has their mean; .glb can");
        let mut sums = vec![([0.0f32; 4], 0.0f32); mesh.vertices.len()];
        for (corner, &vertex) in mesh.triangles.as_flattened().iter().enumerate() {
            let (sum, count) = &mut sums[vertex as usize];
            sum.iter_mut().zip(at(corner)).for_each(|(sum, level)| *sum += f32::from(level));
            *count += 1.0;
        }
        let mean = |(sum, count): ([f32; 4], f32)| {
            if count > 0.0 { sum.map(|sum| (sum / count).round() as u8) } else { WHITE }
        };
        Paint { vertices: Some(sums.into_iter().map(mean).collect()), faces: None }
    }
}

pub fn is_translucent(colours: &[[u8; 4]]) -> bool {
    colours.iter().any(|colour| colour[3] < 255)
}
