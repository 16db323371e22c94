//! Normals and spreads on a GPU.

use nalgebra::Vector3;
use tiepoint_core::cuda::{Gpu, Kernel, Module};
use tiepoint_core::{Buffer, Result};

use super::{Normal, Spread};
use crate::index::cuda::Search;
use crate::index::{HEADERS, Index, Reach};

/// The kernels of normals and spreads.
pub static KERNELS: Module = Module { name: "normals", source: include_str!("kernel.cu"), headers: HEADERS };

pub fn normals(gpu: &Gpu, index: &Index, reach: Reach, facing: Vector3<f32>) -> Result<Buffer<Normal>> {
    let (search, normals) = (Search::new(gpu, index, index, reach)?, gpu.allocate(index.len())?);
    // SAFETY: the kernel takes a place, and a normal for each point.
    unsafe { search.launch(Kernel(&KERNELS, "normals"), &[&facing, &normals.pointer()]) }?;
    Ok(Buffer::Cuda(normals))
}

pub fn spreads(gpu: &Gpu, index: &Index, reach: Reach) -> Result<Vec<Spread>> {
    let (search, spreads) = (Search::new(gpu, index, index, reach)?, gpu.allocate(index.len())?);
    // SAFETY: the kernel takes a spread for each point.
    unsafe { search.launch(Kernel(&KERNELS, "spreads"), &[&spreads.pointer()]) }?;
    spreads.download()
}
