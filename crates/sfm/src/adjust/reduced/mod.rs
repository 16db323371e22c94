//! The reduced camera system: a symmetric matrix of 6 × 6 blocks, of which few are filled. The host solves it.
//!
//! It is factorised where that is cheap, as for a small block or a long strip. Otherwise conjugate gradients solve it.

mod cholesky;
mod lanes;
mod preconditioner;

use std::collections::BTreeMap;

use nalgebra::{Matrix6, Vector6};
use rayon::prelude::*;
use tiepoint_core::{Context, Result};
use tiepoint_geometry::rigid::Pose;
use tiepoint_solve::conjugate_gradients;

use self::cholesky::{Cholesky, Envelope};
pub use self::lanes::{Column, PaddedBlock, add_products, combine, unpadded};
use self::preconditioner::Preconditioner;
use super::check_cancelled;

/// The number of unknowns of a node.
pub const NODE: usize = 6;
/// Stands on the diagonal for an unknown that nothing depends on. Its step is then zero, and its variance huge.
const NO_INFORMATION: f64 = 1e-30;
/// A node with so many times the median number of neighbours is a hub.
const HUB_DEGREE_RATIO: usize = 4;
/// Conjugate gradients take about as long as so many products of two blocks, for each block and right side.
const PRODUCTS_PER_ITERATIVE_BLOCK: usize = 50;

/// One part for each node.
pub type BlockVector = Vec<Vector6<f64>>;
/// For each node, the others that it shares a block with, in rising order. The block is the one below the diagonal.
type Neighbours<'a> = [Vec<(usize, &'a Matrix6<f64>)>];

/// The normal equations S δ = −g.
pub struct ReducedSystem {
    pub matrix: BlockMatrix,
    pub gradient: BlockVector,
}

impl ReducedSystem {
    pub fn zeros(nodes: usize) -> Self {
        Self { matrix: BlockMatrix::zeros(nodes), gradient: vec![Vector6::zeros(); nodes] }
    }
}

/// A symmetric matrix.
pub struct BlockMatrix {
    /// Each row's blocks by their columns, up to the diagonal.
    pub rows: Vec<BTreeMap<usize, Matrix6<f64>>>,
}

impl BlockMatrix {
    fn zeros(nodes: usize) -> Self {
        Self { rows: vec![BTreeMap::new(); nodes] }
    }

    /// The `column` is at most the `row`.
    pub fn block_mut(&mut self, row: usize, column: usize) -> &mut Matrix6<f64> {
        self.rows[row].entry(column).or_default()
    }

    /// Raises the diagonal by the share `damping`.
    pub fn damp(&mut self, damping: f64) {
        for node in 0..self.rows.len() {
            for entry in self.block_mut(node, node).iter_mut().step_by(NODE + 1) {
                *entry = if *entry == 0.0 { NO_INFORMATION } else { *entry * (1.0 + damping) };
            }
        }
    }

    /// The solution for each of the `right_sides`; `None` if the matrix is not positive definite, or nearly so.
    ///
    /// The first nodes are those of the `poses`. The `tolerance` is that of [`conjugate_gradients`].
    pub fn solve(
        &self,
        context: &Context,
        poses: &[Pose],
        right_sides: &[BlockVector],
        tolerance: f64,
    ) -> Result<Option<Vec<BlockVector>>> {
        let (neighbours, blocks) = (self.neighbours(), self.rows.iter().map(BTreeMap::len).sum::<usize>());
        let envelope = Envelope::new(&neighbours);
        if envelope.products() <= PRODUCTS_PER_ITERATIVE_BLOCK * blocks * right_sides.len() {
            let factor = Cholesky::new(context, self, envelope)?;
            return Ok(factor.map(|factor| right_sides.par_iter().map(|own| factor.solve(own)).collect()));
        }
        let Some(preconditioner) = Preconditioner::new(context, self, &neighbours, &envelope.order, poses)?
        else {
            return Ok(None);
        };
        let multiply = |own: &_| check_cancelled(context).map(|()| self.multiply(&neighbours, own));
        let solve = |right_side: &BlockVector| {
            let found =
                conjugate_gradients(multiply, |own| preconditioner.apply(own), right_side, tolerance)?;
            Ok(found.has_converged.then_some(found.solution))
        };
        right_sides.par_iter().map(solve).collect()
    }

    fn factorize(&self, context: &Context) -> Result<Option<Cholesky>> {
        Cholesky::new(context, self, Envelope::new(&self.neighbours()))
    }

    fn multiply(&self, neighbours: &Neighbours, vector: &BlockVector) -> BlockVector {
        const MIN_ROWS_PER_TASK: usize = 16;
        let row = |node: usize| {
            let mut sum = self.rows[node][&node] * vector[node];
            for &(other, block) in &neighbours[node] {
                sum += if other < node { block * vector[other] } else { block.tr_mul(&vector[other]) };
            }
            sum
        };
        (0..vector.len()).into_par_iter().with_min_len(MIN_ROWS_PER_TASK).map(row).collect()
    }

    fn neighbours(&self) -> Vec<Vec<(usize, &Matrix6<f64>)>> {
        let mut neighbours = vec![Vec::new(); self.rows.len()];
        for (row, blocks) in self.rows.iter().enumerate() {
            for (&column, block) in blocks.range(..row) {
                neighbours[row].push((column, block));
                neighbours[column].push((row, block));
            }
        }
        neighbours
    }
}

/// Which nodes have far more neighbours than most, such as that of a shared camera.
fn hubs(neighbours: &Neighbours) -> Vec<bool> {
    let degrees = neighbours.iter().filter(|own| !own.is_empty()).map(|own| own.len() as f64);
    let median = tiepoint_core::quantile(degrees, 0.5).unwrap_or(0.0) as usize;
    neighbours.iter().map(|own| own.len() > HUB_DEGREE_RATIO * median).collect()
}
