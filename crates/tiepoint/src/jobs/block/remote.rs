//! A block's photos and pairs on a cluster, and the workers' half of that.
//!
//! Features stay on the workers, and come here once, for the database. Pairs go in groups that share their photos.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tiepoint_core::cluster::{Remote, Task, decode, encode};
use tiepoint_core::queue::{CpuRole, Queue};
use tiepoint_io::{Database, Entry, PhotoFile, ScratchFolder};
use tiepoint_matching::block::{Extractor, Pair, Resident, tie};
use tiepoint_scene::{Photo, TwoViewGeometry};
use xxhash_rust::xxh3::xxh3_64;

use super::Store;
use super::features::{Contents, Extracted, extract};
use crate::jobs::worker::{Kind, absolute};
use crate::{BlockOptions, Context, ContextOptions, Error, Result};

/// The most photos and pairs of a group.
const GROUP: [usize; 2] = [32, 128];
/// Groups for each of the cluster's slots, so that all end at about the same time.
const GROUPS_EACH: usize = 6;

/// What the workers keep of a photo.
#[derive(Serialize, Deserialize)]
enum Held {
    Extracted(Box<Extracted>),
    Stored(Photo),
}

/// Pairs, by the places of their photos among those that are needed, and the digest of each of those.
#[derive(Serialize, Deserialize)]
struct Group {
    pairs: Vec<Pair>,
    digests: Vec<u64>,
}

fn digest(photo: &Photo) -> u64 {
    xxh3_64(photo.descriptors.as_flattened())
}

pub(super) struct Workers {
    features: Remote,
    stored: Remote,
    pairs: Remote,
    /// By name: the key and the digest of the features that they hold.
    held: HashMap<String, (String, u64)>,
    /// The database's, which they can read.
    folder: PathBuf,
    /// In that folder, for the features of earlier runs.
    scratch: Option<ScratchFolder>,
}

impl Workers {
    /// `None` without a cluster.
    pub fn new(context: &ContextOptions, database: &Path, options: &BlockOptions) -> Result<Option<Self>> {
        let kinds = [Kind::Features(*options), Kind::StoredFeatures, Kind::Pairs(*options)];
        let [Some(features), Some(stored), Some(pairs)] = kinds.map(|kind| kind.remote(context).transpose())
        else {
            return Ok(None);
        };
        let folder = absolute(database)?.with_file_name("");
        Ok(Some(Self {
            features: features?,
            stored: stored?,
            pairs: pairs?,
            held: HashMap::new(),
            folder,
            scratch: None,
        }))
    }

    /// Gives `take` what each of `files` holds, in their order.
    pub fn extract(
        &mut self,
        context: &Context,
        files: &[&PhotoFile],
        mut take: impl FnMut(usize, Extracted) -> Result<()>,
    ) -> Result<()> {
        let key = |number: usize| format!("features-{number}");
        let tasks = files
            .iter()
            .enumerate()
            .map(|(number, file)| Ok(Task { kept_as: Some(key(number)), ..Task::of(file) }));
        self.features.run(context, "features", tasks, |number, held| {
            let Held::Extracted(found) = held else { unreachable!("that is what this kind of task gives") };
            if let Ok(Contents { photo, .. }) = &*found {
                self.held.insert(files[number].name.clone(), (key(number), digest(photo)));
            }
            take(number, *found)
        })
    }

    /// Has the workers read those of `photos` that they lack, by way of files.
    fn send(&mut self, context: &Context, store: &Store, mut photos: Vec<&Entry>) -> Result<()> {
        photos.retain(|photo| !self.held.contains_key(&photo.name));
        photos.sort_by_key(|photo| photo.id);
        photos.dedup_by_key(|photo| photo.id);
        let failed = |error| Error::file(&self.folder, format!("cannot hold files for the workers: {error}"));
        let task = |entry: &&Entry| {
            let scratch = match &self.scratch {
                Some(scratch) => scratch,
                None => self.scratch.insert(ScratchFolder::new_in(&self.folder).map_err(failed)?),
            };
            let (key, photo) = (format!("stored-{}", entry.id), store.lock().photo(entry.id)?);
            let path = scratch.path().join(&key);
            self.held.insert(entry.name.clone(), (key.clone(), digest(&photo)));
            fs::write(&path, encode(&Held::Stored(photo))?).map_err(failed)?;
            Ok(Task { kept_as: Some(key), ..Task::of(path) })
        };
        self.stored.run(context, "send", photos.iter().map(task), |_, ()| Ok(()))
    }

    /// Gives `take` the ties of each of `pairs`, in their order. `here` finds those that a worker could not.
    pub fn tie(
        &mut self,
        context: &Context,
        store: &Store,
        (photos, pairs): (&[Entry], &[Pair]),
        here: impl Fn(usize) -> Result<Option<TwoViewGeometry>>,
        mut take: impl FnMut(usize, Option<TwoViewGeometry>) -> Result<()>,
    ) -> Result<()> {
        self.send(context, store, pairs.as_flattened().iter().map(|&place| &photos[place]).collect())?;
        let groups = groups(pairs, pairs.len().div_ceil(GROUPS_EACH * self.pairs.slots()?).min(GROUP[1]));
        let task = |(places, pairs): &(Vec<usize>, Vec<Pair>)| {
            let (needs, digests) = places.iter().map(|&place| self.held[&photos[place].name].clone()).unzip();
            Ok(Task { needs, ..Task::of(Group { pairs: pairs.clone(), digests }) })
        };
        let mut numbers = 0..;
        self.pairs.run(
            context,
            "pairs",
            groups.iter().map(task),
            |group, found: Option<Vec<Option<TwoViewGeometry>>>| {
                let mut found = found.into_iter().flatten();
                let mut numbers = numbers.by_ref().take(groups[group].1.len());
                numbers.try_for_each(|number| take(number, found.next().map_or_else(|| here(number), Ok)?))
            },
        )
    }
}

/// Runs of at most `most` pairs: for each its photos, and its pairs by their places among those.
fn groups(pairs: &[Pair], most: usize) -> Vec<(Vec<usize>, Vec<Pair>)> {
    let mut groups: Vec<(Vec<usize>, Vec<Pair>)> = Vec::new();
    for pair in pairs {
        if groups.last().is_none_or(|(photos, pairs)| photos.len() + 2 > GROUP[0] || pairs.len() >= most) {
            groups.push(Default::default());
        }
        let (photos, pairs) = groups.last_mut().expect("one has just been begun");
        pairs.push(pair.map(|photo| {
            photos.iter().position(|&own| own == photo).unwrap_or_else(|| {
                photos.push(photo);
                photos.len() - 1
            })
        }));
    }
    groups
}

pub fn perform_features(context: &Context, options: &BlockOptions, mut task: &[u8]) -> Result<Vec<u8>> {
    let file: PhotoFile = decode(&mut task)?;
    // Such a photo must not pass for a damaged one.
    if !file.path.exists() {
        return Err(Error::file(
            &file.path,
            "no such file on a worker; all machines must see the photos at one path",
        ));
    }
    encode(&Held::Extracted(Box::new(extract(&mut Extractor::new(context), &file, options, false)?)))
}

pub fn perform_stored_features(mut task: &[u8]) -> Result<Vec<u8>> {
    let path: PathBuf = decode(&mut task)?;
    fs::read(&path).map_err(|error| {
        Error::file(&path, format!("{error}; all machines must see the database's folder at one path"))
    })
}

/// Gives nothing if any features are not the database's: those of a lost worker may be found again on another kind of device.
pub fn perform_pairs(
    context: &Context,
    options: &BlockOptions,
    mut task: &[u8],
    needs: &[&[u8]],
) -> Result<Vec<u8>> {
    let (Group { pairs, digests }, mut photos) = (decode(&mut task)?, Vec::new());
    for (bytes, expected) in needs.iter().zip(digests) {
        let photo = match decode(&mut &**bytes)? {
            Held::Extracted(found) => found.ok().map(|found| Database::as_stored(found.photo)),
            Held::Stored(photo) => Some(photo),
        };
        match photo.filter(|photo| digest(photo) == expected) {
            Some(photo) => photos.push(Resident::new(context, photo)?),
            None => return encode(&None::<Vec<Option<TwoViewGeometry>>>),
        }
    }
    let queue = Queue {
        stage: "pairs",
        count: pairs.len(),
        at_once: &|_| usize::MAX,
        window: usize::MAX,
        cpu: CpuRole::Helps { gpu_tasks: 1.0 },
    };
    encode(&Some(queue.collect(context, |device, pair| {
        tie(device, pairs[pair].map(|place| &photos[place]), options.seed)
    })?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_keep_their_pairs_in_order_and_within_their_bounds() {
        let pairs: Vec<Pair> =
            (0..200).flat_map(|photo| (1..6).map(move |step| [photo, photo + step])).collect();
        let found = groups(&pairs, 100);
        let named =
            found.iter().flat_map(|(photos, pairs)| pairs.iter().map(|pair| pair.map(|place| photos[place])));
        assert!(named.eq(pairs) && found.len() == 10);
        assert!(
            groups(&[[0, 1]; 9], 4).len() == 3 && found.iter().all(|(photos, _)| photos.len() <= GROUP[0])
        );
    }
}
