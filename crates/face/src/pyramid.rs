//! A picture at halving sizes, to sample at any step without aliasing.

use std::array::from_fn;

use rayon::prelude::*;
use tiepoint_image::{Grey, Image, Samples};

use crate::frame::{Frame, Point};

/// One size of a picture with `N` bands. The centre of the top-left pixel is at (0, 0), and the border repeats.
pub struct Layer<const N: usize> {
    pub size: [usize; 2],
    pub pixels: Vec<[u8; N]>,
}

impl<const N: usize> Layer<N> {
    /// At least two pixels on each side.
    pub fn from_fn(size: [usize; 2], pixel: impl Fn(usize, usize) -> [u8; N] + Sync) -> Self {
        let [width, height] = size.map(|side| side.max(2));
        let mut pixels = vec![[0; N]; width * height];
        pixels.par_chunks_mut(width).enumerate().with_min_len((1 << 17) / width + 1).for_each(|(y, row)| {
            row.iter_mut()
                .enumerate()
                .for_each(|(x, value)| *value = pixel(x.min(size[0] - 1), y.min(size[1] - 1)));
        });
        Self { size: [width, height], pixels }
    }

    /// Bilinear.
    #[inline(always)]
    pub fn at(&self, point: Point) -> [f32; N] {
        let [width, height] = self.size;
        let (x, y) = (point.re.clamp(0.0, width as f32 - 1.0), point.im.clamp(0.0, height as f32 - 1.0));
        let (left, top) = ((x as u32).min(width as u32 - 2), (y as u32).min(height as u32 - 2));
        let (across, down, first) = (x - left as f32, y - top as f32, top as usize * width + left as usize);
        let (upper, lower) = (&self.pixels[first..first + 2], &self.pixels[first + width..first + width + 2]);
        let mut mixed = [0.0; N];
        for (band, mixed) in mixed.iter_mut().enumerate() {
            let [a, b, c, d] = [upper[0][band], upper[1][band], lower[0][band], lower[1][band]];
            let (a, b, c, d) = (f32::from(a), f32::from(b), f32::from(c), f32::from(d));
            let (above, below) = (a + across * (b - a), c + across * (d - c));
            *mixed = above + down * (below - above);
        }
        mixed
    }

    fn halved(&self) -> Self {
        let [width, height] = self.size;
        Self::from_fn([width.div_ceil(2), height.div_ceil(2)], |x, y| {
            let (right, rows) = ((2 * x + 1).min(width - 1), [2 * y, (2 * y + 1).min(height - 1)]);
            let mut sums = [2u16; N];
            for row in rows {
                let (a, b) = (self.pixels[row * width + 2 * x], self.pixels[row * width + right]);
                (0..N).for_each(|band| sums[band] += u16::from(a[band]) + u16::from(b[band]));
            }
            sums.map(|sum| (sum / 4) as u8)
        })
    }
}

/// Layers from the full size down.
pub struct Pyramid<const N: usize>(Vec<Layer<N>>);

/// The layer of a pyramid that suits one step, addressed in the full size's pixels.
#[derive(Clone, Copy)]
pub struct Sampler<'a, const N: usize> {
    layer: &'a Layer<N>,
    zoom: f32,
}

impl<const N: usize> Sampler<'_, N> {
    #[inline(always)]
    pub fn at(&self, point: Point) -> [f32; N] {
        let shift = (self.zoom - 1.0) / 2.0;
        self.layer.at(Point::new(point.re * self.zoom + shift, point.im * self.zoom + shift))
    }
}

impl<const N: usize> Pyramid<N> {
    pub fn new(full: Layer<N>) -> Self {
        Self(
            std::iter::successors(Some(full), |layer| {
                (layer.size[0].max(layer.size[1]) > 32).then(|| layer.halved())
            })
            .collect(),
        )
    }

    pub fn size(&self) -> [usize; 2] {
        self.0[0].size
    }

    /// For samples that are `step` pixels apart.
    pub fn sampler(&self, step: f32) -> Sampler<'_, N> {
        let level = ((step.log2() + 0.3) as usize).min(self.0.len() - 1);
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
    pub fn grey(image: &Image) -> Self {
        let grey = Grey::of(image);
        Self::new(Layer::from_fn(grey.size(), |x, y| [(grey.level(x, y) + 0.5) as u8]))
    }

    /// The part of `size` whose pixels `frame` takes into this picture, times `gain`.
    pub fn window(&self, frame: &Frame, size: [usize; 2], gain: f32) -> Layer<1> {
        let sampler = self.sampler(frame.scale());
        Layer::from_fn(size, |x, y| {
            [(gain * sampler.at(frame.outer(Point::new(x as f32, y as f32)))[0] + 0.5) as u8]
        })
    }

    /// Levels at a grid of points across the unit square around the origin of `frame`, in rising order.
    pub fn levels(&self, frame: &Frame) -> Vec<f32> {
        const SIDE: usize = 16;
        let (sampler, along) =
            (self.sampler(frame.scale() / SIDE as f32), |at: usize| (at as f32 + 0.5) / SIDE as f32 - 0.5);
        let level = |at: usize| sampler.at(frame.outer(Point::new(along(at % SIDE), along(at / SIDE))))[0];
        let mut levels: Vec<f32> = (0..SIDE * SIDE).map(level).collect();
        levels.sort_unstable_by(f32::total_cmp);
        levels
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
