//! The sums by FFT, in overlapping square blocks of which the wrapped outputs are dropped (overlap-save).
//!
//! The kernel is real, so two blocks side by side go through one complex transform, as its real and imaginary
//! part. Blocks lie on a grid from the image's corner, so that their rounding does not depend on the tiles. A kernel
//! too large for a block is cut into parts, whose results are added up.

pub(super) mod cpu;
pub(super) mod cuda;

use std::sync::Arc;

use rayon::prelude::*;
use rustfft::num_complex::Complex32;
use rustfft::{Fft, FftPlanner};
use tiepoint_core::{Backend, Buffer, Context, Result};

use super::kernel::Taps;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Blocks {
    pub side: usize,
    /// How many parts the kernel has along each axis.
    pub parts: [usize; 2],
    /// The size of one.
    part: [usize; 2],
}

impl Blocks {
    /// For a kernel of `size`, in even parts of at most `longest`.
    pub fn new(side: usize, size: [usize; 2], longest: usize) -> Self {
        let parts = size.map(|taps| taps.div_ceil(longest));
        Self { side, parts, part: [0, 1].map(|axis| size[axis].div_ceil(parts[axis])) }
    }

    /// The size of all parts together.
    pub fn span(&self) -> [usize; 2] {
        [0, 1].map(|axis| self.parts[axis] * self.part[axis])
    }

    /// The outputs of one block.
    fn valid(&self) -> [usize; 2] {
        self.part.map(|taps| self.side + 1 - taps)
    }

    /// The outputs of two.
    pub fn pair(&self) -> [usize; 2] {
        [2 * self.valid()[0], self.valid()[1]]
    }

    /// How many pairs cover outputs of `size`.
    pub fn pairs(&self, size: [usize; 2]) -> [usize; 2] {
        [0, 1].map(|axis| size[axis].div_ceil(self.pair()[axis]))
    }

    /// Where each part starts in the kernel.
    fn offsets(&self) -> impl Iterator<Item = [usize; 2]> {
        let ([across, down], [width, height]) = (self.parts, self.part);
        (0..across * down).map(move |part| [part % across * width, part / across * height])
    }
}

pub(super) struct Plan {
    pub blocks: Blocks,
    forward: Arc<dyn Fft<f32>>,
    /// For each part, what a block's spectrum is multiplied by, in the order that the device reads it.
    spectra: Buffer<[f32; 2]>,
    /// For a GPU.
    twiddles: Buffer<[f32; 2]>,
}

impl Plan {
    pub fn new(context: &Context, taps: &Taps, blocks: Blocks) -> Result<Self> {
        let (side, [width, height]) = (blocks.side, blocks.part);
        let forward = FftPlanner::new().plan_fft_forward(side);
        let on_gpu = matches!(context.backend(), Backend::Cuda(_));
        let (parts, group) = (taps.cut(blocks.part), if on_gpu { cuda::lines(side) } else { 1 });
        let mut spectra = vec![[0.0; 2]; parts.len() / (width * height) * side * side];
        let each_part = spectra.par_chunks_mut(side * side).zip(parts.par_chunks(width * height));
        each_part.for_each(|(spectrum, part)| transform(&*forward, part, width, group, spectrum));
        let twiddles = if on_gpu { cuda::twiddles(side) } else { Vec::new() };
        Ok(Self { blocks, forward, spectra: context.adopt(spectra)?, twiddles: context.adopt(twiddles)? })
    }
}

/// The conjugate spectrum of `taps`, over the block's area. It is laid out in groups of columns, each row after row.
fn transform(forward: &dyn Fft<f32>, taps: &[f32], width: usize, group: usize, spectrum: &mut [[f32; 2]]) {
    let side = forward.len();
    let mut rows = vec![Complex32::ZERO; taps.len() / width * side];
    for (row, taps) in rows.chunks_mut(side).zip(taps.chunks(width)) {
        row.iter_mut().zip(taps).for_each(|(value, tap)| value.re = tap / (side * side) as f32);
    }
    forward.process(&mut rows);
    spectrum.par_chunks_mut(group * side).enumerate().for_each(|(index, target)| {
        for within in 0..group {
            let mut column: Vec<_> = rows[index * group + within..].iter().step_by(side).copied().collect();
            column.resize(side, Complex32::ZERO);
            forward.process(&mut column);
            target[within..]
                .iter_mut()
                .step_by(group)
                .zip(column)
                .for_each(|(target, value)| *target = [value.re, -value.im]);
        }
    });
}
