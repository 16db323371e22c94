//! Solving for all poses together: from the links' own poses, and then from their points.
//!
//! Each scan takes a small step ξ in its own frame. A link's pose T then takes the step Ad(T) ξ_source − ξ_target
//! in its target's frame, which is what ICP's equations are written for.

use nalgebra::{DMatrix, DVector, Matrix6, Vector6};
use rayon::prelude::*;
use tiepoint_core::Result;

use super::groups::{AGREE, Groups};
use super::{Link, SurveyLink, Work};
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

/// Adjusts the groups of `members`, which `work` has the links of. Returns each scan's pose in its group, and the links.
pub fn all(work: &mut Work, groups: &Groups, members: &[usize]) -> Result<(Vec<Pose>, Vec<SurveyLink>)> {
    let (mut poses, unknowns) = (groups.poses().to_vec(), unknowns(work, groups, members));
    let mut broken = graph(work, &unknowns, &mut poses);
    work.links.retain(|link| broken.iter().all(|other| other.scans != link.scans));
    work.link_neighbours(groups, members, &poses)?;
    broken.extend(graph(work, &unknowns, &mut poses));
    work.links.retain(|link| broken.iter().all(|other| other.fit.pose != link.fit.pose));
    let equations = together(work, &unknowns, &mut poses)?;

    let report = |link: &Link, used, residual, rmse| SurveyLink {
        scans: link.scans.map(|own| work.numbers[own]),
        used,
        residual,
        rmse,
        overlap: link.overlap,
    };
    let holding = work.links.iter().zip(equations).map(|(link, own)| {
        report(link, true, own.movement(&own.step(work.site().options.levelled)), own.rmse)
    });
    let thrown_out = broken
        .iter()
        .map(|link| report(link, false, gap(work, link, &poses) * work.voxel(), link.fit.equations.rmse));
    let mut links: Vec<SurveyLink> = holding.chain(thrown_out).collect();
    links.sort_by_key(|link| link.scans);
    Ok((poses, links))
}

/// The `members` whose poses are solved for. Fixed scans are held, and so is the first of a group that has none.
fn unknowns(work: &Work, groups: &Groups, members: &[usize]) -> Vec<usize> {
    let is_fixed = |own: usize| work.stations[own].is_fixed;
    let is_held =
        |own: usize| is_fixed(own) || groups.first(own) == own && !groups.members(own).any(is_fixed);
    members.iter().copied().filter(|&own| !is_held(own)).collect()
}

/// Spreads the links' disagreement over the `poses` of `unknowns`, and returns the links that break a loop.
pub fn graph(work: &Work, unknowns: &[usize], poses: &mut [Pose]) -> Vec<Link> {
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
        step(work, unknowns, poses, &equations);
    }
    work.links.iter().filter(|link| gap(work, link, poses) > BROKEN).cloned().collect()
}

fn gap(work: &Work, link: &Link, poses: &[Pose]) -> f64 {
    work.misfit(link, &link.implied(poses))
}

/// ICP of all links at once. Returns each link's equations at the end.
fn together(work: &Work, unknowns: &[usize], poses: &mut [Pose]) -> Result<Vec<Equations>> {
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
        if step(work, unknowns, poses, &equations) < JOINT.1 {
            break;
        }
    }
    Ok(equations)
}

/// One Gauss-Newton step, for the poses of `unknowns`. Returns how far it moves the surfaces, over their noise.
fn step(work: &Work, unknowns: &[usize], poses: &mut [Pose], equations: &[Equations]) -> f64 {
    if unknowns.is_empty() {
        return 0.0;
    }
    let (size, mut weight) = (6 * unknowns.len(), 0.0);
    let (mut matrix, mut gradient) = (DMatrix::zeros(size, size), DVector::zeros(size));
    for (link, own) in work.links.iter().zip(equations) {
        let starts = link.scans.map(|scan| unknowns.binary_search(&scan).ok().map(|place| 6 * place));
        let (slopes, trust) = (
            [adjoint(&link.implied(poses)), -Matrix6::identity()],
            own.noise.max(1e-3 * work.voxel()).powi(-2),
        );
        let ends = || starts.into_iter().zip(slopes).filter_map(|(start, slope)| Some((start?, slope)));
        for (row, slope) in ends() {
            gradient.fixed_rows_mut::<6>(row).gemv_tr(trust, &slope, &own.gradient, 1.0);
            for (column, other) in ends() {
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
        if work.site().options.levelled && unknown % 6 < 2 || matrix[(unknown, unknown)] == 0.0 {
            matrix.fill_row(unknown, 0.0);
            matrix.fill_column(unknown, 0.0);
            (matrix[(unknown, unknown)], gradient[unknown]) = (1.0, 0.0);
        }
    }
    let Some(steps) = matrix.cholesky().map(|factors| -factors.solve(&gradient)) else { return 0.0 };
    for (&scan, start) in unknowns.iter().zip((0..).step_by(6)) {
        poses[scan] *=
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
