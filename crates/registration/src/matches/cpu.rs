//! Nearest features on the CPU: one product of matrices, whose entries serve both directions as they are made.

use fearless_simd::{Level, dispatch, prelude::*};
use rayon::prelude::*;
use tiepoint_cloud::fpfh::{Histogram, LENGTH};

use super::DISTANCE_BITS;

/// Features of the second side to a panel, and of the first to a task and to a pass over a panel.
const WIDTH: usize = 32;
const TASK: usize = 192;
const ROWS: usize = 6;

/// A row for each bin, times −2, and then the squared lengths. Features past the last are infinitely far.
#[repr(align(64))]
struct Panel([[f32; WIDTH]; LENGTH + 1]);

fn square(feature: &Histogram) -> f32 {
    feature.0.iter().map(|value| value * value).sum()
}

pub fn nearest(simd: Level, [first, second]: [&[Histogram]; 2]) -> [Vec<u32>; 2] {
    let panel = |features: &[Histogram]| {
        let entry = |bin: usize, feature: Option<&Histogram>| match feature {
            Some(feature) => {
                if bin < LENGTH {
                    -2.0 * feature.0[bin]
                } else {
                    square(feature)
                }
            }
            None => {
                if bin < LENGTH {
                    0.0
                } else {
                    f32::INFINITY
                }
            }
        };
        Panel(std::array::from_fn(|bin| std::array::from_fn(|lane| entry(bin, features.get(lane)))))
    };
    let (panels, mut forward): (Vec<Panel>, _) =
        (second.par_chunks(WIDTH).with_min_len(32).map(panel).collect(), vec![0; first.len()]);
    let none = || vec![u32::MAX; panels.len() * WIDTH];
    let tasks = forward.par_chunks_mut(TASK).zip(first.par_chunks(TASK)).enumerate();
    let backward = tasks.fold(none, |mut backward, (task, (forward, features))| {
        dispatch!(simd, simd => compare(simd, features, task * TASK, &panels, forward, &mut backward));
        backward
    });
    let mut backward = backward.reduce(none, |a, b| a.iter().zip(b).map(|(&a, b)| a.min(b)).collect());
    backward.truncate(second.len());
    [forward, backward]
}

#[inline(always)]
fn compare<S: Simd>(
    simd: S,
    features: &[Histogram],
    first: usize,
    panels: &[Panel],
    forward: &mut [u32],
    backward: &mut [u32],
) {
    let (mut rows, mut best) = ([Histogram::default(); TASK], [[u32::MAX; WIDTH]; TASK]);
    rows[..features.len()].copy_from_slice(features);
    let squares: [f32; TASK] = std::array::from_fn(|row| features.get(row).map_or(f32::INFINITY, square));
    for ((panel, backward), start) in
        panels.iter().zip(backward.as_chunks_mut::<WIDTH>().0).zip((0u32..).step_by(WIDTH))
    {
        for (rows, top) in rows.as_chunks::<ROWS>().0.iter().zip((0..features.len()).step_by(ROWS)) {
            for (row, sums) in (top..).zip(products(simd, rows, panel)) {
                for lane in 0..WIDTH {
                    let distance = (sums[lane] + squares[row]).to_bits() & DISTANCE_BITS;
                    best[row][lane] = best[row][lane].min(distance | (start + lane as u32));
                    backward[lane] = backward[lane].min(distance | (first + row) as u32);
                }
            }
        }
    }
    forward.iter_mut().zip(best).for_each(|(least, best)| *least = best.into_iter().fold(u32::MAX, u32::min));
}

#[inline(always)]
fn products<S: Simd>(simd: S, rows: &[Histogram; ROWS], panel: &Panel) -> [[f32; WIDTH]; ROWS] {
    let (lanes, mut all) = (S::f32s::LEN, [[0.0; WIDTH]; ROWS]);
    for start in (0..WIDTH).step_by(2 * lanes) {
        let load = |bin: usize| {
            [
                S::f32s::from_slice(simd, &panel.0[bin][start..][..lanes]),
                S::f32s::from_slice(simd, &panel.0[bin][start + lanes..][..lanes]),
            ]
        };
        let mut sums = [load(LENGTH); ROWS];
        for bin in 0..LENGTH {
            let values = load(bin);
            for (sums, row) in sums.iter_mut().zip(rows) {
                let factor = S::f32s::splat(simd, row.0[bin]);
                *sums = [values[0].mul_add(factor, sums[0]), values[1].mul_add(factor, sums[1])];
            }
        }
        for (all, sums) in all.iter_mut().zip(sums) {
            sums[0].store_slice(&mut all[start..][..lanes]);
            sums[1].store_slice(&mut all[start + lanes..][..lanes]);
        }
    }
    all
}
