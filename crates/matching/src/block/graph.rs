//! The verified pairs of a block.

use tiepoint_scene::Overlap;
use tiepoint_solve::graph::{breadth_first, components};

/// Two photos by their places in the block, the lower first.
pub type Pair = [usize; 2];

/// Pairs are taken between runs of this many photos at a time.
const RUN: usize = 128;

/// Photos, joined by their overlaps.
#[derive(Clone, Debug)]
pub struct Graph(Vec<Vec<(usize, Overlap)>>);

impl Graph {
    /// With no pair yet.
    pub fn new(photos: usize) -> Self {
        Self(vec![Vec::new(); photos])
    }

    /// Adds a pair, once.
    pub fn join(&mut self, [a, b]: Pair, overlap: Overlap) {
        self.0[a].push((b, overlap));
        self.0[b].push((a, overlap.reversed()));
    }

    /// The partners of `photo`. Its own cells come first in each overlap.
    pub fn partners(&self, photo: usize) -> &[(usize, Overlap)] {
        &self.0[photo]
    }

    /// The photos that pairs connect, the largest group first. A photo without any is a group of its own.
    pub fn groups(&self) -> Vec<Vec<usize>> {
        let pairs = |photo: usize| self.0[photo].iter().map(move |partner| [photo, partner.0]);
        components(self.0.len(), (0..self.0.len()).flat_map(pairs))
    }
}

/// `pairs` of a block of `photos`, so ordered that those of one photo come soon after each other.
pub fn in_local_order(photos: usize, mut pairs: Vec<Pair>) -> Vec<Pair> {
    let (order, mut ranks) = (breadth_first(photos, pairs.iter().copied()), vec![0; photos]);
    order.into_iter().flatten().zip(0..).for_each(|(photo, rank)| ranks[photo] = rank);
    pairs.sort_by_key(|&[a, b]| {
        let (earlier, later) = (ranks[a].min(ranks[b]), ranks[a].max(ranks[b]));
        (later / RUN, earlier / RUN, later, earlier)
    });
    pairs
}
