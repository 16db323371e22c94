//! Depth and normal maps by PatchMatch, from coarse to fine.
//!
//! Each pixel holds a slanted plane and the sources that see it. A sweep visits one colour of a checkerboard, and tries
//! the planes of pixels of the other colour, the plane through them, and random ones. It keeps that with the least sum of:
//!
//! - one less the bilaterally weighted correlation of a window, averaged over the best few sources;
//! - a cost for lying off the planes of the four neighbours, and a small one for slant;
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
mod stage;
#[cfg(test)]
mod tests;

use nalgebra::Vector2;
use tiepoint_core::{Backend, Context, Result};
use tiepoint_scene::{DepthMap, DepthPixel};

use self::blank::BlankAreas;
#[cfg(test)]
pub(crate) use self::cuda::KERNELS;
use self::plane::{Field, Hypothesis, Plane};
use self::settings::Role;
use self::stage::{Inputs, Prior, Voids};
use crate::transfer::Pinhole;
use crate::{DeviceMap, Pyramid, Task, View, fuse};

/// The confidence of the plane that spans a blank area, on a scale up to 255.
const SPANNING_CONFIDENCE: u8 = 180;

/// The depths of the reference, at a fraction of its size. The `pyramids` are those of the task's views.
///
/// It has no valid pixel if the reference's camera fits no source's. On the CPU, this, [`depth_map`] and [`fuse`] spread
/// one task over all threads of the current rayon pool.
pub fn coarse_depth_map(
    context: &Context,
    task: &Task,
    pyramids: &[&Pyramid],
    seed: u64,
) -> Result<DepthMap> {
    let (view, level) = (&task.views[0], task.views[0].coarse_level());
    if task.views.len() == 1 {
        return Ok(empty_map(view, level));
    }
    let mut field = search(context, &Inputs::new(task, pyramids, view.top_level(), None), Role::Top, seed)?;
    for level in (level..view.top_level()).rev() {
        field = search(context, &Inputs::new(task, pyramids, level, Some(&field)), Role::Coarse, seed)?;
    }
    let map = finish(context, &Inputs::new(task, pyramids, level, None), &field, None)?;
    let sources = task.to_coarse_levels(level).zip(pyramids[1..].iter().map(|pyramid| &pyramid.coarse.level));
    let fits = epipolar::fits_any_source(
        &Pinhole::new(view, level),
        &pyramids[0].coarse.level,
        &map.pixels,
        sources,
    );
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
    let (view, coarse_level, seed) = (&task.views[0], task.views[0].coarse_level(), !seed);
    if task.views.len() == 1 {
        return Ok(empty_map(view, 0));
    }
    let (mut inputs, confirmed) =
        (Inputs::new(task, pyramids, coarse_level, None), fuse(context, task, coarse)?.map.pixels);
    let blank = BlankAreas::find(&inputs.stage, &pyramids[0].coarse, &confirmed);
    let start = planar_prior(context, &inputs.stage.camera, &coarse[0].pixels.read()?, &confirmed, &blank)?;
    inputs.prior = Some(Prior { field: &start, halvings: 0 });
    inputs.coarse = task.to_coarse_levels(coarse_level).zip(coarse[1..].iter().copied()).collect();
    let mut field = search(context, &inputs, Role::Coarse, seed)?;
    for level in (0..coarse_level).rev() {
        let role = if level == 0 { Role::Full } else { Role::Middle };
        field = search(context, &Inputs::new(task, pyramids, level, Some(&field)), role, seed)?;
    }
    let colours = context.adopt_alone(blank.void_colours)?;
    let voids = Voids { colours, halvings: coarse_level as i32, width: inputs.stage.camera.size[0] };
    finish(context, &Inputs::new(task, pyramids, 0, None), &field, Some(&voids))
}

fn empty_map(view: &View, level: usize) -> DepthMap {
    let size = view.size_at(level);
    DepthMap { size, pixels: bytemuck::zeroed_vec(size[0] * size[1]) }
}

/// What the second round starts from. A pixel of the `coarse` map that is not `confirmed` draws nothing towards it.
fn planar_prior(
    context: &Context,
    camera: &Pinhole,
    coarse: &[DepthPixel],
    confirmed: &[DepthPixel],
    blank: &BlankAreas,
) -> Result<Field> {
    Field::from_fn(context, camera, |at| {
        let (index, plane_of) =
            (camera.index(at), |pixel| Plane::of_pixel(camera, Vector2::from(at).cast(), pixel));
        let (plane, confidence) = match blank.planes[index] {
            Some(plane) => (plane, SPANNING_CONFIDENCE),
            None if confirmed[index].is_valid() => (plane_of(&confirmed[index]), coarse[index].confidence),
            None => (plane_of(&coarse[index]), 0),
        };
        Hypothesis { plane, confidence, ..Hypothesis::default() }
    })
}

/// The field of one level, after the sweeps of its `role`.
fn search(context: &Context, inputs: &Inputs, role: Role, seed: u64) -> Result<Field> {
    let mut field = Field::allocate(context, &inputs.stage.camera)?;
    match context.backend() {
        Backend::Cpu(_) => cpu::start(inputs, &mut field),
        Backend::Cuda(gpu) => cuda::start(gpu, inputs, &mut field)?,
    }
    for (number, moves) in (64 * inputs.level as u32..).zip(role.sweeps()) {
        let seed = (seed ^ seed >> 32) as u32 ^ number.wrapping_mul(0x9e37_79b9);
        for colour in 0..2 {
            // This only notices cancellation.
            context.quiet().step("depth", 0, 0)?;
            match context.backend() {
                Backend::Cpu(simd) => cpu::sweep(*simd, inputs, &moves, colour, seed, &mut field),
                Backend::Cuda(gpu) => cuda::sweep(gpu, inputs, &moves, colour, seed, &mut field)?,
            }
        }
    }
    Ok(field)
}

/// The planes of the `field` that have some confidence, and not the colour of one of the `voids` nearby.
fn finish(context: &Context, inputs: &Inputs, field: &Field, voids: Option<&Voids>) -> Result<DepthMap> {
    let pixels = match context.backend() {
        Backend::Cpu(_) => cpu::finish(inputs, field, voids),
        Backend::Cuda(gpu) => cuda::finish(gpu, inputs, field, voids)?,
    };
    Ok(DepthMap { size: inputs.stage.camera.size.map(|side| side as usize), pixels })
}
