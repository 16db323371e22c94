//! Exact, mutual matching of descriptors with the ratio test.
//!
//! Two descriptors match if each is the other's nearest, and nearer than `ratio` times its second nearest.
//! Distances are exact integers from |a|² + |b|² − 2 a·b, so every device gives the same matches. Only two
//! distances are kept for each descriptor, never the whole table. The search from B back to A is made only
//! for what passed on the way from A to B.

mod cpu;
mod cuda;
#[cfg(test)]
mod tests;
#[cfg(target_arch = "x86_64")]
mod x86;

use bytemuck::{Pod, Zeroable};
use fearless_simd::Level;
use tiepoint_core::{Backend, Buffer, Context, Error, Result};

pub use self::cuda::KERNELS;
use crate::sift::Descriptor;

/// The most descriptors on one side.
const MAX_DESCRIPTORS: usize = 1 << 24;
/// The score 2 a·b − |b|² of a descriptor that is not there; below that of any that is.
const ABSENT: i32 = -(1 << 30);

/// Two descriptors that match.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct DescriptorMatch {
    /// The index in A.
    pub a: usize,
    /// The index in B.
    pub b: usize,
    /// Their Euclidean distance.
    pub distance: f32,
    /// That distance over the distance to the nearest rival on either side.
    pub ratio: f32,
}

/// A descriptor's nearest, and the squared distances to it and to the second. Mirrors `Nearest` in `kernel.cu`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
struct Nearest {
    index: u32,
    first: u32,
    second: u32,
}

impl Nearest {
    fn is_distinct(&self, squared_ratio: f32) -> bool {
        (self.first as f32) < squared_ratio * self.second as f32
    }
}

/// The matches between two sets of descriptors on the device, in the order of `a`.
pub fn mutual_matches(
    context: &Context,
    a: &Buffer<Descriptor>,
    b: &Buffer<Descriptor>,
    ratio: f64,
) -> Result<Vec<DescriptorMatch>> {
    Error::require(ratio > 0.0 && ratio <= 1.0, "ratio", ratio, "above 0 and at most 1")?;
    if a.len().max(b.len()) > MAX_DESCRIPTORS {
        return Err(Error::InvalidInput("more than 2^24 descriptors on one side; cap the keypoints".into()));
    }
    if a.is_empty() || b.is_empty() {
        return Ok(Vec::new());
    }
    let squared_ratio = (ratio * ratio) as f32;
    let nearest = match context.backend() {
        Backend::Cpu(level) => context.install(|| cpu::mutual(*level, a.host(), b.host(), squared_ratio)),
        Backend::Cuda(gpu) => cuda::mutual(gpu, a, b, squared_ratio)?,
    };
    let matches = nearest.iter().enumerate().filter(|(_, nearest)| nearest.is_distinct(squared_ratio));
    let describe = |(a, nearest): (usize, &Nearest)| DescriptorMatch {
        a,
        b: nearest.index as usize,
        distance: (nearest.first as f32).sqrt(),
        ratio: (nearest.first as f32 / nearest.second as f32).sqrt(),
    };
    let mut found = Vec::with_capacity(nearest.len());
    found.extend(matches.map(describe));
    Ok(found)
}

/// For each of the `chosen` descriptors, the squared distance to the nearest other one of the same set.
pub(crate) fn distances_to_nearest_other(
    context: &Context,
    descriptors: &Buffer<Descriptor>,
    chosen: &[u32],
) -> Result<Vec<u32>> {
    assert!(chosen.iter().all(|&own| (own as usize) < descriptors.len()));
    match context.backend() {
        _ if chosen.is_empty() => Ok(Vec::new()),
        Backend::Cpu(level) => {
            let all = descriptors.host();
            let queries: Vec<Descriptor> = chosen.iter().map(|&own| all[own as usize]).collect();
            // Each one's nearest is itself.
            let nearest = context.install(|| cpu::nearest(*level, &queries, all));
            Ok(nearest.iter().map(|nearest| nearest.second).collect())
        }
        Backend::Cuda(gpu) => cuda::distances_to_nearest_other(gpu, descriptors, chosen),
    }
}

/// For each of `queries`, the index of the nearest of a few `references`. It runs on the host.
pub(crate) fn nearest_indices(level: Level, queries: &[Descriptor], references: &[Descriptor]) -> Vec<usize> {
    cpu::nearest(level, queries, references).iter().map(|nearest| nearest.index as usize).collect()
}

/// The squared distance between two descriptors.
#[inline(always)]
pub fn squared_distance(a: &Descriptor, b: &Descriptor) -> u32 {
    let mut sum = 0;
    for (&a, &b) in a.iter().zip(b) {
        let difference = i32::from(i16::from(a) - i16::from(b));
        sum += difference * difference;
    }
    sum as u32
}
