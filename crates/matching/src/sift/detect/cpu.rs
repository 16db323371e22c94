//! Detection on the CPU: bands of rows in parallel, through a ring of three rows of differences.

use std::ops::Range;

use fearless_simd::{Level, dispatch, prelude::*};
use rayon::prelude::*;

use super::refine::refine;
use super::{Limits, searched};
use crate::sift::plan::Piece;
use crate::sift::{Keypoint, LEVELS, LEVELS_PER_OCTAVE};

const ROWS_PER_TASK: usize = 48;
/// Columns searched at once, so that the ring stays in the first-level cache.
const STRIP: usize = 384;
/// A strip, its two neighbours and the overhang of the widest vector.
const LINE: usize = STRIP + 16;

/// `[row % 3][level][column]`.
#[repr(align(64))]
struct Ring([[[f32; LINE]; LEVELS - 1]; 3]);

pub fn candidates(simd: Level, workspace: &[f32], pieces: &[Piece], limits: &Limits) -> Vec<Keypoint> {
    let bands = pieces.iter().flat_map(|piece| {
        let [_, rows] = searched(piece);
        rows.clone().step_by(ROWS_PER_TASK).map(move |top| (piece, top..rows.end.min(top + ROWS_PER_TASK)))
    });
    let search = |(piece, rows): (&Piece, Range<usize>)| {
        let (mut ring, mut extrema, mut found) =
            (Ring([[[0.0; LINE]; LEVELS - 1]; 3]), Vec::new(), Vec::new());
        let [columns, _] = searched(piece);
        for left in columns.clone().step_by(STRIP) {
            let area = [left..columns.end.min(left + STRIP), rows.clone()];
            dispatch!(simd, simd => search_strip(simd, workspace, piece, area, limits.pixel, &mut ring, &mut extrema));
            found.extend(extrema.drain(..).filter_map(|at| refine(workspace, piece, limits, at)));
        }
        found
    };
    bands.collect::<Vec<_>>().into_par_iter().map(search).collect::<Vec<_>>().concat()
}

#[inline(always)]
fn search_strip<S: Simd>(
    simd: S,
    workspace: &[f32],
    piece: &Piece,
    [columns, rows]: [Range<usize>; 2],
    threshold: f32,
    ring: &mut Ring,
    extrema: &mut Vec<[i32; 3]>,
) {
    let (pitch, plane, count) = (piece.first.shape()[2], piece.first.span().len(), columns.len());
    for y in rows.start - 1..rows.end + 1 {
        let start = piece.first.span().start + y * pitch + columns.start - 1;
        for (level, line) in ring.0[y % 3].iter_mut().enumerate() {
            let (below, above) = (
                &workspace[start + level * plane..][..count + 2],
                &workspace[start + (level + 1) * plane..][..count + 2],
            );
            line.iter_mut()
                .zip(above.iter().zip(below))
                .for_each(|(difference, (above, below))| *difference = above - below);
        }
        if y <= rows.start {
            continue;
        }
        let lines = [&ring.0[(y + 1) % 3], &ring.0[(y + 2) % 3], &ring.0[y % 3]];
        for x in (0..count.min(STRIP)).step_by(S::f32s::LEN) {
            for level in 1..LEVELS_PER_OCTAVE + 1 {
                let mut lanes = extreme_lanes(simd, lines, level, x, threshold);
                while lanes != 0 {
                    let column = x + lanes.trailing_zeros() as usize;
                    lanes &= lanes - 1;
                    if column < count {
                        extrema.push([(columns.start + column) as i32, y as i32 - 1, level as i32]);
                    }
                }
            }
        }
    }
}

/// A bit for each lane whose pixel passes the threshold and is extreme among its 26 neighbours.
#[inline(always)]
fn extreme_lanes<S: Simd>(
    simd: S,
    lines: [&[[f32; LINE]; LEVELS - 1]; 3],
    level: usize,
    x: usize,
    threshold: f32,
) -> u64 {
    let centre = S::f32s::from_slice(simd, &lines[1][level][x + 1..][..S::f32s::LEN]);
    let (mut greatest, mut least) = (S::f32s::splat(simd, threshold), S::f32s::splat(simd, -threshold));
    let mut lanes = 0;
    // Its own level settles nearly every pixel.
    for level in [level, level - 1, level + 1] {
        for line in lines {
            let window = &line[level][x..][..S::f32s::LEN + 2];
            let west = S::f32s::from_slice(simd, &window[..S::f32s::LEN]);
            let middle = S::f32s::from_slice(simd, &window[1..][..S::f32s::LEN]);
            let east = S::f32s::from_slice(simd, &window[2..]);
            greatest = greatest.max(west.max(middle).max(east));
            least = least.min(west.min(middle).min(east));
        }
        lanes = (centre.simd_ge(greatest) | centre.simd_le(least)).to_bitmask();
        if lanes == 0 {
            break;
        }
    }
    lanes
}
