//! Matches on a burnt-in date, caption or logo, which lies at the same pixels of both photos whatever they show.

use super::correspondence::{Correspondence, Side};

/// A match that moves by fewer pixels may be on a stamp.
const STILL_PIXELS: f32 = 2.0;
/// Where a scene's motion passes through zero, other matches move by up to this many pixels. Around a stamp they are
/// under this share of the still ones.
const SLOW_PIXELS: f32 = 6.0;
const MAX_SLOW_SHARE: f64 = 0.25;
/// Still matches are on the scene if, in either photo, they lie in this many of the inner 6 × 6 cells, or take in this
/// share of the features.
const MIN_SCENE_CELLS: u32 = 12;
const MIN_SCENE_SHARE: f64 = 0.3;
const INNER_CELLS: u64 = 0x007e_7e7e_7e7e_7e00;

pub fn is_still(correspondence: &Correspondence) -> bool {
    (correspondence.b - correspondence.a).norm_squared() < STILL_PIXELS * STILL_PIXELS
}

/// Whether the `correspondences` that do not move are too few for the camera to have stood still.
pub fn is_stamped(correspondences: &[Correspondence], sides: &[Side; 2]) -> bool {
    let still: Vec<Correspondence> = correspondences.iter().copied().filter(is_still).collect();
    sides.iter().enumerate().all(|(index, side)| {
        (cells(&still, index, side.size) & INNER_CELLS).count_ones() < MIN_SCENE_CELLS
            && (still.len() as f64) < MIN_SCENE_SHARE * side.keypoints.len() as f64
    })
}

/// Whether some of the `verified` correspondences stand still, and hardly any nearly do.
pub fn stand_apart(verified: impl Iterator<Item = Correspondence>) -> bool {
    let near = verified.filter(|correspondence| {
        (correspondence.b - correspondence.a).norm_squared() < SLOW_PIXELS * SLOW_PIXELS
    });
    let (still, slow): (Vec<_>, Vec<_>) = near.partition(is_still);
    (slow.len() as f64) < MAX_SLOW_SHARE * still.len() as f64
}

/// A bit for each of the 8 × 8 cells of one photo that has a correspondence.
pub fn cells(correspondences: &[Correspondence], side: usize, size: [usize; 2]) -> u64 {
    let cell = |correspondence: &Correspondence, axis: usize| {
        ((8.0 * correspondence.point(side)[axis] / size[axis] as f32) as u32).min(7)
    };
    correspondences
        .iter()
        .fold(0, |cells, correspondence| cells | 1 << (8 * cell(correspondence, 1) + cell(correspondence, 0)))
}
