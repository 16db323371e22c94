//! How often chance would give a model its support (after Moisan and Stival, 2004).

use std::f64::consts::{PI, SQRT_2};

use super::{Estimate, Match, Problem, spread};

/// Wrong pairings tried, at the most: this many matches, each with the partners of `OFFSETS` others.
const TRIED: usize = 128;
const OFFSETS: usize = 16;

/// The decimal logarithm of the number of models that would have `support` inliers if all matches were wrong.
pub fn log_false_alarms(problem: &Problem, estimate: &Estimate, support: usize) -> f64 {
    let (count, sample) = (problem.matches.len(), estimate.fit.kind.sample_size());
    if support <= sample {
        return f64::INFINITY;
    }
    let log_choose = |n: usize, k: usize| {
        (0..k.min(n - k)).map(|i| ((n - i) as f64 / (i + 1) as f64).log10()).sum::<f64>()
    };
    // A sample gives up to three models.
    let tests =
        (3.0 * (count - sample) as f64).log10() + log_choose(count, support) + log_choose(support, sample);
    tests + (support - sample) as f64 * chance_of_fitting(problem, estimate).log10()
}

/// The probability that a wrong match fits: for points spread evenly, or as crowded as these are.
fn chance_of_fitting(problem: &Problem, estimate: &Estimate) -> f64 {
    let evenly = |image: usize| {
        let (size, threshold) = (problem.frame.size(image), estimate.threshold);
        let near = if estimate.fit.kind.is_planar() {
            PI * threshold * threshold
        } else {
            2.0 * SQRT_2 * threshold * size.norm()
        };
        near / size.product()
    };
    let tried: Vec<Match> = spread(problem.matches, TRIED).collect();
    let offsets = 1..tried.len().min(OFFSETS + 1);
    let wrong = |offset| {
        tried.iter().zip(tried.iter().cycle().skip(offset)).map(|(own, other)| Match { a: own.a, b: other.b })
    };
    let wrong: Vec<Match> = offsets.flat_map(wrong).collect();
    let fitting = Problem { matches: &wrong, ..*problem }.inliers(estimate, &wrong).len();
    (fitting as f64 / wrong.len() as f64).max(evenly(0)).max(evenly(1))
}
