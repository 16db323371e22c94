//! How far placed scans lie from each other, point by point.

use tiepoint_cloud::index::{Motion, NONE};
use tiepoint_core::{Context, Result};

use crate::Scan;
use crate::rigid::{self, Rows};

/// A scan is held against this many of the nearest others.
const OTHERS: usize = 4;
/// In voxels: how far a point looks, and how far its partner may lie along the surface.
const REACH: f64 = 1.0;
const OVERHANG: f32 = 0.3;
/// Thinning rounds edges off, so a gap is measured only where the surfaces run alike, above this cosine.
const LEAST_COSINE: f32 = 0.95;
/// The other surface must also be no rougher than this many times its median,
const MAX_ROUGHNESS_OVER_MEDIAN: f32 = 4.0;
/// or than this.
const NEGLIGIBLE_ROUGHNESS: f32 = 1e-3;

/// For each [point](Scan::points) of each scan, its distance from the others' surface; NaN where they have none.
///
/// Each scan comes with its `world_from_scan`.
pub fn gaps(context: &Context, scans: &[(&Scan, Rows)]) -> Result<Vec<Vec<f32>>> {
    let poses = scans
        .iter()
        .map(|(scan, rows)| rigid::from_rows(rows, [scan.origin, Default::default()]))
        .collect::<Result<Vec<_>>>()?;
    let of_scan = |own: usize| {
        let (scan, mut gaps) = (scans[own].0, vec![f32::NAN; scans[own].0.fine.len()]);
        for other in rigid::nearest(&poses, own, 0..poses.len(), OTHERS) {
            let (surface, motion) = (&scans[other].0.fine, Motion::from(poses[other].inv_mul(&poses[own])));
            let nearest =
                surface.index.nearest(context, &scan.fine.index, &[motion], (REACH * scan.voxel) as f32)?;
            for (own, partner) in nearest.into_iter().enumerate().filter(|(_, partner)| *partner != NONE) {
                let step = motion.rotation * scan.fine.points[own].at + motion.translation
                    - surface.points[partner as usize].at;
                let (ours, theirs) =
                    (scan.fine.host_normals()[own], surface.host_normals()[partner as usize]);
                let across = step.dot(&theirs.direction).abs();
                let over = step.norm_squared() - across * across < (OVERHANG * scan.voxel as f32).powi(2);
                let smooth = theirs.roughness
                    <= (MAX_ROUGHNESS_OVER_MEDIAN * scans[other].0.roughness).max(NEGLIGIBLE_ROUGHNESS);
                if over
                    && smooth
                    && (motion.rotation * ours.direction).dot(&theirs.direction).abs() > LEAST_COSINE
                {
                    gaps[own] = gaps[own].min(across);
                }
            }
        }
        Ok(gaps)
    };
    context.install(|| (0..scans.len()).map(of_scan).collect())
}
