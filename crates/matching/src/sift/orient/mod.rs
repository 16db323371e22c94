//! The directions of a keypoint.
//!
//! Gradients within 4.5 σ vote into 32 bins, with their length, the window (1 − r²/R²)³, which is close to
//! Lowe's Gaussian of 1.5 σ, and linear interpolation between bins. Votes are integers, so their order does
//! not matter. After smoothing, each of the four highest peaks that reaches 80% of the highest gives a
//! direction, refined by a parabola.

pub mod cpu;
pub mod cuda;

// These mirror `kernel.cu` and `sift.cuh`.
const BINS: usize = 32;
const RADIUS_IN_SIGMAS: f32 = 4.5;
/// Integer votes for a gradient of one grey level. The largest sum stays below 2³².
const VOTES_PER_LEVEL: f32 = 1024.0;
/// Passes of the filter (1, 2, 1) / 4.
const SMOOTHINGS: usize = 3;
const PEAK_SHARE: f32 = 0.8;
const MAX_DIRECTIONS: usize = 4;
