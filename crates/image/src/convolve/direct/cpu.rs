//! Direct sums on the CPU: patches that fit the cache, and in them two rows of vectors at a time.

use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use rayon::prelude::*;

use crate::convolve::border::Padded;
use crate::convolve::kernel::Taps;
use crate::tiling::patches;

const LANES: usize = 16;
/// With two rows, these fill twelve of AVX2's sixteen registers.
const VECTORS: usize = 3;
const RUN: usize = VECTORS * LANES;
const PATCH: [usize; 2] = [22 * RUN, 32];

/// Rows of values, `stride` apart.
#[derive(Default)]
struct Rows {
    values: Vec<f32>,
    stride: usize,
}

impl Rows {
    fn shape(&mut self, [width, height]: [usize; 2]) {
        // An odd number of cache lines keeps the rows of a column in different sets.
        self.stride = (width.div_ceil(LANES) | 1) * LANES;
        self.values.resize(self.values.len().max(self.stride * height), 0.0);
    }
}

/// Applies `steps` one after the other: a kernel, or a row and a column.
pub fn run(level: Level, padded: Padded, steps: &[&Taps], output: &mut [f32], width: usize) {
    let reach = [0, 1].map(|axis| steps.iter().map(|taps| taps.size[axis] - 1).sum::<usize>());
    // The row of a tall product is summed again for each patch above and below.
    let patch =
        if reach[1] > PATCH[1] { [6 * RUN, (reach[1] * steps.len().pow(2)).min(2048)] } else { PATCH };
    let scratch = || [Rows::default(), Rows::default()];
    patches(output, width, patch).into_par_iter().for_each_init(
        scratch,
        |[from, to], ([left, top], mut rows)| {
            let mut size = [rows[0].len().next_multiple_of(RUN) + reach[0], rows.len() + reach[1]];
            from.shape([size[0], size[1] + 1]);
            for (row, y) in from.values.chunks_mut(from.stride).zip(top..top + size[1]) {
                padded.read(left, y, &mut row[..size[0]]);
            }
            for taps in steps {
                size = [0, 1].map(|axis| size[axis] + 1 - taps.size[axis]);
                to.shape([size[0], size[1] + 1]);
                dispatch!(level, simd => sums(simd, from, taps, to, size));
                std::mem::swap(from, to);
            }
            for (row, sums) in rows.iter_mut().zip(from.values.chunks(from.stride)) {
                row.copy_from_slice(&sums[..row.len()]);
            }
        },
    );
}

/// The width of `size` is whole runs. Both `from` and `to` have a row to spare.
#[inline(always)]
fn sums<S: Simd>(simd: S, from: &Rows, taps: &Taps, to: &mut Rows, size: [usize; 2]) {
    let [width, height] = taps.size;
    for y in (0..size[1]).step_by(2) {
        for x in (0..size[0]).step_by(RUN) {
            let mut sums = [[f32x16::splat(simd, 0.0); VECTORS]; 2];
            let [upper, lower] = &mut sums;
            let values = |down: usize| &from.values[(y + down) * from.stride + x..][..RUN + width - 1];
            let weights = |down: usize| &taps.values[down * width..][..width];
            add_row(simd, values(0), [weights(0)], [upper]);
            for down in 1..height {
                add_row(simd, values(down), [weights(down), weights(down - 1)], [upper, lower]);
            }
            add_row(simd, values(height), [weights(height - 1)], [lower]);
            for (down, sums) in sums.iter().enumerate() {
                let row = &mut to.values[(y + down) * to.stride + x..][..RUN];
                row.chunks_exact_mut(LANES).zip(sums).for_each(|(row, sum)| sum.store_slice(row));
            }
        }
    }
}

/// Adds one row of `values` to `N` rows of `sums`, each under its own `weights`.
#[inline(always)]
fn add_row<S: Simd, const N: usize>(
    simd: S,
    values: &[f32],
    weights: [&[f32]; N],
    sums: [&mut [f32x16<S>; VECTORS]; N],
) {
    for (tap, values) in values.windows(RUN).enumerate().take(weights[0].len()) {
        for vector in 0..VECTORS {
            let value = f32x16::from_slice(simd, &values[vector * LANES..][..LANES]);
            for row in 0..N {
                sums[row][vector] = value.mul_add(weights[row][tap], sums[row][vector]);
            }
        }
    }
}
