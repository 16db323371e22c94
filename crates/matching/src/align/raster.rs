//! Grey levels on the host, with NaN where there is no data.

use fearless_simd::{Level, dispatch};
use nalgebra::{Matrix3, Vector2};
use rayon::prelude::*;
use tiepoint_image::{Grey, Image};

/// Fewer are not worth a task.
const PIXELS_PER_TASK: usize = 1 << 15;

#[derive(Clone)]
pub struct Raster {
    pub size: [usize; 2],
    pub values: Vec<f32>,
}

impl Raster {
    pub fn render(size: [usize; 2], value: impl Fn(usize, usize) -> f32 + Sync) -> Self {
        Self::by_rows(size, |y, row| row.iter_mut().enumerate().for_each(|(x, out)| *out = value(x, y)))
    }

    fn by_rows(size: [usize; 2], fill: impl Fn(usize, &mut [f32]) + Sync) -> Self {
        let (mut values, width) = (vec![0.0; size[0] * size[1]], size[0].max(1));
        let rows = values.par_chunks_mut(width).enumerate().with_min_len(PIXELS_PER_TASK.div_ceil(width));
        rows.for_each(|(y, row)| fill(y, row));
        Self { size, values }
    }

    /// On a scale of its own: mutual information does not depend on it.
    pub fn of(image: &Image) -> Self {
        let grey = Grey::of(image);
        Self::render(grey.size(), |x, y| {
            if grey.holds_data_around([x as f32, y as f32], 0.0) { grey.level(x, y) } else { f32::NAN }
        })
    }

    /// NaN outside.
    pub fn pixel(&self, x: usize, y: usize) -> f32 {
        if x < self.size[0] && y < self.size[1] { self.values[y * self.size[0] + x] } else { f32::NAN }
    }

    /// The bilinear value at a point, and its slopes along x and y.
    #[inline(always)]
    pub fn with_slopes(&self, x: f32, y: f32) -> [f32; 3] {
        let ([width, height], column, row) = (self.size, x as u32 as usize, y as u32 as usize);
        if !(x >= 0.0 && y >= 0.0 && column + 1 < width && row + 1 < height) {
            return [f32::NAN; 3];
        }
        let (right, down) = (x - column as u32 as f32, y - row as u32 as f32);
        let square = &self.values[row * width + column..][..width + 2];
        let slopes = [square[1] - square[0], square[width + 1] - square[width]];
        let [upper, lower] = [square[0] + right * slopes[0], square[width] + right * slopes[1]];
        [upper + down * (lower - upper), slopes[0] + down * (slopes[1] - slopes[0]), lower - upper]
    }

    #[inline(always)]
    pub fn at(&self, point: Vector2<f32>) -> f32 {
        self.with_slopes(point.x, point.y)[0]
    }

    pub fn resampled(&self, own_from_grid: &Matrix3<f64>, size: [usize; 2]) -> Self {
        let matrix = own_from_grid.cast::<f32>();
        Self::render(size, |x, y| self.at((matrix * Vector2::new(x as f32, y as f32).push(1.0)).xy()))
    }

    /// The means of squares of 2 × 2, over those of their pixels that hold data.
    pub fn halved(&self) -> Self {
        Self::render(self.size.map(|side| side / 2), |x, y| {
            let square =
                [(0, 0), (1, 0), (0, 1), (1, 1)].map(|(right, down)| self.pixel(2 * x + right, 2 * y + down));
            let (sum, count) = square
                .iter()
                .filter(|value| !value.is_nan())
                .fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
            if count >= 2.0 { sum / count } else { f32::NAN }
        })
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
        Self::render(self.size, |x, y| match weights.pixel(x, y) {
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
                    for (sum, &value) in columns[radius..].iter_mut().zip(&self.values[source * width..][..width]) {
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
