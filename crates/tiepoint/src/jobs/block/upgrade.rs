//! Reading the tags of photos again, for a database of format version 1, which did not keep them.

use std::path::Path;

use rayon::prelude::*;
use tiepoint_io::{Entry, PhotoFile, Projection};

use super::{Skipped, Store};
use crate::{Context, Result};

/// Progress is reported after this many.
const PHOTOS_AT_ONCE: usize = 32;

/// What the photos' tags have changed in the database.
#[derive(Default)]
pub(super) struct Upgrade {
    /// The number of photos that have another camera or another focal prior.
    changed: usize,
    /// The panoramas that were removed.
    pub removed: Vec<Skipped>,
}

impl Upgrade {
    /// A photo under `root` that cannot be read just now, or has changed, waits for a later run.
    pub fn run(context: &Context, store: &Store, root: &Path) -> Result<Self> {
        let untagged = store.lock().untagged()?;
        if untagged.is_empty() {
            return Ok(Self::default());
        }
        let read = |entry: &Entry| {
            let file = PhotoFile { path: root.join(&entry.name), name: entry.name.clone(), mask: None };
            let tags = file.tags(entry.fingerprint)?;
            let refusal = (tags.projection == Projection::OtherPanorama).then(|| file.panorama_refusal());
            Some(((entry.id, tags), refusal.map(Skipped::of)))
        };
        let read_all = || {
            let mut found = Vec::new();
            for (number, some) in untagged.chunks(PHOTOS_AT_ONCE).enumerate() {
                context.step("tags", number * PHOTOS_AT_ONCE, untagged.len())?;
                found.par_extend(some.par_iter().filter_map(read));
            }
            Ok(found)
        };
        let (photos, removed): (Vec<_>, Vec<_>) = context.stage("tags", read_all)?.into_iter().unzip();
        Ok(Self { changed: store.lock().retag(&photos)?, removed: removed.into_iter().flatten().collect() })
    }

    pub fn warning(&self) -> Option<String> {
        (self.changed > 0).then(|| {
            format!(
                "the database was upgraded, and {} of its photos got another camera or focal prior",
                self.changed
            )
        })
    }
}
