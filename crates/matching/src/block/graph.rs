//! The verified pairs of a block.

use std::cmp::Reverse;
use std::collections::VecDeque;

use tiepoint_scene::Overlap;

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
        let mut groups = breadth_first(self.0.len(), |photo| self.0[photo].iter().map(|partner| partner.0));
        groups.iter_mut().for_each(|group| group.sort_unstable());
        groups.sort_by_key(|group| Reverse(group.len()));
        groups
    }
}

/// The connected groups, each in the order in which a search from its first photo meets them.
fn breadth_first<I: Iterator<Item = usize>>(photos: usize, partners: impl Fn(usize) -> I) -> Vec<Vec<usize>> {
    let mut seen = vec![false; photos];
    let group = |first: usize| {
        let (mut group, mut waiting) = (Vec::new(), VecDeque::from([first]));
        while let Some(photo) = waiting.pop_front() {
            if !std::mem::replace(&mut seen[photo], true) {
                group.push(photo);
                waiting.extend(partners(photo));
            }
        }
        group
    };
    (0..photos).map(group).filter(|group| !group.is_empty()).collect()
}

/// `pairs` of a block of `photos`, so ordered that those of one photo come soon after each other.
pub fn in_local_order(photos: usize, mut pairs: Vec<Pair>) -> Vec<Pair> {
    let (mut partners, mut ranks) = (vec![Vec::new(); photos], vec![0; photos]);
    for &[a, b] in &pairs {
        partners[a].push(b);
        partners[b].push(a);
    }
    let order = breadth_first(photos, |photo| partners[photo].iter().copied());
    order.into_iter().flatten().zip(0..).for_each(|(photo, rank)| ranks[photo] = rank);
    pairs.sort_by_key(|&[a, b]| {
        let (earlier, later) = (ranks[a].min(ranks[b]), ranks[a].max(ranks[b]));
        (later / RUN, earlier / RUN, later, earlier)
    });
    pairs
}
