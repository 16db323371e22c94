//! An image that is read a window at a time, so that it need not fit in memory.

mod mosaic;

use std::sync::Arc;

use tiepoint_core::{Context, Error, Result};

pub(crate) use self::mosaic::Mosaic;
use crate::gpu::GpuImage;
use crate::lapped::LappedOrigin;
use crate::raster::MAX_SIDE;
use crate::tiling::Rect;
use crate::{BandLabel, Georeference, Image, MaskKind, MaskReview, SampleType, with_samples};

/// Larger batches of pixels are no faster.
const MOST_BATCH_BYTES: usize = 1 << 25;
/// A batch is this share of the memory budget: two may be under way, and the source needs memory of its own.
const BATCH_SHARE: usize = 16;
/// A scan keeps to multiples of this, as the tiles of most files do.
const SCAN_CELL: [usize; 2] = [256, 256];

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
    /// The value that marks a missing sample, unless there is a mask. NaN always does.
    pub nodata: Option<f64>,
    /// The kind of [mask band](Image::mask) that each window has, if any.
    pub mask: Option<MaskKind>,
    /// Whether an operation made the mask in case it is needed. See [`MaskReview`].
    #[doc(hidden)]
    pub mask_is_provisional: bool,
    /// Where the image lies on the ground, if its file says so.
    pub georeference: Option<Georeference>,
    /// What the first bands mean, if the file says so.
    pub labels: Vec<BandLabel>,
    /// How it was made, if it holds the coefficients of a lapped transform.
    pub lapped: Option<LappedOrigin>,
}

impl Header {
    /// With no opacity, nodata, mask, georeferencing or labels.
    pub fn new(size: [usize; 2], bands: usize, sample_type: SampleType) -> Self {
        Self {
            size,
            bands,
            sample_type,
            alpha: false,
            nodata: None,
            mask: None,
            mask_is_provisional: false,
            georeference: None,
            labels: Vec::new(),
            lapped: None,
        }
    }

    /// The bands that are not opacity.
    pub fn value_bands(&self) -> usize {
        self.bands - usize::from(self.alpha && self.bands > 1)
    }
}

/// For readers, writers and operations; not part of the promised API.
#[doc(hidden)]
impl Header {
    /// The window of all pixels.
    pub fn rect(&self) -> Rect {
        Rect { start: [0, 0], end: self.size }
    }

    /// `pixels`, which are all of this image, with what its windows lack.
    pub fn describe(&self, mut pixels: Image) -> Image {
        (pixels.georeference, pixels.labels) = (self.georeference.clone(), self.labels.clone());
        pixels.lapped = self.lapped;
        if self.mask_is_provisional {
            MaskReview::settle_whole(&mut pixels);
        }
        pixels
    }

    pub fn pixel_bytes(&self) -> usize {
        self.bands * self.sample_type.bytes()
    }

    /// What all samples would take in memory.
    pub fn bytes(&self) -> u64 {
        self.size.iter().fold(self.pixel_bytes() as u64, |bytes, &length| bytes.saturating_mul(length as u64))
    }

    /// Windows that cover the image and take a small share of `memory`. Each is whole rows of cells, or a run
    /// of cells in one row, so the cells come in the same order at any budget.
    pub fn batches(&self, cell: [usize; 2], memory: usize) -> Vec<Rect> {
        let bytes = (memory / BATCH_SHARE).min(MOST_BATCH_BYTES);
        let cells = (bytes / (cell[0] * cell[1] * (self.pixel_bytes() + self.mask_planes()))).max(1);
        let across = self.size[0].div_ceil(cell[0]);
        self.rect().cut([cell[0] * cells.min(across), cell[1] * (cells / across).max(1)]).collect()
    }

    /// Refuses an image that is empty, or too large even to be read by windows.
    pub fn check_size(&self) -> Result<()> {
        let [width, height] = self.size.map(|length| length as u64);
        let rows = if (1..=MAX_SIDE).contains(&width) && height <= MAX_SIDE { height.min(1) } else { height };
        Image::check_size(width, rows, self.bands as u64, self.sample_type)
    }

    /// Refuses a window that is empty, reaches outside the image or is too large for an [`Image`].
    pub fn check_window(&self, window: Rect) -> Result<()> {
        let Rect { start, end } = window;
        if (0..2).any(|axis| start[axis] >= end[axis] || end[axis] > self.size[axis]) {
            let [width, height] = self.size;
            let problem =
                format!("{start:?} to {end:?} is no window of an image of {width} x {height} pixels");
            return Err(Error::InvalidInput(problem));
        }
        let [width, height] = window.size().map(|length| length as u64);
        Image::check_size(width, height, self.bands as u64, self.sample_type)
    }
}

/// An image in memory or in a file. Many threads may read at once.
pub trait Source: Send + Sync {
    /// What the image is.
    fn header(&self) -> Header;

    /// The pixels of `window`, which is not empty and lies inside the image. They keep the image's opacity,
    /// nodata and mask, but not its georeferencing or labels.
    fn read(&self, window: Rect) -> Result<Image>;

    /// The whole image, if it is in memory anyway.
    fn in_memory(&self) -> Option<&Image> {
        None
    }

    /// All samples, if they are bytes in memory that no [`Image`] owns, with no opacity, nodata or mask.
    #[doc(hidden)]
    fn lent_bytes(&self) -> Option<&[u8]> {
        None
    }

    /// The whole image, if it is on a GPU anyway.
    #[doc(hidden)]
    fn on_gpu(&self) -> Option<&GpuImage> {
        None
    }
}

impl<S: Source + ?Sized> Source for Arc<S> {
    fn header(&self) -> Header {
        (**self).header()
    }

    fn read(&self, window: Rect) -> Result<Image> {
        (**self).read(window)
    }

    fn in_memory(&self) -> Option<&Image> {
        (**self).in_memory()
    }

    fn lent_bytes(&self) -> Option<&[u8]> {
        (**self).lent_bytes()
    }

    fn on_gpu(&self) -> Option<&GpuImage> {
        (**self).on_gpu()
    }
}

impl Source for Image {
    fn header(&self) -> Header {
        let plain = Header::new([self.width(), self.height()], self.bands(), self.sample_type());
        Header {
            alpha: self.alpha,
            nodata: self.nodata,
            georeference: self.georeference.clone(),
            labels: self.labels.clone(),
            mask: self
                .mask()
                .map(|_| if self.mask_planes() == 1 { MaskKind::PerPixel } else { MaskKind::PerBand }),
            lapped: self.lapped,
            ..plain
        }
    }

    fn read(&self, window: Rect) -> Result<Image> {
        let ([width, height], bands) = (window.size(), self.bands());
        let mut part = with_samples!(self.samples(), values => {
            Image::new(width, height, bands, window_of(values, self.width(), bands, window))
        })?;
        part.mask = self.mask().map(|mask| window_of(mask, self.width(), self.mask_planes(), window));
        (part.alpha, part.nodata) = (self.alpha, self.nodata);
        Ok(part)
    }

    fn in_memory(&self) -> Option<&Image> {
        Some(self)
    }
}

/// A copy of `window` of `values`, which has rows of `width` pixels of `bands` values.
pub fn window_of<T: Copy>(values: &[T], width: usize, bands: usize, window: Rect) -> Vec<T> {
    let row = |y: usize| &values[(y * width + window.start[0]) * bands..][..window.size()[0] * bands];
    let mut copy = Vec::with_capacity(window.pixels() * bands);
    tiepoint_core::prefer_huge(copy.spare_capacity_mut());
    (window.start[1]..window.end[1]).for_each(|y| copy.extend_from_slice(row(y)));
    copy
}

/// Shows `visit` every pixel of `source` once, in windows that suit the context's memory, and reports the
/// progress as that of `stage`.
pub fn scan(
    context: &Context,
    source: &dyn Source,
    stage: &'static str,
    mut visit: impl FnMut(Rect, &Image) -> Result<()>,
) -> Result<()> {
    let header = source.header();
    if let Some(image) = source.in_memory() {
        return visit(header.rect(), image);
    }
    let windows = header.batches(SCAN_CELL, context.memory());
    for (done, &window) in windows.iter().enumerate() {
        context.step(stage, done, windows.len())?;
        visit(window, &source.read(window)?)?;
    }
    Ok(())
}
