//! UVs and colours on the finest level.
//!
//! Where an attribute has seams, it is a mesh of its own: the same faces, come apart at the seams and creases. Its
//! borders are pinned, so each island of a texture keeps its outline. Inside, it follows the scheme, and slides as the
//! vertices do. Where the input's vertices stay in place it is interpolated linearly, which cannot leave an island.

use nalgebra::{Vector2, Vector4};
use tiepoint_core::{Context, Result};

use super::hierarchy::Hierarchy;
use super::{Scheme, SubdivideOptions};
use crate::cage::{Cage, Kind, Stars, Table};
use crate::stencil::{FREE, PINNED, Value};
use crate::{Attribute, Mesh};

/// What subdivides attributes.
pub struct Attributes<'a> {
    pub context: &'a Context,
    pub mesh: &'a Mesh,
    pub cage: &'a Cage,
    pub surface: &'a Hierarchy,
    pub options: &'a SubdivideOptions,
    /// The children of each face.
    pub growth: usize,
}

impl Attributes<'_> {
    pub fn uvs(&self, uvs: &Attribute<[f32; 2]>) -> Result<Attribute<[f32; 2]>> {
        let material = |corner: u32| self.mesh.material_of(self.cage.source(corner).0);
        let uv = |corner: u32| Vector2::from(self.at(uvs, corner));
        let seams = self
            .cage
            .table
            .pairs_where(|edge, twin| !Table::agree(edge, twin, uv) || material(edge) != material(twin));
        let (values, corners) = self.apart(&seams, uv)?;
        Ok(Attribute { values: bytemuck::cast_vec(values), corners })
    }

    pub fn colours(&self, colours: &Attribute<[u8; 4]>) -> Result<Attribute<[u8; 4]>> {
        let (colour, table) = (|corner: u32| self.at(colours, corner), &self.cage.table);
        let value = |corner: u32| Vector4::from(colour(corner).map(f32::from));
        let mut of_vertices = vec![None; table.vertex_count];
        let is_seamless = crate::halfedge::corners(table.triangles.len()).all(|corner| {
            *of_vertices[table.faces().vertex(corner) as usize].get_or_insert(value(corner)) == value(corner)
        });
        let (values, corners) = if is_seamless {
            (self.carry(self.surface, of_vertices.into_iter().flatten().collect())?, None)
        } else {
            self.apart(&table.pairs_where(|edge, twin| !Table::agree(edge, twin, colour)), value)?
        };
        let rounded = |value: &Vector4<f32>| <[f32; 4]>::from(*value).map(|band| (band + 0.5) as u8);
        Ok(Attribute { values: values.iter().map(rounded).collect(), corners })
    }

    fn at<T: Copy>(&self, attribute: &Attribute<T>, corner: u32) -> T {
        let (triangle, k) = self.cage.source(corner);
        attribute.values[attribute.indices(&self.mesh.triangles)[triangle][k] as usize]
    }

    /// The fine values and their corners, for a `value` of each corner that differs across `seams`.
    fn apart<V: Value>(&self, seams: &[u32], value: impl Fn(u32) -> V) -> Result<(Vec<V>, Corners)> {
        let mut table = self.cage.table.clone();
        table.crease(seams);
        let (table, firsts) = table.apart();
        let coarsest = Stars::of(&table)
            .upload(self.context, &table, |kind| if kind == Kind::Smooth { FREE } else { PINNED })?;
        let SubdivideOptions { scheme, levels, .. } = *self.options;
        let hierarchy = Hierarchy::new(self.context, coarsest, scheme, levels, self.options.detail(false))?;
        let values = self.carry(&hierarchy, firsts.into_iter().map(value).collect())?;
        Ok((values, Some(self.cage.welded.restore(hierarchy.into_triangles()?, self.growth, |_| 0))))
    }

    fn carry<V: Value>(&self, hierarchy: &Hierarchy, values: Vec<V>) -> Result<Vec<V>> {
        let (context, values) = (self.context, self.context.adopt(values)?);
        if self.options.interpolate || self.options.scheme == Scheme::Butterfly {
            return hierarchy.spread(context, values)?.into_vec();
        }
        let smooth = hierarchy.smooth(context, values)?;
        if self.options.limit { hierarchy.limit(context, &smooth)? } else { smooth }.into_vec()
    }
}

type Corners = Option<Vec<[u32; 3]>>;
