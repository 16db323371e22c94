//! One band of a window of the source, as floats in which NaN marks all that is missing.

use std::ops::Range;

use fearless_simd::{Level, dispatch};

use super::Resample;
use super::kernel::{Real, Run, each};
use super::lattice::{Lattice, STEP};
use crate::raster::ROUNDER;
use crate::tiling::Rect;
use crate::{Image, Sample, is_nodata, nodata_as, with_samples};

/// Missing samples around the window, so that no kernel needs to know of its edge.
const BORDER: usize = 2;

pub struct Patch<R> {
    values: Vec<R>,
    /// With the border.
    size: [usize; 2],
    /// The window's first pixel in the source.
    start: [usize; 2],
}

impl<R: Real> Patch<R> {
    /// From `pixels`, which start at `start` in the source.
    pub fn of(pixels: &Image, band: usize, start: [usize; 2]) -> Self {
        let size = [pixels.width(), pixels.height()].map(|length| length + 2 * BORDER);
        let values = vec![R::nearest(f64::NAN); size[0] * size[1]];
        let mut patch = Self { values, size, start };
        with_samples!(pixels.samples(), samples => patch.copy(pixels, samples, band));
        patch
    }

    fn copy<T: Sample>(&mut self, pixels: &Image, samples: &[T], band: usize) {
        let (width, bands) = (pixels.width(), pixels.bands());
        let targets = self.values.chunks_exact_mut(self.size[0]).skip(BORDER).map(|row| &mut row[BORDER..]);
        let rows = targets.zip(samples.chunks_exact(width * bands));
        if bands == 1 && pixels.mask().is_none() {
            let nodata = nodata_as::<T>(pixels.nodata);
            let level =
                |sample: T| R::nearest(if is_nodata(sample, nodata) { f64::NAN } else { sample.into() });
            for (target, row) in rows {
                target.iter_mut().zip(row).for_each(|(target, &sample)| *target = level(sample));
            }
            return;
        }
        let valid = pixels.band_validity(band);
        for (y, (target, row)) in rows.enumerate() {
            for (x, (target, pixel)) in target.iter_mut().zip(row.chunks_exact(bands)).enumerate() {
                if valid.as_ref().is_none_or(|valid| valid[y * width + x]) {
                    *target = R::nearest(pixel[band].into());
                }
            }
        }
    }

    /// The samples of a row of the source, which lie in the window.
    #[inline(always)]
    pub fn row(&self, y: usize, columns: Range<usize>) -> &[R] {
        let first = (y + BORDER - self.start[1]) * self.size[0] + columns.start + BORDER - self.start[0];
        &self.values[first..][..columns.len()]
    }

    /// One sample of the window, unless it is missing.
    #[inline(always)]
    pub fn sample(&self, [x, y]: [usize; 2]) -> Option<f64> {
        let sample = self.row(y, x..x + 1)[0];
        sample.is_present().then(|| sample.into())
    }

    /// Writes the pixels of `part` that have a value to `target`.
    pub fn resample<T: Sample>(
        &self,
        lattice: &Lattice,
        part: Rect,
        resample: Resample,
        mut target: Target<T>,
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
                    target.store(&values, columns, first);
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
            let (origin, last) = (self.start[axis] as f64 - BORDER as f64, (self.size[axis] - 4) as f64);
            for at in 0..STEP {
                let whole = positions[axis][at].floor();
                let first = whole - 1.0 - origin;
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

/// One band of a block of the result, from its first sample and its first flag on.
pub struct Target<'a, T> {
    pub values: &'a mut [T],
    /// The step from one pixel's value to the next one's.
    pub bands: usize,
    /// Empty if there is no mask.
    pub flags: &'a mut [bool],
    /// The step from one pixel's flag to the next one's.
    pub planes: usize,
}

impl<T: Sample> Target<'_, T> {
    /// Writes those of `columns` that have a value to the pixels from `first` on, and unmasks them.
    #[inline(always)]
    fn store<R: Real>(&mut self, values: &[R; STEP], columns: Range<usize>, first: usize) {
        let rounded = each(|at| T::nearest(values[at].into()));
        let all_present = values.iter().fold(true, |all, value| all & value.is_present());
        if all_present && self.bands == 1 && columns.len() == STEP {
            self.values[first..][..STEP].copy_from_slice(&rounded);
            return self.flags[first * self.planes..][..STEP * self.planes].fill(true);
        }
        for (pixel, at) in (first..).zip(columns).filter(|&(_, at)| values[at].is_present()) {
            self.values[pixel * self.bands] = rounded[at];
            if let Some(flag) = self.flags.get_mut(pixel * self.planes) {
                *flag = true;
            }
        }
    }
}

/// A whole number that fits, as an index. Unlike a cast, this vectorises.
#[inline(always)]
fn index_of(whole: f64) -> u32 {
    (whole + ROUNDER).to_bits() as u32
}
