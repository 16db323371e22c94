//! One point for each voxel. A voxel is a run of the [curve](crate::curve), so nothing is hashed.

mod cuda;
#[cfg(test)]
mod tests;

use nalgebra::Vector3;
use rayon::prelude::*;
use tiepoint_core::{Backend, Buffer, Context, Error, Result};

pub use self::cuda::KERNELS;
use crate::curve::{Curve, Lattice, MAX_DEPTH};
use crate::lengths::Lengths;
use crate::{Cloud, Extent, Point};

/// Keeps, of each cube of side `voxel`, the point nearest to the mean of its points, with all its attributes.
///
/// The points keep their order. Missed returns go. Withheld points all stay, as do strays a million voxels from
/// the bulk.
/// `voxel` is in the unit of x and y, or in metres if those are degrees.
#[doc(alias("voxel downsampling", "voxel grid filter"))]
pub fn thin(context: &Context, cloud: &Cloud, voxel: f64) -> Result<Cloud> {
    cloud.validate()?;
    let converted = Lengths::of(cloud)?.map(|lengths| context.install(|| lengths.cloud(&cloud.points)));
    let measured = converted.as_ref().unwrap_or(cloud);
    let extent = context.install(|| Extent::of(measured))?;
    let reach = voxel * f64::from((1 << (MAX_DEPTH - 1)) - 2);
    let rule = "a finite length, and at least a millionth of the cloud's size";
    Error::require((voxel as f32).is_normal() && reach > extent.radius, "voxel", voxel, rule)?;
    let kept = context.stage("thin", || {
        let (near, far): (Vec<Point>, Vec<Point>) = extent
            .points(measured, f64::INFINITY)
            .into_iter()
            .partition(|point| f64::from(point.at.amax()) < reach);
        let radius = near.iter().map(|point| point.at.amax()).fold(0.0, f32::max);
        let curve = Curve::new(context, &context.upload(&near)?, Lattice::new(voxel, radius.into()))?;
        let means = means(context, &curve, 0)?.into_vec()?;
        let mut kept: Vec<u32> = means.iter().chain(&far).map(|point| point.number).collect();
        kept.par_sort_unstable();
        Ok(kept)
    })?;
    Ok(cloud.filtered(kept))
}

/// The mean of each voxel of 2^`level` cells, in the curve's order, with the number of the point nearest to it.
pub fn means(context: &Context, curve: &Curve, level: usize) -> Result<Buffer<Point>> {
    let shift = 3 * level as u32;
    match context.backend() {
        Backend::Cpu(_) => {
            Ok(Buffer::Host(context.install(|| on_host(curve.points.host(), curve.keys.host(), shift))))
        }
        Backend::Cuda(gpu) => cuda::means(gpu, curve, shift),
    }
}

fn on_host(points: &[Point], keys: &[u64], shift: u32) -> Vec<Point> {
    let is_edge =
        |&place: &usize| place == 0 || place == keys.len() || (keys[place - 1] ^ keys[place]) >> shift != 0;
    let edges: Vec<usize> =
        (0..keys.len() + 1).into_par_iter().with_min_len(1 << 15).filter(is_edge).collect();
    let mean = |edges: &[usize]| {
        let run = &points[edges[0]..edges[1]];
        let at: Vector3<f32> =
            (run.iter().map(|point| point.at.cast()).sum::<Vector3<f64>>() / run.len() as f64).cast();
        let nearest = run.iter().min_by_key(|point| (point.at - at).norm_squared().to_bits());
        Point { at, number: nearest.expect("a run has a point").number }
    };
    edges.par_windows(2).with_min_len(1 << 10).map(mean).collect()
}
