//! RootSIFT descriptors.
//!
//! The keypoint's level is sampled on a 17 × 17 grid that rotates and scales with it, and each of the
//! 16 × 16 squares gives one gradient. The level is blurred by more than the grid's step, so nothing is
//! lost against visiting every pixel. On a fixed grid the weights of the 4 × 4 bins are constants and
//! separable: a descriptor is two small matrix products, with no scattered writes and a cost that does not
//! depend on scale. As Lowe's, bins are 3 σ wide under a Gaussian of 6 σ, and the unit vector is clipped at
//! 0.2. Then each entry becomes 512 √(its share of the sum).

pub mod cpu;
pub mod cuda;

// These mirror `kernel.cu`.
const SQUARES: usize = 16;
const POINTS: usize = SQUARES + 1;
const STEP_IN_SIGMAS: f32 = 0.85;
const CLIP: f32 = 0.2;
/// Keeps a clamped sample's second pixel inside the level.
const EDGE_GAP: f32 = 1.0 / 1024.0;

/// The weight of each row (or column) of squares in each row (or column) of bins.
const WEIGHTS: [[f32; 4]; SQUARES] = {
    let mut weights = [[0.0; 4]; SQUARES];
    let mut index = 0;
    while index < 4 * SQUARES {
        let in_bins = ((index / 4) as f32 - 7.5) * STEP_IN_SIGMAS / 3.0;
        let triangle = (1.0 - (in_bins - ((index % 4) as f32 - 1.5)).abs()).max(0.0);
        // exp(−t) by its series, since `exp` is not const.
        let t = in_bins * in_bins / 8.0;
        weights[index / 4][index % 4] =
            triangle / (1.0 + t * (1.0 + t / 2.0 * (1.0 + t / 3.0 * (1.0 + t / 4.0))));
        index += 1;
    }
    weights
};
