//! Marching cubes on a card.

use tiepoint_core::Result;
use tiepoint_core::cuda::{Gpu, Kernel, Module};

use super::Surface;
use crate::hull::scene::{HEADERS, Scene};

pub static KERNELS: Module = Module { name: "surface", source: include_str!("kernel.cu"), headers: HEADERS };

/// Mirrors `kernel.cu`.
const THREADS: usize = 256;

fn launch(gpu: &Gpu, name: &'static str, scene: &Scene, surface: &mut Surface) -> Result<()> {
    let Surface { cases, row_starts, starts, vertices, triangles, .. } = surface;
    let buffers =
        [cases.pointer(), row_starts.pointer(), starts.pointer(), vertices.pointer(), triangles.pointer()];
    // SAFETY: both kernels take a scene and a surface, and have a block for each brick. `emit` writes the vertices and
    // triangles that `count` has counted, for which there is room.
    unsafe {
        gpu.launch(Kernel(&KERNELS, name), [scene.counts.len(), 1], THREADS, &[&scene.argument(), &buffers])
    }
}

pub(super) fn count(gpu: &Gpu, scene: &Scene, surface: &mut Surface) -> Result<()> {
    launch(gpu, "count", scene, surface)
}

pub(super) fn emit(gpu: &Gpu, scene: &Scene, surface: &mut Surface) -> Result<()> {
    launch(gpu, "emit", scene, surface)
}
