//! Suppression of all but the most salient points, on a GPU.

use tiepoint_core::Result;
use tiepoint_core::cuda::{Gpu, Kernel, Module};

use crate::index::cuda::Search;
use crate::index::{HEADERS, Index, Reach};

/// The keypoints' kernels.
pub static KERNELS: Module =
    Module { name: "keypoints", source: include_str!("kernel.cu"), headers: HEADERS };

pub fn beaten(gpu: &Gpu, index: &Index, salience: &[f32], apart: Reach) -> Result<Vec<u8>> {
    assert_eq!(salience.len(), index.len());
    let (salience, beaten) = (gpu.upload(salience)?, gpu.allocate(index.len())?);
    // SAFETY: the kernel takes a salience and a flag for each point.
    unsafe {
        Search::new(gpu, index, index, apart)?
            .launch(Kernel(&KERNELS, "beaten"), &[&salience.pointer(), &beaten.pointer()])
    }?;
    beaten.download()
}
