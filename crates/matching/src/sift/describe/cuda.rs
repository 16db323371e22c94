//! Descriptors on a GPU: a warp for each.

use tiepoint_core::Result;
use tiepoint_core::cuda::{DeviceBuffer, Kernel, Module};

use super::WEIGHTS;
use crate::sift::cuda::Attempt;
use crate::sift::{Descriptor, HEADERS, Keypoint};

pub static KERNELS: Module =
    Module { name: "sift-describe", source: include_str!("kernel.cu"), headers: HEADERS };

/// Mirrors `kernel.cu`.
const THREADS: usize = 128;

pub fn descriptors(
    attempt: &Attempt,
    keypoints: &DeviceBuffer<Keypoint>,
    count: usize,
) -> Result<DeviceBuffer<Descriptor>> {
    let descriptors = attempt.gpu.allocate(count)?;
    // SAFETY: the arguments are those of the kernel, both lists hold `count`, and samples are clamped to their level.
    unsafe {
        attempt.gpu.launch(
            Kernel(&KERNELS, "describe"),
            [count.div_ceil(THREADS / 32), 1],
            THREADS,
            &[&attempt.pyramid, &WEIGHTS, &keypoints.pointer(), &(count as u32), &descriptors.pointer()],
        )?;
    }
    Ok(descriptors)
}
