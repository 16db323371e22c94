//! Block-sparse normal equations, solved by Cholesky's factorisation in the order of minimum degree.
//!
//! Eliminating a node joins all its neighbours to each other, which fills in blocks of the factor. Taking the node with
//! the fewest neighbours first keeps that fill small (Tinney and Walker, 1967): a chain or a ring costs linear time.

use std::collections::{BTreeMap, BTreeSet};

use nalgebra::{SMatrix, SVector};

type Block<const N: usize> = SMatrix<f64, N, N>;

/// The normal equations H δ = −g of a graph whose nodes have `N` unknowns each, such as a pose graph.
#[derive(Clone, Debug)]
pub struct SparseSystem<const N: usize> {
    diagonal: Vec<Block<N>>,
    /// The blocks of H by row and column, for a row after its column.
    lower: BTreeMap<[usize; 2], Block<N>>,
    gradient: Vec<SVector<f64, N>>,
}

/// One node's column of H, which turns into that of the factor L, with H = L Lᵀ.
struct Column<const N: usize> {
    diagonal: Block<N>,
    /// By their rows' nodes, which are all eliminated later.
    below: BTreeMap<usize, Block<N>>,
}

impl<const N: usize> SparseSystem<N> {
    /// With no residuals yet.
    pub fn zeros(nodes: usize) -> Self {
        Self {
            diagonal: vec![Block::zeros(); nodes],
            lower: BTreeMap::new(),
            gradient: vec![SVector::zeros(); nodes],
        }
    }

    /// Adds the cost xᵀ `information` x + 2 xᵀ `gradient`, where x = Σ J δ over the `jacobians` J, each with its node.
    ///
    /// For residuals r with weights W, those two are W and W r.
    pub fn add<const M: usize>(
        &mut self,
        jacobians: impl Iterator<Item = (usize, SMatrix<f64, M, N>)> + Clone,
        information: &SMatrix<f64, M, M>,
        gradient: &SVector<f64, M>,
    ) {
        for (row, left) in jacobians.clone() {
            self.gradient[row] += left.tr_mul(gradient);
            for (column, right) in jacobians.clone().filter(|(column, _)| *column <= row) {
                let block = match column == row {
                    true => &mut self.diagonal[row],
                    false => self.lower.entry([row, column]).or_insert_with(Block::zeros),
                };
                *block += left.tr_mul(&(information * right));
            }
        }
    }

    /// The step of each node, with the diagonal of H raised by the share `damping`; `None` unless that is positive definite.
    ///
    /// An unknown that no residual depends on gets a step of zero.
    pub fn solve(&self, damping: f64) -> Option<Vec<SVector<f64, N>>> {
        let order = minimum_degree_order(self.diagonal.len(), self.lower.keys());
        let factor = self.factorize(&order, damping)?;
        let mut steps: Vec<_> = self.gradient.iter().map(|gradient| -gradient).collect();
        for &node in &order {
            let step = factor[node].diagonal.solve_lower_triangular(&steps[node])?;
            factor[node].below.iter().for_each(|(&row, block)| steps[row] -= block * step);
            steps[node] = step;
        }
        for &node in order.iter().rev() {
            let known: SVector<f64, N> =
                factor[node].below.iter().map(|(&row, block)| block.tr_mul(&steps[row])).sum();
            steps[node] = factor[node].diagonal.tr_solve_lower_triangular(&(steps[node] - known))?;
        }
        Some(steps)
    }

    /// By how much the undamped `steps` lower the cost of the linearised problem.
    pub fn expected_decrease(&self, steps: &[SVector<f64, N>]) -> f64 {
        -steps.iter().zip(&self.gradient).map(|(step, gradient)| step.dot(gradient)).sum::<f64>()
    }

    /// Each node's column of the factor.
    fn factorize(&self, order: &[usize], damping: f64) -> Option<Vec<Column<N>>> {
        let mut rank = vec![0; order.len()];
        order.iter().enumerate().for_each(|(place, &node)| rank[node] = place);
        let damped = |mut diagonal: Block<N>| {
            for entry in diagonal.iter_mut().step_by(N + 1) {
                *entry = if *entry == 0.0 { 1.0 } else { *entry * (1.0 + damping) };
            }
            Column { diagonal, below: BTreeMap::new() }
        };
        let mut columns: Vec<_> = self.diagonal.iter().copied().map(damped).collect();
        for (&[row, column], block) in &self.lower {
            match rank[column] < rank[row] {
                true => columns[column].below.insert(row, *block),
                false => columns[row].below.insert(column, block.transpose()),
            };
        }
        for &node in order {
            let diagonal = columns[node].diagonal.cholesky()?.unpack();
            let mut below = std::mem::take(&mut columns[node].below);
            for block in below.values_mut() {
                *block = diagonal.solve_lower_triangular(&block.transpose())?.transpose();
            }
            for (&column, right) in &below {
                let (later, right_transposed) = (&mut columns[column], right.transpose());
                later.diagonal -= right * right_transposed;
                for (&row, left) in below.iter().filter(|(row, _)| rank[**row] > rank[column]) {
                    *later.below.entry(row).or_insert_with(Block::zeros) -= left * right_transposed;
                }
            }
            columns[node] = Column { diagonal, below };
        }
        Some(columns)
    }
}

/// The nodes of a graph in the order of their elimination. Among equals, the lowest comes first.
fn minimum_degree_order<'a>(nodes: usize, edges: impl Iterator<Item = &'a [usize; 2]>) -> Vec<usize> {
    let mut neighbours = vec![BTreeSet::new(); nodes];
    for &[a, b] in edges {
        neighbours[a].insert(b);
        neighbours[b].insert(a);
    }
    let mut by_degree: BTreeSet<_> = neighbours.iter().map(BTreeSet::len).zip(0..nodes).collect();
    let mut order = Vec::with_capacity(nodes);
    while let Some((_, node)) = by_degree.pop_first() {
        let clique = std::mem::take(&mut neighbours[node]);
        for &member in &clique {
            by_degree.remove(&(neighbours[member].len(), member));
            neighbours[member].remove(&node);
            neighbours[member].extend(clique.iter().filter(|&&other| other != member));
            by_degree.insert((neighbours[member].len(), member));
        }
        order.push(node);
    }
    order
}

#[cfg(test)]
mod tests {
    use nalgebra::{DVector, Dyn, Matrix1, Matrix2, Matrix2x3, Vector2};
    use rand::Rng;

    use super::*;
    use crate::DenseSystem;

    #[test]
    fn a_random_graph_gets_the_steps_of_the_dense_system() {
        const NODES: usize = 30;
        let mut rng = tiepoint_core::seeded_rng(1);
        let (mut sparse, mut dense) = (SparseSystem::<3>::zeros(NODES), DenseSystem::zeros(Dyn(3 * NODES)));
        for edge in 0..4 * NODES {
            let nodes = [edge % NODES, rng.random_range(0..NODES)];
            let jacobians = nodes.map(|node| (node, Matrix2x3::from_fn(|_, _| rng.random_range(-1.0..1.0))));
            let (residuals, weight) = (Vector2::from_fn(|_, _| rng.random()), rng.random_range(0.5..2.0));
            sparse.add(jacobians.into_iter(), &(Matrix2::identity() * weight), &(residuals * weight));
            for (index, &residual) in residuals.iter().enumerate() {
                let mut row = DVector::zeros(3 * NODES);
                for (node, jacobian) in jacobians {
                    row.fixed_rows_mut::<3>(3 * node).axpy(1.0, &jacobian.row(index).transpose(), 1.0);
                }
                dense.add(residual, &row, weight);
            }
        }
        for damping in [0.0, 0.1] {
            let (steps, expected) = (sparse.solve(damping).unwrap(), dense.solve(damping).unwrap());
            assert!((sparse.expected_decrease(&steps) + expected.dot(&dense.gradient)).abs() < 1e-9);
            assert!(steps.iter().flatten().zip(&expected).all(|(own, other)| (own - other).abs() < 1e-10));
        }
    }

    /// Node 0 is joined to all others. Eliminated first, it would fill the whole factor.
    #[test]
    fn a_star_has_no_fill_and_needs_an_anchor() {
        const LEAVES: usize = 1024;
        let (mut system, one) = (SparseSystem::<1>::zeros(LEAVES + 2), Matrix1::new(1.0));
        (1..=LEAVES).for_each(|leaf| system.add([(0, -one), (leaf, one)].into_iter(), &one, &-one));
        assert_eq!(system.solve(0.0), None);
        system.add([(0, one)].into_iter(), &one, &Matrix1::zeros());
        let factor = system.factorize(&minimum_degree_order(LEAVES + 2, system.lower.keys()), 0.0).unwrap();
        assert_eq!(factor.iter().map(|column| column.below.len()).sum::<usize>(), LEAVES);
        let steps = system.solve(0.0).unwrap();
        assert!(steps[0].norm() < 1e-9 && steps[1..=LEAVES].iter().all(|step| (step - one).norm() < 1e-9));
        assert_eq!(steps[LEAVES + 1].x, 0.0, "nothing depends on the last node");
    }
}
