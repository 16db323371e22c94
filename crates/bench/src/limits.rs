//! What a GPU can do at best, as measured, and the share of that which an operation reaches.

use tiepoint::{Context, Result};
use tiepoint_core::Backend;
use tiepoint_core::cuda::{Kernel, Module};

use crate::clock;

static KERNELS: Module = Module { name: "limits", source: include_str!("limits.cu"), headers: &[] };

// These mirror `limits.cu`.
const THREADS: usize = 256;
const THREAD_OPERATIONS: usize = 2 * 8 * 4096;
const READ_BYTES: usize = 1 << 30;

/// The least that an operation must do.
#[derive(Clone, Copy, Default)]
pub struct Floor {
    /// Its input and its output, once each.
    pub bytes: usize,
    /// In single precision; a multiply-add is two.
    pub operations: usize,
}

/// In a millisecond.
pub struct Limits {
    bytes: f64,
    operations: f64,
}

impl Limits {
    /// `None` on the CPU.
    pub fn of(context: &Context) -> Result<Option<Self>> {
        let Backend::Cuda(gpu) = context.backend() else { return Ok(None) };
        let (zeros, blocks) = (gpu.zeros::<u8>(READ_BYTES)?, 32 * gpu.multiprocessors());
        let time = |name| {
            let count = (READ_BYTES / 16) as u32;
            // SAFETY: both kernels take that many vectors of 16 bytes, which the buffer holds.
            clock::resident(context, || unsafe {
                gpu.launch(Kernel(&KERNELS, name), [blocks, 1], THREADS, &[&zeros.pointer(), &count])
            })
        };
        let operations = (blocks * THREADS * THREAD_OPERATIONS) as f64 / time("multiply_add")?;
        Ok(Some(Self { bytes: READ_BYTES as f64 / time("read_all")?, operations }))
    }

    /// How near work of `milliseconds` comes to the limit that binds it.
    pub fn share(&self, floor: Floor, milliseconds: f64) -> String {
        let [memory, arithmetic] =
            [floor.bytes as f64 / self.bytes, floor.operations as f64 / self.operations]
                .map(|least| 100.0 * least / milliseconds);
        if memory >= arithmetic {
            format!("{memory:.0}% of {:.2} TB/s", self.bytes / 1e9)
        } else {
            format!("{arithmetic:.0}% of {:.1} Tflop/s", self.operations / 1e9)
        }
    }
}
