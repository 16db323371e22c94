//! Corners on the CPU: blocks in parallel, each walked down through rings of rows that stay in the cache.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use fearless_simd::{Level, dispatch, prelude::*};
use rayon::prelude::*;
use tiepoint_image::GreyPlane;

use super::{Cells, LEAST_RESPONSE, REACH, STEPS, TAPS, TRACE_WEIGHT};
use crate::levels::read_row;

const BLOCK: [usize; 2] = [224, 192];
/// Values worked out in each row: a block and its margins, in whole vectors.
const SPAN: usize = 240;
/// With room to read past the span.
type Line = [f32; SPAN + 16];
const WINDOW: usize = 2 * TAPS.len() - 1;

#[repr(align(64))]
struct Rings {
    levels: [Line; 3],
    products: [[Line; WINDOW]; 3],
    columns: [Line; 3],
    responses: [Line; 3],
}

/// For each cell, the key of its best corner, or 0.
pub fn keys(simd: Level, plane: &GreyPlane, cells: &Cells) -> Vec<u64> {
    let keys: Vec<AtomicU64> = (0..cells.count[0] * cells.count[1]).map(|_| AtomicU64::new(0)).collect();
    let [columns, rows] = [0, 1].map(|axis| {
        let all = cells.searched(axis, plane.size()[axis]);
        all.clone()
            .step_by(BLOCK[axis])
            .map(|start| start..all.end.min(start + BLOCK[axis]))
            .collect::<Vec<_>>()
    });
    (0..columns.len() * rows.len()).into_par_iter().for_each(|block| {
        let area = [columns[block % columns.len()].clone(), rows[block / columns.len()].clone()];
        dispatch!(simd, simd => search(simd, plane, area, cells, &keys));
    });
    keys.into_iter().map(AtomicU64::into_inner).collect()
}

#[inline(always)]
fn load<S: Simd>(simd: S, line: &Line, x: usize) -> S::f32s {
    S::f32s::from_slice(simd, &line[x..][..S::f32s::LEN])
}

/// Each stage's line starts further right than the one before, and its row lies further up, by its reach.
#[inline(always)]
fn search<S: Simd>(
    simd: S,
    plane: &GreyPlane,
    [columns, rows]: [Range<usize>; 2],
    cells: &Cells,
    keys: &[AtomicU64],
) {
    let line = [0.0; SPAN + 16];
    let mut rings =
        Rings { levels: [line; 3], products: [[line; WINDOW]; 3], columns: [line; 3], responses: [line; 3] };
    for (step, y) in (rows.start - REACH..rows.end + REACH).enumerate() {
        read_row(
            plane,
            (columns.start - REACH) as isize,
            y as isize,
            &mut rings.levels[step % 3][..columns.len() + 2 * REACH],
        );
        products(simd, &mut rings, step);
        if step >= 2 * REACH - 2 {
            responses(simd, &mut rings, step);
        }
        if step < 2 * REACH {
            continue;
        }
        let [above, middle, below] = [1, 2, 3].map(|age| &rings.responses[(step + age) % 3]);
        for first in (0..columns.len().min(BLOCK[0])).step_by(S::f32s::LEN) {
            let centre = load(simd, middle, first + 1);
            let mut leads = centre.simd_gt(LEAST_RESPONSE)
                & centre.simd_gt(load(simd, middle, first))
                & centre.simd_ge(load(simd, middle, first + 2));
            for x in first..first + 3 {
                leads = leads & centre.simd_gt(load(simd, above, x)) & centre.simd_ge(load(simd, below, x));
            }
            let mut lanes = leads.to_bitmask();
            while lanes != 0 {
                let x = first + lanes.trailing_zeros() as usize;
                lanes &= lanes - 1;
                if x < columns.len() {
                    let around = [[middle[x], middle[x + 2]], [above[x + 1], below[x + 1]]];
                    offer(cells, keys, [columns.start + x, y - REACH], middle[x + 1], around);
                }
            }
        }
    }
}

#[inline(always)]
fn products<S: Simd>(simd: S, rings: &mut Rings, step: usize) {
    let [above, middle, below] = [1, 2, 3].map(|age| &rings.levels[(step + age) % 3]);
    for x in (0..SPAN).step_by(S::f32s::LEN) {
        let (falling, rising) = (
            load(simd, below, x + 2) - load(simd, above, x),
            load(simd, above, x + 2) - load(simd, below, x),
        );
        let across = (load(simd, middle, x + 2) - load(simd, middle, x))
            .mul_add(S::f32s::splat(simd, 2.0), falling + rising)
            * 0.125;
        let down = (load(simd, below, x + 1) - load(simd, above, x + 1))
            .mul_add(S::f32s::splat(simd, 2.0), falling - rising)
            * 0.125;
        for (ring, product) in rings.products.iter_mut().zip([across * across, across * down, down * down]) {
            product.store_slice(&mut ring[step % WINDOW][x..][..S::f32s::LEN]);
        }
    }
}

#[inline(always)]
fn responses<S: Simd>(simd: S, rings: &mut Rings, step: usize) {
    for (ring, column) in rings.products.iter().zip(&mut rings.columns) {
        let lines: [&Line; WINDOW] = std::array::from_fn(|age| &ring[(step + 1 + age) % WINDOW]);
        for x in (0..SPAN).step_by(S::f32s::LEN) {
            blur(
                simd,
                #[inline(always)]
                |tap| load(simd, lines[tap], x),
            )
            .store_slice(&mut column[x..][..S::f32s::LEN]);
        }
    }
    for x in (0..SPAN).step_by(S::f32s::LEN) {
        let xx = blur(
            simd,
            #[inline(always)]
            |tap| load(simd, &rings.columns[0], x + tap),
        );
        let xy = blur(
            simd,
            #[inline(always)]
            |tap| load(simd, &rings.columns[1], x + tap),
        );
        let yy = blur(
            simd,
            #[inline(always)]
            |tap| load(simd, &rings.columns[2], x + tap),
        );
        (xx * yy - xy * xy - (xx + yy) * (xx + yy) * TRACE_WEIGHT)
            .store_slice(&mut rings.responses[step % 3][x..][..S::f32s::LEN]);
    }
}

#[inline(always)]
fn blur<S: Simd>(simd: S, at: impl Fn(usize) -> S::f32s) -> S::f32s {
    let mut sum = at(WINDOW / 2) * TAPS[0];
    for (step, &tap) in TAPS.iter().enumerate().skip(1) {
        sum = (at(WINDOW / 2 - step) + at(WINDOW / 2 + step)).mul_add(S::f32s::splat(simd, tap), sum);
    }
    sum
}

/// `around` holds the responses before and after the pixel, along x and along y.
#[inline(always)]
fn offer(cells: &Cells, keys: &[AtomicU64], pixel: [usize; 2], response: f32, around: [[f32; 2]; 2]) {
    let (side, pixel) = (cells.side as u32, [0, 1].map(|axis| (pixel[axis] - cells.origin[axis]) as u32));
    let (cell, high) = (
        &keys[(pixel[1] / side) as usize * cells.count[0] + (pixel[0] / side) as usize],
        u64::from(response.to_bits()) << 32,
    );
    if cell.load(Ordering::Relaxed) >> 32 > high >> 32 {
        return;
    }
    let [x, y] = [0, 1].map(|axis| {
        let [before, after] = around[axis];
        let offset = 0.5 * (after - before) / ((response - before) + (response - after));
        u64::from(
            pixel[axis] % side * STEPS as u32
                + ((offset * STEPS + (0.5 * STEPS + 0.5)) as u32).min(STEPS as u32 - 1),
        )
    });
    cell.fetch_max(high | (y << 16) | x, Ordering::Relaxed);
}
