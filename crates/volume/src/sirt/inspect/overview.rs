//! A small copy of a tilt series, on which its geometry is examined.

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;
use tiepoint_core::Result;
use tiepoint_image::bilinear::Cell;
use tiepoint_image::tiling::Rect;

use super::super::TiltSeries;
use super::super::geometry::{LANES, Lanes};
use super::super::levels::{Levels, read_values};

const MOST_TILTS: usize = 96;
/// Bins along the longer side of a tilt, and rays of a sinogram.
pub const BINS: usize = 64;
/// The share of the frame's length along the axis that sinograms are taken from.
const SLICED_SHARE: f64 = 0.9;
/// Blurs of about 0.7 and 2 bins. Their difference is a tilt's detail.
pub const FINE_BLUR: [f32; 3] = [1.0, 2.0, 1.0];
const COARSE_BLUR: [f32; 9] = [1.0, 2.0, 3.0, 4.0, 5.0, 4.0, 3.0, 2.0, 1.0];

/// Where the square bins lie in a tilt.
#[derive(Clone, Copy)]
pub struct Grid {
    pub size: [usize; 2],
    /// The side of a bin in pixels.
    pub bin: f64,
    /// The centre of the first bin, in pixels from the middle of the tilt.
    origin: [f64; 2],
}

/// Binned tilts, by rising angle.
pub struct Overview {
    pub grid: Grid,
    /// In degrees.
    pub angles: Vec<f64>,
    /// The place of each tilt in the series.
    pub indices: Vec<usize>,
    /// Sums along rays, row by row, with NaN where there is no data.
    pub tilts: Vec<Vec<f32>>,
}

/// [`LANES`] slices across an axis, spread along it.
pub struct Sinograms {
    /// By tilt, then by [`BINS`] rays about the middle of the tilt; NaN outside it.
    pub rays: Vec<Lanes>,
    /// Pixels from ray to ray.
    pub ray_step: f64,
}

impl Overview {
    /// Tilts that are blank, or have no data, are left out.
    pub fn of(series: &TiltSeries, levels: &Levels) -> Result<Self> {
        let [width, height] = series.tilts[0].header().size;
        let bin = width.max(height).div_ceil(BINS);
        let size = [width, height].map(|side| (side / bin).max(1));
        let extent = [width.min(size[0] * bin), height.min(size[1] * bin)];
        let start = [(width - extent[0]) / 2, (height - extent[1]) / 2];
        let origin = [0, 1].map(|axis| {
            start[axis] as f64 + (extent[axis] / size[axis]) as f64 / 2.0 - [width, height][axis] as f64 / 2.0
        });
        let binned = |index: usize| {
            let mut bins = Vec::new();
            for top in (start[1]..start[1] + extent[1]).step_by(bin) {
                let end = [start[0] + extent[0], height.min(top + bin)];
                let mut values = read_values(&*series.tilts[index], Rect { start: [start[0], top], end })?;
                levels.apply(index, &mut values);
                bins.extend(strip_means(&values, extent[0], bin));
            }
            Ok((index, bins))
        };
        let mut order: Vec<_> = (0..series.tilts.len()).collect();
        order.sort_by(|&a, &b| series.angles[a].total_cmp(&series.angles[b]));
        let chosen = order.into_par_iter().step_by(series.tilts.len().div_ceil(MOST_TILTS));
        let read: Vec<_> = chosen.map(binned).collect::<Result<_>>()?;
        let (indices, tilts): (Vec<_>, _) = read.into_iter().filter(|(_, bins)| varies(bins)).unzip();
        let angles = indices.iter().map(|&index| series.angles[index]).collect();
        Ok(Self { grid: Grid { size, bin: bin as f64, origin }, angles, indices, tilts })
    }

    /// The same series with other values.
    pub fn with_tilts(&self, tilts: Vec<Vec<f32>>) -> Self {
        Self { grid: self.grid, angles: self.angles.clone(), indices: self.indices.clone(), tilts }
    }

    /// At most `count` of the tilts, evenly spread.
    pub fn thinned(&self, count: usize) -> Self {
        let (last, count) = (self.tilts.len() - 1, count.min(self.tilts.len()));
        let chosen = || (0..count).map(|step| step * last / (count - 1));
        Self {
            grid: self.grid,
            angles: chosen().map(|tilt| self.angles[tilt]).collect(),
            indices: chosen().map(|tilt| self.indices[tilt]).collect(),
            tilts: chosen().map(|tilt| self.tilts[tilt].clone()).collect(),
        }
    }

    /// The band-passed tilts, each with a variance of 1, and 0 where there is no data.
    pub fn detail(&self) -> Self {
        let detail = |tilt: &Vec<f32>| {
            let (fine, coarse) = (self.grid.blur(tilt, &FINE_BLUR), self.grid.blur(tilt, &COARSE_BLUR));
            standardised(fine.iter().zip(coarse).map(|(fine, coarse)| fine - coarse).collect())
        };
        self.with_tilts(self.tilts.par_iter().map(detail).collect())
    }

    /// Slices across an axis in the direction of `degrees`.
    pub fn sinograms(&self, degrees: f64) -> Sinograms {
        let (sin, cos) = degrees.to_radians().sin_cos();
        let [across, along] = self.grid.chords(degrees);
        let (ray_step, slice_step) = (across / BINS as f64, SLICED_SHARE * along / LANES as f64);
        let mut rays = vec![Lanes([f32::NAN; LANES]); self.tilts.len() * BINS];
        for (ray, slice) in (0..BINS).flat_map(|ray| (0..LANES).map(move |slice| (ray, slice))) {
            let (across, along) = (centred(ray, BINS) * ray_step, centred(slice, LANES) * slice_step);
            let place = [across * cos - along * sin, across * sin + along * cos];
            let Some(cell) = self.grid.around(place) else { continue };
            for (row, tilt) in rays.chunks_mut(BINS).zip(&self.tilts) {
                row[ray].0[slice] = cell.sample(tilt);
            }
        }
        Sinograms { rays, ray_step }
    }

    /// Takes from each column of `tracks`, which has a row for each tilt, the best fit of x cos θ + z sin θ.
    ///
    /// That is the track of a point that turns about the axis, so what is left is not explained by the rotation.
    pub fn without_rotation(&self, mut tracks: DMatrix<f64>) -> DMatrix<f64> {
        let wave = |part: fn(f64) -> f64| {
            DVector::from_iterator(
                self.angles.len(),
                self.angles.iter().map(|angle| part(angle.to_radians())),
            )
        };
        let basis = DMatrix::from_columns(&[wave(f64::cos), wave(f64::sin)]).qr().q();
        tracks -= &basis * basis.tr_mul(&tracks);
        tracks
    }

    /// For each tilt, the share of an axis shift that moving the volume does not make up for.
    pub fn shift_effect(&self) -> DVector<f64> {
        self.without_rotation(DMatrix::repeat(self.angles.len(), 1, 1.0)).column(0).into()
    }
}

impl Grid {
    /// The longer side in pixels.
    pub fn side(&self) -> f64 {
        self.size[0].max(self.size[1]) as f64 * self.bin
    }

    pub fn count(&self) -> usize {
        self.size[0] * self.size[1]
    }

    /// The column and row of a bin.
    pub fn cell(&self, bin: usize) -> [usize; 2] {
        [bin % self.size[0], bin / self.size[0]]
    }

    /// The centre of a bin, in pixels from the middle of the tilt.
    pub fn place(&self, bin: usize) -> [f64; 2] {
        [0, 1].map(|axis| self.origin[axis] + self.cell(bin)[axis] as f64 * self.bin)
    }

    /// The weighted mean around each bin, of the bins that have data. A bin without data stays NaN.
    pub fn blur(&self, values: &[f32], kernel: &[f32]) -> Vec<f32> {
        let known = values.iter().map(|&value| if value.is_finite() { value } else { 0.0 }).collect();
        let counts = values.iter().map(|value| f32::from(value.is_finite())).collect();
        let [sums, weights] = [known, counts].map(|plane: Vec<f32>| {
            let along_rows = convolve(&plane, kernel, self.size[0], 1);
            convolve(&along_rows, kernel, plane.len(), self.size[0])
        });
        let mean = |bin: usize| if values[bin].is_finite() { sums[bin] / weights[bin] } else { f32::NAN };
        (0..values.len()).map(mean).collect()
    }

    /// The size in bins of an [upright](Self::upright) tilt.
    pub fn upright_size(&self, degrees: f64) -> [usize; 2] {
        self.chords(degrees).map(|chord| (chord / self.bin).round() as usize)
    }

    /// `tilt`, rotated so that an axis in the direction of `degrees` runs along y; NaN outside it. Its columns are
    /// `column_step` bins apart.
    pub fn upright(&self, tilt: &[f32], degrees: f64, column_step: f64) -> Vec<f32> {
        let ([width, height], (sin, cos)) = (self.upright_size(degrees), degrees.to_radians().sin_cos());
        let value = |column: usize, row: usize| {
            let (across, along) =
                (centred(column, width) * column_step * self.bin, centred(row, height) * self.bin);
            let cell = self.around([across * cos - along * sin, across * sin + along * cos]);
            cell.map_or(f32::NAN, |cell| cell.sample(tilt))
        };
        (0..height).flat_map(|row| (0..width).map(move |column| value(column, row))).collect()
    }

    /// The frame's length in pixels through its middle: across an axis in the direction of `degrees`, and along it.
    fn chords(&self, degrees: f64) -> [f64; 2] {
        let ([width, height], (sin, cos)) =
            (self.size.map(|bins| bins as f64 * self.bin), degrees.to_radians().sin_cos());
        [[cos, sin], [sin, cos]].map(|[x, y]| (width / x.abs()).min(height / y.abs()))
    }

    /// The four bins around a place in pixels; `None` outside the tilt.
    fn around(&self, place: [f64; 2]) -> Option<Cell> {
        let at = [0, 1].map(|axis| (place[axis] - self.origin[axis]) / self.bin);
        let is_inside = (0..2).all(|axis| (-0.5..=self.size[axis] as f64 - 0.5).contains(&at[axis]));
        is_inside.then(|| Cell::clamped(self.size, at.map(|along| along as f32)))
    }
}

/// An index counted from the middle of `count`.
pub fn centred(index: usize, count: usize) -> f64 {
    index as f64 - (count - 1) as f64 / 2.0
}

/// With a mean of 0 and a variance of 1, and 0 where there is no data.
pub fn standardised(values: Vec<f32>) -> Vec<f32> {
    let known = || values.iter().filter(|value| value.is_finite()).map(|&value| f64::from(value));
    let count = known().count() as f64;
    let mean = known().sum::<f64>() / count;
    let scale = (known().map(|value| (value - mean).powi(2)).sum::<f64>() / count).sqrt().recip();
    let scaled = values.iter().map(|&value| ((f64::from(value) - mean) * scale) as f32);
    scaled.map(|value| if value.is_finite() { value } else { 0.0 }).collect()
}

/// Of each bin, over the tilts that have data there.
pub fn mean(tilts: &[Vec<f32>]) -> Vec<f32> {
    let mut totals = vec![[0.0_f32; 2]; tilts[0].len()];
    for tilt in tilts {
        for ([sum, count], value) in totals.iter_mut().zip(tilt).filter(|(_, value)| value.is_finite()) {
            (*sum, *count) = (*sum + value, *count + 1.0);
        }
    }
    totals.into_iter().map(|[sum, count]| sum / count).collect()
}

/// Convolves each run of `length` values with a symmetric kernel whose taps are `stride` apart, with zeros outside.
fn convolve(values: &[f32], kernel: &[f32], length: usize, stride: usize) -> Vec<f32> {
    let mut sums = vec![0.0; values.len()];
    for (sums, values) in sums.chunks_mut(length).zip(values.chunks(length)) {
        for (tap, weight) in kernel.iter().enumerate() {
            let apart = (tap.abs_diff(kernel.len() / 2) * stride).min(length);
            let (to, from) = if tap < kernel.len() / 2 { (apart, 0) } else { (0, apart) };
            sums[to..].iter_mut().zip(&values[from..]).for_each(|(sum, value)| *sum += weight * value);
        }
    }
    sums
}

/// The mean of each `bin` columns of a strip of rows.
fn strip_means(values: &[f32], width: usize, bin: usize) -> Vec<f32> {
    let (mut sums, mut counts) = (vec![0.0_f32; width], vec![0.0_f32; width]);
    for row in values.chunks(width) {
        for ((sum, count), value) in sums.iter_mut().zip(&mut counts).zip(row) {
            *sum += if value.is_nan() { 0.0 } else { *value };
            *count += if value.is_nan() { 0.0 } else { 1.0 };
        }
    }
    let mean = |(sums, counts): (&[f32], &[f32])| sums.iter().sum::<f32>() / counts.iter().sum::<f32>();
    sums.chunks(bin).zip(counts.chunks(bin)).map(mean).collect()
}

fn varies(bins: &[f32]) -> bool {
    let mut known = bins.iter().filter(|value| value.is_finite());
    known.next().is_some_and(|first| known.any(|value| value != first))
}
