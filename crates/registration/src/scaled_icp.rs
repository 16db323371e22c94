//! Point-to-plane ICP with a scale about the source's centre.

use nalgebra::{SVector, U7};
use tiepoint_cloud::index::{Motion, NONE};
use tiepoint_core::{Error, Result};
use tiepoint_geometry::{Similarity, rigid};
use tiepoint_solve::{DenseSystem, Loss, Options, Problem, Step, Termination, minimize};

use crate::candidate::Candidate;
use crate::search::Search;

/// Scales nearer to 1 than this are those of map projections and instruments, and move no pose far.
const MIN_SCALE_ERROR: f64 = 0.003;
/// The first step from a pose that fits goes at least this share of the way to the true scale.
const FIRST_STEP_SHARE: f64 = 0.3;
/// The scale is sought up to this factor.
pub const MAX_SCALE: f64 = 1.3;
/// The robust scale of the gaps in each step, in voxels: from a pose that fits, and from one that does not.
const FROM_A_FIT: [f32; 10] = [0.3, 0.5, 0.5, 0.5, 0.3, 0.3, 0.3, 0.2, 0.2, 0.1];
const FROM_A_MISFIT: [f32; 16] =
    [3.0, 3.0, 3.0, 2.0, 2.0, 2.0, 1.5, 1.5, 1.0, 1.0, 0.7, 0.7, 0.5, 0.3, 0.3, 0.2];
/// The least cosine between the normals of a correspondence.
const MIN_COSINE: f32 = 0.8;
/// Three planes through a point fit at any scale.
const DAMPING: f64 = 1e-4;

/// The transform near `start`; `None` unless its scale differs from 1 by a likely amount.
pub fn run(search: &Search, start: &Candidate) -> Result<Option<Similarity>> {
    let fits = start.flaw.is_none();
    let schedule = if fits { &FROM_A_FIT[..] } else { &FROM_A_MISFIT[..] };
    let mut problem = ScaledIcp { search, schedule, may_be_rigid: fits };
    let mut found = Similarity { pose: start.pose, scale: 1.0 };
    let options = Options { max_iterations: schedule.len(), dampings: &[DAMPING], ..Options::default() };
    let has_given_up = minimize(&mut problem, &mut found, &options)?.termination == Termination::NoStep;
    Ok((!has_given_up && found.scale.ln().abs() > MIN_SCALE_ERROR).then_some(found))
}

/// Its unknowns are a rigid step and the scale's logarithm.
struct ScaledIcp<'a> {
    search: &'a Search<'a>,
    schedule: &'a [f32],
    /// Whether this is the first step from a pose that fits.
    may_be_rigid: bool,
}

impl Problem for ScaledIcp<'_> {
    type State = Similarity;
    type System = DenseSystem<U7>;
    type Error = Error;

    fn linearize(&mut self, at: &Similarity, iteration: usize) -> Result<(f64, Self::System)> {
        self.may_be_rigid &= iteration == 0;
        let [source, target] = self.search.coarse_scans;
        let (surface, voxel) = (&target.scan.fine, source.voxel as f32);
        let (Motion { rotation, translation }, width) = (at.pose.into(), self.schedule[iteration] * voxel);
        let motion = Motion { rotation: rotation * at.scale as f32, translation };
        let nearest = surface.index.nearest(
            self.search.context,
            &source.samples.index,
            &[motion],
            voxel + 2.0 * width,
        )?;
        let (loss, mut cost, mut system) = (Loss::GemanMcClure(width.into()), 0.0, DenseSystem::zeros(U7));
        let samples = source.samples.points.iter().zip(source.samples.host_normals()).zip(nearest);
        for ((point, own), partner) in samples.filter(|(_, partner)| *partner != NONE) {
            let (arm, normal) =
                (motion.rotation * point.at, surface.host_normals()[partner as usize].direction);
            let offset = arm + translation - surface.points[partner as usize].at;
            let gap = offset.dot(&normal);
            if (rotation * own.direction).dot(&normal).abs() > MIN_COSINE
                && offset.norm_squared() - gap * gap < (0.5 * voxel + width).powi(2)
            {
                let (moment, gap) = ((arm + translation).cross(&normal), f64::from(gap));
                let jacobian = [moment.x, moment.y, moment.z, normal.x, normal.y, normal.z, arm.dot(&normal)];
                system.add(gap, &SVector::from(jacobian.map(f64::from)), loss.weight(gap * gap));
                cost += loss.cost(gap * gap);
            }
        }
        Ok((cost, system))
    }

    /// There is none if the scale stays at 1, or leaves its range.
    fn step(&self, at: &Similarity, system: &Self::System, damping: f64) -> Result<Option<Step<Similarity>>> {
        let step = system.solve(damping).unwrap_or_default();
        let (pose, size) = (rigid::stepped(&at.pose, &step.fixed_rows::<6>(0).into()), step[6].abs());
        let state = Similarity { pose, scale: at.scale * step[6].exp() };
        let is_rigid = self.may_be_rigid && size < FIRST_STEP_SHARE * MIN_SCALE_ERROR;
        Ok((!is_rigid && state.scale.ln().abs() <= MAX_SCALE.ln()).then_some(Step { state, size }))
    }
}
