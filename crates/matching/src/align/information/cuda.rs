//! Mutual information on a GPU: a block for a few motions, and a warp for each class of its samples.

use tiepoint_core::cuda::{Gpu, Kernel, Module};
use tiepoint_core::{Buffer, Result};

use super::{CLASSES, Information, RUN};

/// The kernel of the swarms' objective.
pub static KERNELS: Module = Module { name: "information", source: include_str!("kernel.cu"), headers: &[] };

// These mirror `kernel.cu`.
const MOTIONS: usize = 4;
const STRIP: usize = 8;

/// Rows of `length` pixels as the kernel reads them: in whole strips, and in each column after column.
pub fn in_strips(pixels: &[u8], length: usize) -> Vec<u8> {
    let pixel =
        |strip: &[u8], index: usize| strip.get(index % STRIP * length + index / STRIP).copied().unwrap_or(0);
    pixels
        .chunks(STRIP * length)
        .flat_map(|strip| (0..STRIP * length).map(move |index| pixel(strip, index)))
        .collect()
}

pub fn evaluate(
    gpu: &Gpu,
    information: &Information,
    parameters: &Buffer<f64>,
    values: &Buffer<f64>,
) -> Result<()> {
    let Information { samples, shifts, size, logs } = information;
    let [runs, dimensions] =
        [samples.len() / CLASSES / RUN, parameters.len() / values.len()].map(|count| count as i32);
    // SAFETY: the arguments are those of the kernel. It clamps each landing to `size`, for which `shifts` has a
    // last row and column in whole strips, and `logs` has an entry for every count up to that of the samples.
    unsafe {
        gpu.launch(
            Kernel(&KERNELS, "evaluate"),
            [values.len().div_ceil(MOTIONS), 1],
            CLASSES * RUN,
            &[
                &samples.pointer(),
                &runs,
                &shifts.pointer(),
                size,
                &logs.pointer(),
                &parameters.pointer(),
                &(values.len() as i32),
                &dimensions,
                &values.pointer(),
            ],
        )
    }
}
