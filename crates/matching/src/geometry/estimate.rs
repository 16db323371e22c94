//! One kind of model from start to end: search, refit, lens term and the threshold that the noise calls for.

use fearless_simd::Level;
use nalgebra::Matrix3;
use tiepoint_core::quantile;
use tiepoint_solve::ransac;

use super::field::{Field, HeldOut};
use super::fit::Fit;
use super::refine::Refit;
use super::search::Search;
use super::{Frame, Match, Model, ModelKind, spread};

/// Fits that only settle the kind and the lens look at this many matches.
const TRIAL_MATCHES: usize = 256;
/// Thresholds, in those of the search, through which a lens term is let grow from the middle outwards.
const LENS_THRESHOLDS: [f64; 2] = [6.0, 1.5];
/// A lens term must raise the weighed support by this share,
const MIN_LENS_GAIN_SHARE: f64 = 0.02;
/// and by this many matches.
const MIN_LENS_GAIN_MATCHES: f64 = 6.0;

/// In pixels of an image of up to `SHARP_DIAGONAL`: a threshold for the search, and bounds on the final one.
struct Thresholds {
    search: f64,
    least: f64,
    most: f64,
    /// The final threshold, in medians of the inliers' distances.
    medians: f64,
}

/// Larger images are softer, and fit a simple camera less well: `search` and `most` grow with their size.
const SHARP_DIAGONAL: f64 = 3000.0;

impl Thresholds {
    fn of(kind: ModelKind) -> Self {
        if kind.is_planar() {
            Self { search: 2.0, least: 0.9, most: 1.7, medians: 4.0 }
        } else {
            Self { search: 1.0, least: 0.6, most: 1.5, medians: 6.0 }
        }
    }
}

/// A model, and how far from it its inliers lie.
#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    pub fit: Fit,
    pub threshold: f64,
}

/// Matches, best first, to find a model for.
#[derive(Clone, Copy)]
pub struct Problem<'a> {
    pub simd: Level,
    pub frame: &'a Frame,
    pub matches: &'a [Match],
    pub seed: u64,
}

impl Problem<'_> {
    /// A pixel, or more in a large image.
    fn coarse_pixel(&self) -> f64 {
        let diagonal = self.frame.size(0).norm().min(self.frame.size(1).norm());
        self.frame.pixel.max(diagonal / SHARP_DIAGONAL)
    }

    pub(super) fn search_threshold(&self, kind: ModelKind) -> f64 {
        Thresholds::of(kind).search * self.coarse_pixel()
    }

    pub(super) fn options(&self) -> ransac::Options {
        ransac::Options { seed: self.seed, ..Default::default() }
    }

    pub(super) fn search(&self, kind: ModelKind) -> Search<'_> {
        Search::new(self.simd, self.frame, self.matches, kind, self.search_threshold(kind))
    }

    pub(super) fn refit(&self, threshold: f64, lens: bool) -> Refit<'_> {
        Refit { simd: self.simd, frame: self.frame, matches: self.matches, threshold, lens }
    }

    pub(super) fn misfits(&self, fit: &Fit) -> impl Iterator<Item = f64> + use<> {
        fit.misfits(self.simd, self.matches).into_iter()
    }

    pub(super) fn median_distance(&self, fit: &Fit) -> f64 {
        quantile(self.misfits(fit), 0.5).unwrap_or(0.0).sqrt()
    }

    /// Those of `items`, one for each match, whose matches `estimate` admits.
    pub fn inliers<T: Copy>(&self, estimate: &Estimate, items: &[T]) -> Vec<T> {
        let admitted =
            self.misfits(&estimate.fit).zip(items).filter(|(misfit, _)| *misfit < estimate.threshold.powi(2));
        admitted.map(|(_, item)| *item).collect()
    }

    /// The matches within the search's threshold, each counted less the further off it is.
    pub(super) fn support(&self, fit: &Fit) -> f64 {
        let limit = self.search_threshold(fit.kind).powi(2);
        self.misfits(fit).map(|misfit| (1.0 - misfit / limit).max(0.0)).sum()
    }

    /// Refits what a search found, with a lens term if that raises the support.
    pub(super) fn polish(&self, found: Fit) -> Fit {
        let matches: Vec<Match> = spread(self.matches, TRIAL_MATCHES).collect();
        let (trial, threshold) = (Problem { matches: &matches, ..*self }, self.search_threshold(found.kind));
        let plain = trial.refit(threshold, false).converge(found, 2);
        if !matches!(found.kind, ModelKind::Homography | ModelKind::Fundamental) {
            return plain;
        }
        let grow = |fit, width: &f64| trial.refit(width * threshold, true).converge(fit, 8);
        let with_lens = LENS_THRESHOLDS.iter().fold(plain, grow);
        let before = self.support(&plain);
        if self.support(&with_lens) - before > (MIN_LENS_GAIN_SHARE * before).max(MIN_LENS_GAIN_MATCHES) {
            with_lens
        } else {
            plain
        }
    }

    /// Refits to all matches, and takes the threshold from their scatter.
    pub(super) fn settle(&self, fit: Fit) -> Estimate {
        let search = self.search_threshold(fit.kind);
        let fit = self.refit(search, fit.has_lens()).converge(fit, 3);
        let Thresholds { least, most, medians, .. } = Thresholds::of(fit.kind);
        let near = self.misfits(&fit).filter(|&misfit| misfit < 4.0 * search * search);
        let median = quantile(near, 0.5).unwrap_or(0.0).sqrt();
        Estimate {
            fit,
            threshold: (medians * median).clamp(least * self.frame.pixel, most * self.coarse_pixel()),
        }
    }

    /// Refits `estimate` to matches that are all taken to be right.
    pub fn improve(&self, estimate: &Estimate) -> Estimate {
        let fit = self.refit(estimate.threshold, estimate.fit.has_lens()).converge(estimate.fit, 2);
        Estimate { fit, ..*estimate }
    }

    /// Plain least squares for a translation or an affine model: one step, with a threshold wider than the images.
    pub(super) fn linear_fit(&self, kind: ModelKind) -> Option<Fit> {
        self.refit(1e3, false).step_from(&Fit::plain(kind, Matrix3::identity()))
    }

    /// A local model of matches that are all taken to be right.
    pub fn field(&self) -> (Field, HeldOut) {
        let affine =
            self.linear_fit(ModelKind::Affine).unwrap_or(Fit::plain(ModelKind::Affine, Matrix3::identity()));
        let missed = self.median_distance(&affine);
        let homography =
            self.refit(10.0 * missed, false).converge(Fit { kind: ModelKind::Homography, ..affine }, 4);
        // An affine model is the safer one beyond the matches, so a homography must do clearly better.
        let base = if self.median_distance(&homography) < 0.5 * missed { homography } else { affine };
        Field::fit(*self.frame, base, self.matches)
    }

    /// The model in pixels, with the best plain fit to the matches beside it if it has a lens term.
    pub fn model(&self, estimate: &Estimate) -> Model {
        let mut plain = Fit::plain(estimate.fit.kind, estimate.fit.matrix);
        if estimate.fit.has_lens() {
            let matches: Vec<Match> = spread(self.matches, TRIAL_MATCHES).collect();
            let trial = Problem { matches: &matches, ..*self };
            for _ in 0..2 {
                let median = trial.median_distance(&plain);
                plain = trial.refit(estimate.threshold.max(6.0 * median), false).converge(plain, 3);
            }
        }
        self.frame.model(&estimate.fit, &plain)
    }
}
