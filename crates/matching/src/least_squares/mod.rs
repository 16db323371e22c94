//! Least-squares matching (Gruen, 1985): the affine map, gain and offset that lay one patch on another.
//!
//! The patch T is 21 × 21 pixels under a Gaussian of 6. The other image is sampled through the map by cubic
//! convolution, and regressed on Tx, Ty, their products with x and y, T and 1. The coefficients over the gain
//! say how the samples are displaced against the patch, and the map is composed with the inverse of that
//! (Baker and Matthews, 2004). So the normal equations depend on the patch alone, and are factored once.

mod cpu;
mod cuda;
#[cfg(test)]
mod tests;

use bytemuck::{Pod, Zeroable};
use tiepoint_core::{Backend, Context, Result};
use tiepoint_image::GreyPlane;

pub use self::cuda::KERNELS;
use crate::levels::Pairing;

// These mirror `kernel.cu`.
const RADIUS: usize = 10;
const SIDE: usize = 2 * RADIUS + 1;
const WINDOW_SIGMA: f32 = 6.0;
/// Holds the shape where the patch says little about it, as a share of the gradients' energy.
const STIFFNESS: f32 = 0.01;
const MAX_STEPS: usize = 10;
/// A step this short in pixels is the last.
const SETTLED: f32 = 0.01;
/// A fit is given up if the patch's centre or its edge moves this many of its pixels from the start.
const MAX_MOVE: f32 = 3.0;

/// How far a fit looks from its point, in the patch's pixels.
pub const REACH: usize = RADIUS + 2;

/// The end of a fit. Mirrors `Fitted` in `kernel.cu`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Fitted {
    /// At the same `from`.
    pub pairing: Pairing,
    /// The correlation of the two patches; 0 if the fit did not settle, or met a gap or the image's edge.
    pub score: f32,
    /// The standard error of the place along its worst direction, in the patch's pixels.
    pub error: f32,
}

/// Refines each pairing of a point of `planes[0]` with `planes[1]`. It must be right to about a pixel.
pub fn refine(context: &Context, planes: [&GreyPlane; 2], pairings: &[Pairing]) -> Result<Vec<Fitted>> {
    let starts: Vec<Pairing> = pairings.iter().map(|pairing| pairing.or_hopeless().on_pixel()).collect();
    let mut fits = match context.backend() {
        Backend::Cpu(level) => context.install(|| cpu::refine(*level, planes, &starts)),
        Backend::Cuda(gpu) => cuda::refine(gpu, planes, &starts)?,
    };
    fits.iter_mut().zip(pairings).for_each(|(fit, pairing)| fit.pairing = fit.pairing.moved_to(pairing.from));
    Ok(fits)
}
