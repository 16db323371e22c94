//! Trying pairs on all devices, with each photo's features kept where they were last needed.

use std::collections::{BTreeMap, HashMap};
use std::num::NonZero;
use std::sync::{Arc, Mutex, PoisonError};

use lru::LruCache;
use rayon::prelude::*;
use tiepoint_core::queue::Queue;
use tiepoint_io::Entry;
use tiepoint_matching::block::{
    Overlap, Pair, Planner, Resident, SMALL_BLOCK, Shot, Ties, Vocabulary, all_pairs, in_local_order, tie,
};

use super::Store;
use super::remote::Workers;
use crate::{BlockOptions, Context, Device, Result};

/// A device keeps photos in this share of its budget, up to so many bytes. A card holds most of them itself.
const KEPT_SHARE: usize = 3;
const KEPT_ON_CPU: usize = 1 << 30;
const KEPT_ON_CARD: usize = 4 << 30;

/// A block's photos and all its pairs.
pub(super) struct Matched {
    pub photos: Vec<Entry>,
    /// `None` for one without ties.
    pub pairs: BTreeMap<Pair, Option<Overlap>>,
    /// In this run.
    pub tried: usize,
    pub verified: usize,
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

    fn clear(&self) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clear();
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
        let photos = store.lock().photos()?;
        let places: HashMap<i64, usize> = photos.iter().map(|photo| photo.id).zip(0..).collect();
        let pairs = stored
            .into_iter()
            .filter_map(|([a, b], overlap)| Some(by_place([*places.get(&a)?, *places.get(&b)?], overlap)));
        let bytes = Resident::bytes(photos.iter().map(|photo| photo.features).max().unwrap_or(0).max(1));
        let shelf = |device: &Context| {
            let room = (device.memory() / KEPT_SHARE).min(if device.device() == Device::Cpu {
                KEPT_ON_CPU
            } else {
                KEPT_ON_CARD
            });
            (
                device.id(),
                Shelf(Mutex::new(LruCache::new(NonZero::<usize>::MIN.saturating_add(room / bytes)))),
            )
        };
        let (pairs, shelves) = (pairs.collect(), context.crew().iter().map(shelf).collect());
        Ok(Self {
            context,
            workers,
            store,
            seed: options.seed,
            shelves,
            matched: Matched { photos, pairs, tried: 0, verified: 0 },
        })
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

    /// Tries those of `pairs` that the database lacks.
    fn try_pairs(&mut self, pairs: &[Pair]) -> Result<()> {
        let Self {
            context,
            workers,
            store,
            seed,
            shelves,
            matched: Matched { photos, pairs: known, tried, verified },
        } = self;
        let (context, store, photos, shelves) = (*context, *store, &*photos, &*shelves);
        let mut pairs = in_local_order(photos.len(), pairs.to_vec());
        pairs.retain(|pair| !known.contains_key(pair));
        // The database wants the lower number as A.
        pairs.iter_mut().for_each(|pair| pair.sort_by_key(|&place| photos[place].id));
        let ids = |task: usize| pairs[task].map(|place| photos[place].id);
        let work = |device: &mut &Context, task: usize| {
            let (shelf, [a, b]) = (&shelves[&device.id()], ids(task));
            let tied =
                || tie(device, [&*shelf.photo(device, store, a)?, &*shelf.photo(device, store, b)?], *seed);
            tied().inspect_err(|_| shelf.clear())
        };
        let mut found = Vec::new();
        let add = |task: usize, ties: Option<Ties>| {
            found.push(by_place(pairs[task], ties.as_ref().map(|ties| ties.overlap)));
            store.lock().add_pair(ids(task), ties.as_ref())
        };
        let queue = Queue {
            stage: "pairs",
            count: pairs.len(),
            at_once: &|_| usize::MAX,
            window: 2048,
            card_gain: 500.0,
        };
        context.stage("pairs", || match workers {
            Some(workers) => {
                workers.tie(context, store, (photos, &pairs), |task| work(&mut context.lead(), task), add)
            }
            None => queue.run(context, |device| device, work, add),
        })?;
        *tried += found.len();
        *verified += found.iter().filter(|found| found.1.is_some()).count();
        known.extend(found);
        Ok(())
    }
}

/// A pair and its overlap, turned so that the lower place comes first.
fn by_place([a, b]: [usize; 2], overlap: Option<Overlap>) -> (Pair, Option<Overlap>) {
    if a <= b { ([a, b], overlap) } else { ([b, a], overlap.map(Overlap::reversed)) }
}
