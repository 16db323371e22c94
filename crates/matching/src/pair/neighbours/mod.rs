//! Whether a link moves as its neighbours do.
//!
//! A fundamental matrix says nothing about where on its line a point lies, so a look-alike on that line
//! fits as well as the right point. But surfaces are mostly smooth: the links nearby give a local affine
//! map, and a link must lie where that map puts it, as closely as its neighbours do themselves.

mod cpu;
pub mod cuda;

use bytemuck::{Pod, Zeroable};
use nalgebra::Matrix2;
use tiepoint_core::{Backend, Result};

use super::grid::Grid;
use super::link::Link;

// These mirror `kernel.cu`.
const NEIGHBOURS: usize = 10;
/// Of those, this many must roughly follow the link's own turn and zoom.
const MIN_WITNESSES: usize = 4;
/// How roughly, as a share of their distance. It covers a change of view of about 55°.
const ROUGHLY: f32 = 0.6;
/// A link may miss the local map by this many times its neighbours' scatter.
const SCATTERS: f32 = 3.0;
/// A feature's place is good to about this share of its size.
const ERROR_PER_SIZE: f32 = 0.1;

/// The surface around a link. Mirrors `Surface` in `pair.cuh`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Surface {
    /// Takes a step from the link in A to a step in B.
    pub affine: Matrix2<f32>,
    /// How far the neighbours miss that map, in B.
    pub scatter: f32,
    /// How far away they lie, in A. 0 marks a link that does not agree with them.
    pub radius: f32,
}

/// A link that agrees with its neighbours.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Patch {
    pub link: Link,
    pub surface: Surface,
}

/// The `links` that agree with their neighbours, in the same order. `tolerance` is the noise in pixels.
pub fn agreeing(backend: &Backend, size: [usize; 2], links: &[Link], tolerance: f32) -> Result<Vec<Patch>> {
    let (grid, reach) = (Grid::new(size, links.iter().map(|link| link.a), 0.5), (size[0] + size[1]) as f32);
    let surfaces = match backend {
        Backend::Cpu(_) => cpu::surfaces(&grid, links, reach, tolerance),
        Backend::Cuda(gpu) => cuda::surfaces(gpu, &grid, links, reach, tolerance)?,
    };
    let patches = links.iter().zip(surfaces).map(|(&link, surface)| Patch { link, surface });
    Ok(patches.filter(|patch| patch.surface.radius > 0.0).collect())
}
