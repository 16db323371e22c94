//! Guided matching on the CPU.

use rayon::prelude::*;

use super::{
    CHANCE_TRIALS, GUIDES, Guide, MAX_WINDOW, Partner, RATIO, REACH_IN_RADII, ROTATION_COSINE, SIZE_FACTOR,
    TRIAL_STRIDE,
};
use crate::descriptors::squared_distance;
use crate::pair::correspondence::SAME_POINT;
use crate::pair::grid::Point;
use crate::pair::neighbours::{Patch, Surface};
use crate::sift::Keypoint;

const FEATURES_PER_TASK: usize = 128;

pub(super) fn partners(guide: &Guide) -> Vec<Partner> {
    let [a, b] = guide.sides.each_ref().map(|side| side.features.descriptors.host());
    let in_b = &guide.sides[1].keypoints;
    let partner = |index: usize| {
        if let Some(trial) = index.checked_sub(a.len()) {
            let distance = squared_distance(
                &a[trial * a.len() / CHANCE_TRIALS],
                &b[(trial + 1) * TRIAL_STRIDE % b.len()],
            );
            return Partner { index: 0, distance };
        }
        let (mut best, mut second) = (Partner::NONE, u32::MAX);
        candidates(guide, &guide.sides[0].keypoints[index], |other| {
            let distance = squared_distance(&a[index], &b[other]);
            if !in_b[other].same_place(&in_b[best.index as usize]) {
                second = second.min(distance.max(best.distance));
            }
            if distance < best.distance {
                best = Partner { index: other as u32, distance };
            }
        });
        if (best.distance as f32) < RATIO * RATIO * second as f32 { best } else { Partner::NONE }
    };
    (0..a.len() + CHANCE_TRIALS).into_par_iter().with_min_len(FEATURES_PER_TASK).map(partner).collect()
}

/// Gives `visit` the features of B that have the place, size and direction to be `keypoint`; some twice.
fn candidates(guide: &Guide, keypoint: &Keypoint, mut visit: impl FnMut(usize)) {
    let (Guide { frame, estimate, .. }, a) = (guide, Point::from(keypoint.position()));
    let planar = estimate.fit.kind.is_planar();
    let mut searched = (Point::zeros(), 0.0);
    for (patch, squared) in
        guide.patches_in_a.nearest::<GUIDES>(a, guide.reach).take(if planar { 1 } else { GUIDES })
    {
        let (Patch { correspondence, surface: Surface { affine, scatter, radius } }, away) =
            (&guide.patches[patch], squared.sqrt());
        if away < SAME_POINT {
            return;
        }
        let zoom = affine.determinant().sqrt();
        let tolerance = guide.tolerance * zoom.max(1.0);
        let (centre, window) = if planar {
            (frame.pixels(1, estimate.fit.transfer(frame.point(0, a.cast()))).cast(), tolerance)
        } else {
            let doubt = 3.0 * scatter * (1.0 + away / radius) + 0.05 * zoom * away;
            (
                correspondence.b + affine * (a - correspondence.a),
                (2.0 * tolerance + doubt).min(MAX_WINDOW * tolerance),
            )
        };
        if away > REACH_IN_RADII * radius || (centre - searched.0).norm() < 0.5 * searched.1 {
            continue;
        }
        searched = (centre, window);
        // Directions are those of gradients, which the transposed map takes back from B to A.
        let rotates_alike =
            |expected: Point| expected.dot(&direction(keypoint)) > ROTATION_COSINE * expected.norm();
        guide.features_in_b.within(centre, window, |index, _| {
            let other = &guide.sides[1].keypoints[index];
            if (1.0 / SIZE_FACTOR..SIZE_FACTOR).contains(&(other.size / (zoom * keypoint.size)))
                && rotates_alike(affine.tr_mul(&direction(other)))
            {
                visit(index);
            }
        });
    }
}

fn direction(keypoint: &Keypoint) -> Point {
    let (sine, cosine) = keypoint.angle.to_radians().sin_cos();
    Point::new(cosine, sine)
}
