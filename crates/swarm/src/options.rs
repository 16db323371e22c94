//! How many particles fly, and for how long.

use tiepoint_core::{Error, Result};

const MAX_SWARMS: usize = 1 << 16;
const MAX_PARTICLES: usize = 1 << 20;
const MAX_STEPS: usize = 10_000_000;

/// The settings of [`minimise`](crate::minimise). It evaluates the objective `swarms × particles × steps` times.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SwarmOptions {
    /// How many swarms fly; 8 by default.
    pub swarms: usize,
    /// The particles in each; 32 by default.
    pub particles: usize,
    /// How often each particle is evaluated; 2000 by default.
    pub steps: usize,
    /// The steps between two exchanges of the swarms' best points; 50 by default. With 0 there is none.
    pub exchange_every: usize,
    /// A swarm that has not gained for this many steps starts afresh; 60 by default. With 0 none does.
    pub patience: usize,
    /// Seeds every random choice.
    pub seed: u64,
}

impl Default for SwarmOptions {
    fn default() -> Self {
        Self { swarms: 8, particles: 32, steps: 2000, exchange_every: 50, patience: 60, seed: 0 }
    }
}

impl SwarmOptions {
    /// Fails if an option is out of its range.
    pub fn validate(&self) -> Result<()> {
        let Self { swarms, particles, steps, .. } = *self;
        Error::require((1..=MAX_SWARMS).contains(&swarms), "swarms", swarms, "from 1 to 65536")?;
        Error::require(
            (2..=MAX_PARTICLES).contains(&particles),
            "particles",
            particles,
            "from 2 to 1048576",
        )?;
        Error::require((1..=MAX_STEPS).contains(&steps), "steps", steps, "from 1 to 10000000")
    }
}
