//! A window of a computed image, put together from parts in any order.

use std::sync::{Mutex, PoisonError};

use tiepoint_core::Result;

use crate::tiling::Rect;
use crate::{Header, Image, Sample};

pub(crate) struct Mosaic<'a, T> {
    header: &'a Header,
    window: Rect,
    values: Mutex<Vec<T>>,
}

impl<'a, T: Sample> Mosaic<'a, T> {
    pub fn new(header: &'a Header, window: Rect) -> Self {
        let [width, height] = window.size();
        Self { header, window, values: Mutex::new(bytemuck::zeroed_vec(width * height * header.bands)) }
    }

    /// Takes the pixels of `part` from `values`, which are those of `extent`.
    pub fn paste(&self, part: Rect, values: &[T], extent: Rect) {
        let bands = self.header.bands;
        let run = |within: Rect, y: usize| {
            let first = (y - within.start[1]) * within.size()[0] + part.start[0] - within.start[0];
            first * bands..(first + part.size()[0]) * bands
        };
        let mut target = self.values.lock().unwrap_or_else(PoisonError::into_inner);
        for y in part.start[1]..part.end[1] {
            target[run(self.window, y)].copy_from_slice(&values[run(extent, y)]);
        }
    }

    pub fn finish(self) -> Result<Image> {
        let [width, height] = self.window.size();
        let values = self.values.into_inner().unwrap_or_else(PoisonError::into_inner);
        let mut image = Image::new(width, height, self.header.bands, values)?;
        (image.alpha, image.nodata) = (self.header.alpha, self.header.nodata);
        Ok(image)
    }
}
