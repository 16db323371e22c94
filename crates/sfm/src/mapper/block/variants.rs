//! Trying a model with other cameras.

use tiepoint_core::Result;

use super::{Block, CALIBRATION_PER_CELL, first_noise};
use crate::mapper::lenses::as_fisheye;
use crate::mapper::{sharing, terms, tracks};

/// Cameras are merged if that raises the noise by less than this factor.
const MAX_MERGED_NOISE: f64 = 1.1;
/// An ordinary lens becomes a fisheye if that lowers the noise to this share.
const MAX_FISHEYE_NOISE: f64 = 0.9;
/// A lens stands still when a step lowers the cost by less than this share.
const CONVERGED_COST_TOLERANCE: f64 = 1e-5;

impl Block<'_> {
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
}
