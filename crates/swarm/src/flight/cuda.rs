//! One step of the swarms on a GPU: a block for each swarm.

use tiepoint_core::Result;
use tiepoint_core::cuda::{Gpu, Kernel, Module};

use super::{State, Step};

/// The kernel that moves the swarms.
pub static KERNELS: Module = Module { name: "swarm", source: include_str!("kernel.cu"), headers: &[] };

/// Mirrors `kernel.cu`.
const MAX_THREADS: usize = 1024;

pub fn advance(gpu: &Gpu, state: &State, step: &Step) -> Result<()> {
    let pointers = [
        state.bounds.pointer(),
        state.positions.pointer(),
        state.velocities.pointer(),
        state.memories.pointer(),
        state.values.pointer(),
        state.memory_values.pointer(),
        state.moods.pointer(),
        state.records[0].pointer(),
        state.records[1].pointer(),
        state.history.pointer(),
    ];
    let threads = ((step.particles * step.dimensions) as usize).next_multiple_of(32).min(MAX_THREADS);
    // SAFETY: the pointers are in the order of the kernel's `State`, and `State::new` sized their buffers by the
    // counts in `step`, the history by the last step's number.
    unsafe { gpu.launch(Kernel(&KERNELS, "advance"), [step.swarms as usize, 1], threads, &[&pointers, step]) }
}
