//! Correlation on a GPU: a block for each point.

use tiepoint_core::Result;
use tiepoint_core::cuda::{Gpu, Kernel, Module};
use tiepoint_image::GreyPlane;

use super::{GROUP, Peak};
use crate::levels::{HEADERS, Levels, Pairing};

/// The correlator's kernels.
pub static KERNELS: Module =
    Module { name: "correlation", source: include_str!("kernel.cu"), headers: HEADERS };

pub fn peaks(gpu: &Gpu, planes: [&GreyPlane; 2], pairings: &[Pairing], radius: usize) -> Result<Vec<Peak>> {
    let (count, offsets) = (pairings.len(), 2 * radius + 1);
    let (pairings, peaks) = (gpu.upload(pairings)?, gpu.allocate(count)?);
    // SAFETY: the arguments are those of the kernel, which checks each read against its plane. Both lists hold
    // `count`, and the radius is at most the one that its shared memory and its threads are sized for.
    unsafe {
        gpu.launch(
            Kernel(&KERNELS, "correlate"),
            [count, 1],
            (offsets * offsets.div_ceil(GROUP)).next_multiple_of(32).max(128),
            &[
                &Levels::of(planes[0]),
                &Levels::of(planes[1]),
                &pairings.pointer(),
                &(radius as i32),
                &peaks.pointer(),
            ],
        )?;
    }
    peaks.download()
}
