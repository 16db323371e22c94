//! Trying a model with other cameras.

use nalgebra::Vector3;
use tiepoint_core::Result;
use tiepoint_scene::{Observation, SparseModel};

use super::{Block, CALIBRATION_PER_CELL, first_noise};
use crate::mapper::lenses::{as_fisheye, focal_length};
use crate::mapper::sharing::{self, Member};
use crate::mapper::{terms, tracks};

/// Cameras are merged if that raises the noise by less than this factor.
const MAX_MERGED_NOISE: f64 = 1.3;
/// A photo fits a shared camera worse if its error rises by this factor more than the others' does.
const MAX_MERGED_ERROR: f64 = 1.2;
/// An ordinary lens becomes a fisheye if that lowers the noise to this share.
const MAX_FISHEYE_NOISE: f64 = 0.9;
/// A lens stands still when a step lowers the cost by less than this share.
const CONVERGED_COST_TOLERANCE: f64 = 1e-5;

impl Block<'_> {
    /// With one camera for the photos that [may share one](sharing), if that fits about as well.
    ///
    /// A photo keeps its own if its focal length stands out, and it also fits the shared one worse.
    pub fn with_shared_cameras(self) -> Result<Self> {
        let mut members = sharing::alike(&self.group.cameras, &self.model.cameras, &self.photos_per_camera());
        if members.is_empty() {
            return Ok(self);
        }
        let mut merged = self.merged(&members)?;
        let (count, [before, after]) =
            (members.len(), [&self, &merged].map(|block| self.errors_by_camera(&block.model)));
        let usual = (merged.noise.pixels / self.noise.pixels).max(1.0);
        members.retain(|own| {
            !own.stands_out || after[own.camera] < MAX_MERGED_ERROR * usual * before[own.camera]
        });
        if members.len() < count {
            merged = self.merged(&members)?;
        }
        Ok(self.or_variant(merged, MAX_MERGED_NOISE))
    }

    fn merged(&self, members: &[Member]) -> Result<Self> {
        let (mut merged, mut typical) = (self.clone(), Vec::from_iter(0..self.model.cameras.len()));
        members.iter().for_each(|own| typical[own.camera] = own.typical);
        let depths = means_by_image(&self.model, |point, own| {
            self.model.images[own.image as usize].camera_from_world.transform_point(&(*point).into()).z
        });
        for ((image, posed), depth) in
            merged.group.images.iter_mut().zip(&mut merged.model.images).zip(depths)
        {
            // The camera steps back as far as its focal length grows, so the scene keeps its size in the photo.
            let [own, shared] =
                [image.camera, typical[image.camera]].map(|camera| focal_length(&self.model.cameras[camera]));
            posed.camera_from_world.translation.z += depth.unwrap_or(0.0) * (shared / own - 1.0);
            image.camera = typical[image.camera];
            posed.camera = image.camera;
        }
        merged.resettled()
    }

    /// For each of its cameras, the mean error in a `model` of the last photo that it has here.
    fn errors_by_camera(&self, model: &SparseModel) -> Vec<f64> {
        let mut errors = vec![f64::INFINITY; self.model.cameras.len()];
        let means = means_by_image(model, |point, own| {
            model.reprojection_error(point, own) / f64::from(own.deviation)
        });
        self.model
            .images
            .iter()
            .zip(means)
            .for_each(|(image, mean)| errors[image.camera] = mean.unwrap_or(f64::INFINITY));
        errors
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
        Ok(self.or_variant(variant.resettled()?, MAX_FISHEYE_NOISE))
    }

    /// Adjusted anew, after its cameras have changed.
    fn resettled(mut self) -> Result<Self> {
        self.noise = first_noise(&self.model.cameras);
        self.adjust()?;
        self.settle()?;
        Ok(self)
    }

    /// The `variant`, if it has as many photos and less than `factor` times the noise.
    fn or_variant(self, variant: Self, factor: f64) -> Self {
        if variant.len() >= self.len() && variant.noise.pixels < factor * self.noise.pixels {
            variant
        } else {
            self
        }
    }

    /// Adjusted until even its loosely determined terms stand still.
    pub fn with_converged_lenses(mut self) -> Result<Self> {
        self.adjustment.cost_tolerance = CONVERGED_COST_TOLERANCE;
        let mut block = self.with_fisheyes()?;
        block.triangulate(&tracks::cover(&block.group, &block.tracks, CALIBRATION_PER_CELL))?;
        block.adjust()?;
        Ok(block)
    }
}

/// For each image of a `model` that has observations, the mean of a `value` of each and its point.
fn means_by_image(
    model: &SparseModel,
    value: impl Fn(&Vector3<f64>, &Observation) -> f64,
) -> Vec<Option<f64>> {
    let mut sums = vec![(0.0, 0.0); model.images.len()];
    for (point, track) in model.points.iter().zip(model.tracks.iter()) {
        for own in track {
            let (sum, count) = &mut sums[own.image as usize];
            (*sum, *count) = (*sum + value(point, own), *count + 1.0);
        }
    }
    sums.into_iter().map(|(sum, count)| (count > 0.0).then(|| sum / count)).collect()
}
