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

use tiepoint_core::{Context, Result};
use tiepoint_scene::Volume;

pub use self::cuda::KERNELS;
pub use self::fit::TomogramFit;
pub use self::options::{Background, Reconstruction, SirtOptions};
pub use self::plan::SirtPlan;
pub use self::series::TiltSeries;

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
