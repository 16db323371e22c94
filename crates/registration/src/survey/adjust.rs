//! Solving for all poses together: from the links' own poses, and then from their points.
//!
//! Each scan takes a small step ξ in its own frame. A link's pose T then takes the step Ad(T) ξ_source − ξ_target
//! in its target's frame, which is what ICP's equations are written for.

use nalgebra::Matrix6;
use rayon::prelude::*;
use tiepoint_core::{Error, Result};
use tiepoint_geometry::rigid::{adjoint, from_step, to_step};
use tiepoint_solve::{Loss, Options, Problem, SparseSystem, Step, minimize};

use super::groups::{AGREE, Groups};
use super::{Link, SurveyLink, Work};
use crate::icp::{self, Equations, TILTS};
use crate::refine::fine_stage;
use crate::rigid::Pose;

/// The robust scales of the graph's steps, in voxels.
const SCALES: [f64; 6] = [AGREE, AGREE, 2.0, 1.0, 0.5, 0.5];
/// A link that is left this many voxels off breaks a loop.
const BROKEN: f64 = 2.0;
/// The most steps of the joint refinement.
const MAX_JOINT_STEPS: usize = 8;
/// It ends when the surfaces move by this share of their noise.
const JOINT_TOLERANCE: f64 = 0.02;
/// No link is taken to have less noise than this many voxels.
const MIN_NOISE: f64 = 1e-3;
const DAMPING: f64 = 1e-9;

/// Adjusts the groups of `members`, which `work` has the links of. Returns each scan's pose in its group, and the links.
pub fn all(work: &mut Work, groups: &Groups, members: &[usize]) -> Result<(Vec<Pose>, Vec<SurveyLink>)> {
    let (mut poses, unknowns) = (groups.poses().to_vec(), unknowns(work, groups, members));
    let mut broken = graph(work, &unknowns, &mut poses)?;
    work.links.retain(|link| broken.iter().all(|other| other.scans != link.scans));
    work.link_neighbours(groups, members, &poses)?;
    broken.extend(graph(work, &unknowns, &mut poses)?);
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
pub fn graph(work: &Work, unknowns: &[usize], poses: &mut Vec<Pose>) -> Result<Vec<Link>> {
    let options = Options { max_iterations: SCALES.len(), dampings: &[DAMPING], ..Options::default() };
    minimize(&mut PoseGraph::new(work, unknowns, Residuals::Poses), poses, &options)?;
    Ok(work.links.iter().filter(|link| gap(work, link, poses) > BROKEN).cloned().collect())
}

fn gap(work: &Work, link: &Link, poses: &[Pose]) -> f64 {
    work.misfit(link, &link.implied(poses))
}

/// ICP of all links at once. Returns each link's equations at the end.
fn together(work: &Work, unknowns: &[usize], poses: &mut Vec<Pose>) -> Result<Vec<Equations>> {
    let options = Options {
        max_iterations: MAX_JOINT_STEPS,
        dampings: &[DAMPING],
        step_tolerance: JOINT_TOLERANCE,
        ..Options::default()
    };
    let mut problem = PoseGraph::new(work, unknowns, Residuals::Points);
    minimize(&mut problem, poses, &options)?;
    Ok(problem.equations)
}

/// What a link's equations are made from.
enum Residuals {
    /// The difference from its own pose.
    Poses,
    /// The gaps between its points, which are paired anew.
    Points,
}

/// Its nodes are the scans of `unknowns`, in that order.
struct PoseGraph<'a> {
    work: &'a Work<'a>,
    unknowns: &'a [usize],
    residuals: Residuals,
    /// Each link's, at the last linearisation.
    equations: Vec<Equations>,
}

impl<'a> PoseGraph<'a> {
    fn new(work: &'a Work<'a>, unknowns: &'a [usize], residuals: Residuals) -> Self {
        Self {
            work,
            unknowns,
            residuals,
            equations: work.links.iter().map(|link| link.fit.equations).collect(),
        }
    }

    /// A link's cost and equations, at a robust `scale` in voxels.
    fn of_pose(&self, link: &Link, poses: &[Pose], scale: f64) -> (f64, Equations) {
        let (residual, own) = (to_step(&(link.implied(poses) * link.fit.pose.inverse())), link.fit.equations);
        let hessian = own.hessian * Loss::GemanMcClure(scale).weight(gap(self.work, link, poses).powi(2));
        let gradient = hessian * residual;
        (residual.dot(&gradient), Equations { hessian, gradient, ..own })
    }

    /// The same, at a robust scale that follows the `noise`.
    fn of_points(&self, link: &Link, poses: &[Pose], noise: f64) -> Result<(f64, Equations)> {
        let site = self.work.site();
        let [source, target] = site.pair(link.scans);
        let stage = fine_stage([source.scan, target.scan], source.voxel, site.options);
        let at = [(link.implied(poses), stage.scale_for(noise))];
        let own =
            icp::linearise(site.context, [&source.scan.fine, &target.scan.fine], &stage.pairing, &at)?[0];
        Ok((own.weight * own.noise.powi(2), own))
    }

    /// Of a link's step by those of its scans, for each that is not held.
    fn jacobians(&self, link: &Link, poses: &[Pose]) -> impl Iterator<Item = (usize, Matrix6<f64>)> + Clone {
        let mut jacobians = [adjoint(&link.implied(poses)), -Matrix6::identity()];
        if self.work.site().options.levelled {
            for jacobian in &mut jacobians {
                TILTS.into_iter().for_each(|tilt| jacobian.fill_column(tilt, 0.0));
            }
        }
        let nodes = link.scans.map(|scan| self.unknowns.binary_search(&scan).ok());
        nodes.into_iter().zip(jacobians).filter_map(|(node, jacobian)| Some((node?, jacobian)))
    }
}

impl Problem for PoseGraph<'_> {
    type State = Vec<Pose>;
    type System = SparseSystem<6>;
    type Error = Error;

    fn linearize(&mut self, poses: &Vec<Pose>, iteration: usize) -> Result<(f64, Self::System)> {
        let links = &self.work.links;
        let found: Vec<(f64, Equations)> = match self.residuals {
            Residuals::Poses => {
                links.iter().map(|link| self.of_pose(link, poses, SCALES[iteration])).collect()
            }
            Residuals::Points => {
                self.work.sites.context.step("adjust", iteration, MAX_JOINT_STEPS)?;
                let with_last = links.par_iter().zip(&self.equations);
                with_last
                    .map(|(link, last)| self.of_points(link, poses, last.noise))
                    .collect::<Result<_>>()?
            }
        };
        let (mut total_cost, mut system) = (0.0, SparseSystem::zeros(self.unknowns.len()));
        for (link, (cost, own)) in links.iter().zip(&found) {
            let weight = own.noise.max(MIN_NOISE * self.work.voxel()).powi(-2);
            system.add(self.jacobians(link, poses), &(own.hessian * weight), &(own.gradient * weight));
            total_cost += cost * weight;
        }
        self.equations = found.into_iter().map(|(_, own)| own).collect();
        Ok((total_cost, system))
    }

    /// Its size is how far it moves the surfaces, over their noise.
    fn step(
        &self,
        poses: &Vec<Pose>,
        system: &Self::System,
        damping: f64,
    ) -> Result<Option<Step<Vec<Pose>>>> {
        Ok(system.solve(damping).map(|steps| {
            let mut state = poses.clone();
            self.unknowns.iter().zip(&steps).for_each(|(&scan, step)| state[scan] *= from_step(step));
            let weight: f64 = self.equations.iter().map(|own| own.weight).sum();
            Step { state, size: (system.expected_decrease(&steps) / weight).max(0.0).sqrt() }
        }))
    }
}
