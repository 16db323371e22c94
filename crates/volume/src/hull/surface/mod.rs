//! The closed surface of a scene's bits.
//!
//! Along its edge, a vertex is put where the silhouettes end, by bisection, so the surface is smooth on a coarse grid too.

mod cpu;

use tiepoint_core::cuda::Module;
use tiepoint_core::{Backend, Context, Result};
use tiepoint_mesh::marching_cubes::Isosurface;

use self::cpu::HullField;
use super::scene::{HEADERS, Scene};

pub static KERNELS: Module = Module { name: "surface", source: include_str!("kernel.cu"), headers: HEADERS };

/// Finds the surface, and leaves it on the device. `surface` was made for the scene's grid.
pub(super) fn extract(context: &Context, scene: &Scene, surface: &mut Isosurface) -> Result<()> {
    match context.backend() {
        &Backend::Cpu(level) => surface.extract_on_cpu(context, level, &HullField::new(level, scene)),
        // SAFETY: the kernels are declared for a `HullField`, which is a scene, and the scene has the surface's bricks.
        Backend::Cuda(gpu) => unsafe { surface.extract_on_gpu(context, gpu, &KERNELS, &scene.argument()) },
    }
}
