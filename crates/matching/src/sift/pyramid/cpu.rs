//! The pyramid on the CPU: bands of rows in parallel, each blurred down the columns and then along the rows.

use std::ops::Range;

use fearless_simd::{Level, dispatch, prelude::*};
use rayon::prelude::*;
use tiepoint_image::GreyPlane;

use super::{RADII, Taps};
use crate::sift::plan::{Piece, View};
use crate::sift::{LEVELS, LEVELS_PER_OCTAVE};

/// Rows blurred together, so that each row that is read serves several.
const ROWS_AT_ONCE: usize = 4;
/// Floats on each side of a row for its mirrored ends: more than the widest radius, and a whole vector.
const MARGIN: usize = 16;
/// Less work than this is not worth another thread.
const PIXELS_PER_TASK: usize = 1 << 15;

fn rows_per_task(pitch: usize) -> usize {
    (PIXELS_PER_TASK / pitch).max(16).next_multiple_of(ROWS_AT_ONCE)
}

fn split(workspace: &mut [f32], from: Range<usize>, to: Range<usize>) -> (&[f32], &mut [f32]) {
    let [from, to] = workspace.get_disjoint_mut([from, to]).expect("the plan keeps views apart");
    (from, to)
}

/// The floats from a view's first pixel to its last.
fn pixels(view: View) -> Range<usize> {
    let [width, _, pitch] = view.shape();
    view.span().start..view.span().end - pitch + width
}

pub fn from_image(simd: Level, workspace: &mut [f32], image: &GreyPlane, piece: &Piece) {
    // The last level's memory is free until that level is made.
    let doubled = piece.level(LEVELS - 1);
    let target = &mut workspace[doubled.span()];
    match image {
        GreyPlane::Bytes(plane) => double(simd, plane.values().host(), plane.size()[0], target, piece),
        GreyPlane::Floats(plane) => double(simd, plane.values().host(), plane.size()[0], target, piece),
    }
    blur(simd, workspace, doubled, piece.first, 0);
}

fn double<T: Copy + Sync + Into<f32>>(
    simd: Level,
    image: &[T],
    image_width: usize,
    target: &mut [f32],
    piece: &Piece,
) {
    let [width, _, pitch] = piece.first.shape();
    let [left, top] = piece.origin.map(|origin| origin as usize);
    let rows = target.par_chunks_exact_mut(pitch).enumerate().with_min_len(rows_per_task(pitch));
    rows.for_each(|(y, row)| {
        let source = |y: usize| &image[y * image_width + left / 2..][..width / 2 + 1];
        let (above, below) = (source((top + y) / 2), source((top + y).div_ceil(2)));
        dispatch!(simd, _simd => double_row(above, below, &mut row[..width]));
    });
}

#[inline(always)]
fn double_row<T: Copy + Into<f32>>(above: &[T], below: &[T], row: &mut [f32]) {
    let mean = |a: f32, b: f32| (a + b) * 0.5;
    let (pairs, last) = row.as_chunks_mut::<2>();
    let (above_next, below_next) = (&above[1..][..pairs.len()], &below[1..][..pairs.len()]);
    for (x, pair) in pairs.iter_mut().enumerate() {
        let (upper, lower) = (above[x].into(), below[x].into());
        *pair =
            [mean(upper, lower), mean(mean(upper, above_next[x].into()), mean(lower, below_next[x].into()))];
    }
    if let [last] = last {
        *last = mean(above[pairs.len()].into(), below[pairs.len()].into());
    }
}

pub fn copy(workspace: &mut [f32], from: View, to: View) {
    let (source, target) = split(workspace, pixels(from), pixels(to));
    let [width, _, pitch] = to.shape();
    let rows = target
        .par_chunks_mut(pitch)
        .zip(source.par_chunks(from.shape()[2]))
        .with_min_len(rows_per_task(pitch));
    rows.for_each(|(target, source)| target[..width].copy_from_slice(&source[..width]));
}

pub fn next_level(simd: Level, workspace: &mut [f32], piece: &Piece, level: usize) {
    blur(simd, workspace, piece.level(level - 1), piece.level(level), level);
    if level == LEVELS_PER_OCTAVE && piece.half.width > 0 {
        halve(workspace, piece);
    }
}

fn halve(workspace: &mut [f32], piece: &Piece) {
    let (source, target) = split(workspace, piece.level(LEVELS_PER_OCTAVE).span(), pixels(piece.half));
    let ([width, _, pitch], source_pitch) = (piece.half.shape(), piece.first.shape()[2]);
    let [left, top] = piece.core_start.map(|start| start as usize);
    target.par_chunks_mut(pitch).enumerate().with_min_len(rows_per_task(width)).for_each(|(y, row)| {
        let pairs = source[(top + 2 * y) * source_pitch + left..].as_chunks::<2>().0;
        row[..width].iter_mut().zip(pairs).for_each(|(target, pair)| *target = pair[0]);
    });
}

fn blur(simd: Level, workspace: &mut [f32], from: View, to: View, level: usize) {
    let (source, target) = split(workspace, from.span(), to.span());
    let (pitch, taps) = (from.shape()[2], Taps::of(level));
    let rows = rows_per_task(pitch);
    let scratch = || vec![0.0; ROWS_AT_ONCE * (pitch + 2 * MARGIN) + MARGIN];
    target.par_chunks_mut(rows * pitch).enumerate().for_each_init(scratch, |scratch, (index, target)| {
        let aligned = scratch.as_ptr().align_offset(MARGIN * size_of::<f32>());
        let band = Band {
            source,
            view: from,
            first_row: index * rows,
            taps,
            target,
            scratch: &mut scratch[aligned..],
        };
        match RADII[level] {
            4 => dispatch!(simd, simd => band.blur::<_, 4, { 2 * 4 + ROWS_AT_ONCE }>(simd)),
            5 => dispatch!(simd, simd => band.blur::<_, 5, { 2 * 5 + ROWS_AT_ONCE }>(simd)),
            6 => dispatch!(simd, simd => band.blur::<_, 6, { 2 * 6 + ROWS_AT_ONCE }>(simd)),
            8 => dispatch!(simd, simd => band.blur::<_, 8, { 2 * 8 + ROWS_AT_ONCE }>(simd)),
            10 => dispatch!(simd, simd => band.blur::<_, 10, { 2 * 10 + ROWS_AT_ONCE }>(simd)),
            radius => unreachable!("no blur of radius {radius}"),
        }
    });
}

struct Band<'a> {
    source: &'a [f32],
    view: View,
    first_row: usize,
    taps: Taps,
    target: &'a mut [f32],
    scratch: &'a mut [f32],
}

impl Band<'_> {
    /// `ROWS` is the number of rows that `ROWS_AT_ONCE` outputs read.
    #[inline(always)]
    fn blur<S: Simd, const RADIUS: usize, const ROWS: usize>(self, simd: S) {
        let Self { source, view, first_row, taps, target, scratch } = self;
        let ([width, height, pitch], lanes) = (view.shape(), S::f32s::LEN);
        let line = pitch + 2 * MARGIN;
        for (group, target) in target.chunks_mut(ROWS_AT_ONCE * pitch).enumerate() {
            let top = (first_row + group * ROWS_AT_ONCE) as isize - RADIUS as isize;
            let starts: [usize; ROWS] = std::array::from_fn(|row| mirror(top + row as isize, height) * pitch);
            for x in (0..width).step_by(lanes) {
                let mut column = [S::f32s::splat(simd, 0.0); ROWS];
                for row in 0..ROWS {
                    column[row] = S::f32s::from_slice(simd, &source[starts[row] + x..][..lanes]);
                }
                for row in 0..ROWS_AT_ONCE {
                    let sum = weigh::<S, RADIUS>(
                        simd,
                        &taps,
                        #[inline(always)]
                        |tap| column[row + tap],
                    );
                    sum.store_slice(&mut scratch[row * line + MARGIN + x..][..lanes]);
                }
            }
            for (target, row) in target.chunks_exact_mut(pitch).zip(scratch.chunks_exact_mut(line)) {
                for step in 1..=RADIUS {
                    row[MARGIN - step] = row[MARGIN + step];
                    row[MARGIN + width - 1 + step] = row[MARGIN + width - 1 - step];
                }
                for (x, target) in (0..width).step_by(lanes).zip(target.chunks_exact_mut(lanes)) {
                    let window = &row[MARGIN - RADIUS + x..][..2 * RADIUS + lanes];
                    weigh::<S, RADIUS>(
                        simd,
                        &taps,
                        #[inline(always)]
                        |tap| S::f32s::from_slice(simd, &window[tap..][..lanes]),
                    )
                    .store_slice(target);
                }
            }
        }
    }
}

/// The blur of the values `at(0)` to `at(2 · RADIUS)`.
#[inline(always)]
fn weigh<S: Simd, const RADIUS: usize>(simd: S, taps: &Taps, at: impl Fn(usize) -> S::f32s) -> S::f32s {
    let mut sum = at(RADIUS) * taps.0[0];
    for step in 1..RADIUS + 1 {
        sum = (at(RADIUS - step) + at(RADIUS + step)).mul_add(S::f32s::splat(simd, taps.0[step]), sum);
    }
    sum
}

/// Rows so far out that one mirroring does not bring them in are read but never used.
fn mirror(index: isize, size: usize) -> usize {
    let index = index.unsigned_abs();
    index.min((2 * size - 2).saturating_sub(index))
}
