//! Bilinear interpolation between the four pixels around a point. Pixel centres lie at integers.

use std::ops::{Add, Mul, Sub};

/// The value at `fractions` of the way across and down between the upper and then the lower two `corners`.
#[inline(always)]
pub fn interpolate<T, R: Copy>([a, b, c, d]: [T; 4], [across, down]: [R; 2]) -> T
where
    T: Copy + Add<Output = T> + Sub<Output = T> + Mul<R, Output = T>,
{
    let (upper, lower) = (a + (b - a) * across, c + (d - c) * across);
    upper + (lower - upper) * down
}

/// The four pixels around a point, in a grid that is stored row after row.
#[derive(Clone, Copy, Debug)]
pub struct Cell {
    first: usize,
    /// From the first pixel's index to those on its right and below it.
    steps: [usize; 2],
    /// How far the point lies past the first pixel, along x and y.
    pub fractions: [f32; 2],
}

impl Cell {
    /// `None` unless all four pixels lie in a grid of this size.
    #[inline(always)]
    pub fn inside([width, height]: [usize; 2], [x, y]: [f32; 2]) -> Option<Self> {
        // A cast to 32 bits is one instruction.
        let (column, row) = (x as u32, y as u32);
        let is_inside = x >= 0.0 && y >= 0.0 && column as usize + 1 < width && row as usize + 1 < height;
        is_inside.then(|| Self {
            first: row as usize * width + column as usize,
            steps: [1, width],
            fractions: [x - column as f32, y - row as f32],
        })
    }

    /// In a grid whose border repeats for ever.
    #[inline(always)]
    pub fn clamped([width, height]: [usize; 2], [x, y]: [f32; 2]) -> Self {
        let (x, y) = (x.min(width as f32 - 1.0).max(0.0), y.min(height as f32 - 1.0).max(0.0));
        let (column, row) = (x as u32, y as u32);
        Self {
            first: row as usize * width + column as usize,
            steps: [usize::from(column as usize + 1 < width), usize::from(row as usize + 1 < height) * width],
            fractions: [x - column as f32, y - row as f32],
        }
    }

    /// The indices of the upper and then the lower two pixels.
    #[inline(always)]
    pub fn indices(&self) -> [usize; 4] {
        let Self { first, steps: [right, down], .. } = *self;
        [first, first + right, first + down, first + down + right]
    }

    /// Those pixels of `grid`.
    #[inline(always)]
    pub fn corners<T: Copy>(&self, grid: &[T]) -> [T; 4] {
        let [a, b, c, d] = self.indices();
        [grid[a], grid[b], grid[c], grid[d]]
    }

    /// The value of `grid` at the point.
    #[inline(always)]
    pub fn sample<T>(&self, grid: &[T]) -> T
    where
        T: Copy + Add<Output = T> + Sub<Output = T> + Mul<f32, Output = T>,
    {
        interpolate(self.corners(grid), self.fractions)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plane_is_met_inside_and_its_border_repeats_outside() {
        let grid = [0.0, 1.0, 2.0, 10.0, 11.0, 12.0];
        let inside = |point| Cell::inside([3, 2], point).map(|cell| cell.sample(&grid));
        assert_eq!(
            [[1.5, 0.25], [-0.1, 0.5], [2.1, 0.5], [f32::NAN, 0.0]].map(inside),
            [Some(4.0), None, None, None]
        );
        let clamped = |point| Cell::clamped([3, 2], point).sample(&grid);
        assert_eq!([[1.5, 0.25], [-7.0, 0.5], [9.0, 9.0]].map(clamped), [4.0, 5.0, 12.0]);
        assert_eq!(Cell::clamped([1, 1], [0.4, -2.0]).sample(&[7.0]), 7.0);
    }
}
