//! Cutting an image into overlapping tiles.
//!
//! Every pixel lies in the core of exactly one tile. An operation that reaches no further than the halo
//! gives, in each core, what it would give on the whole image.

use std::sync::Mutex;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

/// A rectangle of pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rect {
    /// The first column and row.
    pub start: [usize; 2],
    /// The column and row after the last.
    pub end: [usize; 2],
}

impl Rect {
    /// Width and height.
    pub fn size(&self) -> [usize; 2] {
        [0, 1].map(|axis| self.end[axis] - self.start[axis])
    }

    /// The number of pixels.
    pub(crate) fn pixels(&self) -> usize {
        self.size().iter().product()
    }

    /// As counted from the corner of `whole`, in which it lies.
    pub(crate) fn within(self, whole: Self) -> Self {
        let [start, end] = [self.start, self.end].map(|at| [0, 1].map(|axis| at[axis] - whole.start[axis]));
        Self { start, end }
    }

    /// Widened to multiples of `grain`, as far as an image of `size` goes.
    pub(crate) fn aligned(self, grain: [usize; 2], size: [usize; 2]) -> Self {
        Self {
            start: [0, 1].map(|axis| self.start[axis] / grain[axis] * grain[axis]),
            end: [0, 1].map(|axis| self.end[axis].next_multiple_of(grain[axis]).min(size[axis])),
        }
    }

    /// The pixels that are in both, if any.
    pub fn intersection(self, other: Self) -> Option<Self> {
        let start = [0, 1].map(|axis| self.start[axis].max(other.start[axis]));
        let end = [0, 1].map(|axis| self.end[axis].min(other.end[axis]));
        (start[0] < end[0] && start[1] < end[1]).then_some(Self { start, end })
    }

    /// The smallest that holds both.
    pub(crate) fn union(self, other: Self) -> Self {
        Self {
            start: [0, 1].map(|axis| self.start[axis].min(other.start[axis])),
            end: [0, 1].map(|axis| self.end[axis].max(other.end[axis])),
        }
    }

    /// With `halo` more pixels on every side, as far as an image of `size` goes.
    #[doc(hidden)]
    pub fn grown(self, halo: usize, size: [usize; 2]) -> Self {
        Self {
            start: self.start.map(|start| start.saturating_sub(halo)),
            end: [0, 1].map(|axis| (self.end[axis] + halo).min(size[axis])),
        }
    }

    /// Its parts of at most `size`, row after row, counted from its own corner.
    pub fn cut(self, size: [usize; 2]) -> impl Iterator<Item = Rect> {
        let starts = move |axis: usize| (self.start[axis]..self.end[axis]).step_by(size[axis]);
        let part = move |start: [usize; 2]| Rect {
            start,
            end: [0, 1].map(|axis| (start[axis] + size[axis]).min(self.end[axis])),
        };
        starts(1).flat_map(move |y| starts(0).map(move |x| part([x, y])))
    }
}

/// A part of an array: its first column and row, and its rows.
pub(crate) type Patch<'a, T> = ([usize; 2], Vec<&'a mut [T]>);

/// Cuts `values`, in rows of `width`, into parts of at most `size` that can be written at once.
pub(crate) fn patches<T>(values: &mut [T], width: usize, size: [usize; 2]) -> Vec<Patch<'_, T>> {
    let mut patches = Vec::new();
    for (rows, top) in values.chunks_mut(width * size[1]).zip((0..).step_by(size[1])) {
        let mut rows: Vec<_> = rows.chunks_mut(width).map(|row| row.chunks_mut(size[0])).collect();
        for left in (0..width).step_by(size[0]) {
            patches.push(([left, top], rows.iter_mut().flat_map(Iterator::next).collect()));
        }
    }
    patches
}

/// Does `tasks` with one `scratch` for each thread, for when that is as large as a task's own data.
///
/// Tasks that run together lie far apart in the list. Neighbours would wait for the same fresh pages of their output.
pub(crate) fn with_scratch<T: Send, S>(
    tasks: Vec<T>,
    scratch: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, T) + Sync,
) {
    let threads = rayon::current_num_threads().min(tasks.len());
    let (share, mut tasks) =
        (tasks.len().div_ceil(threads), tasks.into_iter().enumerate().collect::<Vec<_>>());
    tasks.sort_by_key(|(index, _)| index % share);
    let queue = Mutex::new(tasks.into_iter());
    (0..threads).into_par_iter().for_each(|_| {
        let mut own = None;
        while let Some((_, task)) = queue.lock().ok().and_then(|mut queue| queue.next()) {
            work(own.get_or_insert_with(&scratch), task);
        }
    });
}

/// One tile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tile {
    /// The pixels whose results this tile gives.
    pub core: Rect,
    /// The core and its halo, as far as the image goes.
    pub extent: Rect,
}

impl Tile {
    /// The one tile of an image that is not cut.
    pub fn whole(size: [usize; 2]) -> Self {
        let all = Rect { start: [0, 0], end: size };
        Self { core: all, extent: all }
    }
}

/// How to cut.
#[derive(Clone, Copy, Debug)]
pub struct Tiling {
    /// Pixels around each core.
    pub halo: usize,
    /// Cores start at multiples of this.
    pub alignment: usize,
    /// The most pixels in a tile's extent. It is passed only where a core of one halo's width needs more.
    pub max_pixels: usize,
}

impl Tiling {
    /// The tiles of an image, row after row, as few and as even as the limit allows.
    pub fn cut(&self, size: [usize; 2]) -> Vec<Tile> {
        if size[0] * size[1] <= self.max_pixels {
            return vec![Tile::whole(size)];
        }
        let [width, height] = size;
        let core_width =
            self.core_length(width, self.max_pixels / self.max_pixels.isqrt().min(height).max(1));
        let core_height = self.core_length(height, self.max_pixels / (core_width + 2 * self.halo).min(width));
        let starts = (0..height)
            .step_by(core_height)
            .flat_map(|y| (0..width).step_by(core_width).map(move |x| [x, y]));
        let tile = |start: [usize; 2]| {
            let end = [(start[0] + core_width).min(width), (start[1] + core_height).min(height)];
            let core = Rect { start, end };
            Tile { core, extent: core.grown(self.halo, size) }
        };
        starts.map(tile).collect()
    }

    /// The core length that cuts `length` evenly into extents of at most `longest`.
    fn core_length(&self, length: usize, longest: usize) -> usize {
        if length <= longest {
            return length;
        }
        let most =
            (longest.saturating_sub(2 * self.halo).max(self.halo) / self.alignment).max(1) * self.alignment;
        length.div_ceil(length.div_ceil(most)).next_multiple_of(self.alignment)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cores_cover_each_pixel_once_and_extents_keep_the_limit() {
        let tiling = Tiling { halo: 10, alignment: 4, max_pixels: 5000 };
        for size in [[1, 1], [70, 71], [301, 203], [10_000, 3], [3, 10_000], [90, 1000]] {
            let mut covered = vec![0; size[0] * size[1]];
            for Tile { core, extent } in tiling.cut(size) {
                assert!(extent.size()[0] * extent.size()[1] <= 5000, "{size:?}: {extent:?}");
                for (axis, length) in size.into_iter().enumerate() {
                    assert_eq!(core.start[axis] % 4, 0);
                    assert_eq!(extent.start[axis], core.start[axis].saturating_sub(10));
                    assert_eq!(extent.end[axis], (core.end[axis] + 10).min(length));
                }
                for y in core.start[1]..core.end[1] {
                    (core.start[0]..core.end[0]).for_each(|x| covered[y * size[0] + x] += 1);
                }
            }
            assert!(covered.iter().all(|&count| count == 1), "{size:?}");
        }
    }

    #[test]
    fn a_limit_of_nothing_still_gives_tiles() {
        let tiles = Tiling { halo: 8, alignment: 4, max_pixels: 0 }.cut([16, 16]);
        assert_eq!(tiles.len(), 4);
    }
}
