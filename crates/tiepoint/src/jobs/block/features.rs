//! Adding the features of photos to the database.

use std::time::Duration;

use tiepoint_core::queue::{CpuRole, Queue};
use tiepoint_io::{Fingerprint, PhotoFile, Projection, Tags};
use tiepoint_matching::block::{Extractor, MAX_PHOTO_PIXELS, Photo};

use super::remote::Workers;
use super::{Skipped, Store};
use crate::{BlockOptions, Context, Device, Error, Result};

/// On one thread.
const PIXEL_TIME: Duration = Duration::from_nanos(200);
/// For each pixel of a photo under way: its pyramid, which the CPU cuts into pieces, and the rest.
const PYRAMID_BYTES: usize = 160;
const CPU_PYRAMID_BYTES: usize = 256 << 20;
const OTHER_BYTES: usize = 12;
/// The sizes of this many photos stand for all.
const MEASURED: usize = 16;

/// What a file holds, or why it cannot be used.
pub(super) type Extracted = Result<(Photo, Tags, Fingerprint), Skipped>;

pub(super) fn extract(
    extractor: &mut Extractor,
    file: &PhotoFile,
    options: &BlockOptions,
) -> Result<Extracted> {
    let found = file.read(MAX_PHOTO_PIXELS).and_then(|read| {
        if tiepoint_preview::is_graph(&read.image) {
            return Err(Error::file(
                &file.path,
                "is the preview of an earlier run; move it out of the folder",
            ));
        }
        if read.tags.projection == Projection::OtherPanorama {
            return Err(file.panorama_refusal());
        }
        let spherical = read.tags.projection == Projection::Sphere;
        Ok((Photo { spherical, ..extractor.extract(&read.image, options)? }, read.tags, read.fingerprint))
    });
    match found {
        Err(Error::Refused(refusal)) => Ok(Err(Skipped::of(Error::file(&file.path, refusal)))),
        Err(error @ Error::File { .. }) => Ok(Err(Skipped::of(error))),
        found => found.map(Ok),
    }
}

/// Files that the database lacks.
pub(super) struct Unread<'a> {
    files: &'a [&'a PhotoFile],
    /// Of the larger ones.
    pixels: usize,
}

impl<'a> Unread<'a> {
    pub fn new(files: &'a [&'a PhotoFile]) -> Self {
        let sizes = files
            .iter()
            .step_by(files.len().div_ceil(MEASURED).max(1))
            .flat_map(|file| tiepoint_io::image_size(&file.path));
        let pixels = sizes
            .map(|(width, height)| width.saturating_mul(height))
            .filter(|&pixels| pixels <= MAX_PHOTO_PIXELS)
            .max();
        Self { files, pixels: pixels.unwrap_or(0) }
    }

    /// About what one thread would need.
    pub fn work(&self) -> Duration {
        PIXEL_TIME * self.pixels as u32 * self.files.len() as u32
    }

    /// Gives those that cannot be used.
    pub fn add(
        &self,
        context: &Context,
        workers: Option<&mut Workers>,
        store: &Store,
        options: &BlockOptions,
    ) -> Result<Vec<Skipped>> {
        let mut skipped = Vec::new();
        let add = |task: usize, found| match found {
            Ok((photo, tags, fingerprint)) => {
                store.lock().add_photo(&self.files[task].name, &photo, &tags, fingerprint)
            }
            Err(photo) => {
                skipped.push(photo);
                Ok(())
            }
        };
        if let Some(workers) = workers {
            return context.stage("features", || workers.extract(context, self.files, add)).map(|()| skipped);
        }
        let at_once = |device: &Context| {
            let pyramid = (self.pixels * PYRAMID_BYTES).min(if device.device() == Device::Cpu {
                CPU_PYRAMID_BYTES
            } else {
                usize::MAX
            });
            device.memory() / 2 / (pyramid + self.pixels * OTHER_BYTES + 1)
        };
        let queue = Queue {
            stage: "features",
            count: self.files.len(),
            at_once: &at_once,
            window: 512,
            cpu: CpuRole::Helps { gpu_tasks: 330.0 },
        };
        let extract = |extractor: &mut Extractor, task: usize| extract(extractor, self.files[task], options);
        context.stage("features", || queue.run(context, Extractor::new, extract, add)).map(|()| skipped)
    }
}
