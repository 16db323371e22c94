//! The axis of a specimen that fills the frame, from the sharpness of a backprojection.
//!
//! About the right axis, the rays of a feature meet in one voxel. About a shifted one they spread into an arc. This
//! gives the shift, and a direction that is far off. It suits thick specimens, whose features are hard to track.

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use super::super::geometry::{LANES, Lanes};
use super::Axis;
use super::overview::{BINS, Overview, Sinograms, centred, mean};

const MOST_TILTS: usize = 24;
/// Of the backprojected disc, in rays.
const RADIUS: f64 = 0.4 * BINS as f64;
/// Between its voxels, in rays.
const VOXEL: f64 = 1.5;
/// Degrees between the directions that are tried.
const COARSE_STEP: usize = 10;
/// Another direction wins if it is this many times as sharp. Sound series give up to 1.1.
const DIRECTION_GAIN: f64 = 1.2;
/// The rays over which a mean is taken off, so that only what is narrow across the axis is left.
const NARROW_RAYS: usize = 7;
/// It must also be this many times as sharp as noise.
const OVER_NOISE: f64 = 4.0;
/// The same for its narrow part alone, which is a small share of the whole.
const NARROW_OVER_NOISE: f64 = 0.25;
/// A trial shift moves the rays by this many, as a root mean square.
const TRIAL_SPREAD: f64 = 0.5;
/// Shifts are sought up to this many rays from the given one.
const MOST_SHIFT: f64 = BINS as f64 / 3.0;
/// A shift counts if it makes the backprojection this many times as sharp.
const SHIFT_GAIN: f64 = 1.05;
/// This gain is enough if the slices share it. In a sound series, a few large features can give 1.04.
const SHARED_GAIN: f64 = 1.025;
/// The slices must agree on it by this many standard errors.
const SHIFT_EVIDENCE: f64 = 3.0;
/// The slices must show as much as this many independent ones. The rims of a few large features mislead.
const LEAST_SLICES: f64 = 6.0;

/// The share of the detail's variance that the mean tilt holds in a series that hardly changes.
const STILL_SHARE: f32 = 0.9;

/// The moving detail of a series.
pub struct Focus {
    detail: Overview,
    /// The same within an ellipse, so that every direction is judged by the same features.
    tapered: Overview,
    shift_effect: DVector<f64>,
}

/// Whether the band-passed tilts are nearly all the same, which leaves nothing to bring into focus.
pub fn is_still(detail: &Overview) -> bool {
    let still = mean(&detail.tilts);
    still.iter().map(|value| value * value).sum::<f32>() > STILL_SHARE * still.len() as f32
}

impl Focus {
    /// What stays in place, such as a detector's pattern, fits any axis and is taken out.
    pub fn new(detail: &Overview) -> Self {
        let (mut detail, still) = (detail.thinned(MOST_TILTS), mean(&detail.tilts));
        for tilt in &mut detail.tilts {
            tilt.iter_mut().zip(&still).for_each(|(value, still)| *value -= still);
        }
        let grid = detail.grid;
        let weight = |bin: usize| {
            let [x, y] = [0, 1]
                .map(|axis| 2.0 * centred(grid.cell(bin)[axis], grid.size[axis]) / grid.size[axis] as f64);
            (1.0 - (x * x + y * y).powi(2)).max(0.0) as f32
        };
        let taper: Vec<_> = (0..grid.count()).map(weight).collect();
        let tapered =
            |tilt: &Vec<f32>| tilt.iter().zip(&taper).map(|(value, weight)| value * weight).collect();
        let tapered = detail.with_tilts(detail.tilts.iter().map(tapered).collect());
        Self { shift_effect: detail.shift_effect(), detail, tapered }
    }

    /// A direction in degrees that is clearly sharper than the given one.
    ///
    /// It must be so in all the detail, and in what is narrow across the axis. The rim of a large ball misleads the
    /// first, and a specimen that hardly changes the second.
    pub fn other_direction(&self, given: Axis) -> Option<f64> {
        let coherence = |degrees: f64, is_narrow: bool| {
            let mut sinograms = filled(self.tapered.sinograms(degrees));
            let power = |ray: &Lanes| f64::from(ray.0.iter().map(|value| value.powi(4)).sum::<f32>());
            let mean_power =
                sinograms.rays.iter().map(power).sum::<f64>() / (sinograms.rays.len() * LANES) as f64;
            if is_narrow {
                sinograms.rays = sinograms.rays.chunks(BINS).flat_map(narrow).collect();
            }
            self.sharpness(&sinograms, given.shift).mean() / mean_power
        };
        let noise = (self.detail.tilts.len() as f64).powi(-2);
        let least = (DIRECTION_GAIN * coherence(given.degrees, false)).max(OVER_NOISE * noise);
        let rotations = (COARSE_STEP..180).into_par_iter().step_by(COARSE_STEP);
        let directions = rotations.map(|rotation| given.direction_for(given.degrees + rotation as f64));
        let rivals = directions.filter(|&degrees| coherence(degrees, false) > least);
        let (best, degrees) =
            rivals.map(|degrees| (coherence(degrees, true), degrees)).max_by(|a, b| a.0.total_cmp(&b.0))?;
        let wins = best > (DIRECTION_GAIN * coherence(given.degrees, true)).max(NARROW_OVER_NOISE * noise);
        (wins && independent_slices(&filled(self.tapered.sinograms(degrees))) >= LEAST_SLICES)
            .then_some(degrees)
    }

    /// A shift in pixels at which the slices across `axis` are clearly sharper than at its own.
    pub fn other_shift(&self, axis: Axis) -> Option<f64> {
        let sinograms = filled(self.detail.sinograms(axis.degrees));
        let step = (TRIAL_SPREAD / self.spread()).min(MOST_SHIFT / 2.0) * sinograms.ray_step;
        let given = self.around(&sinograms, axis.shift, step);
        let shift = self.sharpest_shift(&sinograms, axis.shift, step, &given)?;
        let sharpest = self.sharpness(&sinograms, shift);
        // Without these weights, the slice with the strongest feature would decide alone.
        let weights = given[1].map(|sharpness| if sharpness > 0.0 { sharpness.sqrt().recip() } else { 0.0 });
        let slopes = (&given[2] - &given[0]).component_mul(&weights);
        let log_gains = sharpest
            .zip_map(&given[1], |after, before| if before > 0.0 { (after / before).ln() } else { 0.0 });
        let least_gain = if t_statistic(&log_gains) > SHIFT_EVIDENCE { SHARED_GAIN } else { SHIFT_GAIN };
        let is_clear = sharpest.sum() > least_gain * given[1].sum()
            && t_statistic(&slopes).abs() > SHIFT_EVIDENCE
            && independent_slices(&sinograms) >= LEAST_SLICES;
        is_clear.then_some(shift)
    }

    /// The root mean square of what a shift of 1 does to the rays.
    fn spread(&self) -> f64 {
        self.shift_effect.norm() / (self.shift_effect.len() as f64).sqrt()
    }

    /// The slices' sharpness one `step` before `shift`, at it, and one after.
    fn around(&self, sinograms: &Sinograms, shift: f64, step: f64) -> Vec<DVector<f64>> {
        [-step, 0.0, step].par_iter().map(|by| self.sharpness(sinograms, shift + by)).collect()
    }

    /// The peak that is reached from `start`, around which the sharpness is `near`; `None` if there is none in reach.
    fn sharpest_shift(
        &self,
        sinograms: &Sinograms,
        start: f64,
        step: f64,
        near: &[DVector<f64>],
    ) -> Option<f64> {
        let reach = (MOST_SHIFT * sinograms.ray_step / step) as i32;
        let total = |steps: i32| match steps {
            -1..=1 => near[(steps + 1) as usize].sum(),
            _ => self.sharpness(sinograms, start + f64::from(steps) * step).sum(),
        };
        let mut steps = 0_i32;
        while steps.abs() < reach {
            let [before, here, after] = [steps - 1, steps, steps + 1].map(total);
            if here >= before.max(after) {
                let to_top = (after - before) / (4.0 * here - 2.0 * (before + after)).max(f64::MIN_POSITIVE);
                return Some(start + (f64::from(steps) + to_top) * step);
            }
            steps += if after.partial_cmp(&before)?.is_gt() { 1 } else { -1 };
        }
        None
    }

    /// The mean fourth power of each slice's backprojection. The disc stays on the same features at every `shift`.
    fn sharpness(&self, sinograms: &Sinograms, shift: f64) -> DVector<f64> {
        let tilts = self.detail.angles.iter().zip(&self.shift_effect).map(|(angle, effect)| {
            (angle.to_radians().sin_cos(), (BINS - 1) as f64 / 2.0 + effect * shift / sinograms.ray_step)
        });
        let (tilts, reach): (Vec<_>, _) = (tilts.collect(), (RADIUS / VOXEL) as i32);
        let line = || (-reach..=reach).map(|step| f64::from(step) * VOXEL);
        let disc =
            line().flat_map(|z| line().map(move |x| (x, z))).filter(|(x, z)| x * x + z * z < RADIUS * RADIUS);
        let (mut powers, mut voxels) = ([0.0_f32; LANES], 0.0);
        for (x, z) in disc {
            let mut sums = [0.0_f32; LANES];
            for (((sin, cos), middle), rays) in tilts.iter().zip(sinograms.rays.chunks(BINS)) {
                let at = middle + x * cos + z * sin;
                if (0.0..(BINS - 1) as f64).contains(&at) {
                    let (ray, past) = (at as usize, (at - (at as usize) as f64) as f32);
                    let (Lanes(first), Lanes(second)) = (&rays[ray], &rays[ray + 1]);
                    (0..LANES)
                        .for_each(|lane| sums[lane] += first[lane] + past * (second[lane] - first[lane]));
                }
            }
            powers.iter_mut().zip(sums).for_each(|(power, sum)| *power += (sum * sum) * (sum * sum));
            voxels += 1.0;
        }
        let scale = voxels * (tilts.len() as f64).powi(4);
        DVector::from_iterator(LANES, powers.map(|power| f64::from(power) / scale))
    }
}

/// How many uncorrelated slices would show as much: the participation ratio of their covariance.
fn independent_slices(sinograms: &Sinograms) -> f64 {
    let values = DMatrix::from_column_slice(
        LANES,
        sinograms.rays.len(),
        bytemuck::cast_slice::<_, f32>(&sinograms.rays),
    );
    let covariance = (&values * values.transpose()).cast::<f64>();
    covariance.trace().powi(2) / covariance.norm_squared()
}

/// With 0 outside the tilts.
fn filled(mut sinograms: Sinograms) -> Sinograms {
    sinograms
        .rays
        .iter_mut()
        .flat_map(|ray| &mut ray.0)
        .for_each(|value| *value = if value.is_nan() { 0.0 } else { *value });
    sinograms
}

/// The rays of one tilt, each less the mean of those around it.
fn narrow(rays: &[Lanes]) -> impl Iterator<Item = Lanes> {
    (0..rays.len()).map(|ray| {
        let around = &rays[ray.saturating_sub(NARROW_RAYS / 2)..rays.len().min(ray + NARROW_RAYS / 2 + 1)];
        let mean = |lane: usize| around.iter().map(|other| other.0[lane]).sum::<f32>() / around.len() as f32;
        Lanes(std::array::from_fn(|lane| rays[ray].0[lane] - mean(lane)))
    })
}

/// The mean of `values`, in its standard errors.
fn t_statistic(values: &DVector<f64>) -> f64 {
    values.mean() / (values.variance() / values.len() as f64).sqrt()
}
