//! Whether a correspondence moves as its neighbours do.
//!
//! A fundamental matrix says nothing about where on its line a point lies, so a look-alike on that line
//! fits as well as the right point. But surfaces are mostly smooth: the correspondences nearby give a local affine
//! map, and a correspondence must lie where that map puts it, as closely as its neighbours do themselves.

mod cpu;
pub mod cuda;

use bytemuck::{Pod, Zeroable};
use nalgebra::Matrix2;
use tiepoint_core::{Backend, Result};

use super::correspondence::Correspondence;
use super::grid::Grid;

// These mirror `kernel.cu`.
const NEIGHBOURS: usize = 10;
/// Of those, this many must roughly follow the correspondence's own rotation and scale.
const MIN_WITNESSES: usize = 4;
/// How roughly, as a share of their distance. It covers a change of view of about 55°.
const ROUGHLY: f32 = 0.6;
/// A correspondence may miss the local map by this many times its neighbours' scatter.
const SCATTERS: f32 = 3.0;
/// A feature's place is good to about this share of its size.
const ERROR_PER_SIZE: f32 = 0.1;

/// The surface around a correspondence. Mirrors `Surface` in `pair.cuh`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Surface {
    /// Takes a step from the correspondence in A to a step in B.
    pub affine: Matrix2<f32>,
    /// How far the neighbours miss that map, in B.
    pub scatter: f32,
    /// How far away they lie, in A. 0 marks a correspondence that does not agree with them.
    pub radius: f32,
}

/// A correspondence that agrees with its neighbours.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Patch {
    pub correspondence: Correspondence,
    pub surface: Surface,
}

/// The `correspondences` that agree with their neighbours, in the same order. `tolerance` is the noise in pixels.
pub fn agreeing(
    backend: &Backend,
    size: [usize; 2],
    correspondences: &[Correspondence],
    tolerance: f32,
) -> Result<Vec<Patch>> {
    let (grid, reach) = (
        Grid::new(size, correspondences.iter().map(|correspondence| correspondence.a), 0.5),
        (size[0] + size[1]) as f32,
    );
    let surfaces = match backend {
        Backend::Cpu(_) => cpu::surfaces(&grid, correspondences, reach, tolerance),
        Backend::Cuda(gpu) => cuda::surfaces(gpu, &grid, correspondences, reach, tolerance)?,
    };
    let patches = correspondences
        .iter()
        .zip(surfaces)
        .map(|(&correspondence, surface)| Patch { correspondence, surface });
    Ok(patches.filter(|patch| patch.surface.radius > 0.0).collect())
}
