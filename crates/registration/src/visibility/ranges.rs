//! A picture of ranges, on the six faces of a cube around a place.

use nalgebra::Vector3;
use serde::{Deserialize, Serialize};

/// Cells along a face's side.
const MIN_SIDE: usize = 8;
const MAX_SIDE: usize = 160;

#[derive(Clone, Serialize, Deserialize)]
pub struct Ranges {
    side: usize,
    /// The least squared range in each cell.
    #[serde(with = "tiepoint_core::cluster::plain")]
    squares: Vec<f32>,
}

impl Ranges {
    /// With cells for two points each, if they were to fill the sphere.
    pub fn new(points: &[Vector3<f32>], place: Vector3<f32>) -> Self {
        Self::with_side(points, place, (points.len() / 12).isqrt().clamp(MIN_SIDE, MAX_SIDE))
    }

    /// With about a cell for each point, and a side that can be halved down to the least.
    pub fn for_free_space(points: &[Vector3<f32>], place: Vector3<f32>) -> Self {
        let halvings = (MAX_SIDE / (points.len() / 3).isqrt().clamp(MIN_SIDE, MAX_SIDE)).ilog2();
        Self::with_side(points, place, MAX_SIDE >> halvings)
    }

    fn with_side(points: &[Vector3<f32>], place: Vector3<f32>, side: usize) -> Self {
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

    /// With every ray multiplied by `factor`.
    pub fn scaled(&self, factor: f32) -> Self {
        // Opposite rays have the same cell on opposite faces, which are neighbours in the list.
        let face =
            |face: usize| self.squares.chunks(self.side * self.side).nth(face ^ usize::from(factor < 0.0));
        let squares = (0..6).filter_map(face).flatten().map(|square| square * factor * factor);
        Self { side: self.side, squares: squares.collect() }
    }

    /// The share of the cells that have a point.
    pub fn filled(&self) -> f32 {
        self.squares.iter().filter(|square| square.is_finite()).count() as f32 / self.squares.len() as f32
    }

    /// How far space is safely free in each direction: the least range of a cell and its eight neighbours, or 0 unless all
    /// have a point.
    ///
    /// A thinned scan has few points for each direction where it is near. So a cell that lacks a neighbour is looked up in
    /// ever coarser pictures, as long as their cells are at most `widest` across at the range that they give.
    pub fn free_space(&self, widest: f32) -> Self {
        let mut free = self.eroded();
        if self.side >= 2 * MIN_SIDE {
            let coarser = self.halved().free_space(widest);
            let furthest = (0.25 * widest * self.side as f32).powi(2);
            for (row, squares) in free.squares.chunks_mut(self.side).enumerate() {
                let above = &coarser.squares[row / 2 * coarser.side..][..coarser.side];
                for (column, square) in squares.iter_mut().enumerate() {
                    let other = above[column / 2];
                    *square = if *square == 0.0 && other <= furthest { other } else { *square };
                }
            }
        }
        free
    }

    fn halved(&self) -> Self {
        let rows = self.squares.chunks_exact(2 * self.side).map(|two| two.split_at(self.side));
        let squares = rows.flat_map(|(upper, lower)| {
            let pairs = upper.as_chunks::<2>().0.iter().zip(lower.as_chunks::<2>().0);
            pairs.map(|(upper, lower)| upper[0].min(upper[1]).min(lower[0].min(lower[1])))
        });
        Self { side: self.side / 2, squares: squares.collect() }
    }

    fn eroded(&self) -> Self {
        let (side, mut squares) = (self.side, Vec::with_capacity(self.squares.len()));
        for face in 0..6 {
            let padded = self.padded(face);
            let across: Vec<f32> =
                padded.windows(3).map(|three| three[0].min(three[1]).min(three[2])).collect();
            for row in 0..side {
                let [above, level, below] =
                    [row, row + 1, row + 2].map(|row| &across[row * (side + 2)..][..side]);
                squares.extend((0..side).map(|column| above[column].min(level[column]).min(below[column])));
            }
        }
        Self { side, squares }
    }

    /// A face with a rim of one cell from the faces around it, and with 0 for no point.
    fn padded(&self, face: usize) -> Vec<f32> {
        let (side, out) = (self.side, if face.is_multiple_of(2) { 1.0 } else { -1.0 });
        let on_rim = |row: usize, column: usize| {
            let mut ray = Vector3::ith(face / 2, out);
            for (rotation, place) in [(1, row), (2, column)] {
                ray[(face / 2 + rotation) % 3] = out * ((2 * place) as f32 - 1.0 - side as f32) / side as f32;
            }
            self.along(&ray)
        };
        let mut padded: Vec<f32> = (0..side + 2).map(|column| on_rim(0, column)).collect();
        for (row, squares) in (1..).zip(self.squares[face * side * side..].chunks(side).take(side)) {
            padded.push(on_rim(row, 0));
            padded.extend(squares);
            padded.push(on_rim(row, side + 1));
        }
        padded.extend((0..side + 2).map(|column| on_rim(side + 1, column)));
        padded.iter_mut().for_each(|square| *square = if square.is_finite() { *square } else { 0.0 });
        padded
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
}
