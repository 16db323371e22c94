//! Cliques on the CPU, over a matrix of bits.

use bytemuck::Zeroable;
use fearless_simd::{Level, dispatch, prelude::*};
use rayon::prelude::*;
use tiepoint_cloud::index::cpu::{bits, less};
use tiepoint_cloud::index::{FAN, Lanes};

use super::{COSINE_SLACK, Clique, FIRST_TRIED, LATER_TRIED, MAX_MATCHES, MEMBERS, Match, SHORTEST, SLACK};

/// The twelve values of 32 matches, with NaN past the last.
type Block = [Lanes; 12];

pub fn grow(simd: Level, matches: &[Match]) -> Vec<Clique> {
    let matches: &[[f32; 12]] = bytemuck::cast_slice(matches);
    let block = |matches: &[[f32; 12]]| {
        std::array::from_fn(|value| {
            std::array::from_fn(|lane| matches.get(lane).map_or(f32::NAN, |own| own[value]))
        })
    };
    let blocks: Vec<Block> = matches.chunks(FAN).map(block).collect();
    let words = matches.len().div_ceil(64);
    let mut graph = vec![0u64; matches.len() * words];
    graph.par_chunks_mut(words).zip(matches).with_min_len(16).for_each(|(row, own)| {
        dispatch!(simd, simd => for (half, block) in blocks.iter().enumerate() {
            row[half / 2] |= u64::from(compatible(simd, own, block)) << (half % 2 * FAN);
        });
    });
    (0..matches.len())
        .into_par_iter()
        .with_min_len(16)
        .map(|seed| dispatch!(simd, _simd => clique(&graph, words, seed)))
        .collect()
}

#[inline(always)]
fn compatible<S: Simd>(simd: S, own: &[f32; 12], block: &Block) -> u32 {
    let mut lengths = [0.0; FAN];
    let step = |side: usize, lane: usize| {
        [
            block[3 * side][lane] - own[3 * side],
            block[3 * side + 1][lane] - own[3 * side + 1],
            block[3 * side + 2][lane] - own[3 * side + 2],
        ]
    };
    let dot = |a: [f32; 3], b: [f32; 3]| a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
    let mut misfits = [0.0; FAN];
    for lane in 0..FAN {
        let (a, b) = (dot(step(0, lane), step(0, lane)).sqrt(), dot(step(1, lane), step(1, lane)).sqrt());
        (misfits[lane], lengths[lane]) = ((a - b).abs(), 0.5 * (a + b));
    }
    let mut passed = less(simd, &misfits, &[SLACK; FAN]) & less(simd, &[SHORTEST; FAN], &lengths);
    if passed == 0 {
        return 0;
    }
    let mine = |side: usize| [own[6 + 3 * side], own[7 + 3 * side], own[8 + 3 * side]];
    let theirs = |side: usize, lane: usize| {
        [block[6 + 3 * side][lane], block[7 + 3 * side][lane], block[8 + 3 * side][lane]]
    };
    let apart = |a: f32, b: f32| (a.abs() - b.abs()).abs();
    let mut rises = [[0.0; FAN]; 2];
    for lane in 0..FAN {
        misfits[lane] = apart(dot(mine(0), theirs(0, lane)), dot(mine(1), theirs(1, lane)));
        rises[0][lane] = apart(dot(mine(0), step(0, lane)), dot(mine(1), step(1, lane)));
        rises[1][lane] = apart(dot(theirs(0, lane), step(0, lane)), dot(theirs(1, lane), step(1, lane)));
        lengths[lane] *= COSINE_SLACK;
    }
    passed &= less(simd, &misfits, &[COSINE_SLACK; FAN]);
    passed & less(simd, &rises[0], &lengths) & less(simd, &rises[1], &lengths)
}

#[inline(always)]
fn clique(graph: &[u64], words: usize, seed: usize) -> Clique {
    let (row, mut clique) =
        (|own: usize| &graph[own * words..][..words], Clique { size: 1, ..Clique::zeroed() });
    let mut candidates = [0; MAX_MATCHES / 64];
    candidates[..words].copy_from_slice(row(seed));
    clique.members[0] = seed as u16;
    for member in 1..MEMBERS {
        let (mut best, mut untried) = (None, if member == 1 { FIRST_TRIED } else { LATER_TRIED });
        for half in 0..2 * words {
            for other in bits((candidates[half / 2] >> (half % 2 * FAN)) as u32)
                .take(untried)
                .map(|bit| half * FAN + bit)
            {
                let left: u32 = row(other).iter().zip(&candidates).map(|(a, b)| (a & b).count_ones()).sum();
                (best, untried) = (best.max(Some((left, !other))), untried - 1);
            }
        }
        let Some((left, inverted)) = best else { break };
        candidates.iter_mut().zip(row(!inverted)).for_each(|(a, b)| *a &= b);
        clique.members[member] = !inverted as u16;
        (clique.size, clique.strength) = (clique.size + 1, clique.strength + left as u16);
    }
    clique
}
