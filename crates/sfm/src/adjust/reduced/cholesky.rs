//! Cholesky's factorisation S = L Lᵀ within the matrix's envelope.
//!
//! A row of L is filled only from the first block of the same row of S on. The reverse Cuthill–McKee order keeps that near
//! the diagonal (George and Liu, 1981), so a strip or a ring of photos costs linear time, however long it is.

use fearless_simd::{Level, Simd, dispatch};
use nalgebra::{Matrix6, Vector6};
use tiepoint_core::{Context, Result};

use super::{
    BlockMatrix, BlockVector, Column, Neighbours, PaddedBlock, add_products, combine, hubs, unpadded,
};
use crate::adjust::check_cancelled;

/// An order of the nodes, and the shape that it gives to L.
pub struct Envelope {
    /// The node of each row.
    pub order: Vec<usize>,
    /// The row of each node.
    rows: Vec<usize>,
    /// The first filled column of each row.
    first_columns: Vec<usize>,
}

impl Envelope {
    pub fn new(neighbours: &Neighbours) -> Self {
        let order = reverse_cuthill_mckee(neighbours);
        let mut rows = vec![0; order.len()];
        order.iter().enumerate().for_each(|(row, &node)| rows[node] = row);
        let first = |&node: &usize| {
            neighbours[node].iter().map(|&(other, _)| rows[other]).fold(rows[node], usize::min)
        };
        Self { first_columns: order.iter().map(first).collect(), order, rows }
    }

    /// How many products of two blocks the factorisation takes.
    pub fn products(&self) -> usize {
        // A column with n blocks below the diagonal takes one for each pair of them.
        let mut starting = vec![0; self.order.len()];
        self.first_columns.iter().for_each(|&column| starting[column] += 1);
        let heights = starting.iter().scan(0, |height, rows| {
            *height = *height + rows - 1;
            Some(*height)
        });
        heights.map(|height: usize| height * (height + 1) / 2).sum()
    }
}

/// Hubs go last, where their full rows fill no others.
fn reverse_cuthill_mckee(neighbours: &Neighbours) -> Vec<usize> {
    let is_hub = hubs(neighbours);
    let breadth_first = |start: usize, visited: &mut [bool]| {
        let (mut found, mut next) = (vec![start], 0);
        visited[start] = true;
        while let Some(&node) = found.get(next) {
            let known = found.len();
            found.extend(
                neighbours[node]
                    .iter()
                    .map(|own| own.0)
                    .filter(|&other| !std::mem::replace(&mut visited[other], true)),
            );
            found[known..].sort_by_key(|&other| neighbours[other].len());
            next += 1;
        }
        found
    };
    let (mut order, mut explored, mut ordered) = (Vec::new(), is_hub.clone(), is_hub.clone());
    for node in 0..neighbours.len() {
        if !explored[node] {
            // The last node that a first search finds lies at the rim.
            let rim = breadth_first(node, &mut explored).pop().unwrap_or(node);
            order.extend(breadth_first(rim, &mut ordered).into_iter().rev());
        }
    }
    order.extend((0..neighbours.len()).filter(|&node| is_hub[node]));
    order
}

pub struct Cholesky {
    level: Level,
    envelope: Envelope,
    /// Each row's blocks of L, from its first column to just before the diagonal.
    rows: Vec<Vec<PaddedBlock>>,
    /// The inverses of the blocks on the diagonal.
    inverses: Vec<Matrix6<f64>>,
}

impl Cholesky {
    /// `None` unless the `matrix` is positive definite.
    pub fn new(context: &Context, matrix: &BlockMatrix, envelope: Envelope) -> Result<Option<Self>> {
        let mut factor = Self { level: context.simd(), envelope, rows: Vec::new(), inverses: Vec::new() };
        for row in 0..matrix.rows.len() {
            check_cancelled(context)?;
            if dispatch!(factor.level, simd => factor.add_row(simd, matrix, row)).is_none() {
                return Ok(None);
            }
        }
        Ok(Some(factor))
    }

    #[inline(always)]
    fn add_row<S: Simd>(&mut self, simd: S, matrix: &BlockMatrix, row: usize) -> Option<()> {
        let Envelope { order, first_columns, .. } = &self.envelope;
        let (first, node) = (first_columns[row], order[row]);
        let given = |other: usize| {
            let block = match other <= node {
                true => matrix.rows[node].get(&other).copied(),
                false => matrix.rows[other].get(&node).map(Matrix6::transpose),
            };
            block.unwrap_or_default().data.0.map(Column::new)
        };
        let mut own: Vec<PaddedBlock> = Vec::with_capacity(row - first);
        for column in first..row {
            let (mut block, shared) = (given(order[column]), first.max(first_columns[column]));
            let above = &self.rows[column][shared - first_columns[column]..];
            add_products(simd, &mut block, -1.0, own[shared - first..].as_flattened(), above.as_flattened());
            let mut solved = PaddedBlock::default();
            add_products(simd, &mut solved, 1.0, &block, &self.inverses[column].data.0.map(Column::new));
            own.push(solved);
        }
        let mut diagonal = given(node);
        add_products(simd, &mut diagonal, -1.0, own.as_flattened(), own.as_flattened());
        self.inverses
            .push(unpadded(&diagonal).cholesky()?.unpack().solve_lower_triangular(&Matrix6::identity())?);
        self.rows.push(own);
        Some(())
    }

    pub fn solve(&self, right_side: &[Vector6<f64>]) -> BlockVector {
        let mut solution: BlockVector = self.envelope.order.iter().map(|&node| right_side[node]).collect();
        dispatch!(self.level, simd => self.substitute(simd, &mut solution));
        self.envelope.rows.iter().map(|&row| solution[row]).collect()
    }

    /// Solves with L, and then with Lᵀ.
    #[inline(always)]
    fn substitute<S: Simd>(&self, simd: S, vector: &mut [Vector6<f64>]) {
        let rows = self.rows.iter().zip(&self.envelope.first_columns).enumerate();
        for (row, (blocks, &first)) in rows.clone() {
            let known = combine(
                simd,
                &Column::default(),
                blocks.as_flattened(),
                bytemuck::cast_slice(&vector[first..row]),
            );
            vector[row] = self.inverses[row] * (vector[row] - known.vector());
        }
        for (row, (blocks, &first)) in rows.rev() {
            let own = self.inverses[row].tr_mul(&vector[row]);
            vector[row] = own;
            let earlier: &mut [f64] = bytemuck::cast_slice_mut(&mut vector[first..row]);
            for (value, column) in earlier.iter_mut().zip(blocks.as_flattened()) {
                *value -= column.vector().dot(&own);
            }
        }
    }
}
