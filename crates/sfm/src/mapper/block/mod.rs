//! A model while it is being refined, by rounds of triangulation and bundle adjustment.
//!
//! | File | Does |
//! |---|---|
//! | `pruning` | Unregisters the photos that the points do not hold |
//! | `pairs` | Holds each pair against the poses, and builds the tracks of those that fit |
//! | `growth` | Adds the photos that are left out |
//! | `variants` | Tries other cameras |

mod growth;
mod pairs;
mod pruning;
mod variants;

use std::sync::Arc;

use nalgebra::Vector3;
use tiepoint_core::{Context, RefusalKind, Result};
use tiepoint_geometry::Intrinsics;
use tiepoint_geometry::rigid::Pose;
use tiepoint_scene::{Observation, PosedImage, SparseModel, Tracks};
use tiepoint_solve::Loss;

use super::group::{Group, Image};
use super::lenses::{focal_length, is_adjustable, longer_side};
use super::noise::Noise;
use super::points::{self, Gate};
use super::{Omission, Solution, positions, rotations, terms, tracks};
use crate::adjust::{Adjustment, adjust};

/// Before any adjustment, observations are taken to be off by this share of the longer side of the largest photo.
const FIRST_NOISE: f64 = 0.003;
/// That estimate falls at most by this factor in a round, and the rounds end when it falls by less than the second.
const MAX_NOISE_FALL: f64 = 4.0;
const SETTLED_NOISE_FALL: f64 = 1.5;
const MAX_ROUNDS: usize = 6;
/// An observation is admitted within this many standard deviations, and has half its weight at the second number.
const GATE_DEVIATIONS: f64 = 8.0;
const HALF_WEIGHT_DEVIATIONS: f64 = 2.0;
/// Correlated residuals raise the standard deviation of the observations by at most this factor, or by their root.
const MAX_INFLATION: f64 = 15.0;
/// The observations in each of a photo's 64 cells: for the first rounds, for choosing lens terms, and for the last adjustment.
const COARSE_PER_CELL: u32 = 3;
const CALIBRATION_PER_CELL: u32 = 12;
const FINAL_PER_CELL: u32 = 64;
const MAX_ITERATIONS: usize = 25;
const COST_TOLERANCE: f64 = 1e-3;
/// Matches are verified to a few pixels. A model whose noise stays above this share of the longer side does not explain them.
const MAX_NOISE: f64 = 0.0015;
/// Two photos face the same way if their axes are within this many degrees. Those of a rig of six are just beyond it.
const MAX_TURN: f64 = 55.0;

/// The model of a group. It has an image for each photo, and those that are not registered have no observations.
#[derive(Clone)]
pub struct Block<'a> {
    /// It reports no progress, since the steps here repeat an unknown number of times.
    context: Arc<Context>,
    group: Group<'a>,
    pub model: SparseModel,
    pub registered: Vec<bool>,
    /// For each photo that is not registered, why.
    pub omissions: Vec<Omission>,
    adjustment: Adjustment,
    noise: Noise,
    /// Whether the lens terms are chosen.
    is_calibrated: bool,
    /// Of the matches that the poses do not contradict.
    tracks: Tracks,
}

impl<'a> Block<'a> {
    /// Adjusts the photos of a `group` that get a rough pose from the pairs of `start`, which has the same photos.
    pub fn new(context: &Context, group: &Group<'a>, start: &Group<'a>) -> Result<Self> {
        let context = Arc::new(context.quiet());
        let (rotations, oriented) = context.stage("rotations", || Ok(rotations::find(start)))?;
        let poses = context.stage("positions", || Ok(positions::find(group, &rotations, &oriented)))?;
        if poses.iter().flatten().count() < 2 {
            return Err(RefusalKind::Degenerate.error(
                "the photos show no depth: they were taken from one place, or too near it; move farther between photos",
            ));
        }
        let image = |(image, pose): (&Image, &Option<Pose>)| PosedImage {
            name: image.view.name.clone(),
            camera: image.camera,
            camera_from_world: pose.unwrap_or_default(),
        };
        let cameras: Vec<_> = group.cameras.iter().map(|camera| camera.intrinsics).collect();
        let matches = oriented.iter().map(|own| (own.pair.images, &own.pair.verified.matches[..]));
        let noise = first_noise(&cameras);
        let mut block = Self {
            noise,
            is_calibrated: false,
            context: Arc::clone(&context),
            group: group.clone(),
            adjustment: Adjustment {
                cameras: group.cameras.iter().map(terms::basic).collect(),
                pixel_deviation: noise.pixels,
                loss: Loss::Cauchy(HALF_WEIGHT_DEVIATIONS),
                max_iterations: MAX_ITERATIONS,
                cost_tolerance: COST_TOLERANCE,
            },
            model: SparseModel {
                cameras,
                images: group.images.iter().zip(&poses).map(image).collect(),
                ..Default::default()
            },
            registered: poses.iter().map(Option::is_some).collect(),
            omissions: vec![Omission::Loose; poses.len()],
            tracks: context.stage("tracks", || Ok(tracks::build(group, matches)))?,
        };
        block.settle()?;
        Ok(block)
    }

    /// The number of registered photos.
    pub fn len(&self) -> usize {
        self.registered.iter().filter(|&&own| own).count()
    }

    /// Whether it has two photos, and their observations fit it.
    pub fn is_sound(&self) -> bool {
        self.len() >= 2 && self.noise.pixels < MAX_NOISE * longest_side(&self.model.cameras)
    }

    /// Whether most points rest on an unknown lens, and on photos that all face different ways.
    ///
    /// Photos that face outwards through wide lenses then fit about as well as photos that face inwards through longer
    /// ones. The covariance describes only the solution at hand, and does not show that.
    pub fn leaves_lenses_open(&self) -> bool {
        let SparseModel { cameras, images, tracks, .. } = &self.model;
        let has_unknown_lens = |own: &Observation| {
            let camera = images[own.image as usize].camera;
            let initial = &self.group.cameras[camera];
            is_adjustable(initial) && !terms::could_be_stated(initial, focal_length(&cameras[camera]))
        };
        let axis = |own: &Observation| {
            images[own.image as usize].camera_from_world.inverse_transform_vector(&Vector3::z())
        };
        let face_alike = |a: &Observation, b: &Observation| axis(a).angle(&axis(b)) < MAX_TURN.to_radians();
        let is_open = |track: &&[Observation]| {
            track.iter().any(has_unknown_lens)
                && !(1..track.len()).any(|last| track[..last].iter().any(|own| face_alike(own, &track[last])))
        };
        2 * tracks.iter().filter(is_open).count() > tracks.len()
    }

    fn gate(&self) -> Gate {
        Gate { pixels: GATE_DEVIATIONS * self.noise.pixels }
    }

    /// Triangulates a few tracks and adjusts them, with an ever narrower gate. Then drops the photos that they do not hold.
    fn settle(&mut self) -> Result<()> {
        let chosen = tracks::cover(&self.group, &self.tracks, COARSE_PER_CELL);
        for _ in 0..MAX_ROUNDS {
            let before = self.noise.pixels;
            self.triangulate(&chosen)?;
            self.adjust()?;
            if self.noise.pixels * SETTLED_NOISE_FALL > before {
                break;
            }
        }
        self.prune(&chosen);
        Ok(())
    }

    fn triangulate(&mut self, chosen: &[usize]) -> Result<()> {
        let (gate, Self { context, model, registered, tracks, .. }) = (self.gate(), self);
        context.stage("triangulate", || {
            points::triangulate_tracks(model, registered, tracks, chosen, gate);
            Ok(())
        })
    }

    /// Also estimates the noise anew.
    fn adjust(&mut self) -> Result<()> {
        if self.model.points.is_empty() {
            return Ok(());
        }
        self.weigh();
        adjust(&self.context, &mut self.model, &self.adjustment, &(), &mut [])?;
        let Noise { pixels, dependence } = Noise::of(&self.model);
        self.noise =
            Noise { pixels: pixels.clamp(self.noise.pixels / MAX_NOISE_FALL, self.noise.pixels), dependence };
        self.weigh();
        Ok(())
    }

    /// Weighs the observations against priors and control.
    ///
    /// The root of their dependence covers the errors that the residuals show. But loosely determined parameters take up
    /// the larger part of a systematic error, so once the lenses are calibrated that factor is taken twice, up to a limit.
    fn weigh(&mut self) {
        let Noise { dependence, .. } = self.noise;
        let inflation =
            dependence.min(if self.is_calibrated { MAX_INFLATION } else { 0.0 }).max(dependence.sqrt());
        self.adjustment.pixel_deviation = self.noise.pixels * inflation;
        self.adjustment.loss = Loss::Cauchy(HALF_WEIGHT_DEVIATIONS / inflation);
    }

    fn photos_per_camera(&self) -> Vec<usize> {
        let mut photos = vec![0; self.model.cameras.len()];
        self.model
            .images
            .iter()
            .zip(&self.registered)
            .for_each(|(image, &own)| photos[image.camera] += usize::from(own));
        photos
    }

    /// With the lens terms that the data supports.
    pub fn calibrated(mut self) -> Result<Self> {
        self.triangulate(&tracks::cover(&self.group, &self.tracks, CALIBRATION_PER_CELL))?;
        let photos = self.photos_per_camera();
        let tried = terms::free_all(&mut self.model, &mut self.adjustment, &self.group.cameras, &photos);
        self.adjust()?;
        terms::keep_supported(
            &self.context,
            &mut self.model,
            &mut self.adjustment,
            &self.group.cameras,
            &tried,
        )?;
        terms::distrust_wrong_focal_lengths(&self.model, &mut self.adjustment, &self.group.cameras);
        self.is_calibrated = true;
        self.adjust()?;
        Ok(self)
    }

    /// Adjusts many tracks, and triangulates all.
    pub fn finished(mut self) -> Result<Self> {
        self.triangulate(&tracks::cover(&self.group, &self.tracks, FINAL_PER_CELL))?;
        self.adjust()?;
        let all = Vec::from_iter(0..self.tracks.len());
        self.triangulate(&all)?;
        self.prune(&all);
        Ok(self)
    }

    /// With the registered photos and their cameras alone.
    pub fn into_solution(self) -> Solution {
        let is_used: Vec<bool> = self.photos_per_camera().iter().map(|&photos| photos > 0).collect();
        let Self { group, mut model, registered, mut adjustment, .. } = self;
        let (images, cameras) = (new_indices(&registered), new_indices(&is_used));
        model
            .tracks
            .observations_mut()
            .iter_mut()
            .for_each(|own| own.image = images[own.image as usize] as u32);
        model.images.iter_mut().for_each(|image| image.camera = cameras[image.camera]);
        (model.images, model.cameras) = (kept(model.images, &registered), kept(model.cameras, &is_used));
        adjustment.cameras = kept(adjustment.cameras, &is_used);
        Solution { model, views: kept(group.images.iter().map(|image| image.index), &registered), adjustment }
    }
}

fn longest_side(cameras: &[Intrinsics]) -> f64 {
    cameras.iter().map(longer_side).fold(0.0, f64::max)
}

fn first_noise(cameras: &[Intrinsics]) -> Noise {
    Noise { pixels: FIRST_NOISE * longest_side(cameras), dependence: 1.0 }
}

fn new_indices(is_kept: &[bool]) -> Vec<usize> {
    is_kept.iter().scan(0, |next, &own| Some(std::mem::replace(next, *next + usize::from(own)))).collect()
}

fn kept<T>(items: impl IntoIterator<Item = T>, is_kept: &[bool]) -> Vec<T> {
    items.into_iter().zip(is_kept).filter_map(|(item, &own)| own.then_some(item)).collect()
}
