//! Matching again, near where the model and the verified links put each feature.
//!
//! The ratio test drops every feature with a look-alike anywhere in the image. Within a few pixels there
//! seldom is one, so many more features match. Each must still have its partner's size and direction, and
//! look more like it than nearly all features do by chance. The window reaches past the epipolar line, so
//! that lying on the line is still a test afterwards.

use rayon::prelude::*;

use super::grid::{Grid, Point};
use super::link::{Link, Side, Taken};
use super::neighbours::Patch;
use crate::descriptors::squared_distance;
use crate::geometry::{Estimate, Frame, quantile};
use crate::sift::{Descriptor, Keypoint};

/// The share of unrelated features that look alike enough, for a model that gives a point and for one that gives a line.
const CHANCE_SHARES: [f64; 2] = [0.05, 0.02];
const CHANCE_TRIALS: usize = 1024;
/// The most that a size may differ from the local zoom's, as a factor.
const SIZE_FACTOR: f32 = 1.5;
/// The most that a direction may differ from the local turn's, in degrees.
const TURN: f32 = 25.0;
/// The ratio test among the places that pass all that.
const RATIO: f32 = 0.8;
/// The nearest verified links that each suggest a place: at an edge in depth they differ.
const GUIDES: usize = 2;
/// A guide speaks for features within this many times the radius of its own neighbours.
const REACH_IN_RADII: f32 = 2.5;
/// The most that a window along an epipolar line grows to, in tolerances.
const MAX_WINDOW: f32 = 24.0;
const FEATURES_PER_TASK: usize = 256;

struct Guide<'a> {
    sides: &'a [Side<'a>; 2],
    descriptors: [&'a [Descriptor]; 2],
    frame: &'a Frame,
    estimate: &'a Estimate,
    patches: &'a [Patch],
    taken: &'a Taken,
    patches_in_a: Grid,
    features_in_b: Grid,
    /// No guide reaches further.
    reach: f32,
    /// The greatest squared distance between descriptors.
    alike: u32,
}

/// New links between the places that `patches` leave free.
pub fn links(
    sides: &[Side; 2],
    descriptors: [&[Descriptor]; 2],
    frame: &Frame,
    estimate: &Estimate,
    patches: &[Patch],
) -> Vec<Link> {
    let mut taken = Taken::none(sides);
    patches.iter().for_each(|patch| _ = taken.claim(&patch.link));
    let in_b = sides[1].keypoints.iter().map(|keypoint| Point::from(keypoint.position()));
    let radius = quantile(patches.iter().map(|patch| patch.radius.into()), 0.95).unwrap_or(0.0);
    let guide = Guide {
        sides,
        descriptors,
        frame,
        estimate,
        patches,
        taken: &taken,
        patches_in_a: Grid::new(sides[0].grey.size(), patches.iter().map(|patch| patch.link.a), 1.0),
        features_in_b: Grid::new(sides[1].grey.size(), in_b, 1.0),
        reach: REACH_IN_RADII * radius as f32,
        alike: chance_distance(descriptors, CHANCE_SHARES[usize::from(!estimate.fit.kind.is_planar())]),
    };
    let features = (0..sides[0].keypoints.len()).into_par_iter().with_min_len(FEATURES_PER_TASK);
    let mut found: Vec<Link> = features.filter_map(|index| guide.link(index)).collect();
    found.sort_by(|a, b| a.distance.total_cmp(&b.distance));
    found.retain(|link| taken.claim(link));
    found
}

/// The squared distance below which `share` of arbitrary pairs of descriptors lie.
fn chance_distance([a, b]: [&[Descriptor]; 2], share: f64) -> u32 {
    // A large prime scatters B's index, so that a pair of equal images does not pair a feature with itself.
    let trial = |index: usize| {
        squared_distance(&a[index * a.len() / CHANCE_TRIALS], &b[(index + 1) * 1_000_003 % b.len()])
    };
    quantile((0..CHANCE_TRIALS).map(|index| trial(index).into()), share).unwrap_or(0.0) as u32
}

impl Guide<'_> {
    fn link(&self, index: usize) -> Option<Link> {
        let [side_a, side_b] = self.sides;
        if self.taken.holds(0, side_a.place(index)) {
            return None;
        }
        let (keypoint, descriptor) = (&side_a.keypoints[index], &self.descriptors[0][index]);
        let (mut best, mut second) = ((u32::MAX, 0), u32::MAX);
        self.candidates(keypoint, |other| {
            let distance = squared_distance(descriptor, &self.descriptors[1][other]);
            if best.0 != u32::MAX && side_b.place(other) != side_b.place(best.1) {
                second = second.min(distance.max(best.0));
            }
            best = best.min((distance, other));
        });
        let (distance, other) = best;
        let passes = distance < self.alike && (distance as f32) < RATIO * RATIO * second as f32;
        (passes && side_a.is_clear(index) && side_b.is_clear(other))
            .then(|| Link::new(self.sides, [index, other], (distance as f32).sqrt()))
    }

    /// Gives `visit` the features of B that have the place, size and direction to be `keypoint`; some twice.
    fn candidates(&self, keypoint: &Keypoint, mut visit: impl FnMut(usize)) {
        let (a, planar) = (Point::from(keypoint.position()), self.estimate.fit.kind.is_planar());
        let guides = self.patches_in_a.nearest::<GUIDES>(a, self.reach).take(if planar { 1 } else { GUIDES });
        let mut searched = (Point::zeros(), 0.0);
        for (patch, away) in guides.map(|(patch, squared)| (&self.patches[patch], squared.sqrt())) {
            if away > REACH_IN_RADII * patch.radius {
                continue;
            }
            let zoom = patch.affine.determinant().sqrt();
            let tolerance = (self.estimate.threshold / self.frame.pixel) as f32 * zoom.max(1.0);
            let (centre, window) = if planar {
                (
                    self.frame.pixels(1, self.estimate.fit.transfer(self.frame.point(0, a.into()))).into(),
                    tolerance,
                )
            } else {
                let doubt = 3.0 * patch.scatter * (1.0 + away / patch.radius) + 0.05 * zoom * away;
                (
                    patch.link.b + patch.affine * (a - patch.link.a),
                    (2.0 * tolerance + doubt).min(MAX_WINDOW * tolerance),
                )
            };
            if (centre - searched.0).norm() < 0.5 * searched.1 {
                continue;
            }
            searched = (centre, window);
            self.features_in_b.within(centre, window, |index, _| {
                let other = &self.sides[1].keypoints[index];
                if (1.0 / SIZE_FACTOR..SIZE_FACTOR).contains(&(other.size / (zoom * keypoint.size)))
                    && turns_alike(patch, keypoint.angle, other.angle)
                {
                    visit(index);
                }
            });
        }
    }
}

/// Directions are those of gradients, which the transposed map takes back from B to A.
fn turns_alike(patch: &Patch, in_a: f32, in_b: f32) -> bool {
    let direction = |degrees: f32| Point::new(degrees.to_radians().cos(), degrees.to_radians().sin());
    let expected = patch.affine.tr_mul(&direction(in_b));
    expected.dot(&direction(in_a)) > TURN.to_radians().cos() * expected.norm()
}
