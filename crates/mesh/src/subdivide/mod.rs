//! Subdivision of a whole mesh.
//!
//! The input becomes a [cage](crate::cage) once. From there, connectivity is [refined](crate::refine) and positions
//! are [gathered](crate::stencil) level by level, on the device.

mod attributes;
mod folds;
mod hierarchy;
mod options;
#[cfg(test)]
mod reference;
#[cfg(test)]
mod shapes;
#[cfg(test)]
mod tests;

use nalgebra::Vector3;
use tiepoint_core::{Buffer, Context, Device, Error, Result};

use self::attributes::Attributes;
use self::hierarchy::Hierarchy;
pub use self::options::{Scheme, SubdivideOptions};
use crate::cage::{Cage, Kind, Stars, Table};
use crate::mesh::check_positions;
use crate::stencil::{self, CORNER, FREE, PINNED, Value};
use crate::{Attribute, Census, Mesh, Part, Vertices};

/// A subdivided mesh.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Subdivided {
    /// The children of each input triangle are consecutive, and in the input's order. The first vertices are the
    /// input's, in order, less those that are repeated or unused.
    pub mesh: Mesh,
    /// What was irregular about the input.
    pub census: Census,
    /// The input's edges that the crease angle kept sharp.
    pub sharp_edges: usize,
    /// The input's triangles in which the result was seen to fold over itself. Of a large result, a sample is looked at.
    pub folded_triangles: usize,
}

/// Subdivides `mesh`, with its UVs, colours and materials.
///
/// Equal positions are welded, and each piece is wound as most of it is. Boundaries and non-manifold edges are creases,
/// and vertices where sheets touch stay in place. A degenerate triangle leaves as many children as any, shrunk to a
/// point.
pub fn subdivide(context: &Context, mesh: &Mesh, options: &SubdivideOptions) -> Result<Subdivided> {
    let subdivision = Subdivision::new(context, mesh, options)?;
    let (vertices, normals) = subdivision.shape(context, &mesh.vertices)?;
    let Subdivision { cage, surface, fans, growth, sharp_edges, .. } = subdivision;
    let restored = |hierarchy: Hierarchy, point: fn(u32) -> u32| {
        context.stage("gather", || Ok(cage.welded.restore(hierarchy.into_triangles()?, growth, point)))
    };
    let corners = fans.map(|fans| restored(fans, |_| 0)).transpose()?;
    let attributes = Attributes { context, mesh, cage: &cage, surface: &surface, options, growth };
    let uvs = mesh.uvs.as_ref().map(|uvs| context.stage("attributes", || attributes.uvs(uvs))).transpose()?;
    let colours = mesh
        .colours
        .as_ref()
        .map(|colours| context.stage("attributes", || attributes.colours(colours)))
        .transpose()?;
    let grown = |part: &Part| Part {
        triangles: part.triangles.start * growth..part.triangles.end * growth,
        ..part.clone()
    };
    let mesh = Mesh {
        vertices,
        triangles: restored(surface, |vertex| vertex)?,
        uvs,
        normals: normals.map(|values| Attribute { values, corners }),
        colours,
        materials: mesh.materials.clone(),
        parts: mesh.parts.iter().map(grown).collect(),
    };
    let folded_triangles = context.install(|| folds::folded(&mesh, growth, options));
    Ok(Subdivided { mesh, folded_triangles, census: cage.census, sharp_edges })
}

/// The refined connectivity of a mesh, kept on the device to subdivide new positions of its vertices.
///
/// Welding and creases are those of the mesh that it was made from.
pub struct Subdivision {
    cage: Cage,
    surface: Hierarchy,
    /// For normals, if a vertex can have several: the same faces, come apart at the creases.
    fans: Option<Hierarchy>,
    options: SubdivideOptions,
    device: Device,
    input_vertices: usize,
    growth: usize,
    sharp_edges: usize,
}

type Normals = Option<Vec<[f32; 3]>>;

impl Subdivision {
    /// Refines the connectivity of `mesh`.
    pub fn new(context: &Context, mesh: &Mesh, options: &SubdivideOptions) -> Result<Self> {
        options.validate()?;
        let (mut cage, sharp_edges) = context.stage("edges", || {
            options.check_memory(context, mesh, false)?;
            let mut cage = Cage::untorn(context, mesh, options.weld)?;
            let sharp_edges = options.crease_angle.map_or(0, |angle| cage.sharpen(mesh, angle.to_radians()));
            Ok((cage, sharp_edges))
        })?;
        if cage.table.triangles.is_empty() {
            return Err(Error::InvalidInput("no triangle of the mesh has three different corners".into()));
        }
        let is_divided = options.normals && cage.is_divided();
        let normals = options.normals && (options.split_normals || !is_divided);
        let options = &SubdivideOptions { normals, ..*options };
        let (surface, fans) = context.stage("refine", || {
            let divided = normals && is_divided;
            if divided {
                options.check_memory(context, mesh, true)?;
            }
            let refined = |coarsest, normals| {
                Hierarchy::new(context, coarsest, options.scheme, options.levels, options.detail(normals))
            };
            let fans = divided.then(|| cage.table.apart().0);
            let fans = fans.map(|table| refined(Stars::of(&table).upload(context, &table, |_| FREE)?, true));
            // Only Loop has rules for the end of a crease and around a corner, and they have no closed form to solve for.
            let pins_darts = options.scheme != Scheme::Loop || options.interpolate;
            let pin = |kind| match kind {
                Kind::Corner if !options.interpolate => CORNER,
                Kind::Corner => PINNED,
                Kind::Dart if pins_darts => PINNED,
                _ => FREE,
            };
            let coarsest = cage.stars.upload(context, &cage.table, pin)?;
            // Only attributes come back to the host's copy, which is as large as one level more.
            cage.stars = Stars::default();
            if mesh.uvs.is_none() && mesh.colours.is_none() {
                cage.table = Table::default();
            }
            Ok((refined(coarsest, options.normals && !divided)?, fans.transpose()?))
        })?;
        let (device, input_vertices, growth) = (context.device(), mesh.vertices.len(), options.triangles(1)?);
        Ok(Self { cage, surface, fans, options: *options, device, input_vertices, growth, sharp_edges })
    }

    /// The fine triangles.
    pub fn triangles(&self) -> Result<Vec<[u32; 3]>> {
        self.indices(&self.surface, |vertex| vertex)
    }

    /// The fine positions for new `vertices` of the mesh, and their normals if the options ask for them.
    pub fn apply(
        &self,
        context: &Context,
        vertices: &Vertices,
    ) -> Result<(Vertices, Option<Attribute<[f32; 3]>>)> {
        let (given, due) = (vertices.len(), self.input_vertices);
        if given != due {
            return Err(Error::InvalidInput(format!(
                "{given} positions were given for a mesh of {due} vertices"
            )));
        }
        if context.device() != self.device {
            return Err(Error::InvalidInput(format!(
                "the subdivision is on {}; apply it there",
                self.device
            )));
        }
        context.install(|| check_positions(vertices))?;
        let (vertices, normals) = self.shape(context, vertices)?;
        let corners = self.fans.as_ref().map(|fans| self.indices(fans, |_| 0)).transpose()?;
        Ok((vertices, normals.map(|values| Attribute { values, corners })))
    }

    fn indices(&self, hierarchy: &Hierarchy, point: fn(u32) -> u32) -> Result<Vec<[u32; 3]>> {
        Ok(self.cage.welded.restore(hierarchy.finest().triangles.read()?.into_owned(), self.growth, point))
    }

    fn shape(&self, context: &Context, vertices: &Vertices) -> Result<(Vertices, Normals)> {
        let welded =
            self.cage.welded.vertices.iter().map(|&vertex| Vector3::from(vertices.at(vertex as usize)));
        if self.options.double || !context.install(|| vertices.fit_single()) {
            let (positions, normals) = self.shape_as(context, welded.collect())?;
            Ok((Vertices::Double(bytemuck::cast_vec(positions)), normals))
        } else {
            let (positions, normals) = self.shape_as(context, welded.map(Vector3::cast::<f32>).collect())?;
            Ok((Vertices::Single(bytemuck::cast_vec(positions)), normals))
        }
    }

    fn shape_as<V: Value>(&self, context: &Context, coarse: Vec<V>) -> Result<(Vec<V>, Normals)> {
        let (surface, limit) = (&self.surface, self.options.moves_to_limit());
        let controls = if self.options.interpolate && self.options.scheme != Scheme::Butterfly {
            context.stage("interpolate", || surface.controls(context, &coarse, limit))?
        } else {
            context.adopt(coarse)?
        };
        let positions = context.stage("smooth", || {
            let smooth = surface.smooth(context, controls)?;
            if limit { surface.limit(context, &smooth) } else { Ok(smooth) }
        })?;
        let fans = self.fans.as_ref().unwrap_or(surface).finest();
        let normals =
            || context.stage("normals", || stencil::normals(context, fans, surface.finest(), &positions));
        let normals = self.options.normals.then(normals).transpose()?;
        context.stage("gather", || {
            Ok((positions.into_vec()?, normals.map(Buffer::into_vec).transpose()?.map(bytemuck::cast_vec)))
        })
    }
}
