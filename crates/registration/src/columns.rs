//! Points with normals, laid out so that a loop over all of them vectorises.

use nalgebra::Vector3;

/// The points' x, y and z, and then the normals'.
pub struct Columns([Vec<f32>; 6]);

impl Columns {
    /// Of rows that are each a point and its normal.
    pub fn new(rows: impl Iterator<Item = [Vector3<f32>; 2]> + Clone) -> Self {
        Self(std::array::from_fn(|column| rows.clone().map(|row| row[column / 3][column % 3]).collect()))
    }

    /// Cut to one length, so that a loop over them needs no bounds checks.
    #[inline(always)]
    pub fn slices(&self) -> [&[f32]; 6] {
        self.0.each_ref().map(|column| &column[..self.0[0].len()])
    }
}
