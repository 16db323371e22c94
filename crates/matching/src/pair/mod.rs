//! Two images to verified tie points.
//!
//! | Stage | Runs on | Does |
//! |---|---|---|
//! | `grey`, `upload` | host | One band of each image, copied to the device once |
//! | `wallis` | device | Evens out the contrast, if `contrast` or the options call for it |
//! | `sift` | device | The strongest features, spread over each image |
//! | `match` | device | Mutual nearest descriptors that pass the ratio test |
//! | `verify` | both | The model (`geometry`) and the `verdict` on the host; the `neighbours`' agreement on the device |
//! | `guided` | both | More matches near the model on the device, then the last fit on the host |

mod contrast;
mod coverage;
mod grid;
mod guided;
mod link;
mod neighbours;
#[cfg(test)]
mod scenes;
#[cfg(test)]
mod tests;
mod verdict;
mod verify;

use std::fmt;

use tiepoint_core::cuda::Module;
use tiepoint_core::{Backend, Context, Result};
use tiepoint_image::wallis::{WallisOptions, filter_grey};
use tiepoint_image::{Grey, Image};

pub use self::coverage::Coverage;
use self::link::Side;
use self::verify::Pair;
use crate::descriptors::{self, mutual_matches};
use crate::geometry::{Model, ModelKind};
use crate::sift::{self, DeviceFeatures, Sift, SiftOptions};

/// The kernels of verification.
pub static KERNELS: [&Module; 2] = [&neighbours::cuda::KERNELS, &guided::cuda::KERNELS];
const HEADER: (&str, &str) = ("pair.cuh", include_str!("pair.cuh"));

const RATIO: f64 = 0.8;
/// By default an image has one keypoint for this many pixels, within `KEYPOINTS`.
const PIXELS_PER_KEYPOINT: usize = 180;
const KEYPOINTS: [usize; 2] = [12_000, 32_000];

/// Settings of [`match_images`]. The defaults are meant for any pair.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct MatchOptions {
    /// The kind of model; by default the simplest that explains the matches.
    pub model: Option<ModelKind>,
    /// Whether the Wallis filter comes first; by default, if much of an image lies in deep shadow.
    pub wallis: Option<bool>,
    /// The most keypoints in each image; by default from 12,000 to 32,000, by its size.
    pub max_keypoints: Option<usize>,
    /// Seeds the search for the model.
    pub seed: u64,
}

impl MatchOptions {
    /// Fails if an option is out of its range.
    pub fn validate(&self) -> Result<()> {
        SiftOptions { max_keypoints: self.max_keypoints, ..Default::default() }.validate()
    }
}

/// One point of the scene, seen in both images. The centre of the top-left pixel is (0, 0).
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct TiePoint {
    /// x and y in the first image.
    pub a: [f64; 2],
    /// x and y in the second.
    pub b: [f64; 2],
    /// How alike it looks in the two, up to 1.
    pub score: f64,
    /// Its distance from the model, lens term included, in pixels: in the second image, or Sampson's
    /// distance for a fundamental matrix.
    pub residual: f64,
}

/// The tie points of a pair, and how they were found.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PairMatch {
    /// From the top of the first image down.
    pub tie_points: Vec<TiePoint>,
    /// The model fitted to them.
    pub model: Model,
    /// The root mean square of their residuals.
    pub rms_px: f64,
    /// How they cover each image.
    pub coverage: [Coverage; 2],
    /// Whether the Wallis filter was applied.
    pub wallis: bool,
    /// The features found in each image.
    pub features: [usize; 2],
    /// The matches found by looks alone.
    pub matches: usize,
    /// Those of them that fit the model and their neighbours: what the verdict rests on.
    pub verified: usize,
    /// What the user should know, one line each.
    pub warnings: Vec<String>,
}

/// One line for a person: count, RMS, coverage and model.
impl fmt::Display for PairMatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (count, rms, kind) = (self.tie_points.len(), self.rms_px, self.model.kind);
        let [a, b] = self.coverage.each_ref().map(|coverage| 100.0 * coverage.share);
        let lens = if self.model.lens.is_some() { " with a lens term" } else { "" };
        write!(
            f,
            "{count} tie points, RMS {rms:.2} px, covering {a:.0}% of A and {b:.0}% of B; {kind} model{lens}"
        )
    }
}

/// Finds the tie points between two images.
///
/// Fails with [`Error::NoReliableResult`](tiepoint_core::Error::NoReliableResult) and a reason if the
/// images are blank, unrelated or barely overlap.
pub fn match_images(context: &Context, a: &Image, b: &Image, options: &MatchOptions) -> Result<PairMatch> {
    options.validate()?;
    context.install(|| {
        if let Backend::Cuda(gpu) = context.backend() {
            // Together, so that those that are not in the cache yet compile in parallel.
            context.stage("open", || {
                gpu.load(&[&sift::KERNELS[..], &[&descriptors::KERNELS], &KERNELS].concat())
            })?;
        }
        let greys =
            context.stage("grey", || Ok(<[Grey; 2]>::from(rayon::join(|| Grey::of(a), || Grey::of(b)))))?;
        let wallis = options.wallis.unwrap_or_else(|| greys.iter().any(contrast::has_deep_shadows));
        let mut sift = Sift::new(context);
        let in_a = features(context, &mut sift, &greys[0], wallis, options)?;
        let in_b = features(context, &mut sift, &greys[1], wallis, options)?;
        drop(sift);
        verdict::require_features([in_a.keypoints.len(), in_b.keypoints.len()])?;
        let found = context
            .stage("match", || mutual_matches(context, &in_a.descriptors, &in_b.descriptors, RATIO))?;
        let (side_a, side_b) = context.stage("download", || {
            Ok(rayon::join(|| Side::new(&greys[0], &in_a), || Side::new(&greys[1], &in_b)))
        })?;
        let pair = Pair::new(context, [side_a?, side_b?], options);
        let verified = context.stage("verify", || pair.verify(found))?;
        context.stage("guided", || pair.complete(verified, wallis))
    })
}

fn features(
    context: &Context,
    sift: &mut Sift,
    grey: &Grey,
    wallis: bool,
    options: &MatchOptions,
) -> Result<DeviceFeatures> {
    let mut plane = context.stage("upload", || grey.upload(context))?;
    if wallis {
        plane = context.stage("wallis", || filter_grey(context, &plane, &WallisOptions::default()))?;
    }
    let by_size =
        (grey.size().iter().product::<usize>() / PIXELS_PER_KEYPOINT).clamp(KEYPOINTS[0], KEYPOINTS[1]);
    let options = SiftOptions {
        contrast_threshold: contrast::threshold(grey, wallis),
        max_keypoints: Some(options.max_keypoints.unwrap_or(by_size)),
        ..Default::default()
    };
    context.stage("sift", || sift.extract(&plane, &options))
}
