//! The direction of the axis of a specimen that fills the frame, from the parallax of small patches.
//!
//! From one tilt to another, detail moves across the axis by an amount that depends on its place and depth, and not at
//! all along the axis: the epipolar lines are parallel. If the assumed axis is off by an angle δ, a patch that moves by
//! p across it also moves by p tan δ along it. That slope is fitted to all patches of many pairs of tilts.

use nalgebra::DMatrix;
use rayon::prelude::*;

use super::overview::Overview;
use super::patches::{self, Parallax, StereoPair};

const MOST_PAIRS: usize = 32;
/// The scatter of the patches gives a standard error only if this many of them carry weight.
const LEAST_PATCHES: f64 = 8.0;
/// A direction is wrong if it is off by this many standard errors,
const SIGNIFICANT: f64 = 4.0;
/// and by this many degrees.
const LEAST_ERROR: f64 = 1.5;
/// Noise makes each correction fall short, so it is repeated this often.
const CORRECTIONS: usize = 4;

/// What must be added to a direction, in degrees.
struct Correction {
    degrees: f64,
    standard_error: f64,
}

/// The direction of the axis in degrees, if the band-passed tilts clearly contradict the `given` one.
pub fn other_direction(detail: &Overview, given: f64) -> Option<f64> {
    let first =
        correction(detail, given).filter(|own| own.degrees.abs() > SIGNIFICANT * own.standard_error)?;
    Some(refined(detail, given + first.degrees)).filter(|found| (found - given).abs() > LEAST_ERROR)
}

/// The direction that the patches ask for, from a `rough` one.
pub fn refined(detail: &Overview, rough: f64) -> f64 {
    (0..CORRECTIONS)
        .fold(rough, |degrees, _| degrees + correction(detail, degrees).map_or(0.0, |own| own.degrees))
}

/// `None` if too few patches move.
///
/// A patch of a filament may be found further along that filament, which least squares would take for a slope. So the
/// fit has an instrumental variable: the patch's parallax in nearby pairs, whose noise is their own.
fn correction(detail: &Overview, degrees: f64) -> Option<Correction> {
    let pairs = pairs(&detail.angles);
    let centres = patches::centres(detail.grid.upright_size(degrees));
    let parallaxes = |&tilts: &[usize; 2]| {
        let pair = StereoPair::new(detail, tilts, degrees);
        less_mean(centres.iter().map(|&centre| pair.parallax(centre).unwrap_or_default()).collect())
    };
    let found: Vec<Vec<Parallax>> = pairs.par_iter().map(parallaxes).collect();
    let nearby: Vec<Vec<usize>> = (0..pairs.len()).map(|own| independent_neighbours(&pairs, own)).collect();
    let table = |part: fn(&Parallax) -> f64| {
        DMatrix::from_fn(pairs.len(), centres.len(), |pair, patch| {
            let instrument: f64 = nearby[pair].iter().map(|&other| found[other][patch].across).sum();
            instrument * found[pair][patch].weight * part(&found[pair][patch])
        })
    };
    let (across, along) = (table(|own| own.across), table(|own| own.along));
    let slope = along.sum() / across.sum();
    // Errors are shared by a place, which shows the same matter in many pairs, and by a pair, which may be misaligned.
    let residuals = along - &across * slope;
    let standard_error = residuals.row_sum().norm().max(residuals.column_sum().norm()) / across.sum();
    (across.sum() > LEAST_PATCHES.sqrt() * across.row_sum().norm()).then(|| Correction {
        degrees: slope.atan().to_degrees(),
        standard_error: standard_error.to_degrees(),
    })
}

/// The nearest of `pairs` before pair `own`, and the nearest after it, that share no tilt with it.
fn independent_neighbours(pairs: &[[usize; 2]], own: usize) -> Vec<usize> {
    let is_independent = |&other: &usize| pairs[other].iter().all(|tilt| !pairs[own].contains(tilt));
    (0..own).rfind(is_independent).into_iter().chain((own..pairs.len()).find(is_independent)).collect()
}

/// Pairs of tilts, spread over the rising `angles`.
fn pairs(angles: &[f64]) -> Vec<[usize; 2]> {
    let with_partner =
        |first: usize| Some([first, patches::partner(angles, first, first + 1..angles.len())?]);
    let all: Vec<_> = (0..angles.len()).filter_map(with_partner).collect();
    let count = all.len().min(MOST_PAIRS);
    (0..count).map(|pair| all[pair * all.len() / count]).collect()
}

/// Without what all patches share, which an error of the alignment would give too.
fn less_mean(patches: Vec<Parallax>) -> Vec<Parallax> {
    let total = patches.iter().map(|own| own.weight).sum::<f64>().max(f64::MIN_POSITIVE);
    let mean =
        |part: fn(&Parallax) -> f64| patches.iter().map(|own| own.weight * part(own)).sum::<f64>() / total;
    let (across, along) = (mean(|own| own.across), mean(|own| own.along));
    let centred = |own: Parallax| match own.weight > 0.0 {
        true => Parallax { across: own.across - across, along: own.along - along, ..own },
        false => own,
    };
    patches.into_iter().map(centred).collect()
}
