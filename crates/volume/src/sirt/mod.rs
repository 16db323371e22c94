//! Tomograms from tilt series, by SIRT (Gilbert 1972) or weighted backprojection.
//!
//! The beam is parallel, and the tilt axis runs along the volume's y. Counted from the middle of the volume and of the
//! tilt, voxel (x, z) falls on column x cos θ + z sin θ. A pixel holds the sum along its ray, in voxel lengths.
//!
//! With the projector A, and its row and column sums in the diagonal matrices R and C, an iteration is
//! v ← max(0, v + λ C⁻¹ Aᵀ R⁻¹ (b − A v)).
//!
//! Slices across the axis do not depend on each other. They go in slabs, which the devices share, and the result is
//! the same however they are cut.

mod cpu;
mod cuda;
mod fit;
mod geometry;
mod inspect;
mod levels;
mod options;
mod plan;
mod series;
mod sinogram;
mod slab;
#[cfg(test)]
mod tests;

use rayon::prelude::*;
use tiepoint_core::{Context, Error, Result};

pub use self::cuda::KERNELS;
pub use self::fit::TomogramFit;
pub use self::options::{Background, Reconstruction, SirtOptions};
pub use self::plan::SirtPlan;
pub use self::series::{MAX_TILT_SIDE, MAX_TILTS, TiltSeries};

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

/// What [`sirt`] finds.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Tomogram {
    /// The specimen's density, in the tilts' units for each voxel length.
    pub volume: Volume,
    /// How well it explains the tilts.
    pub fit: TomogramFit,
}

/// Reconstructs a volume in memory. [`SirtPlan`] gives one that is too large for that, slab by slab.
pub fn sirt(context: &Context, series: &TiltSeries, options: &SirtOptions) -> Result<Tomogram> {
    let plan = SirtPlan::new(context, series, options)?;
    let mut volume = plan.empty_volume()?;
    let fit = plan.run(|first_y, slab| {
        context.install(|| volume.paste(first_y, &slab));
        Ok(())
    })?;
    Ok(Tomogram { volume, fit })
}
