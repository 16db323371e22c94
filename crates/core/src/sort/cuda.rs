//! A radix sort on a GPU, a byte to a pass.

use crate::cuda::{DevicePointer, Gpu, Kernel, Module};
use crate::{Buffer, Result};

/// The sort's kernels.
pub static KERNELS: Module = Module { name: "sort", source: include_str!("kernel.cu"), headers: &[] };

// These mirror `kernel.cu`.
const DIGITS: usize = 256;
const TILE: usize = 8 * DIGITS;

pub fn sort(gpu: &Gpu, mut keys: Buffer<u64>, bits: u32) -> Result<(Buffer<u64>, Buffer<u32>)> {
    let (count, tiles) = (keys.len(), keys.len().div_ceil(TILE));
    let (mut spare_keys, mut places, mut spare_places) =
        (Buffer::Cuda(gpu.allocate(count)?), gpu.allocate::<u32>(count)?, gpu.allocate(count)?);
    let (table, totals) = (gpu.allocate::<u32>(DIGITS * tiles)?, gpu.allocate::<u32>(DIGITS)?);
    let (count, table, totals) = (count as u32, table.pointer(), totals.pointer());
    for shift in (0..bits.max(1)).step_by(8) {
        let (from, so_far) =
            (keys.pointer(), if shift == 0 { DevicePointer::default() } else { places.pointer() });
        // SAFETY: the arguments are those of the kernels. Keys and places hold `count`, the table a row of
        // `tiles` for each digit, and the counts that say where a key goes add up to `count`.
        unsafe {
            gpu.launch(
                Kernel(&KERNELS, "count_digits"),
                [tiles, 1],
                DIGITS,
                &[&from, &count, &shift, &table],
            )?;
            gpu.launch(
                Kernel(&KERNELS, "scan_digits"),
                [DIGITS, 1],
                DIGITS,
                &[&table, &(tiles as u32), &totals],
            )?;
            gpu.launch(
                Kernel(&KERNELS, "scatter"),
                [tiles, 1],
                DIGITS,
                &[
                    &from,
                    &so_far,
                    &count,
                    &shift,
                    &table,
                    &totals,
                    &spare_keys.pointer(),
                    &spare_places.pointer(),
                ],
            )?;
        }
        (keys, spare_keys, places, spare_places) = (spare_keys, keys, spare_places, places);
    }
    Ok((keys, Buffer::Cuda(places)))
}
