//! Depth maps on a cluster, and the workers' half of that.
//!
//! A worker gets a run of neighbouring views, so that its caches serve as they do here. It reads the photos and the coarse
//! maps itself, and writes its maps to the work folder. So no pixel passes the scheduler.

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tiepoint_core::cluster::{Remote, Task, decode, encode};

use super::budget::Sizes;
use super::pictures::{PhotoSources, Pictures};
use super::runner::{MapTask, Runner};
use crate::jobs::worker::Kind;
use crate::{Context, Error, Result};

/// The most maps in a batch.
const MAX_BATCH: usize = 16;
/// Batches for each of the cluster's slots, so that all end at about the same time.
const BATCHES_EACH: usize = 4;

/// What all batches of a job share.
#[derive(Serialize, Deserialize)]
pub struct Settings {
    sizes: Sizes,
    seed: u64,
}

#[derive(Serialize, Deserialize)]
struct Batch {
    tasks: Vec<MapTask>,
    /// Those of their views.
    photos: PhotoSources,
}

/// `None` without a cluster.
pub(super) fn workers(context: &Context, sizes: Sizes, seed: u64) -> Result<Option<Remote>> {
    Kind::DepthMaps(Settings { sizes, seed }).remote(context.options())
}

/// As [`Runner::make_maps`], on the `workers`.
pub(super) fn make_maps(
    context: &Context,
    workers: &Remote,
    stage: &'static str,
    tasks: &[MapTask],
    photos: &PhotoSources,
) -> Result<()> {
    let length = tasks.len().div_ceil(BATCHES_EACH * workers.slots()?).clamp(1, MAX_BATCH);
    let batch = |tasks: &[MapTask]| {
        let views = tasks.iter().flat_map(|own| &own.task.views);
        let photos = views.map(|view| (view.photo, photos[&view.photo].clone())).collect();
        Ok(Task::of(Batch { tasks: tasks.to_vec(), photos }))
    };
    workers.run(context, stage, tasks.chunks(length).map(batch), |_, ()| Ok(()))
}

pub fn perform_batch(
    context: &Context,
    Settings { sizes, seed }: &Settings,
    mut task: &[u8],
) -> Result<Vec<u8>> {
    let Batch { mut tasks, photos } = decode(&mut task)?;
    let files = photos.values().flat_map(|photo| photo.file.mask.iter().chain([&photo.file.path]));
    let folders = tasks.iter().flat_map(|task| task.output.path.parent());
    if let Some(path) = files.map(AsRef::as_ref).chain(folders).find(|path: &&Path| !path.exists()) {
        let cure = "all machines must see the photos and the work folder at one path";
        return Err(Error::file(path, format!("does not exist on a worker; {cure}")));
    }
    // A worker that was lost may have finished a part of this batch.
    tasks.retain(|task| !task.output.is_current());
    let pictures = Arc::new(Pictures::new(photos, sizes.on_host(context.options())));
    Runner::new(context, pictures, sizes, *seed)?.make_maps(context, "depth", &tasks)?;
    encode(&())
}
