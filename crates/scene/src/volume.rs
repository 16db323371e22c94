//! A volume, and the limits of the views that one is made from.

use rayon::prelude::*;
use tiepoint_core::{Error, Result};

/// The most pixels along a side of a tilt, and the most voxels along a side of a volume.
pub const MAX_TILT_SIDE: usize = 1 << 14;
/// The most tilts in a series.
pub const MAX_TILTS: usize = 1 << 12;
/// The most views of a hull. The hull's `sight.cuh` mirrors it.
pub const MAX_VIEWS: usize = 4096;

/// Values on a regular grid.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Volume {
    /// Voxels along x, y and z.
    pub size: [usize; 3],
    /// By z, then y, then x.
    pub values: Vec<f32>,
    /// The side of a voxel in ångströms, if it is known.
    pub voxel_size: Option<f64>,
}

impl Volume {
    /// Of `values` by z, then y, then x.
    pub fn new(size: [usize; 3], values: Vec<f32>) -> Result<Self> {
        let volume = Self { size, values, voxel_size: None };
        volume.validate().map(|()| volume)
    }

    /// Fails unless the values fill the size.
    pub fn validate(&self) -> Result<()> {
        let ([x, y, z], count) = (self.size, self.values.len());
        match count > 0 && x.saturating_mul(y).saturating_mul(z) == count {
            true => Ok(()),
            false => {
                Err(Error::InvalidInput(format!("{count} values are no volume of {x} x {y} x {z} voxels")))
            }
        }
    }

    /// Replaces the rows from `first_y` on by a slab as wide and as thick.
    #[doc(hidden)]
    pub fn paste(&mut self, first_y: usize, slab: &Self) {
        let [width, height, _] = self.size;
        let planes =
            self.values.par_chunks_mut(width * height).zip(slab.values.par_chunks(width * slab.size[1]));
        planes.for_each(|(plane, rows)| plane[first_y * width..][..rows.len()].copy_from_slice(rows));
    }

    /// The values along x at `y` and `z`. Panics outside the volume.
    pub fn row(&self, y: usize, z: usize) -> &[f32] {
        assert!(y < self.size[1]);
        &self.values[(z * self.size[1] + y) * self.size[0]..][..self.size[0]]
    }
}
