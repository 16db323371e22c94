//! Pairs in which one grid is the mirror image of the other: south-up against north-up, or transposed.
//!
//! Features and their neighbours are compared up to a rotation, never a reflection. So B is matched with its rows
//! in reverse order, and the result is then brought back to B's own pixels.

use nalgebra::Matrix3;
use tiepoint_core::Result;
use tiepoint_image::tiling::Rect;
use tiepoint_image::{Band, Header, Image, Source, with_samples};

/// Takes a pixel of an image of `height` to its place in the flipped image, and back.
pub fn flip(height: usize) -> Matrix3<f64> {
    Matrix3::new(1.0, 0.0, 0.0, 0.0, -1.0, height as f64 - 1.0, 0.0, 0.0, 1.0)
}

/// Runs `work` on `bands`, with the rows of B and of its mask in reverse order.
pub fn with_b_flipped<T>(bands: [Band; 2], work: impl FnOnce([Band; 2]) -> T) -> T {
    let [a, b] = bands;
    let (image, mask) = (Flipped(b.source), b.mask.map(Flipped));
    let mut flipped = Band::of(&image);
    (flipped.number, flipped.mask) = (b.number, mask.as_ref().map(|mask| mask as &dyn Source));
    work([a, flipped])
}

struct Flipped<'a>(&'a dyn Source);

impl Source for Flipped<'_> {
    fn header(&self) -> Header {
        let mut header = self.0.header();
        header.georeference = None;
        header
    }

    fn read(&self, Rect { start, end }: Rect) -> Result<Image> {
        let height = self.0.header().size[1];
        let stored =
            self.0.read(Rect { start: [start[0], height - end[1]], end: [end[0], height - start[1]] })?;
        let (width, rows, bands) = (stored.width(), stored.height(), stored.bands());
        let mut image = with_samples!(stored.samples(), values => Image::new(width, rows, bands, reversed(values, rows)))?;
        image.set_mask(stored.mask().map(|mask| reversed(mask, rows)))?;
        (image.alpha, image.nodata) = (stored.alpha, stored.nodata);
        Ok(image)
    }
}

fn reversed<T: Copy>(values: &[T], rows: usize) -> Vec<T> {
    values.rchunks(values.len() / rows).collect::<Vec<_>>().concat()
}
