//! Matching on a GPU's tensor cores. The host waits once, for the result.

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
    let (blocks, leaders) = leaders(gpu, a.len())?;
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
        blocks,
    };
    for pass in [forward, Pass { queries: side_b, references: side_a, backward: 1, ..forward }] {
        // SAFETY: a pass has at most one query for each of `a`, and its buffers have room for as many.
        unsafe { launch(gpu, &pass, a.len(), squared_ratio) }?;
    }
    nearest.download()
}

/// A backward pass within one set, in which each of the `chosen` has itself as its partner.
pub(super) fn distances_to_nearest_other(
    gpu: &Gpu,
    descriptors: &Buffer<Descriptor>,
    chosen: &[u32],
) -> Result<Vec<u32>> {
    let (side, _biases) = side(gpu, descriptors)?;
    let (blocks, leaders) = leaders(gpu, chosen.len())?;
    let itself = |index| Nearest { index, first: 0, second: u32::MAX };
    let nearest = gpu.upload(&(0..descriptors.len() as u32).map(itself).collect::<Vec<_>>())?;
    let (passed, passed_count) = (gpu.upload(chosen)?, gpu.upload(&[chosen.len() as u32])?);
    let pass = Pass {
        queries: side,
        references: side,
        leaders: leaders.pointer(),
        nearest: nearest.pointer(),
        passed: passed.pointer(),
        passed_count: passed_count.pointer(),
        backward: 1,
        blocks,
    };
    // SAFETY: the pass has one query for each of `chosen`, which the caller has checked to index `descriptors`.
    unsafe { launch(gpu, &pass, chosen.len(), 0.0) }?;
    let nearest = nearest.download()?;
    Ok(chosen.iter().map(|&own| nearest[own as usize].second).collect())
}

/// The blocks of a search, and room for its leaders: it splits the references only so far that they fill one wave.
fn leaders(gpu: &Gpu, queries: usize) -> Result<(u32, DeviceBuffer<[i32; 3]>)> {
    let blocks = BLOCKS_PER_MULTIPROCESSOR * gpu.multiprocessors();
    let room = queries.next_multiple_of(QUERIES_PER_BLOCK).max(blocks * QUERIES_PER_BLOCK);
    Ok((blocks as u32, gpu.allocate(room)?))
}

/// # Safety
///
/// `pass` must have at most `queries` queries, [`leaders`] for as many, and live buffers that hold all that they index.
unsafe fn launch(gpu: &Gpu, pass: &Pass, queries: usize, squared_ratio: f32) -> Result<()> {
    // SAFETY: the arguments are those of the kernels, and the caller vouches for the buffers.
    unsafe {
        gpu.launch(Kernel(&KERNELS, "search"), [pass.blocks as usize, 1], THREADS, &[pass])?;
        gpu.launch(
            Kernel(&KERNELS, "settle"),
            [queries.div_ceil(THREADS / 32), 1],
            THREADS,
            &[pass, &squared_ratio],
        )
    }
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
