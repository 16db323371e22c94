//! How far vertices move towards the mean of their neighbours.
//!
//! One step moves a vertex by α of its distance d from that mean, and leaves them λ d apart. So any number of steps
//! moves it by α d (1 − λ^steps) / (1 − λ), with the neighbours that it had at the start.

use std::f64::consts::TAU;

use crate::Scheme;

/// So many steps take a vertex to the limit surface.
pub const LIMIT: u32 = 1000;

/// The weight of each neighbour's difference from a vertex in `steps` steps, by their number, up to `valence`. Two
/// neighbours are those along a crease.
pub fn pulls(scheme: Scheme, steps: u32, valence: usize) -> Vec<f64> {
    let pull = |neighbours: usize| {
        let cosine = (TAU / neighbours as f64).cos();
        let (alpha, sum, steps) = match (scheme, neighbours) {
            (Scheme::Butterfly, _) | (_, 0 | 1) => return 0.0,
            (Scheme::Loop, 2) => (1.0 / 4.0, 1.0 / 2.0, steps),
            (Scheme::Loop, _) => (5.0 / 8.0 - (3.0 / 8.0 + cosine / 4.0).powi(2), 5.0 / 8.0, steps),
            (Scheme::Sqrt3, 2) => (8.0 / 27.0, 11.0 / 27.0, steps / 2),
            (Scheme::Sqrt3, _) => ((4.0 - 2.0 * cosine) / 9.0, 2.0 / 3.0, steps),
        };
        let lambda: f64 = sum - alpha;
        alpha * (1.0 - lambda.powi(steps as i32)) / (1.0 - lambda) / neighbours as f64
    };
    (0..=valence.max(6)).map(pull).collect()
}
