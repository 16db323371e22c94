//! Matching on the CPU. A group of queries, one to a lane, meets a few references at a time.

use fearless_simd::Level;
use rayon::prelude::*;

use super::{ABSENT, Nearest, squared_distance};
use crate::sift::Descriptor;

/// References met at once.
pub(super) const BLOCK: usize = 4;

/// For each of `a`, its nearest in `b`, with the nearer rival of both sides as its second; 0 if it is not mutual.
pub(super) fn mutual(level: Level, a: &[Descriptor], b: &[Descriptor], squared_ratio: f32) -> Vec<Nearest> {
    let mut forward = nearest(level, a, b);
    let passed: Vec<usize> =
        (0..a.len()).filter(|&index| forward[index].is_distinct(squared_ratio)).collect();
    let partners: Vec<Descriptor> = passed.iter().map(|&index| b[forward[index].index as usize]).collect();
    for (index, back) in passed.into_iter().zip(nearest(level, &partners, a)) {
        forward[index].second =
            if back.index as usize == index { forward[index].second.min(back.second) } else { 0 };
    }
    forward
}

pub(super) fn nearest(level: Level, queries: &[Descriptor], references: &[Descriptor]) -> Vec<Nearest> {
    #[cfg(target_arch = "x86_64")]
    if let Some(found) = super::x86::nearest(level, queries, references) {
        return found;
    }
    let _ = level;
    let references = References::new(references, widen);
    each_group::<4>(queries, |group| {
        let group = group.map(widen);
        references.search(|block| {
            block.each_ref().map(|reference| group.each_ref().map(|query| dot(query, reference)))
        })
    })
}

pub(super) fn widen(descriptor: &Descriptor) -> [i16; 128] {
    descriptor.map(i16::from)
}

#[inline(always)]
fn dot(a: &[i16; 128], b: &[i16; 128]) -> i32 {
    a.iter().zip(b).map(|(&a, &b)| i32::from(a) * i32::from(b)).sum()
}

fn squared_length(descriptor: &Descriptor) -> i32 {
    squared_distance(descriptor, &[0; 128]) as i32
}

/// For each lane, the best reference and the two best scores 2 a·b − |b|².
pub(super) struct Leaders<const LANES: usize> {
    index: [u32; LANES],
    first: [i32; LANES],
    second: [i32; LANES],
}

/// References in the form that an instruction set multiplies, padded to whole blocks.
pub(super) struct References<T> {
    packed: Vec<T>,
    /// −|b|².
    biases: Vec<i32>,
}

impl<T: Copy + Send> References<T> {
    pub(super) fn new(descriptors: &[Descriptor], pack: impl Fn(&Descriptor) -> T + Sync) -> Self {
        let entry = |index: usize| match descriptors.get(index) {
            Some(descriptor) => (pack(descriptor), -squared_length(descriptor)),
            None => (pack(&[0; 128]), ABSENT),
        };
        let (packed, biases) = (0..descriptors.len().next_multiple_of(BLOCK))
            .into_par_iter()
            .with_min_len(1024)
            .map(entry)
            .unzip();
        Self { packed, biases }
    }

    /// `dots` gives the products of each reference of a block with each lane's query.
    #[inline(always)]
    pub(super) fn search<const LANES: usize>(
        &self,
        dots: impl Fn(&[T; BLOCK]) -> [[i32; LANES]; BLOCK],
    ) -> Leaders<LANES> {
        let mut leaders = Leaders { index: [0; LANES], first: [ABSENT; LANES], second: [ABSENT; LANES] };
        let blocks = self.packed.as_chunks().0.iter().zip(self.biases.as_chunks::<BLOCK>().0);
        for ((block, biases), start) in blocks.zip((0u32..).step_by(BLOCK)) {
            let dots = dots(block);
            for reference in 0..BLOCK {
                for (lane, dot) in dots[reference].iter().enumerate() {
                    let (score, first) = (2 * dot + biases[reference], leaders.first[lane]);
                    leaders.index[lane] =
                        if score > first { start + reference as u32 } else { leaders.index[lane] };
                    leaders.second[lane] = leaders.second[lane].max(first.min(score));
                    leaders.first[lane] = first.max(score);
                }
            }
        }
        leaders
    }
}

/// Searches for groups of `LANES` queries in parallel. The last group repeats its last query.
pub(super) fn each_group<const LANES: usize>(
    queries: &[Descriptor],
    search: impl Fn([&Descriptor; LANES]) -> Leaders<LANES> + Sync,
) -> Vec<Nearest> {
    let mut found = vec![Nearest { index: 0, first: 0, second: 0 }; queries.len()];
    found.par_chunks_mut(LANES).zip(queries.par_chunks(LANES)).for_each(|(found, group)| {
        let leaders = search(std::array::from_fn(|lane| &group[lane.min(group.len() - 1)]));
        for (lane, (found, query)) in found.iter_mut().zip(group).enumerate() {
            let distance = |score: i32| (squared_length(query) - score) as u32;
            *found = Nearest {
                index: leaders.index[lane],
                first: distance(leaders.first[lane]),
                second: distance(leaders.second[lane]),
            };
        }
    });
    found
}
