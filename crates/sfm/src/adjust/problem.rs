//! A bundle adjustment as [`minimize`](tiepoint_solve::minimize) sees it, whichever device holds the tie points.

use std::collections::BTreeMap;

use nalgebra::{DMatrix, DVector, MatrixXx6, Vector3};
use tiepoint_core::{Backend, Buffer, Context, Error, Result};
use tiepoint_scene::SparseModel;
use tiepoint_solve::Step;

use super::layout::Layout;
use super::points::{self, Point};
use super::reduced::{NODE, ReducedSystem};
use super::{
    Adjustment, Constraints, Orientation, ParameterPrior, Residual, Unknown, check_cancelled, cpu, cuda,
};

/// A squared residual is cut off here. That is also the cost of a point that the lens cannot show, so nothing is gained
/// by pushing one behind a camera.
pub const MAX_SQUARED_RESIDUAL: f64 = 1e10;
/// After a step of the orientation, a point takes at most so many of its own. `kernel.cu` mirrors this and the next.
pub const MAX_POINT_STEPS: usize = 3;
/// A shorter step of a point, in radians, leaves no error of second order that a pixel would show.
pub const LINEAR_POINT_STEP: f64 = 3e-3;
/// A step from conjugate gradients may miss about this share of the fall in cost.
const STEP_TOLERANCE: f64 = 1e-5;

/// What stays the same through an adjustment.
#[derive(Clone, Copy)]
pub struct Bundle<'a> {
    /// Only its tracks, and which camera each image has, stay valid.
    pub model: &'a SparseModel,
    pub layout: &'a Layout,
    pub adjustment: &'a Adjustment,
    pub typical_inverse_distance: f64,
}

/// Where the unknowns stand.
pub struct State {
    pub orientation: Orientation,
    pub points: Buffer<Point>,
    /// That of the tie points' observations alone.
    pub tie_cost: f64,
}

/// The work on the tie points, which a device does. No Jacobian is kept between calls.
pub trait TiePoints {
    fn cost(&self, orientation: &Orientation, points: &Buffer<Point>) -> Result<f64>;

    /// The normal equations of the observations, with the points damped and then eliminated.
    fn eliminate(&self, state: &State, damping: f64) -> Result<ReducedSystem>;

    /// The points that suit the orientation `stepped`, to which a step of that system has led.
    ///
    /// To first order this is back-substitution. Solving anew also follows a curved valley, such as that of the focal length
    /// and the depth of flat ground.
    fn stepped_points(&self, state: &State, damping: f64, stepped: &Orientation) -> Result<Buffer<Point>>;
}

pub struct Problem<'a> {
    context: &'a Context,
    bundle: Bundle<'a>,
    constraints: &'a dyn Constraints,
    tie_points: Box<dyn TiePoints + 'a>,
}

impl<'a> Problem<'a> {
    /// With the state that it starts from.
    pub fn new(
        context: &'a Context,
        model: &'a SparseModel,
        layout: &'a Layout,
        adjustment: &'a Adjustment,
        constraints: &'a dyn Constraints,
        extras: &[Vector3<f64>],
    ) -> Result<(Self, State)> {
        let points = points::anchored(model);
        let bundle = Bundle {
            model,
            layout,
            adjustment,
            typical_inverse_distance: points::typical_inverse_distance(&points),
        };
        let tie_points: Box<dyn TiePoints> = match context.backend() {
            Backend::Cpu(_) => Box::new(cpu::CpuTiePoints::new(context, bundle)),
            Backend::Cuda(gpu) => Box::new(cuda::CudaTiePoints::new(context, gpu, bundle)?),
        };
        let problem = Self { context, bundle, constraints, tie_points };
        let poses = model.images.iter().map(|image| image.camera_from_world).collect();
        let orientation = Orientation { poses, cameras: model.cameras.clone(), extras: extras.to_vec() };
        let state = problem.state(orientation, context.adopt(points)?)?;
        Ok((problem, state))
    }

    fn state(&self, orientation: Orientation, points: Buffer<Point>) -> Result<State> {
        Ok(State { tie_cost: self.tie_points.cost(&orientation, &points)?, orientation, points })
    }

    /// The damped normal equations of all observations, without the tie points' unknowns.
    pub fn reduced_system(&self, state: &State, damping: f64) -> Result<ReducedSystem> {
        check_cancelled(self.context)?;
        let mut system = self.tie_points.eliminate(state, damping)?;
        self.other_residuals(&state.orientation).for_each(|residual| self.add(&residual, &mut system));
        system.matrix.damp(damping);
        Ok(system)
    }

    fn total_cost(&self, state: &State) -> f64 {
        let cost = |Residual { values, loss, .. }| {
            let squared = values.norm_squared();
            loss.map_or(squared, |loss| loss.cost(squared))
        };
        state.tie_cost + self.other_residuals(&state.orientation).map(cost).sum::<f64>()
    }

    /// Those of the constraints and of the priors.
    fn other_residuals(&self, orientation: &Orientation) -> impl Iterator<Item = Residual> {
        let cameras = self.bundle.adjustment.cameras.iter().zip(&orientation.cameras).enumerate();
        let priors = cameras.flat_map(|(index, (free, camera))| {
            free.priors.iter().map(move |&ParameterPrior { parameter, mean, deviation }| {
                let mut jacobian = DMatrix::zeros(1, camera.parameters().len());
                jacobian[parameter] = deviation.recip();
                let values = DVector::from_element(1, (camera.parameters()[parameter] - mean) / deviation);
                Residual { values, jacobians: vec![(Unknown::Camera(index), jacobian)], loss: None }
            })
        });
        self.constraints.residuals(orientation).into_iter().chain(priors)
    }

    fn add(&self, Residual { values, jacobians, loss }: &Residual, system: &mut ReducedSystem) {
        let mut by_node = BTreeMap::new();
        for (unknown, jacobian) in jacobians {
            for (index, column) in
                self.bundle.layout.indices(*unknown).into_iter().zip(jacobian.column_iter())
            {
                let Some(index) = index else { continue };
                let own = by_node.entry(index / NODE).or_insert_with(|| MatrixXx6::zeros(values.len()));
                own.column_mut(index % NODE).axpy(1.0, &column, 1.0);
            }
        }
        let weight = loss.map_or(1.0, |loss| loss.weight(values.norm_squared()));
        for (&row, left) in &by_node {
            system.gradient[row] += left.tr_mul(values) * weight;
            for (&column, right) in by_node.range(..=row) {
                *system.matrix.block_mut(row, column) += left.tr_mul(right) * weight;
            }
        }
    }
}

impl tiepoint_solve::Problem for Problem<'_> {
    type State = State;
    /// The reduced system depends on the damping, so each step builds its own.
    type System = ();
    type Error = Error;

    fn linearize(&mut self, state: &State, _: usize) -> Result<(f64, ())> {
        Ok((self.total_cost(state), ()))
    }

    fn step(&self, state: &State, (): &(), damping: f64) -> Result<Option<Step<State>>> {
        let ReducedSystem { matrix, gradient } = self.reduced_system(state, damping)?;
        let descent = gradient.iter().map(|own| -own).collect();
        let solutions = matrix.solve(self.context, &state.orientation.poses, &[descent], STEP_TOLERANCE)?;
        let Some(steps) = solutions.and_then(|mut all| all.pop()) else {
            return Ok(None);
        };
        let stepped = self.bundle.layout.stepped(&state.orientation, &steps);
        let points = self.tie_points.stepped_points(state, damping, &stepped)?;
        // Only the cost says when to stop.
        let new = self.state(stepped, points)?;
        Ok(Some(Step { state: new, size: f64::INFINITY }))
    }

    fn cost(&self, state: &State) -> Result<Option<f64>> {
        Ok(Some(self.total_cost(state)))
    }
}
