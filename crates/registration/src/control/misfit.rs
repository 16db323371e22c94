//! Whether the control points that are left fit well enough to be trusted.
//!
//! A few points have too little redundancy to show a blunder by their own scatter. Their misfit is therefore also held
//! against the accuracy of a survey point: this is the global test of an adjustment.

use tiepoint_core::{RefusalKind, Result};
use tiepoint_geometry::Similarity;

use super::scale::ScaleRange;
use super::{ControlOptions, ENOUGH_POINTS, GROSS_MISFIT, Pair};

/// The standard deviation of a coordinate in metres, unless one is given. RTK GNSS achieves it.
const USUAL_ACCURACY: f64 = 0.02;
/// The root of a chi-squared variable is above that of its degrees of freedom by this much in about 0.3% of cases.
const CHI_MARGIN: f64 = 2.0;
/// A scale is significantly outside its range at this many standard deviations.
const SIGNIFICANT: f64 = 3.0;

pub struct Misfit<'a> {
    options: &'a ControlOptions,
    scales: ScaleRange,
    /// The standard deviation of a coordinate, in the map's unit.
    accuracy: f64,
}

impl<'a> Misfit<'a> {
    /// `noise` is that of the scans, in their unit.
    pub fn new(options: &'a ControlOptions, scales: ScaleRange, noise: f64) -> Self {
        // Where no unit is stated, the larger of the scans' and the map's is taken to be the metre.
        let metre = options.map_unit.map_or(scales.expected.max(1.0), f64::recip);
        let accuracy = options.accuracy.unwrap_or(USUAL_ACCURACY * metre).max(noise * scales.expected);
        Self { options, scales, accuracy }
    }

    /// Fails if `pairs`, which have this `spread`, fit well at a scale outside the range, and not within it.
    pub fn require_scale(&self, pairs: &[Pair], spread: f64) -> Result<()> {
        let (bounded, free) = (self.scales.fit(pairs), Similarity::fit(pairs, None, self.options.levelled));
        let targets = count_targets(pairs);
        let deviation = self.accuracy.max(free.rmse(pairs) * (targets as f64 / self.freedom(targets)).sqrt());
        let excess = ((bounded.rmse(pairs).powi(2) - free.rmse(pairs).powi(2)) * targets as f64).sqrt();
        let is_gross = |fit: &Similarity| fit.rmse(pairs) > GROSS_MISFIT * spread;
        if !is_gross(&free) && (is_gross(&bounded) || excess > SIGNIFICANT * deviation) {
            return Err(self.scales.refusal(free.scale, targets));
        }
        Ok(())
    }

    /// Fails if `pairs` miss by more than their accuracy explains, where that is given or they are few.
    pub fn require_accuracy(&self, pairs: &[Pair], names: &[&str]) -> Result<()> {
        let (targets, rmse) = (count_targets(pairs), self.scales.rmse(pairs));
        let allowed = self.accuracy * (self.freedom(targets).sqrt() + CHI_MARGIN) / (targets as f64).sqrt();
        if rmse <= allowed || targets >= ENOUGH_POINTS && self.options.accuracy.is_none() {
            return Ok(());
        }
        Err(RefusalKind::InconsistentInput.error(format!(
            "the control points miss the survey by {rmse:.3} RMS, more than an accuracy of {:.3} explains: {}; add points, or give --control-accuracy if they are rougher than that",
            self.accuracy,
            self.suspect(pairs, names)
        )))
    }

    /// The fit that was asked for. Fails if it misses by a gross share of the points' `spread`.
    pub fn trusted_fit(&self, pairs: &[Pair], names: &[&str], spread: f64) -> Result<Similarity> {
        let fit = match self.options.scale {
            Some(_) => Similarity::fit(pairs, self.options.scale, self.options.levelled),
            None => self.scales.fit(pairs),
        };
        if fit.rmse(pairs) <= GROSS_MISFIT * spread {
            return Ok(fit);
        }
        let suspect = self.suspect(pairs, names);
        Err(RefusalKind::InconsistentInput
            .error(format!("the control points miss the survey by {:.3} RMS: {suspect}", fit.rmse(pairs))))
    }

    /// Names the point to check first.
    fn suspect(&self, pairs: &[Pair], names: &[&str]) -> String {
        if pairs.len() < 3 {
            return format!("check {}", names.join(" and "));
        }
        let without = |own: usize| self.scales.rmse(&[&pairs[..own], &pairs[own + 1..]].concat());
        let worst = (0..pairs.len()).map(without).enumerate().min_by(|a, b| a.1.total_cmp(&b.1));
        format!("the rest fit best without {}, so check that first", names[worst.map_or(0, |(own, _)| own)])
    }

    /// The degrees of freedom of a fit with a scale to so many targets.
    fn freedom(&self, targets: usize) -> f64 {
        let parameters = if self.options.levelled { 5 } else { 7 };
        (3 * targets).saturating_sub(parameters).max(1) as f64
    }
}

/// Pairs with the same map coordinates are one target.
pub fn count_targets(pairs: &[Pair]) -> usize {
    (0..pairs.len()).filter(|&own| pairs[..own].iter().all(|other| other[1] != pairs[own][1])).count()
}
