//! Carving on a GPU.

use tiepoint_core::Result;
use tiepoint_core::cuda::{Gpu, Kernel, Module};

use crate::hull::scene::{HEADERS, Scene};

pub static KERNELS: Module = Module { name: "carve", source: include_str!("kernel.cu"), headers: HEADERS };

// These mirror `kernel.cu`.
const WARP: usize = 32;
const THREADS: usize = 256;

pub(super) fn carve(gpu: &Gpu, scene: &mut Scene) -> Result<()> {
    let most = |axis: usize| {
        scene.host_views.iter().fold(0, |most, grid_view| most.max(grid_view.tiles[axis] as usize + 1))
    };
    let (views, argument, sums) = (scene.grid_views.len(), scene.argument(), scene.sums.pointer());
    // SAFETY: the arguments are those of each kernel. The views say where each view's tiles and sums lie, and pixels
    // are tested against its size; there is a block for each brick.
    unsafe {
        gpu.launch(
            Kernel(&KERNELS, "sum_across"),
            [most(1).div_ceil(THREADS / WARP), views],
            THREADS,
            &[&argument, &sums],
        )?;
        gpu.launch(
            Kernel(&KERNELS, "sum_down"),
            [most(0).div_ceil(THREADS / WARP), views],
            THREADS,
            &[&argument, &sums],
        )?;
        gpu.launch(Kernel(&KERNELS, "carve"), [scene.counts.len(), 1], THREADS, &[&argument])
    }
}
