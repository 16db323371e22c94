//! The triangles that each pair lies in: a few third photos that are well tied to both of its photos.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use rayon::prelude::*;
use tiepoint_core::{Context, Result};

use super::{STAGE, VerifiedBlock};
use crate::block::Pair;
use crate::block::cycles::chain;
use crate::block::rotation::RelativeRotation;
use crate::block::transfer::{Partners, Votes};

/// Third photos are sought among this many of each photo's most trusted partners, and this many of them are kept.
const PARTNERS_ASKED: usize = 32;
const TRIANGLES_PER_PAIR: usize = 8;
/// Progress is reported after this many third photos.
const PHOTOS_AT_ONCE: usize = 256;

/// A third photo for a pair.
pub struct Triangle {
    third: usize,
    /// The indices of the pairs that tie it to A and to B.
    pub sides: [usize; 2],
    /// Whether both of those are more trusted than the pair.
    is_more_trusted: bool,
    /// What it says of the pair's tie points.
    pub votes: Votes,
}

impl Triangle {
    /// The rotations from A through the third photo to B, for all `candidates` of the two sides.
    pub fn paths(
        &self,
        block: &VerifiedBlock,
        [a, _]: Pair,
        candidates: &[Vec<RelativeRotation>],
    ) -> Vec<RelativeRotation> {
        let leaving = |photo: usize, side: usize| {
            let is_forward = block.pairs[side].photos[0] == photo;
            candidates[side].iter().map(move |&own| if is_forward { own } else { own.reversed() })
        };
        let onwards = |first| leaving(self.third, self.sides[1]).map(move |second| chain(first, second));
        leaving(a, self.sides[0]).flat_map(onwards).collect()
    }
}

/// For each pair, the triangles whose less trusted side comes first in `order`. They have no votes yet.
pub fn find(block: &VerifiedBlock, order: &[usize]) -> Vec<Vec<Triangle>> {
    // For each photo, its partners with the ranks of their pairs: first by rank, and then by partner.
    let mut by_rank = vec![Vec::new(); block.features.len()];
    for (rank, &index) in order.iter().enumerate() {
        let [a, b] = block.pairs[index].photos;
        by_rank[a].push((b, rank));
        by_rank[b].push((a, rank));
    }
    let mut by_partner = by_rank.clone();
    by_partner.par_iter_mut().for_each(|partners| partners.sort_unstable());
    let rank_of = |photo: usize, third: usize| {
        let place = by_partner[photo].binary_search_by_key(&third, |partner| partner.0).ok()?;
        Some(by_partner[photo][place].1)
    };
    let of_pair = |[a, b]: Pair| {
        let asked = [a, b].into_iter().flat_map(|photo| by_rank[photo].iter().take(PARTNERS_ASKED));
        let mut found: Vec<(usize, [usize; 2])> =
            asked.filter_map(|&(third, _)| Some((third, [rank_of(a, third)?, rank_of(b, third)?]))).collect();
        found.sort_unstable_by_key(|(_, ranks)| ranks[0].max(ranks[1]));
        found.dedup();
        let triangle = |&(third, ranks): &(usize, [usize; 2])| Triangle {
            third,
            sides: ranks.map(|rank| order[rank]),
            is_more_trusted: Some(ranks[0].max(ranks[1])) < rank_of(a, b),
            votes: Votes::default(),
        };
        found.iter().take(TRIANGLES_PER_PAIR).map(triangle).collect()
    };
    block.pairs.par_iter().map(|pair| of_pair(pair.photos)).collect()
}

/// Asks one third photo after another, so that each pair's `inliers` are read twice at the most, and are not kept.
pub fn add_votes(
    context: &Context,
    block: &VerifiedBlock,
    triangles: &mut [Vec<Triangle>],
    inliers: impl Fn(usize) -> Result<Vec<[u32; 2]>> + Sync,
) -> Result<()> {
    let mut by_third: Vec<Vec<(usize, &mut Triangle)>> = block.features.iter().map(|_| Vec::new()).collect();
    for (index, own) in triangles.iter_mut().enumerate() {
        own.iter_mut().for_each(|triangle| by_third[triangle.third].push((index, triangle)));
    }
    let ask = |triangles: &mut Vec<(usize, &mut Triangle)>| {
        let mut partners = HashMap::new();
        for (index, triangle) in triangles {
            for side in triangle.sides {
                if let Entry::Vacant(entry) = partners.entry(side) {
                    let photos = block.pairs[side].photos;
                    let own = usize::from(photos[0] == triangle.third);
                    entry.insert(Partners::new(&inliers(side)?, own, block.features[photos[own]]));
                }
            }
            let sample = &block.pairs[*index].evidence.sample;
            triangle.votes =
                Votes::new(sample, triangle.sides.map(|side| &partners[&side]), triangle.is_more_trusted);
        }
        Ok(())
    };
    by_third.chunks_mut(PHOTOS_AT_ONCE).enumerate().try_for_each(|(number, some)| {
        context.step(STAGE, number * PHOTOS_AT_ONCE, block.features.len())?;
        some.par_iter_mut().try_for_each(ask)
    })
}
