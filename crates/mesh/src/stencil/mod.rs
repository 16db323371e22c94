//! The values of a level from those of its parent. Each is gathered by the face that owns it.
//!
//! | | Smooth edge | Smooth vertex of valence n | Crease |
//! |---|---|---|---|
//! | Loop (1987) | (3, 3, 1, 1) / 8 | moves 5/8 − (3/8 + cos(2π/n) / 4)² of the way to its neighbours' mean | cubic B-spline |
//! | Butterfly (Zorin, Schröder and Sweldens, 1996; Zorin's course notes of 2000 for creases) | eight points, or the ring of each irregular end | stays | four points |
//! | √3 (Kobbelt, 2000) | face centres | moves (4 − 2 cos(2π/n)) / 9 of the way | cubic B-spline, in three at every second step |
//!
//! A pinned vertex never moves. A crease that ends at one is continued by its mirror image in that vertex.

mod butterfly;
mod cpu;
mod cuda;
mod pulls;
mod scatter;
mod value;

use nalgebra::Vector3;
use tiepoint_core::{Backend, Buffer, Context, Result};

pub use self::pulls::{LIMIT, pulls};
pub use self::value::Value;
use crate::halfedge::Level;

/// What the stencils know of the coarsest level. Only its vertices can be pinned or irregular.
pub struct Marks {
    /// For each vertex: [`FREE`], [`PINNED`] or [`CORNER`].
    pub pinned: Buffer<u8>,
    /// For each corner: 0, [`IRREGULAR`] or [`STARTS_IRREGULAR`].
    pub fans: Buffer<u8>,
    /// The most faces of a fan.
    pub valence: usize,
}

/// A vertex that follows the scheme.
pub const FREE: u8 = 0;
/// A vertex that stays in place.
pub const PINNED: u8 = 1;
/// A pinned vertex whose edges Loop cuts in their middles. With its own weights, it would fold a concave corner over.
pub const CORNER: u8 = 2;

/// A corner of a closed fan that has not six faces, or of an open one that has not three.
pub const IRREGULAR: u8 = 1;
/// The first corner of such a fan.
pub const STARTS_IRREGULAR: u8 = 2;

/// One pass over the faces of a level.
#[derive(Clone, Copy)]
pub enum Rule {
    /// A step of Loop.
    Loop,
    /// A step that moves nothing, and puts new values in the middles of edges.
    Linear,
    /// For each corner of an irregular fan of the coarsest level, what that end makes of its edge.
    ButterflyEnds,
    /// A step of Butterfly. `other` holds the ends.
    Butterfly,
    /// The first of two steps of √3.
    Centres,
    /// The second, on the same level as the first.
    Thirds,
    /// Pulls vertices towards their neighbours.
    Relax,
    /// A heavy-ball step towards the values that [`Relax`](Self::Relax) turns into `other`. It replaces the iterate
    /// before `from`.
    Settle,
}

/// The least eigenvalue of a relaxation. That of the neighbours' mean is −1/2 on triangles, and no pull exceeds 5/8.
const LEAST_EIGENVALUE: f64 = 1.0 / 16.0;
/// The factor by which each step of [`Rule::Settle`] shrinks the error: (1 − √λ) / (1 + √λ).
pub const SETTLING: f64 = 0.6;
/// The weights of the residual and of the last move in such a step.
const RESIDUAL_WEIGHT: f64 = 2.0 * (1.0 + SETTLING * SETTLING) / (1.0 + LEAST_EIGENVALUE);
const MOMENTUM: f64 = SETTLING * SETTLING;

/// What a pass reads.
pub struct Pass<'a, V> {
    pub level: &'a Level,
    pub marks: &'a Marks,
    /// The splits between the coarsest level and `level`.
    pub depth: u32,
    /// From [`pulls`].
    pub pulls: &'a Buffer<f64>,
    /// A value for each vertex of the level; for [`Rule::Thirds`], for each face too.
    pub from: &'a Buffer<V>,
    pub other: Option<&'a Buffer<V>>,
}

impl<V: Value> Pass<'_, V> {
    /// The values that `rule` gives.
    pub fn run(&self, context: &Context, rule: Rule) -> Result<Buffer<V>> {
        let mut to = context.allocate(self.written(rule))?;
        self.run_into(context, rule, &mut to).map(|()| to)
    }

    /// As [`run`](Self::run), into a buffer that it gave.
    pub fn run_into(&self, context: &Context, rule: Rule, to: &mut Buffer<V>) -> Result<()> {
        assert_eq!(to.len(), self.written(rule));
        let faces = match rule {
            Rule::ButterflyEnds => self.marks.fans.len() / 3,
            _ => self.level.triangles.len(),
        };
        match context.backend() {
            Backend::Cpu(_) => {
                cpu::run(self, rule, faces, to.host_mut());
                Ok(())
            }
            Backend::Cuda(gpu) => cuda::run(gpu, self, rule, faces, to),
        }
    }

    fn written(&self, rule: Rule) -> usize {
        let Level { vertex_count, edge_count, triangles, .. } = self.level;
        match rule {
            Rule::Loop | Rule::Linear | Rule::Butterfly => vertex_count + edge_count,
            Rule::ButterflyEnds => self.marks.fans.len(),
            Rule::Centres => vertex_count + triangles.len(),
            Rule::Thirds => vertex_count + triangles.len() + 2 * edge_count,
            Rule::Relax | Rule::Settle => *vertex_count,
        }
    }
}

/// The area-weighted unit normal at each vertex of `fans`, a level in which each has one fan. `surface` has the same
/// faces, and `positions` are its vertices'.
pub fn normals<V: Value>(
    context: &Context,
    fans: &Level,
    surface: &Level,
    positions: &Buffer<V>,
) -> Result<Buffer<Vector3<f32>>> {
    let mut normals = context.allocate(fans.vertex_count)?;
    match context.backend() {
        Backend::Cpu(_) => cpu::normals(fans.host(), surface.host(), positions.host(), normals.host_mut()),
        Backend::Cuda(gpu) => cuda::normals(gpu, fans, surface, positions, &normals)?,
    }
    Ok(normals)
}
