//! The Schur complement of one run of points.

use std::collections::BTreeMap;

use fearless_simd::Simd;
use nalgebra::{Matrix6, Vector6};
use tiepoint_scene::Observation;

use super::track::{Linearized, PointEquations, Views};
use crate::adjust::layout::MAX_CAMERA_NODES;
use crate::adjust::points::Point;
use crate::adjust::reduced::{Column, NODE, PaddedBlock, add_products, combine, unpadded};

const NONE: u32 = u32::MAX;

/// What a run adds to the reduced system.
pub struct PartialSystem {
    /// Each with its row and column, and in their order.
    blocks: Vec<([usize; 2], Matrix6<f64>)>,
    gradients: BTreeMap<usize, Vector6<f64>>,
}

impl PartialSystem {
    pub fn add_row(&self, node: usize, row: &mut BTreeMap<usize, Matrix6<f64>>, gradient: &mut Vector6<f64>) {
        let Some(own) = self.gradients.get(&node) else { return };
        *gradient += own;
        let first = self.blocks.partition_point(|([row, _], _)| *row < node);
        for ([_, column], block) in self.blocks[first..].iter().take_while(|([row, _], _)| *row == node) {
            *row.entry(*column).or_default() += block;
        }
    }
}

/// The part of the reduced system that a run has touched so far. It numbers its own nodes, as it meets them.
#[derive(Default)]
struct Sums {
    /// The local number of each node of the whole system, or `NONE`.
    numbers: Vec<u32>,
    /// By local number.
    nodes: Vec<usize>,
    gradients: Vec<Column>,
    /// The place among the `blocks` of each entry of the lower triangle, or `NONE`.
    places: Vec<u32>,
    blocks: Vec<PaddedBlock>,
}

impl Sums {
    #[inline(always)]
    fn number(&mut self, node: usize) -> usize {
        if self.numbers[node] == NONE {
            self.numbers[node] = self.nodes.len() as u32;
            self.nodes.push(node);
            self.gradients.push(Column::default());
            self.places.resize(self.places.len() + self.nodes.len(), NONE);
        }
        self.numbers[node] as usize
    }

    /// Adds `sign` · Jᵀ J to the matrix and `sign` · Jᵀ `residual` to the gradient, for a J with these `parts`.
    #[inline(always)]
    fn add<S: Simd, const ROWS: usize>(
        &mut self,
        simd: S,
        sign: f64,
        parts: &[Part<ROWS>],
        residual: [f64; ROWS],
    ) {
        for (index, own) in parts.iter().enumerate() {
            let gradient = &mut self.gradients[own.number];
            *gradient = combine(simd, gradient, &own.rows, &residual.map(|value| sign * value));
            for other in &parts[..=index] {
                let (left, right) =
                    std::hint::select_unpredictable(own.number > other.number, (own, other), (other, own));
                let place = &mut self.places[left.number * (left.number + 1) / 2 + right.number];
                if *place == NONE {
                    *place = self.blocks.len() as u32;
                    self.blocks.push(PaddedBlock::default());
                }
                add_products(simd, &mut self.blocks[*place as usize], sign, &left.rows, &right.rows);
            }
        }
    }
}

/// The columns of a matrix that belong to one node, row by row.
#[derive(Clone, Copy)]
struct Part<const ROWS: usize> {
    /// The node's local number.
    number: usize,
    rows: [Column; ROWS],
}

pub struct Elimination<'a> {
    views: &'a Views<'a>,
    damping: f64,
    sums: Sums,
    /// The current point's block of the Hessian with each node that it depends on.
    couplings: Vec<Part<3>>,
}

impl<'a> Elimination<'a> {
    pub fn new(views: &'a Views<'a>, nodes: usize, damping: f64) -> Self {
        Self {
            views,
            damping,
            sums: Sums { numbers: vec![NONE; nodes], ..Sums::default() },
            couplings: Vec::new(),
        }
    }

    /// Adds the observations of one `point`, and eliminates it.
    #[inline(always)]
    pub fn add<S: Simd>(&mut self, simd: S, point: &Point, track: &[Observation]) {
        let mut equations = PointEquations::default();
        let mut parts = [Part { number: 0, rows: Default::default() }; 1 + MAX_CAMERA_NODES];
        self.couplings.clear();
        for observation in track {
            let Some(own) = self.views.linearize(point, track, observation) else { continue };
            equations.add(&own.by_point, &own.residual);
            let parts = &mut parts[..1 + own.layout.nodes.len()];
            self.split_jacobian(point, &own, observation.image as usize, parts);
            self.sums.add(simd, 1.0, parts, own.residual.into());
            for &Part { number, ref rows } in &*parts {
                let index =
                    self.couplings.iter().position(|known| known.number == number).unwrap_or_else(|| {
                        self.couplings.push(Part { number, rows: Default::default() });
                        self.couplings.len() - 1
                    });
                for (sum, by_axis) in self.couplings[index].rows.iter_mut().zip(&own.by_point.data.0) {
                    *sum = combine(simd, sum, rows, by_axis);
                }
            }
        }
        let Some(inverse) = equations.inverse_factor(self.damping) else { return };
        for coupling in &mut self.couplings {
            let rows = coupling.rows;
            for (row, factors) in coupling.rows.iter_mut().zip(&inverse.transpose().data.0) {
                *row = combine(simd, &Column::default(), &rows, factors);
            }
        }
        self.sums.add(simd, -1.0, &self.couplings, (inverse * equations.gradient).into());
    }

    /// Fills the `parts` with the Jacobian by the pose, and by each node of the camera.
    #[inline(always)]
    fn split_jacobian(&mut self, point: &Point, own: &Linearized, image: usize, parts: &mut [Part<2>]) {
        let by_pose = |axis: usize| {
            let by_ray = own.by_ray.row(axis).transpose();
            let (by_rotation, by_translation) = (own.ray.cross(&by_ray), by_ray * point.inverse_distance);
            Column::new([
                by_rotation.x,
                by_rotation.y,
                by_rotation.z,
                by_translation.x,
                by_translation.y,
                by_translation.z,
            ])
        };
        parts[0] = Part { number: self.sums.number(image), rows: [by_pose(0), by_pose(1)] };
        for (part, node) in parts[1..].iter_mut().zip(own.layout.nodes.clone()) {
            *part = Part { number: self.sums.number(node), rows: Default::default() };
        }
        for &(parameter, place) in &own.layout.places {
            for (row, derivative) in
                parts[1 + place / NODE].rows.iter_mut().zip(&own.by_parameters.data.0[parameter])
            {
                row.0[place % NODE] += derivative * own.scale;
            }
        }
    }

    pub fn finish(self) -> PartialSystem {
        let Sums { nodes, gradients, places, blocks, .. } = self.sums;
        let entries = (0..nodes.len()).flat_map(|row| (0..=row).map(move |column| [row, column]));
        let mut filled: Vec<_> = entries
            .zip(places)
            .filter(|(_, place)| *place != NONE)
            .map(|(entry, place)| (entry.map(|number| nodes[number]), place))
            .collect();
        filled.sort_unstable_by_key(|&([row, column], _)| [row.max(column), row.min(column)]);
        let below_diagonal = |([row, column], place): ([usize; 2], u32)| {
            let block = unpadded(&blocks[place as usize]);
            if row >= column { ([row, column], block) } else { ([column, row], block.transpose()) }
        };
        let gradients = nodes.into_iter().zip(gradients.iter().map(Column::vector)).collect();
        PartialSystem { blocks: filled.into_iter().map(below_diagonal).collect(), gradients }
    }
}
