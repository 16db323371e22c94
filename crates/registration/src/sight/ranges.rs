//! A picture of ranges, on the six faces of a cube around a place.

use nalgebra::Vector3;
use serde::{Deserialize, Serialize};

/// Cells along a face's side.
const SIDE: [usize; 2] = [8, 160];
/// A point is clearly before or behind a surface by this share of its range.
const CLEARLY: f32 = 0.1;

#[derive(Clone, Serialize, Deserialize)]
pub struct Ranges {
    side: usize,
    /// The least squared range in each cell.
    #[serde(with = "tiepoint_core::cluster::plain")]
    squares: Vec<f32>,
}

impl Ranges {
    /// With cells for `crowd` points each, if they were to fill the sphere.
    pub fn new(points: &[Vector3<f32>], place: Vector3<f32>, crowd: usize) -> Self {
        let side = (points.len() / crowd / 6).isqrt().clamp(SIDE[0], SIDE[1]);
        let mut ranges = Self { side, squares: vec![f32::INFINITY; 6 * side * side] };
        for ray in points.iter().map(|point| point - place) {
            let cell = ranges.cell(&ray);
            ranges.squares[cell] = ranges.squares[cell].min(ray.norm_squared());
        }
        ranges
    }

    /// The squared range in the direction of `ray`.
    pub fn along(&self, ray: &Vector3<f32>) -> f32 {
        self.squares[self.cell(ray)]
    }

    /// The share of the cells that have a point.
    pub fn filled(&self) -> f32 {
        self.squares.iter().filter(|square| square.is_finite()).count() as f32 / self.squares.len() as f32
    }

    /// Whether `ray` ends clearly behind a surface, and not merely beside its outline.
    pub fn hides(&self, ray: &Vector3<f32>) -> bool {
        let limit = (1.0 - CLEARLY).powi(2) * ray.norm_squared();
        self.along(ray) < limit && self.around(self.cell(ray)).filter(|&square| square < limit).count() >= 7
    }

    /// With the least of each cell and its eight neighbours; 0 unless all have a point.
    pub fn eroded(&self) -> Self {
        let (side, mut squares) = (self.side, vec![0.0; self.squares.len()]);
        let seen: Vec<f32> =
            self.squares.iter().map(|&own| if own.is_finite() { own } else { 0.0 }).collect();
        let across: Vec<f32> = seen.windows(3).map(|three| three[0].min(three[1]).min(three[2])).collect();
        for row in (0..6 * side).filter(|row| (1..side - 1).contains(&(row % side))) {
            let [above, level, below] = [row - 1, row, row + 1].map(|row| &across[row * side..][..side - 2]);
            for (column, least) in squares[row * side + 1..][..side - 2].iter_mut().enumerate() {
                *least = above[column].min(level[column]).min(below[column]);
            }
        }
        Self { side, squares }
    }

    #[inline]
    fn cell(&self, ray: &Vector3<f32>) -> usize {
        let (x, y, z) = (ray.x.abs(), ray.y.abs(), ray.z.abs());
        let (face, [out, a, b]) = if x >= y && x >= z {
            (0, [ray.x, ray.y, ray.z])
        } else if y >= z {
            (2, [ray.y, ray.z, ray.x])
        } else {
            (4, [ray.z, ray.x, ray.y])
        };
        let (half, side) = (0.5 * self.side as f32, self.side);
        let [row, column] =
            [a, b].map(|across| ((across * (half / out) + half) as u32 as usize).min(side - 1));
        ((face + usize::from(out < 0.0)) * side + row) * side + column
    }

    /// The cell and those of its eight neighbours that lie on its face.
    fn around(&self, cell: usize) -> impl Iterator<Item = f32> {
        let (side, span) = (self.side, |at: usize| at.saturating_sub(1)..self.side.min(at + 2));
        let (row, column) = (cell / side % side, cell % side);
        let face = &self.squares[cell - row * side - column..];
        span(row).flat_map(move |row| face[row * side..][span(column)].iter().copied())
    }
}
