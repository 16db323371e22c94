//! What the tests of several operations share.

use tiepoint_core::testing::reopen;
use tiepoint_core::{Context, Result};

use crate::synthetic::Texture;
use crate::tiling::Rect;
use crate::{Header, Image, Sample, Source, with_samples};

pub fn values(image: &Image) -> Vec<f64> {
    fn widen<T: Sample>(values: &[T]) -> Vec<f64> {
        values.iter().map(|&value| value.into()).collect()
    }
    with_samples!(image.samples(), values => widen(values))
}

/// The samples of one band.
pub fn band(image: &Image, band: usize) -> Vec<f64> {
    values(image).into_iter().skip(band).step_by(image.bands()).collect()
}

/// An image with `value(x, y, band)` at each sample.
pub fn banded<T: Sample>(
    [width, height]: [usize; 2],
    bands: usize,
    value: impl Fn(usize, usize, usize) -> T,
) -> Image {
    let sample = |index: usize| value(index / bands % width, index / bands / width, index % bands);
    Image::new(width, height, bands, (0..width * height * bands).map(sample).collect()).unwrap()
}

/// White noise from 0 to 1.
pub fn noise(x: usize, y: usize, seed: usize) -> f64 {
    Texture(seed as u64).noise(x as i64, y as i64) + 0.5
}

/// Whether all samples are equal, NaN to NaN too.
pub fn same(a: &Image, b: &Image) -> bool {
    let size = |image: &Image| (image.width(), image.height(), image.bands(), image.sample_type());
    size(a) == size(b)
        && values(a).into_iter().zip(values(b)).all(|(a, b)| a == b || (a.is_nan() && b.is_nan()))
}

/// A context whose budget takes only a part of an image of a few hundred pixels a side.
pub fn cramped(context: &Context) -> Context {
    reopen(context, Some(3), Some(3 << 20))
}

/// An image that gives only windows, as a large file does.
pub struct Windows<'a>(pub &'a Image);

impl Source for Windows<'_> {
    fn header(&self) -> Header {
        self.0.header()
    }

    fn read(&self, window: Rect) -> Result<Image> {
        assert!(window.pixels() <= 1 << 17, "{window:?} is past the budget");
        self.0.read(window)
    }
}

/// Reads `source` in windows of an odd size, and holds each to the same one of `whole`.
pub fn assert_windows_equal(source: &dyn Source, whole: &Image) {
    for window in whole.header().rect().cut([whole.width() * 2 / 3 + 1, 101]) {
        assert!(
            same(&source.read(window).unwrap(), &whole.read(window).unwrap()),
            "{window:?} of {:?}",
            whole.header()
        );
    }
}
