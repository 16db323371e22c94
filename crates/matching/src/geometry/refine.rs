//! Robust least squares for every kind of model, with or without lens terms.
//!
//! Levenberg-Marquardt on the Geman-McClure loss. All kinds share eleven parameters; a projector keeps a
//! step within what the kind allows.

use fearless_simd::{Level, dispatch, f64x8, prelude::*};
use nalgebra::{Matrix3, SMatrix, SVector};

use super::fit::{Fit, LANES, Misses, PARAMETERS};
use super::{Frame, Match, ModelKind};

type Square = SMatrix<f64, PARAMETERS, PARAMETERS>;

/// At k1 = −4/27 no ideal point is seen in the corners any more.
const K1_RANGE: [f64; 2] = [-0.145, 0.3];
/// Matches this many thresholds away weigh under 1/4000, and are left out.
const REACH: f64 = 4.0;
/// Shares of the mean curvature. The least is enough for a fundamental matrix that a plane leaves open.
const DAMPINGS: [f64; 3] = [1e-11, 1e-6, 1e-3];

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

struct System {
    loss: f64,
    curvature: Square,
    gradient: SVector<f64, PARAMETERS>,
}

impl Refit<'_> {
    /// One step, for a caller that judges the result itself.
    pub fn step_from(&self, fit: &Fit) -> Option<Fit> {
        self.step(fit, &self.system(fit), DAMPINGS[0])
    }

    /// Takes up to `steps` steps downhill.
    pub fn converge(&self, mut fit: Fit, steps: usize) -> Fit {
        let mut system = self.system(&fit);
        for _ in 0..steps {
            let tried = DAMPINGS.iter().filter_map(|&damping| self.step(&fit, &system, damping));
            let mut tried = tried.map(|fit| (fit, self.system(&fit)));
            let Some((next, there)) = tried.find(|(_, there)| there.loss <= system.loss * 1.0001) else {
                break;
            };
            let settled = there.loss > 0.993 * system.loss;
            (fit, system) = (next, there);
            if settled {
                break;
            }
        }
        fit
    }

    fn system(&self, fit: &Fit) -> System {
        dispatch!(self.simd, simd => self.sum(simd, fit))
    }

    #[inline(always)]
    fn sum<S: Simd>(&self, simd: S, fit: &Fit) -> System {
        let zero = f64x8::splat(simd, 0.0);
        let (width, limit) = (zero + (self.threshold / 2.0).powi(2), zero + (REACH * self.threshold).powi(2));
        // The upper triangle of the rows' products. Their last entry is the value, which gives the gradient.
        let (mut sums, mut loss) = ([[zero; PARAMETERS + 1]; PARAMETERS], zero);
        for some in self.matches.chunks(LANES) {
            let Misses { misfit, rows } = fit.misses(simd, some);
            let near = misfit.simd_lt(limit);
            let weight = width / (near.select(misfit, limit) + width);
            loss -= weight;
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
        let (mut curvature, mut gradient) = (Square::zeros(), SVector::zeros());
        for (first, sums) in sums.iter().enumerate() {
            gradient[first] = sums[PARAMETERS].reduce_sum();
            for second in first..PARAMETERS {
                curvature[(first, second)] = sums[second].reduce_sum();
            }
        }
        curvature.fill_lower_triangle_with_upper_triangle();
        System {
            loss: self.matches.len().next_multiple_of(LANES) as f64 + loss.reduce_sum(),
            curvature,
            gradient,
        }
    }

    fn step(&self, fit: &Fit, system: &System, damping: f64) -> Option<Fit> {
        let free = self.projector(fit);
        let (curvature, size) =
            (free * system.curvature * free, system.curvature.trace() / PARAMETERS as f64);
        let held = (Square::identity() * (1.0 + damping) - free) * size;
        let step = free * (curvature + held).cholesky()?.solve(&(free * system.gradient));
        let mut matrix = fit.matrix - Matrix3::from_column_slice(&step.as_slice()[..9]);
        if !fit.kind.is_planar() {
            matrix = nearest_singular(&matrix)?;
        }
        let lens = [0, 1].map(|image| {
            let [least, most] = K1_RANGE.map(|k1| k1 / self.frame.squared_radius(image));
            (fit.lens[image] - step[9 + image]).clamp(least, most)
        });
        step.iter().all(|entry| entry.is_finite()).then_some(Fit { kind: fit.kind, matrix, lens })
    }

    /// Projects onto the directions in which `fit` may move.
    fn projector(&self, fit: &Fit) -> Square {
        let direction =
            |matrix: Matrix3<f64>| matrix.normalize().reshape_generic(nalgebra::Const::<9>, nalgebra::U1);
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

pub fn cofactors(matrix: &Matrix3<f64>) -> Matrix3<f64> {
    Matrix3::from_columns(
        &[0, 1, 2].map(|column| matrix.column((column + 1) % 3).cross(&matrix.column((column + 2) % 3))),
    )
}

fn nearest_singular(matrix: &Matrix3<f64>) -> Option<Matrix3<f64>> {
    let mut parts = matrix.try_svd(true, true, f64::EPSILON, 100)?;
    parts.singular_values.z = 0.0;
    parts.recompose().ok()?.try_normalize(0.0)
}
