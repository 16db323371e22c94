//! Bringing the database's photos up to date with the folder.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use tiepoint_core::queue::Queue;
use tiepoint_io::{Entry, Folder, PhotoFile};
use tiepoint_matching::block::{Extractor, MAX_PHOTO_PIXELS};

use super::{Skipped, Store};
use crate::{BlockOptions, Context, Device, Error, Result};

/// On one thread, for each pixel and for all pairs of one photo.
const PIXEL_TIME: Duration = Duration::from_nanos(200);
const PAIRS_TIME: Duration = Duration::from_millis(500);
/// For each pixel of a photo under way: its pyramid, which the CPU cuts into pieces, and the rest.
const PYRAMID_BYTES: usize = 160;
const CPU_PYRAMID_BYTES: usize = 256 << 20;
const OTHER_BYTES: usize = 12;
/// The sizes of this many photos stand for all.
const MEASURED: usize = 16;

/// How the folder differs from the database.
pub(super) struct Changes<'a> {
    folder: &'a Folder,
    /// Those that are new or have changed.
    unread: Vec<&'a PhotoFile>,
    changed: Vec<Entry>,
    /// Photos whose files were written again with the same bytes.
    stamps: Vec<(i64, [i64; 2])>,
    /// In the database only.
    absent: usize,
    unmatched: usize,
    /// Of the larger photos to read.
    pixels: usize,
}

impl<'a> Changes<'a> {
    pub fn find(store: &Store, folder: &'a Folder, database: &Path) -> Result<Self> {
        let mut known: HashMap<String, Entry> =
            store.lock().photos()?.into_iter().map(|entry| (entry.name.clone(), entry)).collect();
        let unmatched = known.values().filter(|entry| !entry.matched).count();
        let (mut unread, mut changed, mut stamps) = (Vec::new(), Vec::new(), Vec::new());
        for file in &folder.photos {
            match known.remove(&file.name).map(|entry| (file.fingerprint(entry.fingerprint), entry)) {
                Some((Ok(now), entry)) if now.hash == entry.fingerprint.hash => {
                    stamps.extend((now != entry.fingerprint).then_some((entry.id, now.stamp)))
                }
                // A file that cannot be read just now is no reason to drop its work.
                Some((Err(_), _)) => {}
                entry => {
                    unread.push(file);
                    changed.extend(entry.map(|(_, entry)| entry));
                }
            }
        }
        let before = store.lock().folder()?;
        let is_same_block = changed.is_empty() && (known.is_empty() || unread.len() < folder.photos.len());
        if before != folder.root.to_string_lossy() && !is_same_block {
            return Err(Error::file(
                database,
                format!(
                    "holds other photos, from {before}, and is left as it is; put the new ones under that folder and name it, or name a new database"
                ),
            ));
        }
        let sizes = unread
            .iter()
            .step_by(unread.len().div_ceil(MEASURED).max(1))
            .flat_map(|file| tiepoint_io::image_size(&file.path));
        let pixels = sizes
            .map(|(width, height)| width.saturating_mul(height))
            .filter(|&pixels| pixels <= MAX_PHOTO_PIXELS)
            .max()
            .unwrap_or(0);
        Ok(Self { folder, unread, changed, stamps, absent: known.len(), unmatched, pixels })
    }

    /// About what one thread would need. `asked` says that the user chose the pairs.
    pub fn work(&self, asked: bool) -> Duration {
        let paired = if asked { self.folder.photos.len() } else { self.unread.len() + self.unmatched };
        PIXEL_TIME * self.pixels as u32 * self.unread.len() as u32 + PAIRS_TIME * paired as u32
    }

    /// Gives the number of photos that it added.
    pub fn apply(
        &self,
        context: &Context,
        store: &Store,
        options: &BlockOptions,
        skipped: &mut Vec<Skipped>,
    ) -> Result<usize> {
        store.lock().set_folder(&self.folder.root)?;
        self.stamps.iter().try_for_each(|&(id, stamp)| store.lock().set_stamp(id, stamp))?;
        store.lock().remove_photos(&self.changed.iter().map(|entry| entry.id).collect::<Vec<_>>())?;
        let extract = |extractor: &mut Extractor, task: usize| {
            let file = self.unread[task];
            let found = file
                .read(MAX_PHOTO_PIXELS)
                .and_then(|read| Ok((extractor.extract(&read.image, options)?, read.tags, read.fingerprint)));
            match found {
                Err(Error::NoReliableResult(reason)) => Ok(Err(Skipped::of(Error::file(&file.path, reason)))),
                Err(error @ Error::File { .. }) => Ok(Err(Skipped::of(error))),
                found => found.map(Ok),
            }
        };
        let before = skipped.len();
        let add = |task: usize, found| match found {
            Ok((photo, tags, fingerprint)) => {
                store.lock().add_photo(&self.unread[task].name, &photo, &tags, fingerprint)
            }
            Err(photo) => {
                skipped.push(photo);
                Ok(())
            }
        };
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
            count: self.unread.len(),
            at_once: &at_once,
            window: 512,
            card_gain: 330.0,
        };
        context.stage("features", || queue.run(context, Extractor::new, extract, add))?;
        Ok(self.unread.len() - (skipped.len() - before))
    }

    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let changed = self.changed.first().map(|first| {
            format!(
                "{} photo(s) have changed, such as {}, so their features and pairs were made anew",
                self.changed.len(),
                first.name
            )
        });
        let absent = (self.absent > 0).then(|| {
            format!("{} photo(s) of the database are not among the inputs; they stay in it", self.absent)
        });
        changed.into_iter().chain(absent)
    }
}
