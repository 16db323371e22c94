//! Detection on a GPU: one launch searches all pieces, and a second refines what it found.

use tiepoint_core::Result;
use tiepoint_core::cuda::{DeviceBuffer, Kernel, Module};

use super::Limits;
use crate::sift::cuda::{Attempt, MAX_PIECES};
use crate::sift::plan::Piece;
use crate::sift::{HEADERS, Keypoint};

pub static KERNELS: Module =
    Module { name: "sift-detect", source: include_str!("kernel.cu"), headers: HEADERS };

// These mirror `kernel.cu`.
const THREADS: usize = 128;
const WARP_TILE: [usize; 2] = [120, 16];

/// The candidates, in no fixed order. Their number is in the attempt's counts.
pub fn candidates(attempt: &Attempt, pieces: &[Piece], limits: &Limits) -> Result<DeviceBuffer<Keypoint>> {
    let Attempt { gpu, pyramid, counts, capacity } = attempt;
    let (mut first_warps, mut warps) = ([u32::MAX; MAX_PIECES], 0);
    for (first, piece) in first_warps.iter_mut().zip(pieces) {
        *first = warps as u32;
        warps +=
            [0, 1].map(|axis| piece.first.shape()[axis].div_ceil(WARP_TILE[axis])).iter().product::<usize>();
    }
    let (extrema, candidates) = (gpu.allocate::<[u32; 2]>(*capacity)?, gpu.allocate(*capacity)?);
    let (list, capacity, counts) = (extrema.pointer(), *capacity as u32, counts.pointer());
    // SAFETY: the arguments are those of the kernels, which read the pieces' levels and fill no list past `capacity`.
    unsafe {
        let grid = [warps.div_ceil(THREADS / 32), 1];
        gpu.launch(
            Kernel(&KERNELS, "search"),
            grid,
            THREADS,
            &[pyramid, &first_warps, limits, &list, &capacity, &counts],
        )?;
        let refine = Kernel(&KERNELS, "refine");
        gpu.launch(
            refine,
            attempt.list_grid(),
            THREADS,
            &[pyramid, limits, &list, &capacity, &counts, &candidates.pointer()],
        )?;
    }
    Ok(candidates)
}
