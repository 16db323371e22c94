//! Trying pairs on all devices, with each photo's features kept where they were last needed.

use std::collections::{BTreeMap, HashMap};
use std::num::NonZero;
use std::sync::{Arc, Mutex, PoisonError};

use lru::LruCache;
use rayon::prelude::*;
use tiepoint_core::queue::{CpuRole, Queue};
use tiepoint_io::Entry;
use tiepoint_matching::block::{
    Pair, Planner, Resident, SMALL_BLOCK, Shot, Vocabulary, all_pairs, gather_evidence, in_local_order, tie,
};
use tiepoint_scene::{Overlap, TwoViewGeometry};

use super::Store;
use super::remote::Workers;
use crate::{BlockOptions, Context, Device, Result};

/// A device keeps photos in this share of its budget, up to so many bytes. A GPU holds most of them itself.
const KEPT_SHARE: usize = 3;
const KEPT_ON_CPU: usize = 1 << 30;
const KEPT_ON_GPU: usize = 4 << 30;

/// A block's photos and all its pairs.
pub(super) struct Matched {
    pub photos: Vec<Entry>,
    /// `None` for one without ties.
    pub pairs: BTreeMap<Pair, Option<Overlap>>,
    /// In this run.
    pub tried: Vec<Pair>,
}

impl Matched {
    /// The place of each photo, by its number in the database.
    pub fn places(&self) -> HashMap<i64, usize> {
        self.photos.iter().map(|photo| photo.id).zip(0..).collect()
    }
}

/// The photos on one device. A thread that finds one being loaded waits for it.
struct Shelf(Mutex<LruCache<i64, Arc<Slot>>>);
type Slot = Mutex<Option<Arc<Resident>>>;

impl Shelf {
    fn photo(&self, device: &Context, store: &Store, id: i64) -> Result<Arc<Resident>> {
        let slot =
            Arc::clone(self.0.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(id, Arc::default));
        let mut slot = slot.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(photo) = &*slot {
            return Ok(Arc::clone(photo));
        }
        let photo = store.lock().photo(id)?;
        Ok(Arc::clone(slot.insert(Arc::new(Resident::new(device, photo)?))))
    }

    /// Does `work` on two photos. A failure may be for lack of memory, so it empties the shelf.
    fn with_pair<T>(
        &self,
        device: &Context,
        store: &Store,
        [a, b]: [i64; 2],
        work: impl FnOnce([&Resident; 2]) -> Result<T>,
    ) -> Result<T> {
        let worked = || work([&*self.photo(device, store, a)?, &*self.photo(device, store, b)?]);
        worked().inspect_err(|_| self.0.lock().unwrap_or_else(PoisonError::into_inner).clear())
    }
}

pub(super) struct Matcher<'a> {
    context: &'a Context,
    workers: Option<Workers>,
    store: &'a Store,
    seed: u64,
    /// By the device's number.
    shelves: HashMap<u64, Shelf>,
    matched: Matched,
}

impl<'a> Matcher<'a> {
    pub fn new(
        context: &'a Context,
        workers: Option<Workers>,
        store: &'a Store,
        options: &BlockOptions,
    ) -> Result<Self> {
        let stored = store.lock().pairs()?;
        let mut matched =
            Matched { photos: store.lock().photos()?, pairs: BTreeMap::new(), tried: Vec::new() };
        let places = matched.places();
        let pairs = stored
            .into_iter()
            .filter_map(|([a, b], overlap)| Some(by_place([*places.get(&a)?, *places.get(&b)?], overlap)));
        matched.pairs.extend(pairs);
        let bytes =
            Resident::bytes(matched.photos.iter().map(|photo| photo.features).max().unwrap_or(0).max(1));
        let shelf = |device: &Context| {
            let room = (device.memory() / KEPT_SHARE).min(if device.device() == Device::Cpu {
                KEPT_ON_CPU
            } else {
                KEPT_ON_GPU
            });
            (
                device.id(),
                Shelf(Mutex::new(LruCache::new(NonZero::<usize>::MIN.saturating_add(room / bytes)))),
            )
        };
        let shelves = context.devices().iter().map(shelf).collect();
        Ok(Self { context, workers, store, seed: options.seed, shelves, matched })
    }

    /// Finds the evidence of the pairs that an earlier release verified, from their stored features and tie points.
    pub fn add_missing_evidence(&self) -> Result<()> {
        let (store, photos, places) = (self.store, &self.matched.photos, self.matched.places());
        let in_block = |[a, b]: [i64; 2]| Some(by_place([*places.get(&a)?, *places.get(&b)?], None).0);
        let pairs: Vec<Pair> =
            store.lock().pairs_without_evidence()?.into_iter().filter_map(in_block).collect();
        if pairs.is_empty() {
            return Ok(());
        }
        let pairs = in_local_order(photos.len(), pairs);
        let ids = |task: usize| pairs[task].map(|place| photos[place].id);
        let work = |device: &mut &Context, task: usize| {
            let inliers = store.lock().inliers(ids(task))?;
            self.shelves[&device.id()]
                .with_pair(device, store, ids(task), |photos| gather_evidence(device, photos, &inliers))
        };
        let add = |task: usize, evidence| store.lock().add_evidence(ids(task), evidence);
        let queue = queue("evidence", pairs.len());
        self.context.stage(queue.stage, || queue.run(self.context, |device| device, work, add))
    }

    pub fn finish(self) -> Matched {
        self.matched
    }

    /// Pairs with a photo that was skipped are left out.
    pub fn try_listed(&mut self, names: &[[&str; 2]]) -> Result<()> {
        let places: HashMap<&str, usize> =
            self.matched.photos.iter().map(|photo| photo.name.as_str()).zip(0..).collect();
        let pair = |[a, b]: &[&str; 2]| {
            Some(by_place([*places.get(a)?, *places.get(b)?], None).0).filter(|[a, b]| a != b)
        };
        let mut pairs: Vec<Pair> = names.iter().filter_map(pair).collect();
        pairs.sort_unstable();
        pairs.dedup();
        self.try_pairs(&pairs)
    }

    pub fn try_chosen(&mut self, all: bool) -> Result<()> {
        let is_new: Vec<bool> = self.matched.photos.iter().map(|photo| all || !photo.matched).collect();
        if all || is_new.len() <= SMALL_BLOCK {
            self.try_pairs(&all_pairs(&is_new))?;
        } else if is_new.contains(&true) {
            let context = self.context;
            let mut planner = Planner::new(context.simd(), context.stage("signatures", || self.shots())?);
            let settled = self.matched.pairs.iter().filter(|(pair, _)| !is_new[pair[0]] && !is_new[pair[1]]);
            settled.for_each(|(&pair, &overlap)| planner.record(pair, overlap));
            while let round @ [_, ..] = &context.stage("plan", || Ok(planner.next_round()))?[..] {
                self.try_pairs(round)?;
                round.iter().for_each(|pair| planner.record(*pair, self.matched.pairs[pair]));
            }
        }
        self.store.lock().set_matched()
    }

    fn shots(&self) -> Result<Vec<Shot>> {
        let (photos, read) = (&self.matched.photos, |photo: &Entry| self.store.lock().photo(photo.id));
        let some = photos.par_iter().step_by(photos.len().div_ceil(Vocabulary::PHOTOS));
        let samples: Vec<_> =
            some.map(|photo| Ok(Vocabulary::sample(&read(photo)?.descriptors))).collect::<Result<_>>()?;
        let vocabulary = Vocabulary::learn(self.context.simd(), &samples.concat());
        let shot = |photo: &Entry| {
            Ok(Shot {
                place: photo.place,
                signature: vocabulary.signature(&read(photo)?.descriptors),
                is_new: !photo.matched,
            })
        };
        let mut shots = Vec::new();
        for some in photos.chunks(256) {
            self.context.step("signatures", shots.len(), photos.len())?;
            shots.extend(some.par_iter().map(shot).collect::<Result<Vec<_>>>()?);
        }
        Ok(shots)
    }

    /// Tries those of `pairs` that the database lacks. The photo that comes first by name is A, whenever it was added.
    fn try_pairs(&mut self, pairs: &[Pair]) -> Result<()> {
        let Self { context, workers, store, seed, shelves, matched: Matched { photos, pairs: known, tried } } =
            self;
        let (context, store, photos, shelves) = (*context, *store, &*photos, &*shelves);
        let mut pairs = in_local_order(photos.len(), pairs.to_vec());
        pairs.retain(|pair| !known.contains_key(pair));
        let ids = |task: usize| pairs[task].map(|place| photos[place].id);
        let work = |device: &mut &Context, task: usize| {
            shelves[&device.id()].with_pair(device, store, ids(task), |photos| tie(device, photos, *seed))
        };
        let add = |task: usize, ties: Option<TwoViewGeometry>| {
            known.insert(pairs[task], ties.as_ref().map(|ties| ties.overlap));
            store.lock().add_pair(ids(task), ties)
        };
        context.stage("pairs", || match workers {
            Some(workers) => {
                workers.tie(context, store, (photos, &pairs), |task| work(&mut context.lead(), task), add)
            }
            None => queue("pairs", pairs.len()).run(context, |device| device, work, add),
        })?;
        tried.extend(pairs);
        Ok(())
    }
}

/// For `count` tasks, each on one pair.
fn queue(stage: &'static str, count: usize) -> Queue<'static> {
    Queue { stage, count, at_once: &|_| usize::MAX, window: 2048, cpu: CpuRole::Helps { gpu_tasks: 500.0 } }
}

/// A pair and its overlap, turned so that the lower place comes first.
fn by_place([a, b]: [usize; 2], overlap: Option<Overlap>) -> (Pair, Option<Overlap>) {
    if a <= b { ([a, b], overlap) } else { ([b, a], overlap.map(Overlap::reversed)) }
}
