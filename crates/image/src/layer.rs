//! Pixels on the host, to be sampled between them: bands of bytes, or grey levels with NaN where there is no data.

use bytemuck::Zeroable;
use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use crate::bilinear::{Cell, interpolate};
use crate::{Grey, Image};

/// Fewer are not worth a task.
const PIXELS_PER_TASK: usize = 1 << 15;

/// Pixels, row after row.
#[derive(Clone)]
pub struct Layer<P> {
    /// Width and height.
    pub size: [usize; 2],
    /// As many as the size holds.
    pub pixels: Vec<P>,
}

/// What a [`Layer`] can hold.
pub trait Pixel: Copy + Zeroable + Send + Sync {
    /// The pixel that stands for a square of four.
    fn mean(square: [Self; 4]) -> Self;
}

impl<const N: usize> Pixel for [u8; N] {
    #[inline(always)]
    fn mean([a, b, c, d]: [Self; 4]) -> Self {
        let sum =
            |band: usize| u16::from(a[band]) + u16::from(b[band]) + u16::from(c[band]) + u16::from(d[band]);
        std::array::from_fn(|band| ((sum(band) + 2) / 4) as u8)
    }
}

impl Pixel for f32 {
    /// Of those that hold data, if at least two do.
    #[inline(always)]
    fn mean(square: [Self; 4]) -> Self {
        let present = square.into_iter().filter(|value| !value.is_nan());
        let (sum, count) = present.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
        if count >= 2.0 { sum / count } else { f32::NAN }
    }
}

impl<P: Pixel> Layer<P> {
    /// With the `pixel` of each column and row.
    pub fn from_fn(size: [usize; 2], pixel: impl Fn(usize, usize) -> P + Sync) -> Self {
        Self::by_rows(size, |y, row| row.iter_mut().enumerate().for_each(|(x, out)| *out = pixel(x, y)))
    }

    fn by_rows(size: [usize; 2], fill: impl Fn(usize, &mut [P]) + Sync) -> Self {
        let (mut pixels, width) = (bytemuck::zeroed_vec(size[0] * size[1]), size[0].max(1));
        let rows = pixels.par_chunks_mut(width).enumerate().with_min_len(PIXELS_PER_TASK.div_ceil(width));
        rows.for_each(|(y, row)| fill(y, row));
        Self { size, pixels }
    }

    /// The means of the whole squares of 2 × 2.
    pub fn halved(&self) -> Self {
        self.means(self.size.map(|side| side / 2))
    }

    /// As [`halved`](Self::halved), but an odd last row or column is kept, and counts twice.
    pub(crate) fn halved_with_border(&self) -> Self {
        self.means(self.size.map(|side| side.div_ceil(2)))
    }

    fn means(&self, size: [usize; 2]) -> Self {
        let [width, height] = self.size;
        Self::from_fn(size, |x, y| {
            let (left, right) = (2 * x, (2 * x + 1).min(width - 1));
            let (upper, lower) = (2 * y * width, (2 * y + 1).min(height - 1) * width);
            let pixel = |index: usize| self.pixels[index];
            P::mean([pixel(upper + left), pixel(upper + right), pixel(lower + left), pixel(lower + right)])
        })
    }
}

impl<const N: usize> Layer<[u8; N]> {
    /// The bilinear value of each band. The border repeats.
    #[inline(always)]
    pub fn at(&self, point: [f32; 2]) -> [f32; N] {
        let cell = Cell::clamped(self.size, point);
        let ([a, b, c, d], mut mixed) = (cell.corners(&self.pixels), [0.0; N]);
        for (band, mixed) in mixed.iter_mut().enumerate() {
            let corners = [a[band].into(), b[band].into(), c[band].into(), d[band].into()];
            *mixed = interpolate::<f32, f32>(corners, cell.fractions);
        }
        mixed
    }
}

impl Layer<f32> {
    /// The [`Grey`] levels of `image`.
    pub fn of(image: &Image) -> Self {
        let grey = Grey::of(image);
        Self::from_fn(grey.size(), |x, y| {
            if grey.holds_data_around([x as f32, y as f32], 0.0) { grey.level(x, y) } else { f32::NAN }
        })
    }

    /// NaN outside.
    #[inline]
    pub fn pixel(&self, x: usize, y: usize) -> f32 {
        if x < self.size[0] && y < self.size[1] { self.pixels[y * self.size[0] + x] } else { f32::NAN }
    }

    /// The bilinear value; NaN outside.
    #[inline(always)]
    pub fn at(&self, point: impl Into<[f32; 2]>) -> f32 {
        Cell::inside(self.size, point.into()).map_or(f32::NAN, |cell| cell.sample(&self.pixels))
    }

    /// That value, and its derivatives along x and y.
    #[inline(always)]
    pub fn with_gradient(&self, x: f32, y: f32) -> [f32; 3] {
        let Some(cell) = Cell::inside(self.size, [x, y]) else { return [f32::NAN; 3] };
        let (corners @ [a, b, c, d], [across, down]) = (cell.corners(&self.pixels), cell.fractions);
        let (upper, lower) = (b - a, d - c);
        let along_y = (c + across * lower) - (a + across * upper);
        [interpolate(corners, cell.fractions), upper + down * (lower - upper), along_y]
    }

    /// A Gaussian mean of the pixels that hold data. A hole is filled if most of its surroundings do.
    pub fn blurred(&self, sigma: f32) -> Self {
        let radius = (2.5 * sigma).ceil() as i32;
        let mut taps: Vec<f32> =
            (-radius..=radius).map(|at| (-0.5 * (at as f32 / sigma).powi(2)).exp()).collect();
        let total: f32 = taps.iter().sum();
        taps.iter_mut().for_each(|tap| *tap /= total);
        let sums = self.filtered(&taps, |value| if value.is_nan() { 0.0 } else { value });
        let weights = self.filtered(&taps, |value| f32::from(!value.is_nan()));
        Self::from_fn(self.size, |x, y| match weights.pixel(x, y) {
            weight if weight > 0.5 || !self.pixel(x, y).is_nan() => sums.pixel(x, y) / weight,
            _ => f32::NAN,
        })
    }

    /// `term` of the values under the taps along both axes, with nothing from outside.
    fn filtered(&self, taps: &[f32], term: impl Fn(f32) -> f32 + Sync) -> Self {
        let ([width, height], radius, simd) = (self.size, taps.len() / 2, Level::new());
        Self::by_rows(self.size, |y, row| {
            let mut columns = vec![0.0; width + 2 * radius];
            dispatch!(simd, _simd => {
                for source in y.saturating_sub(radius)..height.min(y + radius + 1) {
                    let tap = taps[source + radius - y];
                    for (sum, &value) in columns[radius..].iter_mut().zip(&self.pixels[source * width..][..width]) {
                        *sum += tap * term(value);
                    }
                }
                for (offset, tap) in taps.iter().enumerate() {
                    for (sum, value) in row.iter_mut().zip(&columns[offset..]) {
                        *sum += tap * value;
                    }
                }
            });
        })
    }
}
