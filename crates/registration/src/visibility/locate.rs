//! Where a scanner stood, from its points alone.
//!
//! It shoots about evenly in all directions. So its points crowd around it; and seen from it, they spread over
//! the most directions and hide the fewest of each other.

use nalgebra::Vector3;
use rayon::prelude::*;

use super::ranges::Ranges;

/// One round of the search.
struct Round {
    points: usize,
    /// As a share of the points' median distance.
    first_step: f32,
}

const ROUNDS: [Round; 3] = [
    Round { points: 2000, first_step: 0.4 },
    Round { points: 6000, first_step: 0.12 },
    Round { points: 24_000, first_step: 0.04 },
];
const MOST_STEPS: usize = 12;
/// A hidden point costs as much as this many directions left empty.
const HIDING: f32 = 4.0;

/// `sample` gives about so many points, counted from their median, from which half of them lie within `usual`.
pub fn scanner(sample: impl Fn(usize) -> Vec<Vector3<f32>>, usual: f32) -> Vector3<f32> {
    let mut place = Vector3::zeros();
    for round in ROUNDS {
        let points = sample(round.points);
        let (mut least, mut step, mut halvings) = (cost(&points, place), round.first_step * usual, 0);
        for _ in 0..MOST_STEPS {
            let beside =
                |way: usize| place + Vector3::ith(way / 2, if way.is_multiple_of(2) { step } else { -step });
            let costs: Vec<f32> = (0..6).into_par_iter().map(|way| cost(&points, beside(way))).collect();
            match (0..6).min_by(|&a, &b| costs[a].total_cmp(&costs[b])).filter(|&way| costs[way] < least) {
                Some(way) => (least, place) = (costs[way], beside(way)),
                None if halvings == 1 => break,
                None => (step, halvings) = (0.5 * step, 1),
            }
        }
    }
    place
}

fn cost(points: &[Vector3<f32>], place: Vector3<f32>) -> f32 {
    let ranges = Ranges::new(points, place);
    let behind =
        |point: &&Vector3<f32>| 2.0 * ranges.along(&(*point - place)) < (*point - place).norm_squared();
    HIDING * points.iter().filter(behind).count() as f32 / points.len() as f32 - ranges.filled()
}
