//! Seeded pictures for tests and benchmarks.

use rayon::prelude::*;

use crate::{Image, Sample};

/// An endless, non-repeating texture with detail from 3 to about 100 pixels, defined between pixels too.
#[derive(Clone, Copy, Debug)]
pub struct Texture(pub u64);

impl Texture {
    /// The grey level at a point: about 128 on average, with a deviation of about 40.
    pub fn at(self, x: f64, y: f64) -> f64 {
        // Each layer is finer, and rotated against the last so that their lattices do not show.
        let (mut u, mut v, mut sum) = (x / 96.0, y / 96.0, 0.0);
        for layer in 0..6 {
            sum += self.layer(u, v, layer);
            (u, v) = (1.6 * u - 1.2 * v + 0.37, 1.2 * u + 1.6 * v + 0.71);
        }
        128.0 + 76.0 * sum
    }

    /// An 8-bit picture of the texture from its origin.
    pub fn image(self, width: usize, height: usize) -> Image {
        render(width, height, |x, y| u8::nearest(self.at(x, y)))
    }

    /// White noise from −0.5 to 0.5 at the points of a lattice.
    pub fn noise(self, x: i64, y: i64) -> f64 {
        let mut bits = (x as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)
            ^ (y as u64).wrapping_mul(0xc2b2_ae3d_27d4_eb4f)
            ^ self.0.wrapping_add(1).wrapping_mul(0x1656_67b1_9e37_79f9);
        for _ in 0..2 {
            bits = (bits ^ (bits >> 32)).wrapping_mul(0xd6e8_feb8_6659_fd93);
        }
        (bits >> 40) as f64 / f64::from(1 << 24) - 0.5
    }

    /// Noise from −0.5 to 0.5 that varies smoothly over a unit.
    pub fn smooth_noise(self, x: f64, y: f64) -> f64 {
        self.layer(x, y, 0)
    }

    fn layer(self, u: f64, v: f64, layer: u64) -> f64 {
        let lattice = Self(self.0.wrapping_mul(8).wrapping_add(layer));
        let (column, row) = (u.floor(), v.floor());
        let blend = |a: f64, b: f64, t: f64| a + (b - a) * t * t * (3.0 - 2.0 * t);
        let along =
            |y: i64| blend(lattice.noise(column as i64, y), lattice.noise(column as i64 + 1, y), u - column);
        blend(along(row as i64), along(row as i64 + 1), v - row)
    }
}

/// A one-band image with `value(x, y)` at each pixel.
pub fn render<T: Sample>(width: usize, height: usize, value: impl Fn(f64, f64) -> T + Sync) -> Image {
    let values = (0..width * height)
        .into_par_iter()
        .map(|index| value((index % width) as f64, (index / width) as f64));
    Image::new(width, height, 1, values.collect()).expect("the size is within the limits")
}
