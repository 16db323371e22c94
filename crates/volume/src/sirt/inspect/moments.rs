//! The axis of a free specimen, from the first two of Helgason and Ludwig's consistency conditions.
//!
//! A slice across the axis has the same mass in every tilt, and its centre of mass falls on x cos θ + z sin θ + s,
//! where s is the axis shift. Noise changes from tilt to tilt and a wrong axis does not, so a misfit is measured by
//! the covariance of neighbouring tilts.

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use super::Axis;
use super::specimen::Specimen;

/// In bins.
const SLICE_WIDTH: f64 = 2.0;
/// A slice is left out if the specimen leaves it through this many bins.
const MOST_LEAK: f64 = 0.25;
/// The share of the mass that the other slices must hold.
const LEAST_MASS: f32 = 0.5;
/// Their mass may vary by this share from tilt to tilt. If it varies more, matter enters the frame, or noise prevails.
const MOST_MASS_CHANGE: f64 = 0.15;
/// Misfits below these mean nothing: a share of the slices' masses,
const MASS_PRECISION: f64 = 0.003;
/// and a share of the frame for their centres.
const CENTRE_PRECISION: f64 = 0.001;
/// Standard errors that are added to a misfit, so that noise cannot make one look small.
const CAUTION: f64 = 3.0;
/// An axis is rejected if its misfit is this many times the best one's. A well aligned real needle gives 1.6.
const CLEAR_GAIN: f64 = 3.0;
/// Once it is, a simpler correction is taken for the best one if its misfit is within this factor.
const AS_GOOD: f64 = 1.5;
/// Degrees between the directions that are tried first.
const COARSE_STEP: i32 = 6;
/// How often that step is then halved.
const HALVINGS: i32 = 6;

/// The slices across one direction, with a row for each tilt and a column for each slice.
struct Slices {
    degrees: f64,
    /// The mean mass of each, where all add up to 1.
    masses: DVector<f64>,
    /// How each mass differs from its mean.
    mass_changes: DMatrix<f64>,
    /// The first moments in pixels that no rotation about the middle explains.
    moments: DMatrix<f64>,
    /// What a shift of one pixel adds to those.
    per_shift: DMatrix<f64>,
    best_shift: f64,
    /// Of the frame, in pixels.
    side: f64,
    /// Whether the conditions hold: enough slices end in the background, and their mass is steady.
    is_sound: bool,
}

/// What the moments say.
pub struct Estimate {
    /// The simplest axis that fits about as well as any: the given one if it does.
    pub axis: Axis,
    /// How far the specimen strays from a rotation about the best axis: a root mean square in pixels.
    pub drift: f64,
}

/// `None` if the conditions hold in no direction.
pub fn estimate(specimen: &Specimen, given: Axis) -> Option<Estimate> {
    let tilts = &specimen.matter.tilts;
    let by_bin = DMatrix::from_fn(tilts.len(), tilts[0].len(), |tilt, bin| tilts[tilt][bin]);
    let slices = |degrees: f64| Slices::across(specimen, &by_bin, degrees);
    let best_of = |directions: Vec<f64>| {
        let sound: Vec<_> = directions.into_par_iter().map(slices).filter(|slices| slices.is_sound).collect();
        let scored = sound.into_iter().map(|slices| (slices.misfit(slices.best_shift), slices));
        scored.min_by(|a, b| a.0.total_cmp(&b.0))
    };
    let coarse = (0..180).step_by(COARSE_STEP as usize).map(f64::from).chain([given.degrees]);
    let (mut least, mut best) = best_of(coarse.collect())?;
    for step in (1..=HALVINGS).map(|halvings| f64::from(COARSE_STEP) / 2_f64.powi(halvings)) {
        let better = best_of(vec![best.degrees - step, best.degrees + step]).filter(|other| other.0 < least);
        (least, best) = better.unwrap_or((least, best));
    }
    let found = given.direction_for(best.degrees);
    let directions = [given.degrees, 90.0 * (found / 90.0).round(), found].map(slices);
    let is_within =
        |factor: f64| move |(slices, shift): &(&Slices, f64)| slices.misfit(*shift) < factor * least;
    let plain = directions[..2].iter().map(|slices| (slices, given.shift)).find(is_within(CLEAR_GAIN));
    let mut others =
        directions.iter().flat_map(|slices| [(slices, given.shift), (slices, slices.best_shift)]);
    let (chosen, shift) = plain.or_else(|| others.find(is_within(AS_GOOD)))?;
    Some(Estimate {
        axis: Axis { degrees: chosen.degrees, shift },
        drift: best.drift(specimen.matter.grid.bin),
    })
}

impl Slices {
    /// `by_bin` has the matter of each bin in a column.
    fn across(specimen: &Specimen, by_bin: &DMatrix<f32>, degrees: f64) -> Self {
        let overview = &specimen.matter;
        let (masses, moments, leaks) = sums(specimen, by_bin, degrees);
        let closed: Vec<_> = (0..leaks.len()).filter(|&slice| leaks[slice] < MOST_LEAK).collect();
        let is_closed = masses.select_columns(&closed).sum() > LEAST_MASS * masses.sum();
        let used = if is_closed { closed } else { (0..leaks.len()).collect() };
        let [mut masses, mut moments] =
            [masses, moments].map(|sums| sums.select_columns(&used).cast::<f64>());
        let totals = masses.column_sum();
        // The beam's strength may change from tilt to tilt.
        for sums in [&mut masses, &mut moments] {
            sums.column_iter_mut().for_each(|mut slice| slice.component_div_assign(&totals));
        }
        let means = masses.row_mean().transpose();
        let mass_changes =
            DMatrix::from_fn(masses.nrows(), means.len(), |tilt, slice| masses[(tilt, slice)] - means[slice]);
        let (moments, per_shift) = (overview.without_rotation(moments), overview.without_rotation(masses));
        let effect = overview.shift_effect();
        let best_shift = effect.dot(&(&moments * &means)) / effect.dot(&(&per_shift * &means));
        let is_steady = totals.min() > 0.0 && totals.variance().sqrt() < MOST_MASS_CHANGE * totals.mean();
        let side = overview.grid.side();
        let is_sound = is_closed && is_steady && best_shift.abs() < side / 2.0;
        Self { degrees, masses: means, mass_changes, moments, per_shift, best_shift, side, is_sound }
    }

    /// The product of the variances of both conditions. Its least is the most likely axis, whatever their noise.
    fn misfit(&self, shift: f64) -> f64 {
        let variance = |errors: &DMatrix<f64>, precision: f64| {
            let (steady, noise) = steady_and_noise(errors);
            let standard_error = noise / (errors.len() as f64).sqrt();
            (steady + CAUTION * standard_error) / self.masses.norm_squared() + precision * precision
        };
        let centres = &self.moments - &self.per_shift * shift;
        variance(&self.mass_changes, MASS_PRECISION) * variance(&centres, CENTRE_PRECISION * self.side)
    }

    /// Across the axis and along it, in pixels.
    fn drift(&self, bin: f64) -> f64 {
        let across = steady_and_noise(&(&self.moments - &self.per_shift * self.best_shift)).0
            / self.masses.norm_squared();
        let last = self.masses.len() - 1;
        let slopes = DMatrix::from_fn(last + 1, 1, |slice, _| {
            (self.masses[last.min(slice + 1)] - self.masses[slice.saturating_sub(1)])
                / (2.0 * SLICE_WIDTH * bin)
        });
        // A specimen that is the same all along the axis shows no drift that way.
        let least_slope = self.masses.norm_squared() / self.side.powi(2);
        let along = &self.mass_changes * &slopes / (slopes.norm_squared() + least_slope);
        (across + steady_and_noise(&along).0).sqrt()
    }
}

/// The mass and the first moment of each slice in each tilt, and the bins through which the specimen leaves it.
fn sums(specimen: &Specimen, by_bin: &DMatrix<f32>, degrees: f64) -> (DMatrix<f32>, DMatrix<f32>, Vec<f64>) {
    let (grid, (sin, cos)) = (&specimen.matter.grid, degrees.to_radians().sin_cos());
    // Slices are counted from the middle, and reach past the frame's corners.
    let half = (grid.side() / (SLICE_WIDTH * grid.bin)).ceil() as usize + 1;
    let shares = |bin: usize| {
        let [x, y] = grid.place(bin);
        let at = (y * cos - x * sin) / (SLICE_WIDTH * grid.bin) + half as f64;
        ([(at as usize, 1.0 - at.fract()), (at as usize + 1, at.fract())], x * cos + y * sin)
    };
    let (tilts, count) = (by_bin.nrows(), 2 * half + 1);
    let (mut masses, mut moments) = (vec![0.0; tilts * count], vec![0.0; tilts * count]);
    for (bin, values) in by_bin
        .as_slice()
        .chunks(tilts)
        .enumerate()
        .filter(|(_, values)| values.iter().any(|&value| value != 0.0))
    {
        let (shares, across) = shares(bin);
        for (slice, share) in shares {
            for (sums, weight) in [(&mut masses, share as f32), (&mut moments, (share * across) as f32)] {
                sums[slice * tilts..].iter_mut().zip(values).for_each(|(sum, value)| *sum += weight * value);
            }
        }
    }
    let mut leaks = vec![0.0; count];
    for &(bin, edge) in &specimen.exits {
        shares(bin).0.into_iter().for_each(|(slice, share)| leaks[slice] += share * [cos, sin][edge].abs());
    }
    // Slices outside the frame would count as samples, and as a step in the profile of mass.
    let holds = |slice: usize| masses[slice * tilts..][..tilts].iter().any(|&mass| mass != 0.0);
    let held: Vec<_> = (0..count).filter(|&slice| holds(slice)).collect();
    let [masses, moments] =
        [masses, moments].map(|sums| DMatrix::from_vec(tilts, count, sums).select_columns(&held));
    (masses, moments, held.iter().map(|&slice| leaks[slice]).collect())
}

/// The variance that each row of `errors` shares with the next, and the rest, both summed over the columns.
fn steady_and_noise(errors: &DMatrix<f64>) -> (f64, f64) {
    let pairs = errors.nrows() - 1;
    let (earlier, later) = (errors.rows(0, pairs), errors.rows(1, pairs));
    (earlier.dot(&later).max(0.0) / pairs as f64, (later - earlier).norm_squared() / (2 * pairs) as f64)
}
