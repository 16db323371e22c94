//! Tilts that are half a turn apart mirror each other about the axis, whatever lies outside the frame.

use super::Axis;
use super::overview::{BINS, Overview};

/// Two tilts are opposite if they are within this many degrees of half a turn apart.
const MOST_GAP: f64 = 4.0;
/// The correlation that shows two tilts to be mirror images.
const LEAST_CORRELATION: f64 = 0.7;
/// It must exceed that about the given axis by this much.
const CLEAR_GAIN: f64 = 0.3;

/// A rough estimate of the axis, if opposite tilts of `detail` clearly contradict the `given` shift.
pub fn better_axis(detail: &Overview, given: Axis) -> Option<Axis> {
    let angles = &detail.angles;
    let gap = |&[first, second]: &[usize; 2]| (angles[second] - angles[first] - 180.0).abs();
    let pairs = (0..angles.len()).flat_map(|second| (0..second).map(move |first| [first, second]));
    let pair = pairs.min_by(|a, b| gap(a).total_cmp(&gap(b))).filter(|pair| gap(pair) <= MOST_GAP)?;
    let sinograms =
        detail.with_tilts(pair.map(|tilt| detail.tilts[tilt].clone()).into()).sinograms(given.degrees);
    let (first, second) = sinograms.rays.split_at(BINS);
    // Rays whose numbers add up to `sum` are mirror images about an axis at half of that.
    let correlation = |sum: usize| {
        let rays =
            (sum.saturating_sub(BINS - 1)..BINS.min(sum + 1)).map(|ray| (first[ray].0, second[sum - ray].0));
        let values = rays.flat_map(|(a, b)| a.into_iter().zip(b)).filter(|(a, b)| (a * b).is_finite());
        let [ab, aa, bb] = values.fold([0.0; 3], |[ab, aa, bb], (a, b)| [ab + a * b, aa + a * a, bb + b * b]);
        f64::from(ab / (aa * bb).sqrt().max(f32::MIN_POSITIVE))
    };
    let shift = |sum: usize| (sum as f64 - (BINS - 1) as f64) / 2.0 * sinograms.ray_step;
    // The tilts must share half of their width.
    let scored: Vec<_> = (BINS / 2..3 * BINS / 2).map(|sum| (correlation(sum), shift(sum))).collect();
    let (best, shift) = *scored.iter().max_by(|a, b| a.0.total_cmp(&b.0))?;
    let near_given =
        scored.iter().filter(|(_, shift)| (shift - given.shift).abs() <= sinograms.ray_step / 2.0);
    let own = near_given.map(|&(correlation, _)| correlation).reduce(f64::max)?;
    (best > LEAST_CORRELATION.max(own + CLEAR_GAIN)).then_some(Axis { shift, ..given })
}
