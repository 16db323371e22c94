//! Correlation on the CPU: points in parallel, and for each a column of offsets to a vector lane.

use fearless_simd::{Level, dispatch, prelude::*};
use nalgebra::{Matrix2, Vector2};
use rayon::prelude::*;
use tiepoint_image::GreyPlane;

use super::{FLAT_SHARE, FLAT_VARIANCE, GROUP, MAX_RADIUS, PATCH, PATCH_RADIUS, Peak};
use crate::levels::{Excerpt, Pairing, read_row};

const MAX_OFFSETS: usize = 2 * MAX_RADIUS + 1;
/// A row of the window, with room for the overhang of the widest vector.
type Line = [f32; 112];
type Patch = [[f32; PATCH]; PATCH];

#[repr(align(64))]
struct Scratch {
    window: [Line; MAX_OFFSETS + PATCH - 1],
    /// With a border of NaN.
    scores: [Line; MAX_OFFSETS + 2],
    excerpt: Excerpt,
}

pub fn peaks(simd: Level, planes: [&GreyPlane; 2], pairings: &[Pairing], radius: usize) -> Vec<Peak> {
    let scratch = || {
        Box::new(Scratch { window: [[0.0; _]; _], scores: [[f32::NAN; _]; _], excerpt: Excerpt::default() })
    };
    let seek = |scratch: &mut Box<Scratch>, pairing: &Pairing| {
        dispatch!(simd, simd => {
            let patch = patch(planes[0], pairing)?;
            scratch.read(planes[1], pairing, radius + PATCH_RADIUS);
            scratch.score(simd, &patch, 2 * radius + 1);
            scratch.peak(simd, radius)
        })
    };
    pairings
        .par_iter()
        .with_min_len(8)
        .map_init(scratch, seek)
        .map(|peak| peak.unwrap_or(Peak::NONE))
        .collect()
}

/// With mean 0 and length 1; `None` if it is flat or has a gap.
#[inline(always)]
fn patch(plane: &GreyPlane, pairing: &Pairing) -> Option<Patch> {
    let mut patch = [[0.0; PATCH]; PATCH];
    let corner = pairing.from.map(|at| at as isize - PATCH_RADIUS as isize);
    for (row, y) in patch.iter_mut().zip(corner.y..) {
        read_row(plane, corner.x, y, row);
    }
    let (values, count) = (patch.as_flattened_mut(), (PATCH * PATCH) as f32);
    let mean = values.iter().sum::<f32>() / count;
    let squares: f32 = values.iter().map(|value| (value - mean).powi(2)).sum();
    values.iter_mut().for_each(|value| *value = (*value - mean) * squares.sqrt().recip());
    (squares > FLAT_VARIANCE * count).then_some(patch)
}

#[inline(always)]
fn load<S: Simd>(simd: S, line: &Line, x: usize) -> S::f32s {
    S::f32s::from_slice(simd, &line[x..][..S::f32s::LEN])
}

impl Scratch {
    #[inline(always)]
    fn read(&mut self, plane: &GreyPlane, pairing: &Pairing, reach: usize) {
        let (side, first) = (2 * reach + 1, -(reach as f32));
        if pairing.affine == Matrix2::identity() && pairing.to == pairing.to.map(f32::round) {
            for (line, y) in self.window[..side].iter_mut().zip((pairing.to.y + first) as isize..) {
                read_row(plane, (pairing.to.x + first) as isize, y, &mut line[..side]);
            }
        } else {
            self.excerpt.read(plane, pairing, reach as f32, 1.0);
            let (Excerpt { values, width, origin }, along) =
                (&self.excerpt, pairing.affine.column(0).into_owned());
            for (y, line) in self.window[..side].iter_mut().enumerate() {
                let start = pairing.to - origin + pairing.affine * Vector2::new(first, first + y as f32);
                for (x, value) in line[..side].iter_mut().enumerate() {
                    let at = start + along * x as f32;
                    let (column, row) = (at.x as i32, at.y as i32);
                    let square = &values[row as usize * width + column as usize..][..width + 2];
                    let blend = |a: f32, b: f32, share: f32| a + (b - a) * share;
                    let [upper, lower] = [0, *width]
                        .map(|start| blend(square[start], square[start + 1], at.x - column as f32));
                    *value = blend(upper, lower, at.y - row as f32);
                }
            }
        }
        let centre = Some(self.window[reach][reach]).filter(|centre| !centre.is_nan()).unwrap_or(128.0);
        self.window[..side]
            .iter_mut()
            .for_each(|line| line[..side].iter_mut().for_each(|value| *value -= centre));
    }

    #[inline(always)]
    fn score<S: Simd>(&mut self, simd: S, patch: &Patch, offsets: usize) {
        let zero = S::f32s::splat(simd, 0.0);
        for x in (0..offsets.min(MAX_OFFSETS)).step_by(S::f32s::LEN) {
            // Along each row of the window, the sums over a patch's width.
            let mut along = [[zero; 2]; MAX_OFFSETS + PATCH - 1];
            for (sums, line) in along.iter_mut().zip(&self.window[..offsets + PATCH - 1]) {
                for column in 0..PATCH {
                    let value = load(simd, line, x + column);
                    *sums = [sums[0] + value, value.mul_add(value, sums[1])];
                }
            }
            for top in (0..offsets.min(MAX_OFFSETS)).step_by(GROUP) {
                let products =
                    products(simd, self.window[top..].first_chunk().expect("the groups fit"), x, patch);
                for (y, product) in (top..offsets).zip(products) {
                    let (mut sum, mut squares) = (zero, zero);
                    for sums in &along[y..][..PATCH] {
                        (sum, squares) = (sum + sums[0], squares + sums[1]);
                    }
                    let spread = squares - sum * sum * (1.0 / (PATCH * PATCH) as f32);
                    let textured =
                        spread.simd_gt(squares * FLAT_SHARE + FLAT_VARIANCE * (PATCH * PATCH) as f32);
                    let score = textured.select(product / spread.sqrt(), S::f32s::splat(simd, f32::NAN));
                    score.store_slice(&mut self.scores[y + 1][x + 1..][..S::f32s::LEN]);
                }
            }
        }
        self.scores[1..=offsets].iter_mut().for_each(|line| line[offsets + 1..].fill(f32::NAN));
    }

    #[inline(always)]
    fn peak<S: Simd>(&self, simd: S, radius: usize) -> Option<Peak> {
        let (mut best, mut rival) = ((-1.0, [0, 0]), -1.0f32);
        for y in 1..2 * radius + 2 {
            let lines = [&self.scores[y - 1], &self.scores[y], &self.scores[y + 1]];
            for first in (0..(2 * radius + 1).min(MAX_OFFSETS)).step_by(S::f32s::LEN) {
                let own = load(simd, lines[1], first + 1);
                let mut leads = own.simd_gt(rival);
                for neighbour in 0..9 {
                    leads &= !load(simd, lines[neighbour / 3], first + neighbour % 3).simd_gt(own);
                }
                let mut lanes = leads.to_bitmask();
                while lanes != 0 {
                    let x = first + 1 + lanes.trailing_zeros() as usize;
                    lanes &= lanes - 1;
                    rival = rival.max(lines[1][x].min(best.0));
                    best = if lines[1][x] > best.0 { (lines[1][x], [x, y]) } else { best };
                }
            }
        }
        let (score, [x, y]) = best;
        let around = self.scores.get(y.checked_sub(1)?..y + 2)?;
        let vertex = |at: usize, before: f32, after: f32| {
            (at - 1) as f32 - radius as f32
                + 0.5 * (after - before) / (2.0 * score - before - after).max(1e-12)
        };
        let offset = Vector2::new(
            vertex(x, around[1][x - 1], around[1][x + 1]),
            vertex(y, around[0][x], around[2][x]),
        );
        around.iter().all(|line| line[x - 1..x + 2].iter().all(|score| !score.is_nan())).then_some(Peak {
            offset,
            score,
            rival,
        })
    }
}

/// Σ t·w for `GROUP` rows of offsets from column `x`. Each vector that is read serves all the rows that it can.
#[inline(always)]
fn products<S: Simd>(
    simd: S,
    window: &[Line; GROUP + PATCH - 1],
    x: usize,
    patch: &Patch,
) -> [S::f32s; GROUP] {
    let mut sums = [S::f32s::splat(simd, 0.0); GROUP];
    // Spelt out, so that the sums stay in registers.
    macro_rules! rows {
        ($column:ident; $($row:literal)*) => {$(
            let values = load(simd, &window[$row], x + $column);
            for offset in usize::saturating_sub($row, PATCH - 1)..GROUP.min($row + 1) {
                sums[offset] = values.mul_add(S::f32s::splat(simd, patch[$row - offset][$column]), sums[offset]);
            }
        )*};
    }
    #[expect(clippy::needless_range_loop, reason = "a column crosses all rows of the patch")]
    for column in 0..PATCH {
        rows!(column; 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32);
    }
    sums
}
