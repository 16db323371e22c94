//! Calibration of the view graph: a lens for each camera that is good enough for relative poses.
//!
//! The pairs' fundamental matrices give the focal lengths that no tag states. They say nothing useful of a fisheye, so
//! where the best pairs still fit badly, equidistant lenses of several focal lengths are tried on the matches themselves.

use std::collections::BTreeMap;

use rayon::prelude::*;
use tiepoint_core::quantile;
use tiepoint_geometry::two_view::{RelativePose, focal};
use tiepoint_geometry::{CameraModel, CameraPrior, Intrinsics};
use tiepoint_scene::{Calibration, InitialCamera};

use super::group::{Group, Pair};

/// A lens is judged on this many pairs, with so many matches each.
const JUDGED_PAIRS: usize = 12;
const JUDGED_MATCHES: usize = 64;
/// Its misfit on a pair is the distance from the epipolar lines that this share of the matches stay within. The others may be wrong.
const MISFIT_QUANTILE: f64 = 0.85;
/// An ordinary lens needs no rival if its misfit is below this share of the photo's longer side.
const GOOD_MISFIT: f64 = 1e-3;
/// A fisheye takes its place if that leaves less than this share of the misfit.
const FISHEYE_MARGIN: f64 = 0.7;
/// The focal lengths of a fisheye start at this share of the longer side, and rise by a factor to 0.9 times that side.
const SHORTEST_FISHEYE: f64 = 0.2;
const FISHEYE_FACTOR: f64 = 1.1;
const FISHEYE_STEPS: i32 = 17;

/// An adjusted lens may be a fisheye if its corners lie so many focal lengths from the middle, and its radial term is below this.
const MIN_FISHEYE_RADIUS: f64 = 1.05;
const MAX_FISHEYE_TERM: f64 = -0.03;

/// The pixels in one radian, in the middle of the photo.
pub fn focal_length(camera: &Intrinsics) -> f64 {
    match camera.model() {
        CameraModel::Equirectangular => camera.parameters()[0] / std::f64::consts::TAU,
        _ => camera.parameters()[0],
    }
}

/// In pixels.
pub fn longer_side(camera: &Intrinsics) -> f64 {
    camera.size()[0].max(camera.size()[1]) as f64
}

/// `camera` with another `focal` length along x, and that along y in proportion.
pub fn with_focal_length(camera: &Intrinsics, focal: f64) -> Intrinsics {
    scaled(camera, focal / camera.parameters()[0], |name| i32::from(name.starts_with('f')))
}

/// `camera` with its focal lengths times a `factor`, and with terms that distort each pixel as far as before.
pub fn refocused(camera: &Intrinsics, factor: f64) -> Intrinsics {
    scaled(camera, factor, |name| match name {
        "f" | "fx" | "fy" | "p1" | "p2" => 1,
        "k" | "k1" | "k4" => 2,
        "k2" | "k5" => 4,
        "k3" | "k6" => 6,
        _ => 0,
    })
}

/// `camera` with each parameter times the `power` of a `factor` that goes with its name.
fn scaled(camera: &Intrinsics, factor: f64, power: impl Fn(&str) -> i32) -> Intrinsics {
    let terms = camera.model().parameter_names().split(' ').zip(camera.parameters());
    let parameters: Vec<_> = terms.map(|(name, value)| value * factor.powi(power(name))).collect();
    Intrinsics::new(camera.model(), camera.size(), &parameters)
}

/// Whether its image's radius follows the ray's angle.
pub fn is_fisheye(camera: &Intrinsics) -> bool {
    camera.model().name().contains("FISHEYE")
}

/// Whether anything of it is to be found.
pub fn is_adjustable(camera: &InitialCamera) -> bool {
    camera.calibration != Calibration::Known && camera.intrinsics.model() != CameraModel::Equirectangular
}

/// The equidistant lens that an `adjusted` one may really be.
pub fn as_fisheye(initial: &InitialCamera, adjusted: &Intrinsics) -> Option<InitialCamera> {
    let (CameraModel::SimpleRadial, &[focal, x, y, radial]) = (adjusted.model(), adjusted.parameters())
    else {
        return None;
    };
    let could_be = x.hypot(y) > MIN_FISHEYE_RADIUS * focal && radial < MAX_FISHEYE_TERM;
    (could_be && is_adjustable(initial) && !initial.keeps_model).then(|| InitialCamera {
        intrinsics: Intrinsics::new(CameraModel::SimpleRadialFisheye, adjusted.size(), &[focal, x, y, 0.0]),
        calibration: Calibration::Guessed,
        keeps_model: false,
    })
}

/// Improves the cameras of a `group` from its pairs.
pub fn calibrate(group: &mut Group) {
    estimate_focal_lengths(group);
    // Photos without tags have a camera each, and only all of one size together can show a fisheye.
    let mut kinds = BTreeMap::<_, Vec<usize>>::new();
    for (index, camera) in group.cameras.iter().enumerate().filter(|(_, camera)| is_adjustable(camera)) {
        let stated =
            (camera.calibration == Calibration::Stated).then(|| focal_length(&camera.intrinsics).to_bits());
        kinds
            .entry((camera.intrinsics.size(), camera.intrinsics.model().id(), stated))
            .or_default()
            .push(index);
    }
    for members in kinds.values() {
        if let Some(fisheye) = fitting_fisheye(group, members) {
            let fisheye = InitialCamera {
                intrinsics: fisheye,
                calibration: Calibration::Guessed,
                ..group.cameras[members[0]]
            };
            members.iter().for_each(|&camera| group.cameras[camera] = fisheye);
        }
    }
}

fn estimate_focal_lengths(group: &mut Group) {
    let is_guess = |camera: &InitialCamera| {
        is_adjustable(camera) && camera.calibration == Calibration::Guessed && !is_fisheye(&camera.intrinsics)
    };
    let prior = |camera: &InitialCamera| {
        CameraPrior::pinhole(
            camera.intrinsics.size(),
            (!is_guess(camera)).then(|| focal_length(&camera.intrinsics)),
        )
    };
    let mut priors: Vec<_> = group.cameras.iter().map(prior).collect();
    let observation =
        |pair: &Pair| Some((pair.images.map(|image| group.images[image].camera), pair.verified.matrix?));
    focal::estimate(&mut priors, &group.pairs.iter().filter_map(observation).collect::<Vec<_>>());
    for (camera, prior) in group.cameras.iter_mut().zip(priors) {
        if let Some(focal) = prior.focal_length.filter(|_| is_guess(camera)) {
            camera.intrinsics = with_focal_length(&camera.intrinsics, focal);
        }
    }
}

/// A fisheye that suits the pairs among the sorted `cameras` better than their own lenses do.
fn fitting_fisheye(group: &Group, cameras: &[usize]) -> Option<Intrinsics> {
    let is_theirs = |image: &usize| cameras.binary_search(&group.images[*image].camera).is_ok();
    let pairs: Vec<_> =
        group.pairs.iter().filter(|pair| pair.images.iter().all(is_theirs)).take(JUDGED_PAIRS).collect();
    let mean_misfit = |lens: Option<&Intrinsics>| {
        let of_pair =
            |pair: &&Pair| misfit(group, pair, lens.map_or(group.cameras_of(pair), |lens| [lens; 2])).ln();
        (pairs.par_iter().map(of_pair).collect::<Vec<_>>().iter().sum::<f64>() / pairs.len() as f64).exp()
    };
    let own = &group.cameras[cameras[0]].intrinsics;
    let ([width, height], own_misfit) = (own.size().map(|side| side as f64), mean_misfit(None));
    let stays_ordinary = group.cameras[cameras[0]].keeps_model || own_misfit < GOOD_MISFIT * longer_side(own);
    if pairs.is_empty() || (stays_ordinary && !is_fisheye(own)) {
        return None;
    }
    let (fisheye, margin) = match is_fisheye(own) {
        true => (*own, 1.0),
        false => {
            let parameters = [1.0, width / 2.0, height / 2.0, 0.0];
            (Intrinsics::new(CameraModel::SimpleRadialFisheye, own.size(), &parameters), FISHEYE_MARGIN)
        }
    };
    let focals =
        (0..FISHEYE_STEPS).map(|step| SHORTEST_FISHEYE * longer_side(own) * FISHEYE_FACTOR.powi(step));
    let tried =
        focals.map(|focal| with_focal_length(&fisheye, focal)).map(|lens| (mean_misfit(Some(&lens)), lens));
    let (least, best) = tried.min_by(|a, b| a.0.total_cmp(&b.0))?;
    (least < margin * own_misfit).then_some(best)
}

/// How many pixels the matches of a `pair` lie from their epipolar lines, with these `cameras`.
fn misfit(group: &Group, pair: &Pair, cameras: [&Intrinsics; 2]) -> f64 {
    let (rays, focal) = (group.sample_rays(pair, cameras, JUDGED_MATCHES), focal_length(cameras[0]));
    // No camera model has the rays beyond 90° that a wide fisheye shows, so a third of the matches may lack them.
    let lost = (pair.sample(JUDGED_MATCHES).count() - rays.len()).saturating_sub(rays.len() / 2);
    let of_pose = |pose: &RelativePose| {
        let distances = rays.iter().map(|rays| focal * pose.distance(rays));
        quantile(distances.chain(std::iter::repeat_n(f64::INFINITY, lost)), MISFIT_QUANTILE)
    };
    let poses = RelativePose::candidates(&rays, super::rotations::MIN_NOISE_PIXELS / focal);
    poses.iter().filter_map(of_pose).fold(longer_side(cameras[0]), f64::min)
}
