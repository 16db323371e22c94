//! Which parameters of each camera the data supports.
//!
//! Every camera starts with its focal length and one term of distortion. Those that several photos share are then
//! adjusted once with all the usual terms. The covariance of that trial shows the terms that are poorly determined or
//! could well be zero. They are dropped one at a time, since dropping one sharpens those that it was correlated with.

use nalgebra::{DMatrix, DVector};
use tiepoint_core::{Context, Result};
use tiepoint_geometry::{CameraModel, Intrinsics};
use tiepoint_scene::{Calibration, InitialCamera, SparseModel};

use super::lenses::{focal_length, is_adjustable, is_fisheye, longer_side};
use crate::adjust::{Adjustment, FreeTerms, ParameterPrior, Unknown, covariance};

/// A camera is tried with more terms if so many photos share it, and if it is among so many of the most used.
const MIN_PHOTOS: usize = 3;
const MAX_TRIED_CAMERAS: usize = 16;
/// A term is kept if it lies this many standard deviations from its default.
const SIGNIFICANCE: f64 = 4.0;
/// The relative deviation of a focal length that tags state, and of one that is estimated from pairs.
const STATED_FOCAL: f64 = 0.03;
const GUESSED_FOCAL: f64 = 0.3;
/// How far real cameras stray from the defaults: the principal point in lengths of the longer side, the ratio of the
/// two focal lengths, and the coefficients of distortion.
const USUAL_DECENTRING: f64 = 0.01;
const USUAL_ASPECT: f64 = 0.001;
const USUAL_RADIAL: f64 = 0.2;
const USUAL_TANGENTIAL: f64 = 0.003;
/// The models that are chosen from, the smallest first. The last one of each holds the trial.
const ORDINARY: [CameraModel; 4] =
    [CameraModel::SimpleRadial, CameraModel::Radial, CameraModel::OpenCv, CameraModel::FullOpenCv];
const FISHEYES: [CameraModel; 3] =
    [CameraModel::SimpleRadialFisheye, CameraModel::RadialFisheye, CameraModel::OpenCvFisheye];
/// The terms of that trial, besides the focal length and the first of distortion. Pixels are square unless the user names a model.
const USUAL_TERMS: [&str; 6] = ["cx", "cy", "k2", "k3", "p1", "p2"];

/// The names of the parameters of a `model`, so spelled that all models agree.
fn names(model: CameraModel) -> impl Iterator<Item = &'static str> + Clone {
    model.parameter_names().split(' ').map(|name| match name {
        "f" => "fx",
        "k" => "k1",
        name => name,
    })
}

fn value(camera: &Intrinsics, name: &str) -> Option<f64> {
    Some(camera.parameters()[names(camera.model()).position(|own| own == name)?])
}

/// `camera` in another `model`, with the terms that `is_kept` names and the `initial` values of the others.
fn converted(
    camera: &Intrinsics,
    initial: &Intrinsics,
    model: CameraModel,
    is_kept: impl Fn(&str) -> bool,
) -> Intrinsics {
    let parameter = |name: &str| match name {
        "fy" => value(camera, name).filter(|_| is_kept(name)).unwrap_or(focal_length(camera)),
        _ => value(if is_kept(name) { camera } else { initial }, name).unwrap_or(0.0),
    };
    Intrinsics::new(model, camera.size(), &names(model).map(parameter).collect::<Vec<_>>())
}

/// The focal length, and the first term of distortion.
fn basic_terms(model: CameraModel) -> Vec<&'static str> {
    ["fx"].into_iter().chain(names(model).skip_while(|name| *name != "cy").nth(1)).collect()
}

/// What is adjusted of a camera before its terms are chosen.
pub fn basic(initial: &InitialCamera) -> FreeTerms {
    let model = initial.intrinsics.model();
    if is_adjustable(initial) { free(initial, model, &basic_terms(model)) } else { FreeTerms::default() }
}

fn free(initial: &InitialCamera, model: CameraModel, terms: &[&str]) -> FreeTerms {
    let freed = names(model).enumerate().filter(|(_, name)| terms.contains(name));
    let prior = |(parameter, name): (usize, &str)| ParameterPrior {
        parameter,
        mean: value(&initial.intrinsics, name).unwrap_or(0.0),
        deviation: usual_deviation(initial, name),
    };
    FreeTerms {
        parameters: freed.clone().map(|(index, _)| index).collect(),
        square_pixels: names(model).any(|name| name == "fy") && !terms.contains(&"fy"),
        priors: freed.filter(|(_, name)| *name != "fy").map(prior).collect(),
    }
}

/// How far the parameter of that `name` may lie from its `initial` value, or the second focal length from the first.
fn usual_deviation(initial: &InitialCamera, name: &str) -> f64 {
    let focal = focal_length(&initial.intrinsics);
    match name {
        "fx" if initial.calibration == Calibration::Stated => STATED_FOCAL * focal,
        "fx" => GUESSED_FOCAL * focal,
        "fy" => USUAL_ASPECT * focal,
        "cx" | "cy" => USUAL_DECENTRING * longer_side(&initial.intrinsics),
        _ if name.starts_with(['p', 's']) => USUAL_TANGENTIAL,
        _ => USUAL_RADIAL,
    }
}

/// Frees all usual terms of the cameras that enough `photos` share, and gives their indices.
pub fn free_all(
    model: &mut SparseModel,
    adjustment: &mut Adjustment,
    initial: &[InitialCamera],
    photos: &[usize],
) -> Vec<usize> {
    let mut tried: Vec<_> =
        (0..initial.len()).filter(|&own| is_adjustable(&initial[own]) && photos[own] >= MIN_PHOTOS).collect();
    tried.sort_by_key(|&own| std::cmp::Reverse(photos[own]));
    tried.truncate(MAX_TRIED_CAMERAS);
    for &own in &tried {
        let largest = *choices(&initial[own]).last().expect("there is one");
        let is_own = |name: &str| value(&initial[own].intrinsics, name).is_some();
        let is_usual = |name: &&str| {
            USUAL_TERMS.contains(name) || (is_own(name) && (initial[own].keeps_model || *name != "fy"))
        };
        let terms: Vec<_> = basic_terms(largest).into_iter().chain(names(largest).filter(is_usual)).collect();
        model.cameras[own] = converted(&model.cameras[own], &initial[own].intrinsics, largest, |_| true);
        adjustment.cameras[own] = free(&initial[own], largest, &terms);
    }
    tried
}

/// Once the `model` is adjusted, leaves the `tried` cameras the terms that its points support. It must then be adjusted again.
pub fn keep_supported(
    context: &Context,
    model: &mut SparseModel,
    adjustment: &mut Adjustment,
    initial: &[InitialCamera],
    tried: &[usize],
) -> Result<()> {
    if tried.is_empty() {
        return Ok(());
    }
    let all = covariance(
        context,
        model,
        adjustment,
        &(),
        &[],
        &tried.iter().map(|&own| Unknown::Camera(own)).collect::<Vec<_>>(),
    )?;
    let mut start = 0;
    for &own in tried {
        let count = model.cameras[own].parameters().len();
        let block = all.view((start, start), (count, count)).into_owned();
        let (camera, terms) = supported(&initial[own], &model.cameras[own], &adjustment.cameras[own], block);
        let holds = |model: &CameraModel| terms.iter().all(|term| names(*model).any(|name| name == *term));
        let smallest = choices(&initial[own]).into_iter().find(holds).expect("the largest holds all");
        model.cameras[own] =
            converted(&camera, &initial[own].intrinsics, smallest, |name| terms.contains(&name));
        adjustment.cameras[own] = free(&initial[own], smallest, &terms);
        start += count;
    }
    Ok(())
}

/// Whether tags state the focal length of a camera, and are near enough to an adjusted `focal` length to be right.
pub fn could_be_stated(initial: &InitialCamera, focal: f64) -> bool {
    initial.calibration == Calibration::Stated
        && (focal / focal_length(&initial.intrinsics)).ln().abs() < GUESSED_FOCAL
}

/// Centres the prior of a focal length on its adjusted value, unless tags state one that could be right.
pub fn distrust_wrong_focal_lengths(
    model: &SparseModel,
    adjustment: &mut Adjustment,
    initial: &[InitialCamera],
) {
    for ((camera, terms), initial) in model.cameras.iter().zip(&mut adjustment.cameras).zip(initial) {
        let Some(prior) = terms.priors.iter_mut().find(|prior| prior.parameter == 0) else { continue };
        let focal = focal_length(camera);
        if !could_be_stated(initial, focal) {
            (prior.mean, prior.deviation) = (focal, GUESSED_FOCAL * focal);
        }
    }
}

fn choices(initial: &InitialCamera) -> Vec<CameraModel> {
    let own = initial.intrinsics.model();
    let family = if is_fisheye(&initial.intrinsics) { &FISHEYES[..] } else { &ORDINARY };
    let is_held = names(own).all(|name| names(family[family.len() - 1]).any(|other| other == name));
    if initial.keeps_model || !is_held { vec![own] } else { family.to_vec() }
}

/// The terms of a `trial` that pass, and the camera that would have been found with those alone.
fn supported(
    initial: &InitialCamera,
    trial: &Intrinsics,
    freed: &FreeTerms,
    mut covariance: DMatrix<f64>,
) -> (Intrinsics, Vec<&'static str>) {
    let (names, basic) = (Vec::from_iter(names(trial.model())), basic_terms(trial.model()));
    let (mut values, mut kept) = (DVector::from_column_slice(trial.parameters()), freed.parameters.clone());
    loop {
        // A term's departure from its default is `contrast` · values − default.
        let test = |&index: &usize| {
            let mut contrast = DVector::from_fn(values.len(), |row, _| f64::from(row == index));
            contrast[0] -= f64::from(names[index] == "fy");
            let default =
                value(&initial.intrinsics, names[index]).filter(|_| names[index] != "fy").unwrap_or(0.0);
            let (departure, shared) = (contrast.dot(&values) - default, &covariance * &contrast);
            let variance = contrast.dot(&shared).max(f64::MIN_POSITIVE);
            let is_determined = variance.sqrt() < usual_deviation(initial, names[index]) / 2.0;
            // No principal point lies exactly in the middle.
            let departure_shown = if names[index].starts_with('c') { f64::INFINITY } else { departure.abs() };
            let significance = if is_determined { departure_shown / variance.sqrt() } else { 0.0 };
            (significance, index, departure / variance, shared, variance)
        };
        let has_k3 = kept.iter().any(|&index| names[index] == "k3");
        let may_go =
            |index: &&usize| !(basic.contains(&names[**index]) || (names[**index] == "k2" && has_k3));
        // Of equals the last goes first, which is the term of the highest order.
        let weakest = kept.iter().rev().filter(may_go).map(test).min_by(|a, b| a.0.total_cmp(&b.0));
        let Some((_, index, gain, shared, variance)) = weakest.filter(|weakest| weakest.0 < SIGNIFICANCE)
        else {
            break;
        };
        values -= &shared * gain;
        covariance -= &shared * shared.transpose() / variance;
        kept.retain(|&other| other != index);
    }
    (
        Intrinsics::new(trial.model(), trial.size(), values.as_slice()),
        kept.iter().map(|&index| names[index]).collect(),
    )
}
