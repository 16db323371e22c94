//! Nearest features on a GPU, one direction at a time.

use tiepoint_cloud::fpfh::Histogram;
use tiepoint_core::cuda::{Gpu, Kernel, Module};
use tiepoint_core::{Buffer, Result};

pub static KERNELS: Module =
    Module { name: "feature_matches", source: include_str!("kernel.cu"), headers: &[] };

/// Mirrors `kernel.cu`.
const TILE: usize = 128;

pub fn nearest(gpu: &Gpu, sides: [&Buffer<Histogram>; 2]) -> Result<[Vec<u32>; 2]> {
    let best = gpu.zeros::<u32>(sides[0].len() + sides[1].len())?;
    for (own, other, start) in [(sides[0], sides[1], 0), (sides[1], sides[0], sides[0].len())] {
        // SAFETY: the arguments are those of the kernel, and `best` has an entry from `start` for each of `own`.
        unsafe {
            gpu.launch(
                Kernel(&KERNELS, "nearest_features"),
                [own.len().div_ceil(TILE), other.len().div_ceil(TILE)],
                TILE,
                &[
                    &own.pointer(),
                    &(own.len() as u32),
                    &other.pointer(),
                    &(other.len() as u32),
                    &best.pointer().offset::<u32>(start),
                ],
            )?;
        }
    }
    let mut forward: Vec<u32> = best.download()?.into_iter().map(|inverted| !inverted).collect();
    let backward = forward.split_off(sides[0].len());
    Ok([forward, backward])
}
