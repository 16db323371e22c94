//! One band of a window of the source, as floats in which NaN marks all that is missing.

use fearless_simd::{Level, dispatch};

use super::Resample;
use super::kernel::{Real, Taps};
use super::lattice::{Lattice, STEP};
use crate::raster::{avoid_nodata, nodata_as};
use crate::tiling::Rect;
use crate::{Image, Sample, with_samples};

/// Missing samples around the window, so that no kernel needs to know of its edge.
const BORDER: usize = 2;

pub struct Patch<R> {
    values: Vec<R>,
    /// With the border.
    size: [usize; 2],
    /// The position in the source of the first value.
    origin: [f64; 2],
}

impl<R: Real> Patch<R> {
    /// From `pixels`, which start at `start` in the source.
    pub fn of(pixels: &Image, band: usize, start: [usize; 2]) -> Self {
        let size = [pixels.width(), pixels.height()].map(|length| length + 2 * BORDER);
        let values = vec![R::nearest(f64::NAN); size[0] * size[1]];
        let mut patch = Self { values, size, origin: start.map(|at| at as f64 - BORDER as f64) };
        with_samples!(pixels.samples(), samples => patch.copy(pixels, samples, band));
        patch
    }

    fn copy<T: Sample>(&mut self, pixels: &Image, samples: &[T], band: usize) {
        let (bands, value_bands) = (pixels.bands(), pixels.value_bands());
        let nodata = nodata_as::<T>(pixels.nodata).filter(|_| band < value_bands);
        let level = |sample: T| R::nearest(if Some(sample) == nodata { f64::NAN } else { sample.into() });
        let targets = self.values.chunks_exact_mut(self.size[0]).skip(BORDER);
        for (target, row) in targets.zip(samples.chunks_exact(pixels.width() * bands)) {
            let target = target[BORDER..].iter_mut();
            if bands == 1 {
                target.zip(row).for_each(|(target, &sample)| *target = level(sample));
                continue;
            }
            for (target, pixel) in target.zip(row.chunks_exact(bands)) {
                if pixel[value_bands..].iter().all(|&opacity| opacity.into() > 0.0) {
                    *target = level(pixel[band]);
                }
            }
        }
    }

    /// Writes the pixels of `part` that have a value to every `stride`th place of `target`.
    pub fn resample<T: Sample>(
        &self,
        lattice: &Lattice,
        part: Rect,
        resample: Resample,
        nodata: Option<T>,
        target: &mut [T],
        stride: usize,
    ) {
        dispatch!(Level::new(), _simd => {
            for (rect, cell) in lattice.cells(part) {
                for y in rect.start[1]..rect.end[1] {
                    let values = self.row(&cell.row(y % STEP), resample);
                    let values = &values[rect.start[0] % STEP..][..rect.size()[0]];
                    let first = (y - part.start[1]) * part.size()[0] + rect.start[0] - part.start[0];
                    for (index, &value) in values.iter().enumerate().filter(|(_, value)| value.is_present()) {
                        target[(first + index) * stride] = avoid_nodata(value.into(), nodata);
                    }
                }
            }
        });
    }

    /// The values at a cell's row of positions.
    #[inline(always)]
    fn row(&self, positions: &[[f64; STEP]; 2], resample: Resample) -> [R; STEP] {
        let (mut firsts, mut fractions) = ([[0; STEP]; 2], [[R::zeroed(); STEP]; 2]);
        for axis in 0..2 {
            for x in 0..STEP {
                let whole = positions[axis][x].floor();
                fractions[axis][x] = R::nearest(positions[axis][x] - whole);
                firsts[axis][x] = index_of(whole - 1.0 - self.origin[axis]);
            }
        }
        let ([width, height], mut values) = (self.size, [R::nearest(f64::NAN); STEP]);
        for x in 0..STEP {
            let (left, top) = (firsts[0][x] as usize, firsts[1][x] as usize);
            if left > width - 4 || top > height - 4 {
                continue;
            }
            let row = |y: usize| self.values[(top + y) * width + left..].first_chunk().expect("it is inside");
            let taps =
                Taps { rows: [row(0), row(1), row(2), row(3)], fraction: [fractions[0][x], fractions[1][x]] };
            values[x] = match resample {
                Resample::Nearest => taps.nearest(),
                Resample::Bilinear => taps.bilinear(),
                Resample::Cubic => taps.cubic(),
            };
        }
        values
    }
}

/// A whole number as an index; one past any patch if it is negative, huge or NaN. Unlike a cast, it vectorises.
#[inline(always)]
fn index_of(whole: f64) -> u32 {
    const BEYOND: f64 = i32::MAX as f64;
    /// Adding this leaves a whole number in the low bits.
    const SHIFT: f64 = (1u64 << 52) as f64;
    (if (0.0..BEYOND).contains(&whole) { whole } else { BEYOND } + SHIFT).to_bits() as u32
}
