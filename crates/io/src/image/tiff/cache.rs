//! The most recently used pieces of decoded chunks, within a budget of bytes.

use std::sync::Arc;

use lru::LruCache;
use parking_lot::Mutex;

use crate::problem::Reading;

/// About what an entry costs besides its samples.
const ENTRY_BYTES: usize = 160;

/// A chunk's index, and the piece's first row in it.
type Key = (usize, usize);
/// Locked while its piece is decoded, so that a second thread waits instead of repeating the work.
type Slot = Arc<Mutex<Option<Arc<Vec<u8>>>>>;

pub struct Cache {
    budget: usize,
    entries: Mutex<Entries>,
}

struct Entries {
    slots: LruCache<Key, (Slot, usize)>,
    bytes: usize,
}

impl Cache {
    pub fn new(budget: usize) -> Self {
        Self { budget, entries: Mutex::new(Entries { slots: LruCache::unbounded(), bytes: 0 }) }
    }

    /// The piece of `bytes` bytes at `key`. `decode` runs under a lock, so it must not call rayon.
    pub fn get(
        &self,
        key: Key,
        bytes: usize,
        decode: impl FnOnce() -> Reading<Vec<u8>>,
    ) -> Reading<Arc<Vec<u8>>> {
        let slot = self.slot(key, bytes + ENTRY_BYTES);
        let mut piece = slot.lock();
        match &*piece {
            Some(piece) => Ok(Arc::clone(piece)),
            None => Ok(Arc::clone(piece.insert(Arc::new(decode()?)))),
        }
    }

    fn slot(&self, key: Key, cost: usize) -> Slot {
        let mut entries = self.entries.lock();
        if let Some((slot, _)) = entries.slots.get(&key) {
            return Arc::clone(slot);
        }
        let slot = Slot::default();
        entries.slots.put(key, (Arc::clone(&slot), cost));
        entries.bytes += cost;
        while entries.bytes > self.budget
            && let Some((_, (_, freed))) = entries.slots.pop_lru()
        {
            entries.bytes -= freed;
        }
        slot
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_piece_that_was_used_longest_ago_makes_room() {
        let (cache, mut decoded) = (Cache::new(2 * (1000 + ENTRY_BYTES)), Vec::new());
        for chunk in [0, 1, 0, 2, 0, 1] {
            let decode = || {
                decoded.push(chunk);
                Ok(vec![chunk as u8; 1000])
            };
            assert_eq!(cache.get((chunk, 0), 1000, decode).unwrap()[0], chunk as u8);
        }
        assert_eq!(decoded, [0, 1, 2, 1]);
    }
}
