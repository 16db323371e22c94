//! The visual hull (Laurentini 1994): the largest shape that gives the silhouettes seen.
//!
//! A view removes a voxel if the voxel's centre falls on a pixel of the background. It leaves one that lies behind it
//! or outside its frame, so an object may leave the frame. A voxel stays unless more views than the tolerance remove it.

mod carve;
mod carver;
mod cones;
mod coverage;
mod grid;
mod grid_view;
mod review;
mod scene;
mod segment;
mod silhouette;
mod surface;
#[cfg(test)]
mod tests;

use tiepoint_core::cuda::Module;
use tiepoint_core::{Context, Error, RefusalKind, Result};
pub use tiepoint_geometry::{Camera, Distortion, Projection};
use tiepoint_mesh::Mesh;

pub use self::carver::Carver;
pub use self::grid::Occupancy;
pub use self::segment::Threshold;
pub use self::silhouette::Silhouette;

/// The kernels of carving and of the surface.
pub static KERNELS: [&Module; 2] = [&carve::KERNELS, &surface::KERNELS];

const MAX_RESOLUTION: usize = 2048;
/// A view is named that alone removes this many times what is left, once the hull is known to fall short of the masks.
const CLEAR_LOSS: f64 = 0.15;
/// The same where that cannot be known, as the bounds cut the hull.
const GROSS_LOSS: f64 = 2.0;

/// The options of [`hull`] and of a [`Carver`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct HullOptions {
    /// The least and the greatest corner of the grid. `None` finds them from the viewing cones.
    pub bounds: Option<[[f64; 3]; 2]>,
    /// Voxels along each axis.
    pub resolution: usize,
    /// How many views may see background where a voxel stays.
    pub tolerance: usize,
}

impl Default for HullOptions {
    fn default() -> Self {
        Self { bounds: None, resolution: 128, tolerance: 0 }
    }
}

impl HullOptions {
    /// Names the first option that is out of its range.
    pub fn validate(&self) -> Result<()> {
        let resolution = self.resolution;
        Error::require(
            (2..=MAX_RESOLUTION).contains(&resolution),
            "resolution",
            resolution,
            &format!("2 to {MAX_RESOLUTION}"),
        )?;
        let Some([least, most]) = self.bounds else { return Ok(()) };
        let sound =
            (0..3).all(|axis| least[axis] < most[axis] && least[axis].abs().max(most[axis].abs()) < 1e15);
        Error::require(
            sound,
            "bounds",
            format_args!("{least:?} to {most:?}"),
            "the least X, Y and Z and then the greatest",
        )
    }
}

/// What [`hull`] finds.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Hull {
    /// Closed, and facing outwards.
    pub mesh: Mesh,
    /// How many carved it.
    pub views: usize,
    /// How many are left.
    pub voxels: u64,
    /// Of those voxels, in the cameras' units.
    pub volume: f64,
    /// The least and the greatest corner of the grid.
    pub bounds: [[f64; 3]; 2],
    /// What the user should know.
    pub warnings: Vec<String>,
}

/// The hull of one silhouette for each camera.
///
/// One that is empty, or that the views contradict, is [`Error::NoReliableResult`], and names the view to blame.
#[doc(alias("space carving", "shape from silhouette"))]
pub fn hull(
    context: &Context,
    cameras: &[Camera],
    silhouettes: &[Silhouette],
    options: &HullOptions,
) -> Result<Hull> {
    hull_with_kind(context, cameras, silhouettes, options).map_err(Error::without_kind)
}

/// As [`hull`](fn@hull), with the kind of a refusal.
pub fn hull_with_kind(
    context: &Context,
    cameras: &[Camera],
    silhouettes: &[Silhouette],
    options: &HullOptions,
) -> Result<Hull> {
    let mut carver = Carver::new_with_kind(context, cameras, silhouettes, options)?;
    let (voxels, review) = (carver.voxels(), carver.review());
    if voxels == 0 {
        return Err(review::blame(cameras, silhouettes, &review.misses));
    }
    let (mesh, mut warnings) = (carver.take_mesh()?, review.warnings());
    if let Some((count, message)) = review::inverted(cameras, silhouettes) {
        // A close-up that the object nearly fills looks inverted too. If a few are, the views disagree below.
        if 2 * count > cameras.len() {
            return Err(RefusalKind::InconsistentInput.error(message));
        }
        warnings.push(message);
    }
    if options.bounds.is_some() && review.is_cut() {
        review
            .suspect(cameras, GROSS_LOSS)
            .map_or(Ok(()), |suspect| Err(RefusalKind::InconsistentInput.error(suspect)))?;
    } else if let Some(shortfall) =
        context.install(|| coverage::shortfall(cameras, silhouettes, &mesh, options.tolerance))
    {
        let wider = options.bounds.is_none().then(|| carver.wider_review(cameras, silhouettes)).flatten();
        let (message, more) = (shortfall.message, options.tolerance + 1);
        match wider.unwrap_or(review).suspect(cameras, CLEAR_LOSS) {
            Some(suspect) => {
                return Err(RefusalKind::InconsistentInput.error(format!("{message}; {suspect}")));
            }
            None if shortfall.is_widespread => {
                let cure = format!("check the masks and the cameras, or use --tolerance {more} or more");
                return Err(RefusalKind::InconsistentInput.error(format!("{message}; {cure}")));
            }
            None => warnings.push(format!("{message}; --preview shows where")),
        }
    }
    let (volume, bounds) = (voxels as f64 * carver.voxel_volume(), carver.bounds());
    Ok(Hull { mesh, views: cameras.len(), voxels, volume, bounds, warnings })
}
