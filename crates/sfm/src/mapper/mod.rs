//! The global mapper. It finds all poses at once, as GLOMAP does (Pan et al., 2024), and not one photo after another.
//!
//! | File | Does |
//! |---|---|
//! | `group` | Splits the view graph into connected groups |
//! | `lenses` | Finds focal lengths from the pairs, and recognises a fisheye |
//! | `pilot` | Calibrates the camera of a large group on a few photos |
//! | `rotations`, `positions` | Give each photo a rough pose, by `averaging` what the pairs measure |
//! | `tracks`, `points` | Join matches into tracks, and triangulate those |
//! | `block` | Runs the rounds of bundle adjustment, and judges each photo |
//! | `noise` | Weighs the observations by their residuals |
//! | `resection` | Places a photo that is still left out, by P3P |
//! | `sharing`, `terms` | Find the photos that share a camera, and choose the lens terms that the data supports |
//! | `fold`, `visibility` | Look for signs that look-alikes have folded the model |
//!
//! Bundle adjustment runs on the context's device, and the rest on the host. No result depends on the number of threads.

mod averaging;
mod block;
mod fold;
mod group;
mod lenses;
mod noise;
mod pilot;
mod points;
mod positions;
mod resection;
mod rotations;
mod sets;
mod sharing;
mod terms;
#[cfg(test)]
mod tests;
mod tracks;
mod visibility;

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::fmt;

use tiepoint_core::{Context, Error, RefusalKind, Result};
use tiepoint_scene::{SparseModel, ViewGraph};

use self::block::Block;
use self::fold::Doubts;
use self::group::Group;
use crate::adjust::Adjustment;

/// A model after the first needs this many photos.
const MIN_FURTHER_PHOTOS: usize = 3;
/// A model without suspect pairs replaces one with them if it has this share of its photos.
const MIN_KEPT_SHARE: f64 = 0.9;
/// The sequence of a group has the pairs of photos that are at most so many places apart.
const SEQUENCE_REACH: usize = 3;
/// Conflicts that remain without those pairs are taken for changes of the scene if they touch less than this share of the photos.
const MAX_CHANGED_SHARE: f64 = 0.25;

/// One connected model, as a free network.
#[derive(Clone, Debug)]
pub struct Solution {
    /// It has only the cameras that its images use, and no colours.
    pub model: SparseModel,
    /// For each image, its view in the graph. They rise.
    pub views: Vec<usize>,
    /// The last adjustment, with the lens terms that the data supports.
    pub adjustment: Adjustment,
}

/// Why a photo is in no model. `Display` gives a sentence for the report.
#[derive(Clone, Debug, PartialEq)]
pub enum Omission {
    /// It has no verified pair.
    Unmatched,
    /// It holds together with only one other photo.
    LonePair,
    /// It sees too few of the points that two registered photos fix.
    FewPoints {
        /// How many it sees.
        points: usize,
    },
    /// No pose explains enough of its matches.
    Misfit {
        /// Those that the best one explains.
        inliers: usize,
        /// All.
        points: usize,
    },
    /// Its group gave no model, for this reason.
    Group(String),
}

impl fmt::Display for Omission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unmatched => f.write_str("it matches no other photo"),
            Self::LonePair => {
                f.write_str("it holds together with only one other photo, apart from the model")
            }
            Self::FewPoints { points } => {
                write!(
                    f,
                    "it shows only {points} of the points that two registered photos share; add photos with more overlap"
                )
            }
            Self::Misfit { inliers, points } => write!(
                f,
                "only {inliers} of its {points} matches to the model fit one pose; it may be cropped, edited or matched to a look-alike"
            ),
            Self::Group(reason) => write!(f, "its group has no model: {reason}"),
        }
    }
}

/// All that a view graph gives.
#[derive(Clone, Debug)]
pub struct Reconstruction {
    /// At least one. The one with the most images comes first.
    pub solutions: Vec<Solution>,
    /// The views that are in none of them.
    pub omitted: Vec<(usize, Omission)>,
}

/// Finds the poses, lenses and points of each group of photos. Refuses a graph that gives no model, or an ambiguous one.
pub fn reconstruct(context: &Context, graph: &ViewGraph, seed: u64) -> Result<Reconstruction> {
    let mut omissions = vec![Some(Omission::Unmatched); graph.views.len()];
    graph
        .pairs
        .iter()
        .flat_map(|pair| pair.views)
        .for_each(|view| omissions[view] = Some(Omission::LonePair));
    let (mut solutions, mut first_refusal) = (Vec::new(), None);
    let mut waiting = Group::of(graph).split(|_| true);
    waiting.reverse();
    while let Some(mut group) = waiting.pop() {
        if group.images.len() < if solutions.is_empty() { 2 } else { MIN_FURTHER_PHOTOS } {
            continue;
        }
        context.stage("calibrate", || {
            lenses::calibrate(&mut group);
            Ok(())
        })?;
        context.install(|| pilot::calibrate(context, &mut group))?;
        match context.install(|| solve_unfolded(context, &group, seed)) {
            Ok(block) => {
                for (own, image) in group.images.iter().enumerate() {
                    omissions[image.index] = (!block.registered[own]).then(|| block.omissions[own].clone());
                }
                waiting.extend(group.split(|image| !block.registered[image]).into_iter().rev());
                solutions.push(block.into_solution());
            }
            Err(Error::Refused(refusal))
                if solutions.is_empty() && refusal.kind == RefusalKind::Ambiguous =>
            {
                return Err(Error::Refused(refusal));
            }
            Err(Error::Refused(refusal)) => {
                group
                    .images
                    .iter()
                    .for_each(|image| omissions[image.index] = Some(Omission::Group(refusal.reason.clone())));
                first_refusal.get_or_insert(refusal);
            }
            Err(error) => return Err(error),
        }
    }
    if solutions.is_empty() {
        let unmatched = || {
            RefusalKind::NoOverlap.because("no two photos match; they must overlap, and show textured things")
        };
        return Err(Error::Refused(first_refusal.unwrap_or_else(unmatched)));
    }
    solutions.sort_by_key(|solution| Reverse(solution.views.len()));
    for small in solutions.extract_if(1.., |solution| solution.views.len() < MIN_FURTHER_PHOTOS) {
        small.views.iter().for_each(|&view| omissions[view] = Some(Omission::LonePair));
    }
    let omitted =
        omissions.into_iter().enumerate().filter_map(|(view, omission)| Some((view, omission?))).collect();
    Ok(Reconstruction { solutions, omitted })
}

/// The model of a connected `group`, unless look-alikes leave it in doubt.
///
/// A model in [doubt](fold) is solved again without its suspects, and then from the sequence of its photos alone.
fn solve_unfolded<'a>(context: &'a Context, group: &Group<'a>, seed: u64) -> Result<Block<'a>> {
    let doubts_of = |block: &Block| context.stage("verdict", || Ok(Doubts::of(block, group)));
    let first = solve(context, group, group, seed)?;
    let doubts = doubts_of(&first)?;
    if std::env::var_os("TRACE").is_some() {
        eprintln!("doubts {:?} {:?}", doubts.torn, doubts.suspects);
    } // TRACE
    if doubts.is_empty() {
        return Ok(first);
    }
    let (innocent, mut is_confirmed) = (fold::without(group, &doubts.suspects), false);
    let (sequence, steps) = (fold::sequence(&innocent, SEQUENCE_REACH), fold::sequence(&innocent, 1));
    let is_in_sequence = fold::joined_by(group, steps.pairs.iter());
    for (start, is_sequence) in [(&innocent, false), (&sequence, true)] {
        let other = match solve(context, &innocent, start, seed) {
            Ok(other) if other.len() as f64 >= MIN_KEPT_SHARE * first.len() as f64 => other,
            Ok(_) | Err(Error::Refused(_)) => continue,
            Err(error) => return Err(error),
        };
        let left = doubts_of(&other)?;
        if std::env::var_os("TRACE").is_some() {
            eprintln!("left {:?} {:?}", left.torn, left.suspects);
        } // TRACE
        if left.is_empty() {
            return Ok(other);
        }
        // Other pairs put the suspects' photos together as well, so the scene has changed between them.
        let photos: BTreeSet<_> = left.suspects.iter().flat_map(|&pair| group.pairs[pair].images).collect();
        let is_local = (photos.len() as f64) < MAX_CHANGED_SHARE * first.len() as f64;
        let is_traced = is_sequence && left.suspects.iter().all(|&pair| is_in_sequence(&group.pairs[pair]));
        is_confirmed |= left.torn.is_empty() && (is_local || is_traced);
    }
    if is_confirmed && doubts.torn.is_empty() {
        return Ok(first);
    }
    let names = |pair: usize| group.pairs[pair].images.map(|image| group.images[image].view.name.as_str());
    let finding = match (doubts.torn.first(), doubts.suspects.first()) {
        (Some(&pair), _) => format!("other pairs pull {} apart, which match well", names(pair).join(" and ")),
        (None, pair) => format!(
            "{} match, but seem to show two different places",
            names(*pair.expect("there is a doubt")).join(" and ")
        ),
    };
    Err(RefusalKind::Ambiguous.error(format!(
        "the scene is ambiguous: {finding}; add photos that lead from one look-alike side to the other, or mask what moves"
    )))
}

/// The model of as many photos of a `group` as hold together. The rough poses come from the pairs of `start` alone.
fn solve<'a>(context: &'a Context, group: &Group<'a>, start: &Group<'a>, seed: u64) -> Result<Block<'a>> {
    let mut block = Block::new(context, group, start)?;
    block.grow(seed)?;
    if block.len() >= 2 {
        block = block.with_shared_cameras()?.with_fisheyes()?;
        block.finish()?;
    }
    if block.len() < 2 {
        return Err(RefusalKind::PoorFit.error(
            "no poses explain the matches; the scene may have moved between the photos, or they overlap too little",
        ));
    }
    let only_pair = group
        .pairs
        .iter()
        .find(|pair| block.len() == 2 && pair.images.iter().all(|&image| block.registered[image]));
    if only_pair.is_some_and(|pair| rotations::relative_poses(group, pair).len() > 1) {
        return Err(RefusalKind::Ambiguous.error(
            "the scene is ambiguous: it is flat, and two photos of a plane allow two different poses; add a third photo",
        ));
    }
    Ok(block)
}
