//! The FFT on a GPU, by kernels of our own: with padding, product and cropping inside them, the blocks pass through
//! memory three times, and no FFT library is needed.

use bytemuck::{Pod, Zeroable};
use tiepoint_core::Result;
use tiepoint_core::cuda::{DeviceBuffer, DevicePointer, Gpu, Kernel, Module};

use super::Plan;
use crate::convolve::border::{HEADER, PaddedOnGpu};

pub static KERNELS: Module =
    Module { name: "convolve_fft", source: include_str!("kernel.cu"), headers: &[HEADER] };

/// As in `kernel.cu`.
const THREADS: usize = 256;

/// Mirrors `Job` in `kernel.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Job {
    padded: PaddedOnGpu,
    blocks: DevicePointer,
    spectrum: DevicePointer,
    twiddles: DevicePointer,
    output: DevicePointer,
    size: [i32; 2],
    valid: [i32; 2],
    offset: [i32; 2],
    pairs_across: i32,
    /// Whether this part is added to those before it.
    adds: i32,
}

/// The rows or columns that a block of threads transforms.
pub(super) fn lines(side: usize) -> usize {
    THREADS / side.isqrt()
}

/// The factors between the two halves of a transform.
pub(super) fn twiddles(side: usize) -> Vec<[f32; 2]> {
    let radix = side.isqrt();
    let angle =
        |index: usize| -std::f64::consts::TAU * ((index / radix) * (index % radix)) as f64 / side as f64;
    (0..side).map(angle).map(|angle| [angle.cos() as f32, angle.sin() as f32]).collect()
}

pub fn run(gpu: &Gpu, padded: &PaddedOnGpu, plan: &Plan, size: [usize; 2]) -> Result<DeviceBuffer<f32>> {
    let ([across, down], side) = (plan.blocks.pairs(size), plan.blocks.side);
    let names = match side {
        256 => ["rows_in_256", "columns_256", "rows_out_256"],
        1024 => ["rows_in_1024", "columns_1024", "rows_out_1024"],
        _ => unreachable!("a GPU has these two sides"),
    };
    let (blocks, output) =
        (gpu.allocate::<[f32; 2]>(across * down * side * side)?, gpu.allocate(size[0] * size[1])?);
    for (part, offset) in plan.blocks.offsets().enumerate() {
        let [size, valid, offset] =
            [size, plan.blocks.valid(), offset].map(|pair| pair.map(|value| value as i32));
        let job = Job {
            padded: *padded,
            blocks: blocks.pointer(),
            spectrum: plan.spectra.pointer().offset::<[f32; 2]>(part * side * side),
            twiddles: plan.twiddles.pointer(),
            output: output.pointer(),
            size,
            valid,
            offset,
            pairs_across: across as i32,
            adds: (part > 0).into(),
        };
        for name in names {
            // SAFETY: each kernel takes a `Job`. There is a block of `side` squared for each pair of the grid, the
            // image is read through its tables, and outputs are written within `size`.
            unsafe {
                gpu.launch(Kernel(&KERNELS, name), [across * down * side / lines(side), 1], THREADS, &[&job])
            }?;
        }
    }
    Ok(output)
}
