//! The transform on a GPU.

use bytemuck::{Pod, Zeroable};
use tiepoint_core::Result;
use tiepoint_core::cuda::{DeviceBuffer, Gpu, Kernel, Module};

use super::matrices::Transform;

/// The transform's kernels.
pub static KERNELS: Module = Module { name: "lapped", source: include_str!("kernel.cu"), headers: &[] };

// These mirror `kernel.cu`.
const WARP: usize = 32;
const ROWS: usize = 64;
/// Half of the largest block.
const HALF: usize = 8;

/// Mirrors `Constants` in `kernel.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Constants {
    /// The first half of each of the DCT's rows; the second mirrors it.
    cosines: [[f32; HALF]; 2 * HALF],
    /// (V − 1) / 2, column after column.
    filter: [[f32; HALF]; HALF],
    overlap: i32,
}

impl Constants {
    fn new(transform: &Transform) -> Self {
        let (mut constants, half) =
            (Self { overlap: transform.overlap.into(), ..Self::zeroed() }, transform.block / 2);
        for at in 0..half {
            let mut column = [0.0; HALF];
            column[at] = 1.0;
            transform.lift(&mut column[..half]);
            column[at] -= 1.0;
            constants.filter[at] = column.map(|weight| (weight / 2.0) as f32);
            for (frequency, row) in constants.cosines[..transform.block].iter_mut().enumerate() {
                row[at] = transform.cosine(frequency, at) as f32;
            }
        }
        constants
    }
}

pub(super) fn run(
    gpu: &Gpu,
    input: &DeviceBuffer<f32>,
    size: [usize; 2],
    transform: &Transform,
) -> Result<DeviceBuffer<f32>> {
    let ([width, height], block) = (transform.filled(size), transform.block);
    let names = [["forward_4", "inverse_4"], ["forward_8", "inverse_8"], ["forward_16", "inverse_16"]];
    let name = names[block.ilog2() as usize - 2][usize::from(transform.inverse)];
    let (output, shift) = (gpu.allocate(width * height)?, if transform.inverse { block / 2 } else { 0 });
    // SAFETY: the arguments are those of each kernel, which reads within `size`, and writes within its whole blocks.
    unsafe {
        gpu.launch(
            Kernel(&KERNELS, name),
            [(width + shift).div_ceil((WARP - 1) * block), (height + shift).div_ceil(ROWS)],
            WARP * block,
            &[
                &input.pointer(),
                &output.pointer(),
                &(size[0] as i32),
                &(size[1] as i32),
                &Constants::new(transform),
            ],
        )?;
    }
    Ok(output)
}
