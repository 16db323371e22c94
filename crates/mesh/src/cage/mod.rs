//! The coarsest level, from a mesh as it comes: welded, paired, wound one way and creased.
//!
//! Both sorts run on the device. The walks that follow them run on the host, once, over the input alone.

mod near;
mod orient;
mod stars;
mod table;
mod weld;

use std::collections::BTreeMap;

use nalgebra::Vector3;
use tiepoint_core::{Context, Error, Result};

pub use self::near::leaders;
pub use self::stars::{Kind, Stars};
pub use self::table::Table;
pub use self::weld::Welded;
use crate::areas::area_normal;
use crate::halfedge::corners;
use crate::{MAX_TRIANGLES, Mesh, Vertices};

const TASK: usize = 1 << 13;
/// Boundary vertices that are looked at for cracks.
const MOST_CRACK_VERTICES: usize = 1 << 18;
/// Vertices within this share of the mesh's size differ by rounding.
const ROUNDING: f64 = 1e-6;
/// A crack that would tear is welded over this many times that distance, since its copies may form a chain.
const CRACK_WIDTHS: f64 = 4.0;
/// A triangle whose height is under this share of its longest side has no normal to speak of.
const SLIVER: f64 = 2e-5;

/// What is irregular about a mesh, once its equal positions are welded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[doc(alias("mesh statistics", "topology"))]
pub struct Census {
    /// Edges of one triangle.
    pub boundary_edges: usize,
    /// Edges of more than two triangles, of two that coincide, or of two that no winding can reconcile.
    pub non_manifold_edges: usize,
    /// Vertices, on no such edge, where sheets touch that share no edge there.
    pub bow_tie_vertices: usize,
    /// Vertices that repeat the position of an earlier one.
    pub repeated_vertices: usize,
    /// Boundary vertices within a millionth of the mesh's size of an earlier one. The surface is cracked there.
    /// Only the first 2¹⁸ are looked at.
    pub near_vertices: usize,
    /// Vertices, not repeated, that no triangle with three different corners uses.
    pub unused_vertices: usize,
    /// Triangles with two corners at one position.
    pub degenerate_triangles: usize,
    /// Triangles that are wound against most of their piece.
    pub reversed_triangles: usize,
}

/// Counts what is irregular about `mesh`.
pub fn census(context: &Context, mesh: &Mesh) -> Result<Census> {
    context.stage("edges", || Cage::of(context, mesh, None).map(|cage| cage.census))
}

/// A mesh that is ready to subdivide.
pub struct Cage {
    pub welded: Welded,
    pub table: Table,
    pub stars: Stars,
    pub census: Census,
    /// The distance that welds its cracks, if subdivision would pull them open.
    tear: Option<f64>,
    /// The faces whose corners 1 and 2 are exchanged.
    flipped: Vec<bool>,
}

impl Cage {
    /// With `weld`, positions within that distance count as equal.
    pub fn of(context: &Context, mesh: &Mesh, weld: Option<f64>) -> Result<Self> {
        mesh.validate()?;
        let (triangles, vertices) = (mesh.triangles.len(), mesh.vertices.len());
        if triangles > MAX_TRIANGLES / 3 || vertices > MAX_TRIANGLES {
            return Err(Error::InvalidInput(format!(
                "the mesh has {triangles} triangles and {vertices} vertices, but edges are found for at most {} and \
                 {MAX_TRIANGLES}; cut it in pieces",
                MAX_TRIANGLES / 3
            )));
        }
        let (welded, faces) = Welded::of(context, mesh, weld)?;
        let mut table = Table::pair(context, faces, welded.vertices.len())?;
        let flipped = orient::orient(&mut table);
        let stars = Stars::of(&table);
        let (faces, mut bow_ties, mut non_manifold_edges) = (table.faces(), stars.divided.clone(), 0);
        for edge in table.shared_creases() {
            non_manifold_edges += usize::from(table.owners[edge as usize >> 2] >> (edge & 3) & 1);
            [faces.vertex(edge), faces.ahead(edge)].iter().for_each(|&end| bow_ties[end as usize] = false);
        }
        let count = |marks: &[bool]| marks.iter().filter(|&&marked| marked).count();
        let (near_vertices, tear) = cracks(mesh, &welded, &table);
        let census = Census {
            boundary_edges: table.uses.iter().filter(|&&uses| uses == 1).count(),
            non_manifold_edges,
            bow_tie_vertices: count(&bow_ties),
            repeated_vertices: welded.repeated,
            near_vertices,
            unused_vertices: vertices - welded.repeated - welded.vertices.len(),
            degenerate_triangles: welded.collapsed.len(),
            reversed_triangles: count(&flipped),
        };
        Ok(Self { welded, table, stars, census, tear, flipped })
    }

    /// As [`Cage::of`]; but without `weld`, cracks of rounding are welded if subdivision would pull them open.
    pub fn untorn(context: &Context, mesh: &Mesh, weld: Option<f64>) -> Result<Self> {
        let cage = Self::of(context, mesh, weld)?;
        if weld.is_none() && cage.tear.is_some() { Self::of(context, mesh, cage.tear) } else { Ok(cage) }
    }

    /// Makes creases of the edges whose faces' normals differ by more than `angle`, and corners of the vertices where a
    /// crease turns by more. Returns the number of those edges.
    pub fn sharpen(&mut self, mesh: &Mesh, angle: f64) -> usize {
        let at =
            |vertex: u32| Vector3::from(mesh.vertices.at(self.welded.vertices[vertex as usize] as usize));
        let bends =
            |from: Vector3<f64>, to: Vector3<f64>| from.cross(&to).norm().atan2(from.dot(&to)) > angle;
        let normal = |corner: u32| area_normal(self.table.triangles[corner as usize >> 2].map(at));
        let has_area = |corner: u32| {
            let [a, b, c] = self.table.triangles[corner as usize >> 2].map(at);
            normal(corner).norm()
                > SLIVER * [b - a, c - b, a - c].iter().map(Vector3::norm_squared).fold(0.0, f64::max)
        };
        let sharp = self
            .table
            .pairs_where(|edge, twin| bends(normal(edge), normal(twin)) && has_area(edge) && has_area(twin));
        self.table.crease(&sharp);
        self.stars = Stars::of(&self.table);
        for (kind, vertex) in self.stars.kinds.iter_mut().zip(0..) {
            if matches!(*kind, Kind::Crease([a, b]) if bends(at(vertex) - at(a), at(b) - at(vertex))) {
                *kind = Kind::Corner;
            }
        }
        sharp.len()
    }

    /// The input's triangle that a corner comes from, and its place in it.
    pub fn source(&self, corner: u32) -> (usize, usize) {
        let (face, k) = (corner as usize >> 2, corner as usize & 3);
        (self.welded.triangles[face] as usize, if self.flipped[face] { (3 - k) % 3 } else { k })
    }

    /// Whether any vertex of any level has more than one fan.
    pub fn is_divided(&self) -> bool {
        self.stars.divided.contains(&true) || self.table.shared_creases().next().is_some()
    }
}

/// The boundary vertices that nearly equal an earlier one, and the distance that welds them if they would move apart.
///
/// A boundary vertex moves towards its neighbours on the boundary, so copies stay together if those are copies too.
fn cracks(mesh: &Mesh, welded: &Welded, table: &Table) -> (usize, Option<f64>) {
    let at = |vertex: u32| Vector3::from(mesh.vertices.at(welded.vertices[vertex as usize] as usize));
    let (faces, mut pulls) = (table.faces(), BTreeMap::new());
    for edge in corners(table.triangles.len()).filter(|&edge| table.uses[faces.edge(edge) as usize] == 1) {
        let (start, end) = (faces.vertex(edge), faces.ahead(edge));
        for (vertex, neighbour) in [(start, end), (end, start)] {
            if pulls.len() < MOST_CRACK_VERTICES || pulls.contains_key(&vertex) {
                *pulls.entry(vertex).or_insert_with(Vector3::zeros) += at(neighbour) - at(vertex);
            }
        }
    }
    let points = Vertices::Double(pulls.keys().map(|&vertex| at(vertex).into()).collect());
    let [least, most] = points.bounds().map(Vector3::from);
    let (rounding, pulls): (_, Vec<_>) = (ROUNDING * (most - least).norm(), pulls.into_values().collect());
    let near: Vec<_> =
        leaders(points.iter(), rounding).into_iter().zip(0..).filter(|(leader, own)| leader != own).collect();
    let width = CRACK_WIDTHS * rounding;
    let tears = |&(leader, own): &(u32, u32)| (pulls[leader as usize] - pulls[own as usize]).norm() > width;
    (near.len(), near.iter().any(tears).then_some(width))
}
