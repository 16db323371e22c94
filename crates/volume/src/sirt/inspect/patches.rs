//! Finds a small patch of one tilt in another that is a few degrees away.

use nalgebra::Vector2;

use super::overview::{Overview, centred};
use super::pair::{Difference, Pair};

/// The degrees between the two tilts of a pair. More gives more parallax, but a thick specimen then looks different.
const BASELINE: f64 = 6.0;
const MOST_BASELINE: f64 = 15.0;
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

/// Two band-passed tilts, with the assumed axis along y. The more oblique one is stretched, so that a slab looks the
/// same in both.
pub struct StereoPair {
    size: [usize; 2],
    tilts: [Vec<f32>; 2],
    /// The bins from one column to the next, in each.
    scales: [f64; 2],
    /// The most columns by which a patch can move.
    reach: isize,
}

/// How one patch moves from the first tilt to the second, in bins.
#[derive(Clone, Copy, Default)]
pub struct Parallax {
    pub across: f64,
    pub along: f64,
    /// The inverse variance of `along`, up to a common factor; 0 for a patch that was not found.
    pub weight: f64,
}

/// Of `others`, the tilt whose angle is nearest to [`BASELINE`] from that of `tilt`, if any is fit to pair with it.
pub fn partner(angles: &[f64], tilt: usize, others: impl Iterator<Item = usize>) -> Option<usize> {
    let gap = |other: usize| (angles[other] - angles[tilt]).abs();
    let near = others.filter(|&other| gap(other) > 0.0 && gap(other) <= MOST_BASELINE);
    near.min_by(|&a, &b| (gap(a) - BASELINE).abs().total_cmp(&(gap(b) - BASELINE).abs()))
}

/// The centres of patches that tile an upright tilt of `size`, in bins from its middle.
pub fn centres(size: [usize; 2]) -> Vec<[f64; 2]> {
    let line = |side: usize| {
        let count = side.div_ceil(PATCH);
        (0..count).map(move |patch| centred(patch, count) * PATCH as f64)
    };
    line(size[1]).flat_map(|along| line(size[0]).map(move |across| [across, along])).collect()
}

impl StereoPair {
    /// Of two `tilts` of `detail`, about an axis in the direction of `degrees`.
    pub fn new(detail: &Overview, tilts: [usize; 2], degrees: f64) -> Self {
        let (grid, angles) = (&detail.grid, tilts.map(|tilt| detail.angles[tilt].to_radians()));
        let cosines = angles.map(|angle| angle.cos().abs().max(LEAST_COSINE));
        let scales = cosines.map(|cosine| cosine / cosines[0].max(cosines[1]));
        let depth = MOST_DEPTH * grid.side() / grid.bin;
        Self {
            size: grid.upright_size(degrees),
            tilts: [0, 1].map(|own| grid.upright(&detail.tilts[tilts[own]], degrees, scales[own])),
            scales,
            reach: (depth * (angles[1] - angles[0]).abs() / cosines[0].min(cosines[1])).ceil() as isize,
        }
    }

    /// Of the patch around a place in the first tilt, in bins from its middle; `None` if it is not found.
    pub fn parallax(&self, [across, along]: [f64; 2]) -> Option<Parallax> {
        let place = [across / self.scales[0], along];
        let window = [0, 1].map(|axis| {
            let start = (place[axis] + (self.size[axis] as f64 - PATCH as f64) / 2.0).round();
            [
                MARGIN.max(start as usize),
                self.size[axis].saturating_sub(MARGIN).min((start + PATCH as f64) as usize),
            ]
        });
        let patch = Pair { size: self.size, window, first: &self.tilts[0], second: &self.tilts[1] };
        let (shift, weight) = find(&patch, self.reach)?;
        Some(Parallax { across: (place[0] + shift.x) * self.scales[1] - across, along: shift.y, weight })
    }
}

/// The shift of a patch, which is sought up to `reach` bins along its rows, and the weight of that shift's y.
fn find(patch: &Pair, reach: isize) -> Option<(Vector2<f64>, f64)> {
    let scored = (-reach..=reach).filter_map(|x| Some((patch.correlation([x, 0])?, x)));
    let (_, x) = scored.filter(|(score, _)| *score > LEAST_CORRELATION).max_by(|a, b| a.0.total_cmp(&b.0))?;
    let difference = patch.difference(Vector2::new(x as f64, 0.0));
    let (rest, inverse) = difference.minimum()?;
    let Difference { shift, squares, gradient, hessian } = difference;
    // An oblique edge fits as well further along itself, and so gets little weight.
    let weight = (inverse.m22 * (squares + gradient.dot(&rest) + LEAST_MISFIT)).recip();
    // The error of an x that was fitted together with y would correlate with that of y, and pass for a slope.
    let rest_x = (-gradient.x / hessian.m11).clamp(-0.5, 0.5);
    (weight > 0.0).then(|| (shift + Vector2::new(rest_x, rest.y), weight))
}
