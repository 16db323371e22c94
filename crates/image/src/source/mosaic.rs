//! A window of a computed image, put together from parts in any order.

use std::sync::{Mutex, PoisonError};

use tiepoint_core::Result;

use crate::tiling::Rect;
use crate::{Header, Image, Sample, with_samples};

pub(crate) struct Mosaic<'a, T> {
    header: &'a Header,
    window: Rect,
    values: Mutex<Vec<T>>,
    /// Empty if the header has no mask.
    mask: Mutex<Vec<bool>>,
}

impl<'a, T: Sample> Mosaic<'a, T> {
    pub fn new(header: &'a Header, window: Rect) -> Self {
        let values = Mutex::new(bytemuck::zeroed_vec(window.pixels() * header.bands));
        Self { header, window, values, mask: Mutex::new(vec![true; window.pixels() * header.mask_planes()]) }
    }

    /// Takes the pixels of `part` from `image`, which holds those of `extent`.
    pub fn paste(&self, part: Rect, image: &Image, extent: Rect) {
        let values: &[T] = with_samples!(image.samples(), values => bytemuck::cast_slice(values));
        self.copy(&self.values, self.header.bands, part, values, extent);
        match (self.header.mask_planes(), image.mask()) {
            (0, _) => {}
            (planes, Some(mask)) if planes == image.mask_planes() => {
                self.copy(&self.mask, planes, part, mask, extent)
            }
            (planes, _) => self.copy(&self.mask, planes, part, &image.explicit_mask(planes), extent),
        }
    }

    fn copy<U: Copy>(&self, target: &Mutex<Vec<U>>, bands: usize, part: Rect, values: &[U], extent: Rect) {
        let run = |within: Rect, y: usize| {
            let first = (y - within.start[1]) * within.size()[0] + part.start[0] - within.start[0];
            first * bands..(first + part.size()[0]) * bands
        };
        let mut target = target.lock().unwrap_or_else(PoisonError::into_inner);
        for y in part.start[1]..part.end[1] {
            target[run(self.window, y)].copy_from_slice(&values[run(extent, y)]);
        }
    }

    pub fn finish(self) -> Result<Image> {
        let [width, height] = self.window.size();
        let values = self.values.into_inner().unwrap_or_else(PoisonError::into_inner);
        let mut image = Image::new(width, height, self.header.bands, values)?;
        (image.alpha, image.nodata) = (self.header.alpha, self.header.nodata);
        image.mask = self.header.mask.map(|_| self.mask.into_inner().unwrap_or_else(PoisonError::into_inner));
        Ok(image)
    }
}
