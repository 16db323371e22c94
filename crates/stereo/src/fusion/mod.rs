//! Checks a depth map against those of its neighbours, and decides which view gives each point.
//!
//! A source *confirms* a pixel if its own surface there meets the pixel's ray at nearly the same depth, and *contradicts*
//! it if it sees through the point. A confirmed depth is the mean of all that agree. Of the views that agree on a point,
//! the one that resolves it best gives it to the cloud. Each view decides that by itself, so fusion keeps no state.

mod cpu;
mod cuda;
#[cfg(test)]
mod tests;

use bytemuck::{Pod, Zeroable};
use nalgebra::{Matrix3, Vector2, Vector3};
use rayon::prelude::*;
use tiepoint_cloud::{Attribute, Cloud};
use tiepoint_core::{Backend, Buffer, Context, Result};
use tiepoint_scene::{DepthMap, DepthPixel};

#[cfg(test)]
pub(crate) use self::cuda::KERNELS;
use crate::transfer::{Pinhole, Transfer};
use crate::{Coverage, Picture, Task, View};

/// The views' claims to a point differ by up to this share from their resolutions, so that few are tied.
const CLAIM_SPREAD: f32 = 0.25;

/// A depth map on a device.
pub struct DeviceMap {
    pub(crate) size: [usize; 2],
    pub(crate) pixels: Buffer<DepthPixel>,
}

impl DeviceMap {
    /// It runs on the calling thread alone.
    pub fn new(context: &Context, map: DepthMap) -> Result<Self> {
        Ok(Self { size: map.size, pixels: context.adopt_alone(map.pixels)? })
    }
}

/// The thresholds of both devices.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Rules {
    /// Two depths agree if they land within so many pixels of each other in the source,
    max_disparity_error: f32,
    /// and differ by at most this share,
    max_relative_error: f32,
    /// and their normals have at least this cosine.
    min_normal_cosine: f32,
    /// A source with less parallax than this many radians has no say.
    min_angle: f32,
    /// A source contradicts a point if its surface lies so many times the tolerance behind it.
    contradiction_margin: f32,
    /// A point that only one source confirms needs this confidence, from 0 to 1, in both views.
    min_lone_confidence: f32,
    /// It must also lie between these inverse depths. Parts of two photos that do not overlap can look alike.
    lone_inverse_depths: [f32; 2],
    /// Of the 24 pixels around a point, in a grid with a step of two, so many must lie on its surface.
    min_company: i32,
    /// A point with less than this confidence, on a scale up to 255, needs so many.
    doubtful_confidence: u32,
    min_doubtful_company: i32,
}

impl Rules {
    /// For maps at full size, whose range of `inverse_depths` is known, or else for coarse ones, which give no points.
    fn new(inverse_depths: Option<[f64; 2]>) -> Self {
        Self {
            max_disparity_error: 0.7,
            max_relative_error: 0.03,
            min_normal_cosine: 0.4,
            min_angle: 1_f32.to_radians(),
            contradiction_margin: 2.0,
            min_lone_confidence: 0.6,
            lone_inverse_depths: inverse_depths
                .map_or([0.0, f32::MAX], |range| range.map(|bound| bound as f32)),
            min_company: 4,
            doubtful_confidence: if inverse_depths.is_some() { 142 } else { 0 },
            min_doubtful_company: 8,
        }
    }
}

/// What the reference knows of a source.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Witness {
    transfer: Transfer,
    /// The rotation of its frame into the reference's, and its centre there.
    reference_from_source: Matrix3<f32>,
    centre: Vector3<f32>,
    /// Its pixels per radian, raised a little by its rank, over the same for the reference.
    claim: f32,
    /// Further views of one photo say nothing new.
    photo: u32,
}

impl Witness {
    fn new(reference: (&View, usize), source: (&View, usize)) -> Self {
        let pose = reference.0.camera_from_world * source.0.camera_from_world.inverse();
        let claim = |(view, level): (&View, usize)| {
            let rank = (view.index as f32 * 0.618_034).fract();
            Pinhole::new(view, level).focal.x * (1.0 + CLAIM_SPREAD * rank)
        };
        Self {
            transfer: Transfer::new(reference, source),
            reference_from_source: pose.rotation.to_rotation_matrix().into_inner().cast(),
            centre: pose.translation.vector.cast(),
            claim: claim(source) / claim(reference),
            photo: source.0.photo as u32,
        }
    }
}

/// The part of a depth map that other photos confirm.
pub struct Fused {
    /// Averaged over the views that agree. This is the map to show to users.
    pub map: DepthMap,
    /// For each pixel, 1 if no other view gives its point.
    is_own: Vec<u8>,
    level: usize,
}

/// Checks the reference's map against those of the sources. The `maps` are all coarse, or all at full size.
pub fn fuse(context: &Context, task: &Task, maps: &[&DeviceMap]) -> Result<Fused> {
    let is_full = maps[0].size == task.views[0].size;
    let level_of = |view: &View| if is_full { 0 } else { view.coarse_level() };
    assert!(task.views.iter().map(|view| view.size_at(level_of(view))).eq(maps.iter().map(|map| map.size)));
    let (view, level) = (&task.views[0], level_of(&task.views[0]));
    let witness = |(source, &map)| (Witness::new((view, level), (source, level_of(source))), map);
    let mut sources: Vec<(Witness, &DeviceMap)> = task.views.iter().zip(maps).skip(1).map(witness).collect();
    sources.sort_by_key(|(witness, _)| witness.photo);
    let camera = Pinhole::new(view, level);
    let rules = Rules::new(is_full.then_some(task.inverse_depths));
    let (pixels, is_own) = match context.backend() {
        Backend::Cpu(simd) => cpu::fuse(*simd, &rules, &camera, maps[0], &sources),
        Backend::Cuda(gpu) => cuda::fuse(gpu, &rules, &camera, maps[0], &sources)?,
    };
    Ok(Fused { map: DepthMap { size: maps[0].size, pixels }, is_own, level })
}

impl Fused {
    /// Of the reference of the `task` that gave it.
    pub fn coverage(&self, task: &Task) -> Coverage {
        Coverage::of_map(task, self.level, &self.map)
    }

    /// The points that no other view gives, moved by `offset`, with colours, normals and the attribute `confidence`,
    /// which runs from 0 to 1.
    pub fn cloud(&self, view: &View, picture: &Picture, offset: &Vector3<f64>) -> Cloud {
        let (camera, colours, width) =
            (Pinhole::new(view, self.level), &picture.levels[self.level], self.map.size[0]);
        let world_from_camera = view.camera_from_world.rotation.inverse().to_rotation_matrix();
        let (rotation, centre) = (world_from_camera.cast::<f32>(), view.centre() + offset);
        let own: Vec<u32> =
            (0..).zip(&self.is_own).filter(|&(_, &is_own)| is_own != 0).map(|(index, _)| index).collect();
        let pixels = || {
            let place = |&index: &u32| {
                (Vector2::new(index % width as u32, index / width as u32), self.map.pixels[index as usize])
            };
            own.par_iter().with_min_len(1 << 14).map(place)
        };
        let points = pixels().map(|(at, pixel)| {
            let local = camera.ray(at.cast()).cast::<f64>() / f64::from(pixel.inverse_depth);
            (world_from_camera * local + centre).into()
        });
        let colour = |at: Vector2<u32>| {
            colours.row(at.y as usize)[at.x as usize].rgb().map(|level| u16::from(level) * 257)
        };
        let confidences: Vec<f32> = pixels().map(|(_, pixel)| f32::from(pixel.confidence) / 255.0).collect();
        let mut cloud = Cloud::new(points.collect());
        cloud.colours = Some(pixels().map(|(at, _)| colour(at)).collect());
        cloud.normals =
            Some(pixels().map(|(_, pixel)| (rotation * pixel.unit_normal().normalize()).into()).collect());
        cloud.attributes.push(Attribute::new("confidence", confidences));
        cloud
    }
}
