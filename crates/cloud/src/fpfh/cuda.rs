//! FPFH on a GPU, as two kernels.

use tiepoint_core::cuda::{Gpu, Kernel, Module};
use tiepoint_core::{Buffer, Result};

use super::Histogram;
use crate::index::cuda::Search;
use crate::index::{HEADERS, Index, Reach};
use crate::normals::Normal;

/// FPFH's kernels.
pub static KERNELS: Module = Module { name: "fpfh", source: include_str!("kernel.cu"), headers: HEADERS };

pub fn histograms(
    gpu: &Gpu,
    index: &Index,
    normals: &Buffer<Normal>,
    radius: f32,
    own_share: f32,
) -> Result<Buffer<Histogram>> {
    let search = Search::new(gpu, index, index, Reach::Radius(radius))?;
    let (simple, weighed) = (gpu.allocate::<Histogram>(index.len())?, gpu.allocate(index.len())?);
    // SAFETY: the arguments are those of the kernels, and each list has an entry for each point.
    unsafe {
        search.launch(Kernel(&KERNELS, "spfh"), &[&normals.pointer(), &simple.pointer()])?;
        search.launch(Kernel(&KERNELS, "fpfh"), &[&simple.pointer(), &own_share, &weighed.pointer()])?;
    }
    Ok(Buffer::Cuda(weighed))
}
