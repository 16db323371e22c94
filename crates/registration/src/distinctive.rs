//! How much it says for a pose that a sample lies on the other scan.
//!
//! A floor lies on a floor at countless poses, and its thousandth sample adds nothing to its tenth. So the samples of one
//! plane share a fixed weight among them, and those on furniture, ornament, rocks or trees count in full.

use fearless_simd::{Level, dispatch};
use nalgebra::Vector3;
use rayon::prelude::*;

use crate::columns::Columns;
use crate::surface::Surface;

/// A plane of any size weighs as much as this many samples that are each unlike all others.
pub const PLANE_WEIGHT: f32 = 12.0;
/// Two samples share a plane if their normals have this cosine, and one is within this many voxels of the other's plane,
const COPLANAR_COSINE: f32 = 0.9;
const COPLANAR_GAP: f32 = 0.5;
/// and this share of their distance more, for the error of a normal.
const COPLANAR_SLOPE: f32 = 0.02;
/// A plane's size is estimated from one sample in this many, and from at most this number of them.
const STRIDE: usize = 6;
const MAX_REFERENCES: usize = 1024;

/// For each of `samples`, a weight of up to 1.
pub fn distinctiveness(simd: Level, samples: &Surface, voxel: f32) -> Vec<f32> {
    let stride = samples.len().div_ceil(MAX_REFERENCES).max(STRIDE);
    let (points, normals) = (&samples.points, samples.host_normals());
    let row = |own: usize| [points[own].at / voxel, normals[own].direction];
    let references = Columns::new((0..samples.len()).step_by(stride).map(row));
    let weight = |own: usize| {
        let count = dispatch!(simd, _simd => coplanar(&references, row(own)));
        (PLANE_WEIGHT / (stride as f32 * count as f32)).min(1.0)
    };
    (0..samples.len()).into_par_iter().with_min_len(256).map(weight).collect()
}

/// How many of `references` share a plane with a sample.
#[inline(always)]
fn coplanar(references: &Columns, [point, normal]: [Vector3<f32>; 2]) -> u32 {
    let [x, y, z, nx, ny, nz] = references.slices();
    let mut count = 0;
    for other in 0..x.len() {
        let (x, y, z) = (x[other] - point.x, y[other] - point.y, z[other] - point.z);
        let excess = ((x * nx[other] + y * ny[other] + z * nz[other]).abs() - COPLANAR_GAP).max(0.0);
        let cosine = normal.x * nx[other] + normal.y * ny[other] + normal.z * nz[other];
        let in_plane = excess * excess <= COPLANAR_SLOPE * COPLANAR_SLOPE * (x * x + y * y + z * z);
        count += u32::from(in_plane & (cosine.abs() > COPLANAR_COSINE));
    }
    count
}
