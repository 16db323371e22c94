//! Ordering and capping on a GPU: a counting sort by cell, a ranking within each cell and a radix select.

use tiepoint_core::Result;
use tiepoint_core::cuda::{DeviceBuffer, Kernel, Module};

use super::Selection;
use crate::sift::cuda::Attempt;
use crate::sift::{HEADERS, Keypoint};

pub static KERNELS: Module =
    Module { name: "sift-select", source: include_str!("kernel.cu"), headers: HEADERS };

// These mirror `kernel.cu`.
const THREADS: usize = 128;
const SINGLE_BLOCK_THREADS: usize = 1024;

/// The candidates in order. Those whose priority is above the floor in the attempt's counts are kept.
pub struct Ranked {
    pub candidates: DeviceBuffer<Keypoint>,
    pub priorities: DeviceBuffer<u32>,
}

pub fn rank(attempt: &Attempt, candidates: DeviceBuffer<Keypoint>, selection: &Selection) -> Result<Ranked> {
    let Attempt { gpu, counts, capacity, .. } = attempt;
    let cell_starts = gpu.zeros::<u32>(selection.cells as usize + 1)?;
    let (by_cell, slots) = (gpu.allocate::<Keypoint>(*capacity)?, gpu.allocate::<u32>(*capacity)?);
    let priorities = gpu.allocate::<u32>(*capacity)?;
    let lists = [
        counts.pointer(),
        candidates.pointer(),
        by_cell.pointer(),
        cell_starts.pointer(),
        slots.pointer(),
        priorities.pointer(),
    ];
    let (list, single) = ((attempt.list_grid(), THREADS), ([1, 1], SINGLE_BLOCK_THREADS));
    let steps = [
        ("count_cells", list),
        ("scan_cells", single),
        ("gather_cells", list),
        ("mark_repeats", list),
        ("rank", list),
        ("cut", single),
    ];
    for (name, (grid, threads)) in steps {
        // SAFETY: every kernel takes a `Selection` and `Lists`. No list is used past the count of candidates,
        // which is at most the capacity, and keypoints lie inside the image, hence inside the grid of cells.
        unsafe { gpu.launch(Kernel(&KERNELS, name), grid, threads, &[selection, &lists]) }?;
    }
    Ok(Ranked { candidates, priorities })
}
