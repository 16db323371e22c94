//! Solving for all poses together: from the links' own poses, and then from their points.
//!
//! Each scan takes a small step ξ in its own frame. A link's pose T then takes the step Ad(T) ξ_source − ξ_target
//! in its target's frame, which is what ICP's equations are written for.

use nalgebra::{DMatrix, DVector, Matrix6, Vector6};
use rayon::prelude::*;
use tiepoint_core::Result;

use super::groups::AGREE;
use super::{Link, Work};
use crate::icp::{self, Equations};
use crate::refine::fine_stage;
use crate::rigid::Pose;

/// The robust scales of the graph's steps, in voxels.
const SCALES: [f64; 6] = [AGREE, AGREE, 2.0, 1.0, 0.5, 0.5];
/// A link that is left this many voxels off breaks a loop.
const BROKEN: f64 = 2.0;
/// The most steps of the joint refinement. It ends when the surfaces move by this share of their noise.
const JOINT: (usize, f64) = (8, 0.02);
const DAMPING: f64 = 1e-9;

/// Spreads the links' disagreement over the `poses` of `members`, and returns the links that break a loop.
pub fn graph(work: &Work, members: &[usize], poses: &mut [Pose]) -> Vec<Link> {
    for scale in SCALES {
        let equations = |link: &Link| {
            let (off, own) = (link.implied(poses) * link.fit.pose.inverse(), link.fit.equations);
            let off = Vector6::from_iterator(
                off.rotation.scaled_axis().iter().chain(&off.translation.vector).copied(),
            );
            let hessian = own.hessian * (1.0 + (gap(work, link, poses) / scale).powi(2)).powi(-2);
            Equations { hessian, gradient: hessian * off, ..own }
        };
        let equations: Vec<Equations> = work.links.iter().map(equations).collect();
        step(work, members, poses, &equations);
    }
    work.links.iter().filter(|link| gap(work, link, poses) > BROKEN).cloned().collect()
}

fn gap(work: &Work, link: &Link, poses: &[Pose]) -> f64 {
    work.misfit(link, &link.implied(poses))
}

/// ICP of all links at once. Returns each link's equations at the end.
pub fn together(work: &Work, members: &[usize], poses: &mut [Pose]) -> Result<Vec<Equations>> {
    let mut equations: Vec<Equations> = work.links.iter().map(|link| link.fit.equations).collect();
    for round in 0..JOINT.0 {
        work.sites.context.step("adjust", round, JOINT.0)?;
        let linearise = |(link, last): (&Link, &Equations)| {
            let [source, target] = work.site().pair(link.scans);
            let stage = fine_stage([source.scan, target.scan], source.voxel, work.site().options);
            let at = [(link.implied(poses), stage.scale_for(last.noise))];
            Ok(icp::linearise(
                work.site().context,
                [&source.scan.fine, &target.scan.fine],
                &stage.pairing,
                &at,
            )?[0])
        };
        equations = work.links.par_iter().zip(&equations).map(linearise).collect::<Result<_>>()?;
        if step(work, members, poses, &equations) < JOINT.1 {
            break;
        }
    }
    Ok(equations)
}

/// One Gauss-Newton step, with the first member held. Returns how far it moves the surfaces, over their noise.
fn step(work: &Work, members: &[usize], poses: &mut [Pose], equations: &[Equations]) -> f64 {
    let (size, mut weight) = (6 * members.len(), 0.0);
    let (mut matrix, mut gradient) = (DMatrix::zeros(size, size), DVector::zeros(size));
    for (link, own) in work.links.iter().zip(equations) {
        let starts = link.scans.map(|scan| 6 * members.binary_search(&scan).expect("links join members"));
        let (slopes, trust) = (
            [adjoint(&link.implied(poses)), -Matrix6::identity()],
            own.noise.max(1e-3 * work.site().sketches[0].voxel).powi(-2),
        );
        for (row, slope) in starts.into_iter().zip(slopes) {
            gradient.fixed_rows_mut::<6>(row).gemv_tr(trust, &slope, &own.gradient, 1.0);
            for (column, other) in starts.into_iter().zip(slopes) {
                matrix.fixed_view_mut::<6, 6>(row, column).gemm_tr(
                    trust,
                    &slope,
                    &(own.hessian * other),
                    1.0,
                );
            }
        }
        weight += own.weight;
    }
    for unknown in 0..size {
        matrix[(unknown, unknown)] *= 1.0 + DAMPING;
        if unknown < 6 || work.site().options.levelled && unknown % 6 < 2 || matrix[(unknown, unknown)] == 0.0
        {
            matrix.fill_row(unknown, 0.0);
            matrix.fill_column(unknown, 0.0);
            (matrix[(unknown, unknown)], gradient[unknown]) = (1.0, 0.0);
        }
    }
    let Some(steps) = matrix.cholesky().map(|factors| -factors.solve(&gradient)) else { return 0.0 };
    for (&member, start) in members.iter().zip((0..).step_by(6)) {
        poses[member] *=
            Pose::new(steps.fixed_rows::<3>(start + 3).into(), steps.fixed_rows::<3>(start).into());
    }
    (-steps.dot(&gradient) / weight).max(0.0).sqrt()
}

fn adjoint(pose: &Pose) -> Matrix6<f64> {
    let (turn, mut adjoint) = (pose.rotation.to_rotation_matrix().into_inner(), Matrix6::zeros());
    for (start, block) in
        [((0, 0), turn), ((3, 0), pose.translation.vector.cross_matrix() * turn), ((3, 3), turn)]
    {
        adjoint.fixed_view_mut::<3, 3>(start.0, start.1).copy_from(&block);
    }
    adjoint
}
