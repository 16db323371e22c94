//! Whether a pose can be trusted, and the reason if not.
//!
//! Lengths are root mean squares over the overlap, in pixels of the coarser image.

use nalgebra::Matrix3;
use tiepoint_core::{RefusalKind, Result};

use super::drift::Drift;
use super::hypothesis::{Pair, PoseHypothesis};
use super::patch::Overlap;
use super::polish::polish;
use super::poll::Poll;
use super::pose::{PARAMETERS, distance, simplified, spread};
use super::scene::Scene;
use super::{AlignModel, AlignOptions};

/// An image with a shorter side holds too few patches.
const MIN_SIDE: usize = 48;
/// Nor may one side be more times as long as the other.
const MAX_ASPECT: usize = 200;
/// The error that is allowed by default: this many pixels,
const TOLERANCE_PIXELS: f64 = 1.0;
/// or this share of the overlap's side if that is more.
const TOLERANCE_SHARE: f64 = 0.001;
/// This many standard errors must lie within it.
const CAUTION: f64 = 1.6;
/// A distortion must lie within it this many times: a quadratic shows only a part of relief, and the polish follows the
/// patches with the most detail.
const UNSEEN: f64 = 2.0;
/// This many tolerances are no longer noise.
const FAR: f64 = 2.0;
/// The share of the clear votes that may lie that far off.
const MAX_DISSENT: f64 = 0.12;
/// The share of the patches that must agree, at some level. A shared logo covers less.
const MIN_SUPPORT: f64 = 0.28;
/// A simpler model is as good if its error is below this many times the affine one's,
const SIMPLER_ERROR_FACTOR: f64 = 1.4;
/// plus this.
const SIMPLER_ERROR_MARGIN: f64 = 0.05;
/// Where the last polish stops, in steps.
const PRECISION: f64 = 0.004;

/// A pose that can be trusted.
pub struct Judged<'a> {
    pub model: AlignModel,
    pub pose: Matrix3<f64>,
    pub error: f64,
    pub poll: &'a Poll,
    pub overlap: &'a Overlap,
}

fn refuse<T>(kind: RefusalKind, reason: String) -> Result<T> {
    Err(kind.error(reason))
}

pub fn require_size(sizes: [[usize; 2]; 2]) -> Result<()> {
    let is_unfit = |[width, height]: [usize; 2]| {
        width.min(height) < MIN_SIDE.max(width.max(height).div_ceil(MAX_ASPECT))
    };
    match sizes.into_iter().zip(["first", "second"]).find(|(size, _)| is_unfit(*size)) {
        Some(([width, height], which)) => refuse(
            RefusalKind::TooFewFeatures,
            format!(
                "the {which} image is too small or too narrow to align: it has {width} x {height} pixels, and each side needs {MIN_SIDE}, and 1/{MAX_ASPECT} of the other"
            ),
        ),
        None => Ok(()),
    }
}

pub fn require_content(scenes: &[Scene; 2]) -> Result<()> {
    let is_empty = |scene: &Scene| scene.area.sqrt() / scene.pixel() < 0.99 * MIN_SIDE as f64;
    match scenes.iter().zip(["first", "second"]).find(|(scene, _)| scene.is_flat || is_empty(scene)) {
        Some((scene, which)) if is_empty(scene) => refuse(
            RefusalKind::TooFewFeatures,
            format!("the {which} image holds too little data to align: nearly all of it is masked or nodata"),
        ),
        Some((_, which)) => refuse(
            RefusalKind::TooFewFeatures,
            format!("the {which} image is blank: all its pixels have one value; check --band"),
        ),
        None => Ok(()),
    }
}

pub fn unrelated<T>(wanted: Option<AlignModel>) -> Result<T> {
    let causes =
        "the images show different scenes, overlap too little or share too little detail, or one is mirrored";
    refuse(
        RefusalKind::NoOverlap,
        match wanted {
            None | Some(AlignModel::Affine) => format!("no motion stands out from chance: {causes}"),
            Some(model) => format!(
                "no {model} motion stands out from chance: the model does not suit the pair (try --model auto), or {causes}"
            ),
        },
    )
}

pub fn mirrored<T>() -> Result<T> {
    refuse(RefusalKind::Mirrored, "one image is mirrored: a motion fits what is symmetric in the scene, but the mirror image fits more; flip one of them first".into())
}

/// The pose of `hypothesis`, which stands out, as the wanted model or else the simplest that fits.
pub fn judge<'a>(
    pair: &Pair,
    hypothesis: &'a PoseHypothesis,
    equals: &[PoseHypothesis],
    options: &AlignOptions,
) -> Result<Judged<'a>> {
    let (poll, overlap) = (hypothesis.polls.last().expect("it stands out"), &hypothesis.overlap);
    let pixel = pair.pixel(&hypothesis.pose);
    let tolerance =
        options.tolerance_px.unwrap_or(TOLERANCE_PIXELS.max(TOLERANCE_SHARE * overlap.area.sqrt() / pixel));
    let patches = hypothesis.patches(pair, poll.step)?;
    let polished =
        |start: &Matrix3<f64>, parameters| polish(&patches, start, parameters, poll.step, PRECISION);
    let general = polished(&hypothesis.pose, PARAMETERS);
    let gap = |pose: &Matrix3<f64>| distance(&general, pose, &overlap.points) / pixel;
    let own_error = affine_error(hypothesis, &general, pixel, tolerance)?;
    if let Some(apart) = equals.iter().map(|equal| gap(&equal.pose)).find(|&apart| apart > FAR * tolerance) {
        return refuse(
            RefusalKind::Ambiguous,
            format!(
                "two motions that lie {apart:.0} px apart fit about equally well: the scene repeats itself, is symmetric, or has parts that moved; crop or mask it"
            ),
        );
    }
    let centre = spread(&overlap.points).0;
    let fitted = |model: AlignModel| {
        let pose = match model.parameters() {
            PARAMETERS => general,
            fewer => polished(&simplified(&general, fewer, centre), fewer),
        };
        Judged { model, pose, error: own_error.hypot(gap(&pose)), poll, overlap }
    };
    let is_as_good =
        |fit: &Judged| fit.error <= tolerance.min(SIMPLER_ERROR_FACTOR * own_error + SIMPLER_ERROR_MARGIN);
    let simplest = || {
        AlignModel::ALL.into_iter().map(fitted).find(is_as_good).unwrap_or_else(|| fitted(AlignModel::Affine))
    };
    match options.model.map_or_else(simplest, fitted) {
        fit if fit.error <= tolerance => Ok(fit),
        Judged { model, error, .. } => refuse(
            RefusalKind::PoorFit,
            format!(
                "the {model} model misses by {error:.2} px, where {tolerance:.2} is allowed; use --model {}",
                simplest().model
            ),
        ),
    }
}

/// The error of the affine `pose` at the end of `hypothesis`. Fails unless that is within `tolerance` for sure.
fn affine_error(hypothesis: &PoseHypothesis, pose: &Matrix3<f64>, pixel: f64, tolerance: f64) -> Result<f64> {
    let (last, points) = (hypothesis.polls.last().expect("it stands out"), &hypothesis.overlap.points);
    let most = |measure: &dyn Fn(&Poll) -> f64| hypothesis.polls.iter().map(measure).fold(0.0, f64::max);
    let (affine, quadratic) = (Drift::affine(last, pose, points), Drift::quadratic(last, pose, points));
    let (noise, distortion) = (affine.error / pixel, quadratic.beyond_noise() / pixel);
    let at_worst = (CAUTION * noise).hypot(distortion);
    let dissent = most(&|poll| poll.dissent(pose, FAR * tolerance * pixel));
    let support =
        most(&|poll| if poll.stands_out() { poll.agreeing() as f64 / poll.votes.len() as f64 } else { 0.0 });
    if dissent > MAX_DISSENT || UNSEEN * distortion > tolerance {
        refuse(
            RefusalKind::SeveralMotions,
            format!(
                "the images show one scene, but no affine motion fits all of it to {tolerance:.2} px: there is perspective or relief, or parts \
             have moved; align a smaller part, or raise --tolerance"
            ),
        )
    } else if support < MIN_SUPPORT || (quadratic.error > FAR * tolerance * pixel && at_worst <= tolerance) {
        refuse(RefusalKind::NoOverlap, "the images agree only in a part of their overlap, too small to vouch for the rest; mask what differs, such as cloud or a logo".into())
    } else if at_worst > tolerance {
        refuse(
            RefusalKind::PoorFit,
            format!(
                "the best motion may be {at_worst:.2} px off, where {tolerance:.2} is allowed: an image is too blurred or noisy for that; raise --tolerance"
            ),
        )
    } else {
        Ok(noise.hypot(distortion))
    }
}
