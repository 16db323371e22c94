//! Whether a pair's support can be trusted, and the reason if not.
//!
//! Support is judged on the matches that needed no model to be found: guided matching finds some near any model.
//! What [contradicts](super::contradiction) it is counted afterwards, when every feature has had its chance.

use tiepoint_core::{Error, RefusalKind, Result};
use tiepoint_scene::Contradiction;

use super::correspondence::Correspondence;
use super::coverage::{Coverage, hull_area};
use super::grid::Point;
use crate::geometry::{Choice, Estimate, ModelKind, Problem, log_false_alarms, spread};

/// Fewer matches are never trusted, whatever the odds: repeated patterns do not match by pure chance.
pub const MIN_SUPPORT: usize = 15;
/// The decimal logarithm of how often chance may give as much support.
const MAX_LOG_FALSE_ALARMS: f64 = -6.0;
/// The matches must span this share of at least one image. A shared logo or time stamp spans less.
const MIN_OVERLAP: f64 = 0.03;

fn refuse<T>(kind: RefusalKind, reason: String) -> Result<T> {
    Err(kind.error(reason))
}

/// `None` for a refusal. Other errors stay.
pub fn unless_refused<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::Refused(_)) => Ok(None),
        result => result.map(Some),
    }
}

pub fn require_features(counts: [usize; 2]) -> Result<()> {
    match counts.into_iter().zip(["first", "second"]).find(|(count, _)| *count < MIN_SUPPORT) {
        Some((count, which)) => refuse(
            RefusalKind::TooFewFeatures,
            format!(
                "the {which} image has {count} features: it is blank, blurred or too small to match; `tiepoint align` needs none"
            ),
        ),
        None => Ok(()),
    }
}

/// Why `support` of `matches` is no result.
pub fn unrelated<T>(matches: usize, support: usize, wanted: Option<ModelKind>) -> Result<T> {
    let causes = "the images show different scenes, overlap too little or differ too much in view; \
                  if they come from different sensors, try `tiepoint align`";
    refuse(
        RefusalKind::NoOverlap,
        match wanted {
            _ if matches < MIN_SUPPORT => format!("only {matches} features look alike: {causes}"),
            Some(kind) if kind.is_planar() => {
                format!(
                    "only {support} of {matches} matches agree on one {kind} model: it does not suit the pair (try --model auto), or {causes}"
                )
            }
            _ => format!(
                "only {support} of {matches} matches agree on one geometry, too few to rule out chance: {causes}"
            ),
        },
    )
}

/// Why the tiles of two scenes gave no result.
pub fn nothing_in_overlap<T>(sought: usize, support: usize) -> Result<T> {
    if sought < MIN_SUPPORT {
        refuse(
            RefusalKind::TooFewFeatures,
            format!(
                "the overlap has {sought} points to match: it is too small, featureless, masked or all nodata"
            ),
        )
    } else {
        refuse(
            RefusalKind::NoOverlap,
            format!(
                "only {support} of {sought} points in the overlap match and agree with their neighbours: it is cloud or water, shows other ground, is too small, or is riddled with nodata; if the images come from different sensors, try `tiepoint align`"
            ),
        )
    }
}

/// Fails unless chance would hardly give `estimate` its `support` among the problem's matches.
pub fn require_odds(
    problem: &Problem,
    estimate: &Estimate,
    support: usize,
    wanted: Option<ModelKind>,
) -> Result<()> {
    if support < MIN_SUPPORT || log_false_alarms(problem, estimate, support) > MAX_LOG_FALSE_ALARMS {
        return unrelated(problem.matches.len(), support, wanted);
    }
    Ok(())
}

/// Fails unless `correspondences` are spread widely enough. `blame_model` says that a given model left most matches out.
pub fn require_span(
    correspondences: &[Correspondence],
    coverage: impl Fn(usize, &mut dyn Iterator<Item = Point>) -> Coverage,
    blame_model: bool,
) -> Result<()> {
    let spanned = |side: usize| {
        let points = || spread(correspondences, 512).map(|correspondence| correspondence.point(side));
        let coverage = coverage(side, &mut points());
        (hull_area(points()) / coverage.area as f64).min(coverage.share)
    };
    let support = correspondences.len();
    let overlap = spanned(0).max(spanned(1));
    if overlap >= MIN_OVERLAP {
        return Ok(());
    }
    let hint = if blame_model { ", or the model suits only that part (try --model auto)" } else { "" };
    refuse(
        RefusalKind::NoOverlap,
        format!(
            "{support} matches agree, but span {:.1}% of the images where {}% is needed: the images barely overlap{hint}",
            (1000.0 * overlap).floor() / 10.0,
            100.0 * MIN_OVERLAP
        ),
    )
}

/// The refusal of a pair that had support only on a stamp.
pub fn blame_stamp(error: Error) -> Error {
    match error {
        Error::Refused(_) => RefusalKind::NoOverlap.error(
            "only a few small parts match, at the same pixels of both images, as a burnt-in date or logo does: the images \
             seem to show different scenes; if those parts are the scene, crop both images to them",
        ),
        other => other,
    }
}

/// Fails if missing features contradict the tie points.
pub fn require_no_contradiction(found: Option<Contradiction>) -> Result<()> {
    found.map_or(Ok(()), |contradiction| {
        refuse(RefusalKind::LookAlike, format!(
            "{contradiction}: the images seem to show two things that look alike; if it is the same thing, \
             leave out what hides it or has changed with --mask and --mask-b, or add photos in between and use `tiepoint match-all`"
        ))
    })
}

/// Whether a model explains under half of the matches, with enough of them to tell that from bad matching.
pub fn is_partial(matches: usize, support: usize) -> bool {
    2 * support < matches && support > 100
}

/// What the user should know of a result that is trusted.
pub fn warnings(choice: &Choice, matches: usize, support: usize) -> Vec<String> {
    let kind = choice.estimate.fit.kind;
    let warning = match (kind.is_planar(), choice.off_plane) {
        (false, Some(0)) => "the scene is flat or the camera only turned: the tie points hold, but they do not determine a fundamental matrix".into(),
        (true, Some(left_out)) if 50 * left_out > support => {
            let share = 100.0 * left_out as f64 / (left_out + support) as f64;
format!("{share:.0}% of the matches lie off the main plane and were left out; --model fundamental keeps them")
        }
        (true, None) if is_partial(matches, support) => {
            format!("the {kind} model explains only {}% of the matches; --model auto may keep more", 100 * support / matches)
        }
        _ => return Vec::new(),
    };
    vec![warning]
}
