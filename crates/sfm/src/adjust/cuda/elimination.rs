//! The Schur complement on a GPU.
//!
//! It is summed by atomic additions of 64-bit integers, whose order does not matter. For that, a first pass bounds the length
//! of each column of the Jacobian, which is then scaled to at most 2³¹. No sum of products can overflow, and each is about as
//! precise as in `f64`. The blocks go into a hash table, so nobody needs to know beforehand which are filled.

use std::ops::Range;

use nalgebra::Vector6;
use rayon::prelude::*;
use tiepoint_core::Result;
use tiepoint_core::cuda::DeviceBuffer;

use super::CudaTiePoints;
use super::arguments::{Batch, Bundle, FilledBlock, NodeJacobian, PointFactor, Sums, Whitened};
use crate::adjust::check_cancelled;
use crate::adjust::reduced::{BlockMatrix, NODE, ReducedSystem};

/// About so many observations have their Jacobians in memory at once.
const BATCH: usize = 1 << 19;
/// The bound on a scaled column's length. A product of two leaves one bit of an `i64` spare.
const SCALED_LENGTH: f64 = (1u64 << 31) as f64;
const MIN_ROWS_PER_TASK: usize = 16;

/// What the first pass has found.
pub struct Elimination<'a> {
    owner: &'a CudaTiePoints<'a>,
    bundle: &'a Bundle,
    factors: DeviceBuffer<PointFactor>,
    /// What takes the Jacobian's columns to fixed point.
    scales: Vec<Vector6<f64>>,
    uploaded_scales: DeviceBuffer<Vector6<f64>>,
    residual_scale: f64,
}

impl<'a> Elimination<'a> {
    /// The `cost` is that of the `bundle`.
    pub fn new(owner: &'a CudaTiePoints<'a>, bundle: &'a Bundle, cost: f64, damping: f64) -> Result<Self> {
        let (gpu, points) = (owner.gpu, bundle.point_count as usize);
        let (factors, largest) = (gpu.allocate(points)?, gpu.zeros::<Vector6<f32>>(owner.counts.len())?);
        // SAFETY: the arguments are the kernel's, with a factor for each point and six maxima for each node.
        unsafe {
            owner.launch(
                "factorize_points",
                [points, 1],
                &[bundle, &damping, &factors.pointer(), &largest.pointer()],
            )
        }?;
        let scale = |length: f64| if length > 0.0 { SCALED_LENGTH / length } else { 1.0 };
        let of_node = |(largest, &count): (Vector6<f32>, &usize)| {
            largest.map(|own| scale(f64::from(own) * (2.0 * count as f64).sqrt()))
        };
        let scales: Vec<_> = largest.download()?.into_iter().zip(&owner.counts).map(of_node).collect();
        // Under any loss, the weighted squares add up to no more than the cost.
        let residual_scale = scale(cost.sqrt());
        Ok(Self { owner, bundle, factors, uploaded_scales: gpu.upload(&scales)?, scales, residual_scale })
    }

    /// With a table of `capacity` places, a power of two; `None` if that overflows.
    pub fn sum_up(&self, capacity: usize) -> Result<Option<ReducedSystem>> {
        let (gpu, nodes) = (self.owner.gpu, self.scales.len());
        let (keys, blocks) = (gpu.zeros::<u64>(capacity)?, gpu.zeros::<i64>(capacity * NODE * NODE)?);
        let (gradient, counters) = (gpu.zeros::<Vector6<i64>>(nodes)?, gpu.zeros::<u32>(3)?);
        let [filled_count, has_overflowed, collected_count] =
            [0, 1, 2].map(|index| counters.pointer().offset::<u32>(index));
        let sums = Sums {
            keys: keys.pointer(),
            blocks: blocks.pointer(),
            gradient: gradient.pointer(),
            filled_count,
            has_overflowed,
            capacity: capacity as u64,
        };
        self.add_batches(&sums)?;
        let [count, 0, _] = counters.download()?[..] else { return Ok(None) };
        let filled = gpu.allocate::<FilledBlock>(count as usize)?;
        // SAFETY: the arguments are the kernel's, and there is room for every filled place of the table.
        unsafe {
            self.owner.launch(
                "collect_blocks",
                [capacity, 1],
                &[&sums, &self.uploaded_scales.pointer(), &filled.pointer(), &collected_count],
            )
        }?;
        let unscaled = |(sum, scales): (Vector6<i64>, &Vector6<f64>)| {
            sum.cast().component_div(scales) / self.residual_scale
        };
        let gradient = gradient.download()?.into_iter().zip(&self.scales).map(unscaled).collect();
        Ok(Some(ReducedSystem { matrix: assemble(&filled.download()?, nodes), gradient }))
    }

    fn add_batches(&self, sums: &Sums) -> Result<()> {
        let (owner, starts) = (self.owner, self.owner.bundle.model.tracks.starts());
        let slots =
            1 + owner.bundle.layout.cameras.iter().map(|camera| camera.nodes.len()).max().unwrap_or(0);
        let count_in = |points: &Range<usize>| (starts[points.end] - starts[points.start]) as usize;
        let room = batches(starts).map(|points| count_in(&points)).max().unwrap_or(0);
        let (whitened, nodes) =
            (owner.gpu.allocate::<Whitened>(room)?, owner.gpu.allocate::<u32>(slots * room)?);
        let jacobians = owner.gpu.allocate::<NodeJacobian>(slots * room)?;
        let (factors, scales) = (self.factors.pointer(), self.uploaded_scales.pointer());
        for points in batches(starts) {
            check_cancelled(owner.context)?;
            let count = count_in(&points);
            let batch = Batch {
                first_point: points.start as u32,
                end_point: points.end as u32,
                count: count as u32,
                slots: slots as u32,
                whitened: whitened.pointer(),
                jacobians: jacobians.pointer(),
                nodes: nodes.pointer(),
            };
            // SAFETY: the arguments are the kernels'. The batch has room for each slot of each of its observations, the
            // scales and the gradient have an entry for each node, and places in the table wrap at its capacity.
            unsafe {
                owner.launch(
                    "linearize",
                    [count, 1],
                    &[self.bundle, &factors, &scales, &self.residual_scale, &batch],
                )?;
                owner.launch("accumulate", [count * NODE, slots], &[&batch, sums])?;
            }
        }
        Ok(())
    }
}

/// The points of each batch, from where their tracks start.
fn batches(starts: &[u32]) -> impl Iterator<Item = Range<usize>> {
    let (starts, mut first) = (&starts[..starts.len() - 1], 0);
    std::iter::from_fn(move || {
        let limit = *starts.get(first)? as usize + BATCH;
        let end = starts.partition_point(|&start| (start as usize) < limit);
        Some(std::mem::replace(&mut first, end)..end)
    })
}

fn assemble(blocks: &[FilledBlock], nodes: usize) -> BlockMatrix {
    let mut rows = vec![Vec::new(); nodes];
    blocks.iter().for_each(|block| rows[block.row as usize].push(block));
    let row = |mut row: Vec<&FilledBlock>| {
        row.sort_unstable_by_key(|block| block.column);
        row.into_iter().map(|block| (block.column as usize, block.values)).collect()
    };
    BlockMatrix { rows: rows.into_par_iter().with_min_len(MIN_ROWS_PER_TASK).map(row).collect() }
}
