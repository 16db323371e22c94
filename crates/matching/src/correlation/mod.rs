//! Normalised cross-correlation of a 21 × 21 patch, at every offset of a search window.
//!
//! The window is resampled through the pairing's affine map, so that rotation and pixel size do not matter.
//! With the patch t brought to mean 0 and length 1, the score is Σ t·w / √(Σ w² − (Σ w)² / n). The window is
//! first centred on one of its own values, and each sum is taken afresh, so nothing cancels on bright ground
//! and a NaN spoils only the offsets that touch it. Flat ground has no score.

mod cpu;
mod cuda;
#[cfg(test)]
mod tests;

use bytemuck::{Pod, Zeroable};
use nalgebra::Vector2;
use tiepoint_core::{Backend, Context, Error, Result};
use tiepoint_image::GreyPlane;

pub use self::cuda::KERNELS;
use crate::levels::Pairing;

// These mirror `kernel.cu`.
/// Pixels of the patch on each side of its centre.
pub const PATCH_RADIUS: usize = 10;
const PATCH: usize = 2 * PATCH_RADIUS + 1;
/// The greatest offset along each axis.
pub const MAX_RADIUS: usize = 32;
/// Offsets that are summed together, along one axis.
const GROUP: usize = 13;
/// A patch is flat if its variance in grey levels is below this,
const FLAT_VARIANCE: f32 = 1e-3;
/// or below this share of its mean square.
const FLAT_SHARE: f32 = 1e-5;

/// The best offset of a search. Mirrors `Peak` in `kernel.cu`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Peak {
    /// In the patch's pixels, placed by a parabola along each axis.
    pub offset: Vector2<f32>,
    /// From −1 to 1. It is −1 if the best offset lies on the window's edge or beside one with no score.
    pub score: f32,
    /// The score of the next best local maximum, or −1.
    pub rival: f32,
}

impl Peak {
    const NONE: Self = Self { offset: Vector2::new(0.0, 0.0), score: -1.0, rival: -1.0 };
}

/// Seeks the patch of `planes[0]` around each pairing's `from`, which is a pixel, within `radius` of its `to`.
pub fn peaks(
    context: &Context,
    planes: [&GreyPlane; 2],
    pairings: &[Pairing],
    radius: usize,
) -> Result<Vec<Peak>> {
    Error::require((1..=MAX_RADIUS).contains(&radius), "search radius", radius, "from 1 to 32")?;
    let pairings: Vec<Pairing> = pairings.iter().map(Pairing::or_hopeless).collect();
    match context.backend() {
        Backend::Cpu(level) => Ok(context.install(|| cpu::peaks(*level, planes, &pairings, radius))),
        Backend::Cuda(gpu) => cuda::peaks(gpu, planes, &pairings, radius),
    }
}
