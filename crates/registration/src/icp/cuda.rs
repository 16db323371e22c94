//! ICP's sums on a GPU: a thread for each pose and point, and then a block for each pose.

use tiepoint_cloud::index::HEADERS;
use tiepoint_cloud::index::cuda::{THREADS, Tree};
use tiepoint_core::Result;
use tiepoint_core::cuda::{Gpu, Kernel, Module};

use super::{Rule, Sums, Surface, Trial};

/// ICP's kernels.
pub static KERNELS: Module = Module { name: "icp", source: include_str!("kernel.cu"), headers: HEADERS };

// These mirror `kernel.cu`.
const TOTAL_THREADS: usize = 1024;
/// This many trials travel as one launch's arguments.
const BATCH: usize = 32;

pub fn sums(
    gpu: &Gpu,
    [source, target]: [&Surface; 2],
    rule: &Rule,
    trials: &[Trial],
) -> Result<Vec<Sums<f64>>> {
    let queries = Tree::of_queries(gpu, &source.index, trials.len());
    let blocks = queries.blocks();
    let (parts, totals) = (gpu.allocate::<Sums<f32>>(trials.len() * blocks)?, gpu.allocate(trials.len())?);
    for (number, trials) in trials.chunks(BATCH).enumerate() {
        let batch: [Trial; BATCH] = std::array::from_fn(|own| trials[own.min(trials.len() - 1)]);
        let parts = parts.pointer().offset::<Sums<f32>>(number * BATCH * blocks);
        // SAFETY: the arguments are those of the kernel. Each point has a normal, and each trial's blocks a part.
        unsafe {
            gpu.launch(
                Kernel(&KERNELS, "pair_and_sum"),
                [blocks, trials.len()],
                THREADS,
                &[
                    &queries,
                    &source.normals.pointer(),
                    &Tree::of(&target.index),
                    &target.normals.pointer(),
                    rule,
                    &batch,
                    &parts,
                ],
            )?;
        }
    }
    // SAFETY: the arguments are those of the kernel, and each trial has `blocks` parts and a total.
    unsafe {
        gpu.launch(
            Kernel(&KERNELS, "total"),
            [trials.len(), 1],
            TOTAL_THREADS,
            &[&parts.pointer(), &(blocks as u32), &totals.pointer()],
        )?;
    }
    totals.download()
}
