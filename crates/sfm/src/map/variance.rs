//! Finds each kind's real accuracy, and the blunders among control points and scale bars, without adjusting again.
//!
//! Let v be the residuals of some values after an adjustment, and H the covariance of their computed values. If their
//! weights change by the diagonal matrix Δ, then v becomes (I + HΔ)⁻¹ v and H becomes (I + HΔ)⁻¹ H, as far as the
//! problem is linear. So any set of weights is tried by one small solve, in which the block bends as it really would.

use nalgebra::{DMatrix, DVector};

use super::network::{Factors, Kind, Network, Sums};
use super::precision::Covariance;
use crate::adjust::Orientation;

const MAX_ITERATIONS: usize = 20;
/// The factors have settled when none changes by more than this ratio.
const SETTLED_RATIO: f64 = 1.03;
/// The chance that a good point or bar is taken for a blunder.
const SIGNIFICANCE: f64 = 0.001;
/// Leaving out another point explains the residuals as well if the accuracy is then within this ratio.
const RIVAL_RATIO: f64 = 1.5;
/// Where less than this share of an error shows in the residuals, nothing is tested.
const MIN_REDUNDANCY: f64 = 1e-3;

/// The adjustment, linearised in the values whose weights are in question.
pub struct Linearised {
    /// The index of each value's constraint, and its axis.
    rows: Vec<(usize, usize)>,
    weights: DVector<f64>,
    adjusted: Solution,
}

#[derive(Clone)]
struct Solution {
    residuals: DVector<f64>,
    covariance: DMatrix<f64>,
}

/// A choice of blunders, with the factors and the solution that it leads to.
struct Trial {
    network: Network,
    solution: Solution,
    sums: Sums,
}

impl Linearised {
    /// Has the control, the bars, and the fixes whose poses are in the `covariance`.
    pub fn new(network: &Network, orientation: &Orientation, covariance: &Covariance) -> Self {
        let (mut rows, mut residuals, mut jacobian) = (Vec::new(), Vec::new(), Vec::new());
        for (index, constraint) in network.constraints.iter().enumerate() {
            let is_used_fix = constraint.used && matches!(constraint.kind, Kind::Gps | Kind::Rtk);
            if !is_used_fix && !is_tested(constraint.kind) {
                continue;
            }
            let residual = constraint.measurement.evaluate(orientation);
            let Some(whole) = covariance.widen(&residual.jacobians) else { continue };
            for axis in (0..residual.values.len()).filter(|&axis| constraint.deviations[axis].is_finite()) {
                rows.push((index, axis));
                residuals.push(residual.values[axis]);
                jacobian.extend(whole.row(axis).iter());
            }
        }
        let jacobian = DMatrix::from_row_slice(rows.len(), covariance.matrix.nrows(), &jacobian);
        let covariance = &jacobian * &covariance.matrix * jacobian.transpose();
        Self {
            weights: weights(network, &rows),
            rows,
            adjusted: Solution { residuals: residuals.into(), covariance },
        }
    }

    /// The `network` with the factors and the blunders that the residuals show. Also gives the pairs of constraints of
    /// which one is wrong, and nothing tells which; both stay in use.
    pub fn reweigh(&self, network: &Network) -> (Network, Vec<[usize; 2]>) {
        // From low weights, a bend that the adjustment has not yet taken out would pass for noise.
        let mut stated = network.clone();
        stated.factors = Factors::default();
        let mut best = self.settle(stated);
        let blunders = |trial: &Trial| self.ranked(trial, false);
        while let Some(&(index, _)) = blunders(&best).last().filter(|(_, misfit)| *misfit < 1.0) {
            best = self.toggled(&best, index);
        }
        while let Some((_, trial)) = self.without_worst(&best, None) {
            best = trial;
        }
        let mut doubts = Vec::new();
        for (index, _) in blunders(&best) {
            let (with, kind) = (self.toggled(&best, index), network.constraints[index].kind);
            let limit = RIVAL_RATIO * best.network.factors.of(kind, 0);
            if let Some((rival, trial)) = self.without_worst(&with, Some(index))
                && trial.network.factors.of(kind, 0) < limit
            {
                doubts.push([index, rival]);
                best = with;
            }
        }
        (best.network, doubts)
    }

    /// Leaves out the worst control point or else the worst bar, other than the `spared` one, if it is a blunder by the
    /// accuracy that the others then have.
    fn without_worst(&self, trial: &Trial, spared: Option<usize>) -> Option<(usize, Trial)> {
        let ranked = self.ranked(trial, true);
        [Kind::Control, Kind::Bar].into_iter().find_map(|kind| {
            let is_candidate =
                |index: &usize| Some(*index) != spared && trial.network.constraints[*index].kind == kind;
            let worst = ranked.iter().map(|&(index, _)| index).find(is_candidate)?;
            let without = self.toggled(trial, worst);
            (self.misfit(&without, worst) > 1.0).then_some((worst, without))
        })
    }

    /// The tested constraints that are `used`, or that are not, with their misfits, from the worst to the best.
    fn ranked(&self, trial: &Trial, used: bool) -> Vec<(usize, f64)> {
        let constraints = trial.network.constraints.iter().enumerate();
        let tested = constraints.filter(|(_, own)| is_tested(own.kind) && own.used == used);
        let mut ranked: Vec<_> = tested.map(|(index, _)| (index, self.misfit(trial, index))).collect();
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        ranked
    }

    /// Baarda's statistic for one constraint, over its critical value. That allows for a factor that is estimated from
    /// few residuals: it is the quantile of the F distribution for two values, which has a closed form.
    fn misfit(&self, Trial { network, solution, sums }: &Trial, index: usize) -> f64 {
        let constraint = &network.constraints[index];
        let rows: Vec<usize> = (0..self.rows.len()).filter(|&row| self.rows[row].0 == index).collect();
        let variance = network.deviation(constraint, 0).powi(2);
        let computed = solution.covariance.select_rows(&rows).select_columns(&rows) / variance;
        let identity = DMatrix::identity(rows.len(), rows.len());
        let eigen = if constraint.used { identity - computed } else { identity + computed }.symmetric_eigen();
        let residuals = eigen.eigenvectors.tr_mul(&solution.residuals.select_rows(&rows));
        let parts = residuals.iter().zip(&eigen.eigenvalues).filter(|&(_, &share)| share > MIN_REDUNDANCY);
        let statistic: f64 = parts.map(|(residual, share)| residual * residual / (share * variance)).sum();
        let freedom = sums.freedom(constraint.kind);
        statistic / (freedom * (SIGNIFICANCE.powf(-2.0 / freedom) - 1.0))
    }

    fn toggled(&self, trial: &Trial, index: usize) -> Trial {
        let mut network = trial.network.clone();
        network.constraints[index].used ^= true;
        self.settle(network)
    }

    /// Estimates the factors and solves with them, in turn.
    fn settle(&self, network: Network) -> Trial {
        let mut trial = Trial { network, solution: self.adjusted.clone(), sums: Sums::default() };
        for _ in 0..MAX_ITERATIONS {
            let weights = weights(&trial.network, &self.rows);
            let Some(solution) = self.solve(&weights) else { break };
            trial.sums = Sums::default();
            for (row, &(index, axis)) in self.rows.iter().enumerate() {
                let redundancy = 1.0 - weights[row] * solution.covariance[(row, row)];
                trial.sums.add(&trial.network.constraints[index], axis, solution.residuals[row], redundancy);
            }
            trial.solution = solution;
            let factors = Factors::estimate(&trial.sums);
            if factors.ratio_to(&trial.network.factors) < SETTLED_RATIO {
                break;
            }
            trial.network.factors = factors;
        }
        trial
    }

    fn solve(&self, weights: &DVector<f64>) -> Option<Solution> {
        let (Solution { residuals, covariance }, size) = (&self.adjusted, self.rows.len());
        let change = weights - &self.weights;
        let entry = |row, column| f64::from(row == column) + covariance[(row, column)] * change[column];
        let factors = (size > 0).then(|| DMatrix::from_fn(size, size, entry).lu())?;
        Some(Solution { residuals: factors.solve(residuals)?, covariance: factors.solve(covariance)? })
    }
}

fn is_tested(kind: Kind) -> bool {
    matches!(kind, Kind::Control | Kind::Bar)
}

fn weights(network: &Network, rows: &[(usize, usize)]) -> DVector<f64> {
    Vec::from_iter(rows.iter().map(|&(index, axis)| network.weight(&network.constraints[index], axis))).into()
}
