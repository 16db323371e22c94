//! The shift of the axis of a specimen that fills the frame, from patches that are tracked through the series.
//!
//! A feature falls on x cos θ + z sin θ + s, where s is the shift. Most of s only moves the volume along x, and does no
//! harm. The rest bends every track alike, which blurs the volume, and shows only over a wide range of angles.

use nalgebra::{DVector, Matrix3, Vector3};
use rayon::prelude::*;

use super::overview::Overview;
use super::patches::{self, StereoPair};

/// The scatter of the tracks gives a standard error only if this many of them carry weight.
const LEAST_TRACKS: f64 = 16.0;
/// A shift is wrong if it is off by this many standard errors,
const SIGNIFICANT: f64 = 4.0;
/// and by this share of the frame.
const LEAST_TOLERANCE: f64 = 0.015;

/// One patch's places across the axis in bins, each with its angle in radians.
type Track = Vec<[f64; 2]>;

/// The shift that the tracks show, in pixels.
#[derive(Clone, Copy)]
pub struct Estimate {
    pub shift: f64,
    /// How far the true shift may be from it. That is little for a thin specimen, whose features stay apart.
    tolerance: f64,
}

impl Estimate {
    /// Of band-passed tilts, about an axis in the direction of `degrees`; `None` if too few patches can be followed.
    pub fn of(detail: &Overview, degrees: f64) -> Option<Self> {
        let (shifts, weights): (Vec<f64>, Vec<f64>) = tracks(detail, degrees).iter().filter_map(fit).unzip();
        let (shifts, weights) = (DVector::from_vec(shifts) * detail.grid.bin, DVector::from_vec(weights));
        let shift = shifts.dot(&weights) / weights.sum();
        let standard_error = shifts.add_scalar(-shift).component_mul(&weights).norm() / weights.sum();
        let tolerance = (SIGNIFICANT * standard_error).max(LEAST_TOLERANCE * detail.grid.side());
        (weights.sum() > LEAST_TRACKS.sqrt() * weights.norm()).then_some(Self { shift, tolerance })
    }

    pub fn contradicts(&self, shift: f64) -> bool {
        (shift - self.shift).abs() > self.tolerance
    }
}

/// From the middle of the series to both of its ends, as far as each patch is found.
fn tracks(detail: &Overview, degrees: f64) -> Vec<Track> {
    let (angles, middle) = (&detail.angles, detail.angles.len() / 2);
    let down = std::iter::successors(Some(middle), |&tilt| patches::partner(angles, tilt, 0..tilt));
    let up =
        std::iter::successors(Some(middle), |&tilt| patches::partner(angles, tilt, tilt + 1..angles.len()));
    let chains = [down.collect::<Vec<_>>(), up.collect()].map(|chain| {
        let step = |tilts: &[usize]| {
            (StereoPair::new(detail, [tilts[0], tilts[1]], degrees), angles[tilts[1]].to_radians())
        };
        chain.par_windows(2).map(step).collect::<Vec<_>>()
    });
    let track = |[start, along]: [f64; 2]| {
        let follow = |chain: &Vec<(StereoPair, f64)>| -> Track {
            let step = |across: &mut f64, (pair, angle): &(StereoPair, f64)| {
                *across += pair.parallax([*across, along])?.across;
                Some([*across, *angle])
            };
            chain.iter().scan(start, step).collect()
        };
        chains.iter().flat_map(follow).chain([[start, angles[middle].to_radians()]]).collect()
    };
    patches::centres(detail.grid.upright_size(degrees)).into_par_iter().map(track).collect()
}

/// The shift that fits a track best, in bins, and its weight.
fn fit(track: &Track) -> Option<(f64, f64)> {
    let terms = |angle: f64| Vector3::new(angle.cos(), angle.sin(), 1.0);
    let normal: Matrix3<f64> = track.iter().map(|&[_, angle]| terms(angle) * terms(angle).transpose()).sum();
    let sums: Vector3<f64> = track.iter().map(|&[across, angle]| terms(angle) * across).sum();
    let covariance = normal.try_inverse().filter(|inverse| track.len() > 3 && inverse.m33 > 0.0)?;
    Some(((covariance * sums).z, covariance.m33.recip()))
}
