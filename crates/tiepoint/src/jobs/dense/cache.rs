//! A few values by number, each of which is loaded once while it stays.

use std::cmp::Reverse;
use std::ops::Deref;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};

use crate::Result;

struct Slot<T> {
    value: OnceLock<T>,
    /// Held while the value is loaded.
    loading: Mutex<()>,
}

/// A value that stays in its cache for as long as this lives.
pub(super) struct Cached<T>(Arc<Slot<T>>);

impl<T> Deref for Cached<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.value.get().expect("it is only handed out once it is loaded")
    }
}

/// Room in a cache for a value that will be needed.
pub(super) struct Reservation<T>(Weak<Slot<T>>);

impl<T> Reservation<T> {
    /// Loads the value, unless that has begun or the room has been taken back. Who needs the value meets any error again.
    pub fn fill(self, load: impl FnOnce() -> Result<T>) {
        if let Some(slot) = self.0.upgrade()
            && let Ok(_loading) = slot.loading.try_lock()
            && slot.value.get().is_none()
            && let Ok(value) = load()
        {
            _ = slot.value.set(value);
        }
    }
}

/// It holds more than its capacity only while more values than that are in use.
///
/// Whoever asks for a value that is being loaded waits for it, so no loader may wait in the context's rayon pool.
pub(super) struct Cache<T> {
    capacity: usize,
    /// The first to go comes first.
    slots: Mutex<Vec<(usize, Arc<Slot<T>>)>>,
}

impl<T> Cache<T> {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, slots: Mutex::default() }
    }

    /// The value with this `number`, which `load` makes if need be.
    pub fn get(&self, number: usize, load: impl FnOnce() -> Result<T>) -> Result<Cached<T>> {
        let (slot, _) = self.slot(number);
        let loading = slot.loading.lock().unwrap_or_else(PoisonError::into_inner);
        if slot.value.get().is_none() {
            _ = slot.value.set(load()?);
        }
        drop(loading);
        Ok(Cached(slot))
    }

    /// `None` if it has that value or room for it already.
    pub fn reserve(&self, number: usize) -> Option<Reservation<T>> {
        let (slot, is_new) = self.slot(number);
        is_new.then(|| Reservation(Arc::downgrade(&slot)))
    }

    /// Takes the numbers that will be asked for next, in order. The value that is needed last is then the first to go.
    pub fn expect(&self, upcoming: &[usize]) {
        let next_use = |number: usize| upcoming.iter().position(|&own| own == number).unwrap_or(usize::MAX);
        self.lock().sort_by_cached_key(|&(number, _)| Reverse(next_use(number)));
    }

    pub fn contains(&self, number: usize) -> bool {
        self.lock().iter().any(|&(own, _)| own == number)
    }

    /// How many values have room, but are not loaded yet.
    pub fn pending(&self) -> usize {
        self.lock().iter().filter(|(_, slot)| slot.value.get().is_none()).count()
    }

    pub fn clear(&self) {
        self.lock().clear();
    }

    /// Also says whether it is new.
    fn slot(&self, number: usize) -> (Arc<Slot<T>>, bool) {
        let mut slots = self.lock();
        if let Some((_, slot)) = slots.iter().find(|&&(own, _)| own == number) {
            return (slot.clone(), false);
        }
        let surplus = (slots.len() + 1).saturating_sub(self.capacity);
        let _evicted: Vec<_> =
            slots.extract_if(.., |(_, slot)| Arc::strong_count(slot) == 1).take(surplus).collect();
        let slot = Arc::new(Slot { value: OnceLock::new(), loading: Mutex::default() });
        slots.push((number, slot.clone()));
        // Large values take a while to free, so that happens after this.
        drop(slots);
        (slot, true)
    }

    fn lock(&self) -> MutexGuard<'_, Vec<(usize, Arc<Slot<T>>)>> {
        self.slots.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    #[test]
    fn the_value_that_is_needed_last_goes_first_unless_it_is_in_use() {
        let cache = Cache::new(3);
        let held = |cache: &Cache<usize>| Vec::from_iter((0..9).filter(|&number| cache.contains(number)));
        let in_use = cache.get(0, || Ok(10)).unwrap();
        (1..3).for_each(|number| drop(cache.get(number, || Ok(number))));
        cache.expect(&[3, 1, 2]);
        cache.get(3, || Ok(3)).unwrap();
        assert_eq!((held(&cache), *in_use), (vec![0, 1, 3], 10));
        drop(in_use);
        let late = cache.reserve(4).unwrap();
        assert_eq!((held(&cache), cache.pending()), (vec![1, 3, 4], 1));
        cache.clear();
        late.fill(|| unreachable!("its room is gone"));
    }

    #[test]
    fn threads_that_ask_at_once_share_one_load() {
        let (cache, loads) = (Cache::new(1), AtomicUsize::new(0));
        let (reserved, load) = (cache.reserve(7).unwrap(), || Ok(loads.fetch_add(1, Ordering::Relaxed)));
        std::thread::scope(|scope| {
            scope.spawn(|| reserved.fill(load));
            (0..8).for_each(|_| drop(scope.spawn(|| assert_eq!(*cache.get(7, load).unwrap(), 0))));
        });
        assert_eq!(loads.into_inner(), 1);
    }
}
