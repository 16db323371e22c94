//! Compares tilts with their neighbours in angle. In a sound series they look alike, and the specimen glides from
//! one to the next, wherever the axis is.

use nalgebra::{DMatrix, Matrix2, Vector2};
use rayon::prelude::*;

use super::overview::{FINE_BLUR, Grid, Overview, quantile, standardised};

/// Runs of three tilts whose shifts are measured.
const MOST_TRIPLES: usize = 16;
/// The farthest shift that is sought, as a share of the frame.
const REACH: f64 = 0.25;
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
/// The stack's own order is the right one if its steps are this many times shorter, beyond noise.
const STORED_GAIN: f64 = 2.0;
/// This share of the usual distance to the nearest tilt may be noise, which adds to all distances alike.
const NOISE_SHARE: f64 = 0.9;
/// Tilts whose squared difference is less than this share of their variance are the same.
const SAME: f64 = 0.002;
/// The same for the usual step of a whole series, which chance moves less.
const SAME_STEP: f64 = 0.0002;

/// The squared difference of two tilts near a whole shift, as a quadratic (Lucas and Kanade 1981).
struct Difference {
    shift: Vector2<f64>,
    squares: f64,
    slope: Vector2<f64>,
    curvature: Matrix2<f64>,
}

/// The band-passed values of two tilts.
#[derive(Clone, Copy)]
struct Pair<'a> {
    grid: &'a Grid,
    first: &'a [f32],
    second: &'a [f32],
}

impl Pair<'_> {
    /// The runs of bins that the tilts share when the second is shifted: their starts in each, and their length.
    fn shared(&self, shift: [isize; 2], margin: usize) -> impl Iterator<Item = (usize, usize, usize)> {
        let [width, height] = self.grid.size;
        let span = |shift: isize, side: usize| {
            let start = (-shift).max(0) as usize + margin;
            start..side.saturating_sub(shift.max(0) as usize + margin).max(start)
        };
        let (columns, offset) = (span(shift[0], width), shift[1] * width as isize + shift[0]);
        span(shift[1], height).filter(move |_| columns.start < width).map(move |row| {
            let start = row * width + columns.start;
            (start, start.wrapping_add_signed(offset), columns.end - columns.start)
        })
    }

    fn correlation(&self, shift: [isize; 2], row_step: usize) -> f32 {
        let runs = self.shared(shift, 0).step_by(row_step);
        runs.map(|(first, second, length)| {
            dot(&self.first[first..][..length], &self.second[second..][..length])
        })
        .sum()
    }

    /// Of the second tilt against the first, in bins.
    fn shift(&self) -> Vector2<f64> {
        let best = |centre: [isize; 2], reach: [isize; 2], step: isize| {
            let offsets = |axis: usize| (-reach[axis]..=reach[axis]).map(move |at| centre[axis] + at * step);
            let shifts = offsets(1).flat_map(|y| offsets(0).map(move |x| [x, y]));
            let scored = shifts.map(|shift| (self.correlation(shift, step as usize), shift));
            scored.max_by(|a, b| a.0.total_cmp(&b.0)).expect("there are shifts").1
        };
        let coarse = best([0, 0], self.grid.size.map(|side| (REACH * side as f64 / 2.0) as isize), 2);
        let whole = Vector2::from(best(coarse, [1, 1], 1).map(|part| part as f64));
        let Difference { slope, curvature, .. } = self.difference(whole);
        let rest = curvature.try_inverse().map_or(Vector2::zeros(), |inverse| -inverse * slope);
        whole + rest.map(|part| part.clamp(-0.5, 0.5))
    }

    fn difference(&self, near: Vector2<f64>) -> Difference {
        let (shift, width) = (near.map(f64::round), self.grid.size[0]);
        let (mut squares, mut slope, mut curvature, mut count) =
            (0.0, Vector2::zeros(), Matrix2::zeros(), 0.0);
        for (first, second, length) in self.shared([shift.x as isize, shift.y as isize], 1) {
            for (a, b) in (first..first + length).zip(second..) {
                let change = |step: usize| {
                    self.first[a + step] - self.first[a - step] + self.second[b + step]
                        - self.second[b - step]
                };
                let gradient = Vector2::new(change(1), change(width)).cast::<f64>() / 4.0;
                let gap = f64::from(self.second[b] - self.first[a]);
                squares += gap * gap;
                slope += gradient * gap;
                curvature += gradient * gradient.transpose();
                count += 1.0;
            }
        }
        Difference { shift, squares: squares / count, slope: slope / count, curvature: curvature / count }
    }

    /// The mean squared difference at a shift; NaN if the tilts then share nothing.
    fn misfit(&self, at: Vector2<f64>) -> f64 {
        let Difference { shift, squares, slope, curvature } = self.difference(at);
        let rest = at - shift;
        squares + 2.0 * slope.dot(&rest) + rest.dot(&(curvature * rest))
    }
}

/// Eight sums side by side, so that it vectorises.
fn dot(a: &[f32], b: &[f32]) -> f32 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let sums =
        a.iter().zip(b).fold([0.0; 8], |sums, (a, b)| std::array::from_fn(|at| sums[at] + a[at] * b[at]));
    sums.iter().sum::<f32>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f32>()
}

/// The usual jump in pixels, if most tilts of `detail` jump from the path of their neighbours.
pub fn jitter(detail: &Overview) -> Option<f64> {
    let Overview { grid, angles, tilts, .. } = detail;
    let jump = |middle: usize| {
        let pair = |first: usize| Pair { grid, first: &tilts[first], second: &tilts[first + 1] };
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
    (2 * jumps.iter().flatten().count() >= jumps.len()).then(|| quantile(jumps.into_iter().flatten(), 0.5))
}

/// Two angles that are neighbours, but whose tilts are far less alike than they would be in another order.
pub fn out_of_order(overview: &Overview) -> Option<[f64; 2]> {
    let (angles, count) = (&overview.angles, overview.tilts.len());
    let distances = distances(overview);
    let nearest = |tilt: usize, rank: usize| {
        quantile(distances.column(tilt).iter().copied(), (rank as f64 + 0.5) / count as f64)
    };
    let is_far_beyond = |far: f64, near: f64| far > ORDER_GAIN * near + SAME;
    let step = |first: usize| distances[(first, first + 1)];
    let usual_turn = quantile(angles.windows(2).map(|pair| pair[1] - pair[0]), 0.5);
    let unrelated = quantile(distances.iter().copied(), 0.5);
    // A bad tilt is like no other, and a change of exposure leaves no better neighbour on its other side.
    let is_break = |&first: &usize| {
        let across = (first + 1..count).map(|other| distances[(first, other)]);
        let back = (0..=first).map(|other| distances[(first + 1, other)]);
        angles[first + 1] - angles[first] < 2.0 * usual_turn
            && 2.0 * step(first) > unrelated
            && is_far_beyond(
                step(first),
                nearest(first, NEAREST_RANK).min(first.checked_sub(1).map_or(f64::MAX, step)),
            )
            && is_far_beyond(
                step(first),
                nearest(first + 1, NEAREST_RANK).min(step((first + 1).min(count - 2))),
            )
            && across.chain(back).any(|other| is_far_beyond(step(first), other))
    };
    // Angles in the order of a dose-symmetric recording make no break in a sorted stack, only longer steps.
    let mut stored: Vec<_> = (0..count).collect();
    stored.sort_by_key(|&tilt| overview.indices[tilt]);
    let long_stored_step = quantile(stored.windows(2).map(|pair| distances[(pair[0], pair[1])]), 0.75);
    let long_step = quantile((0..count - 1).map(step), 0.75);
    let noise = NOISE_SHARE * quantile((0..count).map(|tilt| nearest(tilt, 1)), 0.5);
    let is_folded = long_step > long_stored_step.max(SAME_STEP)
        && long_step - noise > STORED_GAIN * (long_stored_step - noise).max(0.0);
    let folded = || (0..count - 1).find(|&first| is_folded && step(first) == long_step);
    (0..count - 1).find(is_break).or_else(folded).map(|first| [angles[first], angles[first + 1]])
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
