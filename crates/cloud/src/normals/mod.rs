//! The shape of each point's neighbourhood: its normal, and how its points spread.
//!
//! The normal is the direction of least variance. The adjugate of the covariance has it as its direction of
//! greatest gain, so squaring that matrix a few times leaves nothing else, with no branch and no trigonometry.

mod cpu;
mod cuda;
mod orient;
#[cfg(test)]
mod tests;

use bytemuck::{Pod, Zeroable};
use nalgebra::Vector3;
use tiepoint_core::{Backend, Buffer, Context, Error, Result};

pub use self::cuda::KERNELS;
use crate::index::{Index, Reach};
use crate::{Cloud, NeighbourIndex};

// These mirror `kernel.cu`.
const SQUARINGS: usize = 6;
/// Added to each variance, as a share of their sum, so that points on a line have some normal.
const RIDGE: f32 = 1e-5;

/// Options of [`normals`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct NormalOptions {
    /// The nearest points that a plane is fitted to, the point itself included: from 3 to 128. Default: 30.
    pub neighbours: usize,
    /// Normals face this place. Default: the cloud's viewpoint.
    pub viewpoint: Option<[f64; 3]>,
}

impl Default for NormalOptions {
    fn default() -> Self {
        Self { neighbours: 30, viewpoint: None }
    }
}

impl NormalOptions {
    /// Fails if an option is out of its range.
    pub fn validate(&self) -> Result<()> {
        let viewpoint = self.viewpoint.unwrap_or_default();
        Error::require(
            viewpoint.iter().all(|value| value.abs() < 1e15),
            "viewpoint",
            format_args!("{viewpoint:?}"),
            "finite",
        )?;
        Reach::nearest("neighbours", self.neighbours, 3).map(drop)
    }
}

/// Mirrors `Normal` in `index.cuh`.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C, align(16))]
pub struct Normal {
    /// Of length 1.
    pub direction: Vector3<f32>,
    /// The share of the neighbours' variance that lies along it: 0 on a plane, and at most a third.
    pub roughness: f32,
}

/// How a point's neighbours lie. Mirrors `Spread` in `kernel.cu`.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Spread {
    /// From the point to their mean.
    pub offset: Vector3<f32>,
    /// How many there are, with the point itself.
    pub count: u32,
    /// Along their principal axes, the least first.
    pub variances: [f32; 3],
    /// The sum of their distances from the point.
    pub distances: f32,
    /// The greatest of those.
    pub furthest: f32,
}

/// A unit normal for each point of `cloud`, and zeros for a missed return.
///
/// They face the viewpoint. Without one, neighbours are made to agree across each connected surface, which then
/// faces up if it is mostly level, and else away from the cloud's centre.
pub fn normals(context: &Context, cloud: &Cloud, options: &NormalOptions) -> Result<Vec<[f32; 3]>> {
    options.validate()?;
    let indexed = NeighbourIndex::new(context, cloud)?;
    let normals = oriented(&indexed, cloud, options)?.into_vec()?;
    indexed.in_input_order(|position| normals[position].direction.into(), [0.0; 3])
}

/// As [`normals`], on the device and by position.
pub(crate) fn oriented(
    indexed: &NeighbourIndex,
    cloud: &Cloud,
    options: &NormalOptions,
) -> Result<Buffer<Normal>> {
    let (context, viewpoint) = (indexed.context, options.viewpoint.or(cloud.viewpoint));
    let viewpoint =
        viewpoint.map(|place| indexed.lengths.as_ref().map_or(place, |lengths| lengths.point(place)));
    Error::require(
        viewpoint.is_none_or(|place| place[0].is_finite()),
        "viewpoint",
        "off the globe",
        "in the cloud's coordinates",
    )?;
    let facing =
        viewpoint.map_or_else(Vector3::zeros, |place| (Vector3::from(place) - indexed.extent.centre).cast());
    let normals = context
        .stage("normals", || fit(context, &indexed.index, Reach::Nearest(options.neighbours), facing))?;
    if viewpoint.is_some() {
        Ok(normals)
    } else {
        context.stage("orient", || orient::agree(indexed, normals))
    }
}

/// The normal of each point of `index`, on the side of `facing`.
pub fn fit(context: &Context, index: &Index, reach: Reach, facing: Vector3<f32>) -> Result<Buffer<Normal>> {
    match context.backend() {
        Backend::Cpu(level) => {
            Ok(Buffer::Host(context.install(|| cpu::normals(*level, index, reach, facing))))
        }
        Backend::Cuda(gpu) => cuda::normals(gpu, index, reach, facing),
    }
}

/// The spread around each point of `index`.
pub fn spreads(context: &Context, index: &Index, reach: Reach) -> Result<Vec<Spread>> {
    match context.backend() {
        Backend::Cpu(level) => Ok(context.install(|| cpu::spreads(*level, index, reach))),
        Backend::Cuda(gpu) => cuda::spreads(gpu, index, reach),
    }
}
