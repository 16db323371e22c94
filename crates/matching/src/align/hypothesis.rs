//! A candidate pose on its way from coarse to fine.

use nalgebra::{Matrix3, Vector2};
use tiepoint_core::{Context, Result};

use super::drift::Drift;
use super::patch::{Overlap, Patch};
use super::polish::polish;
use super::poll::{self, APART, Poll, SHIFTS};
use super::pose::{PARAMETERS, distance, inverse, zoom};
use super::scene::Scene;

/// The overlap's side at the first level is at least this many steps, and under twice as many.
const FIRST_SIDE: f64 = 52.0;
/// Fewer patches say nothing.
const MIN_PATCHES: usize = 6;
/// About the most patches of a level.
const LEVEL_PATCHES: usize = 256;
/// About the most patches of the search around it for a second peak.
const SECOND_PEAK_PATCHES: usize = 25;
/// Such a peak is followed if it has this share of the first one's height.
const SECOND: f64 = 0.4;
/// Where the polish stops on the way, in steps.
const PRECISION: f64 = 0.04;
/// A hypothesis that does not stand out yet goes on only from a poll of this prominence.
const PROMISING: f64 = 5.0;
/// One that does takes a finer level only if that multiplies its error by less than this,
const MAX_ERROR_GROWTH: f64 = 1.2;
/// or leaves it under this many steps.
const NEGLIGIBLE_ERROR: f64 = 0.3;
/// Hypotheses within this many of their steps are one.
const SAME: f64 = 1.5;

/// What all hypotheses of a pair share.
pub struct Pair<'a> {
    pub context: &'a Context,
    pub scenes: [Scene<'a>; 2],
}

impl Pair<'_> {
    /// The side of the coarser image's pixel on A's ground: the finest step, and the unit of all tolerances.
    pub fn pixel(&self, pose: &Matrix3<f64>) -> f64 {
        self.scenes[0].pixel().max(self.scenes[1].pixel() / zoom(pose))
    }

    pub fn in_pixels(&self, pose: &Matrix3<f64>) -> Matrix3<f64> {
        self.scenes[1].pixel_from_ground * pose * inverse(&self.scenes[0].pixel_from_ground)
    }

    pub fn on_grounds(&self, b_from_a: &Matrix3<f64>) -> Matrix3<f64> {
        inverse(&self.scenes[1].pixel_from_ground) * b_from_a * self.scenes[0].pixel_from_ground
    }
}

pub struct PoseHypothesis {
    /// B's ground from A's.
    pub pose: Matrix3<f64>,
    pub overlap: Overlap,
    /// Of each level that it has taken.
    pub polls: Vec<Poll>,
    /// How many of a motion's parameters the next polish moves. Past the first level that is all of them.
    parameters: usize,
    /// The step of the next level is the finest times 2 to this power. `None` at the hypothesis's end.
    next: Option<u32>,
}

impl PoseHypothesis {
    pub fn start(pair: &Pair, pose: Matrix3<f64>, parameters: usize) -> Self {
        let overlap = Overlap::of(&pair.scenes, &pose);
        let halvings = (overlap.area.sqrt() / pair.pixel(&pose) / FIRST_SIDE).log2() as u32;
        Self { pose, overlap, polls: Vec::new(), parameters, next: Some(halvings) }
    }

    /// A hypothesis from the level of `poll`, if the patches together have a second peak near it.
    pub fn fork(&self, pair: &Pair, poll: &Poll) -> Result<Option<Self>> {
        let shifted = |steps: Vector2<f64>| poll.pose * Matrix3::new_translation(&(steps * poll.step));
        let mut peaks = Vec::new();
        // A pattern that repeats does so both ways, so half of the shifts tell.
        for tile in [[0.0, 0.0], [1.0, 0.0], [-1.0, 1.0], [0.0, 1.0], [1.0, 1.0]] {
            let offset = Vector2::from(tile) * SHIFTS as f64;
            let patches = Patch::cut_from(
                &pair.scenes,
                &shifted(offset),
                &self.overlap,
                poll.step,
                SECOND_PEAK_PATCHES,
            )?;
            let found = poll::peaks(pair.context.simd(), &patches, &shifted(offset));
            peaks.extend(found.into_iter().map(|(shift, height)| (offset + shift, height)));
        }
        peaks.retain(|&(shift, height)| shift.amax() >= APART as f64 && height > SECOND * poll.height);
        Ok(peaks.into_iter().max_by(|one, other| one.1.total_cmp(&other.1)).map(|(shift, _)| {
            let halvings = (poll.step / pair.pixel(&poll.pose)).log2().round() as u32;
            Self { next: Some(halvings), ..Self::start(pair, shifted(shift), PARAMETERS) }
        }))
    }

    pub fn has_ended(&self) -> bool {
        self.next.is_none()
    }

    pub fn stands_out(&self) -> bool {
        self.polls.last().is_some_and(Poll::stands_out)
    }

    /// That of its last poll.
    pub fn prominence(&self) -> f64 {
        self.polls.last().map_or(0.0, |poll| poll.prominence)
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        let step =
            self.polls.last().into_iter().chain(other.polls.last()).map(|poll| poll.step).fold(0.0, f64::max);
        distance(&self.pose, &other.pose, &self.overlap.points) < SAME * step
    }

    pub fn patches<'a>(&self, pair: &'a Pair, step: f64) -> Result<Vec<Patch<'a>>> {
        Patch::cut_from(&pair.scenes, &self.pose, &self.overlap, step, LEVEL_PATCHES)
    }

    /// Polishes and polls the next level, if there is one.
    pub fn descend(&mut self, pair: &Pair) -> Result<()> {
        let Some(halvings) = self.next.take() else { return Ok(()) };
        pair.context.step("polish", 0, 1)?;
        let step = pair.pixel(&self.pose) * f64::from(halvings).exp2();
        let patches = self.patches(pair, step)?;
        if patches.len() < MIN_PATCHES {
            self.next = halvings.checked_sub(1).filter(|_| self.polls.is_empty());
            return Ok(());
        }
        let pose = polish(&patches, &self.pose, self.parameters, step, PRECISION);
        let poll = Poll::take(pair.context.simd(), &patches, &pose, step);
        if self.gains_by(&poll) {
            self.next =
                halvings.checked_sub(1).filter(|_| self.polls.is_empty() || poll.prominence >= PROMISING);
            (self.pose, self.overlap, self.parameters) = (pose, Overlap::of(&pair.scenes, &pose), PARAMETERS);
            self.polls.push(poll);
        }
        Ok(())
    }

    /// A level that shows only noise or blur would undo what the coarser ones found.
    fn gains_by(&self, finer: &Poll) -> bool {
        let error = |poll: &Poll| Drift::affine(poll, &poll.pose, &self.overlap.points).error;
        self.polls.last().filter(|last| last.stands_out()).is_none_or(|last| {
            finer.stands_out()
                && error(finer) < (MAX_ERROR_GROWTH * error(last)).max(NEGLIGIBLE_ERROR * finer.step)
        })
    }
}
