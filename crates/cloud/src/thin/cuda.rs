//! Voxel means on a GPU.

use tiepoint_core::cuda::{Gpu, Kernel, Module};
use tiepoint_core::{Buffer, Result};

use crate::Point;
use crate::curve::Curve;
use crate::index::HEADERS;

/// The thinning's kernels.
pub static KERNELS: Module = Module { name: "thin", source: include_str!("kernel.cu"), headers: HEADERS };

/// Mirrors `kernel.cu`.
const THREADS: usize = 512;

pub fn means(gpu: &Gpu, curve: &Curve, shift: u32) -> Result<Buffer<Point>> {
    let (count, keys, blocks) =
        (curve.keys.len() as u32, curve.keys.pointer(), curve.keys.len().div_ceil(THREADS));
    let (before, total) = (gpu.allocate::<u32>(blocks)?, gpu.allocate::<u32>(1)?);
    // SAFETY: the arguments are those of the kernels. There are `count` keys, and a sum for each block.
    unsafe {
        gpu.launch(
            Kernel(&KERNELS, "count_runs"),
            [blocks, 1],
            THREADS,
            &[&keys, &count, &shift, &before.pointer()],
        )?;
        gpu.launch(
            Kernel(&KERNELS, "scan_runs"),
            [1, 1],
            THREADS,
            &[&before.pointer(), &(blocks as u32), &total.pointer()],
        )?;
    }
    let runs = total.download()?[0];
    let (starts, means) = (gpu.allocate::<u32>(runs as usize)?, gpu.allocate(runs as usize)?);
    // SAFETY: the arguments are those of the kernels. There are `count` points, and `runs` starts among them.
    unsafe {
        gpu.launch(
            Kernel(&KERNELS, "list_runs"),
            [blocks, 1],
            THREADS,
            &[&keys, &count, &shift, &before.pointer(), &starts.pointer()],
        )?;
        gpu.launch(
            Kernel(&KERNELS, "average_runs"),
            [(runs as usize).div_ceil(THREADS / 32), 1],
            THREADS,
            &[&curve.points.pointer(), &count, &starts.pointer(), &runs, &means.pointer()],
        )?;
    }
    Ok(Buffer::Cuda(means))
}
