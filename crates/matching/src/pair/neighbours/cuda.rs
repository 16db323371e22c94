//! The neighbours' verdict on a GPU: a thread for each correspondence.

use tiepoint_core::Result;
use tiepoint_core::cuda::{Gpu, Kernel, Module};

use super::Surface;
use crate::pair::HEADER;
use crate::pair::correspondence::Correspondence;
use crate::pair::grid::Grid;

pub static KERNELS: Module =
    Module { name: "pair-neighbours", source: include_str!("kernel.cu"), headers: &[HEADER] };

/// Mirrors `kernel.cu`.
const THREADS: usize = 32;

pub fn surfaces(
    gpu: &Gpu,
    grid: &Grid,
    correspondences: &[Correspondence],
    reach: f32,
    tolerance: f32,
) -> Result<Vec<Surface>> {
    let count = correspondences.len();
    let (grid, correspondences, surfaces) =
        (grid.upload(gpu)?, gpu.upload(correspondences)?, gpu.allocate(count)?);
    // SAFETY: the arguments are those of the kernel; the grid indexes the correspondences, and both lists hold `count`.
    unsafe {
        gpu.launch(
            Kernel(&KERNELS, "judge"),
            [count.div_ceil(THREADS), 1],
            THREADS,
            &[
                &grid.view,
                &correspondences.pointer(),
                &(count as u32),
                &reach,
                &tolerance,
                &surfaces.pointer(),
            ],
        )?;
    }
    surfaces.download()
}
