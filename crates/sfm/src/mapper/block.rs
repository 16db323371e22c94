//! A model while it is being refined: rounds of triangulation and bundle adjustment, and the photos that join or leave it.

use std::borrow::Cow;

use rayon::prelude::*;
use tiepoint_core::{Context, RefusalKind, Result};
use tiepoint_geometry::Intrinsics;
use tiepoint_geometry::rigid::Pose;
use tiepoint_geometry::two_view::RelativePose;
use tiepoint_scene::{Calibration, PosedImage, SparseModel, Tracks};
use tiepoint_solve::Loss;

use super::group::{Group, Image, Pair};
use super::lenses::{as_fisheye, focal_length, longer_side};
use super::noise::Noise;
use super::points::{self, Gate};
use super::resection::resect;
use super::sets::components;
use super::{Omission, Solution, positions, rotations, sharing, terms, tracks};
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
/// The observations in each of a photo's 64 cells: for the first rounds, for choosing lens terms, and for the last adjustment.
const COARSE_PER_CELL: u32 = 3;
const CALIBRATION_PER_CELL: u32 = 12;
const FINAL_PER_CELL: u32 = 64;
const MAX_ITERATIONS: usize = 25;
const COST_TOLERANCE: f64 = 1e-3;
const CONVERGED_COST_TOLERANCE: f64 = 1e-5;
/// A registered photo has so many observations, and at least this share of those that its matches offer.
const MIN_OBSERVATIONS: usize = 15;
const MIN_INLIER_SHARE: f64 = 0.3;
/// Two photos are rigidly joined by so many points that a third one sees too.
const MIN_RIGID_POINTS: usize = 5;
/// A pair is judged by this many matches. It contradicts the model if less than the first share of them fit, and its
/// matches are all taken untested if the second share do.
const JUDGED_MATCHES: usize = 64;
const MIN_FITTING_SHARE: f64 = 0.5;
const CLEAN_SHARE: f64 = 0.95;
/// Photos are resected from an unadjusted model until it has grown by this factor. Each is tried so many times.
const GROWTH_BEFORE_ADJUSTMENT: f64 = 1.1;
const MAX_RESECTIONS: u8 = 2;
/// Cameras are merged if that raises the noise by less than this factor.
const MAX_MERGED_NOISE: f64 = 1.1;
/// An ordinary lens becomes a fisheye if that lowers the noise to this share.
const MAX_FISHEYE_NOISE: f64 = 0.9;

/// The model of a group. It has an image for each photo, and those that are not registered have no observations.
#[derive(Clone)]
pub struct Block<'a> {
    context: &'a Context,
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
    pub tracks: Tracks,
}

impl<'a> Block<'a> {
    /// Adjusts the photos of a `group` that get a rough pose from the pairs of `start`, which has the same photos.
    pub fn new(context: &'a Context, group: &Group<'a>, start: &Group<'a>) -> Result<Self> {
        let (rotations, oriented) = context.stage("rotations", || Ok(rotations::find(start)))?;
        let poses = context.stage("positions", || Ok(positions::find(group, &rotations, &oriented)))?;
        if poses.iter().flatten().count() < 2 {
            return Err(RefusalKind::Degenerate.error(
            "the photos were all taken from one place, so they show no depth; move the camera between photos, and do not only turn it",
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
            context,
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
            omissions: vec![Omission::FewPoints { points: 0 }; poses.len()],
            tracks: context.stage("tracks", || Ok(tracks::build(group, matches)))?,
        };
        block.settle()?;
        Ok(block)
    }

    /// The number of registered photos.
    pub fn len(&self) -> usize {
        self.registered.iter().filter(|&&own| own).count()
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
        let summary = adjust(self.context, &mut self.model, &self.adjustment, &(), &mut [])?;
        let Noise { pixels, dependence } = Noise::of(&self.model);
        if std::env::var_os("TRACE").is_some() {
            eprintln!(
                "adjust {} images {} obs {summary:?} noise {pixels:.3} x{dependence:.1} {:.4?}",
                self.len(),
                self.model.tracks.observations().len(),
                self.model.cameras[0].parameters()
            );
        } // TRACE
        self.noise =
            Noise { pixels: pixels.clamp(self.noise.pixels / MAX_NOISE_FALL, self.noise.pixels), dependence };
        self.weigh();
        Ok(())
    }

    /// Weighs the observations against priors and control.
    ///
    /// The root of their dependence covers the errors that the residuals show. But loosely determined parameters take up
    /// the larger part of a systematic error, so once the lenses are calibrated that factor is taken twice.
    fn weigh(&mut self) {
        let inflation = if self.is_calibrated { self.noise.dependence } else { self.noise.dependence.sqrt() };
        self.adjustment.pixel_deviation = self.noise.pixels * inflation;
        self.adjustment.loss = Loss::Cauchy(HALF_WEIGHT_DEVIATIONS / inflation);
    }

    /// Unregisters the photos with too few inliers among the `chosen` tracks, and those that are not rigidly joined to the most.
    fn prune(&mut self, chosen: &[usize]) {
        loop {
            let gate = self.gate();
            points::filter(&mut self.model, &self.registered, gate);
            let (mut offered, mut kept) = (vec![0; self.registered.len()], vec![0; self.registered.len()]);
            for &index in chosen {
                let seen = self.tracks[index]
                    .iter()
                    .map(|own| own.image as usize)
                    .filter(|&image| self.registered[image]);
                seen.clone().filter(|_| seen.clone().nth(1).is_some()).for_each(|image| offered[image] += 1);
            }
            self.model.tracks.observations().iter().for_each(|own| kept[own.image as usize] += 1);
            let (before, rigid) = (self.len(), self.rigid_part());
            for image in 0..self.registered.len() {
                let (inliers, points) = (kept[image], offered[image]);
                let fits = inliers >= MIN_OBSERVATIONS && inliers as f64 >= MIN_INLIER_SHARE * points as f64;
                if self.registered[image] && !(fits && rigid.binary_search(&image).is_ok()) {
                    self.registered[image] = false;
                    self.omissions[image] = if fits {
                        Omission::FewPoints { points: 0 }
                    } else {
                        Omission::Misfit { inliers, points }
                    };
                }
            }
            if self.len() == before {
                return;
            }
        }
    }

    /// The most images whose distances the points fix. Points that only two see leave the length of their baseline open.
    fn rigid_part(&self) -> Vec<usize> {
        let least = self.len().min(3);
        let tracks = self.model.tracks.iter().filter(|track| track.len() >= least);
        let mut joints: Vec<_> =
            tracks.flat_map(|track| track.windows(2).map(|two| [two[0].image, two[1].image])).collect();
        joints.sort_unstable();
        let firm = joints.chunk_by(PartialEq::eq).filter(|same| same.len() >= MIN_RIGID_POINTS);
        components(self.registered.len(), firm.map(|same| same[0].map(|image| image as usize))).swap_remove(0)
    }

    /// Whether the poses put a match of a `pair` within an `angle` of its epipolar lines, or else within the gate.
    fn fits(&self, pair: &Pair, angle: Option<f64>) -> impl Fn(&[u32; 2]) -> bool {
        let posed = pair.images.map(|image| &self.model.images[image]);
        let pose = RelativePose::between(posed.map(|own| &own.camera_from_world));
        let cameras = posed.map(|own| &self.model.cameras[own.camera]);
        let images = pair.images.map(|image| self.group.images[image]);
        let gate = self.gate().pixels / focal_length(cameras[0]).min(focal_length(cameras[1]));
        move |features| {
            let rays = [0, 1].map(|side| images[side].ray(cameras[side], features[side] as usize));
            let deviation =
                (0..2).map(|side| images[side].deviation(features[side] as usize)).fold(0.0, f32::max);
            let limit = angle.unwrap_or(gate * f64::from(deviation));
            rays[0].zip(rays[1]).is_some_and(|(a, b)| pose.distance(&[a, b]) < limit)
        }
    }

    /// The share of a `pair`'s matches that [fit](Self::fits); `None` unless both photos are registered.
    fn fitting_share(&self, pair: &Pair, angle: Option<f64>) -> Option<f64> {
        let judged =
            pair.images.iter().all(|&image| self.registered[image]).then(|| pair.sample(JUDGED_MATCHES))?;
        Some(
            judged.filter(self.fits(pair, angle)).count() as f64 / pair.sample(JUDGED_MATCHES).count() as f64,
        )
    }

    /// Whether most matches of a `pair` lie within an `angle` of their epipolar lines; `None` unless both photos are registered.
    pub fn holds(&self, pair: &Pair, angle: f64) -> Option<bool> {
        Some(self.fitting_share(pair, Some(angle))? >= MIN_FITTING_SHARE)
    }

    fn rebuild_tracks(&mut self) -> Result<()> {
        let usable = |pair: &Pair<'a>| match self.fitting_share(pair, None) {
            Some(share) if share < MIN_FITTING_SHARE => Cow::default(),
            Some(share) if share < CLEAN_SHARE => {
                pair.verified.matches.iter().copied().filter(self.fits(pair, None)).collect()
            }
            _ => Cow::Borrowed(&pair.verified.matches[..]),
        };
        self.tracks = self.context.stage("tracks", || {
            let matches: Vec<_> = self.group.pairs.par_iter().map(usable).collect();
            Ok(tracks::build(
                &self.group,
                self.group.pairs.iter().zip(&matches).map(|(pair, own)| (pair.images, &**own)),
            ))
        })?;
        Ok(())
    }

    /// Adds the photos that global positioning left out, and leaves the tracks of all pairs that fit.
    pub fn grown(mut self, seed: u64) -> Result<Self> {
        let mut resections = vec![0; self.registered.len()];
        loop {
            self.rebuild_tracks()?;
            let before = self.len();
            while self.len() as f64 <= GROWTH_BEFORE_ADJUSTMENT * before as f64
                && self.resect_more(&mut resections, seed)?
            {}
            if self.len() == before {
                return Ok(self);
            }
            self.noise.pixels *= MAX_NOISE_FALL;
            self.settle()?;
        }
    }

    /// Resects each photo that sees enough points, and says whether there was one. `resections` counts each photo's successes.
    fn resect_more(&mut self, resections: &mut [u8], seed: u64) -> Result<bool> {
        let waiting: Vec<_> = (0..resections.len())
            .filter(|&own| !self.registered[own] && resections[own] < MAX_RESECTIONS)
            .collect();
        if waiting.is_empty() {
            return Ok(false);
        }
        let (before, photos) = (self.len(), self.photos_per_camera());
        let results: Vec<_> = self.context.stage("resect", || {
            let sightings = points::sightings(&self.model, &self.registered, &self.tracks, self.gate());
            let attempt = |&image: &usize| {
                let (camera, points) = (self.group.images[image].camera, sightings[image].len());
                let focal_is_known =
                    photos[camera] > 0 || self.group.cameras[camera].calibration != Calibration::Guessed;
                let found = (points >= MIN_OBSERVATIONS)
                    .then(|| resect(&self.model.cameras[camera], focal_is_known, &sightings[image], seed));
                let (pose, camera, share) = found.flatten().ok_or(Omission::FewPoints { points })?;
                let inliers = (share * points as f64).round() as usize;
                let fits = inliers >= MIN_OBSERVATIONS && share >= MIN_INLIER_SHARE;
                fits.then_some((pose, camera)).ok_or(Omission::Misfit { inliers, points })
            };
            Ok(waiting.par_iter().map(attempt).collect())
        })?;
        for (image, result) in waiting.into_iter().zip(results) {
            match result {
                Ok((pose, camera)) => {
                    (self.registered[image], self.model.images[image].camera_from_world) = (true, pose);
                    self.model.cameras[self.group.images[image].camera] = camera;
                    resections[image] += 1;
                }
                Err(omission) => self.omissions[image] = omission,
            }
        }
        Ok(self.len() > before)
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

    /// With one camera for the photos that [seem to share one](sharing), if that fits about as well.
    pub fn with_shared_cameras(self) -> Result<Self> {
        let sets = sharing::alike(&self.group.cameras, &self.model.cameras, &self.photos_per_camera());
        if sets.is_empty() {
            return Ok(self);
        }
        let (mut merged, mut typical) = (self.clone(), Vec::from_iter(0..self.model.cameras.len()));
        sets.iter().for_each(|set| set.iter().for_each(|&camera| typical[camera] = set[0]));
        for (image, posed) in merged.group.images.iter_mut().zip(&mut merged.model.images) {
            image.camera = typical[image.camera];
            posed.camera = image.camera;
        }
        self.or_variant(merged, MAX_MERGED_NOISE)
    }

    /// With a fisheye for each wide lens that distorts like one, if that fits clearly better.
    pub fn with_fisheyes(self) -> Result<Self> {
        let fisheye =
            |own: usize| Some((own, as_fisheye(&self.group.cameras[own], &self.model.cameras[own])?));
        let fisheyes: Vec<_> = (0..self.model.cameras.len()).filter_map(fisheye).collect();
        if fisheyes.is_empty() {
            return Ok(self);
        }
        let mut variant = self.clone();
        for (own, fisheye) in fisheyes {
            (variant.group.cameras[own], variant.model.cameras[own]) = (fisheye, fisheye.intrinsics);
            variant.adjustment.cameras[own] = terms::basic(&fisheye);
        }
        self.or_variant(variant, MAX_FISHEYE_NOISE)
    }

    /// A `variant` with other cameras, if once adjusted it has as many photos, and less than `factor` times the noise.
    fn or_variant(self, mut variant: Self, factor: f64) -> Result<Self> {
        variant.noise = first_noise(&self.model.cameras);
        variant.adjust()?;
        variant.settle()?;
        Ok(if variant.len() >= self.len() && variant.noise.pixels < factor * self.noise.pixels {
            variant
        } else {
            self
        })
    }

    /// Adjusted until even its loosely determined terms stand still.
    pub fn with_converged_lenses(mut self) -> Result<Self> {
        self.adjustment.cost_tolerance = CONVERGED_COST_TOLERANCE;
        let mut block = self.with_fisheyes()?;
        block.triangulate(&tracks::cover(&block.group, &block.tracks, CALIBRATION_PER_CELL))?;
        block.adjust()?;
        Ok(block)
    }

    /// Chooses the lens terms, adjusts many tracks, and triangulates all.
    pub fn finished(mut self) -> Result<Self> {
        self.triangulate(&tracks::cover(&self.group, &self.tracks, CALIBRATION_PER_CELL))?;
        let photos = self.photos_per_camera();
        let tried = terms::free_all(&mut self.model, &mut self.adjustment, &self.group.cameras, &photos);
        self.adjust()?;
        terms::keep_supported(
            self.context,
            &mut self.model,
            &mut self.adjustment,
            &self.group.cameras,
            &tried,
        )?;
        terms::distrust_wrong_focal_lengths(&self.model, &mut self.adjustment, &self.group.cameras);
        self.is_calibrated = true;
        self.adjust()?;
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

fn first_noise(cameras: &[Intrinsics]) -> Noise {
    Noise { pixels: FIRST_NOISE * cameras.iter().map(longer_side).fold(0.0, f64::max), dependence: 1.0 }
}

fn new_indices(is_kept: &[bool]) -> Vec<usize> {
    is_kept.iter().scan(0, |next, &own| Some(std::mem::replace(next, *next + usize::from(own)))).collect()
}

fn kept<T>(items: impl IntoIterator<Item = T>, is_kept: &[bool]) -> Vec<T> {
    items.into_iter().zip(is_kept).filter_map(|(item, &own)| own.then_some(item)).collect()
}
