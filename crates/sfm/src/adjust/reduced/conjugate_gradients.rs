//! Preconditioned conjugate gradients (Hestenes and Stiefel, 1952).

use nalgebra::Vector6;
use tiepoint_core::{Context, Result};

use super::BlockVector;
use crate::adjust::check_cancelled;

const MAX_ITERATIONS: usize = 1000;

/// The x with S x = `right_side`; `None` if S is not positive definite, or too badly conditioned.
///
/// It ends when the preconditioner puts eᵀ S e, for the error e, below the share `tolerance` of xᵀ S x.
pub fn solve(
    context: &Context,
    multiply: impl Fn(&BlockVector) -> BlockVector,
    precondition: impl Fn(&BlockVector) -> BlockVector,
    right_side: &BlockVector,
    tolerance: f64,
) -> Result<Option<BlockVector>> {
    let (mut solution, mut residual) = (vec![Vector6::zeros(); right_side.len()], right_side.clone());
    let mut direction = precondition(&residual);
    let (mut error, mut energy) = (dot(&residual, &direction), 0.0);
    for _ in 0..MAX_ITERATIONS {
        check_cancelled(context)?;
        if error <= tolerance * energy {
            return Ok(Some(solution));
        }
        let product = multiply(&direction);
        let length = error / dot(&direction, &product);
        if !(0.0..f64::INFINITY).contains(&length) {
            break;
        }
        add_scaled(&mut solution, length, &direction);
        add_scaled(&mut residual, -length, &product);
        let mut next = precondition(&residual);
        let next_error = dot(&residual, &next);
        add_scaled(&mut next, next_error / error, &direction);
        (direction, energy, error) = (next, energy + length * error, next_error);
    }
    Ok(None)
}

fn dot(left: &BlockVector, right: &BlockVector) -> f64 {
    left.iter().zip(right).map(|(left, right)| left.dot(right)).sum()
}

fn add_scaled(sum: &mut BlockVector, factor: f64, other: &BlockVector) {
    sum.iter_mut().zip(other).for_each(|(sum, other)| *sum += other * factor);
}
