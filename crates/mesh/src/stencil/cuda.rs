//! The stencils on a GPU.

use bytemuck::{Pod, Zeroable};
use nalgebra::Vector3;
use tiepoint_core::cuda::{DevicePointer, Gpu, Kernel, KernelArgument};
use tiepoint_core::{Buffer, Result};

use super::{MOMENTUM, Pass, RESIDUAL_WEIGHT, Rule, Value};
use crate::halfedge::{GpuFaces, Level};

/// As in the kernel.
const THREADS: usize = 256;

/// `Stencil` of the kernel.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Stencil {
    faces: GpuFaces,
    lists: [DevicePointer; 6],
    heavy_ball: [f64; 2],
    counts: [u32; 4],
}

pub fn run<V: Value>(gpu: &Gpu, pass: &Pass<V>, rule: Rule, faces: usize, to: &Buffer<V>) -> Result<()> {
    let name = match rule {
        Rule::Loop => "loop_step",
        Rule::Linear => "linear_step",
        Rule::ButterflyEnds => "butterfly_ends",
        Rule::Butterfly => "butterfly_step",
        Rule::Centres => "centres",
        Rule::Thirds => "thirds",
        Rule::Relax => "relax",
        Rule::Settle => "settle",
    };
    let (marks, other) = (pass.marks, pass.other.map(Buffer::pointer).unwrap_or_default());
    let stencil = Stencil {
        faces: pass.level.on_gpu(),
        lists: [
            marks.pinned.pointer(),
            marks.fans.pointer(),
            pass.pulls.pointer(),
            pass.from.pointer(),
            other,
            to.pointer(),
        ],
        heavy_ball: [RESIDUAL_WEIGHT, MOMENTUM],
        counts: [faces as u32, marks.pinned.len() as u32, pass.depth, 0],
    };
    // SAFETY: the kernel takes the stencil. The level's indices lie within `from`, and `to` has the rule's length.
    unsafe { gpu.launch(Kernel(V::KERNELS, name), [faces.div_ceil(THREADS), 1], THREADS, &[&stencil]) }
}

pub fn normals<V: Value>(
    gpu: &Gpu,
    fans: &Level,
    surface: &Level,
    positions: &Buffer<V>,
    normals: &Buffer<Vector3<f32>>,
) -> Result<()> {
    let arguments: [&dyn KernelArgument; 4] =
        [&fans.on_gpu(), &surface.on_gpu(), &positions.pointer(), &normals.pointer()];
    let blocks = [fans.triangles.len().div_ceil(THREADS), 1];
    // SAFETY: the kernel takes two levels with the same faces, a position for each vertex of the second, and a normal
    // for each of the first.
    unsafe { gpu.launch(Kernel(V::KERNELS, "normals"), blocks, THREADS, &arguments) }
}
