//! The global mapper. It finds all poses at once, as GLOMAP does (Pan et al., 2024), and not one photo after another.
//!
//! | File | Does |
//! |---|---|
//! | `duplicates` | Finds the photos that are copies of others |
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
//! | `attempts` | Starts again from other pairs where a model is small or in doubt |
//!
//! Bundle adjustment runs on the context's device, and the rest on the host. No result depends on the number of threads.

mod attempts;
mod averaging;
mod block;
mod duplicates;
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
use std::fmt;

use tiepoint_core::{Context, Error, RefusalKind, Result};
use tiepoint_scene::{SparseModel, ViewGraph};

use self::group::Group;
pub(crate) use self::lenses::refocused;
pub(crate) use self::points::drop_weak_points;
use crate::adjust::Adjustment;

/// A model after the first needs this many photos.
const MIN_FURTHER_PHOTOS: usize = 3;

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
    /// It shows the same picture as the photo of this name.
    Duplicate(String),
    /// It holds together with only one other photo.
    LonePair,
    /// No point ties it to two registered photos.
    Loose,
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
            Self::Duplicate(original) => write!(f, "it is a duplicate of {original}"),
            Self::LonePair => {
                f.write_str("it holds together with only one other photo, apart from the model")
            }
            Self::Loose => f.write_str(
                "it shares no points with two registered photos at once; add photos with more overlap",
            ),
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
    let originals = duplicates::originals(graph);
    let mut omissions = first_omissions(graph, &originals);
    let (mut solutions, mut first_refusal) = (Vec::new(), None);
    let mut waiting = Group::of(graph).split(|view| originals[view].is_none());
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
        match context.install(|| attempts::solve(context, &group, seed)) {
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
        return Err(first_refusal.map_or_else(|| no_pairs(graph), Error::Refused));
    }
    solutions.sort_by_key(|solution| Reverse(solution.views.len()));
    for small in solutions.extract_if(1.., |solution| solution.views.len() < MIN_FURTHER_PHOTOS) {
        small.views.iter().for_each(|&view| omissions[view] = Some(Omission::LonePair));
    }
    let omitted =
        omissions.into_iter().enumerate().filter_map(|(view, omission)| Some((view, omission?))).collect();
    Ok(Reconstruction { solutions, omitted })
}

/// Why each view is left out, unless its group says otherwise.
fn first_omissions(graph: &ViewGraph, originals: &[Option<usize>]) -> Vec<Option<Omission>> {
    let duplicate = |original: usize| Omission::Duplicate(graph.views[original].name.clone());
    let mut omissions: Vec<_> =
        originals.iter().map(|original| Some(original.map_or(Omission::Unmatched, duplicate))).collect();
    let pairs = graph.pairs.iter().filter(|pair| pair.views.iter().all(|&view| originals[view].is_none()));
    pairs.flat_map(|pair| pair.views).for_each(|view| omissions[view] = Some(Omission::LonePair));
    omissions
}

/// The refusal of a `graph` that has no pairs but those of duplicates.
fn no_pairs(graph: &ViewGraph) -> Error {
    if graph.pairs.is_empty() {
        return RefusalKind::NoOverlap
            .error("no two photos match; they must overlap, and show textured things");
    }
    RefusalKind::Degenerate
        .error("the only photos that match are duplicates, or were taken from one place; move between photos")
}
