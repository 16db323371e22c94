//! Turns stored pixels upright, as the Orientation tag of EXIF and TIFF says.

use bytemuck::Zeroable;
use rayon::prelude::*;
use tiepoint_core::Result;
use tiepoint_image::{Image, with_samples};

/// Pixels on a side of the squares that are copied together, so that reading down columns stays in the cache.
const BLOCK: usize = 32;

/// A value of the tag. Any but 2 to 8 leaves the pixels as they are.
#[derive(Clone, Copy, Default)]
pub struct Orientation(pub u16);

impl Orientation {
    /// A damaged EXIF block is no reason to refuse a photo, so it counts as none.
    pub fn from_exif(exif: Option<&[u8]>) -> Self {
        Self(exif.and_then(crate::tags::orientation).unwrap_or(0))
    }

    /// Whether the upright image differs from the stored one.
    pub fn turns(self) -> bool {
        (2..=8).contains(&self.0)
    }

    /// The upright image of `stored`, with its mask, opacity and nodata.
    pub fn upright(self, stored: Image) -> Result<Image> {
        let (width, height, bands) = (stored.width(), stored.height(), stored.bands());
        let (right, down) = (1, width as isize);
        let steps = match self.0 {
            2 => [-right, down],
            3 => [-right, -down],
            4 => [right, -down],
            5 => [down, right],
            6 => [-down, right],
            7 => [-down, -right],
            8 => [down, -right],
            _ => return Ok(stored),
        };
        let [width, height] = if self.0 >= 5 { [height, width] } else { [width, height] };
        let mut image = with_samples!(stored.samples(), values => {
            Image::new(width, height, bands, gather(values, [width, height, bands], steps))
        })?;
        image
            .set_mask(stored.mask().map(|mask| gather(mask, [width, height, stored.mask_planes()], steps)))?;
        (image.alpha, image.nodata) = (stored.alpha, stored.nodata);
        Ok(image)
    }
}

/// The image of the given shape in which one pixel right and one pixel down are `steps` pixels along `source`.
fn gather<T: Copy + Zeroable + Send + Sync>(
    source: &[T],
    [width, height, bands]: [usize; 3],
    steps: [isize; 2],
) -> Vec<T> {
    let origin = -steps[0].min(0) * (width as isize - 1) - steps[1].min(0) * (height as isize - 1);
    let mut target = bytemuck::zeroed_vec(source.len());
    target.par_chunks_mut(BLOCK * width * bands).enumerate().for_each(|(index, rows)| {
        let first = origin + (index * BLOCK) as isize * steps[1];
        // A constant count of bands turns each pixel's copy from a call into a move.
        match bands {
            1 => gather_rows(source, rows, width, 1, first, steps),
            3 => gather_rows(source, rows, width, 3, first, steps),
            _ => gather_rows(source, rows, width, bands, first, steps),
        }
    });
    target
}

#[inline(always)]
fn gather_rows<T: Copy>(
    source: &[T],
    rows: &mut [T],
    width: usize,
    bands: usize,
    first: isize,
    steps: [isize; 2],
) {
    for left in (0..width).step_by(BLOCK) {
        for (y, row) in rows.chunks_exact_mut(width * bands).enumerate() {
            for (x, pixel) in (left..left + BLOCK).zip(row[left * bands..].chunks_exact_mut(bands)) {
                let from = (first + x as isize * steps[0] + y as isize * steps[1]) as usize;
                pixel.copy_from_slice(&source[from * bands..][..bands]);
            }
        }
    }
}
