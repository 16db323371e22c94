//! The pictures of the views on the host, decoded ahead of the tasks that need them.

use std::collections::BTreeMap;
use std::sync::Arc;

use rayon::{Scope, ThreadPoolBuilder};
use serde::{Deserialize, Serialize};
use tiepoint_geometry::{CameraModel, Intrinsics};
use tiepoint_io::PhotoFile;
use tiepoint_stereo::{Photo, Picture, View};

use super::block::PosedPhoto;
use super::budget::HostLimits;
use super::cache::Cache;
use crate::{Error, Result};

/// What gives a photo its pixels, apart from where its file lies. It is part of the key of each of its depth maps.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct PhotoIdentity {
    /// Of the file and its mask.
    hash: i64,
    upright: bool,
    camera_model: i64,
    size: [usize; 2],
    parameters: Vec<f64>,
}

/// All that it takes to make the pictures of one photo, here or on a worker.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct PhotoSource {
    pub file: PhotoFile,
    pub identity: PhotoIdentity,
    pub views: Vec<View>,
}

/// By their places among the model's images.
pub(super) type PhotoSources = BTreeMap<usize, PhotoSource>;

impl PhotoSource {
    /// It has no views yet.
    pub fn new(PosedPhoto { file, upright, .. }: &PosedPhoto, camera: &Intrinsics) -> Result<Self> {
        let (camera_model, size, parameters) =
            (camera.model().id(), camera.size(), camera.parameters().into());
        let identity =
            PhotoIdentity { hash: file.hash()?, upright: *upright, camera_model, size, parameters };
        Ok(Self { file: file.clone(), identity, views: Vec::new() })
    }

    pub fn pixels(&self) -> usize {
        self.identity.size[0] * self.identity.size[1]
    }

    /// One picture for each of its views.
    fn decode(&self) -> Result<Vec<Arc<Picture>>> {
        let PhotoIdentity { hash, upright, camera_model, size, ref parameters } = self.identity;
        let read = outside_the_pool(|| self.file.read_colours(upright))?;
        if (read.fingerprint.hash, read.size) != (hash, size) {
            return Err(Error::file(&self.file.path, "has changed since the job began; run it again"));
        }
        let model = CameraModel::from_id(camera_model).expect("the number is that of a model");
        let camera = &Intrinsics::new(model, size, parameters);
        let photo = Photo { camera, colours: &read.colours, validity: read.validity.as_deref() };
        Ok(self.views.iter().map(|view| Arc::new(Picture::new(view, photo))).collect())
    }
}

/// Runs `work` on one thread of its own, while this one waits and takes up nothing else.
///
/// Some decoders use rayon. A thread that waited for them in the context's pool could take up a task that needs the
/// very photo which it is decoding.
fn outside_the_pool<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let pool = ThreadPoolBuilder::new().num_threads(1).build();
    let pool =
        pool.map_err(|error| Error::OutOfMemory(format!("cannot start a thread: {error}; lower --threads")))?;
    let joined = std::thread::scope(|scope| scope.spawn(|| pool.install(work)).join());
    joined.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

pub(super) struct Pictures {
    pub sources: PhotoSources,
    /// By photo, so that one which is split into several views is decoded once for all.
    cache: Cache<Vec<Arc<Picture>>>,
    limits: HostLimits,
}

impl Pictures {
    pub fn new(sources: PhotoSources, limits: HostLimits) -> Self {
        Self { sources, cache: Cache::new(limits.cached_photos), limits }
    }

    pub fn get(&self, view: &View) -> Result<Arc<Picture>> {
        let source = &self.sources[&view.photo];
        let place =
            source.views.iter().position(|own| own.index == view.index).expect("it is a view of its photo");
        Ok(self.cache.get(view.photo, || source.decode())?[place].clone())
    }

    /// Takes the views that will be asked for next, in order, and has `scope` decode the first of them.
    pub fn prefetch<'s, 'v>(&'s self, scope: &Scope<'s>, upcoming: impl Iterator<Item = &'v View>) {
        let mut photos = Vec::new();
        for view in upcoming {
            photos.extend((!photos.contains(&view.photo)).then_some(view.photo));
        }
        self.cache.expect(&photos);
        // The rest of the cache keeps photos that are decoded already, and that are needed later.
        for &photo in photos.iter().take(self.limits.cached_photos * 3 / 4) {
            if self.cache.pending() >= self.limits.pending_photos {
                return;
            }
            if let Some(room) = self.cache.reserve(photo) {
                scope.spawn(move |_| room.fill(|| self.sources[&photo].decode()));
            }
        }
    }
}
