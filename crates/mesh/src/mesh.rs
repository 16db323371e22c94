//! A triangle mesh, as a file holds it.

use std::ops::Range;

use rayon::prelude::*;
use tiepoint_core::{Error, Result};

use crate::{Material, Vertices};

/// The most triangles of a mesh: a corner's number is four times its triangle's and 0, 1 or 2, in 32 bits.
pub const MAX_TRIANGLES: usize = 1 << 30;

/// Triangles, and what lies on them.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Mesh {
    /// Finite. Some may be equal, and some unused.
    pub vertices: Vertices,
    /// Indices of vertices, anticlockwise as seen from outside.
    pub triangles: Vec<[u32; 3]>,
    /// Places in the texture, with (0, 0) at its bottom left and (1, 1) at its top right, as in OBJ.
    pub uvs: Option<Attribute<[f32; 2]>>,
    /// Directions away from the surface.
    pub normals: Option<Attribute<[f32; 3]>>,
    /// Red, green and blue in sRGB, and opacity.
    pub colours: Option<Attribute<[u8; 4]>>,
    /// What the parts refer to.
    pub materials: Vec<Material>,
    /// Runs of triangles, in order, that cover them all; or none.
    pub parts: Vec<Part>,
}

/// Values at the corners of a mesh's triangles.
#[derive(Clone, Debug, PartialEq)]
pub struct Attribute<T> {
    /// One for each vertex, unless `corners` picks from them.
    pub values: Vec<T>,
    /// For each triangle, the indices of its corners' values. They let a vertex on a seam have several.
    pub corners: Option<Vec<[u32; 3]>>,
}

impl<T> Attribute<T> {
    /// One value for each vertex.
    pub fn of_vertices(values: Vec<T>) -> Self {
        Self { values, corners: None }
    }

    /// The indices of each triangle's values, in a mesh of `triangles`.
    pub fn indices<'a>(&'a self, triangles: &'a [[u32; 3]]) -> &'a [[u32; 3]] {
        self.corners.as_deref().unwrap_or(triangles)
    }
}

/// A run of triangles with one name and one material.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Part {
    /// Of its object or group; may be empty.
    pub name: String,
    /// An index into [`Mesh::materials`].
    pub material: Option<usize>,
    /// Indices into [`Mesh::triangles`].
    pub triangles: Range<usize>,
}

impl Part {
    /// A part with no name.
    pub fn new(material: Option<usize>, triangles: Range<usize>) -> Self {
        Self { name: String::new(), material, triangles }
    }
}

impl Mesh {
    /// A bare mesh.
    pub fn new(vertices: impl Into<Vertices>, triangles: Vec<[u32; 3]>) -> Self {
        let (uvs, normals, colours, materials, parts) = Default::default();
        Self { vertices: vertices.into(), triangles, uvs, normals, colours, materials, parts }
    }

    /// The material of a triangle, as an index.
    pub fn material_of(&self, triangle: usize) -> Option<usize> {
        self.parts.get(self.parts.partition_point(|part| part.triangles.end <= triangle))?.material
    }

    /// Fails with [`Error::InvalidInput`], naming the element, unless the fields agree with each other.
    pub fn validate(&self) -> Result<()> {
        let count = self.triangles.len();
        if !(1..=MAX_TRIANGLES).contains(&count) {
            return invalid(format!(
                "the mesh has {count} triangles, but must have from 1 to {MAX_TRIANGLES}"
            ));
        }
        check_indices(&self.triangles, self.vertices.len(), "vertex")?;
        check_positions(&self.vertices)?;
        self.check_attribute(&self.uvs, "UV")?;
        self.check_attribute(&self.normals, "normal")?;
        self.check_attribute(&self.colours, "colour")?;
        if let Some(uvs) = &self.uvs {
            check_finite(&uvs.values, "UV", f32::is_finite)?;
        }
        let follow = |end: usize, part: &Part| {
            let known = part.material.is_none_or(|material| material < self.materials.len());
            (known && part.triangles.start == end && part.triangles.end >= end).then_some(part.triangles.end)
        };
        if !self.parts.is_empty() && self.parts.iter().try_fold(0, follow) != Some(count) {
            return invalid(
                "the mesh's parts must cover its triangles in order, with materials that it has".into(),
            );
        }
        Ok(())
    }

    fn check_attribute<T>(&self, attribute: &Option<Attribute<T>>, name: &str) -> Result<()> {
        let Some(Attribute { values, corners }) = attribute else { return Ok(()) };
        let (given, due, what) = match corners {
            Some(corners) => (corners.len(), self.triangles.len(), "triangles"),
            None => (values.len(), self.vertices.len(), "vertices"),
        };
        if given != due {
            return invalid(format!("the mesh has {name}s for {given} of its {due} {what}"));
        }
        check_indices(corners.as_deref().unwrap_or_default(), values.len(), name)
    }
}

fn check_indices(triangles: &[[u32; 3]], count: usize, name: &str) -> Result<()> {
    let indices = triangles.as_flattened();
    match first_fault(indices, |&index| index as usize >= count) {
        None => Ok(()),
        Some(at) => {
            invalid(format!("triangle {} uses {name} {}, but there are {count}", at / 3, indices[at]))
        }
    }
}

pub(crate) fn check_positions(vertices: &Vertices) -> Result<()> {
    match vertices {
        Vertices::Single(positions) => check_finite(positions, "vertex", f32::is_finite),
        Vertices::Double(positions) => check_finite(positions, "vertex", f64::is_finite),
    }
}

fn check_finite<T: Copy + Sync, const N: usize>(
    values: &[[T; N]],
    name: &str,
    is_finite: impl Fn(T) -> bool + Sync,
) -> Result<()> {
    match first_fault(values.as_flattened(), |&number| !is_finite(number)) {
        None => Ok(()),
        Some(at) => invalid(format!("{name} {} is not finite", at / N)),
    }
}

/// A first pass with no early exit runs at the speed of memory.
fn first_fault<T: Sync>(values: &[T], is_fault: impl Fn(&T) -> bool + Sync) -> Option<usize> {
    let any =
        values.par_chunks(1 << 16).any(|chunk| chunk.iter().fold(false, |any, value| any | is_fault(value)));
    if any { values.iter().position(is_fault) } else { None }
}

fn invalid(problem: String) -> Result<()> {
    Err(Error::InvalidInput(problem))
}
