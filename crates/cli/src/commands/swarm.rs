//! `tiepoint swarm`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use serde_json::json;
use tiepoint::jobs::{self, Verdict};
use tiepoint::{ContextOptions, Result, SwarmOptions, TestFunction, TestProblem};

use crate::answer::Answer;
use crate::shared::numbers;

#[derive(Args)]
pub struct Swarm {
    /// The function to minimise; the least value of each is 0
    #[arg(ignore_case = true)]
    function: Function,
    /// The number of coordinates
    #[arg(long, value_name = "N", default_value_t = TestProblem::default().dimensions)]
    dimensions: usize,
    /// Turn the function about its minimum, so that its coordinates cannot be solved one by one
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
    plot: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Function {
    Sphere,
    Rosenbrock,
    Rastrigin,
    Ackley,
    Griewank,
}

impl Swarm {
    pub fn run(&self, context: &ContextOptions, seed: u64) -> Result<Answer> {
        let (mut problem, mut options) = (TestProblem::default(), SwarmOptions::default());
        problem.function = match self.function {
            Function::Sphere => TestFunction::Sphere,
            Function::Rosenbrock => TestFunction::Rosenbrock,
            Function::Rastrigin => TestFunction::Rastrigin,
            Function::Ackley => TestFunction::Ackley,
            Function::Griewank => TestFunction::Griewank,
        };
        (problem.dimensions, problem.rotated, problem.bounds) = (self.dimensions, self.rotated, self.bounds);
        (options.swarms, options.particles, options.steps) = (self.swarms, self.particles, self.steps);
        (options.exchange_every, options.patience, options.seed) = (self.exchange_every, self.patience, seed);
        let report = jobs::swarm(context, &problem, self.plot.as_deref(), &options)?;
        let minimum = match &report.result {
            Verdict::Refused(reason) => return Ok(Answer::of(&report).refusal(reason)),
            Verdict::Trusted(minimum) => minimum,
        };
        let fields = json!({
            "value": minimum.value,
            "position": minimum.position,
            "evaluations": minimum.evaluations,
            "restarts": minimum.restarts,
            "history": minimum.history,
        });
        let line = format!("{problem}: {minimum}");
        Ok(Answer::of(&report).fields(fields).line(line).wrote(self.plot.as_deref()))
    }
}
