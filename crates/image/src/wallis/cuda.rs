//! The filter on a GPU.

use tiepoint_core::Result;
use tiepoint_core::cuda::{Gpu, Kernel, Module};

use super::Filter;
use crate::Plane;

/// The filter's kernels.
pub static KERNELS: Module = Module { name: "wallis", source: include_str!("kernel.cu"), headers: &[] };

// These mirror `kernel.cu`.
const BYTE_THREADS: usize = 128;
const BYTES_PER_THREAD: usize = 8;
const BYTE_BLOCKS_PER_MULTIPROCESSOR: usize = 8;
const FLOAT_THREADS: usize = 512;
/// Words of scratch for each column of a band: three column sums and their prefix sums.
const FLOAT_SCRATCH_WORDS: usize = 6;

pub(super) fn bytes(gpu: &Gpu, input: &Plane<u8>, output: &mut Plane<u8>, filter: &Filter) -> Result<()> {
    let [width, height] = input.size();
    let halo = (filter.radius as usize + 1).next_multiple_of(BYTES_PER_THREAD);
    let strips = width.div_ceil(BYTE_THREADS * BYTES_PER_THREAD - 2 * halo);
    // One wave of blocks, so that as few rows as possible are summed only to start a band.
    let bands = (gpu.multiprocessors() * BYTE_BLOCKS_PER_MULTIPROCESSOR / strips).max(1);
    let rows = height.div_ceil(bands).max(8);
    let [width_arg, height_arg, rows_arg, halo_arg] = [width, height, rows, halo].map(|value| value as i32);
    // SAFETY: the arguments are those of the kernel, which keeps within planes of this width and height.
    unsafe {
        gpu.launch(
            Kernel(&KERNELS, "wallis_bytes"),
            [strips, height.div_ceil(rows)],
            BYTE_THREADS,
            &[
                &input.values().pointer(),
                &output.values().pointer(),
                &width_arg,
                &height_arg,
                &rows_arg,
                &halo_arg,
                filter,
            ],
        )
    }
}

pub(super) fn floats(gpu: &Gpu, input: &Plane<f32>, output: &mut Plane<f32>, filter: &Filter) -> Result<()> {
    let [width, height] = input.size();
    let rows = height.div_ceil(2 * gpu.multiprocessors()).max(16);
    let bands = height.div_ceil(rows);
    let scratch = gpu.allocate::<u64>(bands * width * FLOAT_SCRATCH_WORDS)?;
    let [width_arg, height_arg, rows_arg] = [width, height, rows].map(|value| value as i32);
    // SAFETY: the arguments are those of the kernel, which keeps within the planes and each band's scratch.
    unsafe {
        gpu.launch(
            Kernel(&KERNELS, "wallis_floats"),
            [bands, 1],
            FLOAT_THREADS,
            &[
                &input.values().pointer(),
                &output.values().pointer(),
                &scratch.pointer(),
                &width_arg,
                &height_arg,
                &rows_arg,
                filter,
            ],
        )
    }
}
