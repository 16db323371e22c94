//! Small sets of matches that could all be right together.
//!
//! Two matches are compatible if their points are as far apart in both scans, and their normals lie alike. Few
//! wrong pairs pass that, but still more than the right ones; what tells them apart is how many other matches
//! are compatible with both (SC²-PCR: Chen and others, 2022). So each match grows a clique, taking in turn the
//! candidate that leaves the most candidates. MAC and TurboReg (Zhang, 2023; Yan, 2025) search the same graph.
//! Nothing is drawn at random, and all devices find the same cliques.

mod cpu;
mod cuda;

use bytemuck::{Pod, Zeroable};
use nalgebra::Vector3;
use tiepoint_core::{Backend, Context, Result};

pub use self::cuda::KERNELS;

// These mirror `kernel.cu`.
pub const MAX_MATCHES: usize = 4096;
const MEMBERS: usize = 6;
/// The candidates that are tried for the second member, and for each later one.
const FIRST_TRIED: usize = 128;
const LATER_TRIED: usize = 32;
/// In voxels: how much two lengths may differ, and how long they must be.
const SLACK: f32 = 1.2;
const SHORTEST: f32 = 4.0;
/// How much the cosines between normals, and between a normal and the line, may differ.
const COSINE_SLACK: f32 = 0.25;

/// A point of each scan, in voxels, with its normal to either side. Mirrors `Match` in `kernel.cu`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C, align(16))]
pub struct Match {
    pub points: [Vector3<f32>; 2],
    pub normals: [Vector3<f32>; 2],
}

/// Mirrors `Clique` in `kernel.cu`.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Clique {
    members: [u16; MEMBERS],
    size: u16,
    /// The sum of the candidates left after each member but the first.
    pub strength: u16,
}

impl Clique {
    /// The match that grew it comes first.
    pub fn members(&self) -> &[u16] {
        &self.members[..self.size.into()]
    }
}

/// The clique of each of `matches`, of which the most trusted come first.
pub fn grow(context: &Context, matches: &[Match]) -> Result<Vec<Clique>> {
    assert!(matches.len() <= MAX_MATCHES);
    match context.backend() {
        _ if matches.is_empty() => Ok(Vec::new()),
        Backend::Cpu(level) => Ok(context.install(|| cpu::grow(*level, matches))),
        Backend::Cuda(gpu) => cuda::grow(gpu, matches),
    }
}

#[cfg(test)]
mod tests {
    use nalgebra::Isometry3;
    use tiepoint_cloud::synthetic::terrain;

    use super::*;

    fn one_right_match_in_a_hundred_is_enough(context: &Context) {
        let truth = Isometry3::new(Vector3::new(5.0, 0.0, 9.0), Vector3::new(1.0, 2.0, 0.0));
        let random = |seed| {
            terrain(1500, 200.0, seed).points.into_iter().map(|point| Vector3::from(point).cast::<f32>())
        };
        let matches: Vec<Match> = (random(1).zip(random(2)).zip(random(3)).enumerate())
            .map(|(number, ((point, wrong), lean))| {
                let (other, normal) =
                    (if number % 100 == 7 { point } else { wrong }, (lean.add_scalar(-100.0)).normalize());
                Match {
                    points: [point, truth.transform_point(&other.into()).coords],
                    normals: [normal, truth * -normal],
                }
            })
            .collect();
        let cliques = grow(context, &matches).unwrap();
        let best = cliques.iter().max_by_key(|clique| clique.strength).unwrap();
        assert!(best.members().len() == MEMBERS && best.members().iter().all(|member| member % 100 == 7));
        assert_eq!(cliques, cpu::grow(fearless_simd::Level::baseline(), &matches));
    }

    tiepoint_core::device_tests!(one_right_match_in_a_hundred_is_enough);
}
