//! What the votes say of a pose's error: a polynomial fitted to their shifts, and how well they fix it.

use nalgebra::{DMatrix, Matrix3, Vector2};

use super::poll::Poll;
use super::pose::spread;

/// Root mean squares over the overlap, as lengths on A's ground.
pub struct Drift {
    /// Of the fitted shifts.
    size: f64,
    /// Of their standard errors. It is infinite if the votes are too few, or lie on a line.
    pub error: f64,
}

impl Drift {
    pub fn affine(poll: &Poll, pose: &Matrix3<f64>, overlap: &[Vector2<f64>]) -> Self {
        Self::fit(poll, pose, overlap, 3)
    }

    /// Shows perspective and broad relief, which no model here has.
    pub fn quadratic(poll: &Poll, pose: &Matrix3<f64>, overlap: &[Vector2<f64>]) -> Self {
        Self::fit(poll, pose, overlap, 6)
    }

    /// Its size, less what noise may well account for.
    pub fn beyond_noise(&self) -> f64 {
        (self.size.powi(2) - 3.0 * self.error.powi(2)).max(0.0).sqrt()
    }

    fn fit(poll: &Poll, pose: &Matrix3<f64>, overlap: &[Vector2<f64>], terms: usize) -> Self {
        let (centre, radius) = spread(overlap);
        let design = |points: &[Vector2<f64>]| {
            DMatrix::from_fn(points.len(), terms, |row, term| {
                let [x, y] = ((points[row] - centre) / radius).into();
                [1.0, x, y, x * x, x * y, y * y][term]
            })
        };
        let (centres, shifts): (Vec<_>, Vec<_>) = poll
            .votes
            .iter()
            .filter(|vote| vote.is_near())
            .map(|vote| (vote.centre, poll.departure(vote, pose)))
            .unzip();
        let (at_votes, at_overlap) = (design(&centres), design(overlap));
        let Some(normal) = at_votes.tr_mul(&at_votes).cholesky().filter(|_| centres.len() > terms) else {
            return Self { size: 0.0, error: f64::INFINITY };
        };
        let shifts = DMatrix::from_fn(centres.len(), 2, |row, axis| shifts[row][axis]);
        let fitted = normal.solve(&at_votes.tr_mul(&shifts));
        let variance = (&at_votes * &fitted - shifts).norm_squared() / (centres.len() - terms) as f64;
        let leverage = normal.solve(&at_overlap.tr_mul(&at_overlap)).trace();
        let [size, error] = [(at_overlap * fitted).norm_squared(), variance * leverage]
            .map(|squares| (squares / overlap.len() as f64).sqrt());
        Self { size, error }
    }
}
