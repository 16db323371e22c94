//! Cuts a reconstruction into slabs, and shares them among the devices.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use bytesize::ByteSize;
use tiepoint_core::queue::{CpuRole, Queue};
use tiepoint_core::{Context, Device, Error, Result};
use tiepoint_scene::Volume;

use super::fit::Sums;
use super::geometry::{Geometry, LANES, Lanes};
use super::inspect::{Axis, inspect};
use super::levels::Levels;
use super::sinogram::{Moments, Upright, gather};
use super::slab::Projector;
use super::{Reconstruction, SirtOptions, TiltSeries, TomogramFit};

const STAGE: &str = "reconstruct";
const MAX_VOXELS: u64 = 1 << 36;
/// Larger slabs keep a GPU no busier.
const MOST_SLAB_BYTES: usize = 1 << 29;

/// A checked reconstruction, ready to run slab by slab within the context's memory.
pub struct SirtPlan<'a> {
    context: &'a Context,
    series: &'a TiltSeries,
    options: SirtOptions,
    /// The one that is used.
    axis: Axis,
    upright: Upright,
    levels: Levels,
    warnings: Vec<String>,
    geometry: Geometry,
    /// Of the rays and of the voxels.
    weights: [Vec<f32>; 2],
    slab_slices: usize,
    /// Slabs under way on each device.
    at_once: usize,
}

impl<'a> SirtPlan<'a> {
    /// Checks the series and the options, measures the background, and corrects the axis if the tilts clearly
    /// speak for another.
    ///
    /// Fails with [`Error::NoReliableResult`] if the tilts are not aligned, or contradict their angles or the axis.
    pub fn new(context: &'a Context, series: &'a TiltSeries, options: &SirtOptions) -> Result<Self> {
        Self::new_with_kind(context, series, options).map_err(Error::without_kind)
    }

    /// As [`new`](Self::new), with the kind of a refusal.
    #[doc(hidden)]
    pub fn new_with_kind(
        context: &'a Context,
        series: &'a TiltSeries,
        options: &SirtOptions,
    ) -> Result<Self> {
        options.validate()?;
        let (size, given) = (series.checked_size()?, Axis::of(options));
        // What is too large is refused before the tilts are read.
        cut(context, &lay_out(series, size, options, given)?.1, size[1])?;
        let (levels, axis) = context.stage("prepare", || {
            let mut levels = Levels::of(series, options)?;
            let findings = inspect(context, series, &levels, options)?;
            findings.background.into_iter().for_each(|level| levels.settle_background(level));
            Ok((levels, findings.axis))
        })?;
        let (upright, geometry) = lay_out(series, size, options, axis)?;
        let (slab_slices, at_once) = cut(context, &geometry, upright.size[1])?;
        let weights = context.stage("prepare", || {
            Ok([geometry.ray_weights(), geometry.voxel_weights(options.relaxation as f32)])
        })?;
        let warnings = levels.warning.iter().cloned().chain(axis.correction_of(given)).collect();
        Ok(Self {
            context,
            series,
            options: options.clone(),
            axis,
            upright,
            levels,
            warnings,
            geometry,
            weights,
            slab_slices,
            at_once,
        })
    }

    /// Voxels along x, y and z.
    pub fn size(&self) -> [usize; 3] {
        [self.geometry.width, self.upright.size[1], self.geometry.thickness]
    }

    /// Room for the whole result.
    #[doc(hidden)]
    pub fn empty_volume(&self) -> Result<Volume> {
        let size @ [width, height, thickness] = self.size();
        let values = bytemuck::try_zeroed_vec(width * height * thickness).map_err(|()| {
            Error::OutOfMemory(format!(
                "{width} x {height} x {thickness} voxels do not fit in memory; write them to a file"
            ))
        })?;
        self.volume(size, values)
    }

    fn volume(&self, size: [usize; 3], values: Vec<f32>) -> Result<Volume> {
        let mut volume = Volume::new(size, values)?;
        volume.voxel_size = self.series.pixel_size;
        Ok(volume)
    }

    /// Reconstructs the volume, and gives `take` each slab with its first y, by rising y.
    pub fn run(&self, take: impl FnMut(usize, Volume) -> Result<()> + Send) -> Result<TomogramFit> {
        self.run_with_kind(take).map_err(Error::without_kind)
    }

    /// As [`run`](Self::run), with the kind of a refusal.
    #[doc(hidden)]
    pub fn run_with_kind(
        &self,
        mut take: impl FnMut(usize, Volume) -> Result<()> + Send,
    ) -> Result<TomogramFit> {
        let (count, passes, done) = (self.slabs(), self.options.rounds() + 1, AtomicUsize::new(0));
        let total = count * passes;
        // A slab that is done again, after a device has failed, counts twice.
        let tick = || self.context.step(STAGE, total.min(done.fetch_add(1, Ordering::Relaxed) + 1), total);
        let mut sums = Sums { measured: Moments::default(), misfits: vec![0.0; passes] };
        let window = self.at_once * self.context.devices().len();
        let queue = Queue {
            stage: STAGE,
            count,
            at_once: &|_| self.at_once,
            window,
            cpu: CpuRole::Helps { gpu_tasks: 20.0 },
        };
        let start = Instant::now();
        queue.run(
            &self.context.quiet(),
            |device| device,
            |device, slab| self.solve(device, self.slices(slab), tick),
            |slab, (volume, groups)| {
                groups.iter().for_each(|group| sums.add(group));
                take(self.slices(slab).start, volume)
            },
        )?;
        self.context.book(STAGE, start.elapsed());
        sums.judge(self.levels.background(), [Axis::of(&self.options), self.axis], self.warnings.clone())
    }

    /// The mean time of an iteration over all slabs, each already on the first device.
    #[doc(hidden)]
    pub fn time_iteration(&self) -> Result<Duration> {
        let projector = Projector::new(self.context.lead(), &self.geometry, &self.weights)?;
        let time = |slab| {
            let (rays, _) =
                gather(self.series, self.upright, &self.levels, &self.geometry, self.slices(slab))?;
            let mut slab = projector.slab(rays)?;
            let mut iterate = |count| {
                let start = Instant::now();
                (0..count).try_for_each(|_| {
                    projector.compare(&mut slab).and_then(|_| projector.correct(&mut slab, 0.0))
                })?;
                projector.context.wait().map(|()| start.elapsed() / count)
            };
            iterate(1).and_then(|_| iterate(self.options.iterations as u32))
        };
        self.context.install(|| (0..self.slabs()).map(time).sum())
    }

    fn slabs(&self) -> usize {
        self.size()[1].div_ceil(self.slab_slices)
    }

    fn slices(&self, slab: usize) -> Range<usize> {
        slab * self.slab_slices..self.size()[1].min((slab + 1) * self.slab_slices)
    }

    /// The volume of `slices`, and the sums of each group of them.
    fn solve(
        &self,
        device: &Context,
        slices: Range<usize>,
        tick: impl Fn() -> Result<()>,
    ) -> Result<(Volume, Vec<Sums>)> {
        let Self { geometry, options, .. } = self;
        let (rays, moments) = gather(self.series, self.upright, &self.levels, geometry, slices.clone())?;
        let mut sums: Vec<_> =
            moments.into_iter().map(|measured| Sums { measured, misfits: Vec::new() }).collect();
        let projector = Projector::new(device, geometry, &self.weights)?;
        let mut slab = projector.slab(rays)?;
        if options.method != Reconstruction::Sirt {
            projector.backproject(&mut slab, options.floor())?;
        }
        for round in 0..=options.rounds() {
            sums.iter_mut()
                .zip(projector.compare(&mut slab)?)
                .for_each(|(sums, misfit)| sums.misfits.push(misfit));
            if round < options.rounds() {
                projector.correct(&mut slab, options.floor())?;
            }
            tick()?;
        }
        let (size, values) =
            ([geometry.width, slices.len(), geometry.thickness], slab.into_values(geometry, slices.len())?);
        Ok((self.volume(size, values)?, sums))
    }
}

/// How tilts of `size` are rotated, and the slices that they make about `axis`.
fn lay_out(
    series: &TiltSeries,
    size: [usize; 2],
    options: &SirtOptions,
    axis: Axis,
) -> Result<(Upright, Geometry)> {
    let upright = Upright::new(size, axis.degrees);
    let [width, height] = upright.size;
    let thickness = options.thickness.unwrap_or(width);
    Error::require(axis.shift.abs() <= width as f64 / 2.0, "axis shift", axis.shift, "within the tilts")?;
    if width as u64 * height as u64 * thickness as u64 > MAX_VOXELS {
        return Err(Error::InvalidInput(format!(
            "{width} x {height} x {thickness} voxels are past the limit of {MAX_VOXELS}; lower --thickness or bin the tilts"
        )));
    }
    Ok((upright, Geometry::new(&series.angles, width, thickness, axis.shift)))
}

/// The slices of a slab, and how many slabs a device takes at once: two, so that one is read or written meanwhile.
fn cut(context: &Context, geometry: &Geometry, slices: usize) -> Result<(usize, usize)> {
    // The voxels are held twice while they are put in order, and the rays as measured and as corrections.
    let group_bytes = 2 * size_of::<Lanes>() * (geometry.area() + geometry.tilts.len() * geometry.pitch());
    let devices = context.devices();
    let memory = devices.iter().map(Context::memory).min().unwrap_or(context.memory()) / devices.len();
    if group_bytes > memory {
        return Err(Error::OutOfMemory(format!(
            "the least slab, of {LANES} slices, needs {} on each device, and there are {}; raise --memory or lower --thickness",
            ByteSize(group_bytes as u64),
            ByteSize(memory as u64)
        )));
    }
    let at_once = (memory / group_bytes).min(2);
    let groups = match devices.iter().all(|device| device.device() == Device::Cpu) {
        true => 1,
        false => ((memory / at_once).min(MOST_SLAB_BYTES) / group_bytes).max(1),
    };
    Ok((LANES * groups.min(slices.div_ceil(LANES * devices.len())), at_once))
}
