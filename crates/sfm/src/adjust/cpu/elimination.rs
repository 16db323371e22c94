//! The Schur complement of one run of points.

use std::collections::BTreeMap;

use fearless_simd::Simd;
use nalgebra::{Matrix2x3, Matrix6, Vector2, Vector6};
use tiepoint_geometry::rigid::gradient_by_step;
use tiepoint_scene::Observation;

use super::track::{PointEquations, Views};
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
    /// Where each was last among the couplings of a point.
    coupling_places: Vec<usize>,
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
            self.coupling_places.push(0);
            self.places.resize(self.places.len() + self.nodes.len(), NONE);
        }
        self.numbers[node] as usize
    }

    /// Adds `weight` · Jᵀ J to the matrix and `weight` · Jᵀ `residual` to the gradient, for a J with these `parts`.
    #[inline(always)]
    fn add<S: Simd, const ROWS: usize>(
        &mut self,
        simd: S,
        weight: f64,
        parts: &[Part<ROWS>],
        residual: [f64; ROWS],
    ) {
        for (index, own) in parts.iter().enumerate() {
            let gradient = &mut self.gradients[own.number];
            *gradient = combine(simd, gradient, &own.rows, &residual.map(|value| weight * value));
            for other in &parts[..=index] {
                let (left, right) =
                    std::hint::select_unpredictable(own.number > other.number, (own, other), (other, own));
                let place = &mut self.places[left.number * (left.number + 1) / 2 + right.number];
                if *place == NONE {
                    *place = self.blocks.len() as u32;
                    self.blocks.push(PaddedBlock::default());
                }
                add_products(simd, &mut self.blocks[*place as usize], weight, &left.rows, &right.rows);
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

impl<const ROWS: usize> Default for Part<ROWS> {
    #[inline(always)]
    fn default() -> Self {
        Self { number: 0, rows: [Column::default(); ROWS] }
    }
}

/// One observation of the current point.
#[derive(Clone, Copy, Default)]
struct Linearized {
    error: Vector2<f64>,
    weight: f64,
    by_point: Matrix2x3<f64>,
    /// How many of the `parts` are used: one for the pose, and one for each node of the camera.
    nodes: usize,
    parts: [Part<2>; 1 + MAX_CAMERA_NODES],
}

pub struct Elimination<'a> {
    views: &'a Views<'a>,
    damping: f64,
    sums: Sums,
    /// It only grows, and is overwritten in place.
    linearized: Vec<Linearized>,
    /// The current point's block of the Hessian with each node that it depends on.
    couplings: Vec<Part<3>>,
}

impl<'a> Elimination<'a> {
    pub fn new(views: &'a Views<'a>, nodes: usize, damping: f64) -> Self {
        let sums = Sums { numbers: vec![NONE; nodes], ..Sums::default() };
        Self { views, damping, sums, linearized: Vec::new(), couplings: Vec::new() }
    }

    /// Adds the observations of one `point`, and eliminates it.
    #[inline(always)]
    pub fn add<S: Simd>(&mut self, simd: S, point: &Point, track: &[Observation]) {
        let (count, mut equations) = (self.linearize(point, track), PointEquations::default());
        let observations = &self.linearized[..count];
        for own in observations {
            equations.add(&own.by_point, &own.error, own.weight);
        }
        let Some(inverse) = equations.inverse_factor(self.damping) else { return };
        self.couplings.clear();
        for own in observations {
            let (parts, whitened) =
                (&own.parts[..own.nodes], own.by_point * inverse.transpose() * own.weight);
            self.sums.add(simd, own.weight, parts, own.error.into());
            for &Part { number, ref rows } in parts {
                let place = &mut self.sums.coupling_places[number];
                if self.couplings.get(*place).is_none_or(|known| known.number != number) {
                    *place = self.couplings.len();
                    self.couplings.push(Part { number, ..Part::default() });
                }
                for (sum, by_axis) in self.couplings[*place].rows.iter_mut().zip(&whitened.data.0) {
                    *sum = combine(simd, sum, rows, by_axis);
                }
            }
        }
        self.sums.add(simd, -1.0, &self.couplings, (inverse * equations.gradient).into());
    }

    /// Returns how many observations are not cut off.
    #[inline(always)]
    fn linearize(&mut self, point: &Point, track: &[Observation]) -> usize {
        if self.linearized.len() < track.len() {
            self.linearized.resize(track.len(), Linearized::default());
        }
        let mut count = 0;
        for observation in track {
            let sight = self.views.sight(point, track, observation);
            let Some(projected) = sight.view.camera.project_with_jacobians(&sight.ray) else { continue };
            let (own, layout) = (&mut self.linearized[count], sight.view.layout);
            own.error = projected.position - observation.position();
            own.by_point = self.views.by_point(point, &sight, &projected.by_point);
            let Some(weight) =
                self.views.weight(observation, &own.error).filter(|_| own.by_point.sum().is_finite())
            else {
                continue;
            };
            (own.weight, own.nodes, count) = (weight, 1 + layout.nodes.len(), count + 1);
            own.parts[0].number = self.sums.number(observation.image as usize);
            for (row, by_ray) in own.parts[0].rows.iter_mut().zip(projected.by_point.transpose().data.0) {
                let by_step = gradient_by_step(&sight.ray, point.inverse_distance, &by_ray.into());
                row.0[..NODE].copy_from_slice(by_step.as_slice());
            }
            for (part, node) in own.parts[1..].iter_mut().zip(layout.nodes.clone()) {
                *part = Part { number: self.sums.number(node), ..Part::default() };
            }
            for &(parameter, place) in &layout.places {
                for (row, derivative) in own.parts[1 + place / NODE]
                    .rows
                    .iter_mut()
                    .zip(&projected.by_parameters.data.0[parameter])
                {
                    row.0[place % NODE] += derivative;
                }
            }
        }
        count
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
