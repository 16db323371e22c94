//! From one batch of the pyramid to its features, on the CPU.

use fearless_simd::Level;
use tiepoint_core::Buffer;

use super::detect::Limits;
use super::plan::Piece;
use super::select::Selection;
use super::{DeviceFeatures, describe, detect, orient};

pub fn features(
    level: Level,
    workspace: &[f32],
    pieces: &[Piece],
    limits: &Limits,
    selection: &mut Selection,
) -> DeviceFeatures {
    let candidates = detect::cpu::candidates(level, workspace, pieces, limits);
    let chosen: Vec<_> = selection.choose(&candidates).into_iter().map(|index| candidates[index]).collect();
    let keypoints = orient::cpu::keypoints(level, workspace, pieces, &chosen);
    let descriptors = describe::cpu::descriptors(level, workspace, pieces, &keypoints);
    DeviceFeatures { keypoints: Buffer::Host(keypoints), descriptors: Buffer::Host(descriptors) }
}
