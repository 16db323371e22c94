//! Threads and GPUs stay open between calls. Calls that run at the same time each have their own.

use std::sync::Arc;

use parking_lot::Mutex;
use tiepoint::Result;
use tiepoint_core::Runtime;

/// More are closed, the oldest first.
const MOST_IDLE: usize = 32;

/// The process, its threads and its memory budget. Threads do not outlive a fork.
type Key = (u32, Option<usize>, Option<u64>);

static IDLE: Mutex<Vec<(Key, Arc<Runtime>)>> = Mutex::new(Vec::new());

pub struct Lease {
    key: Key,
    pub runtime: Arc<Runtime>,
}

impl Lease {
    pub fn new(threads: Option<usize>, memory: Option<u64>) -> Result<Self> {
        let key = (std::process::id(), threads, memory);
        let idle = {
            let mut idle = IDLE.lock();
            idle.iter().rposition(|own| own.0 == key).map(|place| idle.remove(place).1)
        };
        Ok(Self { key, runtime: idle.map_or_else(|| Runtime::new(threads).map(Arc::new), Ok)? })
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut idle = IDLE.lock();
        idle.push((self.key, self.runtime.clone()));
        let surplus = (idle.len() > MOST_IDLE).then(|| idle.remove(0));
        drop(idle);
        surplus.into_iter().for_each(close);
    }
}

pub fn release() {
    let idle = std::mem::take(&mut *IDLE.lock());
    idle.into_iter().for_each(close);
}

fn close((key, runtime): (Key, Arc<Runtime>)) {
    if key.0 == std::process::id() { drop(runtime) } else { std::mem::forget(runtime) }
}
