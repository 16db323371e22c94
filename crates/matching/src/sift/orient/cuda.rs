//! Directions on a GPU: a warp for each candidate, and a lane for each bin.

use tiepoint_core::Result;
use tiepoint_core::cuda::{DeviceBuffer, Kernel, Module};

use super::MAX_DIRECTIONS;
use crate::sift::cuda::Attempt;
use crate::sift::select::cuda::Ranked;
use crate::sift::{HEADERS, Keypoint};

pub static KERNELS: Module =
    Module { name: "sift-orient", source: include_str!("kernel.cu"), headers: HEADERS };

// These mirror `kernel.cu`.
const THREADS: usize = 256;
const SINGLE_BLOCK_THREADS: usize = 1024;

/// For each candidate, its angles and the index of its first feature. One more index ends the last.
pub struct Directions {
    angles: DeviceBuffer<[f32; MAX_DIRECTIONS]>,
    starts: DeviceBuffer<u32>,
}

/// Also leaves the number of features in the attempt's counts.
pub fn directions(attempt: &Attempt, ranked: &Ranked) -> Result<Directions> {
    let Attempt { gpu, pyramid, counts, capacity } = attempt;
    let directions = Directions { angles: gpu.allocate(*capacity)?, starts: gpu.allocate(capacity + 1)? };
    let (counts, angles, starts) =
        (counts.pointer(), directions.angles.pointer(), directions.starts.pointer());
    let (candidates, priorities) = (ranked.candidates.pointer(), ranked.priorities.pointer());
    // SAFETY: the arguments are those of the kernels. There are at most `capacity` candidates, and windows are
    // clipped to their level.
    unsafe {
        gpu.launch(
            Kernel(&KERNELS, "orient"),
            attempt.list_grid(),
            THREADS,
            &[pyramid, &counts, &candidates, &priorities, &angles, &starts],
        )?;
        gpu.launch(Kernel(&KERNELS, "scan_directions"), [1, 1], SINGLE_BLOCK_THREADS, &[&counts, &starts])?;
    }
    Ok(directions)
}

/// Each candidate once for each of its directions: `features` in all.
pub fn keypoints(
    attempt: &Attempt,
    ranked: &Ranked,
    directions: &Directions,
    features: usize,
) -> Result<DeviceBuffer<Keypoint>> {
    let keypoints = attempt.gpu.allocate(features)?;
    let (counts, candidates) = (attempt.counts.pointer(), ranked.candidates.pointer());
    let (angles, starts) = (directions.angles.pointer(), directions.starts.pointer());
    // SAFETY: the arguments are those of the kernel, and the last of `starts` is `features`.
    unsafe {
        let expand = Kernel(&KERNELS, "expand");
        attempt.gpu.launch(
            expand,
            attempt.list_grid(),
            THREADS,
            &[&counts, &candidates, &angles, &starts, &keypoints.pointer()],
        )?;
    }
    Ok(keypoints)
}
