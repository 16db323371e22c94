//! The ratios of spacings on a GPU.

use tiepoint_core::Result;
use tiepoint_core::cuda::{Gpu, Kernel, Module};

use crate::index::cuda::Search;
use crate::index::{HEADERS, Index, Reach};

/// The kernel of outlier removal.
pub static KERNELS: Module = Module { name: "outliers", source: include_str!("kernel.cu"), headers: HEADERS };

pub fn spacing_ratios(
    gpu: &Gpu,
    index: &Index,
    spacings: &[f32],
    reach: Reach,
    cap: f32,
) -> Result<Vec<f32>> {
    assert_eq!(spacings.len(), index.len());
    let (spacings, ratios) = (gpu.upload(spacings)?, gpu.allocate(index.len())?);
    // SAFETY: the kernel takes a spacing for each point, the cap, and a ratio for each point.
    unsafe {
        Search::new(gpu, index, index, reach)?
            .launch(Kernel(&KERNELS, "spacing_ratios"), &[&spacings.pointer(), &cap, &ratios.pointer()])
    }?;
    ratios.download()
}
