//! Rivals that no rigid motion gives: the source's mirror image, and the source at another scale.
//!
//! If one of them fits far better, any rigid pose is wrong, however well a part of the scans agrees at it.

use tiepoint_cloud::index::{Motion, NONE};
use tiepoint_core::RefusalKind::{Mirrored, WrongScale};
use tiepoint_core::{Refusal, Result};
use tiepoint_geometry::Similarity;

use crate::candidate::{Candidate, Source};
use crate::coarse_scan::CoarseScan;
use crate::refine::FROM_NEARBY;
use crate::rigid::Pose;
use crate::scaled_icp::{self, MAX_SCALE};
use crate::search::{EFFORTS, Findings, Search};
use crate::symmetric_poses::Profiles;
use crate::units::{CENTIMETRES, FEET, INCHES, METRES, MILLIMETRES, Unit};
use crate::verdict::{COMPARABLE, Judgement, are_distinct, most_promising, winner};

/// Files are seldom distorted, so a distorted fit needs this many times the evidence of a rigid one, and of chance.
const FAR_BETTER: f64 = 2.0;
/// A scale is real if it shrinks the mean gap to this share, or multiplies the significance by this much.
const MAX_GAP_SHARE: f32 = 0.6;
const MIN_SCALE_GAIN: f64 = 1.25;
/// The search for a scale starts from this many of the poses that do not fit.
const SCALED_STARTS: usize = 3;
/// Units that get mixed up, the shorter first.
const UNIT_PAIRS: [[Unit; 2]; 4] =
    [[FEET, METRES], [MILLIMETRES, CENTIMETRES], [INCHES, FEET], [INCHES, METRES]];
/// Those are tried that bring the scans' sizes within this factor.
const LIKE_SIZES: f64 = 2.0;

const MIRROR_IMAGE: &str = "the source fits far better as its mirror image: one file has x and y swapped, or an axis reversed, as \
                            left-handed systems have; correct that file's columns";
const SYMMETRIC: &str = "the source's mirror image fits nearly as well, and parts of the scans disagree either way: the structure is \
                         symmetric, and they may show different sides of it; give a rough pose with --init, or add a scan that shows \
                         what is unique";

/// The refusal of `best`, if the source fits far better when it is distorted, or if its mirror image casts doubt on it.
pub fn challenge(
    search: &Search,
    best: &Candidate,
    found: &Findings,
    source: Source,
) -> Result<Option<Judgement>> {
    let is_better = |other: &Candidate| {
        other.evidence() > FAR_BETTER * best.evidence()
            || other.evidence() > COMPARABLE * best.evidence() && other.outshines(best)
    };
    // What fits mirrored too cannot tell one side of a structure from the other, so then no contradiction is excused.
    let casts_doubt = |other: &Candidate| {
        source == Source::Search
            && !best.is_spotless()
            && other.evidence() > COMPARABLE * best.evidence()
            && !best.outshines(other)
    };
    search.context.stage("rivals", || {
        let (scaled, mirrored) = rayon::join(
            || rescaled(search, best),
            || mirrored(search, mirrored_poses(search, best, found)?, found),
        );
        Ok(match (scaled?, mirrored?) {
            (Some(reason), _) => Some(Judgement::Unfit(WrongScale.because(reason))),
            (_, Some(other)) if is_better(&other) => Some(Judgement::Unfit(Mirrored.because(MIRROR_IMAGE))),
            (_, Some(other)) if casts_doubt(&other) => Some(Judgement::Rivalled(SYMMETRIC.into())),
            _ => {
                in_other_units(search, is_better)?.map(|reason| Judgement::Unfit(WrongScale.because(reason)))
            }
        })
    })
}

/// Why no rigid pose could be trusted, if the source fits when it is distorted.
pub fn explain(search: &Search, found: &Findings) -> Result<Option<Refusal>> {
    if let Some(best) = winner(&found.candidates) {
        let Some(Judgement::Unfit(reason)) = challenge(search, best, found, Source::Given)? else {
            return Ok(None);
        };
        return Ok(Some(reason));
    }
    let rigid = found.candidates.iter().map(|own| own.evidence()).fold(0.0, f64::max);
    let is_better = |other: &Candidate| other.evidence() > FAR_BETTER * rigid.max(other.chance);
    search.context.stage("rivals", || {
        if let Some(reason) = in_other_units(search, is_better)? {
            return Ok(Some(WrongScale.because(reason)));
        }
        let mut starts: Vec<&Candidate> = found.candidates.iter().collect();
        starts.sort_by(|a, b| b.support().total_cmp(&a.support()));
        starts.dedup_by(|a, b| !are_distinct(search.coarse_scans, a, b));
        for near in starts.into_iter().take(SCALED_STARTS) {
            if let Some(reason) = rescaled(search, near)? {
                return Ok(Some(WrongScale.because(reason)));
            }
        }
        Ok(mirrored(search, Vec::new(), found)?.filter(is_better).map(|_| Mirrored.because(MIRROR_IMAGE)))
    })
}

/// The best pose of the source's mirror image, from `starts`, and from a search if the matches suggest one.
fn mirrored(search: &Search, starts: Vec<Pose>, found: &Findings) -> Result<Option<Candidate>> {
    if starts.is_empty() && !found.may_be_mirrored {
        return Ok(None);
    }
    // A reflection in a point turns a levelled scan upside down.
    let best = best_fit(&Search { levelled: false, ..*search }, -1.0, starts, found.may_be_mirrored)?;
    Ok(best.filter(|best| best.flaw.is_none()))
}

/// The mirrored poses of `best` that lay nearly as much of the source near the target. Matches hide these, since each feature
/// has only one.
fn mirrored_poses(search: &Search, best: &Candidate, found: &Findings) -> Result<Vec<Pose>> {
    if best.is_spotless() {
        return Ok(Vec::new());
    }
    let [source, target] = search.coarse_scans;
    let starts = match &found.profiles {
        Some(profiles) if profiles.pose == best.pose => profiles.mirrored_poses(),
        _ => Profiles::new(search.coarse_scans, &best.pose, search.levelled).mirrored_poses(),
    };
    let reflected = starts
        .iter()
        .map(|&start| Motion::from(start))
        .map(|motion| Motion { rotation: -motion.rotation, ..motion });
    let motions: Vec<Motion> = [best.pose.into()].into_iter().chain(reflected).collect();
    let nearest = target.scan.fine.index.nearest(
        search.context,
        &source.samples.index,
        &motions,
        0.6 * source.voxel as f32,
    )?;
    let weight = |partners: &[u32]| -> f32 {
        partners
            .iter()
            .zip(&source.distinctiveness)
            .filter(|(partner, _)| **partner != NONE)
            .map(|(_, weight)| weight)
            .sum()
    };
    let weights: Vec<f32> = nearest.chunks(source.samples.len()).map(weight).collect();
    let starts = starts.into_iter().zip(&weights[1..]);
    Ok(starts
        .filter(|(_, weight)| **weight > COMPARABLE as f32 * weights[0])
        .map(|(start, _)| start)
        .collect())
}

fn in_other_units(search: &Search, is_better: impl Fn(&Candidate) -> bool) -> Result<Option<String>> {
    let ratio = search.coarse_scans[0].scan.voxel / search.coarse_scans[1].scan.voxel;
    let [larger, smaller] = if ratio > 1.0 { ["source", "target"] } else { ["target", "source"] };
    for [short, long] in UNIT_PAIRS {
        let (count, unit, other_unit) = (long.metres / short.metres, short.name, long.name);
        let factor = if ratio > 1.0 { count.recip() } else { count };
        if (ratio * factor).ln().abs() < LIKE_SIZES.ln()
            && best_fit(search, factor, Vec::new(), true)?
                .is_some_and(|best| best.flaw.is_none() && is_better(&best))
        {
            return Ok(Some(format!(
                "the scans fit far better if the {larger} is in {unit} and the {smaller} in {other_unit}, a factor of {count:.2}; \
                 convert one, or state their coordinate systems"
            )));
        }
    }
    Ok(None)
}

fn rescaled(search: &Search, rigid: &Candidate) -> Result<Option<String>> {
    let Some(Similarity { pose, scale: factor }) = scaled_icp::run(search, rigid)? else { return Ok(None) };
    let is_closer = |other: &Candidate| {
        other.contact.mean_gap < MAX_GAP_SHARE * rigid.contact.mean_gap
            || other.significance() > MIN_SCALE_GAIN * rigid.significance().max(1.0)
    };
    // To refute a rigid pose, it need not have enough evidence to stand by itself.
    let suffices = |other: &Candidate| other.flaw.is_none() || rigid.flaw.is_none() && other.is_plausible();
    Ok(best_fit(search, factor, vec![pose], false)?.filter(suffices).filter(is_closer).map(|_| {
        format!(
            "the source fits far better at {factor:.3} times its size, which no rigid motion gives: a scale factor was applied to \
             one file, or it comes from photos and has no true scale; rescale it"
        )
    }))
}

/// The best pose of the source with its coordinates multiplied by `factor`: near `starts`, or also `anywhere`.
fn best_fit(search: &Search, factor: f64, starts: Vec<Pose>, anywhere: bool) -> Result<Option<Candidate>> {
    let (context, [source, target]) = (search.context, search.coarse_scans);
    let scaled = source.scan.scaled(context, factor)?;
    let is_like = factor.abs().ln().abs() < MAX_SCALE.ln();
    let voxel = if is_like { target.voxel } else { CoarseScan::common_voxel([&scaled, target.scan]) };
    let coarse = |scan| match anywhere {
        true => CoarseScan::new(context, scan, voxel, 0),
        false => CoarseScan::without_features(context, scan, voxel),
    };
    let other = (!is_like).then(|| coarse(target.scan)).transpose()?;
    let own = coarse(&scaled)?;
    let search = Search { coarse_scans: [&own, other.as_ref().unwrap_or(target)], ..*search };
    let mut found = Findings::default();
    found.candidates = search.follow(starts, FROM_NEARBY, Source::Search)?;
    if anywhere {
        search.add(&mut found, EFFORTS[0])?;
    }
    Ok(most_promising(&found.candidates).copied())
}
