//! Which pairs of a large block to try, in rounds.
//!
//! The first round pairs each photo with those that follow it, lie nearest to it and look most like it. Each further
//! round closes triangles: two photos that share much of a third one's ties overlap too. When none is left, groups that
//! are still apart try their most similar photos. A photo starts a bounded number of pairs, so the work is linear.
//!
//! The rounds depend on the photos and on the answers alone. So a run that was cut short asks for the same pairs again.

use std::collections::{BTreeMap, BTreeSet};

use fearless_simd::{Level, dispatch};
use nalgebra::Vector3;
use rayon::prelude::*;
use tiepoint_scene::Overlap;

use super::{Graph, Pair, Signature};

/// A block of up to this many photos has all its pairs tried.
pub const SMALL_BLOCK: usize = 50;
/// The first partners of a photo: those next in sequence, the nearest, and the most similar.
const IN_SEQUENCE: usize = 2;
const NEAREST: usize = 8;
const SIMILAR: usize = 8;
/// A triangle is closed if two photos share this much of what the third has tied at all.
const SHARED: f32 = 0.3;
/// A photo closes this many in a round, until it has been in `MOST_TRIES` pairs.
const TRIANGLES: usize = 12;
const MOST_TRIES: usize = 60;
/// Each group gets this many tries with others, in each of `JOINING_ROUNDS`.
const JOINS: usize = 8;
const JOINING_ROUNDS: usize = 3;
const EARTH_RADIUS: f64 = 6_371_000.0;

/// What is known of a photo before it is matched.
#[derive(Clone, Debug)]
pub struct Shot {
    /// Latitude and longitude in degrees.
    pub place: Option<[f64; 2]>,
    /// What it looks like.
    pub signature: Signature,
    /// Whether it is still to be matched. Two photos that are not are never paired.
    pub is_new: bool,
}

/// All pairs of a block that have a new photo.
pub fn all_pairs(is_new: &[bool]) -> Vec<Pair> {
    let new = (0..is_new.len()).filter(|&own| is_new[own]);
    new.flat_map(|own| {
        (0..is_new.len())
            .filter(move |&other| other < own || !is_new[other])
            .map(move |other| ordered(own, other))
    })
    .collect()
}

fn ordered(a: usize, b: usize) -> Pair {
    [a.min(b), a.max(b)]
}

/// Chooses the pairs of photos that are given in the order in which they were taken.
pub struct Planner {
    simd: Level,
    shots: Vec<Shot>,
    /// From the Earth's centre.
    positions: Vec<Option<Vector3<f64>>>,
    graph: Graph,
    tried: Vec<BTreeSet<usize>>,
    begun: bool,
    joining_rounds: usize,
}

impl Planner {
    /// [Tell](Self::record) it the pairs among the photos that are not new, before the first round.
    pub fn new(simd: Level, shots: Vec<Shot>) -> Self {
        let position = |[latitude, longitude]: [f64; 2]| {
            let ((north, across), (east, ahead)) =
                (latitude.to_radians().sin_cos(), longitude.to_radians().sin_cos());
            Vector3::new(across * ahead, across * east, north) * EARTH_RADIUS
        };
        let (positions, count) = (shots.iter().map(|shot| shot.place.map(position)).collect(), shots.len());
        Self {
            simd,
            shots,
            positions,
            graph: Graph::new(count),
            tried: vec![BTreeSet::new(); count],
            begun: false,
            joining_rounds: 0,
        }
    }

    /// Takes the answer for a pair: its overlap, if it was verified.
    pub fn record(&mut self, [a, b]: Pair, overlap: Option<Overlap>) {
        self.tried[a].insert(b);
        self.tried[b].insert(a);
        overlap.into_iter().for_each(|overlap| self.graph.join([a, b], overlap));
    }

    /// The pairs to try next, once all of the last round are recorded. There are none at the end.
    pub fn next_round(&mut self) -> Vec<Pair> {
        let mut pairs = match std::mem::replace(&mut self.begun, true) {
            false => self.gather(|own| self.first_partners(own)),
            true => self.gather(|own| self.triangles(own)),
        };
        if pairs.is_empty() && self.joining_rounds < JOINING_ROUNDS {
            (pairs, self.joining_rounds) = (self.joins(), self.joining_rounds + 1);
        }
        pairs.into_iter().collect()
    }

    fn new_photos(&self) -> impl ParallelIterator<Item = usize> {
        (0..self.shots.len()).into_par_iter().filter(|&own| self.shots[own].is_new)
    }

    fn gather(&self, partners: impl Fn(usize) -> Vec<usize> + Sync) -> BTreeSet<Pair> {
        self.new_photos()
            .flat_map_iter(|own| partners(own).into_iter().map(move |other| ordered(own, other)))
            .collect()
    }

    fn first_partners(&self, own: usize) -> Vec<usize> {
        let sequence = own.saturating_sub(IN_SEQUENCE)..self.shots.len().min(own + IN_SEQUENCE + 1);
        // The most similar are sought among the rest, since they are there for what the others miss.
        let mut partners: Vec<usize> = sequence.filter(|&other| other != own).collect();
        partners.extend(self.nearest(own, NEAREST, |_| true).into_iter().map(|found| found.1));
        let count = if self.positions[own].is_some() { SIMILAR / 2 } else { SIMILAR };
        let similar = self.similar(own, count, |other| !partners.contains(&other));
        partners.extend(similar.into_iter().map(|found| found.1));
        partners
    }

    fn triangles(&self, own: usize) -> Vec<usize> {
        let mut shares = BTreeMap::<usize, f32>::new();
        for &(third, Overlap { cells: [_, ours], .. }) in self.graph.partners(own) {
            let tied = self
                .graph
                .partners(third)
                .iter()
                .fold(0, |cells, partner| cells | partner.1.cells[0])
                .count_ones();
            for &(other, Overlap { cells: [theirs, _], .. }) in self.graph.partners(third) {
                let share = (ours & theirs).count_ones() as f32 / tied as f32;
                if share >= SHARED && other != own && !self.tried[own].contains(&other) {
                    shares.entry(other).and_modify(|best| *best = best.max(share)).or_insert(share);
                }
            }
        }
        let mut ranked: Vec<_> = shares.into_iter().collect();
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        let room = MOST_TRIES.saturating_sub(self.tried[own].len()).min(TRIANGLES);
        ranked.into_iter().take(room).map(|(other, _)| other).collect()
    }

    fn joins(&self) -> BTreeSet<Pair> {
        let (groups, mut group_of, mut pairs) =
            (self.graph.groups(), vec![0; self.shots.len()], BTreeSet::new());
        if groups.len() == 1 {
            return pairs;
        }
        groups
            .iter()
            .enumerate()
            .for_each(|(group, photos)| photos.iter().for_each(|&photo| group_of[photo] = group));
        let apart =
            |own: usize, other: usize| group_of[own] != group_of[other] && !self.tried[own].contains(&other);
        for by_place in [false, true] {
            let offers = |own: usize| {
                let found = if by_place {
                    self.nearest(own, JOINS, |other| apart(own, other))
                } else {
                    self.similar(own, JOINS, |other| apart(own, other))
                };
                found.into_iter().map(move |(distance, other)| (distance, ordered(own, other)))
            };
            let (mut offers, mut tries) =
                (self.new_photos().flat_map_iter(offers).collect::<Vec<_>>(), vec![0; groups.len()]);
            offers.sort_unstable();
            for (_, pair) in offers {
                // The smaller group pays, so that one stranger uses up no other's tries.
                let payer = group_of[pair[0]].max(group_of[pair[1]]);
                tries[payer] += usize::from(tries[payer] < JOINS && pairs.insert(pair));
            }
        }
        pairs
    }

    fn nearest(&self, own: usize, count: usize, admits: impl Fn(usize) -> bool) -> Vec<(u32, usize)> {
        let Some(here) = self.positions[own] else { return Vec::new() };
        // The bits of a float that is not negative sort as it does.
        self.least(
            own,
            count,
            admits,
            #[inline(always)]
            |other| self.positions[other].map(|there| ((there - here).norm_squared() as f32).to_bits()),
        )
    }

    fn similar(&self, own: usize, count: usize, admits: impl Fn(usize) -> bool) -> Vec<(u32, usize)> {
        self.least(
            own,
            count,
            admits,
            #[inline(always)]
            |other| Some(self.shots[own].signature.distance(&self.shots[other].signature)),
        )
    }

    /// The `count` other photos of the least `distance`, with it. Of equal ones, the nearer in sequence comes first.
    fn least(
        &self,
        own: usize,
        count: usize,
        admits: impl Fn(usize) -> bool,
        distance: impl Fn(usize) -> Option<u32>,
    ) -> Vec<(u32, usize)> {
        let (mut best, key) = (Vec::with_capacity(count + 1), |&(distance, other): &(u32, usize)| {
            (distance, other.abs_diff(own))
        });
        dispatch!(self.simd, _simd => for other in 0..self.shots.len() {
            let Some(found) = distance(other).map(|distance| (distance, other)) else { continue };
            if best.get(count - 1).is_none_or(|last| key(&found) < key(last)) && other != own && admits(other) {
                best.insert(best.partition_point(|kept| key(kept) <= key(&found)), found);
                best.truncate(count);
            }
        });
        best
    }
}
