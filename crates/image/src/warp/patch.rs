//! One band of a window of the source, as floats in which NaN marks all that is missing.

use std::ops::Range;

use fearless_simd::{Level, dispatch};

use super::Resample;
use super::kernel::{Real, Run, each};
use super::lattice::{Lattice, STEP};
use crate::raster::{ROUNDER, avoid_nodata, nodata_as};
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
                    let run = self.run(&cell.row(y % STEP));
                    let values = match resample {
                        Resample::Nearest => run.nearest(),
                        Resample::Bilinear => run.bilinear(),
                        Resample::Cubic => run.cubic(),
                    };
                    let first = (y - part.start[1]) * part.size()[0] + rect.start[0] - part.start[0];
                    let columns = rect.start[0] % STEP..rect.start[0] % STEP + rect.size()[0];
                    store(&values, columns, nodata, &mut target[first * stride..], stride);
                }
            }
        });
    }

    /// A cell's row of positions. One that lies outside gets the patch's corner, where its nearest sample is missing.
    #[inline(always)]
    fn run(&self, positions: &[[f64; STEP]; 2]) -> Run<'_, R> {
        let (mut firsts, mut fractions) = ([[0; STEP]; 2], [[R::zeroed(); STEP]; 2]);
        let mut inside = [true; STEP];
        for axis in 0..2 {
            let last = (self.size[axis] - 4) as f64;
            for at in 0..STEP {
                let whole = positions[axis][at].floor();
                let first = whole - 1.0 - self.origin[axis];
                inside[at] &= (first >= 0.0) & (first <= last);
                (firsts[axis][at], fractions[axis][at]) =
                    (index_of(first), R::nearest(positions[axis][at] - whole));
            }
        }
        let width = self.size[0];
        Run {
            samples: &self.values,
            width,
            firsts: each(|at| {
                if inside[at] { firsts[1][at] as usize * width + firsts[0][at] as usize } else { 0 }
            }),
            fractions: [
                each(|at| if inside[at] { fractions[0][at] } else { R::zeroed() }),
                each(|at| if inside[at] { fractions[1][at] } else { R::zeroed() }),
            ],
        }
    }
}

/// Writes those of `columns` that have a value to every `stride`th place of `target`.
#[inline(always)]
fn store<R: Real, T: Sample>(
    values: &[R; STEP],
    columns: Range<usize>,
    nodata: Option<T>,
    target: &mut [T],
    stride: usize,
) {
    let rounded = each(|at| T::nearest(values[at].into()));
    let plain = (0..STEP).fold(true, |all, at| all & values[at].is_present() & (Some(rounded[at]) != nodata));
    if plain && stride == 1 && columns.len() == STEP {
        return target[..STEP].copy_from_slice(&rounded);
    }
    for (index, &value) in values[columns].iter().enumerate().filter(|(_, value)| value.is_present()) {
        target[index * stride] = avoid_nodata(value.into(), nodata);
    }
}

/// A whole number that fits, as an index. Unlike a cast, this vectorises.
#[inline(always)]
fn index_of(whole: f64) -> u32 {
    (whole + ROUNDER).to_bits() as u32
}
