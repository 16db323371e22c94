//! The Gaussian pyramid.
//!
//! The input is taken to have a blur of half a pixel. It is doubled by linear interpolation to
//! (2w − 1) × (2h − 1), which is symmetric, and blurred to σ = 1.6. Each further level is blurred from the
//! one before, and level 3, at twice that blur, gives the next octave. Edges are mirrored about the last
//! pixel. Both devices add the taps in one order, so with fused multiply-add they give the same bits.

mod cpu;
pub mod cuda;

use bytemuck::{Pod, Zeroable};
use tiepoint_core::{Backend, Buffer, Result};
use tiepoint_image::GreyPlane;

use super::plan::Batch;
use super::{FIRST_BLUR, LEVELS, LEVELS_PER_OCTAVE};

/// The radius of the blur that makes each level: about 3.3 σ, which loses under 0.1% of its weight.
const RADII: [usize; LEVELS] = [4, 4, 5, 6, 8, 10];

/// One side of a blur, from the centre out. Mirrors `Taps` in `kernel.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Taps([f32; RADII[LEVELS - 1] + 1]);

impl Taps {
    /// The blur that makes `level` from the level before it, or from the doubled image.
    fn of(level: usize) -> Self {
        let blur = |level: usize| f64::from(FIRST_BLUR) * (level as f64 / LEVELS_PER_OCTAVE as f64).exp2();
        let variance = blur(level).powi(2) - level.checked_sub(1).map_or(1.0, blur).powi(2);
        let weight =
            |tap: usize| if tap > RADII[level] { 0.0 } else { (-0.5 * (tap * tap) as f64 / variance).exp() };
        let total = 1.0 + 2.0 * (1..=RADII[level]).map(weight).sum::<f64>();
        Self(std::array::from_fn(|tap| (weight(tap) / total) as f32))
    }
}

/// Fills all levels of a batch's pieces, and each piece's share of the next octave.
pub fn build(backend: &Backend, workspace: &mut Buffer<f32>, image: &GreyPlane, batch: &Batch) -> Result<()> {
    let first = &batch.pieces[0];
    match (backend, batch.source) {
        (Backend::Cpu(simd), None) => cpu::from_image(*simd, workspace.host_mut(), image, first),
        (Backend::Cpu(_), Some(source)) => cpu::copy(workspace.host_mut(), source, first.first),
        (Backend::Cuda(gpu), None) => cuda::from_image(gpu, workspace.pointer(), image, first)?,
        (Backend::Cuda(gpu), Some(source)) => cuda::copy(gpu, workspace.pointer(), source, first.first)?,
    }
    match backend {
        Backend::Cpu(simd) => {
            for piece in &batch.pieces {
                (1..LEVELS).for_each(|level| cpu::next_level(*simd, workspace.host_mut(), piece, level));
            }
            Ok(())
        }
        Backend::Cuda(gpu) => cuda::levels(gpu, workspace.pointer(), &batch.pieces),
    }
}
