//! Dense normal equations.

use nalgebra::allocator::Allocator;
use nalgebra::{DefaultAllocator, Dim, OMatrix, OVector, U1};

/// The normal equations H δ = −g, for residuals r with Jacobian J and weights W.
///
/// With a size `D` that is known at compile time, such as `U6`, nothing is allocated.
#[derive(Clone, Debug)]
pub struct DenseSystem<D: Dim>
where
    DefaultAllocator: Allocator<D, D> + Allocator<D>,
{
    /// H = Jᵀ W J.
    pub hessian: OMatrix<f64, D, D>,
    /// g = Jᵀ W r.
    pub gradient: OVector<f64, D>,
}

impl<D: Dim> DenseSystem<D>
where
    DefaultAllocator: Allocator<D, D> + Allocator<D>,
{
    /// With no residuals yet.
    pub fn zeros(unknowns: D) -> Self {
        Self {
            hessian: OMatrix::zeros_generic(unknowns, unknowns),
            gradient: OVector::zeros_generic(unknowns, U1),
        }
    }

    /// Adds one residual, with its derivatives by the unknowns.
    #[inline]
    pub fn add(&mut self, residual: f64, jacobian: &OVector<f64, D>, weight: f64) {
        self.hessian.ger(weight, jacobian, jacobian, 1.0);
        self.gradient.axpy(weight * residual, jacobian, 1.0);
    }

    /// Adds a Gaussian prior on one `unknown`, which is now `residual` above its mean. Returns the prior's cost.
    pub fn add_prior(&mut self, unknown: usize, residual: f64, deviation: f64) -> f64 {
        self.hessian[(unknown, unknown)] += deviation.powi(-2);
        self.gradient[unknown] += residual / deviation.powi(2);
        (residual / deviation).powi(2)
    }

    /// Keeps one `unknown` as it is: its step will be zero.
    pub fn hold(&mut self, unknown: usize) {
        self.hessian.fill_row(unknown, 0.0);
        self.hessian.fill_column(unknown, 0.0);
        (self.hessian[(unknown, unknown)], self.gradient[unknown]) = (1.0, 0.0);
    }

    /// The step δ, with the diagonal of H raised by the share `damping`; `None` unless that is positive definite.
    pub fn solve(&self, damping: f64) -> Option<OVector<f64, D>> {
        let mut damped = self.hessian.clone();
        (0..damped.nrows()).for_each(|unknown| damped[(unknown, unknown)] *= 1.0 + damping);
        Some(-damped.cholesky()?.solve(&self.gradient))
    }
}

#[cfg(test)]
mod tests {
    use nalgebra::{U2, Vector2};

    use super::*;

    #[test]
    fn a_line_through_two_points_with_damping_a_held_unknown_and_a_prior() {
        let mut system = DenseSystem::zeros(U2);
        assert_eq!(system.solve(0.0), None);
        // y = 1 + 2x, from an intercept and a slope of zero.
        system.add(1.0, &Vector2::new(1.0, -1.0), 1.0);
        system.add(-3.0, &Vector2::new(1.0, 1.0), 1.0);
        let misses = |system: &DenseSystem<U2>, damping, expected: [f64; 2]| {
            (system.solve(damping).unwrap() - Vector2::from(expected)).norm() > 1e-12
        };
        assert!(!misses(&system, 0.0, [1.0, 2.0]) && !misses(&system, 1.0, [0.5, 1.0]));
        system.hold(0);
        assert_eq!(system.add_prior(1, -5.0, 1.0), 25.0);
        assert!(!misses(&system, 0.0, [0.0, 3.0]));
    }
}
