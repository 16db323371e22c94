//! The direction of the axis of a specimen that fills the frame, from the parallax of small patches.
//!
//! From one tilt to another, detail moves across the axis by an amount that depends on its place and depth, and not at
//! all along the axis: the epipolar lines are parallel. If the assumed axis is off by an angle δ, a patch that moves by
//! p across it also moves by p tan δ along it. That slope is fitted to all patches of many pairs of tilts.

use nalgebra::{DMatrix, Vector2};
use rayon::prelude::*;

use super::overview::Overview;
use super::pair::{Difference, Pair};

/// The degrees between the two tilts of a pair. More gives more parallax, but a thick specimen then looks different.
const BASELINE: f64 = 6.0;
const MOST_BASELINE: f64 = 15.0;
const MOST_PAIRS: usize = 32;
/// The side of a patch, in bins.
const PATCH: usize = 8;
/// The band-pass spoils this many bins along the frame's edge.
const MARGIN: usize = 2;
/// Patches are sought as far as they move at a depth of this share of the frame.
const MOST_DEPTH: f64 = 0.35;
/// Tilts are stretched to undo a slab's foreshortening, but for no smaller cosine than this.
const LEAST_COSINE: f64 = 0.35;
/// A patch is found if it correlates by this much.
const LEAST_CORRELATION: f64 = 0.4;
/// No match is trusted beyond this mean squared difference. The tilts have a variance of 1.
const LEAST_MISFIT: f64 = 0.03;
/// The scatter of the patches gives a standard error only if this many of them carry weight.
const LEAST_PATCHES: f64 = 8.0;
/// A direction is wrong if it is off by this many standard errors,
const SIGNIFICANT: f64 = 4.0;
/// and by this many degrees.
const LEAST_ERROR: f64 = 1.5;
/// Noise makes each correction fall short, so it is repeated this often.
const CORRECTIONS: usize = 4;

/// How one patch moves between two tilts, in bins.
#[derive(Clone, Copy, Default)]
struct Parallax {
    across: f64,
    along: f64,
    /// The inverse variance of `along`, up to a common factor; 0 for a patch that was not found.
    weight: f64,
}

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
    let found: Vec<Vec<Parallax>> =
        pairs.par_iter().map(|&pair| less_mean(parallaxes(detail, pair, degrees))).collect();
    let patches = found.first()?.len();
    let nearby: Vec<Vec<usize>> = (0..pairs.len()).map(|own| independent_neighbours(&pairs, own)).collect();
    let table = |part: fn(&Parallax) -> f64| {
        DMatrix::from_fn(pairs.len(), patches, |pair, patch| {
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

/// Tilts that are about [`BASELINE`] apart, spread over the rising `angles`.
fn pairs(angles: &[f64]) -> Vec<[usize; 2]> {
    let with_partner = |first: usize| {
        let gap = |second: usize| angles[second] - angles[first];
        let later =
            (first + 1..angles.len()).filter(|&second| gap(second) > 0.0 && gap(second) <= MOST_BASELINE);
        Some([first, later.min_by(|&a, &b| (gap(a) - BASELINE).abs().total_cmp(&(gap(b) - BASELINE).abs()))?])
    };
    let all: Vec<_> = (0..angles.len()).filter_map(with_partner).collect();
    let count = all.len().min(MOST_PAIRS);
    (0..count).map(|pair| all[pair * all.len() / count]).collect()
}

/// Of each patch, between two `tilts`, about an axis in the direction of `degrees`.
fn parallaxes(detail: &Overview, tilts: [usize; 2], degrees: f64) -> Vec<Parallax> {
    let angles = tilts.map(|tilt| detail.angles[tilt].to_radians());
    let cosines = angles.map(|angle| angle.cos().abs().max(LEAST_COSINE));
    let scales = cosines.map(|cosine| cosine / cosines[0].max(cosines[1]));
    let size = detail.grid.upright_size(degrees);
    let [first, second] =
        [0, 1].map(|own| detail.grid.upright(&detail.tilts[tilts[own]], degrees, scales[own]));
    let depth = MOST_DEPTH * detail.grid.side() / detail.grid.bin;
    let reach = (depth * (angles[1] - angles[0]) / cosines[0].min(cosines[1])).ceil() as isize;
    let spans = |side: usize| {
        let end = side.saturating_sub(MARGIN);
        (0..side).step_by(PATCH).map(move |start| [start.max(MARGIN), end.min(start + PATCH)])
    };
    let parallax = |window: [[usize; 2]; 2]| {
        let (shift, weight) = track(&Pair { size, window, first: &first, second: &second }, reach)?;
        let centre = ((window[0][0] + window[0][1]) as f64 - size[0] as f64) / 2.0;
        Some(Parallax { across: (centre + shift.x) * scales[1] - centre * scales[0], along: shift.y, weight })
    };
    let windows = spans(size[1]).flat_map(|rows| spans(size[0]).map(move |columns| [columns, rows]));
    windows.map(|window| parallax(window).unwrap_or_default()).collect()
}

/// The shift of a patch, which is sought up to `reach` bins along its rows, and the weight of that shift's y.
fn track(patch: &Pair, reach: isize) -> Option<(Vector2<f64>, f64)> {
    let scored = (-reach..=reach).filter_map(|x| Some((patch.correlation([x, 0])?, x)));
    let (_, x) = scored.filter(|(score, _)| *score > LEAST_CORRELATION).max_by(|a, b| a.0.total_cmp(&b.0))?;
    let Difference { shift, squares, slope, curvature } = patch.difference(Vector2::new(x as f64, 0.0));
    let inverse = curvature.try_inverse()?;
    let rest = -inverse * slope;
    // An oblique edge fits as well further along itself, and so gets little weight.
    let weight = (inverse.m22 * (squares + slope.dot(&rest) + LEAST_MISFIT)).recip();
    // The error of an x that was fitted together with y would correlate with that of y, and pass for a slope.
    let rest_x = (-slope.x / curvature.m11).clamp(-0.5, 0.5);
    (weight > 0.0).then(|| (shift + Vector2::new(rest_x, rest.y), weight))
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
