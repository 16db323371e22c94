//! Adding the photos that have no pose yet, one at a time.

use rayon::prelude::*;
use tiepoint_core::Result;
use tiepoint_scene::Calibration;

use super::pruning::require_support;
use super::{Block, MAX_NOISE_FALL};
use crate::mapper::resection::resect;
use crate::mapper::{Omission, points};

/// Photos are resected from an unadjusted model until it has grown by this factor. Each is tried so many times.
const GROWTH_BEFORE_ADJUSTMENT: f64 = 1.1;
const MAX_RESECTIONS: u8 = 2;

impl Block<'_> {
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
                require_support(points, points)?;
                let found = resect(&self.model.cameras[camera], focal_is_known, &sightings[image], seed);
                let (pose, camera, share) = found.ok_or(Omission::Misfit { inliers: 0, points })?;
                require_support((share * points as f64).round() as usize, points).map(|()| (pose, camera))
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
}
