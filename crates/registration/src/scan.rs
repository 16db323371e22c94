//! A scan of any size, reduced to what registration needs, and the scale that follows from it.

use std::sync::Arc;

use nalgebra::Vector3;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tiepoint_cloud::curve::{Curve, Lattice};
use tiepoint_cloud::index::Reach;
use tiepoint_cloud::normals::Normal;
use tiepoint_cloud::{Cloud, Extent, Point, Pose, thin};
use tiepoint_core::{Context, Result};

use crate::surface::Surface;
use crate::visibility::{Occluders, Visibility};

/// Points past this many times the extent's radius are too sparse to help.
const REACH: f64 = 1.5;
/// A scan's own voxel leaves this many points,
const COARSE_POINTS: f64 = 5000.0;
/// or this share of its points if that is less.
const COARSE_SHARE: f64 = 0.6;
/// The fine surface has at most this many points,
const MAX_FINE_POINTS: usize = 200_000;
/// and voxels of at least this share of the scan's own.
const MIN_FINE_VOXEL_SHARE: f64 = 1.0 / 7.0;
const NORMAL_NEIGHBOURS: usize = 16;

/// A cloud, prepared for registration. It holds at most 200,000 points, however many the cloud has.
pub struct Scan {
    /// What the points count from, in the cloud's frame.
    pub(crate) origin: Vector3<f64>,
    /// Within this lie nearly all of them.
    pub(crate) radius: f64,
    /// The side of the voxels at which its shape is best described.
    pub(crate) voxel: f64,
    /// The means of small voxels, each numbered by its position.
    pub(crate) fine: Surface,
    /// The median of its normals'.
    pub(crate) roughness: f32,
    /// What its scanner saw through, if it is known where that stood.
    pub(crate) visibility: Option<Arc<Visibility>>,
    /// Where its file says that the scanner stood, in the cloud's frame. The points have been moved there already.
    pub(crate) stored_position: Option<Vector3<f64>>,
    /// Knows its missed returns.
    extent: Extent,
    /// The number of the device that holds it.
    home: u64,
}

/// A scan on its way between machines.
#[derive(Serialize, Deserialize)]
pub struct PackedScan {
    origin: Vector3<f64>,
    radius: f64,
    voxel: f64,
    #[serde(with = "tiepoint_core::cluster::plain")]
    points: Vec<Point>,
    #[serde(with = "tiepoint_core::cluster::plain")]
    normals: Vec<Normal>,
    roughness: f32,
    visibility: Option<Visibility>,
    stored_position: Option<Vector3<f64>>,
    extent: Extent,
}

impl PackedScan {
    /// Of `scan`.
    pub fn of(scan: &Scan) -> Self {
        let &Scan { origin, radius, voxel, roughness, stored_position, .. } = scan;
        let (points, normals) = (scan.fine.points.clone(), scan.fine.host_normals().to_vec());
        let (visibility, extent) = (scan.visibility.as_deref().cloned(), scan.extent.clone());
        Self { origin, radius, voxel, points, normals, roughness, visibility, stored_position, extent }
    }

    /// The scan, on the device of `context`.
    pub fn unpack(self, context: &Context) -> Result<Scan> {
        let Self { origin, radius, voxel, points, normals, roughness, visibility, stored_position, extent } =
            self;
        let fine = context.install(|| {
            crate::load_kernels(context).and_then(|()| Surface::upload(context, points, normals))
        })?;
        Ok(Scan {
            origin,
            radius,
            voxel,
            fine,
            roughness,
            visibility: visibility.map(Arc::new),
            stored_position,
            extent,
            home: context.id(),
        })
    }

    /// What the workers keep the scan of this number under, as the first thing in a result.
    pub fn key(scan: usize) -> String {
        format!("scan-{scan}")
    }
}

impl Scan {
    /// Prepares `cloud`, which can then be dropped. Fails if it has no finite point, or if its x, y and z are not lengths in
    /// one unit; [reproject](Cloud::reproject) such a cloud first.
    pub fn new(context: &Context, cloud: &Cloud) -> Result<Self> {
        cloud.require_lengths()?;
        context.stage("prepare", || Self::prepare(context, cloud))
    }

    /// The thinned points that registration works on, in the cloud's frame.
    pub fn points(&self) -> impl ExactSizeIterator<Item = [f64; 3]> {
        self.fine.points.iter().map(|point| (point.at.cast() + self.origin).into())
    }

    /// Moves the `cloud` that this scan was made from, and makes its missed returns NaN. If it was scanned from its
    /// origin, that becomes its viewpoint, and a scan from an E57 file without a pose gets one.
    pub fn place(&self, cloud: &mut Cloud, world_from_scan: &[[f64; 4]; 4]) {
        self.drop_missed(cloud);
        if self.visibility.as_ref().is_some_and(|visibility| visibility.is_exact()) {
            let translation = *cloud.viewpoint.get_or_insert([0.0; 3]);
            if cloud.metadata.e57.is_some() {
                cloud.metadata.pose.get_or_insert(Pose { translation, ..Pose::IDENTITY });
            }
        }
        cloud.transform(world_from_scan);
    }

    /// Makes the missed returns of the `cloud` that this scan was made from NaN.
    pub fn drop_missed(&self, cloud: &mut Cloud) {
        let missed =
            cloud.points.par_iter_mut().with_min_len(1 << 14).filter(|point| !self.extent.is_measured(point));
        missed.for_each(|point| *point = [f64::NAN; 3]);
    }

    /// A copy on the device of `context`; `None` if it is there already.
    #[doc(hidden)]
    pub fn copy_to(&self, context: &Context) -> Result<Option<Self>> {
        let copy = |fine| Self {
            fine,
            visibility: self.visibility.clone(),
            extent: self.extent.clone(),
            home: context.id(),
            ..*self
        };
        (self.home != context.id()).then(|| self.fine.copy_to(context).map(copy)).transpose()
    }

    /// With its points' offsets from its centre multiplied by `factor`. A negative one gives its mirror image.
    pub(crate) fn scaled(&self, context: &Context, factor: f64) -> Result<Self> {
        let points = self.fine.points.iter().map(|point| Point { at: point.at * factor as f32, ..*point });
        Ok(Self {
            radius: self.radius * factor.abs(),
            voxel: self.voxel * factor.abs(),
            fine: Surface::upload(context, points.collect(), self.fine.host_normals().to_vec())?,
            visibility: self.visibility.as_ref().map(|visibility| Arc::new(visibility.scaled(factor as f32))),
            extent: self.extent.clone(),
            home: context.id(),
            ..*self
        })
    }

    pub(crate) fn prepare(context: &Context, cloud: &Cloud) -> Result<Self> {
        crate::load_kernels(context)?;
        let extent = Extent::of(cloud)?;
        let (curve, levels) = ordered(context, cloud, &extent)?;
        let visibility = || -> Result<Option<Visibility>> {
            let level = levels.coarse.round() as usize;
            let side = curve.lattice.side() * (level as f64).exp2();
            let occluders = Occluders::new(context, thin::means(context, &curve, level)?, side as f32)?;
            Ok(Visibility::of(cloud, &extent, &occluders))
        };
        let (fine, visibility) = rayon::join(|| fine_surface(context, &curve, levels.fine), visibility);
        let (fine, visibility, voxel) = (fine?, visibility?, curve.lattice.side() * levels.coarse.exp2());
        let mut roughness: Vec<f32> =
            fine.host_normals().iter().step_by(16).map(|normal| normal.roughness).collect();
        let middle = roughness.len() / 2;
        Ok(Self {
            origin: extent.centre,
            radius: extent.radius,
            voxel,
            visibility: visibility.map(Arc::new),
            stored_position: cloud.metadata.stored_pose().map(|pose| pose.translation.into()),
            roughness: *roughness.select_nth_unstable_by(middle, f32::total_cmp).1,
            fine,
            extent,
            home: context.id(),
        })
    }
}

/// Sizes of voxels, as binary logarithms of their side in cells of the curve's lattice.
struct Levels {
    /// Of the scan's own voxel.
    coarse: f64,
    /// Of its fine surface.
    fine: usize,
}

/// The points along a curve, and the sizes to thin them to.
fn ordered(context: &Context, cloud: &Cloud, extent: &Extent) -> Result<(Curve, Levels)> {
    let reach = REACH * extent.radius;
    let points = context.adopt(extent.points(cloud, reach))?;
    // The lattice must not depend on the number of points, which duplicates change.
    let curve = Curve::new(context, &points, Lattice::new(reach / 4000.0, reach).askew())?;
    drop(points);
    let counts = curve.voxel_counts(context)?;
    let coarse = level_with(&counts, COARSE_POINTS.min(COARSE_SHARE * counts[0] as f64));
    let fine = counts
        .partition_point(|&count| count > MAX_FINE_POINTS)
        .max((coarse + MIN_FINE_VOXEL_SHARE.log2()).ceil() as usize);
    Ok((curve, Levels { coarse, fine }))
}

fn fine_surface(context: &Context, curve: &Curve, level: usize) -> Result<Surface> {
    let mut fine =
        Surface::fit(context, thin::means(context, curve, level)?, Reach::Nearest(NORMAL_NEIGHBOURS))?;
    fine.points.iter_mut().zip(0..).for_each(|(point, position)| point.number = position);
    Ok(fine)
}

/// The level, between whole ones, at which the `counts` of voxels fall to `wanted`.
fn level_with(counts: &[usize], wanted: f64) -> f64 {
    let above = counts.partition_point(|&count| count as f64 > wanted).clamp(1, counts.len() - 1) - 1;
    let [more, fewer] = [counts[above], counts[above + 1]].map(|count| count as f64);
    above as f64 + if more > fewer { (more / wanted).ln() / (more / fewer).ln() } else { 0.0 }
}
