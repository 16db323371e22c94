//! Robust least squares for every kind of model, with or without lens terms.
//!
//! Levenberg-Marquardt on the Geman-McClure loss. All kinds share eleven parameters; a projector keeps a
//! step within what the kind allows.

use std::convert::Infallible;

use fearless_simd::{Level, dispatch, f64x8, prelude::*};
use nalgebra::{Const, Matrix3, SMatrix};
use tiepoint_geometry::two_view::minimal::cofactors;
use tiepoint_solve::{DenseSystem, Options, Problem, Step, minimize};

use super::fit::{Fit, LANES, Misses, PARAMETERS};
use super::{Frame, Match, ModelKind};

type System = DenseSystem<Const<PARAMETERS>>;
type Square = SMatrix<f64, PARAMETERS, PARAMETERS>;

/// At k1 = −4/27 no ideal point is seen in the corners any more.
const K1_RANGE: [f64; 2] = [-0.145, 0.3];
/// Matches this many thresholds away weigh under 1/4000, and are left out.
const REACH: f64 = 4.0;
/// Shares of the mean curvature. The least is enough for a fundamental matrix that a plane leaves open.
const DAMPINGS: [f64; 3] = [1e-11, 1e-6, 1e-3];
/// A refit ends when its cost falls by less than this share.
const COST_TOLERANCE: f64 = 0.007;
/// The Jacobians hold to first order only, so a step may raise the cost by this share.
const MAX_COST_INCREASE: f64 = 1e-4;

/// What a refit is to do.
#[derive(Clone, Copy)]
pub struct Refit<'a> {
    pub simd: Level,
    pub frame: &'a Frame,
    pub matches: &'a [Match],
    /// The loss flattens out at about this distance.
    pub threshold: f64,
    /// Whether the lens terms may change.
    pub lens: bool,
}

impl Problem for Refit<'_> {
    type State = Fit;
    type System = System;
    type Error = Infallible;

    fn linearize(&mut self, fit: &Fit, _: usize) -> Result<(f64, System), Infallible> {
        Ok(self.system(fit))
    }

    fn step(&self, fit: &Fit, system: &System, damping: f64) -> Result<Option<Step<Fit>>, Infallible> {
        Ok(self.projected_step(fit, system, damping))
    }

    fn cost(&self, fit: &Fit) -> Result<Option<f64>, Infallible> {
        Ok(Some(dispatch!(self.simd, simd => self.sum::<_, false>(simd, fit)).0))
    }
}

impl Refit<'_> {
    /// One step, for a caller that judges the result itself.
    pub fn step_from(&self, fit: &Fit) -> Option<Fit> {
        Some(self.projected_step(fit, &self.system(fit).1, DAMPINGS[0])?.state)
    }

    /// Takes up to `steps` steps downhill.
    pub fn converge(mut self, mut fit: Fit, steps: usize) -> Fit {
        let options = Options {
            max_iterations: steps,
            dampings: &DAMPINGS,
            cost_tolerance: COST_TOLERANCE,
            max_cost_increase: MAX_COST_INCREASE,
            ..Options::default()
        };
        let Ok(_) = minimize(&mut self, &mut fit, &options);
        fit
    }

    fn system(&self, fit: &Fit) -> (f64, System) {
        dispatch!(self.simd, simd => self.sum::<_, true>(simd, fit))
    }

    /// The cost, in squares of the loss's scale; and the normal equations, which stay zero without `JACOBIANS`.
    ///
    /// This is `Loss::GemanMcClure` and `DenseSystem::add` for several matches at once.
    #[inline(always)]
    fn sum<S: Simd, const JACOBIANS: bool>(&self, simd: S, fit: &Fit) -> (f64, System) {
        let zero = f64x8::splat(simd, 0.0);
        let (width, limit) = (zero + (self.threshold / 2.0).powi(2), zero + (REACH * self.threshold).powi(2));
        // The upper triangle of the rows' products. Their last entry is the value, which gives the gradient.
        let (mut sums, mut weights) = ([[zero; PARAMETERS + 1]; PARAMETERS], zero);
        for some in self.matches.chunks(LANES) {
            let Misses { misfit, rows } = fit.misses(simd, some);
            let near = misfit.simd_lt(limit);
            let weight = width / (near.select(misfit, limit) + width);
            weights += weight;
            if !JACOBIANS {
                continue;
            }
            for mut row in rows.into_iter().take(1 + usize::from(fit.kind.is_planar())) {
                for entry in &mut row {
                    *entry = near.select(*entry * weight, zero);
                }
                for (first, sums) in sums.iter_mut().enumerate() {
                    for second in first..PARAMETERS + 1 {
                        sums[second] = row[first].mul_add(row[second], sums[second]);
                    }
                }
            }
        }
        let mut system = System::zeros(Const);
        for (first, sums) in sums.iter().enumerate().filter(|_| JACOBIANS) {
            system.gradient[first] = sums[PARAMETERS].reduce_sum();
            for (second, sum) in sums[..PARAMETERS].iter().enumerate().skip(first) {
                system.hessian[(first, second)] = sum.reduce_sum();
            }
        }
        system.hessian.fill_lower_triangle_with_upper_triangle();
        (self.matches.len().next_multiple_of(LANES) as f64 - weights.reduce_sum(), system)
    }

    /// It damps all directions alike, so that the step stays within the projector's range.
    fn projected_step(&self, fit: &Fit, system: &System, damping: f64) -> Option<Step<Fit>> {
        let (free, curvature) = (self.projector(fit), system.hessian.trace() / PARAMETERS as f64);
        let held = (Square::identity() * (1.0 + damping) - free) * curvature;
        let projected =
            System { hessian: free * system.hessian * free + held, gradient: free * system.gradient };
        let step = free * projected.solve(0.0)?;
        let mut matrix = fit.matrix + Matrix3::from_column_slice(&step.as_slice()[..9]);
        if !fit.kind.is_planar() {
            matrix = nearest_singular(&matrix)?;
        }
        let lens = [0, 1].map(|image| {
            let [least, most] = K1_RANGE.map(|k1| k1 / self.frame.squared_radius(image));
            (fit.lens[image] + step[9 + image]).clamp(least, most)
        });
        let state = Fit { kind: fit.kind, matrix, lens };
        step.iter().all(|entry| entry.is_finite()).then(|| Step { state, size: step.norm() })
    }

    /// Projects onto the directions in which `fit` may move.
    fn projector(&self, fit: &Fit) -> Square {
        let direction = |matrix: Matrix3<f64>| matrix.normalize().reshape_generic(Const::<9>, nalgebra::U1);
        let across = |matrix: Matrix3<f64>| direction(matrix) * direction(matrix).transpose();
        let entries =
            |free: fn(usize) -> bool| SMatrix::from_fn(|row, column| f64::from(row == column && free(row)));
        let within: SMatrix<f64, 9, 9> = match fit.kind {
            ModelKind::Translation => entries(|index| index == 6 || index == 7),
            ModelKind::Affine => entries(|index| index % 3 < 2),
            ModelKind::Homography | ModelKind::Local => entries(|_| true) - across(fit.matrix),
            // The cofactors are the gradient of the determinant.
            ModelKind::Fundamental => entries(|_| true) - across(fit.matrix) - across(cofactors(&fit.matrix)),
        };
        let mut free = Square::zeros();
        free.fixed_view_mut::<9, 9>(0, 0).copy_from(&within);
        match (self.lens, self.frame.one_camera()) {
            (true, true) => free.fixed_view_mut::<2, 2>(9, 9).fill(0.5),
            (true, false) => free.fixed_view_mut::<2, 2>(9, 9).fill_diagonal(1.0),
            (false, _) => {}
        }
        free
    }
}

fn nearest_singular(matrix: &Matrix3<f64>) -> Option<Matrix3<f64>> {
    let mut parts = matrix.try_svd(true, true, f64::EPSILON, 100)?;
    parts.singular_values.z = 0.0;
    parts.recompose().ok()?.try_normalize(0.0)
}
