//! From one batch of the pyramid to its features, on a GPU.
//!
//! Counts stay on the GPU until the features' number is needed to make room for them, so the host waits
//! once. If the list of extrema has overflowed by then, the batch is done again with room for all.

use bytemuck::{Pod, Zeroable};
use tiepoint_core::cuda::{DeviceBuffer, DevicePointer, Gpu};
use tiepoint_core::{Buffer, Result};

use super::detect::Limits;
use super::plan::Piece;
use super::select::Selection;
use super::{DeviceFeatures, describe, detect, orient, select};

/// More than the octaves of the largest image.
pub const MAX_PIECES: usize = 16;
/// Photos have about one extremum in 300 pixels of the pyramid.
const PIXELS_PER_EXTREMUM: usize = 128;

/// Mirrors `Pyramid` in `sift.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Pyramid {
    workspace: DevicePointer,
    pieces: [Piece; MAX_PIECES],
}

/// Mirrors `Counts` in `sift.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Counts {
    extrema: u32,
    candidates: u32,
    floor: u32,
    features: u32,
}

/// What the stages of one attempt share.
pub struct Attempt<'a> {
    pub gpu: &'a Gpu,
    pub pyramid: Pyramid,
    pub counts: DeviceBuffer<Counts>,
    /// The length of every list.
    pub capacity: usize,
}

impl Attempt<'_> {
    /// A grid for a kernel that strides over a list whose length only the GPU knows.
    pub fn list_grid(&self) -> [usize; 2] {
        [8 * self.gpu.multiprocessors(), 1]
    }
}

pub fn features(
    gpu: &Gpu,
    workspace: DevicePointer,
    pieces: &[Piece],
    limits: &Limits,
    selection: &mut Selection,
) -> Result<DeviceFeatures> {
    let mut pyramid = Pyramid { workspace, ..Zeroable::zeroed() };
    pyramid.pieces[..pieces.len()].copy_from_slice(pieces);
    let mut capacity =
        pieces.iter().map(|piece| piece.first.span().len()).sum::<usize>() / PIXELS_PER_EXTREMUM + 1;
    loop {
        let attempt = Attempt { gpu, pyramid, counts: gpu.zeros(1)?, capacity };
        let candidates = detect::cuda::candidates(&attempt, pieces, limits)?;
        let ranked = select::cuda::rank(&attempt, candidates, selection)?;
        let directions = orient::cuda::directions(&attempt, &ranked)?;
        let counts = attempt.counts.download()?[0];
        if counts.extrema as usize > capacity {
            capacity = counts.extrema as usize;
            continue;
        }
        selection.floor = selection.floor.max(counts.floor);
        let keypoints = orient::cuda::keypoints(&attempt, &ranked, &directions, counts.features as usize)?;
        let descriptors = describe::cuda::descriptors(&attempt, &keypoints, counts.features as usize)?;
        return Ok(DeviceFeatures {
            keypoints: Buffer::Cuda(keypoints),
            descriptors: Buffer::Cuda(descriptors),
        });
    }
}
