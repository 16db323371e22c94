//! Lenses and cameras as kernels take them.

use bytemuck::{Pod, Zeroable};

use super::lens::{LensKind, TERMS, polynomial_value};
use super::{CameraModel, Intrinsics, Lens};

/// The name and the text of `lens.cuh`, for the headers of a kernel's module.
pub const LENS_HEADER: (&str, &str) = ("lens.cuh", include_str!("lens.cuh"));

/// Mirrors `Lens` in `lens.cuh`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct GpuLens {
    kind: u32,
    terms: [f32; TERMS],
}

impl GpuLens {
    /// Rounds the terms of `lens`.
    pub fn new(lens: &Lens) -> Self {
        Self { kind: lens.kind as u32, terms: lens.terms.map(|term| term as f32) }
    }

    /// The normalised coordinates of the ray (x, y, 1), to the last bit as its namesake in `lens.cuh` gives them.
    ///
    /// The lens must be one that a [`Distortion`](super::Distortion) describes.
    #[inline(always)]
    pub fn distort_polynomial(&self, [x, y]: [f32; 2]) -> [f32; 2] {
        let scale =
            if self.kind == LensKind::Fisheye as u32 { angle_over_tangent(x * x + y * y) } else { 1.0 };
        polynomial_value(&self.terms, [x * scale, y * scale])
    }
}

/// Mirrors `Intrinsics<double>` in `lens.cuh`. Its coefficients are fx, fy, cx, cy, and the terms of the lens.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct GpuIntrinsics {
    coefficients: [f64; 4 + TERMS],
    kind: u32,
    padding: u32,
}

impl GpuIntrinsics {
    /// Nothing of `camera` is rounded.
    pub fn new(camera: &Intrinsics) -> Self {
        let (calibration, lens, mut coefficients) = (camera.calibration(), camera.lens(), [0.0; 4 + TERMS]);
        coefficients[..4].copy_from_slice(&[
            calibration.m11,
            calibration.m22,
            calibration.m13,
            calibration.m23,
        ]);
        coefficients[4..].copy_from_slice(&lens.terms);
        Self { coefficients, kind: lens.kind as u32, padding: 0 }
    }

    /// A bit for each coefficient that equals a `parameter` of a `model`.
    pub fn coefficients_of(model: CameraModel, parameter: usize) -> u32 {
        let layout = model.layout();
        match parameter.checked_sub(layout.focal_lengths) {
            None if layout.focal_lengths == 1 => 0b11,
            None => 1 << parameter,
            Some(axis @ 0..2) => 1 << (2 + axis),
            Some(later) => 1 << (4 + layout.terms[later - 2]),
        }
    }
}

/// atan(r) / r for r² = `square`, by halving the angle thrice, in operations that every device rounds alike.
#[inline(always)]
fn angle_over_tangent(mut square: f32) -> f32 {
    let mut factor = 8.0;
    for _ in 0..3 {
        let half = 1.0 / (1.0 + (1.0 + square).sqrt());
        factor *= half;
        square *= half * half;
    }
    factor * (1.0 - square * (1.0 / 3.0 - square * (1.0 / 5.0 - square * (1.0 / 7.0 - square * (1.0 / 9.0)))))
}
