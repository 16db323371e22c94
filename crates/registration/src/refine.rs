//! The schedules of ICP: from a rough pose to a settled one on the samples, and from there on all points.

use tiepoint_core::{Context, Result};

use crate::coarse_scan::CoarseScan;
use crate::icp::{self, Fit, Metric, Pairing, Stage};
use crate::rigid::{self, Pose};
use crate::{RegisterOptions, Scan};

/// One stage of a schedule.
pub struct Step {
    /// The greatest distance of a correspondence, in voxels.
    reach: f64,
    /// The scale of the robust loss, in voxels.
    scale: f64,
    iterations: usize,
}

/// For a pose from a user, which may be many voxels off.
pub const FROM_AFAR: &[Step] = &[
    Step { reach: 16.0, scale: 8.0, iterations: 8 },
    Step { reach: 8.0, scale: 3.0, iterations: 8 },
    Step { reach: 4.0, scale: 1.5, iterations: 8 },
    Step { reach: 2.0, scale: 0.6, iterations: 8 },
    Step { reach: 1.0, scale: 0.25, iterations: 8 },
];
/// For one from matches. A wider start would draw the two sides of a thin part together.
pub const FROM_NEARBY: &[Step] = &[
    Step { reach: 2.5, scale: 0.8, iterations: 4 },
    Step { reach: 1.5, scale: 0.4, iterations: 3 },
    Step { reach: 1.0, scale: 0.2, iterations: 6 },
];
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
    for &Step { reach, scale, iterations } in schedule {
        let overhang = (0.3 + 0.15 * reach * scale.max(1.0)) * voxel;
        let pairing = Pairing {
            metric: Metric::PointToPlane,
            reach: reach * voxel,
            overhang,
            least_cosine: 0.7,
            rough: 0.1,
        };
        let stage = Stage { pairing, scales: [scale * voxel; 2], steps: iterations, settled: 0.05, levelled };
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
