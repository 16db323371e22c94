//! Depth and normal maps by PatchMatch, from coarse to fine.
//!
//! Each pixel holds a slanted plane and the sources that see it. A sweep visits one colour of a checkerboard, and tries
//! the planes of pixels of the other colour, the plane through them, and random ones. It keeps that with the least sum of:
//!
//! - one less the bilaterally weighted correlation of a window, averaged over the best few sources;
//! - a cost for lying off the planes of the four neighbours;
//! - a cost for lying off the prior, which is the coarser level's plane, or one that spans a blank area;
//! - at the coarse level of the second round, a cost for disagreeing with the sources' coarse depth maps.
//!
//! `docs/stereo.md` gives the reasons.

mod blank;
mod cpu;
mod cuda;
mod epipolar;
mod plane;
mod settings;

use bytemuck::{Pod, Zeroable};
use tiepoint_core::{Backend, Context, Result, quantile};
use tiepoint_scene::DepthMap;

use self::blank::BlankAreas;
#[cfg(test)]
pub(crate) use self::cuda::KERNELS;
use self::plane::{Field, Hypothesis, Layout, Plane};
use self::settings::{Costs, Moves, schedule};
use crate::picture::Pixel;
use crate::plan::MAX_SOURCES;
use crate::transfer::{Pinhole, Transfer};
use crate::{DeviceMap, Pyramid, Task, View, fuse, knob};
use nalgebra::Vector2;

/// The depths of the reference, at a fraction of its size. The `pyramids` are those of the task's views.
///
/// On the CPU, this, [`depth_map`] and [`fuse`] spread one task over all threads of the current rayon pool.
pub fn coarse_depth_map(
    context: &Context,
    task: &Task,
    pyramids: &[&Pyramid],
    seed: u64,
) -> Result<DepthMap> {
    let (search, view) = (Search { context, task, pyramids, seed }, &task.views[0]);
    if task.views.len() == 1 {
        return Ok(empty_map(view, view.coarse_level()));
    }
    let mut field = None;
    for level in (view.coarse_level()..=view.top_level()).rev() {
        field = Some(search.improve(level, field.as_ref(), &[], &schedule(level, field.is_none(), true))?);
    }
    let no_voids = vec![Pixel::NONE; view.size_at(view.coarse_level()).iter().product()];
    let level = view.coarse_level();
    let map =
        search.finish(level, &field.expect("the top level is no finer than the coarse one"), no_voids)?;
    let to_coarse = |source: &View| Transfer::new((view, level), (source, source.coarse_level()));
    let sources =
        task.views.iter().zip(pyramids).skip(1).map(|(source, pyramid)| (to_coarse(source), &pyramid.coarse));
    let fits =
        epipolar::fits_any_source(&Pinhole::new(view, level), &pyramids[0].coarse, &map.pixels, sources);
    Ok(if fits { map } else { empty_map(view, level) })
}

/// The depths of the reference at its full size. `coarse` are the coarse maps of the task's views.
pub fn depth_map(
    context: &Context,
    task: &Task,
    pyramids: &[&Pyramid],
    coarse: &[&DeviceMap],
    seed: u64,
) -> Result<DepthMap> {
    let (search, view) = (Search { context, task, pyramids, seed: !seed }, &task.views[0]);
    if task.views.len() == 1 {
        return Ok(empty_map(view, 0));
    }
    let (confirmed, level) = (fuse(context, task, coarse)?.map, view.coarse_level());
    let (stage, unchecked) = (search.stage(level), coarse[0].pixels.read()?);
    let blank = BlankAreas::find(&stage, &pyramids[0].coarse, &confirmed.pixels);
    let filled = (255.0 * knob("P_CONF", 0.7)) as u8;
    let mut field = Field::from_fn(context, &stage.camera, |at| {
        let index = stage.camera.index(at);
        let plane_of = |pixel| Plane::of_pixel(&stage.camera, Vector2::from(at).cast(), pixel);
        let (plane, confidence) = match (blank.planes[index], &confirmed.pixels[index]) {
            (Some(plane), _) => (plane, filled),
            (None, pixel) if pixel.is_valid() => (plane_of(pixel), unchecked[index].confidence),
            (None, _) => (plane_of(&unchecked[index]), 0),
        };
        Hypothesis { plane, confidence, ..Hypothesis::default() }
    })?;
    field = search.improve(level, Some(&field), &coarse[1..], &schedule(level, false, false))?;
    for level in (0..level).rev() {
        field = search.improve(level, Some(&field), &[], &schedule(level, false, false))?;
    }
    search.finish(0, &field, blank.void_colours)
}

fn empty_map(view: &View, level: usize) -> DepthMap {
    let size = view.size_at(level);
    DepthMap { size, pixels: bytemuck::zeroed_vec(size[0] * size[1]) }
}

/// One level of one task, as both devices take it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Stage {
    costs: Costs,
    camera: Pinhole,
    layout: Layout,
    /// The inverse depth that makes about one pixel of disparity.
    disparity_unit: f32,
    /// Random planes are drawn from this range.
    inverse_depths: [f32; 2],
    source_count: i32,
    /// To each source at the level whose pixels are about as wide as the reference's.
    transfers: [Transfer; MAX_SOURCES],
}

impl Stage {
    /// These `views`, and as many more as a cost needs. The `seed` says at which source those start.
    fn completed(&self, views: u8, seed: u32) -> u8 {
        let count = self.source_count as u32;
        let add = |views: u8, step: u32| {
            views
                | u8::from(views.count_ones() < self.costs.used_sources as u32)
                    << (((seed >> 8) + step) % count)
        };
        (0..count).fold(views, add)
    }
}

/// The planes that a level starts from, and is drawn towards.
#[derive(Clone, Copy)]
struct Prior<'a> {
    field: &'a Field,
    /// Its level less the one that is searched: 0 or 1.
    halvings: i32,
}

/// What the sweeps of a level read.
struct Inputs<'a> {
    stage: Stage,
    /// Each view's pyramid with the level to use, the reference first.
    images: Vec<(&'a Pyramid, usize)>,
    /// The sources' coarse maps with the way to each, or none.
    coarse: Vec<(Transfer, &'a DeviceMap)>,
    prior: Option<Prior<'a>>,
}

struct Search<'a> {
    context: &'a Context,
    task: &'a Task,
    pyramids: &'a [&'a Pyramid],
    seed: u64,
}

impl Search<'_> {
    /// The level of each view that suits a `level` of the reference.
    fn levels(&self, level: usize) -> impl Iterator<Item = usize> {
        let suited = move |(view, scale): (&View, &f64)| {
            ((level as f64 + scale.log2() + 0.25) as usize).min(view.top_level())
        };
        self.task.views.iter().zip(&self.task.scales).map(suited)
    }

    fn stage(&self, level: usize) -> Stage {
        let (view, sources) = (&self.task.views[0], &self.task.views[1..]);
        let (camera, mut transfers) = (Pinhole::new(view, level), [Transfer::zeroed(); MAX_SOURCES]);
        for (transfer, source) in transfers.iter_mut().zip(sources.iter().zip(self.levels(level).skip(1))) {
            *transfer = Transfer::new((view, level), source);
        }
        let baselines = sources.iter().map(|source| (source.centre() - view.centre()).norm());
        Stage {
            costs: Costs::at_level(level, sources.len(), self.pyramids[0].noise_variance),
            camera,
            layout: Layout::of(&camera),
            disparity_unit: 1.0
                / (camera.focal.x * quantile(baselines, knob("BASE", 0.25) as f64).unwrap_or(1.0) as f32),
            inverse_depths: self.task.inverse_depths.map(|bound| bound as f32),
            source_count: sources.len() as i32,
            transfers,
        }
    }

    /// The field of a `level` after its `sweeps`. It starts from the `prior`, or else from random planes.
    fn improve(
        &self,
        level: usize,
        prior: Option<&Field>,
        coarse: &[&DeviceMap],
        sweeps: &[Moves],
    ) -> Result<Field> {
        let (stage, views) = (self.stage(level), &self.task.views);
        let to_coarse = |source: &View| Transfer::new((&views[0], level), (source, source.coarse_level()));
        let inputs = Inputs {
            stage,
            images: self.pyramids.iter().copied().zip(self.levels(level)).collect(),
            coarse: views[1..].iter().map(to_coarse).zip(coarse.iter().copied()).collect(),
            prior: prior.map(|field| Prior { field, halvings: coarse.is_empty().into() }),
        };
        let mut field = Field::allocate(self.context, &stage.camera)?;
        match self.context.backend() {
            Backend::Cpu(_) => cpu::start(&inputs, &mut field),
            Backend::Cuda(gpu) => cuda::start(gpu, &inputs, &mut field)?,
        }
        for (number, moves) in sweeps.iter().enumerate() {
            for colour in 0..2 {
                self.context.quiet().step("depth", 0, 0)?;
                let seed = (self.seed ^ self.seed >> 32) as u32
                    ^ ((level * 64 + number) as u32).wrapping_mul(0x9e37_79b9);
                match self.context.backend() {
                    Backend::Cpu(simd) => cpu::sweep(*simd, &inputs, moves, colour, seed, &mut field),
                    Backend::Cuda(gpu) => cuda::sweep(gpu, &inputs, moves, colour, seed, &mut field)?,
                }
            }
        }
        Ok(field)
    }

    /// The planes of the `field` that have some confidence, and not the colour of a void nearby.
    fn finish(&self, level: usize, field: &Field, void_colours: Vec<Pixel>) -> Result<DepthMap> {
        let (view, min_confidence) = (&self.task.views[0], (255.0 * knob("MINCONF", 0.3)) as u32);
        let (stage, image) = (self.stage(level), (self.pyramids[0], level));
        let voids = Voids {
            colours: self.context.adopt_alone(void_colours)?,
            halvings: (view.coarse_level() - level) as i32,
            width: view.size_at(view.coarse_level())[0] as i32,
        };
        let pixels = match self.context.backend() {
            Backend::Cpu(_) => cpu::finish(&stage, image, &voids, field, min_confidence),
            Backend::Cuda(gpu) => cuda::finish(gpu, &stage, image, &voids, field, min_confidence)?,
        };
        Ok(DepthMap { size: view.size_at(level), pixels })
    }
}

/// As [`BlankAreas::void_colours`], on the device.
struct Voids {
    colours: tiepoint_core::Buffer<Pixel>,
    /// From the level that is finished to theirs, and their width.
    halvings: i32,
    width: i32,
}
