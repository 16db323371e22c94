//! The focal lengths that no tag states, from the matrices of a block's pairs.
//!
//! With the right focal lengths, a fundamental matrix becomes an essential one, whose two singular values are equal
//! (Mendonça and Cipolla, 1999). The homography of a camera that only rotated becomes a rotation, with three equal ones.
//! Each pair's cost levels off, so wrong pairs and flat scenes have little say. Cameras of one size first get one focal
//! length together, and then each its own.
//!
//! Some motions, such as a flight that looks straight down, fit any focal length. The uncertainty then stays large.

use std::collections::{BTreeMap, BTreeSet};

use nalgebra::Matrix3;

use super::PairMatrix;
use crate::CameraPrior;

/// The focal lengths that are tried start at this share of the longer side, and rise by a factor to 12 times that side.
const SHORTEST_FOCAL: f64 = 0.25;
const FOCAL_FACTOR: f64 = 1.05;
const FOCAL_STEPS: i32 = 80;
/// A pair has half its full cost where its squared singular values differ from their mean by this share.
const HALF_COST_SPREAD: f64 = 0.02;
/// A difference in cost counts if it is that of so many pairs, and this share of all.
const MARGIN_PAIRS: f64 = 0.5;
const MARGIN_SHARE: f64 = 0.05;
/// The most pairs that are asked, for all cameras of one size and for each of several.
const PAIRS_PER_SIZE: usize = 256;
const PAIRS_PER_CAMERA: usize = 16;
const SWEEPS: usize = 2;

/// From 0, if the `pair` suits the two calibration matrices, to 1.
fn calibration_cost(pair: &PairMatrix, [a, b]: [Matrix3<f64>; 2]) -> f64 {
    let (rank, between_rays) = match pair {
        PairMatrix::Fundamental(matrix) => (2.0, b.transpose() * matrix * a),
        PairMatrix::Homography(matrix) => (3.0, b.try_inverse().unwrap_or_default() * matrix * a),
    };
    // The eigenvalues of this are the squared singular values.
    let gram = between_rays * between_rays.transpose();
    let variance = (rank * gram.norm_squared() / gram.trace().powi(2) - 1.0).abs();
    // `min` also turns NaN into 1.
    (variance / (variance + HALF_COST_SPREAD.powi(2))).min(1.0)
}

/// A pair's cameras by their indices, and its matrix.
pub type Observation = ([usize; 2], PairMatrix);

/// Sets the focal length and its uncertainty for those `cameras` that have only a guess. The most trusted `pairs` come first.
pub fn estimate(cameras: &mut [CameraPrior], pairs: &[Observation]) {
    let mut pairs_of = vec![Vec::new(); cameras.len()];
    for (index, &([a, b], _)) in pairs.iter().enumerate() {
        pairs_of[a].push(index);
        pairs_of[b].extend((a != b).then_some(index));
    }
    let mut by_size = BTreeMap::<[usize; 2], Vec<usize>>::new();
    for (index, CameraPrior { size: [width, height], focal_uncertainty, .. }) in cameras.iter().enumerate() {
        if *focal_uncertainty >= CameraPrior::UNKNOWN_FOCAL_UNCERTAINTY {
            by_size.entry([*width.max(height), *width.min(height)]).or_default().push(index);
        }
    }
    for (&[longer, _], members) in by_size.iter().cycle().take(SWEEPS * by_size.len()) {
        let all: BTreeSet<usize> = members.iter().flat_map(|&own| &pairs_of[own]).copied().collect();
        let asked: Vec<_> = all.iter().take(PAIRS_PER_SIZE).map(|&index| pairs[index]).collect();
        fit_together(cameras, members, &asked, CameraPrior::DEFAULT_FOCAL * longer as f64);
    }
    for members in by_size.values().filter(|members| members.len() > 1) {
        let CameraPrior { focal_length: Some(shared), focal_uncertainty, .. } = cameras[members[0]] else {
            continue;
        };
        for &own in members.iter().cycle().take(SWEEPS * members.len()) {
            let asked: Vec<_> =
                pairs_of[own].iter().take(PAIRS_PER_CAMERA).map(|&index| pairs[index]).collect();
            fit_together(cameras, &[own], &asked, shared);
            // That fit took its partners' focal lengths for granted.
            cameras[own].focal_uncertainty = cameras[own].focal_uncertainty.max(focal_uncertainty);
        }
    }
}

/// Gives the sorted `members` the one focal length that best suits `pairs`, and stays near `expected` where they cannot tell.
fn fit_together(cameras: &mut [CameraPrior], members: &[usize], pairs: &[Observation], expected: f64) {
    let longer = cameras[members[0]].size.into_iter().max().unwrap_or(0) as f64;
    let cost_at = |focal: f64| -> f64 {
        let calibration = |index: usize| {
            let own = cameras[index].focal_length.filter(|_| members.binary_search(&index).is_err());
            cameras[index].calibration(own.unwrap_or(focal))
        };
        pairs.iter().map(|(indices, matrix)| calibration_cost(matrix, indices.map(calibration))).sum()
    };
    let focals = (0..FOCAL_STEPS).map(|step| SHORTEST_FOCAL * longer * FOCAL_FACTOR.powi(step));
    let costs: Vec<(f64, f64)> = focals.map(|focal| (focal, cost_at(focal))).collect();
    let margin = MARGIN_PAIRS + MARGIN_SHARE * pairs.len() as f64;
    let with_prior = |&(focal, cost): &(f64, f64)| cost + margin * (focal / expected).ln().powi(2);
    let Some(&(best, least)) = costs.iter().min_by(|a, b| with_prior(a).total_cmp(&with_prior(b))) else {
        return;
    };
    let plausible = costs.iter().filter(|(_, cost)| *cost < least + margin);
    let uncertainty = plausible
        .map(|(focal, _)| (focal / best).ln().abs())
        .fold(CameraPrior::KNOWN_FOCAL_UNCERTAINTY, f64::max);
    for &own in members {
        cameras[own].focal_length = Some(best);
        cameras[own].focal_uncertainty = uncertainty.min(CameraPrior::UNKNOWN_FOCAL_UNCERTAINTY);
    }
}
