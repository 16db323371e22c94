//! Signs that look-alikes have folded a model onto itself, and the pairs to try without.
//!
//! | Witness | Speaks against a model if |
//! |---|---|
//! | The order of the photos | It tears apart two photos that follow each other, and that match each other better than any other |
//! | Their positions | It joins two photos by a pair, at a distance that GPS rules out |
//! | [Visibility](super::visibility) | It joins two photos by a pair, though each shows things where the other shows different ones |
//!
//! The last two can also mean a poor GPS fix, or a scene that has changed. So they only make a pair a suspect.

use std::collections::BTreeSet;

use nalgebra::Vector3;
use rayon::prelude::*;
use tiepoint_core::quantile;
use tiepoint_solve::graph::components;

use super::block::Block;
use super::group::{Group, Pair};
use super::visibility::Visibility;

/// A model has torn a pair apart if most of its matches lie this many radians from their epipolar lines.
const TORN_ANGLE: f64 = 0.02;
/// GPS is a witness if the model and it agree on the steps between consecutive photos to this share, over so many steps.
const MAX_STEP_ERROR: f64 = 0.3;
const MIN_STEPS: usize = 4;
/// It rules a distance out that differs from its own by this many metres, by so many times the usual error, and by this share.
const MIN_GPS_ERROR: f64 = 10.0;
const GPS_ERROR_FACTOR: f64 = 5.0;
const MIN_GPS_ERROR_SHARE: f64 = 0.5;
/// Two photos conflict in at least so many cells, which are this share of those that could be judged.
const MIN_CONFLICTING_CELLS: usize = 4;
const MIN_CONFLICTING_SHARE: f64 = 0.2;
/// Conflicts count if so many of them have no photo in common.
const MIN_DISTINCT_CONFLICTS: usize = 3;
/// Neighbours in a sequence have this share of the matches of either one's best pair. With fewer, the photographer may have gone elsewhere.
const MIN_SEQUENCE_STRENGTH: f64 = 0.3;

/// What speaks against a model. Pairs are given by their places in the group, in rising order.
#[derive(Default)]
pub struct Doubts {
    /// Pairs that can hardly be wrong, and that it contradicts.
    pub torn: Vec<usize>,
    /// Pairs that it rests on, and that GPS or visibility speaks against.
    pub suspects: Vec<usize>,
}

impl Doubts {
    /// Those about a `block`, from all pairs of its `group`.
    pub fn of(block: &Block, group: &Group) -> Self {
        let (mut has_partner, mut torn) = (vec![false; group.images.len()], Vec::new());
        for (index, pair) in group.pairs.iter().enumerate() {
            let is_best =
                pair.images.map(|image| !std::mem::replace(&mut has_partner[image], true)).contains(&true);
            torn.extend(
                (is_best && pair.is_consecutive() && block.holds(pair, TORN_ANGLE) == Some(false))
                    .then_some(index),
            );
        }
        let is_held = |&index: &usize| block.holds(&group.pairs[index], TORN_ANGLE) == Some(true);
        let held: Vec<usize> = (0..group.pairs.len()).into_par_iter().filter(is_held).collect();
        Self {
            torn,
            suspects: misplaced(block, group, &held).unwrap_or_else(|| conflicting(block, group, &held)),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.torn.is_empty() && self.suspects.is_empty()
    }
}

/// Those of the `held` pairs whose distance GPS rules out; `None` if it cannot tell.
fn misplaced(block: &Block, group: &Group, held: &[usize]) -> Option<Vec<usize>> {
    let distances = |pair: &Pair| {
        let [a, b]: [Option<Vector3<f64>>; 2] = pair.images.map(|image| group.images[image].view.position);
        let [first, second] = pair.images.map(|image| block.model.images[image].centre());
        Some([(a? - b?).norm(), (first - second).norm()])
    };
    let consecutive = held.iter().map(|&index| &group.pairs[index]).filter(|pair| pair.is_consecutive());
    let steps: Vec<_> = consecutive.clone().filter_map(distances).collect();
    let scale = quantile(steps.iter().map(|[gps, model]| gps / model), 0.5)?;
    let error = |[gps, model]: [f64; 2]| (gps - scale * model).abs();
    let usual_error = quantile(steps.iter().copied().map(error), 0.5)?;
    let usual_step = quantile(steps.iter().map(|[gps, _]| *gps), 0.5)?;
    if steps.len() < MIN_STEPS.max(consecutive.count() / 2) || usual_error >= MAX_STEP_ERROR * usual_step {
        return None;
    }
    let limit = MIN_GPS_ERROR.max(GPS_ERROR_FACTOR * usual_error);
    let is_ruled_out = |index: &usize| {
        distances(&group.pairs[*index])
            .is_some_and(|own| error(own) > limit.max(MIN_GPS_ERROR_SHARE * own[0]))
    };
    let (ruled_out, allowed): (Vec<usize>, Vec<usize>) = held.iter().copied().partition(is_ruled_out);
    let joins = joined_by(group, allowed.iter().map(|&index| &group.pairs[index]));
    // What GPS sets wholly apart may be a stray fix, or a second building like the first. Visibility decides.
    let (mut suspects, apart): (Vec<usize>, Vec<usize>) =
        ruled_out.iter().partition(|&&index| joins(&group.pairs[index]));
    suspects.extend(conflicting(block, group, &apart));
    suspects.sort_unstable();
    Some(suspects)
}

/// Whether a chain of these `pairs` leads from one photo of another pair to the other.
pub fn joined_by<'a>(group: &Group, pairs: impl Iterator<Item = &'a Pair<'a>>) -> impl Fn(&Pair) -> bool {
    let mut parts = vec![0; group.images.len()];
    for (part, images) in components(parts.len(), pairs.map(|pair| pair.images)).iter().enumerate() {
        images.iter().for_each(|&image| parts[image] = part);
    }
    move |pair| parts[pair.images[0]] == parts[pair.images[1]]
}

/// Those of the `held` pairs whose photos show different things in the same places.
fn conflicting(block: &Block, group: &Group, held: &[usize]) -> Vec<usize> {
    if held.is_empty() {
        return Vec::new();
    }
    let visibility = Visibility::new(&block.model);
    let conflicts = |&index: &usize| {
        let cells = visibility.compare(group.pairs[index].images);
        let least = MIN_CONFLICTING_SHARE * (cells.conflicting + cells.agreeing) as f64;
        cells.conflicting >= MIN_CONFLICTING_CELLS && cells.conflicting as f64 >= least
    };
    let found: Vec<usize> = held.par_iter().copied().filter(conflicts).collect();
    // A blurred photo, or one with a passer-by, conflicts with all its partners. A fold sets many photos against many others.
    let mut taken = BTreeSet::new();
    for [a, b] in found.iter().map(|&index| group.pairs[index].images) {
        if !taken.contains(&a) && !taken.contains(&b) {
            taken.extend([a, b]);
        }
    }
    if taken.len() >= 2 * MIN_DISTINCT_CONFLICTS { found } else { Vec::new() }
}

/// The `group` with only the pairs of photos that are at most `reach` places apart, by time or else by name.
pub fn sequence<'a>(group: &Group<'a>, reach: usize) -> Group<'a> {
    let mut timed: Vec<_> = group
        .images
        .iter()
        .enumerate()
        .filter_map(|(index, image)| Some((image.view.time?, index)))
        .collect();
    timed.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut ranks = vec![None; group.images.len()];
    timed.iter().enumerate().for_each(|(rank, &(_, image))| ranks[image] = Some(rank));
    let mut most = vec![0; group.images.len()];
    for pair in &group.pairs {
        pair.images.iter().for_each(|&image| most[image] = pair.verified.matches.len().max(most[image]));
    }
    let are_neighbours = |pair: &Pair| {
        let [a, b] = pair.images;
        let (first, second) = ranks[a].zip(ranks[b]).unwrap_or((a, b));
        first.abs_diff(second) <= reach
            && pair.verified.matches.len() as f64 >= MIN_SEQUENCE_STRENGTH * most[a].min(most[b]) as f64
    };
    group.with_pairs(|_, pair| are_neighbours(pair))
}
