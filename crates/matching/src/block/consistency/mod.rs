//! Which verified pairs of a block the others contradict.
//!
//! Wrong pairs can outnumber right ones and agree among themselves, as the two sides of a symmetric object do. So no
//! majority decides. Pairs are taken in order of trust, and each is tested against those that were kept before it:
//!
//! 1. It is dropped if third photos [reject](super::transfer) its tie points, and kept if they confirm them.
//! 2. Otherwise it is dropped if it breaks the tightest [cycle of rotations](super::cycles) that it closes.
//! 3. Otherwise it is dropped if its own missing features [contradict](Contradiction) it, or if it joins the opposite
//!    halves of something symmetric.
//!
//! The more of its photos a pair's tie points cover, the more it is trusted, since a look-alike matches only in part.
//! Pairs that are contradicted, or that fail most of their triangles, come last.
//!
//! The verdicts depend on the pairs and on the order of the photos alone, and their time grows with the number of pairs.

#[cfg(test)]
mod tests;
mod triangles;

use std::cmp::Reverse;

use rayon::prelude::*;
use tiepoint_core::{Context, Result};
use tiepoint_geometry::CameraPrior;
use tiepoint_geometry::two_view::{PairMatrix, focal};
use tiepoint_scene::{Contradiction, Evidence, Overlap};

use self::triangles::Triangle;
use super::Pair;
use super::cycles::{self, Closure, RotationGraph};
use super::rotation::{self, RelativeRotation};
use super::transfer::Tally;

/// Progress is reported after this many pairs.
const PAIRS_AT_ONCE: usize = 4096;
const STAGE: &str = "cycles";

/// A pair that has tie points. Its first photo is A.
#[derive(Clone, Debug, PartialEq)]
pub struct VerifiedPair {
    /// Its photos.
    pub photos: Pair,
    /// How many tie points it has, and where.
    pub overlap: Overlap,
    /// Its geometry, unless it has a spherical panorama.
    pub matrix: Option<PairMatrix>,
    /// What supports it, and what contradicts it.
    pub evidence: Evidence,
    /// As [`joins_opposite_halves`](super::joins_opposite_halves) finds.
    pub joins_opposite_halves: bool,
}

impl VerifiedPair {
    /// What speaks against it without any other pair.
    fn own_doubt(&self) -> Option<Inconsistency> {
        let opposite = self.joins_opposite_halves.then_some(Inconsistency::OppositeHalves);
        opposite.or(self.evidence.contradiction.map(Inconsistency::MissingFeatures))
    }
}

/// The photos of a block, and all their pairs that have tie points.
pub struct VerifiedBlock {
    /// The cameras, which photos may share.
    pub cameras: Vec<CameraPrior>,
    /// For each photo, the index of its camera.
    pub camera_indices: Vec<usize>,
    /// For each photo, its number of features.
    pub features: Vec<usize>,
    /// In any order.
    pub pairs: Vec<VerifiedPair>,
}

/// Why a pair is dropped.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Inconsistency {
    /// Third photos tie the two ends of its tie points to different features.
    TiePoints {
        /// The sampled tie points for which they do.
        rejected: usize,
        /// Those that they see.
        seen: usize,
    },
    /// Its rotation breaks a cycle.
    Rotation(Closure),
    /// Distinctive features that both photos should show have no tie points.
    MissingFeatures(Contradiction),
    /// Its tie points come in reverse order, and the mirror image of one photo matches the other as well.
    OppositeHalves,
}

impl VerifiedBlock {
    /// For each pair, why it is to be dropped, if it is. `inliers` gives all tie points of the pair with that index.
    pub fn inconsistencies(
        &self,
        context: &Context,
        inliers: impl Fn(usize) -> Result<Vec<[u32; 2]>> + Send + Sync,
    ) -> Result<Vec<Option<Inconsistency>>> {
        context.stage(STAGE, || {
            let mut order: Vec<usize> = (0..self.pairs.len()).collect();
            order.sort_by_cached_key(|&index| {
                let VerifiedPair { photos, overlap: Overlap { ties, cells }, .. } = self.pairs[index];
                (Reverse((cells[0].count_ones() * cells[1].count_ones(), ties)), photos)
            });
            let candidates = self.rotation_candidates(context, &order)?;
            let mut triangles = triangles::find(self, &order);
            triangles::add_votes(context, self, &mut triangles, inliers)?;
            let review = |index: usize| self.review(index, &triangles[index], &candidates);
            let reviews: Vec<Review> = (0..self.pairs.len()).into_par_iter().map(review).collect();
            order.sort_by_key(|&index| reviews[index].is_suspect);

            let mut kept =
                Kept { pairs: vec![false; order.len()], rotations: RotationGraph::new(self.features.len()) };
            let mut verdicts = vec![None; order.len()];
            for (done, &index) in order.iter().enumerate() {
                if done % PAIRS_AT_ONCE == 0 {
                    context.step(STAGE, done, order.len())?;
                }
                verdicts[index] = kept
                    .admit(&self.pairs[index], &triangles[index], &candidates[index], &reviews[index])
                    .err();
                kept.pairs[index] = verdicts[index].is_none();
            }
            Ok(verdicts)
        })
    }

    /// For each pair, the rotations that it allows, with focal lengths from the pairs in that `order` of trust.
    fn rotation_candidates(&self, context: &Context, order: &[usize]) -> Result<Vec<Vec<RelativeRotation>>> {
        let camera_indices = |pair: &VerifiedPair| pair.photos.map(|photo| self.camera_indices[photo]);
        let observation =
            |&index: &usize| Some((camera_indices(&self.pairs[index]), self.pairs[index].matrix?));
        let mut cameras = self.cameras.clone();
        focal::estimate(&mut cameras, &order.iter().filter_map(observation).collect::<Vec<_>>());
        let mut candidates = Vec::with_capacity(self.pairs.len());
        for some in self.pairs.chunks(PAIRS_AT_ONCE) {
            context.step(STAGE, candidates.len(), self.pairs.len())?;
            candidates.par_extend(some.par_iter().map(|pair| {
                rotation::candidates(camera_indices(pair).map(|index| cameras[index]), &pair.evidence.sample)
            }));
        }
        Ok(candidates)
    }

    fn review(&self, index: usize, triangles: &[Triangle], candidates: &[Vec<RelativeRotation>]) -> Review {
        let pair = &self.pairs[index];
        let paths: Vec<_> =
            triangles.iter().map(|triangle| triangle.paths(self, pair.photos, candidates)).collect();
        let closures = paths.iter().filter_map(|paths| Closure::best(&candidates[index], paths));
        let balance: i32 = closures.map(|closure| if closure.fails() { -1 } else { 1 }).sum();
        Review {
            rotation: cycles::choose(&candidates[index], &paths),
            is_suspect: balance < 0
                || Tally::of(triangles.iter().map(|triangle| triangle.votes)).refutes()
                || pair.own_doubt().is_some(),
        }
    }
}

/// What all of a pair's triangles say of it, before any pair is dropped.
struct Review {
    rotation: Option<RelativeRotation>,
    is_suspect: bool,
}

/// The pairs that have passed so far.
struct Kept {
    pairs: Vec<bool>,
    rotations: RotationGraph,
}

impl Kept {
    /// Tests a pair, and adds its rotation if it passes.
    fn admit(
        &mut self,
        pair: &VerifiedPair,
        triangles: &[Triangle],
        candidates: &[RelativeRotation],
        review: &Review,
    ) -> Result<(), Inconsistency> {
        let trusted = triangles.iter().filter(|triangle| triangle.sides.iter().all(|&side| self.pairs[side]));
        let tally = Tally::of(trusted.map(|triangle| triangle.votes));
        let path = self.rotations.tightest_path(pair.photos);
        if tally.refutes() {
            return Err(Inconsistency::TiePoints {
                rejected: tally.rejected,
                seen: tally.rejected + tally.confirmed,
            });
        }
        let broken = Closure::best(candidates, path.as_slice()).filter(Closure::fails);
        let doubt = broken.map(Inconsistency::Rotation).or(pair.own_doubt());
        if let Some(doubt) = doubt.filter(|_| !tally.confirms(pair.evidence.sample.len())) {
            return Err(doubt);
        }
        // Right tie points can give a wrong rotation, if a camera is far from its model.
        let closes = |own: &RelativeRotation| {
            !Closure::best(&[*own], path.as_slice()).is_some_and(|closure| closure.fails())
        };
        review.rotation.filter(closes).into_iter().for_each(|own| self.rotations.join(pair.photos, own));
        Ok(())
    }
}
