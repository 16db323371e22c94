//! Compares tilts with their neighbours in angle. In a sound series they look alike, and the specimen glides from
//! one to the next, wherever the axis is.

use std::ops::Range;

use nalgebra::DMatrix;
use rayon::prelude::*;
use tiepoint_core::quantile;

use super::overview::{FINE_BLUR, Overview, standardised};
use super::pair::{Pair, dot};

/// Runs of three tilts whose shifts are measured.
const MOST_TRIPLES: usize = 16;
/// A jump counts from this many pixels,
const LEAST_JUMP_PX: f64 = 2.0;
/// and from this share of the frame.
const LEAST_JUMP_SHARE: f64 = 0.005;
/// It must fit this many times better, in squared differences, than gliding on. A shift that noise chose does not.
const JUMP_GAIN: f64 = 1.5;

/// A tilt's likeness to others is measured at its third nearest, since a symmetric specimen gives it twins.
const NEAREST_RANK: usize = 3;
/// Tilts are out of order if other tilts are this many times nearer to them, in squared differences.
const ORDER_GAIN: f64 = 3.0;
/// So they are if that holds for most tilts by this smaller factor, which noise does not hide as soon.
const SHUFFLE_GAIN: f64 = 1.4;
/// Noise alone adds up to this to that factor, over the square root of the number of bins.
const SHUFFLE_CHANCE: f64 = 10.0;
/// The stack's own order is the right one if its steps are this many times shorter, beyond noise.
const STORED_GAIN: f64 = 2.0;
/// This share of the usual distance to the nearest tilt may be noise, which adds to all distances alike.
const NOISE_SHARE: f64 = 0.9;
/// Tilts whose squared difference is less than this share of their variance are the same.
const SAME: f64 = 0.002;
/// The same for the usual step of a whole series, which chance moves less.
const SAME_STEP: f64 = 0.0002;

/// The usual jump in pixels, if most tilts of `detail` jump from the path of their neighbours.
pub fn jitter(detail: &Overview) -> Option<f64> {
    let Overview { grid, angles, tilts, .. } = detail;
    let jump = |middle: usize| {
        let pair = |first: usize| Pair::whole(grid.size, &tilts[first], &tilts[first + 1]);
        let [before, after] =
            [middle - 1, middle].map(|first| (angles[first + 1] - angles[first]).to_radians());
        let (pair_before, pair_after) = (pair(middle - 1), pair(middle));
        let found = pair_after.shift();
        let expected = pair_before.shift() * if before > 0.0 { after / before } else { 1.0 };
        let pixels = (found - expected).norm() * grid.bin;
        // The track of a point at the frame's edge bends by this much.
        let bend = grid.side() / 2.0 * before.max(after).powi(2);
        let is_large = pixels > bend + LEAST_JUMP_PX.max(LEAST_JUMP_SHARE * grid.side());
        (is_large && pair_after.misfit(expected) > JUMP_GAIN * pair_after.misfit(found) + SAME)
            .then_some(pixels)
    };
    let middles = (1..tilts.len() - 1).into_par_iter().step_by((tilts.len() - 2).div_ceil(MOST_TRIPLES));
    let jumps: Vec<_> = middles.map(jump).collect();
    quantile(jumps.iter().flatten().copied(), 0.5)
        .filter(|_| 2 * jumps.iter().flatten().count() >= jumps.len())
}

/// Two angles that are neighbours, but whose tilts are far less alike than they would be in another order.
pub fn out_of_order(overview: &Overview) -> Option<[f64; 2]> {
    let order = Order { overview, distances: distances(overview) };
    let first = order.first_break().or_else(|| order.folded_step()).or_else(|| order.shuffled_step())?;
    Some([overview.angles[first], overview.angles[first + 1]])
}

/// The tilts in the order of their angles. A *step* leads from one to the next, and has the number of the first.
struct Order<'a> {
    overview: &'a Overview,
    distances: DMatrix<f64>,
}

impl Order<'_> {
    fn steps(&self) -> Range<usize> {
        0..self.distances.nrows() - 1
    }

    fn length(&self, step: usize) -> f64 {
        self.distances[(step, step + 1)]
    }

    /// The distance from `tilt` to the other that is the `rank`th nearest.
    fn nearest(&self, tilt: usize, rank: usize) -> f64 {
        let mut distances: Vec<f64> = self.distances.column(tilt).iter().copied().collect();
        *distances.select_nth_unstable_by(rank, f64::total_cmp).1
    }

    /// A step that is far longer than those around it, as where the two halves of a recording meet.
    fn first_break(&self) -> Option<usize> {
        let (angles, last) = (&self.overview.angles, self.steps().end - 1);
        let usual_increment = quantile(angles.windows(2).map(|pair| pair[1] - pair[0]), 0.5)?;
        let unrelated = quantile(self.distances.iter().copied(), 0.5)?;
        self.steps().find(|&step| {
            let is_far_beyond = |near: f64| self.length(step) > ORDER_GAIN * near + SAME;
            let before = step.checked_sub(1).map_or(f64::MAX, |before| self.length(before));
            // A bad tilt is like no other, and a change of exposure leaves no better neighbour on its other side.
            let across = (step + 1..angles.len()).map(|other| self.distances[(step, other)]);
            let back = (0..=step).map(|other| self.distances[(step + 1, other)]);
            angles[step + 1] - angles[step] < 2.0 * usual_increment
                && 2.0 * self.length(step) > unrelated
                && is_far_beyond(self.nearest(step, NEAREST_RANK).min(before))
                && is_far_beyond(self.nearest(step + 1, NEAREST_RANK).min(self.length(last.min(step + 1))))
                && across.chain(back).any(is_far_beyond)
        })
    }

    /// A long step, if the order of the stack has far shorter ones. Angles in the order of a dose-symmetric recording
    /// make no break in a sorted stack, only longer steps.
    fn folded_step(&self) -> Option<usize> {
        let mut stored: Vec<_> = (0..self.distances.nrows()).collect();
        stored.sort_by_key(|&tilt| self.overview.indices[tilt]);
        let long_stored = quantile(stored.windows(2).map(|pair| self.distances[(pair[0], pair[1])]), 0.75)?;
        let long = quantile(self.steps().map(|step| self.length(step)), 0.75)?;
        let noise = NOISE_SHARE * quantile(stored.iter().map(|&tilt| self.nearest(tilt, 1)), 0.5)?;
        let is_folded =
            long > long_stored.max(SAME_STEP) && long - noise > STORED_GAIN * (long_stored - noise).max(0.0);
        self.steps().find(|&step| is_folded && self.length(step) == long)
    }

    /// A usual step, if most are clearly longer than the distances from both their tilts to others.
    fn shuffled_step(&self) -> Option<usize> {
        let excess = |step: usize| {
            self.length(step)
                / (self.nearest(step, NEAREST_RANK).max(self.nearest(step + 1, NEAREST_RANK)) + SAME)
        };
        let usual = quantile(self.steps().map(excess), 0.5)?;
        let least = SHUFFLE_GAIN + SHUFFLE_CHANCE / (self.overview.grid.count() as f64).sqrt();
        self.steps().find(|&step| usual > least && excess(step) == usual)
    }
}

/// The mean squared difference of each two tilts, once they have one mean and a variance of 1.
fn distances(overview: &Overview) -> DMatrix<f64> {
    let (grid, count) = (&overview.grid, overview.tilts.len());
    let tilts: Vec<_> =
        overview.tilts.par_iter().map(|tilt| standardised(grid.blur(tilt, &FINE_BLUR))).collect();
    let row = |a: usize| (0..=a).map(|b| f64::from(dot(&tilts[a], &tilts[b]))).collect::<Vec<_>>();
    let products: Vec<_> = (0..count).into_par_iter().map(row).collect();
    DMatrix::from_fn(count, count, |a, b| {
        (products[a][a] + products[b][b] - 2.0 * products[a.max(b)][a.min(b)]) / grid.count() as f64
    })
}
