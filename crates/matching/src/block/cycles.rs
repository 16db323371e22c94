//! Whether relative rotations close their cycles.
//!
//! Going from photo to photo and back to the first must add up to no rotation at all (Zach, Klopschitz and Pollefeys,
//! 2010). A pair that ties one wall to another breaks each cycle in which it is the only such pair. A cycle may miss
//! by the sum of its rotations' tolerances, so a long or poorly determined one proves less than a short one.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::f64::consts::PI;

use nalgebra::UnitQuaternion;
use tiepoint_core::quantile;

use super::Pair;
use super::rotation::RelativeRotation;

/// Any cycle may miss by this many radians more, for what the cameras do not model: lens distortion, cropping and a rolling shutter.
const MODEL_TOLERANCE: f64 = 10_f64.to_radians();
/// A candidate is ruled out if it misses its triangles by this many times as much as another, and by this many radians more.
const RULED_OUT_FACTOR: f64 = 2.0;
const RULED_OUT_ANGLE: f64 = 2_f64.to_radians();
/// The search for a cycle follows at most this many pairs, so its time does not grow with the block.
const MAX_FOLLOWED: usize = 1 << 15;

/// How well a cycle closes. Angles are in radians.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Closure {
    /// The rotation that is left at its end.
    pub error: f64,
    /// How much of that its rotations' errors could explain.
    pub tolerance: f64,
}

impl Closure {
    /// Whether some pair of the cycle must be wrong.
    pub fn fails(&self) -> bool {
        self.error > self.tolerance
    }

    /// Of any of a pair's `candidates` with any of some `paths` from its first photo to its second, the cycle that closes best.
    pub fn best(candidates: &[RelativeRotation], paths: &[RelativeRotation]) -> Option<Self> {
        let closure = |own: &RelativeRotation, path: &RelativeRotation| Self {
            error: own.b_from_a.angle_to(&path.b_from_a),
            tolerance: MODEL_TOLERANCE + own.tolerance + path.tolerance,
        };
        let all = candidates.iter().flat_map(|own| paths.iter().map(move |path| closure(own, path)));
        all.min_by(|a, b| (a.fails().cmp(&b.fails())).then(a.error.total_cmp(&b.error)))
    }
}

/// The rotation of one step and then another.
pub fn chain(first: RelativeRotation, second: RelativeRotation) -> RelativeRotation {
    RelativeRotation {
        b_from_a: second.b_from_a * first.b_from_a,
        tolerance: first.tolerance + second.tolerance,
    }
}

/// The one of a pair's `candidates` that best closes its triangles, each given by the possible paths through its third photo.
///
/// Its tolerance covers any other candidate that they do not rule out.
pub fn choose(
    candidates: &[RelativeRotation],
    triangles: &[Vec<RelativeRotation>],
) -> Option<RelativeRotation> {
    let median_error = |own: &RelativeRotation| {
        let closures = triangles.iter().filter_map(|paths| Closure::best(&[*own], paths));
        quantile(closures.map(|closure| closure.error), 0.5).unwrap_or(0.0)
    };
    let judged: Vec<_> = candidates.iter().map(|own| (median_error(own), own)).collect();
    let &(least, best) = judged.iter().min_by(|a, b| a.0.total_cmp(&b.0))?;
    let possible = judged.iter().filter(|(error, _)| *error < RULED_OUT_FACTOR * least + RULED_OUT_ANGLE);
    let reach = possible.map(|(_, own)| own.b_from_a.angle_to(&best.b_from_a) + own.tolerance);
    Some(RelativeRotation { tolerance: reach.fold(best.tolerance, f64::max), ..*best })
}

/// Photos, joined by relative rotations that are trusted.
pub struct RotationGraph {
    /// For each photo, its partners with the rotations to them.
    partners: Vec<Vec<(usize, RelativeRotation)>>,
    /// For each photo, the best path to it in the search that is under way.
    paths: Vec<Option<RelativeRotation>>,
}

impl RotationGraph {
    /// With no pair yet.
    pub fn new(photos: usize) -> Self {
        Self { partners: vec![Vec::new(); photos], paths: vec![None; photos] }
    }

    /// Adds a pair.
    pub fn join(&mut self, [a, b]: Pair, rotation: RelativeRotation) {
        self.partners[a].push((b, rotation));
        self.partners[b].push((a, rotation.reversed()));
    }

    /// The rotation from `a` to `b` along the path with the least tolerance, by Dijkstra's search; `None` if no path could prove anything.
    pub fn tightest_path(&mut self, [a, b]: Pair) -> Option<RelativeRotation> {
        self.paths[a] = Some(RelativeRotation { b_from_a: UnitQuaternion::identity(), tolerance: 0.0 });
        // The bits of a float that is not negative sort as it does.
        let (mut waiting, mut reached, mut followed) = (BinaryHeap::from([Reverse((0, a))]), vec![a], 0);
        while let Some(Reverse((bits, photo))) = waiting.pop().filter(|_| followed < MAX_FOLLOWED) {
            let Some(path) = self.paths[photo].filter(|path| path.tolerance.to_bits() == bits) else {
                continue;
            };
            if photo == b {
                break;
            }
            followed += self.partners[photo].len();
            for &(next, step) in &self.partners[photo] {
                let to_beat = [next, b].map(|end| self.paths[end].map_or(PI, |known| known.tolerance));
                if path.tolerance + step.tolerance < to_beat[0].min(to_beat[1]) {
                    let longer = chain(path, step);
                    self.paths[next] = Some(longer);
                    waiting.push(Reverse((longer.tolerance.to_bits(), next)));
                    reached.push(next);
                }
            }
        }
        let found = self.paths[b];
        reached.into_iter().for_each(|photo| self.paths[photo] = None);
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::block::simulated::yaw;

    /// Good to a degree.
    fn by(degrees: f64) -> RelativeRotation {
        RelativeRotation { b_from_a: yaw(degrees), tolerance: 1_f64.to_radians() }
    }

    #[test]
    fn a_long_cycle_may_miss_by_more_than_a_short_one() {
        let mut graph = RotationGraph::new(37);
        (0..35).for_each(|photo| graph.join([photo, photo + 1], by(10.0)));
        let mut fails = |pair, degrees| {
            Closure::best(&[by(degrees)], graph.tightest_path(pair).as_slice()).map(|own| own.fails())
        };
        assert_eq!(
            [fails([0, 2], 25.0), fails([0, 2], 40.0), fails([2, 0], -20.0)],
            [false, true, false].map(Some)
        );
        assert_eq!(
            [fails([35, 0], 40.0), fails([0, 18], 0.0), fails([0, 36], 0.0)],
            [Some(false), Some(true), None]
        );
    }

    #[test]
    fn triangles_choose_between_the_two_poses_of_a_plane() {
        let candidates = [by(50.0), by(20.0)];
        let chosen = choose(&candidates, &[vec![by(20.5), by(90.0)], vec![by(19.0)], vec![by(-70.0)]]);
        assert_eq!(chosen, Some(by(20.0)));
        let undecided = choose(&candidates, &[]).unwrap();
        assert!(undecided.b_from_a == yaw(50.0) && (undecided.tolerance.to_degrees() - 31.0).abs() < 1e-6);
    }
}
