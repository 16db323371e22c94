//! A user's function, and the call that minimises it.

use std::fmt;

use rayon::prelude::*;
use tiepoint_core::cuda::{Gpu, Program, Text};
use tiepoint_core::{Backend, Context, Error, RefusalKind, Result};

use crate::SwarmOptions;
use crate::flight::{Flight, check_size, fly};

/// Small blocks spread a few hundred particles over many multiprocessors, and leave a function all registers.
const THREADS: usize = 32;

type Closure<'a> = &'a (dyn Fn(&[f64]) -> f64 + Sync);
type Batch<'a> = &'a (dyn Fn(&[f64], &mut [f64]) -> Result<()> + Sync);

/// The function to minimise, in a form for the CPU, for a GPU, or both. Where it is NaN is never the best.
#[derive(Clone, Copy, Default)]
#[non_exhaustive]
pub struct Objective<'a> {
    /// For the CPU. Many threads call it at once.
    pub closure: Option<Closure<'a>>,
    /// For the CPU, in place of `closure`: sets a value for each of all the points of a step, which follow each other.
    pub batch: Option<Batch<'a>>,
    /// For a GPU: CUDA C++ with no `#include`, which defines
    /// `__device__ double objective(const double* x, int dimensions, const double* data)`.
    ///
    /// Nothing checks its reads and writes. A stray one fails the call, and leaves the GPU unusable to the process.
    pub cuda: Option<&'a str>,
    /// What the CUDA function gets as `data`.
    pub data: &'a [f64],
}

impl<'a> Objective<'a> {
    /// For a context on the CPU.
    pub fn closure(function: Closure<'a>) -> Self {
        Self { closure: Some(function), ..Self::default() }
    }

    /// For a context on a GPU.
    pub fn cuda(source: &'a str, data: &'a [f64]) -> Self {
        Self { cuda: Some(source), data, ..Self::default() }
    }
}

/// The best point that the swarms saw. Nothing proves that there is no better one.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Minimum {
    /// Its coordinates, within the bounds.
    pub position: Vec<f64>,
    /// The objective there.
    pub value: f64,
    /// The least value after each step; infinite until there is one.
    pub history: Vec<f64>,
    /// How often the objective was evaluated.
    pub evaluations: u64,
    /// How often a swarm stagnated and started afresh.
    pub restarts: usize,
}

/// One line for a person: the value, and what it took.
impl fmt::Display for Minimum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { value, evaluations, restarts, .. } = self;
        let value =
            if (0.1..1e6).contains(&value.abs()) { format!("{value:.3}") } else { format!("{value:.3e}") };
        write!(f, "{value} after {evaluations} evaluations and {restarts} restarts")
    }
}

/// Seeks the least value of `objective` within `bounds`, a `[low, high]` for each coordinate.
///
/// All of it runs on the context's device: an objective with no form for that device is an error. One that is
/// NaN or infinite wherever it was tried gives [`Error::NoReliableResult`].
///
/// ```
/// # use tiepoint_core::{Context, Device};
/// # use tiepoint_swarm::{Objective, SwarmOptions, minimise};
/// let bowl = |x: &[f64]| (x[0] - 3.0).powi(2) + x[1].abs();
/// let (context, bounds) = (Context::on(Device::Cpu)?, [[-10.0, 10.0]; 2]);
/// let found = minimise(&context, &Objective::closure(&bowl), &bounds, &SwarmOptions::default())?;
/// assert!((found.position[0] - 3.0).abs() < 1e-6);
/// # Ok::<(), tiepoint_core::Error>(())
/// ```
pub fn minimise(
    context: &Context,
    objective: &Objective,
    bounds: &[[f64; 2]],
    options: &SwarmOptions,
) -> Result<Minimum> {
    minimise_with_kind(context, objective, bounds, options).map_err(Error::without_kind)
}

/// As [`minimise`], with the kind of a refusal.
pub fn minimise_with_kind(
    context: &Context,
    objective: &Objective,
    bounds: &[[f64; 2]],
    options: &SwarmOptions,
) -> Result<Minimum> {
    options.validate()?;
    check_size(context, bounds.len(), options)?;
    let bounds = bounds.repeat(options.swarms);
    let Flight { records, history, restarts } = match context.backend() {
        Backend::Cpu(_) => on_cpu(context, objective, &bounds, options),
        Backend::Cuda(gpu) => on_gpu(context, gpu, objective, &bounds, options),
    }?;
    let evaluations = (options.swarms * options.particles) as u64 * options.steps as u64;
    let seen = records.into_iter().filter(|record| record.value < f64::INFINITY);
    let best = seen.min_by(|a, b| a.value.total_cmp(&b.value)).ok_or_else(|| {
        RefusalKind::Degenerate.error(format!(
            "the objective was NaN or infinite at all {evaluations} points tried; check it and its bounds"
        ))
    })?;
    Ok(Minimum { position: best.position, value: best.value, history, evaluations, restarts })
}

fn on_cpu(
    context: &Context,
    objective: &Objective,
    bounds: &[[f64; 2]],
    options: &SwarmOptions,
) -> Result<Flight> {
    if let Some(batch) = objective.batch {
        return context.stage("swarm", || {
            fly(context, bounds, options, |points, values| batch(points.host(), values.host_mut()))
        });
    }
    let function = objective.closure.ok_or_else(|| {
        Error::InvalidInput(
            "the objective has no closure, and CUDA source cannot run on the CPU; give one, or open a GPU"
                .into(),
        )
    })?;
    context.stage("swarm", || {
        fly(context, bounds, options, |points, values| {
            let points = points.host().par_chunks(bounds.len() / options.swarms);
            values.host_mut().par_iter_mut().zip(points).for_each(|(value, point)| *value = function(point));
            Ok(())
        })
    })
}

fn on_gpu(
    context: &Context,
    gpu: &Gpu,
    objective: &Objective,
    bounds: &[[f64; 2]],
    options: &SwarmOptions,
) -> Result<Flight> {
    let source = objective.cuda.ok_or_else(|| {
        Error::InvalidInput(
            "the objective has no CUDA source, and a closure cannot run on a GPU; give one, or open the CPU"
                .into(),
        )
    })?;
    let program =
        context.stage("open", || with_text(source, |text| Program::load(gpu, text, c"tiepoint_evaluate")))?;
    let (count, dimensions) = (options.swarms * options.particles, bounds.len() / options.swarms);
    context.stage("swarm", || {
        let data = gpu.upload(objective.data)?;
        fly(context, bounds, options, |points, values| {
            // SAFETY: the arguments are those of the kernel, and the buffers hold `count` points and values. The
            // user's function is given addresses on the GPU only.
            unsafe {
                program.launch(
                    count.div_ceil(THREADS),
                    THREADS,
                    &[
                        &points.pointer(),
                        &(count as i32),
                        &(dimensions as i32),
                        &data.pointer(),
                        &values.pointer(),
                    ],
                )
            }
        })
    })
}

/// The user's source is a header, so that the compiler's messages count its own lines.
pub(crate) fn with_text<T>(source: &str, work: impl FnOnce(Text) -> T) -> T {
    work(Text {
        name: "swarm-objective",
        source: include_str!("kernel.cu"),
        headers: &[("objective.cu", source)],
    })
}
