//! Fast point feature histograms (Rusu, Blodow and Beetz, 2009).
//!
//! Of two points, the one whose normal u lies nearer to the unit step e between them is the source, and e leads
//! away from it. With the other normal n, v = e × u / |e × u| and w = u × v, the pair has three features:
//! θ = atan2(w·n, u·n), α = v·n and φ = u·e. A point's SPFH is their histograms over its neighbours, of 11 bins
//! that add up to 100 each. Its FPFH is the mean of its neighbours' SPFH, weighed by their inverse squared
//! distance. Open3D then adds the point's own SPFH, and PCL does not.
//!
//! Only dot products are needed, since w·n = (e·n − φ u·n) / √(1 − φ²); and θ's bin follows from its cosine.

mod blocks;
mod cpu;
mod cuda;
#[cfg(test)]
mod tests;

use bytemuck::{Pod, Zeroable};
use nalgebra::Vector3;
use tiepoint_core::{Backend, Buffer, Context, Error, Result};

pub use self::cuda::KERNELS;
use crate::index::{Index, Reach};
use crate::normals::{self, Normal, NormalOptions};
use crate::{Cloud, NeighbourIndex, Point};

// These mirror `kernel.cu`.
const BINS: usize = 11;
/// The values of a feature: the bins of θ, of α and of φ.
pub const LENGTH: usize = 3 * BINS;
/// The cosines of the edges between θ's bins: of π/11, 3π/11 and so on.
const EDGES: [f32; 5] = [0.959_493, 0.654_860_7, 0.142_314_84, -0.415_415_02, -0.841_253_5];

/// A feature on the device, with three zeros after it. Mirrors `Histogram` in `kernel.cu`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C, align(16))]
pub struct Histogram(pub [f32; LENGTH + 3]);

impl Default for Histogram {
    fn default() -> Self {
        Self::zeroed()
    }
}

/// Whose FPFH to compute.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Convention {
    /// Each third of a feature adds up to 200.
    #[default]
    Open3d,
    /// Each third adds up to 100.
    Pcl,
}

/// Options of [`fpfh`].
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct FpfhOptions {
    /// Whose FPFH to compute.
    pub convention: Convention,
    /// How to find normals, where the cloud has none.
    pub normals: NormalOptions,
}

/// A feature for each point of `cloud`, from all points nearer than `radius`.
///
/// A missed return, and a point with no neighbour, gets zeros.
pub fn fpfh(
    context: &Context,
    cloud: &Cloud,
    radius: f64,
    options: &FpfhOptions,
) -> Result<Vec<[f32; LENGTH]>> {
    Reach::radius("radius", radius).and(options.normals.validate())?;
    let indexed = NeighbourIndex::new(context.lead(), cloud)?;
    let normals = match &cloud.normals {
        None => normals::oriented(&indexed, cloud, &options.normals)?,
        Some(given) => context.lead().adopt(completed(&indexed, cloud, given, &options.normals)?)?,
    };
    context.stage("fpfh", || {
        let (points, radius) = (indexed.points.read()?, radius as f32);
        let whole =
            || histograms(indexed.context, &indexed.index, &normals, radius, options.convention)?.into_vec();
        let in_blocks = || blocks::shared(context, &points, &normals.read()?, radius, options.convention);
        let found = if points.len() <= blocks::LEAST_POINTS {
            whole()?
        } else if blocks::cpu_role(context).divides_work(context) {
            in_blocks()?
        } else {
            match whole() {
                // Blocks take less memory, and the queue moves them to another device if it must.
                Err(Error::OutOfMemory(_) | Error::Device(_)) => in_blocks()?,
                found => found?,
            }
        };
        Ok(indexed.in_order_of(
            &points,
            |position| *found[position].0.first_chunk().expect("it is longer"),
            [0.0; LENGTH],
        ))
    })
}

/// The `given` normals by position. Files hold zeros or NaN where they have none, and those are fitted.
fn completed(
    indexed: &NeighbourIndex,
    cloud: &Cloud,
    given: &[[f32; 3]],
    options: &NormalOptions,
) -> Result<Vec<Normal>> {
    let unit = |point: &Point| Normal {
        direction: Vector3::from(given[point.number as usize]).normalize(),
        roughness: 0.0,
    };
    let is_missing = |normal: &Normal| !normal.direction.sum().is_finite();
    let mut normals: Vec<Normal> = indexed.points.read()?.iter().map(unit).collect();
    if normals.iter().any(is_missing) {
        let fitted = normals::oriented(indexed, cloud, options)?.into_vec()?;
        normals
            .iter_mut()
            .zip(fitted)
            .filter(|(own, _)| is_missing(own))
            .for_each(|(own, fitted)| *own = fitted);
    }
    Ok(normals)
}

/// The feature of each point of `index`, which has `normals`.
pub fn histograms(
    context: &Context,
    index: &Index,
    normals: &Buffer<Normal>,
    radius: f32,
    convention: Convention,
) -> Result<Buffer<Histogram>> {
    assert_eq!(normals.len(), index.len());
    let own_share = if convention == Convention::Open3d { 1.0 } else { 0.0 };
    match context.backend() {
        Backend::Cpu(level) => Ok(Buffer::Host(
            context.install(|| cpu::histograms(*level, index, normals.host(), radius, own_share)),
        )),
        Backend::Cuda(gpu) => cuda::histograms(gpu, index, normals, radius, own_share),
    }
}
