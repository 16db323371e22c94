//! Edge-directed interpolation by local autoregression, after Zhang and Wu's soft-decision method (2008).
//!
//! A pixel is modelled as the mean of its two neighbours along one direction, mixed with that along the other. The
//! share of each is fitted to the known pixels around it. New pixels start as Keys' cubic, and are then moved until
//! they and the known pixels between them all fit the model. A first pass finds the pixels between four given ones,
//! and a second, turned by 45°, the rest.
//!
//! All bands have one model, so colours keep together. Where the fit cannot tell the directions apart, the cubic
//! stays. No pixel leaves the range of its four nearest, so nothing rings.

mod cpu;
mod cuda;
mod gaps;
pub mod plain;
mod steps;
#[cfg(test)]
mod tests;
mod tiled;

use tiepoint_core::{Context, Error, Result};

pub use self::cuda::{KERNELS, double as on_gpu};
use self::tiled::Doubling;
use crate::tiled::Tiled;
use crate::{Image, Source};

/// Settings of [`upscale`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct UpscaleOptions {
    /// 2, or 4 for 2 twice.
    pub factor: usize,
}

impl Default for UpscaleOptions {
    fn default() -> Self {
        Self { factor: 2 }
    }
}

impl UpscaleOptions {
    /// Fails if an option is out of its range.
    pub fn validate(&self) -> Result<()> {
        Error::require(matches!(self.factor, 2 | 4), "factor", self.factor, "2 or 4")
    }
}

/// Enlarges `image` along its edges. Pixel (x, y) is kept as it is, at (x, y) times the factor.
///
/// The sample type stays, and the georeferencing is changed so that the ground stays put. A new sample next to one
/// that is masked, nodata, NaN or transparent is so too. If a new value equals nodata, the result has a mask instead.
pub fn upscale(context: &Context, image: &Image, options: &UpscaleOptions) -> Result<Image> {
    let large = upscaled(context, image, options)?;
    let header = large.header();
    Ok(header.describe(large.read(header.rect())?))
}

/// As [`upscale`], for an image that is read by windows. Each window is computed when it is read.
pub fn upscaled<'a>(
    context: &'a Context,
    source: &'a dyn Source,
    options: &UpscaleOptions,
) -> Result<Box<dyn Source + 'a>> {
    options.validate()?;
    let doubled: Box<dyn Source> = Box::new(Tiled::new(context, Doubling::new(source)?));
    Ok(if options.factor == 2 { doubled } else { Box::new(Tiled::new(context, Doubling::new(doubled)?)) })
}
