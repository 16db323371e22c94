//! Dominant planes, and the simplest kind of model that explains the matches.
//!
//! Seven matches from one plane give a fundamental matrix that fits all that plane and says nothing of
//! the rest, and it may still outscore every sample that is drawn. So the best plane is always sought
//! too, and the epipole again from the matches off it (after DEGENSAC: Chum, Werner and Matas, 2005).

use std::f64::consts::{FRAC_2_PI, SQRT_2};

use nalgebra::Vector3;
use tiepoint_solve::ransac;

use super::fit::Fit;
use super::{Estimate, Match, ModelKind, Problem, spread};

/// A plane with less than this share of the fundamental matrix's inliers does not dominate.
const DOMINANT: f64 = 0.5;
/// A plane explains the matches if it leaves out no more than this share of what depth would explain.
const LEFT_OUT: f64 = 0.2;
/// Noise alone puts matches about 2.5 times as far from a plane as from a fundamental matrix, by their
/// medians. Gentle relief is what holds them off the plane past this factor,
const RELIEF_FACTOR: f64 = 4.0;
/// and past this many pixels.
const RELIEF_PIXELS: f64 = 0.5;
/// With this weighed share of the matches on a plane, no other model can do noticeably better.
const PLAINLY: f64 = 0.97;
/// A simpler planar model may have this many times the squared error,
const SIMPLER_ERROR_FACTOR: f64 = 1.1;
/// and this much more error in pixels.
const SIMPLER_ERROR_PIXELS: f64 = 0.03;

/// A model, and what its user should know of the scene's depth.
pub struct Choice {
    pub estimate: Estimate,
    /// The matches that only depth explains; 0 if chance would give as many. `None` if it was not measured.
    pub off_plane: Option<usize>,
}

impl Problem<'_> {
    /// The model of the `wanted` kind, or else of the simplest kind that explains the matches.
    pub fn choose(&self, wanted: Option<ModelKind>) -> Option<Choice> {
        if let Some(kind) = wanted.filter(|kind| kind.is_planar()) {
            let (found, _) = self.search(kind).run(&self.options())?;
            return Some(Choice { estimate: self.settle(self.polish(found)), off_plane: None });
        }
        if let Some(estimate) = wanted.is_none().then(|| self.plainly_flat()).flatten() {
            return Some(Choice { estimate, off_plane: Some(0) });
        }
        let general = self.search(ModelKind::Fundamental).run(&self.options());
        let share = general.map_or(0.0, |(_, score)| score.inliers as f64 / self.matches.len() as f64);
        let max_samples = ransac::samples_needed(DOMINANT * share, 4, &self.options());
        // The longer half comes first, since the other waits for a thread to wake.
        let (plane, general) = rayon::join(
            || {
                let found = self
                    .search(ModelKind::Homography)
                    .run(&ransac::Options { max_samples, ..self.options() });
                found.map(|(found, _)| self.polish(found))
            },
            || general.map(|(found, _)| self.polish(found)),
        );
        let Some(plane) = plane else {
            return general.map(|fit| Choice { estimate: self.settle(fit), off_plane: None });
        };
        let limit = (1.5 * self.search_threshold(plane.kind)).powi(2);
        let mut misfits = self.misfits(&plane);
        let (on, off): (Vec<Match>, Vec<Match>) =
            self.matches.iter().partition(|_| misfits.next().is_some_and(|misfit| misfit < limit));
        let general = self.heed_plane(general, &plane, on.len(), &off);
        let off_plane = self.depth_support(&general, &plane, &off);
        let relief = self.has_relief(&general, &plane, &on);
        let flat = !relief && off_plane as f64 <= LEFT_OUT * (on.len() + off_plane) as f64;
        let estimate =
            if flat && wanted.is_none() { self.simplest(self.settle(plane)) } else { self.settle(general) };
        let off_plane = if relief { on.len() + off_plane } else { off_plane };
        Some(Choice { estimate, off_plane: Some(off_plane) })
    }

    /// The simplest model, if a few samples find a plane that leaves nothing for depth or a lens to explain.
    fn plainly_flat(&self) -> Option<Estimate> {
        let (plane, _) =
            self.search(ModelKind::Homography).run(&ransac::Options { max_samples: 8, ..self.options() })?;
        let flat = self.support(&plane) > PLAINLY * self.matches.len() as f64;
        flat.then(|| self.simplest(self.settle(plane)))
    }

    /// The better of `general` and the best fundamental matrix that holds for `plane`.
    fn heed_plane(&self, general: Option<Fit>, plane: &Fit, on_plane: usize, off: &[Match]) -> Fit {
        let support = general.map_or(0.0, |fit| self.support(&fit));
        if let Some(fit) = general.filter(|_| (on_plane as f64) < DOMINANT * support) {
            return fit;
        }
        let kind = ModelKind::Fundamental;
        let ideal: Vec<Match> = off.iter().map(|seen| plane.undistort(seen)).collect();
        let options = ransac::Options { max_samples: 500, ..self.options() };
        let found = Problem { matches: &ideal, ..*self }.search(kind).around(plane.matrix).run(&options);
        // With nothing off the plane, any epipole fits.
        let matrix =
            found.map_or_else(|| Vector3::<f64>::x().cross_matrix() * plane.matrix, |(fit, _)| fit.matrix);
        let rival = Fit { kind, matrix, lens: plane.lens };
        general.filter(|_| support >= self.support(&rival)).unwrap_or(rival)
    }

    /// How many of the matches `off` the plane fit `general`; 0 unless chance clearly would give fewer.
    fn depth_support(&self, general: &Fit, plane: &Fit, off: &[Match]) -> usize {
        let threshold = self.search_threshold(general.kind);
        let off = Problem { matches: off, ..*self };
        let fitting = off.misfits(general).filter(|&misfit| misfit < threshold * threshold).count();
        // A miss of random direction lies along the epipolar line the more easily, the shorter it is.
        let by_chance = |misfit: f64| FRAC_2_PI * (SQRT_2 * threshold / misfit.sqrt()).min(1.0).asin();
        let expected: f64 = off.misfits(plane).map(by_chance).sum();
        // The epipole is free to pass through any two, and the best of many tries gains a few more.
        if fitting as f64 > expected + 3.0 * expected.sqrt() + 5.0 { fitting } else { 0 }
    }

    /// Whether the matches `on` the plane miss it along their epipolar lines, rather than at random.
    fn has_relief(&self, general: &Fit, plane: &Fit, on: &[Match]) -> bool {
        let median = |fit: &Fit| Problem { matches: on, ..*self }.median_distance(fit);
        // A fundamental matrix has the freedom to fit a few matches too well.
        let overfit = 1.0 + 20.0 / on.len() as f64;
        median(plane) > (RELIEF_FACTOR * overfit * median(general)).max(RELIEF_PIXELS * self.frame.pixel)
    }

    /// A translation or an affine model if it fits a homography's inliers about as well.
    fn simplest(&self, homography: Estimate) -> Estimate {
        let inliers: Vec<Match> = spread(&self.inliers(&homography, self.matches), 1024).collect();
        let (trial, count) = (Problem { matches: &inliers, ..*self }, inliers.len() as f64);
        let error = |fit: &Fit| trial.misfits(fit).sum::<f64>() / count;
        // The last factor is what six more parameters gain on noise alone, with a margin.
        let allowed = error(&homography.fit) * SIMPLER_ERROR_FACTOR * (1.0 + 8.0 / count)
            + (SIMPLER_ERROR_PIXELS * self.frame.pixel).powi(2);
        let mut simpler =
            [ModelKind::Translation, ModelKind::Affine].into_iter().filter_map(|kind| trial.linear_fit(kind));
        simpler.find(|fit| error(fit) <= allowed).map_or(homography, |fit| self.settle(fit))
    }
}
