//! Counting on a GPU.

use bytemuck::Pod;
use tiepoint_core::cuda::{Gpu, Kernel, Module};
use tiepoint_core::{Buffer, Result};

use super::Word;
use super::bins::{Bins, Edge};

/// The counting kernels.
pub static KERNELS: Module = Module { name: "histogram", source: include_str!("kernel.cu"), headers: &[] };

// These mirror `kernel.cu`.
const THREADS: usize = 1024;
const VECTOR_BYTES: usize = 16;
const SLICE_BINS: usize = 12_288;
/// With more slices of bins, each of which reads all values, counting in the GPU's memory is faster.
const MOST_SLICES: usize = 6;
const BLOCKS_PER_MULTIPROCESSOR: usize = 2;

/// Slices of the bins, and blocks for each: one wave of them, unless there are too few values.
fn grid<T: Pod>(gpu: &Gpu, values: &Buffer<T>, slices: usize) -> [usize; 2] {
    let wave = (gpu.multiprocessors() * BLOCKS_PER_MULTIPROCESSOR / slices).max(1);
    [slices, (values.len() * size_of::<T>()).div_ceil(4 * THREADS * VECTOR_BYTES).min(wave)]
}

pub(super) fn words<W: Word>(gpu: &Gpu, values: &Buffer<W>, counts: &mut Buffer<u64>) -> Result<()> {
    assert_eq!(counts.len(), 1 << (8 * size_of::<W>()));
    let name = if size_of::<W>() == 1 { "count_bytes" } else { "count_words" };
    let blocks = grid(gpu, values, counts.len().div_ceil(SLICE_BINS));
    // SAFETY: the arguments are those of both kernels, which read that many values, and have a count for each.
    unsafe {
        gpu.launch(
            Kernel(&KERNELS, name),
            blocks,
            THREADS,
            &[&values.pointer(), &(values.len() as u64), &counts.pointer()],
        )
    }
}

pub(super) fn binned<E: Edge>(
    gpu: &Gpu,
    values: &Buffer<E>,
    bins: &Bins<E>,
    nodata: E,
    counts: &mut Buffer<u64>,
) -> Result<()> {
    assert_eq!(counts.len() + 1, bins.edges.len());
    let name = if size_of::<E>() == 4 { "count_floats" } else { "count_doubles" };
    let slices = Some(counts.len().div_ceil(SLICE_BINS)).filter(|&slices| slices <= MOST_SLICES).unwrap_or(1);
    let (edges, length, count) = (gpu.upload(&bins.edges)?, values.len() as u64, counts.len() as i32);
    // SAFETY: the arguments are those of both kernels, which keep within the values, the edges and the counts.
    unsafe {
        gpu.launch(
            Kernel(&KERNELS, name),
            grid(gpu, values, slices),
            THREADS,
            &[&values.pointer(), &length, &counts.pointer(), &count, &edges.pointer(), &bins.scale, &nodata],
        )
    }
}
