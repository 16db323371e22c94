//! The neighbour index: a tree of boxes over points in the order of the [curve](crate::curve).
//!
//! A leaf is 32 points that follow each other, and a node holds the boxes of 32 children. Queries go down the
//! tree 32 at a time, nearest child first, and into a child only if one of them can reach it. So a warp or a
//! vector has one path, and the cost follows the local density with no cell size to choose.
//!
//! Distances are squared, and summed in one order with no fused operation, so all devices find the same
//! neighbours. A point's *position* is its place in the index; its *number* is the one that it came with.

pub mod cpu;
pub mod cuda;
mod lists;
#[cfg(test)]
mod tests;

use bytemuck::{Pod, Zeroable};
use nalgebra::{Isometry3, Matrix3, Vector3};
use tiepoint_core::{Backend, Buffer, Context, Error, Result};

pub use self::cuda::{HEADERS, KERNELS};
use crate::Point;

/// Points in a leaf, children of a node, and queries that go together.
pub const FAN: usize = 32;
/// The most neighbours that can be asked for by count.
pub const MAX_NEAREST: usize = 128;
/// The position of no point.
pub const NONE: u32 = u32::MAX;
/// Levels of nodes over [`MAX_POINTS`](crate::MAX_POINTS).
const MAX_LEVELS: usize = 5;

/// A value for each point of a leaf.
pub type Lanes = [f32; FAN];

/// Mirrors `Leaf` in `index.cuh`. Places past the last point hold NaN and [`NONE`].
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Leaf {
    /// x, y and z.
    pub at: [Lanes; 3],
    /// As in [`Point`].
    pub numbers: [u32; FAN],
}

/// Mirrors `Node` in `index.cuh`. A child that does not exist has its corners at infinity, the wrong way round.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Node {
    low: [Lanes; 3],
    high: [Lanes; 3],
}

/// Which points are a query's neighbours. A point of the index is its own neighbour.
#[derive(Clone, Copy, Debug)]
pub enum Reach {
    /// Those nearer than this.
    Radius(f32),
    /// This many of the nearest, and any that are as near as the last.
    Nearest(usize),
}

impl Reach {
    /// Fails, under the option's `name`, unless `radius` is a length.
    pub fn radius(name: &str, radius: f64) -> Result<Self> {
        Error::require(
            radius > 0.0 && (radius as f32).powi(2).is_normal(),
            name,
            radius,
            "a length above 0",
        )?;
        Ok(Self::Radius(radius as f32))
    }

    /// Fails, under the option's `name`, unless `count` is from `least` to [`MAX_NEAREST`].
    pub fn nearest(name: &str, count: usize, least: usize) -> Result<Self> {
        Error::require(
            (least..=MAX_NEAREST).contains(&count),
            name,
            count,
            &format!("from {least} to {MAX_NEAREST}"),
        )?;
        Ok(Self::Nearest(count))
    }
}

/// A rigid motion of queries. Mirrors `Motion` in `index.cuh`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Motion {
    /// Applied first.
    pub rotation: Matrix3<f32>,
    /// Added then.
    pub translation: Vector3<f32>,
}

impl From<Isometry3<f64>> for Motion {
    fn from(pose: Isometry3<f64>) -> Self {
        Self {
            rotation: pose.rotation.to_rotation_matrix().into_inner().cast(),
            translation: pose.translation.vector.cast(),
        }
    }
}

/// A neighbour as one integer that sorts by distance, and then by position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(transparent)]
pub struct Near(u64);

impl Near {
    #[inline(always)]
    fn new(square: f32, position: usize) -> Self {
        Self(u64::from(square.to_bits()) << 32 | position as u64)
    }

    /// The squared distance.
    #[inline(always)]
    pub fn square(self) -> f32 {
        f32::from_bits((self.0 >> 32) as u32)
    }

    /// Where it is in the index.
    #[inline(always)]
    pub fn position(self) -> usize {
        self.0 as u32 as usize
    }
}

/// Points on the device, ready to be searched, and to be the queries of a search.
pub struct Index {
    leaves: Buffer<Leaf>,
    nodes: Buffer<Node>,
    /// Where each level starts in `nodes`, from the one above the leaves to the root, and where that ends.
    levels: Vec<usize>,
    len: usize,
}

impl Index {
    /// Indexes `points` in the order that they have, which should be that of a curve.
    pub fn new(context: &Context, points: &Buffer<Point>) -> Result<Self> {
        let (len, mut levels) = (points.len(), vec![0]);
        let mut count = len.div_ceil(FAN);
        while levels.len() == 1 || count > 1 {
            count = count.div_ceil(FAN).max(1);
            levels.push(levels[levels.len() - 1] + count);
        }
        let (leaves, nodes) = match context.backend() {
            Backend::Cpu(_) => context.install(|| cpu::build(points.host(), &levels)),
            Backend::Cuda(gpu) => cuda::build(gpu, points, &levels)?,
        };
        Ok(Self { leaves, nodes, levels, len })
    }

    /// The number of points.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there is no point.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The points, 32 at a time.
    pub fn leaves(&self) -> &Buffer<Leaf> {
        &self.leaves
    }

    /// For each motion and then each of `queries`, the position of the nearest point within `radius`, or [`NONE`].
    ///
    /// Points of one leaf whose squared distances differ only in the last five bits count as equally near.
    pub fn nearest(
        &self,
        context: &Context,
        queries: &Self,
        motions: &[Motion],
        radius: f32,
    ) -> Result<Vec<u32>> {
        match context.backend() {
            Backend::Cpu(level) => {
                Ok(context.install(|| cpu::nearest(*level, self, queries, motions, radius)))
            }
            Backend::Cuda(gpu) => cuda::nearest(gpu, self, queries, motions, radius),
        }
    }

    /// The neighbours of all `queries` in no set order, one list after the other, and the length of each list.
    pub fn lists(&self, context: &Context, queries: &Self, reach: Reach) -> Result<(Vec<Near>, Vec<u32>)> {
        match context.backend() {
            Backend::Cpu(level) => {
                let lists =
                    context.install(|| cpu::each(*level, self, queries, reach, |_, near| near.to_vec()));
                Ok((lists.concat(), lists.iter().map(|list| list.len() as u32).collect()))
            }
            Backend::Cuda(gpu) => cuda::lists(gpu, self, queries, reach),
        }
    }
}
