//! The loop of the swarms, for any way of evaluating them.
//!
//! Each particle remembers its best point m, and each swarm follows the best l of its particles' memories:
//! v ← w·v + c·r₁·(m − x) + c·r₂·(l − x) and x ← x + v, with Clerc and Kennedy's constriction for w and c, and
//! fresh random r for each coordinate. A particle that would leave its bounds goes half way to them, and stops.
//!
//! - **Exchange.** At intervals each swarm is shown the record of another, a different one each time. Its
//!   particles jump to blends of that point and l, taking each coordinate from one or the other: the first
//!   particle nearly none from the guest, the last all. Memories stay, so a bad guest costs one step.
//! - **Restart.** A swarm gains when it closes a hundredth of its gap to the best record of all, which needs
//!   no knowledge of the objective's scale. One that has not gained for long is scattered, and keeps only
//!   its record.
//!
//! A swarm sees the others as they were a step before, so swarms need not wait for each other within a step.
//! Both devices do the same arithmetic in the same order: given the same values they fly the same paths.

mod cpu;
mod cuda;

use bytemuck::{Pod, Zeroable};
use tiepoint_core::{Backend, Buffer, Context, Error, Result};

pub use self::cuda::KERNELS;
use crate::{SwarmOptions, random};

// These mirror `kernel.cu`.
const INERTIA: f64 = 0.7298;
const PULL: f64 = 1.49618;
/// The share of its gap to the best record that a swarm must close to count as gaining.
const GAIN: f64 = 0.01;

/// The coordinates of all particles together are counted in 32 bits.
const MAX_COORDINATES: usize = 1 << 28;
/// Larger bounds could overflow a velocity.
const MAX_BOUND: f64 = 1e300;

/// What one step is to do. Mirrors `Step` in `kernel.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Step {
    key: u64,
    /// From 0, which only scatters the particles.
    number: u32,
    swarms: u32,
    particles: u32,
    dimensions: u32,
    patience: u32,
    /// How many swarms further on the guest is; 0 for no exchange.
    guest: u32,
}

/// Mirrors `Mood` in `kernel.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Mood {
    /// The leader's value when the swarm last gained.
    mark: f64,
    /// The steps since.
    stalled: u32,
    restarts: u32,
}

/// All that the swarms hold, on the device. Points lie one after the other, swarm after swarm.
struct State {
    bounds: Buffer<[f64; 2]>,
    positions: Buffer<f64>,
    velocities: Buffer<f64>,
    memories: Buffer<f64>,
    values: Buffer<f64>,
    memory_values: Buffer<f64>,
    moods: Buffer<Mood>,
    /// For each swarm its best value ever, then that point: as of the last step, and as of the next.
    records: [Buffer<f64>; 2],
    /// The best record after each step, from step 0.
    history: Buffer<f64>,
}

/// The best that one swarm has seen.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    /// Infinite if the swarm saw nothing less.
    pub value: f64,
    /// Where.
    pub position: Vec<f64>,
}

/// What a flight found.
#[derive(Clone, Debug, PartialEq)]
pub struct Flight {
    /// One for each swarm.
    pub records: Vec<Record>,
    /// The least value after each step.
    pub history: Vec<f64>,
    /// How often a swarm started afresh.
    pub restarts: usize,
}

/// Flies the swarms. `bounds` has a `[low, high]` for each coordinate of the first swarm, then of the second,
/// and so on. `evaluate` fills, or queues what fills, the value of each point.
///
/// On a GPU nothing is waited for or copied until the last step is queued.
pub fn fly(
    context: &Context,
    bounds: &[[f64; 2]],
    options: &SwarmOptions,
    mut evaluate: impl FnMut(&Buffer<f64>, &mut Buffer<f64>) -> Result<()> + Send,
) -> Result<Flight> {
    options.validate()?;
    let dimensions = bounds.len() / options.swarms;
    assert_eq!(bounds.len(), dimensions * options.swarms);
    check_size(context, dimensions, options)?;
    bounds.chunks(dimensions).try_for_each(check_bounds)?;
    context.install(|| {
        let mut state = State::new(context, bounds, options)?;
        for number in 0..=options.steps {
            if number > 0 {
                context.step("swarm", number - 1, options.steps)?;
                evaluate(&state.positions, &mut state.values)?;
            }
            let step = Step::new(number, dimensions, options);
            match context.backend() {
                Backend::Cpu(_) => cpu::advance(&mut state, &step),
                Backend::Cuda(gpu) => cuda::advance(gpu, &state, &step)?,
            }
            state.records.swap(0, 1);
        }
        state.finish(dimensions)
    })
}

/// Fails unless swarms of points of `dimensions` coordinates fit the limits and the memory budget.
pub(crate) fn check_size(context: &Context, dimensions: usize, options: &SwarmOptions) -> Result<()> {
    if dimensions == 0 {
        return Err(Error::InvalidOption(
            "there are no bounds; give a low and a high for each coordinate".into(),
        ));
    }
    let coordinates = options.swarms.saturating_mul(options.particles).saturating_mul(dimensions);
    let name = "swarms x particles x dimensions";
    Error::require(coordinates <= MAX_COORDINATES, name, coordinates, "at most 268435456")?;
    let numbers = 3 * coordinates + options.swarms * (2 * options.particles + 4 * dimensions) + options.steps;
    let megabytes = (numbers * size_of::<f64>()).div_ceil(1 << 20);
    if megabytes > context.memory() >> 20 {
        return Err(Error::OutOfMemory(format!(
            "the swarms need {megabytes} MiB and may use {}; fly fewer particles, or raise --memory",
            context.memory() >> 20
        )));
    }
    Ok(())
}

pub(crate) fn check_bounds(bounds: &[[f64; 2]]) -> Result<()> {
    for (index, &[low, high]) in bounds.iter().enumerate() {
        let problem = match low.abs() <= MAX_BOUND && high.abs() <= MAX_BOUND {
            false => "must be numbers between -1e300 and 1e300",
            true if low > high => "are inverted; give the lower one first",
            true => continue,
        };
        let which = if bounds.len() > 1 { format!(" of coordinate {}", index + 1) } else { String::new() };
        return Err(Error::InvalidOption(format!("the bounds {low:?},{high:?}{which} {problem}")));
    }
    Ok(())
}

impl Step {
    fn new(number: usize, dimensions: usize, options: &SwarmOptions) -> Self {
        let SwarmOptions { swarms, exchange_every, .. } = *options;
        let exchanges = swarms > 1 && number > 0 && number.is_multiple_of(exchange_every);
        Self {
            key: random::key(options.seed, number),
            number: number as u32,
            swarms: swarms as u32,
            particles: options.particles as u32,
            dimensions: dimensions as u32,
            patience: u32::try_from(options.patience).unwrap_or(0),
            guest: if exchanges { 1 + (number / exchange_every - 1) % (swarms - 1) } else { 0 } as u32,
        }
    }
}

impl State {
    /// Step 0 fills all that is only allocated here.
    fn new(context: &Context, bounds: &[[f64; 2]], options: &SwarmOptions) -> Result<Self> {
        let (points, coordinates) = (options.swarms * options.particles, bounds.len() * options.particles);
        let records = || context.allocate(bounds.len() + options.swarms);
        Ok(Self {
            bounds: context.upload(bounds)?,
            positions: context.allocate(coordinates)?,
            velocities: context.allocate(coordinates)?,
            memories: context.allocate(coordinates)?,
            values: context.allocate(points)?,
            memory_values: context.allocate(points)?,
            moods: context.allocate(options.swarms)?,
            records: [records()?, records()?],
            history: context.adopt(vec![f64::INFINITY; options.steps + 1])?,
        })
    }

    fn finish(self, dimensions: usize) -> Result<Flight> {
        let record = |row: &[f64]| Record { value: row[0], position: row[1..].to_vec() };
        Ok(Flight {
            records: self.records[0].read()?.chunks(dimensions + 1).map(record).collect(),
            history: self.history.read()?[1..].to_vec(),
            restarts: self.moods.read()?.iter().map(|mood| mood.restarts as usize).sum(),
        })
    }
}
