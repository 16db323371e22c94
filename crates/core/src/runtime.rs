//! Threads and open GPUs that outlive a job, for a caller that runs many.

use std::sync::Arc;

use parking_lot::Mutex;
use rayon::ThreadPool;

use crate::cuda::Gpu;
use crate::pages::free_host_memory;
use crate::{Device, Error, Result};

const MAX_THREADS: usize = 1024;

/// What contexts may take over from each other. One job uses it at a time, and all have the same memory budget.
pub struct Runtime {
    pub(crate) threads: Arc<ThreadPool>,
    /// When it was made.
    pub(crate) free_host_memory: usize,
    /// What each device came to at each place of a list.
    opened: Mutex<Vec<(usize, Device, Option<Gpu>)>>,
}

impl Runtime {
    /// With so many threads, or all of the machine's.
    pub fn new(threads: Option<usize>) -> Result<Self> {
        let count = threads.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from));
        Error::require((1..=MAX_THREADS).contains(&count), "threads", count, "from 1 to 1024")?;
        let threads = rayon::ThreadPoolBuilder::new().num_threads(count).build().map_err(|error| {
            Error::Device(format!("cannot start {count} threads: {error}; ask for fewer"))
        })?;
        Ok(Self {
            threads: Arc::new(threads),
            free_host_memory: free_host_memory(),
            opened: Mutex::default(),
        })
    }

    /// Its threads. A job that starts on one of them need not change threads for its stages.
    pub fn threads(&self) -> &ThreadPool {
        &self.threads
    }

    pub(crate) fn gpu(&self, slot: usize, device: Device, budget: Option<usize>) -> Result<Option<Gpu>> {
        let mut opened = self.opened.lock();
        let fits = |(own_slot, named, gpu): &&(usize, Device, Option<Gpu>)| {
            *own_slot == slot
                && (*named == device || gpu.as_ref().is_some_and(|gpu| Device::Cuda(gpu.index()) == device))
        };
        if let Some((.., gpu)) = opened.iter().find(fits) {
            return Ok(gpu.clone());
        }
        let gpu = match device {
            Device::Cpu => None,
            Device::Auto => opened.iter().find_map(|(.., gpu)| gpu.clone()).or_else(|| Gpu::open_any(budget)),
            Device::Cuda(index) => Some(Gpu::open(index, budget)?),
        };
        opened.push((slot, device, gpu.clone()));
        Ok(gpu)
    }
}
