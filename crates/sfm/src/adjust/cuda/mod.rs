//! The tie points on a GPU.

mod arguments;
mod elimination;

use std::cell::Cell;

use tiepoint_core::cuda::{DeviceBuffer, Gpu, Kernel, KernelArgument, Module};
use tiepoint_core::{Buffer, Context, Result};
use tiepoint_geometry::camera::LENS_HEADER;
use tiepoint_scene::Observation;
use tiepoint_solve::Loss;

use self::arguments::{Camera, View};
use self::elimination::Elimination;
use super::Orientation;
use super::points::Point;
use super::problem::{Bundle, MAX_SQUARED_RESIDUAL, State, TiePoints};
use super::reduced::ReducedSystem;

/// The kernels of bundle adjustment.
pub static KERNELS: Module = Module {
    name: "adjust",
    source: include_str!("kernel.cu"),
    headers: &[LENS_HEADER, ("jet.cuh", include_str!("jet.cuh")), ("track.cuh", include_str!("track.cuh"))],
};

// These mirror the kernels.
const THREADS: usize = 128;
const WARP: usize = 32;
/// The hash table starts with so many places for each node, and grows by a factor when it overflows.
const PLACES_PER_NODE: usize = 32;
const TABLE_GROWTH: usize = 4;

pub struct CudaTiePoints<'a> {
    context: &'a Context,
    gpu: &'a Gpu,
    bundle: Bundle<'a>,
    starts: DeviceBuffer<u32>,
    observations: DeviceBuffer<Observation>,
    /// How many of those depend on each node.
    counts: Vec<usize>,
    table_capacity: Cell<usize>,
}

/// The kernels' view of a state, with the buffers that it points to.
struct Uploaded {
    bundle: arguments::Bundle,
    _buffers: (DeviceBuffer<View>, DeviceBuffer<Camera>),
}

impl<'a> CudaTiePoints<'a> {
    pub fn new(context: &'a Context, gpu: &'a Gpu, bundle: Bundle<'a>) -> Result<Self> {
        let (tracks, mut counts) = (&bundle.model.tracks, vec![0; bundle.layout.nodes]);
        // The kernels rely on this check, and on that of each index while it is counted.
        assert_eq!(tracks.len(), bundle.model.points.len());
        let mut per_image = vec![0; bundle.model.images.len()];
        tracks.observations().iter().for_each(|observation| per_image[observation.image as usize] += 1);
        for (index, (image, count)) in bundle.model.images.iter().zip(per_image).enumerate() {
            counts[index] = count;
            bundle.layout.cameras[image.camera].nodes.clone().for_each(|node| counts[node] += count);
        }
        let (starts, observations) = (gpu.upload(tracks.starts())?, gpu.upload(tracks.observations())?);
        let table_capacity = Cell::new((PLACES_PER_NODE * counts.len()).next_power_of_two());
        Ok(Self { context, gpu, bundle, starts, observations, counts, table_capacity })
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

    fn upload(&self, orientation: &Orientation, points: &Buffer<Point>) -> Result<Uploaded> {
        let Bundle { model, layout, adjustment, typical_inverse_distance } = self.bundle;
        let views: Vec<_> = model.images.iter().zip(&orientation.poses).map(View::new).collect();
        let cameras: Vec<_> = orientation.cameras.iter().zip(&layout.cameras).map(Camera::new).collect();
        let (views, cameras) = (self.gpu.upload(&views)?, self.gpu.upload(&cameras)?);
        let (loss, loss_scale) = match adjustment.loss {
            Loss::Cauchy(scale) => (0, scale),
            Loss::GemanMcClure(scale) => (1, scale),
        };
        let bundle = arguments::Bundle {
            views: views.pointer(),
            cameras: cameras.pointer(),
            points: points.pointer(),
            starts: self.starts.pointer(),
            observations: self.observations.pointer(),
            point_count: points.len() as u32,
            loss,
            squared_loss_scale: loss_scale * loss_scale,
            pixel_deviation: adjustment.pixel_deviation,
            max_squared_residual: MAX_SQUARED_RESIDUAL,
            typical_inverse_distance,
        };
        Ok(Uploaded { bundle, _buffers: (views, cameras) })
    }
}

impl TiePoints for CudaTiePoints<'_> {
    fn cost(&self, orientation: &Orientation, points: &Buffer<Point>) -> Result<f64> {
        let uploaded = self.upload(orientation, points)?;
        let sums = self.gpu.allocate::<f64>(points.len().next_multiple_of(THREADS) / WARP)?;
        // SAFETY: the arguments are the kernel's, with a sum for each warp.
        unsafe { self.launch("cost", [points.len(), 1], &[&uploaded.bundle, &sums.pointer()]) }?;
        Ok(sums.download()?.iter().sum())
    }

    fn eliminate(&self, state: &State, damping: f64) -> Result<ReducedSystem> {
        let uploaded = self.upload(&state.orientation, &state.points)?;
        let elimination = Elimination::new(self, &uploaded.bundle, state.tie_cost, damping)?;
        loop {
            match elimination.sum_up(self.table_capacity.get())? {
                Some(system) => return Ok(system),
                None => self.table_capacity.update(|capacity| capacity * TABLE_GROWTH),
            }
        }
    }

    fn stepped_points(&self, state: &State, damping: f64, stepped: &Orientation) -> Result<Buffer<Point>> {
        let (old, new) =
            (self.upload(&state.orientation, &state.points)?, self.upload(stepped, &state.points)?);
        let points = self.gpu.allocate(state.points.len())?;
        // SAFETY: the arguments are the kernel's, with room for each point.
        unsafe {
            self.launch(
                "step_points",
                [points.len(), 1],
                &[&old.bundle, &new.bundle, &damping, &points.pointer()],
            )
        }?;
        Ok(Buffer::Cuda(points))
    }
}
