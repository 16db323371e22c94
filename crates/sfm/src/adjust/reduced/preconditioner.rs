//! A preconditioner of two levels, whose results are added.
//!
//! The nodes are grouped into clusters, and each cluster is solved exactly while the others stand still (Kushal and
//! Agarwal, 2012). That alone passes a correction on by one cluster in each iteration. So a coarse system, also solved
//! exactly, moves each cluster as a whole by a similarity transform (Konolige and Brown, 2020).

use std::collections::BTreeMap;

use nalgebra::{Matrix6, Translation3, Vector6};
use rayon::prelude::*;
use tiepoint_core::{Context, Result};
use tiepoint_geometry::rigid::{self, Pose};

use super::cholesky::Cholesky;
use super::{BlockMatrix, BlockVector, Neighbours, hubs};

const CLUSTER_SIZE: usize = 24;
/// A cluster's nodes in the coarse system: its rigid motion, its scale, and one step for all its nodes that are no poses.
const COARSE_NODES: usize = 3;
/// A cluster of one pose has a scale that is no motion of its own, which would leave the coarse system singular.
const COARSE_DAMPING: f64 = 1e-12;

/// The coarse nodes that move a node, each with the matrix from its step to the node's.
type Prolongation = Vec<(usize, Matrix6<f64>)>;

pub struct Preconditioner {
    /// The nodes of each, in rising order, and the factor of their part of the matrix.
    clusters: Vec<(Vec<usize>, Cholesky)>,
    prolongations: Vec<Prolongation>,
    coarse: Cholesky,
}

impl Preconditioner {
    /// Clusters start from the nodes in the given `order`. `None` if a part of the matrix is not positive definite.
    pub fn new(
        context: &Context,
        matrix: &BlockMatrix,
        neighbours: &Neighbours,
        order: &[usize],
        poses: &[Pose],
    ) -> Result<Option<Self>> {
        let clusters = clusters(matrix, neighbours, order);
        let mut prolongations = vec![Vec::new(); order.len()];
        for (cluster, nodes) in clusters.iter().enumerate() {
            for &node in nodes {
                prolongations[node] = match poses.get(node) {
                    Some(pose) => {
                        (COARSE_NODES * cluster..).zip(similarity_steps(pose, &poses[nodes[0]])).collect()
                    }
                    None => vec![(COARSE_NODES * cluster + 2, Matrix6::identity())],
                };
            }
        }
        let coarse = coarse_matrix(matrix, neighbours, &clusters, &prolongations).factorize(context)?;
        let factorize =
            |nodes: Vec<usize>| Ok(part(matrix, &nodes).factorize(context)?.map(|factor| (nodes, factor)));
        let clusters: Option<_> = clusters.into_par_iter().map(factorize).collect::<Result<_>>()?;
        Ok(clusters.zip(coarse).map(|(clusters, coarse)| Self { clusters, prolongations, coarse }))
    }

    /// An approximate solution for the right side `residual`.
    pub fn apply(&self, residual: &BlockVector) -> BlockVector {
        let solve_coarse = || {
            let mut restricted = vec![Vector6::zeros(); COARSE_NODES * self.clusters.len()];
            for (prolongation, own) in self.prolongations.iter().zip(residual) {
                prolongation.iter().for_each(|(coarse, matrix)| restricted[*coarse] += matrix.tr_mul(own));
            }
            let steps = self.coarse.solve(&restricted);
            let prolong =
                |own: &Prolongation| own.iter().map(|(coarse, matrix)| matrix * steps[*coarse]).sum();
            self.prolongations.iter().map(prolong).collect::<BlockVector>()
        };
        let solve_cluster = |(nodes, factor): &(Vec<usize>, Cholesky)| {
            factor.solve(&nodes.iter().map(|&node| residual[node]).collect::<BlockVector>())
        };
        let (mut sum, parts): (_, Vec<_>) =
            rayon::join(solve_coarse, || self.clusters.par_iter().map(solve_cluster).collect());
        for ((nodes, _), steps) in self.clusters.iter().zip(parts) {
            nodes.iter().zip(steps).for_each(|(&node, step)| sum[node] += step);
        }
        sum
    }
}

/// Each cluster grows by the free node that is most strongly tied to it. A hub stays alone.
fn clusters(matrix: &BlockMatrix, neighbours: &Neighbours, order: &[usize]) -> Vec<Vec<usize>> {
    let inverse_diagonals: BlockVector =
        (0..order.len()).map(|node| matrix.rows[node][&node].diagonal().map(f64::recip)).collect();
    let strength = |row: usize, column: usize, block: &Matrix6<f64>| {
        inverse_diagonals[row].dot(&(block.component_mul(block) * inverse_diagonals[column]))
    };
    let mut is_taken = hubs(neighbours);
    let mut clusters: Vec<_> = (0..order.len()).filter(|&node| is_taken[node]).map(|hub| vec![hub]).collect();
    for &seed in order {
        let (mut cluster, mut candidates) = (Vec::new(), BTreeMap::from([(seed, 0.0)]));
        while let Some((&node, _)) = candidates.iter().max_by(|a, b| f64::total_cmp(a.1, b.1)) {
            if is_taken[node] || cluster.len() == CLUSTER_SIZE {
                break;
            }
            is_taken[node] = true;
            cluster.push(node);
            candidates.remove(&node);
            for &(other, block) in neighbours[node].iter().filter(|(other, _)| !is_taken[*other]) {
                *candidates.entry(other).or_default() += strength(node.max(other), node.min(other), block);
            }
        }
        cluster.sort_unstable();
        clusters.extend(Some(cluster).filter(|cluster| !cluster.is_empty()));
    }
    clusters
}

/// The steps of a `pose` for a rigid motion of the world, and for a change of its scale about the centre of `reference`.
fn similarity_steps(pose: &Pose, reference: &Pose) -> [Matrix6<f64>; 2] {
    let centred = pose * Translation3::from(reference.inverse().translation.vector);
    let mut scale = Matrix6::zeros();
    scale.fixed_view_mut::<3, 1>(3, 0).copy_from(&centred.translation.vector);
    [rigid::adjoint(&centred), scale]
}

/// The rows and columns of some `nodes`, which are in rising order.
fn part(matrix: &BlockMatrix, nodes: &[usize]) -> BlockMatrix {
    let row = |&node: &usize| {
        let block = |(column, other)| Some((column, *matrix.rows[node].get(other)?));
        nodes.iter().enumerate().filter_map(block).collect()
    };
    BlockMatrix { rows: nodes.iter().map(row).collect() }
}

/// Pᵀ S P, for the prolongation P.
fn coarse_matrix(
    matrix: &BlockMatrix,
    neighbours: &Neighbours,
    clusters: &[Vec<usize>],
    prolongations: &[Prolongation],
) -> BlockMatrix {
    let rows_of_cluster = |(cluster, nodes): (usize, &Vec<usize>)| {
        let mut rows: [BTreeMap<usize, Matrix6<f64>>; COARSE_NODES] = Default::default();
        for &node in nodes {
            let mut products = BTreeMap::<usize, Matrix6<f64>>::new();
            for &(other, block) in neighbours[node].iter().chain(&[(node, &matrix.rows[node][&node])]) {
                for (column, right) in
                    prolongations[other].iter().filter(|own| own.0 / COARSE_NODES <= cluster)
                {
                    *products.entry(*column).or_default() +=
                        if other < node { block * right } else { block.transpose() * right };
                }
            }
            for (row, left) in &prolongations[node] {
                for (&column, product) in products.range(..=row) {
                    *rows[row % COARSE_NODES].entry(column).or_default() += left.tr_mul(product);
                }
            }
        }
        rows
    };
    let mut coarse =
        BlockMatrix { rows: clusters.par_iter().enumerate().flat_map_iter(rows_of_cluster).collect() };
    coarse.damp(COARSE_DAMPING);
    coarse
}
