//! Two photos, each whole on the device, to their tie points by SIFT.

use tiepoint_core::{Context, Result};
use tiepoint_image::wallis::{WallisOptions, filter_and_fill};
use tiepoint_image::{Grey, GreyPlane, Whole};

use super::correspondence::{self, Correspondence, Side, in_frame};
use super::neighbours::{self, Patch};
use super::result::{Law, Record};
use super::{
    Coverage, MatchOptions, PairMatch, contradiction, contrast, guided, refine, stamp, symmetry, verdict,
};
use crate::geometry::{Choice, Estimate, Frame, Match, Problem};
use crate::sift::{DeviceFeatures, Sift, SiftOptions};

/// By default a photo has one keypoint for this many pixels, within the two limits below.
const PIXELS_PER_KEYPOINT: usize = 180;
const MIN_KEYPOINTS: usize = 12_000;
const MAX_KEYPOINTS: usize = 32_000;

/// For scenes that are known to show the same ground, however much cloud hides of it.
pub fn run(context: &Context, wholes: &[Whole; 2], options: &MatchOptions) -> Result<PairMatch> {
    match_wholes(context, wholes, options, false)
}

/// As [`run`], but it refuses a pair that rests on a [`stamp`] or on [`symmetry`], or that its missing features [contradict](contradiction).
pub fn run_refusing_lookalikes(
    context: &Context,
    wholes: &[Whole; 2],
    options: &MatchOptions,
) -> Result<PairMatch> {
    match_wholes(context, wholes, options, true)
}

fn match_wholes(
    context: &Context,
    [a, b]: &[Whole; 2],
    options: &MatchOptions,
    refuses_lookalikes: bool,
) -> Result<PairMatch> {
    let (a, b) = context.stage("grey", || Ok(rayon::join(|| a.grey(), || b.grey())))?;
    let greys = [a?, b?];
    let upload = |side: usize| greys[side].upload(context);
    let ((a, b), wallis) = context.stage("upload", || {
        let decide = || options.wallis.map_or_else(|| contrast::wants_wallis(&greys), Ok);
        Ok(rayon::join(|| rayon::join(|| upload(0), || upload(1)), decide))
    })?;
    let (wallis, planes, mut sift) = (wallis?, [a?, b?], Sift::new(context));
    let mut extract = |grey: &Grey, plane: &GreyPlane| -> Result<DeviceFeatures> {
        let filtered =
            wallis.then(|| context.stage("wallis", || evened(context, grey, plane))).transpose()?;
        let by_size =
            (grey.size().iter().product::<usize>() / PIXELS_PER_KEYPOINT).clamp(MIN_KEYPOINTS, MAX_KEYPOINTS);
        let options = sift_options(grey, wallis, options.max_keypoints.unwrap_or(by_size));
        context.stage("sift", || sift.extract(filtered.as_ref().unwrap_or(plane), &options))
    };
    let found = [extract(&greys[0], &planes[0])?, extract(&greys[1], &planes[1])?];
    drop(sift);
    verdict::require_features(found.each_ref().map(|features| features.keypoints.len()))?;
    let side = |index: usize| Side::new(&greys[index], &found[index]);
    let (matches, (in_a, in_b)) = context.stage("match", || {
        Ok(rayon::join(
            || correspondence::by_descriptors(context, found.each_ref()),
            || rayon::join(|| side(0), || side(1)),
        ))
    })?;
    let pair =
        Pair { context, frame: Frame::new(greys.each_ref().map(Grey::size)), sides: [in_a?, in_b?], options };

    let (candidates, (choice, patches)) = context.stage("verify", || {
        let mut correspondences = correspondence::distinct(&pair.sides, matches?);
        // Guided matching will want the grid.
        let mut verified = rayon::join(|| pair.verify(&correspondences), || pair.sides[1].grid()).0?;
        let support = verified.1.iter().map(|patch| patch.correspondence);
        if refuses_lookalikes
            && stamp::stand_apart(support)
            && stamp::is_stamped(&correspondences, &pair.sides)
        {
            correspondences.retain(|correspondence| !stamp::is_still(correspondence));
            verified = pair.verify(&correspondences).map_err(verdict::blame_stamp)?;
        }
        Ok((correspondences, verified))
    })?;
    let matches = candidates.len();
    let (features, verified) = (pair.sides.each_ref().map(|side| side.keypoints.len()), patches.len());
    let record = Record {
        wallis,
        features,
        matches,
        verified,
        warnings: verdict::warnings(&choice, matches, verified),
    };
    let (mut estimate, patches) = context.stage("guided", || pair.extend(&choice.estimate, &patches))?;
    let mut correspondences: Vec<Correspondence> = patches.iter().map(|patch| patch.correspondence).collect();
    if refuses_lookalikes {
        let ties: Vec<[u32; 2]> =
            correspondences.iter().map(|correspondence| correspondence.places).collect();
        context.stage("verify", || {
            verdict::require_no_contradiction(contradiction::find(context, &pair.sides, &ties)?)?;
            symmetry::require_same_half(&pair, &correspondences, verified)
        })?;
    }
    if options.refine != Some(false) {
        (estimate, correspondences) = context.stage("refine", || {
            let moved = refine::correspondences(context, &greys, planes.each_ref(), &patches)?;
            Ok(pair.refit(&estimate, &moved))
        })?;
    }
    let coverage = [0, 1].map(|side| {
        Coverage::of(
            Some(&greys[side]),
            1,
            greys[side].size(),
            correspondences.iter().map(|correspondence| correspondence.point(side)),
        )
    });
    Ok(PairMatch::new(context.simd(), &pair.frame, correspondences, Law::Plain(estimate), coverage, record)
        .with_candidates(&candidates))
}

/// The Wallis filter of `plane`, which holds `grey`. Gaps take no part in it, and get the new mean.
pub fn evened(context: &Context, grey: &Grey, plane: &GreyPlane) -> Result<GreyPlane> {
    let with_gaps = grey.has_gaps().then(|| grey.upload_with_gaps(context)).transpose()?;
    filter_and_fill(context, with_gaps.as_ref().unwrap_or(plane), &WallisOptions::default(), 127.0)
}

pub fn sift_options(grey: &Grey, wallis: bool, cap: usize) -> SiftOptions {
    SiftOptions {
        contrast_threshold: contrast::threshold(grey, wallis),
        max_keypoints: Some(cap),
        ..Default::default()
    }
}

pub struct Pair<'a> {
    pub context: &'a Context,
    pub sides: [Side<'a>; 2],
    pub frame: Frame,
    pub options: &'a MatchOptions,
}

impl Pair<'_> {
    /// Finds the model, and judges its support.
    pub fn verify(&self, correspondences: &[Correspondence]) -> Result<(Choice, Vec<Patch>)> {
        let (matches, wanted) = (in_frame(&self.frame, correspondences), self.options.model);
        let problem = self.problem(&matches);
        let choice =
            (correspondences.len() >= verdict::MIN_SUPPORT).then(|| problem.choose(wanted)).flatten();
        let Some(choice) = choice else { return verdict::unrelated(correspondences.len(), 0, wanted) };
        let patches = self.agreeing(&choice.estimate, correspondences)?;
        verdict::require_odds(&problem, &choice.estimate, patches.len(), wanted)?;
        let supporting: Vec<Correspondence> = patches.iter().map(|patch| patch.correspondence).collect();
        let coverage = |side: usize, points: &mut dyn Iterator<Item = _>| {
            Coverage::of(self.sides[side].grey, 1, self.sides[side].size, points)
        };
        verdict::require_span(
            &supporting,
            coverage,
            wanted.is_some() && 2 * patches.len() < correspondences.len(),
        )?;
        Ok((choice, patches))
    }

    /// Adds the guided matches, and fits the model to all.
    pub fn extend(&self, estimate: &Estimate, patches: &[Patch]) -> Result<(Estimate, Vec<Patch>)> {
        let mut correspondences: Vec<Correspondence> =
            patches.iter().map(|patch| patch.correspondence).collect();
        correspondences.extend(guided::correspondences(
            self.context.backend(),
            &self.sides,
            &self.frame,
            estimate,
            patches,
        )?);
        let estimate = self.problem(&in_frame(&self.frame, &correspondences)).improve(estimate);
        Ok((estimate, self.agreeing(&estimate, &correspondences)?))
    }

    /// Fits the model again to `correspondences` that have moved, and gives those that it keeps.
    fn refit(
        &self,
        estimate: &Estimate,
        correspondences: &[Correspondence],
    ) -> (Estimate, Vec<Correspondence>) {
        let matches = in_frame(&self.frame, correspondences);
        let estimate = self.problem(&matches).improve(estimate);
        (estimate, self.problem(&matches).inliers(&estimate, correspondences))
    }

    /// The correspondences that fit the model and agree with their neighbours.
    fn agreeing(&self, estimate: &Estimate, correspondences: &[Correspondence]) -> Result<Vec<Patch>> {
        let inliers =
            self.problem(&in_frame(&self.frame, correspondences)).inliers(estimate, correspondences);
        // Sampson's distance shares a miss between the images; in one image it is √2 times as long.
        let widening = if estimate.fit.kind.is_planar() { 1.0 } else { std::f64::consts::SQRT_2 };
        let tolerance = (widening * estimate.threshold / self.frame.pixel) as f32;
        neighbours::agreeing(self.context.backend(), self.sides[0].size, &inliers, tolerance)
    }

    pub fn problem<'m>(&'m self, matches: &'m [Match]) -> Problem<'m> {
        Problem { simd: self.context.simd(), frame: &self.frame, matches, seed: self.options.seed }
    }
}
