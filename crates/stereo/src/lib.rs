//! Multi-view stereo: from posed photos to depth maps and a dense cloud. It knows nothing of files.
//!
//! A [`Plan`] turns each photo into one pinhole [`View`], or into several if its lens is very wide, and gives each view a
//! [`Task`] that names its neighbours. The caller takes the views through four rounds. Within a round they are independent.
//!
//! | Round | For each view | Needs of the task's views |
//! |---|---|---|
//! | 1 | [`coarse_depth_map`], for [`Plan::task`] | Their [`Pyramid`]s |
//! | 2 | [`fuse`] of the coarse maps, and its [`Fused::coverage`]. [`Plan::revise`] then chooses the neighbours anew, or refuses. | Their coarse maps |
//! | 3 | [`depth_map`], for the revised [`Plan::task`] | Their pyramids and coarse maps |
//! | 4 | [`fuse`], for [`Plan::fusion_task`], and its [`Fused::cloud`] | Their depth maps, and the reference's [`Picture`] |
//!
//! The promised API is what the `tiepoint` crate re-exports.
#![allow(unused_variables, dead_code, missing_docs)]

use std::sync::Arc;

use nalgebra::{UnitQuaternion, Vector3};
use serde::{Deserialize, Serialize};
use tiepoint_cloud::Cloud;
use tiepoint_core::{Context, Result};
use tiepoint_geometry::Intrinsics;
use tiepoint_geometry::rigid::Pose;
use tiepoint_scene::{DepthMap, SparseModel};

/// Changes whenever the same task gives another depth map, so that stored ones are not mixed with new ones.
pub const METHOD_VERSION: u32 = 1;

/// An ideal pinhole camera at the place of a photo.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct View {
    /// Its place in [`Plan::views`].
    pub index: usize,
    /// Its photo's place among the model's images.
    pub photo: usize,
    pub size: [usize; 2],
    pub focal: [f64; 2],
    /// The centre of the first pixel is at (0.5, 0.5).
    pub principal_point: [f64; 2],
    pub camera_from_world: Pose,
    /// The identity, unless the photo is split into several views.
    pub photo_from_view: UnitQuaternion<f64>,
}

impl View {
    /// As a camera of COLMAP.
    pub fn intrinsics(&self) -> Intrinsics {
        todo!()
    }
    /// About the bytes that its [`Picture`] takes on the host, and its [`Pyramid`] again on a device.
    pub fn picture_bytes(&self) -> usize {
        todo!()
    }
    /// About the bytes that [`depth_map`] needs on its device, besides its arguments.
    pub fn working_bytes(&self) -> usize {
        todo!()
    }
}

/// One view with its neighbours. It holds all that a worker needs besides pictures and maps.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Task {
    /// The reference, and then the sources. With no sources, every function gives an empty result of the right size.
    pub views: Vec<View>,
    /// No surface is sought at a smaller depth.
    pub min_depth: f64,
}

pub struct Plan;

impl Plan {
    /// No view has more than `max_side` pixels on a side. The model's cameras must have the sizes of the photos as stored.
    /// It refuses cameras with no baseline.
    pub fn new(model: &SparseModel, max_side: usize) -> Result<Self> {
        todo!()
    }
    /// In an order in which neighbours are close, so that a small cache serves. It never changes.
    pub fn views(&self) -> &[View] {
        todo!()
    }
    /// At most 8 sources.
    pub fn task(&self, view: usize) -> Task {
        todo!()
    }
    /// At most 16 sources.
    pub fn fusion_task(&self, view: usize) -> Task {
        todo!()
    }
    /// Takes the coverage of each view. Gives the photos that agree with no other, whose views have no sources from then on.
    /// It refuses if the cameras do not fit the photos.
    pub fn revise(&mut self, coverage: &[Coverage]) -> Result<Vec<usize>> {
        todo!()
    }
}

/// A photo as it is stored, row after row.
#[derive(Clone, Copy)]
pub struct Photo<'a> {
    pub camera: &'a Intrinsics,
    pub colours: &'a [[u8; 3]],
    /// False where a mask or transparency leaves a pixel out.
    pub validity: Option<&'a [bool]>,
}

/// A photo resampled into a view, at all sizes, on the host.
pub struct Picture;

impl Picture {
    /// It runs on the calling thread alone, so a lock may be held meanwhile.
    pub fn new(view: &View, photo: Photo) -> Self {
        todo!()
    }
}

/// A picture on a device, ready for matching.
pub struct Pyramid;

impl Pyramid {
    /// It runs on the calling thread alone. On the CPU it keeps `picture`.
    pub fn new(context: &Context, picture: &Arc<Picture>) -> Result<Self> {
        todo!()
    }
}

/// A depth map on a device.
pub struct DeviceMap;

impl DeviceMap {
    /// It runs on the calling thread alone.
    pub fn new(context: &Context, map: DepthMap) -> Result<Self> {
        todo!()
    }
}

/// The depths of the reference, at a fraction of its size. The `pyramids` are those of the task's views.
/// On the CPU, this and the next two spread one task over all threads of the current rayon pool.
pub fn coarse_depth_map(
    context: &Context,
    task: &Task,
    pyramids: &[&Pyramid],
    seed: u64,
) -> Result<DepthMap> {
    todo!()
}

/// The depths of the reference at its full size. `coarse` are the coarse maps of the task's views.
pub fn depth_map(
    context: &Context,
    task: &Task,
    pyramids: &[&Pyramid],
    coarse: &[&DeviceMap],
    seed: u64,
) -> Result<DepthMap> {
    todo!()
}

/// Checks the reference's map against those of the sources. The `maps` are all coarse, or all at full size.
pub fn fuse(context: &Context, task: &Task, maps: &[&DeviceMap]) -> Result<Fused> {
    todo!()
}

/// The part of a depth map that other photos confirm.
pub struct Fused {
    /// Averaged over the views that agree. This is the map to show to users.
    pub map: DepthMap,
}

impl Fused {
    pub fn coverage(&self, view: &View) -> Coverage {
        todo!()
    }
    /// The points that no other view gives, moved by `offset`, with colours, normals and the attribute `confidence` (f32, 0 to 1).
    pub fn cloud(&self, view: &View, picture: &Picture, offset: &Vector3<f64>) -> Cloud {
        todo!()
    }
}

/// What a view is known to see, in a few kilobytes.
#[derive(Clone, Debug, Default)]
pub struct Coverage {
    /// The share of its pixels that other photos confirm.
    pub share: f64,
}
