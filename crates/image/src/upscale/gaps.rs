//! Missing samples: what stands in for them, and which new ones they take with them.

use rayon::prelude::*;

use crate::planar::is_missing;
use crate::tiling::Rect;

/// How far into a gap its rim is carried. What lies further in has no visible effect outside.
pub(super) const FILL: usize = 8;

/// Gives each missing one of `values`, in rows of `width`, a near one: along its row, else down its column, else 0.
pub(super) fn filled(values: &[f32], width: usize) -> Vec<f32> {
    let along_rows = from_nearest(values, width, [1, 0], f32::NAN);
    from_nearest(&along_rows, width, [0, 1], 0.0)
}

fn from_nearest(values: &[f32], width: usize, [across, down]: [isize; 2], otherwise: f32) -> Vec<f32> {
    let (mut filled, height) = (values.to_vec(), values.len() / width);
    filled.par_chunks_mut(width).enumerate().for_each(|(y, row)| {
        for (x, value) in row.iter_mut().enumerate().filter(|(_, value)| is_missing(**value)) {
            let at = |away: isize| {
                let (x, y) = (x.wrapping_add_signed(away * across), y.wrapping_add_signed(away * down));
                (x < width && y < height).then(|| values[y * width + x]).filter(|&value| !is_missing(value))
            };
            *value = (1..=FILL as isize).find_map(|away| at(-away).or_else(|| at(away))).unwrap_or(otherwise);
        }
    });
    filled
}

/// Shows `visit` each of `doubled`, which is `core` of `given`, with the four given samples nearest to it. Those of a
/// sample on a given row or column come twice.
pub(super) fn with_parents(
    doubled: &mut [f32],
    given: &[f32],
    width: usize,
    core: Rect,
    visit: impl Fn(&mut f32, [f32; 4]) + Sync,
) {
    let height = given.len() / width;
    let around =
        |start: usize, at: usize, length: usize| [start + at / 2, (start + at.div_ceil(2)).min(length - 1)];
    doubled.par_chunks_mut(2 * core.size()[0]).enumerate().for_each(|(y, row)| {
        let [above, below] = around(core.start[1], y, height).map(|y| &given[y * width..][..width]);
        for (x, value) in row.iter_mut().enumerate() {
            let [left, right] = around(core.start[0], x, width);
            visit(value, [above[left], above[right], below[left], below[right]]);
        }
    });
}
