//! What every tiepoint operation stands on: a [`Context`] that holds the device and the threads,
//! [`Buffer`]s that live on that device, the work queue, run-time kernel compilation, errors and the RANSAC loop.
//!
//! The promised API is what the `tiepoint` crate re-exports.

mod buffer;
pub mod cluster;
mod context;
pub mod cuda;
mod device;
mod error;
mod kept;
mod pages;
mod progress;
pub mod queue;
pub mod ransac;
pub mod sort;
pub mod testing;

pub use buffer::Buffer;
pub use context::{Backend, Context, ContextOptions, Sabotage};
pub use device::{Device, DeviceStatus, devices};
pub use error::{Error, Result};
pub use kept::Kept;
pub use pages::free_host_memory;
pub use progress::{Cancel, Progress, ProgressCallback};
pub use queue::DeviceWork;

/// The seeded generator behind every random choice.
pub fn seeded_rng(seed: u64) -> impl rand::Rng {
    <rand_pcg::Pcg64Mcg as rand::SeedableRng>::seed_from_u64(seed)
}
