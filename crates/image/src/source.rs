//! An image that is read a window at a time, so that it need not fit in memory.

use tiepoint_core::Result;

use crate::tiling::Rect;
use crate::{Georeference, Image, SampleType, with_samples};

/// All of an image but its samples.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Header {
    /// Width and height.
    pub size: [usize; 2],
    /// Samples in a pixel, opacity included.
    pub bands: usize,
    /// The type of the samples.
    pub sample_type: SampleType,
    /// Whether the last of two or more bands is opacity.
    pub alpha: bool,
    /// The value that marks a missing sample. NaN always does.
    pub nodata: Option<f64>,
    /// Where the image lies on the ground, if its file says so.
    pub georeference: Option<Georeference>,
}

impl Header {
    /// With no opacity, nodata or georeferencing.
    pub fn new(size: [usize; 2], bands: usize, sample_type: SampleType) -> Self {
        Self { size, bands, sample_type, alpha: false, nodata: None, georeference: None }
    }
}

/// An image in memory or in a file. Many threads may read at once.
pub trait Source: Send + Sync {
    /// What the image is.
    fn header(&self) -> Header;

    /// The pixels of `window`, which is not empty and lies inside the image. They keep the image's opacity
    /// and nodata, but not its georeferencing.
    fn read(&self, window: Rect) -> Result<Image>;

    /// The whole image, if it is in memory anyway.
    fn in_memory(&self) -> Option<&Image> {
        None
    }
}

impl Source for Image {
    fn header(&self) -> Header {
        let plain = Header::new([self.width(), self.height()], self.bands(), self.sample_type());
        Header { alpha: self.alpha, nodata: self.nodata, georeference: self.georeference.clone(), ..plain }
    }

    fn read(&self, window: Rect) -> Result<Image> {
        let ([width, height], bands) = (window.size(), self.bands());
        let mut part = with_samples!(self.samples(), values => {
            let row = |y: usize| &values[(y * self.width() + window.start[0]) * bands..][..width * bands];
            Image::new(width, height, bands, (window.start[1]..window.end[1]).map(row).collect::<Vec<_>>().concat())
        })?;
        (part.alpha, part.nodata) = (self.alpha, self.nodata);
        Ok(part)
    }

    fn in_memory(&self) -> Option<&Image> {
        Some(self)
    }
}
