//! Refinement on a GPU.

use tiepoint_core::Result;
use tiepoint_core::cuda::{Gpu, Kernel, Module};

use super::{Detail, Split};
use crate::halfedge::{HEADER, Level};

/// The kernels of refinement.
pub static KERNELS: Module = Module { name: "refine", source: include_str!("kernel.cu"), headers: &[HEADER] };
/// As in the kernel.
const THREADS: usize = 128;

pub fn refine(gpu: &Gpu, parent: &Level, split: Split, detail: Detail, level: &Level) -> Result<()> {
    let name = match split {
        Split::Four => "split_in_four",
        Split::Three => "split_in_three",
        Split::Nine => "split_in_nine",
    };
    let blocks = [parent.triangles.len().div_ceil(THREADS), 1];
    // SAFETY: the kernel takes both levels and the detail, and fills the lists that this detail has.
    unsafe {
        gpu.launch(
            Kernel(&KERNELS, name),
            blocks,
            THREADS,
            &[&parent.on_gpu(), &level.on_gpu(), &(detail as u32)],
        )
    }
}
