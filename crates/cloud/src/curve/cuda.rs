//! Hilbert keys on a GPU: a thread for each point.

use tiepoint_core::cuda::{Gpu, Kernel, Module};
use tiepoint_core::{Buffer, Result};

use super::{Lattice, Steps};
use crate::Point;
use crate::index::HEADERS;

/// The curve's kernels.
pub static KERNELS: Module = Module { name: "curve", source: include_str!("kernel.cu"), headers: HEADERS };

/// Mirrors `kernel.cu`.
const THREADS: usize = 256;

pub fn keys(gpu: &Gpu, points: &Buffer<Point>, lattice: &Lattice) -> Result<Buffer<u64>> {
    let (count, keys) = (points.len(), gpu.allocate(points.len())?);
    // SAFETY: the arguments are those of the kernel, and both lists hold `count`.
    unsafe {
        gpu.launch(
            Kernel(&KERNELS, "hilbert_keys"),
            [count.div_ceil(THREADS), 1],
            THREADS,
            &[&points.pointer(), &(count as u32), lattice, &keys.pointer()],
        )?;
    }
    Ok(Buffer::Cuda(keys))
}

pub fn gather(gpu: &Gpu, points: &Buffer<Point>, places: &Buffer<u32>) -> Result<Buffer<Point>> {
    let (count, sorted) = (points.len(), gpu.allocate(points.len())?);
    // SAFETY: the arguments are those of the kernel. All lists hold `count`, and the places are a permutation.
    unsafe {
        gpu.launch(
            Kernel(&KERNELS, "gather"),
            [count.div_ceil(THREADS), 1],
            THREADS,
            &[&points.pointer(), &places.pointer(), &(count as u32), &sorted.pointer()],
        )?;
    }
    Ok(Buffer::Cuda(sorted))
}

pub fn steps(gpu: &Gpu, keys: &Buffer<u64>) -> Result<Steps> {
    let (count, steps) = (keys.len(), gpu.zeros::<Steps>(1)?);
    let blocks = count.div_ceil(THREADS).min(4 * gpu.multiprocessors());
    // SAFETY: the arguments are those of the kernel. There are `count` keys of 63 bits, and so 21 levels.
    unsafe {
        gpu.launch(
            Kernel(&KERNELS, "count_steps"),
            [blocks, 1],
            THREADS,
            &[&keys.pointer(), &(count as u32), &steps.pointer()],
        )?;
    }
    Ok(steps.download()?[0])
}
