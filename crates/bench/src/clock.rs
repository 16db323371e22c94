//! Warm, median timings.

use std::time::{Duration, Instant};

use tiepoint::{Context, Result};
use tiepoint_core::Backend;

/// Runs go on for this long, within the limits of their number.
const PATIENCE: Duration = Duration::from_millis(700);
const FEWEST_RUNS: usize = 3;
const MOST_RUNS: usize = 41;
/// Below this a host clock would mostly see the wait, so a GPU times `LAUNCHES` in a row itself.
const SHORT_MS: f64 = 1.0;
const LAUNCHES: u32 = 40;

/// The median time of `work` in milliseconds, waiting for the device after each run.
pub fn wall<T>(context: &Context, mut work: impl FnMut() -> Result<T>) -> Result<f64> {
    median(|| {
        let start = Instant::now();
        work()?;
        context.wait().map(|()| start.elapsed())
    })
}

/// As [`wall`], for work whose data is on the device already.
pub fn resident<T>(context: &Context, mut work: impl FnMut() -> Result<T>) -> Result<f64> {
    match (wall(context, &mut work)?, context.backend()) {
        (..SHORT_MS, Backend::Cuda(gpu)) => {
            median(|| Ok(gpu.time(|| (0..LAUNCHES).try_for_each(|_| work().map(drop)))? / LAUNCHES))
        }
        (milliseconds, _) => Ok(milliseconds),
    }
}

fn median(mut run: impl FnMut() -> Result<Duration>) -> Result<f64> {
    run()?;
    let (start, mut times) = (Instant::now(), Vec::new());
    while times.len() < FEWEST_RUNS || (times.len() < MOST_RUNS && start.elapsed() < PATIENCE) {
        times.push(run()?);
    }
    times.sort();
    Ok(times[times.len() / 2].as_secs_f64() * 1e3)
}
