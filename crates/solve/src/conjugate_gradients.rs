//! Preconditioned conjugate gradients (Hestenes and Stiefel, 1952), for a system whose nodes have `N` unknowns each.

use nalgebra::SVector;

const MAX_ITERATIONS: usize = 1000;

type Nodes<const N: usize> = Vec<SVector<f64, N>>;

/// Where the iteration has ended.
#[derive(Clone, Debug)]
pub struct Iterate<const N: usize> {
    /// The best solution so far.
    pub solution: Nodes<N>,
    /// It has not if the matrix is not positive definite, or too badly conditioned.
    pub has_converged: bool,
}

/// The x with S x = `right_side`, where `multiply` applies S and may end the iteration with an error.
///
/// It converges when the preconditioner puts eᵀ S e, for the error e, below the share `tolerance` of xᵀ S x.
pub fn conjugate_gradients<const N: usize, E>(
    multiply: impl Fn(&Nodes<N>) -> Result<Nodes<N>, E>,
    precondition: impl Fn(&Nodes<N>) -> Nodes<N>,
    right_side: &[SVector<f64, N>],
    tolerance: f64,
) -> Result<Iterate<N>, E> {
    let (mut solution, mut residual) = (vec![SVector::zeros(); right_side.len()], right_side.to_vec());
    let mut direction = precondition(&residual);
    let (mut error, mut energy) = (dot(&residual, &direction), 0.0);
    for _ in 0..MAX_ITERATIONS {
        if error <= tolerance * energy {
            return Ok(Iterate { solution, has_converged: true });
        }
        let product = multiply(&direction)?;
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
    Ok(Iterate { solution, has_converged: false })
}

fn dot<const N: usize>(left: &[SVector<f64, N>], right: &[SVector<f64, N>]) -> f64 {
    left.iter().zip(right).map(|(left, right)| left.dot(right)).sum()
}

fn add_scaled<const N: usize>(sum: &mut [SVector<f64, N>], factor: f64, other: &[SVector<f64, N>]) {
    sum.iter_mut().zip(other).for_each(|(sum, other)| *sum += other * factor);
}

#[cfg(test)]
mod tests {
    use nalgebra::{Matrix2, Vector2};

    use super::*;

    #[test]
    fn it_solves_a_definite_system_and_gives_up_on_another() {
        let solve = |matrix: Matrix2<f64>| {
            let multiply = |nodes: &Nodes<2>| Ok::<_, ()>(vec![matrix * nodes[0]]);
            conjugate_gradients(multiply, Vec::clone, &[Vector2::new(1.0, 2.0)], 1e-20).unwrap()
        };
        let found = solve(Matrix2::new(4.0, 1.0, 1.0, 3.0));
        assert!(found.has_converged && (found.solution[0] - Vector2::new(1.0, 7.0) / 11.0).norm() < 1e-12);
        assert!(!solve(Matrix2::new(1.0, 0.0, 0.0, -1.0)).has_converged);
    }
}
