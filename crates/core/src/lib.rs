//! What every tiepoint operation stands on: a [`Context`] that holds the device and the threads,
//! [`Buffer`]s that live on that device, the work queue, run-time kernel compilation and errors.
//!
//! The promised API is what the `tiepoint` crate re-exports.

mod buffer;
pub mod cluster;
mod context;
pub mod cuda;
mod device;
mod error;
mod pages;
mod progress;
pub mod queue;
mod refusal;
mod runtime;
pub mod sort;
pub mod testing;

pub use buffer::Buffer;
pub use context::{Backend, Context, ContextOptions, FaultInjector};
pub use device::{Device, DeviceStatus, devices};
pub use error::{Error, Result};
pub use pages::{free_host_memory, keep_little_freed_memory, prefer_huge, release_freed_memory};
pub use progress::{Cancel, Progress, ProgressCallback};
pub use queue::DeviceWork;
pub use refusal::{Refusal, RefusalKind};
pub use runtime::Runtime;

/// The seeded generator behind every random choice.
pub fn seeded_rng(seed: u64) -> impl rand::Rng {
    <rand_pcg::Pcg64Mcg as rand::SeedableRng>::seed_from_u64(seed)
}

/// The value that `share` of `values` lie below; `None` if there are none.
pub fn quantile(values: impl Iterator<Item = f64>, share: f64) -> Option<f64> {
    let mut values: Vec<f64> = values.collect();
    let rank = (values.len().checked_sub(1)? as f64 * share).round() as usize;
    Some(*values.select_nth_unstable_by(rank, f64::total_cmp).1)
}
