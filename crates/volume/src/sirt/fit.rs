//! How well a volume explains its tilts.

use tiepoint_core::{Error, RefusalKind, Result};

use super::inspect::Axis;
use super::sinogram::Moments;

/// A misfit above this share of the tilts' contrast is worth a warning.
const HIGH: f64 = 0.1;
/// The residual of an empty volume is 1.
const NOTHING_EXPLAINED: f64 = 0.99999;
/// A residual that the last iteration lowered by this share has not settled.
const STILL_FALLING: f64 = 0.01;

/// How well a tomogram explains its tilts.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct TomogramFit {
    /// |projections of the volume − tilts| / |tilts|, once the background is taken off.
    pub residual: f64,
    /// The residual at the start and after each iteration.
    pub residuals: Vec<f64>,
    /// The value that was taken for no specimen; the mean, if each tilt has its own.
    pub background: f64,
    /// The direction of the tilt axis that was used, as in [`SirtOptions::axis`](super::SirtOptions::axis).
    pub axis: f64,
    /// Its pixels from the middle of the tilts.
    pub axis_shift: f64,
    /// Whether those were found in the tilts, in place of the given ones.
    pub axis_corrected: bool,
    /// What the user should know.
    pub warnings: Vec<String>,
}

/// The sums of one or more groups of slices.
#[derive(Clone)]
pub(super) struct Sums {
    pub measured: Moments,
    /// Of the squared misfits, at the start and after each iteration.
    pub misfits: Vec<f64>,
}

impl Sums {
    pub fn add(&mut self, other: &Self) {
        self.measured = self.measured.and(other.measured);
        self.misfits.iter_mut().zip(&other.misfits).for_each(|(sum, misfit)| *sum += misfit);
    }

    /// `axes` are the given one and the one that was used.
    pub fn judge(
        &self,
        background: f64,
        [given, used]: [Axis; 2],
        mut warnings: Vec<String>,
    ) -> Result<TomogramFit> {
        let Moments { count, sum, squares } = self.measured;
        if squares == 0.0 {
            let reason = "the tilts show nothing: every pixel equals the background";
            return Err(RefusalKind::TooFewFeatures.error(reason));
        }
        let residuals: Vec<_> = self.misfits.iter().map(|misfit| (misfit / squares).sqrt()).collect();
        let residual = residuals[residuals.len() - 1];
        if !residual.is_finite() {
            return Err(Error::InvalidInput(
                "the tilts hold values too large to sum; scale them down".into(),
            ));
        }
        if residuals.len() > 1 && residuals.iter().all(|&residual| residual > NOTHING_EXPLAINED) {
            return Err(RefusalKind::InconsistentInput.error(
                "the volume explains nothing of the tilts, which lie below the background; check --background, or use \
                 --bright-field or --allow-negative",
            ));
        }
        // An even level is easy to explain, and would hide a misfit of the detail.
        let unexplained = residual * (squares / (squares - sum * sum / count).max(0.0)).sqrt();
        if let [.., before, _] = residuals[..]
            && unexplained > HIGH
        {
            let advice = match residual < before * (1.0 - STILL_FALLING) {
                true => "it is still falling, so try more --iterations; if it stays high, the",
                false => "the",
            };
            warnings.push(format!(
                "the residual is high ({residual:.3}, or {:.0}% of the tilts' contrast); {advice} likely cause is \
                 noise or a specimen that reaches outside the volume, else a slight error of the alignment or the --axis",
                (100.0 * unexplained).min(100.0)
            ));
        }
        let (axis, axis_shift, axis_corrected) = (used.degrees, used.shift, used != given);
        Ok(TomogramFit { residual, residuals, background, axis, axis_shift, axis_corrected, warnings })
    }
}
