//! From many candidates to the best trail and its equals.

use nalgebra::Matrix3;
use rayon::prelude::*;
use tiepoint_core::Result;
use tiepoint_swarm::random;

use super::AlignModel;
use super::look::Look;
use super::search::Attempt;
use super::trail::{Pair, Trail};

/// The overlap is sought in its own image at these sides, in pixels. A small picture has wide peaks, which the swarms
/// do not miss, and a large one shows fine patterns.
const ECHO_SIDES: [f64; 3] = [28.0, 44.0, 72.0];
/// How many trails go on past their first level.
const FOLLOWED: usize = 4;
/// A trail of this prominence can be an equal, though it does not stand out itself.
const CONTENDING: f64 = 7.5;
/// A trail whose peak has this share of the best one's height is its equal.
const EQUAL: f64 = 0.7;
/// A mirror image wins if its peak is this many times as high. A symmetric scene gives 1, and is taken as it is.
const MIRROR_GAIN: f64 = 1.1;

/// The trails from `poses` that come to something, each at its end, the best first.
pub fn contenders(pair: &Pair, poses: &[Matrix3<f64>], model: AlignModel) -> Result<Vec<Trail>> {
    follow(pair, poses.iter().map(|&pose| Trail::start(pair, pose, model.parameters())).collect(), None)
}

/// The best of `trails`, the first of which stands out, and all that fit about as well: others of them, and
/// repeats in an image.
pub fn winner(pair: &Pair, mut trails: Vec<Trail>, seed: u64) -> Result<(Trail, Vec<Trail>)> {
    let best = &trails[0];
    let echoes = |(index, side)| {
        let attempt =
            Attempt { look: Look::Detail, side, model: AlignModel::Rigid, seed: random::key(seed, index) };
        pair.context.stage("search", || attempt.echoes(pair, best))
    };
    let echoes = ECHO_SIDES.into_iter().enumerate().map(echoes).collect::<Result<Vec<_>>>()?.concat();
    let repeats = pair.context.stage("polish", || {
        let echoes = echoes.into_iter().map(|pose| Trail::start(pair, pose, AlignModel::Rigid.parameters()));
        let levels = best.polls.par_iter().filter(|poll| poll.stands_out());
        let forks = levels.filter_map(|poll| best.fork(pair, poll).transpose()).collect::<Result<_>>()?;
        Ok([follow(pair, echoes.collect(), Some(best))?, follow(pair, forks, Some(best))?])
    })?;
    trails.extend(repeats.into_iter().flatten());
    // The search may have found a repeat, and the echoes the true pose.
    rank(&mut trails);
    let best = trails.remove(0);
    trails.retain(|other| height_ratio(other, &best) >= EQUAL);
    Ok((best, trails))
}

/// Whether `attempt` finds a better fit than `best` in B's mirror image. A scene that is symmetric in part fits both.
pub fn mirror_wins(pair: &Pair, attempt: &Attempt, best: &Trail) -> Result<bool> {
    let mirrored =
        Pair { context: pair.context, scenes: [pair.scenes[0].clone(), pair.scenes[1].mirrored()] };
    let poses = pair.context.stage("search", || attempt.candidates(&mirrored))?;
    let rivals = pair.context.stage("polish", || contenders(&mirrored, &poses, attempt.model))?;
    let agreeing_area = |trail: &Trail| {
        trail
            .polls
            .last()
            .map_or(0.0, |poll| trail.overlap.area * poll.agreeing() as f64 / poll.votes.len() as f64)
    };
    Ok(rivals.iter().any(|rival| {
        rival.stands_out()
            && height_ratio(rival, best) > MIRROR_GAIN
            && agreeing_area(rival) >= agreeing_area(best)
    }))
}

/// Takes the best of `trails` to their ends, but for those that run into `known`.
fn follow(pair: &Pair, mut trails: Vec<Trail>, known: Option<&Trail>) -> Result<Vec<Trail>> {
    while !trails.iter().all(Trail::has_ended) {
        trails.par_iter_mut().try_for_each(|trail| trail.descend(pair))?;
        trails.retain(|trail| known.is_none_or(|known| !trail.is_same_as(known)));
        rank(&mut trails);
        trails.truncate(FOLLOWED);
    }
    trails.retain(|trail| trail.prominence() >= CONTENDING);
    Ok(trails)
}

/// Sorts by prominence, those that stand out first, and drops each trail that repeats a better one.
fn rank(trails: &mut Vec<Trail>) {
    trails.sort_by(|one, other| {
        other.stands_out().cmp(&one.stands_out()).then(other.prominence().total_cmp(&one.prominence()))
    });
    for trail in std::mem::take(trails) {
        if !trails.iter().any(|better| trail.is_same_as(better)) {
            trails.push(trail);
        }
    }
}

/// The height of the peak of `other` over that of `best`, at the level that ends the shorter of the two.
fn height_ratio(other: &Trail, best: &Trail) -> f64 {
    let step =
        [other, best].iter().filter_map(|trail| trail.polls.last()).map(|poll| poll.step).fold(0.0, f64::max);
    let height = |trail: &Trail| {
        let apart = |own: f64| (own / step).ln().abs();
        trail
            .polls
            .iter()
            .min_by(|one, other| apart(one.step).total_cmp(&apart(other.step)))
            .map_or(0.0, |poll| poll.height)
    };
    height(other) / height(best)
}
