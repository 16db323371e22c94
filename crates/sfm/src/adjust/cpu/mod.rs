//! The tie points on the CPU.
//!
//! The points are cut into runs that do not depend on the number of threads. Each run has sums of its own, which stay in
//! the cache, and those are added in the runs' order.

mod elimination;
mod track;

use fearless_simd::dispatch;

use rayon::prelude::*;
use tiepoint_core::{Buffer, Context, Result};

use self::elimination::{Elimination, PartialSystem};
use self::track::Views;
use super::points::Point;
use super::problem::{Bundle, State, TiePoints};
use super::reduced::ReducedSystem;
use super::{Orientation, check_cancelled};

/// The points are eliminated in about this many runs, as far as the limits on a run's length allow.
const RUNS: usize = 64;
const MIN_RUN: usize = 256;
const MAX_RUN: usize = 8192;
/// So many runs for each thread have their sums in memory at once.
const RUNS_PER_THREAD: usize = 4;

pub struct CpuTiePoints<'a> {
    context: &'a Context,
    bundle: Bundle<'a>,
    /// The points by their lowest image, so that a run touches few blocks.
    order: Vec<u32>,
}

impl<'a> CpuTiePoints<'a> {
    pub fn new(context: &'a Context, bundle: Bundle<'a>) -> Self {
        let model = bundle.model;
        let lowest_image =
            |point: usize| model.tracks[point].iter().map(|observation| observation.image).min();
        let mut keys: Vec<_> = (0..model.points.len())
            .into_par_iter()
            .with_min_len(MAX_RUN)
            .map(|point| u64::from(lowest_image(point).unwrap_or(0)) << 32 | point as u64)
            .collect();
        keys.par_sort_unstable();
        let order = keys.into_iter().map(|key| key as u32).collect();
        Self { context, bundle, order }
    }
}

impl TiePoints for CpuTiePoints<'_> {
    fn cost(&self, orientation: &Orientation, points: &Buffer<Point>) -> Result<f64> {
        let (views, tracks) = (Views::new(self.bundle, orientation), &self.bundle.model.tracks);
        let cost_of_run = |(run, points): (usize, &[Point])| {
            dispatch!(self.context.simd(), _simd => {
                let mut cost = 0.0;
                for (point, index) in points.iter().zip(run * MIN_RUN..) {
                    cost += views.cost(point, &tracks[index]);
                }
                cost
            })
        };
        let costs: Vec<f64> = points.host().par_chunks(MIN_RUN).enumerate().map(cost_of_run).collect();
        Ok(costs.iter().sum())
    }

    fn eliminate(&self, state: &State, damping: f64) -> Result<ReducedSystem> {
        let (views, points, tracks) =
            (Views::new(self.bundle, &state.orientation), state.points.host(), &self.bundle.model.tracks);
        let eliminate_run = |run: &[u32]| {
            let mut elimination = Elimination::new(&views, self.bundle.layout.nodes, damping);
            dispatch!(self.context.simd(), simd => {
                for &point in run {
                    elimination.add(simd, &points[point as usize], &tracks[point as usize]);
                }
            });
            elimination.finish()
        };
        let length = self.order.len().div_ceil(RUNS).clamp(MIN_RUN, MAX_RUN);
        let mut system = ReducedSystem::zeros(self.bundle.layout.nodes);
        for runs in self.order.chunks(length * RUNS_PER_THREAD * self.context.threads()) {
            check_cancelled(self.context)?;
            let parts: Vec<PartialSystem> =
                runs.par_chunks(length).with_max_len(1).map(eliminate_run).collect();
            let rows = system.matrix.rows.par_iter_mut().zip(&mut system.gradient).enumerate();
            rows.for_each(|(node, (row, gradient))| {
                parts.iter().for_each(|part| part.add_row(node, row, gradient))
            });
        }
        Ok(system)
    }

    fn stepped_points(&self, state: &State, damping: f64, stepped: &Orientation) -> Result<Buffer<Point>> {
        let (views, stepped, tracks) = (
            Views::new(self.bundle, &state.orientation),
            Views::new(self.bundle, stepped),
            &self.bundle.model.tracks,
        );
        let (old, mut new) = (state.points.host(), self.context.allocate::<Point>(state.points.len())?);
        new.host_mut().par_chunks_mut(MIN_RUN).enumerate().for_each(|(run, points)| { let mut weights = Vec::new();
            dispatch!(self.context.simd(), _simd => {
                for (point, index) in points.iter_mut().zip(run * MIN_RUN..) {
                    *point = views.stepped_point(&old[index], &tracks[index], damping, &stepped, &mut weights);
                }
            })
        });
        Ok(new)
    }
}
