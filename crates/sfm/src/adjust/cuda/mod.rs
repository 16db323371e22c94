//! The tie points on a GPU.
//!
//! The reduced system is summed by atomic additions of 64-bit integers, whose order does not matter. For that, a first pass
//! bounds the length of each column of the Jacobian, and scales it to below 2³¹. No sum of products can then overflow, and
//! each is about as precise as in `f64`. The blocks go into a hash table, so nobody needs to know beforehand which are filled.

mod arguments;

use std::cell::Cell;
use std::ops::Range;

use nalgebra::Vector6;
use rayon::prelude::*;
use tiepoint_core::cuda::{DeviceBuffer, Gpu, Kernel, KernelArgument, Module};
use tiepoint_core::{Buffer, Context, Result};
use tiepoint_geometry::camera::LENS_HEADER;
use tiepoint_scene::Observation;
use tiepoint_solve::Loss;

use self::arguments::{Batch, Camera, FilledBlock, NodeJacobian, PointFactor, Sums, View, Whitened};
use super::points::Point;
use super::problem::{Block, MAX_RESIDUAL, State, TiePoints};
use super::reduced::{BlockMatrix, NODE, ReducedSystem};
use super::{Orientation, check_cancelled};

/// The kernels of bundle adjustment.
pub static KERNELS: Module = Module {
    name: "adjust",
    source: include_str!("kernel.cu"),
    headers: &[LENS_HEADER, ("jet.cuh", include_str!("jet.cuh")), ("track.cuh", include_str!("track.cuh"))],
};

// These mirror the kernels.
const THREADS: usize = 128;
const WARP: usize = 32;
/// About so many observations have their Jacobians in memory at once.
const BATCH: usize = 1 << 19;
/// The table starts with so many places for each node, and grows by a factor when it overflows.
const PLACES_PER_NODE: usize = 32;
const TABLE_GROWTH: usize = 4;
/// The bound on a scaled column's length. A product of two leaves one bit of an `i64` spare.
const SCALED_LENGTH: f64 = (1u64 << 31) as f64;

pub struct CudaTiePoints<'a> {
    context: &'a Context,
    gpu: &'a Gpu,
    block: Block<'a>,
    starts: DeviceBuffer<u32>,
    observations: DeviceBuffer<Observation>,
    /// How many of those depend on each node.
    counts: Vec<usize>,
    table_capacity: Cell<usize>,
}

/// The kernels' view of a state, with the buffers that it points to.
struct Uploaded {
    block: arguments::Block,
    _buffers: (DeviceBuffer<View>, DeviceBuffer<Camera>),
}

/// What takes the Jacobian's columns and the residuals to fixed point.
struct Scales {
    columns: Vec<Vector6<f64>>,
    residuals: f64,
}

impl<'a> CudaTiePoints<'a> {
    pub fn new(context: &'a Context, gpu: &'a Gpu, block: Block<'a>) -> Result<Self> {
        let (tracks, mut counts) = (&block.model.tracks, vec![0; block.layout.nodes]);
        // The kernels rely on this check of the indices.
        assert_eq!(tracks.len(), block.model.points.len());
        let mut per_image = vec![0; block.model.images.len()];
        tracks.observations().iter().for_each(|observation| per_image[observation.image as usize] += 1);
        for (index, (image, count)) in block.model.images.iter().zip(per_image).enumerate() {
            block.layout.cameras[image.camera]
                .nodes
                .clone()
                .chain([index])
                .for_each(|node| counts[node] += count);
        }
        let (starts, observations) = (gpu.upload(tracks.starts())?, gpu.upload(tracks.observations())?);
        let table_capacity = Cell::new((PLACES_PER_NODE * counts.len()).next_power_of_two());
        Ok(Self { context, gpu, block, starts, observations, counts, table_capacity })
    }

    /// Runs a kernel with `threads` along x, in `layers` along y.
    ///
    /// # Safety
    /// As for [`Gpu::launch`].
    unsafe fn launch(
        &self,
        name: &'static str,
        [threads, layers]: [usize; 2],
        arguments: &[&dyn KernelArgument],
    ) -> Result<()> {
        // SAFETY: the caller vouches for the arguments.
        unsafe {
            self.gpu.launch(Kernel(&KERNELS, name), [threads.div_ceil(THREADS), layers], THREADS, arguments)
        }
    }

    fn upload_views(&self, orientation: &Orientation) -> Result<DeviceBuffer<View>> {
        self.gpu
            .upload(&Vec::from_iter(self.block.model.images.iter().zip(&orientation.poses).map(View::new)))
    }

    fn upload(&self, orientation: &Orientation, points: &Buffer<Point>) -> Result<Uploaded> {
        let Block { layout, adjustment, typical_inverse_distance, .. } = self.block;
        let views = self.upload_views(orientation)?;
        let cameras = self
            .gpu
            .upload(&Vec::from_iter(orientation.cameras.iter().zip(&layout.cameras).map(Camera::new)))?;
        let (loss, loss_scale) = match adjustment.loss {
            Loss::Cauchy(scale) => (0, scale),
            Loss::GemanMcClure(scale) => (1, scale),
        };
        let block = arguments::Block {
            views: views.pointer(),
            cameras: cameras.pointer(),
            points: points.pointer(),
            starts: self.starts.pointer(),
            observations: self.observations.pointer(),
            point_count: points.len() as u32,
            loss,
            squared_loss_scale: loss_scale * loss_scale,
            pixel_deviation: adjustment.pixel_deviation,
            max_squared_residual: MAX_RESIDUAL * MAX_RESIDUAL,
            typical_inverse_distance,
        };
        Ok(Uploaded { block, _buffers: (views, cameras) })
    }

    /// Each point's factor, and the scales.
    fn factorize_points(
        &self,
        block: &arguments::Block,
        cost: f64,
        damping: f64,
    ) -> Result<(DeviceBuffer<PointFactor>, Scales)> {
        let points = block.point_count as usize;
        let (factors, largest) =
            (self.gpu.allocate(points)?, self.gpu.zeros::<Vector6<f32>>(self.counts.len())?);
        // SAFETY: the arguments are the kernel's, with a factor for each point and six maxima for each node.
        unsafe {
            self.launch(
                "factorize_points",
                [points, 1],
                &[block, &damping, &factors.pointer(), &largest.pointer()],
            )
        }?;
        let scale = |length: f64| if length > 0.0 { SCALED_LENGTH / length } else { 1.0 };
        let of_node = |(largest, &count): (Vector6<f32>, &usize)| {
            largest.map(|own| scale(f64::from(own) * (2.0 * count as f64).sqrt()))
        };
        let columns = largest.download()?.into_iter().zip(&self.counts).map(of_node).collect();
        // Under any loss, the weighted squares add up to no more than the cost.
        Ok((factors, Scales { columns, residuals: scale(cost.sqrt()) }))
    }

    /// The points of each batch.
    fn batches(&self) -> impl Iterator<Item = Range<usize>> {
        let (starts, mut first) = (&self.block.model.tracks.starts()[..self.block.model.tracks.len()], 0);
        std::iter::from_fn(move || {
            let limit = *starts.get(first)? as usize + BATCH;
            let end = starts.partition_point(|&start| (start as usize) < limit);
            Some(std::mem::replace(&mut first, end)..end)
        })
    }

    /// `None` if the table overflows.
    fn sum_up(
        &self,
        block: &arguments::Block,
        factors: &DeviceBuffer<PointFactor>,
        scales: &Scales,
    ) -> Result<Option<ReducedSystem>> {
        let (gpu, capacity, starts) = (self.gpu, self.table_capacity.get(), self.block.model.tracks.starts());
        let (keys, blocks) = (gpu.zeros::<u64>(capacity)?, gpu.zeros::<i64>(capacity * NODE * NODE)?);
        let (gradient, counters) = (gpu.zeros::<Vector6<i64>>(self.counts.len())?, gpu.zeros::<u32>(2)?);
        let sums = Sums {
            keys: keys.pointer(),
            blocks: blocks.pointer(),
            gradient: gradient.pointer(),
            has_overflowed: counters.pointer(),
            capacity: capacity as u64,
        };
        let column_scales = gpu.upload(&scales.columns)?;
        let slots = 1 + self.block.layout.cameras.iter().map(|camera| camera.nodes.len()).max().unwrap_or(0);
        let count_in = |points: &Range<usize>| (starts[points.end] - starts[points.start]) as usize;
        let room = self.batches().map(|points| count_in(&points)).max().unwrap_or(0);
        let (whitened, jacobians, nodes) = (
            gpu.allocate::<Whitened>(room)?,
            gpu.allocate::<NodeJacobian>(slots * room)?,
            gpu.allocate::<u32>(slots * room)?,
        );
        for points in self.batches() {
            check_cancelled(self.context)?;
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
                self.launch(
                    "linearize",
                    [count, 1],
                    &[block, &factors.pointer(), &column_scales.pointer(), &scales.residuals, &batch],
                )?;
                self.launch("accumulate", [count * NODE, slots], &[&batch, &sums])?;
            }
        }
        let (filled, count) = (gpu.allocate::<FilledBlock>(capacity)?, counters.pointer().offset::<u32>(1));
        // SAFETY: the arguments are the kernel's, and there is room for a block from every place of the table.
        unsafe {
            self.launch(
                "collect_blocks",
                [capacity, 1],
                &[&sums, &column_scales.pointer(), &filled.pointer(), &count],
            )
        }?;
        let [0, count] = counters.download()?[..] else { return Ok(None) };
        let unscaled =
            |(sum, own): (Vector6<i64>, &Vector6<f64>)| sum.cast().component_div(own) / scales.residuals;
        let gradient = gradient.download()?.into_iter().zip(&scales.columns).map(unscaled).collect();
        Ok(Some(ReducedSystem {
            matrix: assemble(&filled.download_first(count as usize)?, self.counts.len()),
            gradient,
        }))
    }
}

fn assemble(blocks: &[FilledBlock], nodes: usize) -> BlockMatrix {
    const MIN_ROWS_PER_TASK: usize = 16;
    let mut rows = vec![Vec::new(); nodes];
    blocks.iter().for_each(|block| rows[block.row as usize].push(block));
    let row = |mut row: Vec<&FilledBlock>| {
        row.sort_unstable_by_key(|block| block.column);
        row.into_iter().map(|block| (block.column as usize, block.values)).collect()
    };
    BlockMatrix { rows: rows.into_par_iter().with_min_len(MIN_ROWS_PER_TASK).map(row).collect() }
}

impl TiePoints for CudaTiePoints<'_> {
    fn cost(&self, orientation: &Orientation, points: &Buffer<Point>) -> Result<f64> {
        let (uploaded, sums) = (
            self.upload(orientation, points)?,
            self.gpu.allocate::<f64>(points.len().next_multiple_of(THREADS) / WARP)?,
        );
        // SAFETY: the arguments are the kernel's, with a sum for each warp.
        unsafe { self.launch("cost", [points.len(), 1], &[&uploaded.block, &sums.pointer()]) }?;
        Ok(sums.download()?.iter().sum())
    }

    fn eliminate(&self, state: &State, damping: f64) -> Result<ReducedSystem> {
        let uploaded = self.upload(&state.orientation, &state.points)?;
        let (factors, scales) = self.factorize_points(&uploaded.block, state.tie_cost, damping)?;
        loop {
            match self.sum_up(&uploaded.block, &factors, &scales)? {
                Some(system) => return Ok(system),
                None => self.table_capacity.update(|capacity| capacity * TABLE_GROWTH),
            }
        }
    }

    fn back_substitute(
        &self,
        state: &State,
        damping: f64,
        steps: &[Vector6<f64>],
        stepped: &Orientation,
    ) -> Result<Buffer<Point>> {
        let (uploaded, count) = (self.upload(&state.orientation, &state.points)?, state.points.len());
        let (steps, views, points) =
            (self.gpu.upload(steps)?, self.upload_views(stepped)?, self.gpu.allocate(count)?);
        // SAFETY: the arguments are the kernel's, with a step for each node, a view for each image, and room for each point.
        unsafe {
            self.launch(
                "back_substitute",
                [count, 1],
                &[&uploaded.block, &damping, &steps.pointer(), &views.pointer(), &points.pointer()],
            )
        }?;
        Ok(Buffer::Cuda(points))
    }
}
