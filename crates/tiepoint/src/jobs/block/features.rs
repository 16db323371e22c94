//! Adding the features of photos to the database.

use std::collections::HashMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tiepoint_core::queue::{CpuRole, Queue};
use tiepoint_io::{Fingerprint, KeypointColours, PhotoFile, Projection, Tags};
use tiepoint_matching::block::{Extractor, MAX_PHOTO_PIXELS};
use tiepoint_scene::Photo;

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

/// What a file holds.
#[derive(Serialize, Deserialize)]
pub(super) struct Contents {
    pub photo: Photo,
    tags: Tags,
    fingerprint: Fingerprint,
    colours: Option<KeypointColours>,
}

/// Or why it cannot be used.
pub(super) type Extracted = Result<Contents, Skipped>;

/// What adding files has given besides their features.
#[derive(Default)]
pub(super) struct Added {
    /// Those that cannot be used.
    pub skipped: Vec<Skipped>,
    /// By name.
    pub colours: HashMap<String, KeypointColours>,
}

pub(super) fn extract(
    extractor: &mut Extractor,
    file: &PhotoFile,
    options: &BlockOptions,
    with_colours: bool,
) -> Result<Extracted> {
    let found = file.read(MAX_PHOTO_PIXELS, with_colours).and_then(|read| {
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
        let photo = Photo { spherical, ..extractor.extract(&read.image, options)? };
        let from_corner = photo.keypoints.iter().map(|&[x, y, ..]| [x + 0.5, y + 0.5]);
        let colours = with_colours.then(|| read.keypoint_colours(from_corner));
        Ok(Contents { photo, tags: read.tags, fingerprint: read.fingerprint, colours })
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

    /// `workers` find no colours.
    pub fn add(
        &self,
        context: &Context,
        workers: Option<&mut Workers>,
        store: &Store,
        options: &BlockOptions,
        with_colours: bool,
    ) -> Result<Added> {
        let mut added = Added::default();
        let add = |task: usize, found| match found {
            Ok(Contents { photo, tags, fingerprint, colours }) => {
                let name = &self.files[task].name;
                added.colours.extend(colours.map(|colours| (name.clone(), colours)));
                store.lock().add_photo(name, &photo, &tags, fingerprint)
            }
            Err(photo) => {
                added.skipped.push(photo);
                Ok(())
            }
        };
        if let Some(workers) = workers {
            return context.stage("features", || workers.extract(context, self.files, add)).map(|()| added);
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
        let extract = |extractor: &mut Extractor, task: usize| {
            extract(extractor, self.files[task], options, with_colours)
        };
        context.stage("features", || queue.run(context, Extractor::new, extract, add)).map(|()| added)
    }
}
