//! What is kept of a verified pair, so that a block can be judged without its features.

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

/// One tie point of a pair. Databases store it as it lies in memory.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct SampledTie {
    /// Its feature in each photo.
    pub features: [u32; 2],
    /// Its x and y in each photo.
    pub pixels: [[f32; 2]; 2],
}

/// A sample of what supports a pair, and what contradicts it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    /// Up to [`SAMPLE_SIZE`](Self::SAMPLE_SIZE) of its tie points.
    #[serde(with = "tiepoint_core::cluster::plain")]
    pub sample: Vec<SampledTie>,
    /// Its missing features, if they speak against it.
    pub contradiction: Option<Contradiction>,
}

impl Evidence {
    /// The most tie points in a sample. They fix a rotation to about a degree.
    pub const SAMPLE_SIZE: usize = 32;

    /// With the two photos exchanged.
    pub fn reversed(mut self) -> Self {
        for tie in &mut self.sample {
            tie.features.reverse();
            tie.pixels.reverse();
        }
        self
    }
}

/// How many distinctive features of a photo lie in the overlap, and how many of those have a tie point. Both are estimated from a sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Contradiction {
    /// Those in the overlap.
    pub expected: u32,
    /// Those with a tie point.
    pub found: u32,
}

impl std::fmt::Display for Contradiction {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "most matches lie on things that repeat, such as windows, and only {} of about {} distinctive features in the overlap match",
            self.found, self.expected
        )
    }
}
