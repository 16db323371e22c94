//! The one loop of non-linear least squares (Levenberg, 1944; Marquardt, 1963).
//!
//! Each iteration linearises the problem, and solves for a step. A step that raises the cost is tried again with more
//! damping, which shortens it and turns it towards the gradient. The loop sees only costs and the sizes of steps. So a
//! state may lie on any manifold, and the linear system may be dense, sparse, or on a GPU.

/// After a step is taken, the damping falls by this many places of [`Options::dampings`]. It rises by one at a time.
const DAMPING_RELIEF: usize = 2;

/// A sum of squared residuals, perhaps under a robust [`Loss`](crate::Loss).
pub trait Problem {
    /// The values of the unknowns.
    type State;
    /// The normal equations, such as a [`DenseSystem`](crate::DenseSystem) or a [`SparseSystem`](crate::SparseSystem).
    type System;
    /// [`Infallible`](std::convert::Infallible), unless it uses a device or can be cancelled.
    type Error;

    /// The cost and the normal equations at `state`. This is the place to choose correspondences and robust scales,
    /// which may follow a schedule by the `iteration`, counted from 0.
    fn linearize(
        &mut self,
        state: &Self::State,
        iteration: usize,
    ) -> Result<(f64, Self::System), Self::Error>;

    /// Solves `system` with `damping`, and moves `state` by the result; `None` if there is no usable step.
    fn step(
        &self,
        state: &Self::State,
        system: &Self::System,
        damping: f64,
    ) -> Result<Option<Step<Self::State>>, Self::Error>;

    /// The cost at `state`, with the correspondences and scales of the last linearisation.
    ///
    /// A problem whose residuals exist only where it was linearised, as in ICP, has none to give. All its steps are then
    /// taken, which is the method of Gauss and Newton.
    fn cost(&self, _state: &Self::State) -> Result<Option<f64>, Self::Error> {
        Ok(None)
    }
}

/// Where a step leads.
#[derive(Clone, Copy, Debug)]
pub struct Step<State> {
    /// The state after it.
    pub state: State,
    /// Its length, in the unit that the problem chooses for [`Options::step_tolerance`].
    pub size: f64,
}

/// How [`minimize`] damps its steps, and when it stops.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// The most linearisations.
    pub max_iterations: usize,
    /// The dampings to try, in rising order. The first step starts with the first.
    pub dampings: &'static [f64],
    /// It has converged when a step lowers the cost by less than this share.
    pub cost_tolerance: f64,
    /// It has converged when a step is shorter than this. That step is taken untested.
    pub step_tolerance: f64,
    /// A step may raise the cost by this share, for a problem whose Jacobian is approximate.
    pub max_cost_increase: f64,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            max_iterations: 50,
            dampings: &[1e-6, 1e-3, 1e-2, 1e-1, 1.0, 1e1, 1e2, 1e3, 1e4],
            cost_tolerance: 1e-6,
            step_tolerance: 0.0,
            max_cost_increase: 0.0,
        }
    }
}

/// Why [`minimize`] stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Termination {
    /// The cost fell by less than [`Options::cost_tolerance`].
    CostConverged,
    /// A step was shorter than [`Options::step_tolerance`].
    StepConverged,
    /// No damping gave a step that could be taken.
    NoStep,
    /// It reached [`Options::max_iterations`].
    IterationLimit,
}

/// The statistics of one run of [`minimize`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Summary {
    /// The linearisations.
    pub iterations: usize,
    /// The steps that raised the cost, or could not be solved for.
    pub rejected_steps: usize,
    /// The cost at the start; NaN if no iteration was allowed.
    pub initial_cost: f64,
    /// The cost at the end, or before the last step if that was taken untested.
    pub final_cost: f64,
    /// Why it stopped.
    pub termination: Termination,
}

/// Moves `state` towards the nearest minimum of `problem`.
pub fn minimize<P: Problem>(
    problem: &mut P,
    state: &mut P::State,
    options: &Options,
) -> Result<Summary, P::Error> {
    let mut summary = Summary {
        iterations: 0,
        rejected_steps: 0,
        initial_cost: f64::NAN,
        final_cost: f64::NAN,
        termination: Termination::IterationLimit,
    };
    let mut level = 0;
    for iteration in 0..options.max_iterations {
        let (cost, system) = problem.linearize(state, iteration)?;
        (summary.iterations, summary.final_cost) = (iteration + 1, cost);
        if iteration == 0 {
            summary.initial_cost = cost;
        }
        let new_cost = loop {
            let Some(&damping) = options.dampings.get(level) else {
                return Ok(Summary { termination: Termination::NoStep, ..summary });
            };
            if let Some(step) = problem.step(state, &system, damping)? {
                if step.size < options.step_tolerance {
                    *state = step.state;
                    return Ok(Summary { termination: Termination::StepConverged, ..summary });
                }
                let new_cost = problem.cost(&step.state)?;
                if new_cost.is_none_or(|new_cost| new_cost <= (1.0 + options.max_cost_increase) * cost) {
                    *state = step.state;
                    break new_cost;
                }
            }
            level += 1;
            summary.rejected_steps += 1;
        };
        level = level.saturating_sub(DAMPING_RELIEF);
        summary.final_cost = new_cost.unwrap_or(cost);
        if new_cost.is_some_and(|new_cost| new_cost >= (1.0 - options.cost_tolerance) * cost) {
            return Ok(Summary { termination: Termination::CostConverged, ..summary });
        }
    }
    Ok(summary)
}

#[cfg(test)]
mod tests {
    use nalgebra::{U2, Vector2};

    use super::*;
    use crate::DenseSystem;

    /// Rosenbrock's valley, whose lowest point is (1, 1). A third residual of 1 keeps the cost from zero.
    struct Valley {
        has_cost: bool,
        cancelled_at: Option<usize>,
    }

    const VALLEY: Valley = Valley { has_cost: true, cancelled_at: None };
    const START: Vector2<f64> = Vector2::new(-1.2, 1.0);

    fn residuals(at: &Vector2<f64>) -> Vector2<f64> {
        Vector2::new(10.0 * (at.y - at.x * at.x), 1.0 - at.x)
    }

    impl Problem for Valley {
        type State = Vector2<f64>;
        type System = DenseSystem<U2>;
        type Error = &'static str;

        fn linearize(
            &mut self,
            at: &Self::State,
            iteration: usize,
        ) -> Result<(f64, Self::System), Self::Error> {
            let (mut system, residuals) = (DenseSystem::zeros(U2), residuals(at));
            system.add(residuals.x, &Vector2::new(-20.0 * at.x, 10.0), 1.0);
            system.add(residuals.y, &Vector2::new(-1.0, 0.0), 1.0);
            if self.cancelled_at == Some(iteration) {
                Err("cancelled")
            } else {
                Ok((residuals.norm_squared() + 1.0, system))
            }
        }

        fn step(
            &self,
            at: &Self::State,
            system: &Self::System,
            damping: f64,
        ) -> Result<Option<Step<Self::State>>, Self::Error> {
            Ok(system.solve(damping).map(|step| Step { state: at + step, size: step.norm() }))
        }

        fn cost(&self, at: &Self::State) -> Result<Option<f64>, Self::Error> {
            Ok(self.has_cost.then(|| residuals(at).norm_squared() + 1.0))
        }
    }

    fn run(mut valley: Valley, mut at: Vector2<f64>, options: Options) -> (Vector2<f64>, Summary) {
        let summary = minimize(&mut valley, &mut at, &options).unwrap();
        (at, summary)
    }

    #[test]
    fn damping_follows_a_curved_valley_to_its_lowest_point() {
        let (end, summary) = run(VALLEY, START, Options::default());
        assert!(end.add_scalar(-1.0).norm() < 1e-5 && summary.rejected_steps > 0, "{end} {summary:?}");
        assert!((summary.initial_cost - 25.2).abs() < 1e-12 && (summary.final_cost - 1.0).abs() < 1e-10);
        assert_eq!(summary.termination, Termination::CostConverged);
    }

    #[test]
    fn without_a_cost_even_a_step_uphill_is_taken() {
        let options = Options { dampings: &[0.0], step_tolerance: 1e-9, ..Options::default() };
        let (end, summary) = run(Valley { has_cost: false, ..VALLEY }, START, options);
        assert!(end.add_scalar(-1.0).norm() < 1e-12);
        assert_eq!((summary.iterations, summary.termination), (3, Termination::StepConverged));

        let (end, summary) = run(VALLEY, START, options);
        assert_eq!((end, summary.rejected_steps, summary.termination), (START, 1, Termination::NoStep));
    }

    #[test]
    fn it_stops_at_the_limit_at_nan_and_at_an_error() {
        let (_, summary) = run(VALLEY, START, Options { max_iterations: 2, ..Options::default() });
        assert_eq!((summary.iterations, summary.termination), (2, Termination::IterationLimit));
        assert!(summary.final_cost < summary.initial_cost);
        assert_eq!(run(VALLEY, START * f64::NAN, Options::default()).1.termination, Termination::NoStep);
        let mut cancelled = Valley { cancelled_at: Some(1), ..VALLEY };
        assert_eq!(minimize(&mut cancelled, &mut { START }, &Options::default()), Err("cancelled"));
    }
}
