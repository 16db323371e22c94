//! Solving a group, and solving it again from other pairs where the first model is small or in doubt.

use std::collections::BTreeSet;

use tiepoint_core::{Context, Error, RefusalKind, Result};

use super::block::Block;
use super::fold::{self, Doubts};
use super::group::Group;
use super::rotations::relative_poses;

/// If less than half of a group is registered, it is also grown from this many photos, one photo at a time.
const SEED_PHOTOS: usize = 4;
/// A model without suspect pairs replaces one with them if it has this share of its photos.
const MIN_KEPT_SHARE: f64 = 0.9;
/// The sequence of a group has the pairs of photos that are at most so many places apart.
const SEQUENCE_REACH: usize = 3;
/// Conflicts that remain without those pairs are taken for changes of the scene if they touch less than this share of the photos.
const MAX_CHANGED_SHARE: f64 = 0.25;

/// The steps of one attempt, each with about the percentage of its time that has passed by then.
#[derive(Clone, Copy)]
enum Milestone {
    Start = 0,
    RoughPoses = 30,
    AllPhotos = 40,
    Lenses = 65,
    End = 100,
}

/// The model of a connected `group`, unless look-alikes leave it in doubt.
///
/// A model in [doubt](fold) is solved again without its suspects, and then from the sequence of its photos alone.
pub fn solve<'a>(context: &Context, group: &Group<'a>, seed: u64) -> Result<Block<'a>> {
    let doubts_of = |block: &Block| context.stage("verdict", || Ok(Doubts::of(block, group)));
    let first = solve_from(context, group, group, seed)?;
    let doubts = doubts_of(&first)?;
    if doubts.is_empty() {
        return Ok(first);
    }
    let innocent = group.with_pairs(|place, _| doubts.suspects.binary_search(&place).is_err());
    let (sequence, steps) = (fold::sequence(&innocent, SEQUENCE_REACH), fold::sequence(&innocent, 1));
    let (is_in_sequence, mut is_confirmed) = (fold::joined_by(group, steps.pairs.iter()), false);
    for (start, is_sequence) in
        [(&innocent, false), (&sequence, true)].into_iter().skip(usize::from(doubts.suspects.is_empty()))
    {
        let other = match solve_from(context, &innocent, start, seed) {
            Ok(other) if other.len() as f64 >= MIN_KEPT_SHARE * first.len() as f64 => other,
            Ok(_) | Err(Error::Refused(_)) => continue,
            Err(error) => return Err(error),
        };
        let left = doubts_of(&other)?;
        if left.is_empty() {
            return Ok(other);
        }
        // Other pairs put the suspects' photos together as well. So the scene may have changed between them.
        let photos: BTreeSet<_> = left.suspects.iter().flat_map(|&pair| group.pairs[pair].images).collect();
        let is_local = (photos.len() as f64) < MAX_CHANGED_SHARE * first.len() as f64;
        let is_traced = is_sequence && left.suspects.iter().all(|&pair| is_in_sequence(&group.pairs[pair]));
        is_confirmed |= left.torn.is_empty() && (is_local || is_traced);
    }
    if is_confirmed && doubts.torn.is_empty() { Ok(first) } else { Err(ambiguity(group, &doubts)) }
}

fn ambiguity(group: &Group, doubts: &Doubts) -> Error {
    let names = |pair: usize| {
        group.pairs[pair].images.map(|image| group.images[image].view.name.as_str()).join(" and ")
    };
    let finding = match doubts.torn.first() {
        Some(&pair) => format!("{} match well, but other pairs pull them apart", names(pair)),
        None => format!("{} match, but seem to show two different places", names(doubts.suspects[0])),
    };
    RefusalKind::Ambiguous.error(format!(
        "the scene is ambiguous: {finding}; add photos that lead from one look-alike side to the other, or mask what moves"
    ))
}

/// The model of as many photos of a `group` as hold together. The rough poses come from the pairs of `start` alone.
fn solve_from<'a>(context: &Context, group: &Group<'a>, start: &Group<'a>, seed: u64) -> Result<Block<'a>> {
    let reach = |milestone: Milestone| context.step("poses", milestone as usize, Milestone::End as usize);
    reach(Milestone::Start)?;
    let mut block = Block::new(context, group, start)?;
    reach(Milestone::RoughPoses)?;
    block = block.grown(seed)?;
    if 2 * block.len() < group.images.len() {
        let seeds = start.best_tied(SEED_PHOTOS, |_| true);
        let start = start.with_pairs(|_, pair| pair.images.iter().all(|image| seeds.contains(image)));
        match Block::new(context, group, &start).and_then(|other| other.grown(seed)) {
            Ok(other) if other.len() > block.len() => block = other,
            Ok(_) | Err(Error::Refused(_)) => {}
            Err(error) => return Err(error),
        }
    }
    reach(Milestone::AllPhotos)?;
    if block.len() >= 2 {
        block = block.with_shared_cameras()?.with_fisheyes()?.calibrated()?;
        reach(Milestone::Lenses)?;
        block = block.finished()?;
    }
    reach(Milestone::End)?;
    require_sound(&block, group).map(|()| block)
}

/// Refuses a `block` that does not explain the matches of its `group`, or that is not the only one to do so.
fn require_sound(block: &Block, group: &Group) -> Result<()> {
    if !block.is_sound() {
        return Err(RefusalKind::PoorFit.error(
            "no poses explain the matches; the scene may have moved between the photos, or they overlap too little",
        ));
    }
    if block.leaves_lenses_open() {
        return Err(RefusalKind::Degenerate.error(
            "the photos do not determine their lenses: those that overlap face very different ways, as in a rig of fisheyes; give --calibration, or add photos that face the same way from other places",
        ));
    }
    let only_pair = group
        .pairs
        .iter()
        .find(|pair| block.len() == 2 && pair.images.iter().all(|&image| block.registered[image]));
    if only_pair.is_some_and(|pair| relative_poses(group, pair).len() > 1) {
        return Err(RefusalKind::Ambiguous.error(
            "the scene is ambiguous: it is flat, and two photos of a plane allow two different poses; add a third photo",
        ));
    }
    Ok(())
}
