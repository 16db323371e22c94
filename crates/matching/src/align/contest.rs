//! From many candidates to the best hypothesis and its equals.

use nalgebra::Matrix3;
use rayon::prelude::*;
use tiepoint_core::Result;
use tiepoint_swarm::random;

use super::AlignModel;
use super::hypothesis::{Pair, PoseHypothesis};
use super::look::Look;
use super::search::Attempt;

/// The overlap is sought in its own image at these sides, in pixels. A small picture has wide peaks, which the swarms
/// do not miss, and a large one shows fine patterns.
const ECHO_SIDES: [f64; 3] = [28.0, 44.0, 72.0];
/// How many hypotheses go on past their first level.
const FOLLOWED: usize = 4;
/// A hypothesis of this prominence can be an equal, though it does not stand out itself.
const CONTENDING: f64 = 7.5;
/// A hypothesis whose peak has this share of the best one's height is its equal.
const EQUAL: f64 = 0.7;
/// A mirror image wins if its peak is this many times as high. A symmetric scene gives 1, and is taken as it is.
const MIRROR_GAIN: f64 = 1.1;

/// The hypotheses from `poses` that come to something, each at its end, the best first.
pub fn contenders(pair: &Pair, poses: &[Matrix3<f64>], model: AlignModel) -> Result<Vec<PoseHypothesis>> {
    follow(
        pair,
        poses.iter().map(|&pose| PoseHypothesis::start(pair, pose, model.parameters())).collect(),
        None,
    )
}

/// The best of `hypotheses`, the first of which stands out, and all that fit about as well: others of them, and
/// repeats in an image.
pub fn winner(
    pair: &Pair,
    mut hypotheses: Vec<PoseHypothesis>,
    seed: u64,
) -> Result<(PoseHypothesis, Vec<PoseHypothesis>)> {
    let best = &hypotheses[0];
    let echoes = |(index, side)| {
        let attempt =
            Attempt { look: Look::Detail, side, model: AlignModel::Rigid, seed: random::key(seed, index) };
        pair.context.stage("search", || attempt.echoes(pair, best))
    };
    let echoes = ECHO_SIDES.into_iter().enumerate().map(echoes).collect::<Result<Vec<_>>>()?.concat();
    let repeats = pair.context.stage("polish", || {
        let echoes =
            echoes.into_iter().map(|pose| PoseHypothesis::start(pair, pose, AlignModel::Rigid.parameters()));
        let levels = best.polls.par_iter().filter(|poll| poll.stands_out());
        let forks = levels.filter_map(|poll| best.fork(pair, poll).transpose()).collect::<Result<_>>()?;
        Ok([follow(pair, echoes.collect(), Some(best))?, follow(pair, forks, Some(best))?])
    })?;
    hypotheses.extend(repeats.into_iter().flatten());
    // The search may have found a repeat, and the echoes the true pose.
    rank(&mut hypotheses);
    let best = hypotheses.remove(0);
    hypotheses.retain(|other| height_ratio(other, &best) >= EQUAL);
    Ok((best, hypotheses))
}

/// Whether `attempt` finds a better fit than `best` in B's mirror image. A scene that is symmetric in part fits both.
pub fn mirror_wins(pair: &Pair, attempt: &Attempt, best: &PoseHypothesis) -> Result<bool> {
    let mirrored =
        Pair { context: pair.context, scenes: [pair.scenes[0].clone(), pair.scenes[1].mirrored()] };
    let poses = pair.context.stage("search", || attempt.candidates(&mirrored))?;
    let rivals = pair.context.stage("polish", || contenders(&mirrored, &poses, attempt.model))?;
    let agreeing_area = |hypothesis: &PoseHypothesis| {
        hypothesis
            .polls
            .last()
            .map_or(0.0, |poll| hypothesis.overlap.area * poll.agreeing() as f64 / poll.votes.len() as f64)
    };
    Ok(rivals.iter().any(|rival| {
        rival.stands_out()
            && height_ratio(rival, best) > MIRROR_GAIN
            && agreeing_area(rival) >= agreeing_area(best)
    }))
}

/// Takes the best of `hypotheses` to their ends, but for those that run into `known`.
fn follow(
    pair: &Pair,
    mut hypotheses: Vec<PoseHypothesis>,
    known: Option<&PoseHypothesis>,
) -> Result<Vec<PoseHypothesis>> {
    while !hypotheses.iter().all(PoseHypothesis::has_ended) {
        hypotheses.par_iter_mut().try_for_each(|hypothesis| hypothesis.descend(pair))?;
        hypotheses.retain(|hypothesis| known.is_none_or(|known| !hypothesis.is_same_as(known)));
        rank(&mut hypotheses);
        hypotheses.truncate(FOLLOWED);
    }
    hypotheses.retain(|hypothesis| hypothesis.prominence() >= CONTENDING);
    Ok(hypotheses)
}

/// Sorts by prominence, those that stand out first, and drops each hypothesis that repeats a better one.
fn rank(hypotheses: &mut Vec<PoseHypothesis>) {
    hypotheses.sort_by(|one, other| {
        other.stands_out().cmp(&one.stands_out()).then(other.prominence().total_cmp(&one.prominence()))
    });
    for hypothesis in std::mem::take(hypotheses) {
        if !hypotheses.iter().any(|better| hypothesis.is_same_as(better)) {
            hypotheses.push(hypothesis);
        }
    }
}

/// The height of the peak of `other` over that of `best`, at the level that ends the shorter of the two.
fn height_ratio(other: &PoseHypothesis, best: &PoseHypothesis) -> f64 {
    let step = [other, best]
        .iter()
        .filter_map(|hypothesis| hypothesis.polls.last())
        .map(|poll| poll.step)
        .fold(0.0, f64::max);
    let height = |hypothesis: &PoseHypothesis| {
        let apart = |own: f64| (own / step).ln().abs();
        hypothesis
            .polls
            .iter()
            .min_by(|one, other| apart(one.step).total_cmp(&apart(other.step)))
            .map_or(0.0, |poll| poll.height)
    };
    height(other) / height(best)
}
