//! One fixed order for keypoints, and the cap on their number.
//!
//! Keypoints are ordered by grid cell, then by falling strength: their response, less for the smallest,
//! which are the least often found again. One that is the n-th of its cell has the
//! priority strength / √n, and the cap keeps the highest priorities: strong points win, but a crowded cell
//! gives way to a sparse one.
//!
//! More keypoints can only lower a given one's priority and raise the cut. So whatever the cap drops
//! within one tile it would drop in the whole image, and tiles give the same result as one piece.

pub mod cuda;

use bytemuck::{Pod, Zeroable};
use rayon::prelude::*;

use super::{Features, Keypoint};

/// Cells are sized for about this many kept keypoints.
const KEYPOINTS_PER_CELL: f64 = 24.0;
const MIN_CELL_SIDE: f64 = 32.0;
/// The GPU ranks a cell in time quadratic in its keypoints, so cells stay small.
const MAX_CELL_SIDE: f64 = 128.0;
/// The low bits of a priority that its cell replaces, so that equal responses do not tie at the cut.
const CELL_BITS: u32 = 0xfff;
/// Keeps priorities below 1, even where stretched data lies far outside the grey scale.
const PRIORITY_SCALE: f32 = 1.0 / 64.0;
/// A keypoint of this size in pixels or more has its full response as its strength.
const FULL_SIZE: f32 = 4.0;

fn strength(keypoint: &Keypoint) -> f32 {
    keypoint.response * (keypoint.size.min(FULL_SIZE) / FULL_SIZE)
}

/// Mirrors `Selection` in `kernel.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Selection {
    cells_per_pixel: f32,
    columns: u32,
    cells: u32,
    cap: u32,
    /// The highest cut so far. Only priorities above it are kept.
    pub floor: u32,
}

impl Selection {
    pub fn new([width, height]: [usize; 2], cap: Option<usize>) -> Self {
        let cap = cap.map_or(u32::MAX, |cap| cap.try_into().unwrap_or(u32::MAX));
        let side = ((width * height) as f64 * KEYPOINTS_PER_CELL / f64::from(cap))
            .sqrt()
            .clamp(MIN_CELL_SIDE, MAX_CELL_SIDE);
        let [columns, rows] = [width, height].map(|length| (length as f64 / side) as u32 + 1);
        Self { cells_per_pixel: side.recip() as f32, columns, cells: columns * rows, cap, floor: 0 }
    }

    fn cell(&self, keypoint: &Keypoint) -> u32 {
        (keypoint.y * self.cells_per_pixel) as u32 * self.columns + (keypoint.x * self.cells_per_pixel) as u32
    }

    /// The indices of the keypoints to keep, in order. Repeats go, and the directions of one place count once.
    pub fn choose(&mut self, keypoints: &[Keypoint]) -> Vec<usize> {
        let rest = |index: usize| {
            let Keypoint { x, y, size, angle, .. } = keypoints[index];
            [y, x, size, angle].map(f32::to_bits)
        };
        let lead = |keypoint: &Keypoint| {
            (u64::from(self.cell(keypoint)) << 32) | u64::from(!strength(keypoint).to_bits())
        };
        let mut order: Vec<(u64, usize)> = keypoints.iter().map(lead).zip(0..).collect();
        order.par_sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| rest(a.1).cmp(&rest(b.1))));
        order.dedup_by(|a, b| a.0 == b.0 && rest(a.1) == rest(b.1));

        let mut places = Vec::with_capacity(order.len());
        for cell in order.chunk_by(|a, b| a.0 >> 32 == b.0 >> 32) {
            for (place, rank) in cell.chunk_by(|a, b| keypoints[a.1].same_place(&keypoints[b.1])).zip(1u32..)
            {
                let priority = strength(&keypoints[place[0].1]) / (rank as f32).sqrt() * PRIORITY_SCALE;
                places.push((
                    (priority.to_bits() & !CELL_BITS) | ((cell[0].0 >> 32) as u32 & CELL_BITS),
                    place,
                ));
            }
        }
        if places.len() > self.cap as usize {
            let mut priorities: Vec<u32> = places.iter().map(|place| place.0).collect();
            self.floor =
                self.floor.max(*priorities.select_nth_unstable_by(self.cap as usize, |a, b| b.cmp(a)).1);
        }
        places
            .iter()
            .filter(|place| place.0 > self.floor)
            .flat_map(|place| place.1)
            .map(|entry| entry.1)
            .collect()
    }

    /// [`choose`](Self::choose) among the features of several tiles.
    pub fn merge(&mut self, all: &Features) -> Features {
        let kept = self.choose(&all.keypoints).into_iter();
        let (keypoints, descriptors) =
            kept.map(|index| (all.keypoints[index], all.descriptors[index])).unzip();
        Features { keypoints, descriptors }
    }
}
