//! Two images of different sensors to the motion between them, by mutual information and with no starting guess.
//!
//! | File | Does |
//! |---|---|
//! | `scene`, `raster` | Each image at every level of detail |
//! | `look`, `information`, `search` | Candidates: swarms over every rotation, translation and scale, on small pictures |
//! | `hypothesis` | Takes a candidate from coarse to fine. At each level it cuts the overlap into `patch`es, `polish`es the pose, and `poll`s the patches |
//! | `contest` | The best hypothesis, and any other that is as good |
//! | `drift`, `verdict` | The error of the best, its model, and the reason if it cannot be trusted |
//!
//! The swarms run on the device. The rest is a few hundred small windows whatever the images' size, in steps that
//! each depend on the last, and runs on the host.

mod contest;
mod drift;
mod hypothesis;
pub mod information;
mod look;
mod options;
mod patch;
mod polish;
mod poll;
mod pose;
mod result;
mod scene;
mod search;
#[cfg(test)]
mod tests;
mod verdict;

use nalgebra::{Matrix2, Matrix3};
use tiepoint_core::{Backend, Context, Error, Result};
use tiepoint_image::{Band, Image};
use tiepoint_swarm::{flight, random};

use self::hypothesis::{Pair, PoseHypothesis};
use self::look::Look;
pub use self::options::{AlignModel, AlignOptions};
pub use self::result::ImageAlignment;
use self::scene::Scene;
use self::search::Attempt;
use crate::pair::Maps;

/// These are tried, each with a seed of its own, until a pose stands out. Simpler motions come first: they are found
/// much sooner, and the polish adds a little stretch.
const ATTEMPTS: [Attempt; 8] = [
    Attempt { look: Look::Detail, side: 64.0, model: AlignModel::Rigid, seed: 0 },
    Attempt { look: Look::Detail, side: 64.0, model: AlignModel::Similarity, seed: 0 },
    Attempt { look: Look::Edges, side: 80.0, model: AlignModel::Rigid, seed: 0 },
    Attempt { look: Look::Edges, side: 80.0, model: AlignModel::Similarity, seed: 0 },
    Attempt { look: Look::Detail, side: 64.0, model: AlignModel::Affine, seed: 0 },
    Attempt { look: Look::Levels, side: 80.0, model: AlignModel::Rigid, seed: 0 },
    Attempt { look: Look::Levels, side: 80.0, model: AlignModel::Similarity, seed: 0 },
    Attempt { look: Look::Edges, side: 80.0, model: AlignModel::Affine, seed: 0 },
];

/// Finds the motion between two images whose grey levels may be related in any way, such as an optical and a radar
/// image, or a photo and a thermal one.
///
/// Fails with [`Error::NoReliableResult`] and a reason if no motion
/// stands out from chance, if several do, if a mirror image fits better, or if the best is not accurate all over the overlap.
pub fn align_images(
    context: &Context,
    a: &Image,
    b: &Image,
    options: &AlignOptions,
) -> Result<ImageAlignment> {
    align_bands(context, [Band::of(a), Band::of(b)], options)
}

/// As [`align_images`], for one band of each, with masks, and for images of any size.
pub fn align_bands(context: &Context, bands: [Band; 2], options: &AlignOptions) -> Result<ImageAlignment> {
    align_bands_with_kind(context, bands, options).map_err(Error::without_kind)
}

/// As [`align_bands`], with the kind of a refusal.
pub fn align_bands_with_kind(
    context: &Context,
    bands: [Band; 2],
    options: &AlignOptions,
) -> Result<ImageAlignment> {
    options.validate()?;
    bands.iter().try_for_each(Band::validate)?;
    verdict::require_size(bands.map(|band| band.size(1)))?;
    let maps = Maps::of(&bands);
    let placed = maps.b_from_a().filter(|matrix| matrix.determinant().is_normal());
    let pair = context.stage("read", || {
        let unplaced = Matrix2::new(1.0, 0.0, 0.0, if maps.are_mirrored() { -1.0 } else { 1.0 });
        let b_from_ground = placed.map_or(unplaced, |matrix| pose::linear(&matrix));
        Ok(Pair {
            context,
            scenes: [Scene::read(bands[0], Matrix2::identity())?, Scene::read(bands[1], b_from_ground)?],
        })
    })?;
    verdict::require_content(&pair.scenes)?;
    if let Backend::Cuda(gpu) = context.backend() {
        context.stage("open", || gpu.load(&[&flight::KERNELS, &information::KERNELS]))?;
    }
    let (attempt, hypotheses) =
        first_standing(&pair, placed.map(|matrix| pair.on_grounds(&matrix)), options)?;
    let (best, equals) = contest::winner(&pair, hypotheses, options.seed)?;
    let judged = context.stage("polish", || verdict::judge(&pair, &best, &equals, options))?;
    // Georeferencing says which way round the images are.
    if placed.is_none() && contest::mirror_wins(&pair, &attempt, &best)? {
        return verdict::mirrored();
    }
    Ok(ImageAlignment::new(&pair, &judged, &maps))
}

/// The first attempt whose best hypothesis stands out from chance, and its hypotheses. `guess` is one more candidate.
fn first_standing(
    pair: &Pair,
    guess: Option<Matrix3<f64>>,
    options: &AlignOptions,
) -> Result<(Attempt, Vec<PoseHypothesis>)> {
    let allowed =
        |model: AlignModel| options.model.is_none_or(|most| model.parameters() <= most.parameters());
    for (index, attempt) in ATTEMPTS.into_iter().filter(|attempt| allowed(attempt.model)).enumerate() {
        let attempt = Attempt { seed: random::key(options.seed, index), ..attempt };
        let mut poses = pair.context.stage("search", || attempt.candidates(pair))?;
        poses.extend(guess.filter(|_| index == 0));
        let hypotheses = pair.context.stage("polish", || contest::contenders(pair, &poses, attempt.model))?;
        if hypotheses.first().is_some_and(PoseHypothesis::stands_out) {
            return Ok((attempt, hypotheses));
        }
    }
    verdict::unrelated(options.model)
}
