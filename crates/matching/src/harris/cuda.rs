//! Corners on a GPU, in one launch.

use tiepoint_core::Result;
use tiepoint_core::cuda::{DeviceBuffer, Gpu, Kernel, Module};
use tiepoint_image::GreyPlane;

use super::Cells;
use crate::levels::{HEADERS, Levels};

/// The detector's kernels.
pub static KERNELS: Module = Module { name: "harris", source: include_str!("kernel.cu"), headers: HEADERS };

// These mirror `kernel.cu`.
const THREADS: usize = 128;
const TILE: [usize; 2] = [118, 14];

/// As `cpu::keys`.
pub fn keys(gpu: &Gpu, plane: &GreyPlane, cells: &Cells) -> Result<DeviceBuffer<u64>> {
    let keys = gpu.zeros(cells.count[0] * cells.count[1])?;
    let [columns, rows] = [0, 1].map(|axis| cells.searched(axis, plane.size()[axis]));
    let search = [
        columns.start,
        rows.start,
        columns.end,
        rows.end,
        cells.origin[0],
        cells.origin[1],
        cells.side,
        cells.count[0],
    ];
    let name = if matches!(plane, GreyPlane::Bytes(_)) { "corners_of_bytes" } else { "corners_of_floats" };
    // SAFETY: the arguments are those of the kernel, which clamps its reads, and searches within the cells only.
    unsafe {
        gpu.launch(
            Kernel(&KERNELS, name),
            [columns.len().div_ceil(TILE[0]), rows.len().div_ceil(TILE[1])],
            THREADS,
            &[&Levels::of(plane), &search.map(|value| value as i32), &keys.pointer()],
        )?;
    }
    Ok(keys)
}
