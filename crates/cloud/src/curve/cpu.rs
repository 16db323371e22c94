//! Hilbert keys on the CPU, with no branch, so that a vector's lanes are points.

use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use super::{Lattice, Steps};
use crate::Point;

const LANES: usize = 64;

pub fn keys(simd: Level, points: &[Point], lattice: &Lattice) -> Vec<u64> {
    let mut keys = vec![0; points.len()];
    let blocks = keys.par_chunks_mut(LANES).zip(points.par_chunks(LANES)).with_min_len(64);
    blocks.for_each(|(keys, points)| dispatch!(simd, _simd => block(points, lattice, keys)));
    keys
}

#[inline(always)]
fn block(points: &[Point], lattice: &Lattice, keys: &mut [u64]) {
    let (mut cells, half, m) = ([[0u32; LANES]; 3], 1i32 << (lattice.depth - 1), lattice.cells_from_point);
    for (axis, cells) in cells.iter_mut().enumerate() {
        for (cell, Point { at, .. }) in cells.iter_mut().zip(points) {
            let along = m[(axis, 0)] * at.x + m[(axis, 1)] * at.y + m[(axis, 2)] * at.z;
            *cell = ((along.floor() as i32).clamp(-half, half - 1) + half) as u32;
        }
    }
    let [xs, ys, zs] = &mut cells;
    for bit in (1..lattice.depth).rev() {
        let below = (1 << bit) - 1;
        let where_set = |value: u32| (value >> bit & 1).wrapping_neg() & below;
        for lane in 0..LANES {
            let mut x = xs[lane] ^ where_set(xs[lane]);
            for other in [&mut ys[lane], &mut zs[lane]] {
                let (inverted, swapped) = (where_set(*other), (x ^ *other) & below & !where_set(*other));
                (x, *other) = (x ^ inverted ^ swapped, *other ^ swapped);
            }
            xs[lane] = x;
        }
    }
    for (lane, key) in keys.iter_mut().enumerate().take(LANES) {
        let gray = spaced(xs[lane]) << 2 | spaced(ys[lane]) << 1 | spaced(zs[lane]);
        *key = [1, 2, 4, 8, 16, 32].into_iter().fold(gray, |key, shift| key ^ key >> shift);
    }
}

/// With two zeros after each bit.
#[inline(always)]
fn spaced(value: u32) -> u64 {
    let masks = [
        (32, 0x001f_0000_0000_ffff),
        (16, 0x001f_0000_ff00_00ff),
        (8, 0x100f_00f0_0f00_f00f),
        (4, 0x10c3_0c30_c30c_30c3),
        (2, 0x1249_2492_4924_9249),
    ];
    masks.into_iter().fold(value.into(), |bits: u64, (shift, mask)| (bits | bits << shift) & mask)
}

pub fn steps(keys: &[u64]) -> Steps {
    let count = |mut steps: Steps, pair: &[u64]| {
        if let Some(bit) = (pair[0] ^ pair[1]).checked_ilog2() {
            steps[bit as usize / 3] += 1;
        }
        steps
    };
    const TASK: usize = 1 << 15;
    let part =
        |start: usize| keys[start..keys.len().min(start + TASK + 1)].windows(2).fold(Steps::default(), count);
    (0..keys.len())
        .into_par_iter()
        .step_by(TASK)
        .map(part)
        .reduce(Steps::default, |a, b| std::array::from_fn(|level| a[level] + b[level]))
}
