//! Points of an image sorted into square cells, to find those near a place.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use nalgebra::Vector2;
use tiepoint_core::Result;
use tiepoint_core::cuda::{DeviceBuffer, DevicePointer, Gpu};

pub type Point = Vector2<f32>;

/// How a search for the nearest widens.
const GROWTH: f32 = 1.5;

#[derive(Debug)]
pub struct Grid {
    side: f32,
    columns: usize,
    rows: usize,
    /// Where each cell's entries start, row after row, and where the last ends.
    starts: Vec<u32>,
    entries: Vec<Entry>,
}

/// Mirrors `Entry` in `pair.cuh`.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
struct Entry {
    point: Point,
    index: u32,
}

/// Mirrors `GridView` in `pair.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct GridView {
    starts: DevicePointer,
    entries: DevicePointer,
    side: f32,
    columns: u32,
    rows: u32,
    padding: u32,
}

/// A grid on a GPU.
pub struct DeviceGrid {
    pub view: GridView,
    _buffers: (DeviceBuffer<u32>, DeviceBuffer<Entry>),
}

impl Grid {
    /// Cells hold about `per_cell` points each, if the points cover the image.
    pub fn new(
        size: [usize; 2],
        points: impl ExactSizeIterator<Item = Point> + Clone,
        per_cell: f32,
    ) -> Self {
        let side = ((size[0] * size[1]) as f32 * per_cell / points.len().max(1) as f32).sqrt().max(1.0);
        let [columns, rows] = size.map(|length| (length as f32 / side) as usize + 1);
        let mut grid = Self { side, columns, rows, starts: vec![0; columns * rows + 1], entries: Vec::new() };
        let cells: Vec<usize> =
            points.clone().map(|point| grid.cell(point)).map(|[x, y]| y * columns + x).collect();
        cells.iter().for_each(|&cell| grid.starts[cell] += 1);
        (1..grid.starts.len()).for_each(|cell| grid.starts[cell] += grid.starts[cell - 1]);
        grid.entries.resize(cells.len(), Default::default());
        for ((point, index), cell) in points.zip(0..).zip(cells) {
            grid.starts[cell] -= 1;
            grid.entries[grid.starts[cell] as usize] = Entry { point, index };
        }
        grid
    }

    pub fn upload(&self, gpu: &Gpu) -> Result<DeviceGrid> {
        let (starts, entries) = (gpu.upload(&self.starts)?, gpu.upload(&self.entries)?);
        let (side, columns, rows) = (self.side, self.columns as u32, self.rows as u32);
        let view = GridView {
            starts: starts.pointer(),
            entries: entries.pointer(),
            side,
            columns,
            rows,
            padding: 0,
        };
        Ok(DeviceGrid { view, _buffers: (starts, entries) })
    }

    #[inline]
    fn cell(&self, point: Point) -> [usize; 2] {
        let scaled = point * self.side.recip();
        [(scaled.x, self.columns), (scaled.y, self.rows)]
            .map(|(at, count)| (at as i32).min(count as i32 - 1).max(0) as usize)
    }

    /// The entries of each row of the cells that a disc touches.
    #[inline]
    fn rows_around(&self, centre: Point, radius: f32) -> impl Iterator<Item = Range<usize>> {
        let ([left, top], [right, bottom]) =
            (self.cell(centre.add_scalar(-radius)), self.cell(centre.add_scalar(radius)));
        let start = |row: usize, column: usize| self.starts[row * self.columns + column] as usize;
        (top..bottom + 1).map(move |row| start(row, left)..start(row, right + 1))
    }

    /// Gives `visit` the index and squared distance of each point within `radius` of `centre`.
    #[inline]
    pub fn within(&self, centre: Point, radius: f32, mut visit: impl FnMut(usize, f32)) {
        for row in self.rows_around(centre, radius) {
            for &Entry { point, index } in &self.entries[row] {
                let squared = (point - centre).norm_squared();
                if squared <= radius * radius {
                    visit(index as usize, squared);
                }
            }
        }
    }

    /// The index and squared distance of up to `COUNT` points within `reach` of `centre`, nearest first.
    #[inline]
    pub fn nearest<const COUNT: usize>(
        &self,
        centre: Point,
        reach: f32,
    ) -> impl Iterator<Item = (usize, f32)> + use<COUNT> {
        // Counting cells is cheap, and finds a radius that suits the density here.
        let mut radius = self.side.min(reach);
        while radius < reach
            && self.rows_around(centre, radius).map(|row| row.len()).sum::<usize>() < 2 * COUNT
        {
            radius = (GROWTH * radius).min(reach);
        }
        loop {
            // The bits of a float that is not negative sort as it does.
            let mut best = [u64::MAX; COUNT];
            self.within(centre, radius, |index, squared| {
                let mut key = (u64::from(squared.to_bits()) << 32) | index as u64;
                for best in &mut best {
                    (*best, key) = (key.min(*best), key.max(*best));
                }
            });
            if best[COUNT - 1] != u64::MAX || radius >= reach {
                let found = best.into_iter().take_while(|&key| key != u64::MAX);
                return found.map(|key| (key as u32 as usize, f32::from_bits((key >> 32) as u32)));
            }
            radius = (GROWTH * radius).min(reach);
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::Rng;

    use super::*;

    #[test]
    fn the_nearest_are_those_of_a_full_sort() {
        let mut rng = tiepoint_core::seeded_rng(1);
        let mut point =
            |span: f32| Point::new(rng.random_range(0.0..span), rng.random_range(0.0..0.5 * span));
        let points: Vec<Point> =
            (0..500).map(|index| point(if index < 400 { 100.0 } else { 800.0 })).collect();
        let grid = Grid::new([800, 400], points.iter().copied(), 3.0);
        for centre in (0..200).map(|_| point(1000.0).add_scalar(-50.0)) {
            let mut all: Vec<_> =
                points.iter().map(|point| (point - centre).norm_squared()).enumerate().collect();
            all.sort_by(|a, b| a.1.total_cmp(&b.1));
            let wanted = all.into_iter().take(5).filter(|entry| entry.1 <= 90.0 * 90.0);
            assert!(grid.nearest::<5>(centre, 90.0).eq(wanted));
        }
    }
}
