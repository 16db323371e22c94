//! Whether a pair's support can be trusted, and the reason if not.
//!
//! It is judged on the matches that needed no model to be found: guided matching finds some near any model.

use tiepoint_core::{Error, Result};

use super::coverage::{Coverage, hull_area};
use super::link::Side;
use super::neighbours::Patch;
use crate::geometry::{Choice, ModelKind, Problem, log_false_alarms, spread};

/// Fewer matches are never trusted, whatever the odds: repeated patterns do not match by pure chance.
pub const MIN_SUPPORT: usize = 15;
/// The decimal logarithm of how often chance may give as much support.
const MAX_LOG_FALSE_ALARMS: f64 = -6.0;
/// The matches must span this share of at least one image. A shared logo or time stamp spans less.
const MIN_OVERLAP: f64 = 0.03;

fn refuse<T>(reason: String) -> Result<T> {
    Err(Error::NoReliableResult(reason))
}

pub fn require_features(counts: [usize; 2]) -> Result<()> {
    match counts.into_iter().zip(["first", "second"]).find(|(count, _)| *count < MIN_SUPPORT) {
        Some((count, which)) => refuse(format!(
            "the {which} image has {count} features: it is blank, blurred or too small to match"
        )),
        None => Ok(()),
    }
}

/// Why `support` of `matches` is no result.
pub fn unrelated<T>(matches: usize, support: usize, wanted: Option<ModelKind>) -> Result<T> {
    let causes = "the images show different scenes, overlap too little or differ too much in view";
    refuse(match wanted {
        _ if matches < MIN_SUPPORT => format!("only {matches} features look alike: {causes}"),
        Some(kind) if kind.is_planar() => {
            format!(
                "only {support} of {matches} matches agree on one {kind} model: it does not suit the pair (try --model auto), or {causes}"
            )
        }
        _ => format!(
            "only {support} of {matches} matches agree on one geometry, too few to rule out chance: {causes}"
        ),
    })
}

/// Fails unless `patches`, the matches that fit `choice` and their neighbours, are many and spread enough.
pub fn require_support(
    sides: &[Side; 2],
    problem: &Problem,
    choice: &Choice,
    patches: &[Patch],
    wanted: Option<ModelKind>,
) -> Result<()> {
    let (matches, support) = (problem.matches, patches.len());
    if support < MIN_SUPPORT || log_false_alarms(problem, &choice.estimate, support) > MAX_LOG_FALSE_ALARMS {
        return unrelated(matches.len(), support, wanted);
    }
    let spanned = |side: usize| {
        let (grey, points) =
            (sides[side].grey, || spread(patches, 512).map(|patch| [patch.link.a, patch.link.b][side]));
        let hull = hull_area(points()) / grey.size().iter().product::<usize>() as f64;
        hull.min(Coverage::of(grey, points()).share)
    };
    let overlap = spanned(0).max(spanned(1));
    if overlap >= MIN_OVERLAP {
        return Ok(());
    }
    let hint = if 2 * support < matches.len() && wanted.is_some() {
        ", or the model suits only that part (try --model auto)"
    } else {
        ""
    };
    refuse(format!(
        "{support} matches agree, but span {:.1}% of the images where {}% is needed: the images barely overlap{hint}",
        (1000.0 * overlap).floor() / 10.0,
        100.0 * MIN_OVERLAP
    ))
}

/// What the user should know of a result that is trusted.
pub fn warnings(choice: &Choice, matches: usize, support: usize) -> Vec<String> {
    let kind = choice.estimate.fit.kind;
    let warning = match (kind.is_planar(), choice.off_plane) {
        (false, Some(0)) => "the scene is flat or the camera only turned: the tie points hold, but they do not determine a fundamental matrix".into(),
        (true, Some(left_out)) if 50 * left_out > support => {
            format!("{left_out} matches off the main plane were left out; --model fundamental keeps them")
        }
        (true, None) if 2 * support < matches && support > 100 => {
            format!("the {kind} model explains only {support} of {matches} matches; --model auto may keep more")
        }
        _ => return Vec::new(),
    };
    vec![warning]
}
