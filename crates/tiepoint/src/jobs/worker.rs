//! The workers' half of the jobs that run on a cluster. [`perform`] is all that a scheduler has to call.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use tiepoint_core::cluster::{Remote, decode};

use super::{BandInput, ImageInput, Input, block, dense, survey};
use crate::{BlockOptions, Context, ContextOptions, Error, Result, Source};

/// A task reads one window of each scene, so there is little to gain from keeping its parts.
const TILE_CACHE_BYTES: usize = 1 << 24;

/// A file's path, length and time.
type Version = (PathBuf, u64, SystemTime);

/// Those of the last tile's scenes that had to be decoded whole.
static HELD: Mutex<Vec<(Version, Arc<dyn Source>)>> = Mutex::new(Vec::new());

/// What a task starts with.
#[derive(Serialize, Deserialize)]
pub(super) enum Kind {
    Features(BlockOptions),
    /// Features that an earlier run found.
    StoredFeatures,
    Pairs(BlockOptions),
    /// For each scene its file, its band and its mask.
    Tile([(PathBuf, Option<usize>, Option<PathBuf>); 2]),
    Scan,
    ScanPair,
    DepthMaps(dense::remote::Settings),
}

impl Kind {
    /// Where tasks of this kind go, if there is a cluster.
    pub fn remote(self, context: &ContextOptions) -> Result<Option<Remote>> {
        context.cluster.clone().map(|cluster| Remote::new(cluster, &self)).transpose()
    }

    pub fn tile([a, b]: &[BandInput; 2]) -> Result<Self> {
        let scene = |band: &BandInput| {
            Ok::<_, Error>((
                shared_path(&band.image)?,
                band.number,
                band.mask.as_ref().map(shared_path).transpose()?,
            ))
        };
        Ok(Self::Tile([scene(a)?, scene(b)?]))
    }
}

/// Where a worker finds `input`.
pub(super) fn shared_path<T>(input: &Input<T>) -> Result<PathBuf> {
    match input.data() {
        Some(_) => Err(Error::InvalidInput(format!(
            "{}: workers read files; save it to shared storage",
            input.path().display()
        ))),
        None => absolute(input.path()),
    }
}

pub(super) fn absolute(path: &Path) -> Result<PathBuf> {
    std::path::absolute(path).map_err(|error| Error::file(path, error))
}

/// The result of `task`, given those of the tasks that it `needs`.
#[doc(hidden)]
pub fn perform(options: &ContextOptions, mut task: &[u8], needs: &[&[u8]]) -> Result<Vec<u8>> {
    let context = &Context::new(options)?;
    context.install(|| match decode(&mut task)? {
        Kind::Features(block) => block::remote::perform_features(context, &block, task),
        Kind::StoredFeatures => block::remote::perform_stored_features(task),
        Kind::Pairs(block) => block::remote::perform_pairs(context, &block, task, needs),
        Kind::Tile(scenes) => {
            let last = HELD.lock().unwrap_or_else(PoisonError::into_inner).clone();
            let mut held = Vec::new();
            let mut open = |path: &PathBuf| {
                let version =
                    path.metadata().and_then(|file| Ok((path.clone(), file.len(), file.modified()?)));
                let version = version.map_err(|error| Error::file(path, format!("{error}, on a worker")))?;
                let source = match last.iter().find(|scene| scene.0 == version) {
                    Some(scene) => scene.1.clone(),
                    None => ImageInput::from(path).open(TILE_CACHE_BYTES)?,
                };
                held.extend(source.in_memory().map(|_| (version, source.clone())));
                Ok::<_, Error>(source)
            };
            let [a, b] = scenes.each_ref().map(|(path, _, mask)| {
                Ok::<_, Error>((open(path)?, mask.as_ref().map(&mut open).transpose()?))
            });
            let opened = [a?, b?];
            *HELD.lock().unwrap_or_else(PoisonError::into_inner) = held;
            let band = |side: usize| {
                let mut band = crate::Band::of(&opened[side].0);
                (band.number, band.mask) = (scenes[side].1, opened[side].1.as_deref());
                band
            };
            tiepoint_matching::pair::perform_tile(context, [band(0), band(1)], task)
        }
        Kind::Scan => survey::perform_scan(context, task),
        Kind::ScanPair => tiepoint_registration::perform_trial(context, task, needs),
        Kind::DepthMaps(settings) => dense::remote::perform_batch(context, &settings, task),
    })
}
