//! Two photos to their ties, from their features alone. The features stay where they are, since other pairs share them.

use std::collections::BTreeSet;

use tiepoint_core::{Context, Result};
use tiepoint_scene::{Contradiction, Evidence, Overlap, TwoViewGeometry};

use super::correspondence::{self, Correspondence, Side, in_frame};
use super::photos::Pair;
use super::stamp::{cells, is_stamped, is_still};
use super::{MatchOptions, contradiction, symmetry, verdict};
use crate::block::{Resident, gather_evidence};
use crate::geometry::{Frame, ModelKind};

/// Up to this many matches may all be by chance. They are then looked at before the search, which is at its slowest there.
const FEW: usize = 200;
/// A match is backed if this many others roughly follow its rotation and scale,
const MIN_BACKERS: usize = 2;
/// within this share of the diagonal.
const BACKING_REACH: f32 = 0.15;
const ROUGHLY: f32 = 0.5;

/// What contradicts the `inliers` of two ordinary `photos`, if anything does.
pub fn contradiction(
    context: &Context,
    photos: [&Resident; 2],
    inliers: &[[u32; 2]],
) -> Result<Option<Contradiction>> {
    contradiction::find(context, &photos.map(Side::of), inliers)
}

/// Whether the tie points in `evidence` join the opposite halves of something symmetric. Few pairs are in doubt,
/// and only for those are the two `photos` loaded.
pub fn joins_opposite_halves(
    context: &Context,
    evidence: &Evidence,
    photos: impl FnOnce() -> Result<[Resident; 2]>,
) -> Result<bool> {
    if !symmetry::are_reversed(evidence.sample.iter().map(|tie| tie.pixels.map(Into::into))) {
        return Ok(false);
    }
    let photos = photos()?;
    let options = MatchOptions { model: Some(ModelKind::Fundamental), ..Default::default() };
    let frame = Frame::new(photos.each_ref().map(|photo| photo.size));
    symmetry::mirror_matches_as_well(&Pair {
        context,
        frame,
        sides: photos.each_ref().map(Side::of),
        options: &options,
    })
}

/// The ties of two `photos`; `None` if they have none that can be trusted.
pub fn tie(context: &Context, photos: [&Resident; 2], seed: u64) -> Result<Option<TwoViewGeometry>> {
    let sides = photos.map(Side::of);
    let mut correspondences = correspondence::distinct(
        &sides,
        correspondence::by_descriptors(context, photos.map(|photo| &photo.features))?,
    );
    let stamped = is_stamped(&correspondences, &sides);
    correspondences.retain(|correspondence| !(stamped && is_still(correspondence)));
    if correspondences.len() <= FEW && 2 * backed(&correspondences, photos[0].size) < verdict::MIN_SUPPORT {
        return Ok(None);
    }
    let options = MatchOptions { model: Some(ModelKind::Fundamental), seed, ..Default::default() };
    let pair = Pair { context, frame: Frame::new(photos.map(|photo| photo.size)), sides, options: &options };
    let Some((choice, verified)) = verdict::unless_refused(pair.verify(&correspondences))? else {
        return Ok(None);
    };
    let (estimate, patches) = pair.extend(&choice.estimate, &verified)?;
    let kept: Vec<Correspondence> = patches
        .iter()
        .map(|patch| patch.correspondence)
        .filter(|correspondence| !(stamped && is_still(correspondence)))
        .collect();
    if kept.len() < verdict::MIN_SUPPORT {
        return Ok(None);
    }
    let in_frame = in_frame(&pair.frame, &kept);
    let problem = pair.problem(&in_frame);
    let plane = (choice.off_plane == Some(0)).then(|| problem.choose(Some(ModelKind::Homography))).flatten();
    let mut inliers: Vec<[u32; 2]> = kept.iter().map(|correspondence| correspondence.places).collect();
    inliers.sort_unstable();
    Ok(Some(TwoViewGeometry {
        matches: correspondences
            .iter()
            .chain(&kept)
            .map(|correspondence| correspondence.places)
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect(),
        evidence: gather_evidence(context, photos, &inliers)?,
        inliers,
        fundamental: problem.model(&estimate).matrix,
        homography: plane.map(|plane| problem.model(&plane.estimate).matrix),
        overlap: Overlap {
            ties: kept.len(),
            cells: [0, 1].map(|side| cells(&kept, side, photos[side].size)),
        },
    }))
}

/// How many of `correspondences` have others nearby that move alike.
fn backed(correspondences: &[Correspondence], size: [usize; 2]) -> usize {
    let reach = BACKING_REACH * (size[0] as f32).hypot(size[1] as f32);
    let backs = |correspondence: &Correspondence, other: &Correspondence| {
        let (step, expected) =
            (other.a - correspondence.a, correspondence.similarity * (other.a - correspondence.a));
        step.norm_squared() < reach * reach
            && (other.b - correspondence.b - expected).norm_squared()
                < ROUGHLY * ROUGHLY * expected.norm_squared()
    };
    correspondences
        .iter()
        .filter(|correspondence| {
            correspondences.iter().filter(|other| backs(correspondence, other)).count() >= MIN_BACKERS
        })
        .count()
}
