//! Moves a block as a whole: the seven parameters of its datum, a [loose focal length](super::focal), and the GNSS shifts.
//!
//! Tie points do not see these motions, and few constraints do, so a bundle adjustment creeps along them. Here they are
//! solved exactly, at next to no cost.

use nalgebra::{DMatrix, Dyn, Matrix3, SMatrix, Translation3, Vector3};
use tiepoint_geometry::Similarity;
use tiepoint_geometry::rigid::{Pose, adjoint, from_step};
use tiepoint_geometry::shape::{Spread, median};
use tiepoint_scene::SparseModel;
use tiepoint_solve::DenseSystem;

use super::focal::refocus;
use super::measurement::{Measurement, Node, dynamic};
use super::network::{Constraint, Factors, Kind, Network, Sums};
use super::upright::mean_view;
use crate::adjust::{Orientation, Unknown};

/// A rigid step comes first, and then the logarithms of the scale and of the stretch along the view.
const SCALE: usize = 6;
const STRETCH: usize = 7;
const PARAMETERS: usize = 8;
const MAX_STEPS: usize = 10;
/// A step that lowers the cost by less than this is the last.
const MIN_GAIN: f64 = 1e-4;
/// It keeps a motion that nothing determines from making the equations singular.
const DAMPING: f64 = 1e-12;
/// A fix is a blunder beyond this many standard deviations, and is taken back within the smaller number.
const FIX_LIMITS: std::ops::Range<f64> = 5.0..6.0;
/// A block can follow all but one of fewer RTK fixes than this, so that the last one takes the whole misfit. That one
/// is then a blunder only beyond so many metres.
const MIN_TELLING_FIXES: usize = 8;
const MIN_GROSS_MISS: f64 = 1.0;
/// A control point or a bar is a suspect beyond this many times the median miss.
const SUSPECT_MEDIANS: f64 = 10.0;
/// So many control heights show their own accuracy, since three more than a plane needs are left to tell it.
const MIN_TELLING_HEIGHTS: usize = 6;
/// The median length of a residual of two values, and of one, in standard deviations.
const MEDIAN_LENGTHS: [f64; 2] = [1.177, 0.674];

impl Network {
    /// Moves the model and the points among the extras.
    pub fn transform(&mut self, model: &mut SparseModel, new_from_old: &Similarity) {
        model.transform(new_from_old);
        for point in &mut self.extras[self.shifts..] {
            *point = new_from_old.apply(point);
        }
    }

    /// Moves the block to where it fits the constraints best. If it `may_refocus`, it must be adjusted afterwards.
    pub fn fit_datum(&mut self, model: &mut SparseModel, may_refocus: bool) {
        for _ in 0..MAX_STEPS {
            let system = self.normal_equations(model, &self.orientation(model), may_refocus);
            let Some(step) = system.solve(DAMPING) else { return };
            if step[STRETCH] != 0.0 {
                refocus(model, &mut self.extras[self.shifts..], step[STRETCH].exp());
            }
            self.transform(
                model,
                &Similarity { pose: from_step(&step.fixed_rows::<6>(0).into()), scale: step[SCALE].exp() },
            );
            for (index, shift) in self.extras[..self.shifts].iter_mut().enumerate() {
                *shift += step.fixed_rows::<3>(PARAMETERS + 3 * index);
            }
            if -step.dot(&system.gradient) < MIN_GAIN {
                return;
            }
        }
    }

    /// How uncertain the block's rotation is about each axis, in radians. Noise makes the observed positions of a line
    /// seem wide, and a bend does so to the block's own, so the narrower of the two counts.
    pub fn rotation_spread(&self, model: &SparseModel) -> Option<Spread> {
        let (own, mut observed) = (self.orientation(model), self.orientation(model));
        for constraint in self.constraints.iter().filter(|own| own.used && own.kind != Kind::Assumed) {
            let miss = constraint.miss(&own);
            match constraint.measurement {
                Measurement::Position { node: Node::Centre(image), .. } => {
                    observed.poses[image] *= Translation3::from(miss)
                }
                Measurement::Position { node: Node::Extra(point), .. } => observed.extras[point] -= miss,
                _ => {}
            }
        }
        let network = self.with_own_height_accuracy(&own);
        let spread = |orientation| {
            Some(Spread::of_covariance(
                network.datum_covariance(model, orientation)?.fixed_view::<3, 3>(0, 0).into(),
            ))
        };
        Some(std::cmp::max_by(spread(&own)?, spread(&observed)?, |a, b| a.radius().total_cmp(&b.radius())))
    }

    /// With the control's heights weighed by their own residuals, if they are enough for that. A block's tilt rests on
    /// them, and they may be far better or worse than the other coordinates.
    fn with_own_height_accuracy(&self, orientation: &Orientation) -> Self {
        let has_height =
            |own: &Constraint| own.kind == Kind::Control && own.used && own.deviations.z.is_finite();
        let heights = self.constraints.iter().filter(|own| has_height(own));
        let (count, mut network) = (heights.clone().count(), self.clone());
        if count >= MIN_TELLING_HEIGHTS {
            let squares: f64 = heights.map(|own| (own.miss(orientation).z / own.deviations.z).powi(2)).sum();
            let factor = (squares / (count - 3) as f64).sqrt().max(1.0) / self.factors.of(Kind::Control, 2);
            network
                .constraints
                .iter_mut()
                .filter(|own| has_height(own))
                .for_each(|own| own.deviations.z *= factor);
        }
        network
    }

    /// The standard deviation of a loose focal length, as a share of it.
    pub fn focal_deviation(&self, model: &SparseModel) -> Option<f64> {
        self.loose_focal?;
        Some(self.datum_covariance(model, &self.orientation(model))?[(STRETCH, STRETCH)].sqrt())
    }

    fn datum_covariance(&self, model: &SparseModel, orientation: &Orientation) -> Option<DMatrix<f64>> {
        let mut system = self.normal_equations(model, orientation, true);
        // No rotation is uncertain by much more than a radian.
        (0..3).for_each(|axis| _ = system.add_prior(axis, 0.0, 1.0));
        Some(system.hessian.cholesky()?.inverse())
    }

    fn normal_equations(
        &self,
        model: &SparseModel,
        orientation: &Orientation,
        may_refocus: bool,
    ) -> DenseSystem<Dyn> {
        let mut system = DenseSystem::zeros(Dyn(PARAMETERS + 3 * self.shifts));
        let view = mean_view(model).try_normalize(0.0).unwrap_or_default();
        let moves = self
            .constraints
            .iter()
            .filter(|own| own.used && !matches!(own.measurement, Measurement::Pixel { .. }));
        for residual in moves.map(|constraint| self.weighted(constraint, orientation)) {
            let weight = residual.loss.map_or(1.0, |loss| loss.weight(residual.values.norm_squared()));
            // Each part is a first column, and the Jacobian by the parameters from there on.
            let part = |(unknown, jacobian): &(Unknown, DMatrix<f64>)| match *unknown {
                Unknown::Camera(_) => None,
                Unknown::Extra(shift) if shift < self.shifts => {
                    Some((PARAMETERS + 3 * shift, jacobian.clone()))
                }
                Unknown::Extra(point) => {
                    Some((0, jacobian * point_by_datum(&orientation.extras[point], &view)))
                }
                Unknown::Pose(image) => Some((0, jacobian * pose_by_datum(&orientation.poses[image], &view))),
            };
            let parts: Vec<_> = residual.jacobians.iter().filter_map(part).collect();
            for (row, left) in &parts {
                system.gradient.rows_mut(*row, left.ncols()).gemv_tr(weight, left, &residual.values, 1.0);
                for (column, right) in &parts {
                    system
                        .hessian
                        .view_mut((*row, *column), (left.ncols(), right.ncols()))
                        .gemm_tr(weight, left, right, 1.0);
                }
            }
        }
        match self.loose_focal.filter(|_| may_refocus) {
            Some(loose) => {
                system.add_prior(STRETCH, loose.focal(model).ln() - loose.logarithm, loose.deviation);
            }
            None => system.hold(STRETCH),
        }
        system
    }

    /// Leaves out the fixes that miss by far more than the others, and takes back those that no longer do. Returns
    /// whether anything changed.
    pub fn screen_fixes(&mut self, model: &SparseModel) -> bool {
        let (orientation, mut has_changed) = (self.orientation(model), false);
        for kind in [Kind::Gps, Kind::Rtk] {
            let misses = self.of_kind(kind).map(|fix| fix.miss(&orientation).component_div(&fix.deviations));
            let lengths: Vec<[f64; 2]> = misses.map(|miss| [miss.xy().norm(), miss.z.abs()]).collect();
            let factors = [0, 1].map(|part| {
                let typical =
                    median(lengths.iter().map(|own| own[part])).unwrap_or(0.0) / MEDIAN_LENGTHS[part];
                typical.max(self.factors.of(kind, 2 * part))
            });
            let are_few = kind == Kind::Rtk && lengths.len() < MIN_TELLING_FIXES;
            for (fix, [across, up]) in self.constraints.iter_mut().filter(|own| own.kind == kind).zip(lengths)
            {
                let limit = if fix.used { FIX_LIMITS.end } else { FIX_LIMITS.start };
                let used = (across / factors[0]).max(up / factors[1]) < limit
                    || are_few && fix.miss(&orientation).norm() < MIN_GROSS_MISS;
                has_changed |= std::mem::replace(&mut fix.used, used) != used;
            }
        }
        has_changed
    }

    /// Leaves out what misses grossly, and weighs the rest by how well it fits the block as it is. These weights are
    /// too low rather than too high, since the block's own errors count against the measurements.
    pub fn weigh_roughly(&mut self, model: &SparseModel) {
        self.screen_fixes(model);
        let orientation = self.orientation(model);
        for kind in [Kind::Control, Kind::Bar] {
            let misses =
                self.of_kind(kind).map(|own| own.miss(&orientation).component_div(&own.deviations).norm());
            let misses: Vec<f64> = misses.collect();
            let limit = SUSPECT_MEDIANS * median(misses.iter().copied()).unwrap_or(0.0).max(1.0);
            let constraints = self.constraints.iter_mut().filter(|own| own.kind == kind);
            constraints.zip(misses).for_each(|(constraint, miss)| constraint.used = miss < limit);
        }
        let mut sums = Sums::default();
        for constraint in &self.constraints {
            let miss = constraint.miss(&orientation);
            (0..3).for_each(|axis| sums.add(constraint, axis, miss[axis], 1.0));
        }
        self.factors = Factors::estimate(&sums);
    }
}

fn point_by_datum(point: &Vector3<f64>, view: &Vector3<f64>) -> DMatrix<f64> {
    let (by_rotation, by_translation, by_stretch) =
        (-point.cross_matrix(), Matrix3::identity(), view * view.dot(point));
    DMatrix::from_iterator(
        3,
        PARAMETERS,
        by_rotation.iter().chain(&by_translation).chain(point).chain(&by_stretch).copied(),
    )
}

/// It leaves out the small tilt that a stretch brings.
fn pose_by_datum(pose: &Pose, view: &Vector3<f64>) -> DMatrix<f64> {
    let (mut jacobian, view) = (SMatrix::<f64, 6, PARAMETERS>::zeros(), pose.rotation * view);
    jacobian.fixed_columns_mut::<6>(0).copy_from(&-adjoint(pose));
    jacobian.fixed_view_mut::<3, 1>(3, SCALE).copy_from(&pose.translation.vector);
    jacobian.fixed_view_mut::<3, 1>(3, STRETCH).copy_from(&(view * view.dot(&pose.translation.vector)));
    dynamic(jacobian)
}
