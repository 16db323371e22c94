//! The swarms on a test function or any other, with a picture of their progress.

use std::path::Path;
use std::time::Duration;

use tiepoint_preview::{Chart, Series};

use super::outputs::image_output;
use super::run::{Report, Run, Verdict};
use crate::{Context, ContextOptions, Minimum, Objective, Result, SwarmOptions, TestProblem};

/// What one thread takes to move and evaluate one coordinate, and for one entry of a rotation.
const NANOSECONDS: [f64; 2] = [15.0, 1.0];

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
    let per_point = dimensions * (NANOSECONDS[0] + NANOSECONDS[1] * dimensions * f64::from(problem.rotated));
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
