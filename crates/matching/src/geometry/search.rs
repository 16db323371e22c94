//! Two-view models on the RANSAC loop.

use fearless_simd::{Level, dispatch, f32x8, prelude::*};
use nalgebra::Matrix3;
use tiepoint_geometry::two_view::{Correspondence, minimal};
use tiepoint_solve::ransac::{self, Estimator, Score};

use super::fit::{Fit, LANES};
use super::refine::Refit;
use super::{Frame, Match, ModelKind, spread};

/// A local refit looks at about this many inliers; the final one looks at all.
const REFIT_INLIERS: usize = 96;

/// The search for one kind of model without a lens term.
pub struct Search<'a> {
    simd: Level,
    frame: &'a Frame,
    matches: &'a [Match],
    lanes: Vec<[[f32; LANES]; 4]>,
    kind: ModelKind,
    threshold: f64,
    /// If set, samples are pairs of matches off this plane.
    plane: Option<Matrix3<f64>>,
}

impl<'a> Search<'a> {
    pub fn new(simd: Level, frame: &'a Frame, matches: &'a [Match], kind: ModelKind, threshold: f64) -> Self {
        let pack = |some: &[Match]| Match::lanes(some).map(|lanes| lanes.map(|value| value as f32));
        Self {
            simd,
            frame,
            matches,
            lanes: matches.chunks(LANES).map(pack).collect(),
            kind,
            threshold,
            plane: None,
        }
    }

    /// Seeks only fundamental matrices that hold for `plane` too.
    pub fn around(self, plane: Matrix3<f64>) -> Self {
        Self { plane: Some(plane), ..self }
    }

    pub fn run(&self, options: &ransac::Options) -> Option<(Fit, Score)> {
        ransac::estimate(self, options).map(|(matrix, score)| (Fit::plain(self.kind, matrix), score))
    }

    /// [`Fit::misfits`] without a lens and in single precision, since the search spends its time here.
    #[inline(always)]
    fn score_lanes<S: Simd>(&self, simd: S, matrix: &Matrix3<f64>) -> Score {
        let (m, determinant) = (matrix.cast::<f32>(), matrix.determinant() as f32);
        let [zero, one, limit] =
            [0.0, 1.0, self.threshold.powi(2) as f32].map(|value| f32x8::splat(simd, value));
        let (mut cost, mut inliers) = (zero, zero);
        for lanes in &self.lanes {
            let (ax, ay) = (f32x8::from_slice(simd, &lanes[0]), f32x8::from_slice(simd, &lanes[1]));
            let (bx, by) = (f32x8::from_slice(simd, &lanes[2]), f32x8::from_slice(simd, &lanes[3]));
            let x = ax.mul_add(m.m11, ay.mul_add(m.m12, m.m13));
            let y = ax.mul_add(m.m21, ay.mul_add(m.m22, m.m23));
            let z = ax.mul_add(m.m31, ay.mul_add(m.m32, m.m33));
            let (misfit, upright) = if self.kind.is_planar() {
                let (across, down, area) = (x - bx * z, y - by * z, one / z * determinant);
                (across.mul_add(across, down * down) / area.max(z * z), area)
            } else {
                let (u, v) = (
                    bx.mul_add(m.m11, by.mul_add(m.m21, m.m31)),
                    bx.mul_add(m.m12, by.mul_add(m.m22, m.m32)),
                );
                let product = bx.mul_add(x, by.mul_add(y, z));
                (product * product / (x.mul_add(x, y * y) + u.mul_add(u, v * v)), one)
            };
            let within = misfit.simd_lt(limit) & upright.simd_gt(zero);
            cost += within.select(misfit, limit);
            inliers += within.select(one, zero);
        }
        Score { cost: cost.reduce_sum().into(), inliers: inliers.reduce_sum() as usize }
    }
}

impl Estimator for Search<'_> {
    type Model = Matrix3<f64>;

    fn population(&self) -> usize {
        self.matches.len()
    }

    fn sample_size(&self) -> usize {
        if self.plane.is_some() { 2 } else { self.kind.sample_size() }
    }

    fn solve(&self, sample: &[usize], models: &mut Vec<Matrix3<f64>>) {
        let drawn = |index: usize| self.matches[sample[index]];
        match &self.plane {
            Some(plane) => models.extend(minimal::plane_and_parallax(plane, points(drawn))),
            None => minimal_models(self.kind, drawn, models),
        }
    }

    fn score(&self, model: &Matrix3<f64>) -> Score {
        dispatch!(self.simd, simd => self.score_lanes(simd, model))
    }

    fn refit(&self, model: &Matrix3<f64>) -> Option<Matrix3<f64>> {
        // Matches off a plane would not hold the model to it.
        if self.plane.is_some() {
            return None;
        }
        // The wider threshold lets a model that is right in one part of the image grow.
        let (fit, threshold) = (Fit::plain(self.kind, *model), 2.0 * self.threshold);
        let mut matches: Vec<Match> = spread(self.matches, 4 * REFIT_INLIERS).collect();
        let mut misfits = fit.misfits(self.simd, &matches).into_iter();
        matches.retain(|_| misfits.next().is_some_and(|misfit| misfit < 4.0 * threshold * threshold));
        let matches: Vec<Match> = spread(&matches, REFIT_INLIERS).collect();
        let refit = Refit { simd: self.simd, frame: self.frame, matches: &matches, threshold, lens: false };
        refit.step_from(&fit).map(|fit| fit.matrix)
    }
}

/// Appends the models of `kind` through the matches `sample(0)`, `sample(1)` and so on.
pub fn minimal_models(kind: ModelKind, sample: impl Fn(usize) -> Match, models: &mut Vec<Matrix3<f64>>) {
    match kind {
        ModelKind::Translation => models.push(Matrix3::new_translation(&(sample(0).b - sample(0).a))),
        ModelKind::Affine => models.extend(minimal::affine(points(sample))),
        ModelKind::Homography | ModelKind::Local => models.extend(minimal::homography(points(sample))),
        ModelKind::Fundamental => models.extend(minimal::fundamental(points(sample))),
    }
}

fn points<const N: usize>(sample: impl Fn(usize) -> Match) -> [Correspondence; N] {
    std::array::from_fn(sample).map(|Match { a, b }| [a, b])
}
