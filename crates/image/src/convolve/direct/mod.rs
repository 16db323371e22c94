//! The sums, tap by tap. Each output adds its terms in one order, wherever it lies in a tile.

pub(super) mod cpu;
pub(super) mod cuda;

use tiepoint_core::{Backend, Context, Result};

use super::kernel::Taps;

pub(super) struct Weights {
    pub taps: Taps,
    on_gpu: Option<cuda::Parts>,
}

impl Weights {
    pub fn new(context: &Context, taps: &Taps) -> Result<Self> {
        let on_gpu = match context.backend() {
            Backend::Cpu(_) => None,
            Backend::Cuda(gpu) => Some(cuda::Parts::new(gpu, taps)?),
        };
        Ok(Self { taps: taps.clone(), on_gpu })
    }
}
