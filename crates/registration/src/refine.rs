//! The schedules of ICP: from a rough pose to a settled one on the samples, and from there on all points.

use tiepoint_core::{Context, Result};

use crate::coarse_scan::CoarseScan;
use crate::icp::{self, Fit, Metric, Pairing, Stage};
use crate::rigid::{self, Pose};
use crate::{RegisterOptions, Scan};

/// A stage's reach and robust scale in voxels, and its most steps.
pub type Step = (f64, f64, usize);

/// For a pose from a user, which may be many voxels off.
pub const FROM_AFAR: &[Step] = &[(16.0, 8.0, 8), (8.0, 3.0, 8), (4.0, 1.5, 8), (2.0, 0.6, 8), (1.0, 0.25, 8)];
/// For one from matches. A wider start would draw the two sides of a thin part together.
pub const FROM_NEARBY: &[Step] = &[(2.5, 0.8, 4), (1.5, 0.4, 3), (1.0, 0.2, 6)];
/// Poses that come this near, in voxels, go on as one.
const SAME: f64 = 0.6;

/// The distinct poses that `poses` settle at, in their order.
pub fn settle(
    context: &Context,
    coarse_scans: [&CoarseScan; 2],
    mut poses: Vec<Pose>,
    schedule: &[Step],
    levelled: bool,
) -> Result<Vec<Pose>> {
    let ([source, target], voxel) = (coarse_scans, coarse_scans[0].voxel);
    for &(reach, scale, steps) in schedule {
        let overhang = (0.3 + 0.15 * reach * scale.max(1.0)) * voxel;
        let pairing = Pairing {
            metric: Metric::PointToPlane,
            reach: reach * voxel,
            overhang,
            least_cosine: 0.7,
            rough: 0.1,
        };
        let stage = Stage { pairing, scales: [scale * voxel; 2], steps, settled: 0.05, levelled };
        for fit in
            icp::run(context, [&source.samples, &target.scan.fine], &std::mem::take(&mut poses), &stage)?
        {
            if poses.iter().all(|other| rigid::distance(other, &fit.pose, source.scan.radius) > SAME * voxel)
            {
                poses.push(fit.pose);
            }
        }
    }
    Ok(poses)
}

/// The last stage, on all points. Its scale follows the noise, and edges and foliage count little.
pub fn fine_stage(scans: [&Scan; 2], voxel: f64, options: &RegisterOptions) -> Stage {
    let rough = (2.0 * (scans[0].roughness + scans[1].roughness)).max(1e-3);
    let pairing = Pairing {
        metric: options.metric,
        reach: 0.6 * voxel,
        overhang: 0.4 * voxel,
        least_cosine: 0.8,
        rough,
    };
    Stage {
        pairing,
        scales: [0.2 * voxel, 4e-3 * voxel],
        steps: 20,
        settled: 0.02,
        levelled: options.levelled,
    }
}

/// Takes a settled pose through the [`fine_stage`].
pub fn finish(
    context: &Context,
    scans: [&Scan; 2],
    voxel: f64,
    pose: Pose,
    options: &RegisterOptions,
) -> Result<Fit> {
    Ok(icp::run(context, scans.map(|scan| &scan.fine), &[pose], &fine_stage(scans, voxel, options))?[0])
}
