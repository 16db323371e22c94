//! The swarms on a test function, with a picture of their progress.

use std::path::Path;
use std::time::Duration;

use tiepoint_preview::{Chart, Series};

use super::run::{Report, Run, Verdict, image_output};
use crate::{ContextOptions, Minimum, Result, SwarmOptions, TestProblem};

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
    let plot = plot.map(|path| image_output(path, &[])).transpose()?;
    let (per_step, dimensions) = ((options.swarms * options.particles) as f64, problem.dimensions as f64);
    let per_point = dimensions * (NANOSECONDS[0] + NANOSECONDS[1] * dimensions * f64::from(problem.rotated));
    let work = Duration::from_nanos((per_point * per_step * options.steps as f64) as u64);
    let (mut run, ()) = Run::during(context, Some(work), || Ok(()))?;
    let verdict = Verdict::of(problem.minimise(&run.context, options))?;
    if let (Some(plot), Verdict::Trusted(minimum)) = (&plot, &verdict) {
        let points =
            minimum.history.iter().zip(1u32..).map(|(&value, step)| [f64::from(step) * per_step, value]);
        let chart = Chart {
            title: format!("{problem}: {minimum}"),
            x_label: "Evaluations".into(),
            y_label: "Least value so far".into(),
            log_y: true,
            filled: false,
            series: vec![Series { name: String::new(), points: points.collect(), colour: None }],
        };
        run.write("plot", || Ok(tiepoint_io::write_image(plot, &tiepoint_preview::chart(&chart))?.0))?;
    }
    run.finish(verdict)
}
