//! The swarms on a test function or any other, with a picture of their progress.

use std::path::Path;
use std::time::Duration;

use tiepoint_preview::{Chart, Series};

use super::outputs::image_output;
use super::run::{Report, Run, Verdict};
use crate::{Context, ContextOptions, Minimum, Objective, Result, SwarmOptions, TestProblem};

/// What one thread takes to move and evaluate one coordinate, and for one entry of a rotation.
const COORDINATE_NS: f64 = 15.0;
const ROTATION_ENTRY_NS: f64 = 1.0;

/// [Minimises](TestProblem::minimise) a test function. `plot` is an image of the least value against the evaluations.
pub fn swarm(
    context: &ContextOptions,
    problem: &TestProblem,
    plot: Option<&Path>,
    options: &SwarmOptions,
) -> Result<Report<Verdict<Minimum>>> {
    options.validate()?;
    problem.validate()?;
    let (per_step, dimensions) = ((options.swarms * options.particles) as f64, problem.dimensions as f64);
    let per_point =
        dimensions * (COORDINATE_NS + ROTATION_ENTRY_NS * dimensions * f64::from(problem.rotated));
    let work = Duration::from_nanos((per_point * per_step * options.steps as f64) as u64);
    fly(context, work, &problem.to_string(), plot, options, |context| {
        problem.minimise_with_kind(context, options)
    })
}

/// [Minimises](crate::minimise) any objective, with a `plot` as in [`swarm`].
pub fn minimise(
    context: &ContextOptions,
    objective: &Objective,
    bounds: &[[f64; 2]],
    plot: Option<&Path>,
    options: &SwarmOptions,
) -> Result<Report<Verdict<Minimum>>> {
    let work = if objective.cuda.is_some() { Duration::MAX } else { Duration::ZERO };
    fly(context, work, "The objective", plot, options, |context| {
        tiepoint_swarm::minimise_with_kind(context, objective, bounds, options)
    })
}

fn fly(
    context: &ContextOptions,
    work: Duration,
    name: &str,
    plot: Option<&Path>,
    options: &SwarmOptions,
    minimise: impl FnOnce(&Context) -> Result<Minimum>,
) -> Result<Report<Verdict<Minimum>>> {
    let plot = plot.map(|path| image_output(path, &[])).transpose()?;
    let (mut run, ()) = Run::during(context, Some(work), || Ok(()))?;
    let minimum = match minimise(&run.context) {
        Ok(found) => found,
        Err(error) => return run.refuse(error),
    };
    if let Some(plot) = &plot {
        let per_step = options.swarms as f64 * options.particles as f64;
        let points =
            minimum.history.iter().zip(1u32..).map(|(&value, step)| [f64::from(step) * per_step, value]);
        let chart = Chart {
            title: format!("{name}: {minimum}"),
            x_label: "Evaluations".into(),
            y_label: "Least value so far".into(),
            log_y: true,
            filled: false,
            series: vec![Series { name: String::new(), points: points.collect(), colour: None }],
        };
        run.write("plot", || Ok(tiepoint_io::write_image(plot, &tiepoint_preview::chart(&chart))?.0))?;
    }
    run.finish(Verdict::Trusted(minimum))
}

#[cfg(feature = "requests")]
pub(super) mod request {
    use std::sync::Arc;

    use crate::request::prelude::*;
    use crate::{Minimum, Objective, SwarmOptions, TestFunction, TestProblem, jobs};

    #[derive(Args, Deserialize)]
    pub struct Swarm {
        /// The function to minimise; the least value of each is 0
        #[arg(ignore_case = true, required = true)]
        function: Option<Function>,
        /// The name of a `GivenObjective` to minimise instead.
        #[arg(skip)]
        objective: Option<FilePath>,
        /// The number of coordinates
        #[arg(long, value_name = "N", default_value_t = usual_dimensions())]
        #[serde(default = "usual_dimensions")]
        dimensions: usize,
        /// Rotate the function about its minimum, so that its coordinates cannot be solved one by one
        #[arg(long)]
        rotated: bool,
        /// The bounds of every coordinate [default: the function's usual ones]
        #[arg(long, value_name = "LO,HI", value_parser = numbers::<2>, allow_hyphen_values = true)]
        bounds: Option<[f64; 2]>,
        /// How many swarms fly
        #[arg(long, value_name = "N", default_value_t = SwarmOptions::default().swarms)]
        swarms: usize,
        /// The particles in each
        #[arg(long, value_name = "N", default_value_t = SwarmOptions::default().particles)]
        particles: usize,
        /// How often each particle is evaluated
        #[arg(long, value_name = "N", default_value_t = SwarmOptions::default().steps)]
        steps: usize,
        /// The steps between two exchanges of the swarms' best points; 0 for none
        #[arg(long, value_name = "N", default_value_t = SwarmOptions::default().exchange_every)]
        exchange_every: usize,
        /// A swarm that has not gained for this many steps starts afresh; 0 for never
        #[arg(long, value_name = "N", default_value_t = SwarmOptions::default().patience)]
        patience: usize,
        /// Draw the least value against the evaluations to this image
        #[arg(long, value_name = "FILE")]
        plot: Option<FilePath>,
    }

    fn usual_dimensions() -> usize {
        TestProblem::default().dimensions
    }

    choice!(Function: TestFunction {
        Sphere => TestFunction::Sphere,
        Rosenbrock => TestFunction::Rosenbrock,
        Rastrigin => TestFunction::Rastrigin,
        Ackley => TestFunction::Ackley,
        Griewank => TestFunction::Griewank,
    });

    type Batch = dyn Fn(&[f64], &mut [f64]) -> Result<()> + Send + Sync;

    /// A caller's own function, as [`Objective::batch`], and the bounds of each of its coordinates.
    #[derive(Clone)]
    pub struct GivenObjective(pub Arc<Batch>, pub Vec<[f64; 2]>);

    #[derive(Serialize)]
    struct SwarmReport<'a> {
        value: f64,
        position: &'a [f64],
        evaluations: u64,
        restarts: usize,
        history: &'a [f64],
    }

    impl Swarm {
        pub fn run(&self, session: &Session) -> Result<Report<Reply>> {
            let (plot, mut options) = (self.plot.as_deref(), SwarmOptions::default());
            (options.swarms, options.particles, options.steps) = (self.swarms, self.particles, self.steps);
            (options.exchange_every, options.patience, options.seed) =
                (self.exchange_every, self.patience, session.seed);
            let given = session.optional(&self.objective);
            let (name, report) = match (given.as_ref().and_then(|given| given.data()), self.function) {
                (Some(GivenObjective(batch, bounds)), _) => {
                    let mut objective = Objective::default();
                    objective.batch = Some(&**batch);
                    (
                        "the objective".into(),
                        jobs::minimise(session.context, &objective, bounds, plot, &options)?,
                    )
                }
                (None, Some(function)) => {
                    let mut problem = TestProblem::default();
                    (problem.function, problem.rotated, problem.bounds) =
                        (function.into(), self.rotated, self.bounds);
                    problem.dimensions = self.dimensions;
                    (problem.to_string(), jobs::swarm(session.context, &problem, plot, &options)?)
                }
                (None, None) => return refuse_option("function: expected a function or the name of one"),
            };
            Ok(report.reply_if_trusted(|reply, minimum| {
                let reply = reply.line(format!("{name}: {minimum}")).wrote([&self.plot]);
                let Minimum { value, position, evaluations, restarts, history, .. } = minimum;
                reply
                    .report(SwarmReport {
                        value,
                        position: &position,
                        evaluations,
                        restarts,
                        history: &history,
                    })
                    .column("position", position)
                    .column("history", history)
            }))
        }
    }
}
