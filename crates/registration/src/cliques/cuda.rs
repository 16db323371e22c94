//! Cliques on a GPU: a warp for each match.

use tiepoint_cloud::index::HEADERS;
use tiepoint_core::Result;
use tiepoint_core::cuda::{Gpu, Kernel, Module};

use super::{Clique, Match};

pub static KERNELS: Module = Module { name: "cliques", source: include_str!("kernel.cu"), headers: HEADERS };

/// Mirrors `kernel.cu`.
const WARPS: usize = 4;

pub fn grow(gpu: &Gpu, matches: &[Match]) -> Result<Vec<Clique>> {
    // Rows are read 128 bits at a time.
    let (count, words, grid) =
        (matches.len() as u32, 4 * matches.len().div_ceil(128), [matches.len().div_ceil(WARPS), 1]);
    let (graph, cliques) = (gpu.allocate::<u32>(matches.len() * words)?, gpu.allocate(matches.len())?);
    let (matches, words) = (gpu.upload(matches)?, words as u32);
    // SAFETY: the arguments are those of the kernels. There are `count` matches, rows and cliques, and no more
    // than shared memory is sized for.
    unsafe {
        gpu.launch(
            Kernel(&KERNELS, "link_matches"),
            grid,
            32 * WARPS,
            &[&matches.pointer(), &count, &words, &graph.pointer()],
        )?;
        gpu.launch(
            Kernel(&KERNELS, "grow_cliques"),
            grid,
            32 * WARPS,
            &[&graph.pointer(), &count, &words, &cliques.pointer()],
        )?;
    }
    cliques.download()
}
