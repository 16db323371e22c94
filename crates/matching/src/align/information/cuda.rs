//! Mutual information on a card: a block for each motion, and a warp for each class of its samples.

use tiepoint_core::cuda::{Gpu, Kernel, Module};
use tiepoint_core::{Buffer, Result};

use super::{CLASSES, Information, RUN};

/// The kernel of the swarms' objective.
pub static KERNELS: Module = Module { name: "information", source: include_str!("kernel.cu"), headers: &[] };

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
    // last row and column, and `logs` has an entry for every count up to that of the samples.
    unsafe {
        gpu.launch(
            Kernel(&KERNELS, "evaluate"),
            [values.len(), 1],
            CLASSES * RUN,
            &[
                &samples.pointer(),
                &runs,
                &shifts.pointer(),
                size,
                &logs.pointer(),
                &parameters.pointer(),
                &dimensions,
                &values.pointer(),
            ],
        )
    }
}
