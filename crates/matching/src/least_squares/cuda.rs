//! Least-squares matching on a GPU: a warp for each point.

use tiepoint_core::Result;
use tiepoint_core::cuda::{Gpu, Kernel, Module};
use tiepoint_image::GreyPlane;

use super::Fitted;
use crate::levels::{HEADERS, Levels, Pairing};

/// The fit's kernels.
pub static KERNELS: Module =
    Module { name: "least-squares", source: include_str!("kernel.cu"), headers: HEADERS };

/// Mirrors `kernel.cu`.
const THREADS: usize = 32;

pub fn refine(gpu: &Gpu, planes: [&GreyPlane; 2], starts: &[Pairing]) -> Result<Vec<Fitted>> {
    let count = starts.len();
    let (starts, fits) = (gpu.upload(starts)?, gpu.allocate(count)?);
    // SAFETY: the arguments are those of the kernel, which checks each read against its plane. Both lists hold `count`.
    unsafe {
        gpu.launch(
            Kernel(&KERNELS, "refine"),
            [count, 1],
            THREADS,
            &[&Levels::of(planes[0]), &Levels::of(planes[1]), &starts.pointer(), &fits.pointer()],
        )?;
    }
    fits.download()
}
