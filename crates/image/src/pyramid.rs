//! A picture at halving sizes, to sample at any step without aliasing.

use std::array::from_fn;

use rayon::prelude::*;

use crate::{Grey, Image, Layer, Samples};

/// The last layer's longer side is at most this.
const SMALLEST_SIDE: usize = 32;
/// The next coarser layer is taken this many octaves before its pixels are as large as the step.
const COARSER_BIAS: f32 = 0.3;

/// Layers of `N` bands, from the full size down.
pub struct Pyramid<const N: usize>(Vec<Layer<[u8; N]>>);

/// The layer of a pyramid that suits one step, addressed in the full size's pixels.
#[derive(Clone, Copy)]
pub struct Sampler<'a, const N: usize> {
    layer: &'a Layer<[u8; N]>,
    zoom: f32,
}

impl<const N: usize> Sampler<'_, N> {
    /// The bilinear value of each band. The border repeats.
    #[inline(always)]
    pub fn at(&self, [x, y]: [f32; 2]) -> [f32; N] {
        let offset = (self.zoom - 1.0) / 2.0;
        self.layer.at([x * self.zoom + offset, y * self.zoom + offset])
    }
}

impl<const N: usize> Pyramid<N> {
    /// Halves `full` until it is small.
    pub fn new(full: Layer<[u8; N]>) -> Self {
        Self(
            std::iter::successors(Some(full), |layer| {
                (layer.size[0].max(layer.size[1]) > SMALLEST_SIDE).then(|| layer.halved_with_border())
            })
            .collect(),
        )
    }

    /// The width and height of the full size.
    pub fn size(&self) -> [usize; 2] {
        self.0[0].size
    }

    /// For samples that are `step` pixels apart.
    pub fn sampler(&self, step: f32) -> Sampler<'_, N> {
        let level = ((step.log2() + COARSER_BIAS) as usize).min(self.0.len() - 1);
        Sampler { layer: &self.0[level], zoom: 0.5f32.powi(level as i32) }
    }
}

impl Pyramid<3> {
    /// The colours of an 8- or 16-bit photo; the grey levels of any other.
    pub fn colour(image: &Image, grey: &Pyramid<1>) -> Self {
        let first = |x: usize, y: usize| (y * image.width() + x) * image.bands();
        let size = [image.width(), image.height()];
        Self::new(match image.samples() {
            Samples::U8(values) if image.value_bands() >= 3 => {
                Layer::from_fn(size, |x, y| from_fn(|band| values[first(x, y) + band]))
            }
            Samples::U16(values) if image.value_bands() >= 3 => {
                // A camera's 10, 12 or 14 bits often lie unscaled in the 16.
                let used = values.par_chunks(image.bands()).map(|pixel| pixel[0] | pixel[1] | pixel[2]).max();
                let shift = 8u32.saturating_sub(used.unwrap_or(0).leading_zeros() & !1);
                Layer::from_fn(size, |x, y| from_fn(|band| (values[first(x, y) + band] >> shift) as u8))
            }
            _ => Layer {
                size: grey.size(),
                pixels: grey.0[0].pixels.iter().map(|&[level]| [level; 3]).collect(),
            },
        })
    }
}

impl Pyramid<1> {
    /// The grey levels of `image`, as bytes.
    pub fn grey(image: &Image) -> Self {
        let grey = Grey::of(image);
        Self::new(Layer::from_fn(grey.size(), |x, y| [(grey.level(x, y) + 0.5) as u8]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn colours_are_the_same_at_any_depth() {
        for bits in [8, 12, 14, 16] {
            let image =
                Image::new(2, 2, 3, [200u16, 100, 10].map(|level| level << (bits - 8)).repeat(4)).unwrap();
            assert_eq!(Pyramid::colour(&image, &Pyramid::grey(&image)).0[0].pixels[3], [200, 100, 10]);
        }
    }
}
