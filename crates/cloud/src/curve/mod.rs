//! Points in the order of a Hilbert curve through a lattice of cubes.
//!
//! Points that follow each other lie close together, which is all that an [`Index`](crate::index::Index)
//! needs. And the curve finishes each cube of 2ⁿ cells before it goes on, so the voxels of every such size are
//! runs of the one order. Keys are by Skilling's transform (2004).

mod cpu;
mod cuda;
#[cfg(test)]
mod tests;

use bytemuck::{Pod, Zeroable};
use nalgebra::{Matrix3, Rotation3};
use rayon::prelude::*;
use tiepoint_core::sort::sort;
use tiepoint_core::{Backend, Buffer, Context, Result};

pub use self::cuda::KERNELS;
use crate::Point;

/// Three times this many bits fit a key.
pub const MAX_DEPTH: u32 = 21;

/// 2^`depth` cells along each axis, around the origin. Points outside it count to its outermost cells.
/// Mirrors `Lattice` in `kernel.cu`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Lattice {
    cells_from_point: Matrix3<f32>,
    depth: u32,
}

impl Lattice {
    /// With cells of `side`, and as deep as it must be to hold the ball of `radius`, if it can.
    pub fn new(side: f64, radius: f64) -> Self {
        let depth = ((2.0 * radius / side + 2.0).log2().ceil() as u32).clamp(1, MAX_DEPTH);
        Self { cells_from_point: Matrix3::from_diagonal_element(side.recip() as f32), depth }
    }

    /// Fine enough to order `count` points of a surface within `radius`, where their density varies widely.
    pub fn for_points(count: usize, radius: f64) -> Self {
        let depth = (count.max(1).ilog2().div_ceil(2) + 3).min(MAX_DEPTH);
        Self { depth, ..Self::new(2.0 * radius / f64::from(1 << depth), radius) }
    }

    /// Rotated so that no floor or wall lies along the faces of its cells. One that did would be cut into two
    /// layers by its noise.
    pub fn askew(self) -> Self {
        Self {
            cells_from_point: self.cells_from_point * Rotation3::from_euler_angles(0.41, 0.67, 0.29),
            ..self
        }
    }

    /// The side of a cell.
    pub fn side(&self) -> f64 {
        f64::from(self.cells_from_point.column(0).norm()).recip()
    }
}

/// Points in the order of their keys.
pub struct Curve {
    /// What the keys count in.
    pub lattice: Lattice,
    /// The points, with the numbers that they came with.
    pub points: Buffer<Point>,
    /// Each one's place along the curve.
    pub keys: Buffer<u64>,
}

impl Curve {
    /// Sorts `points`. Those of one cell keep their order.
    pub fn new(context: &Context, points: &Buffer<Point>, lattice: Lattice) -> Result<Self> {
        let keys = match context.backend() {
            Backend::Cpu(level) => {
                Buffer::Host(context.install(|| cpu::keys(*level, points.host(), &lattice)))
            }
            Backend::Cuda(gpu) => cuda::keys(gpu, points, &lattice)?,
        };
        let (keys, places) = sort(context, keys, 3 * lattice.depth)?;
        let points = match context.backend() {
            Backend::Cpu(_) => Buffer::Host(context.install(|| {
                places
                    .host()
                    .par_iter()
                    .with_min_len(1 << 14)
                    .map(|&place| points.host()[place as usize])
                    .collect()
            })),
            Backend::Cuda(gpu) => cuda::gather(gpu, points, &places)?,
        };
        Ok(Self { lattice, points, keys })
    }

    /// For each level from 0, how many voxels of 2^level cells hold a point. The last is the whole lattice.
    pub fn voxel_counts(&self, context: &Context) -> Result<Vec<usize>> {
        let steps = match context.backend() {
            Backend::Cpu(_) => context.install(|| cpu::steps(self.keys.host())),
            Backend::Cuda(gpu) => cuda::steps(gpu, &self.keys)?,
        };
        let first = usize::from(!self.keys.is_empty());
        Ok((0..=self.lattice.depth as usize)
            .map(|level| first + steps[level..].iter().sum::<u32>() as usize)
            .collect())
    }
}

/// For each level, how often the curve steps to another voxel of that level but not of the next.
type Steps = [u32; MAX_DEPTH as usize + 1];
