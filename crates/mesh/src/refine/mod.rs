//! A level's connectivity from its parent's, by index arithmetic alone.
//!
//! The idea is Vanhoey and Dupuy's ("A halfedge refinement rule for parallel Loop subdivision", 2022). The numbering
//! differs: the children of a face are consecutive, so that runs of one material stay runs and neighbours stay close
//! in memory. Old vertices keep their numbers. With V vertices, E edges and F faces in the parent, and `v(k)` and
//! `e(k)` the vertices and edges of face `f`:
//!
//! | Split | New vertices | Children of `f` |
//! |---|---|---|
//! | [`Four`](Split::Four) | `m(k) = V + e(k)` | `4f + k` has `v(k)`, `m(k)` and `m(k-1)`, from its corner `k` on; `4f + 3` is `m(0)`, `m(1)`, `m(2)` |
//! | [`Three`](Split::Three) | `c = V + f` | `3f + k` is `v(k)`, the `c` across `e(k)` or else `v(k+1)`, and `c` |
//! | [`Nine`](Split::Nine) | `c`; and `p(k)`, `q(k)` along `e(k)`, from `V + F + 2 e(k)` | `9f + 3k` and the next two are `v(k) p(k) q(k-1)`, `p(k) q(k) c` and `p(k) c q(k-1)` |
//!
//! The pieces of an edge are numbered from its lower vertex, so all of its faces agree, however many they are.

mod cpu;
mod cuda;

use tiepoint_core::{Backend, Context, Result};

#[cfg(test)]
pub use self::cuda::KERNELS;
use crate::halfedge::Level;

/// How each face is cut.
#[derive(Clone, Copy, PartialEq)]
pub enum Split {
    /// At the middles of its edges.
    Four,
    /// One step of √3: at its centre, with its smooth edges flipped. The result cannot be split further.
    Three,
    /// Two steps of √3.
    Nine,
}

/// How much of a level is made.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Detail {
    /// Its triangles.
    Triangles,
    /// Also its twins and owners, to walk around vertices.
    Fans,
    /// Also its edges, to split it again.
    Edges,
}

/// The children of `parent`.
pub fn refine(context: &Context, parent: &Level, split: Split, detail: Detail) -> Result<Level> {
    let (vertices, edges, faces) = (parent.vertex_count, parent.edge_count, parent.triangles.len());
    let (vertex_count, edge_count, count) = match split {
        Split::Four => (vertices + edges, 2 * edges + 3 * faces, 4 * faces),
        Split::Three => (vertices + faces, edges + 3 * faces, 3 * faces),
        Split::Nine => (vertices + faces + 2 * edges, 3 * edges + 9 * faces, 9 * faces),
    };
    let from = |least: Detail| if detail >= least { count } else { 0 };
    let mut level = Level {
        triangles: context.allocate(count)?,
        twins: context.allocate(from(Detail::Fans))?,
        owners: context.allocate(from(Detail::Fans))?,
        edges: context.allocate(from(Detail::Edges))?,
        vertex_count,
        edge_count,
        quartered: split == Split::Four,
    };
    match context.backend() {
        Backend::Cpu(_) => cpu::refine(parent.host(), split, &mut level),
        Backend::Cuda(gpu) => cuda::refine(gpu, parent, split, detail, &level)?,
    }
    Ok(level)
}
