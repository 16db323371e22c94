//! Matching on a card's tensor cores. The host waits once, for the result.

use bytemuck::{Pod, Zeroable};
use tiepoint_core::cuda::{DeviceBuffer, DevicePointer, Gpu, Kernel, Module};
use tiepoint_core::{Buffer, Result};

use super::Nearest;
use crate::sift::Descriptor;

/// The matcher's kernels.
pub static KERNELS: Module = Module { name: "descriptors", source: include_str!("kernel.cu"), headers: &[] };

// These mirror `kernel.cu`.
const THREADS: usize = 128;
const BLOCKS_PER_MULTIPROCESSOR: usize = 3;
const QUERIES_PER_BLOCK: usize = 256;
const CHUNK: usize = 64;

/// Mirrors `Side` in `kernel.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Side {
    descriptors: DevicePointer,
    biases: DevicePointer,
    count: u64,
}

/// Mirrors `Pass` in `kernel.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Pass {
    queries: Side,
    references: Side,
    leaders: DevicePointer,
    nearest: DevicePointer,
    passed: DevicePointer,
    passed_count: DevicePointer,
    backward: u32,
    blocks: u32,
}

/// As `cpu::mutual`.
pub(super) fn mutual(
    gpu: &Gpu,
    a: &Buffer<Descriptor>,
    b: &Buffer<Descriptor>,
    squared_ratio: f32,
) -> Result<Vec<Nearest>> {
    let ((side_a, _biases_a), (side_b, _biases_b)) = (side(gpu, a)?, side(gpu, b)?);
    let blocks = BLOCKS_PER_MULTIPROCESSOR * gpu.multiprocessors();
    let leaders = gpu
        .allocate::<[i32; 3]>(a.len().next_multiple_of(QUERIES_PER_BLOCK).max(blocks * QUERIES_PER_BLOCK))?;
    let (nearest, passed, passed_count) =
        (gpu.allocate(a.len())?, gpu.allocate::<u32>(a.len())?, gpu.zeros::<u32>(1)?);
    let forward = Pass {
        queries: side_a,
        references: side_b,
        leaders: leaders.pointer(),
        nearest: nearest.pointer(),
        passed: passed.pointer(),
        passed_count: passed_count.pointer(),
        backward: 0,
        blocks: blocks as u32,
    };
    for pass in [forward, Pass { queries: side_b, references: side_a, backward: 1, ..forward }] {
        // SAFETY: the arguments are those of the kernels. A pass has at most one query for each of `a`, and
        // splits the references only so far that its leaders fill one wave of blocks.
        unsafe {
            gpu.launch(Kernel(&KERNELS, "search"), [blocks, 1], THREADS, &[&pass])?;
            gpu.launch(
                Kernel(&KERNELS, "settle"),
                [a.len().div_ceil(THREADS / 32), 1],
                THREADS,
                &[&pass, &squared_ratio],
            )?;
        }
    }
    nearest.download()
}

fn side(gpu: &Gpu, descriptors: &Buffer<Descriptor>) -> Result<(Side, DeviceBuffer<i32>)> {
    let padded = descriptors.len().next_multiple_of(CHUNK);
    let biases = gpu.allocate(padded)?;
    let side = Side {
        descriptors: descriptors.pointer(),
        biases: biases.pointer(),
        count: descriptors.len() as u64,
    };
    // SAFETY: the argument is that of the kernel, and the grid has eight threads for each bias.
    unsafe { gpu.launch(Kernel(&KERNELS, "measure"), [8 * padded / THREADS, 1], THREADS, &[&side]) }?;
    Ok((side, biases))
}
