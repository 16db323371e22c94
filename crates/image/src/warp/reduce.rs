//! The cells in which the grid is coarser than the source, and so the kernel is widened to a low-pass filter.
//!
//! Along each axis of the source, the kernel is stretched by the size of a pixel of the grid there. One pixel
//! may then gather more samples than fit in memory, so the source goes by in tiles and each pixel keeps its sums.
//! The tiles are anchored to the source and added in one order, so a value does not depend on the window read.

use std::ops::Range;

use fearless_simd::{Level, dispatch};
use rayon::prelude::*;
use tiepoint_core::Result;

use super::kernel::Real;
use super::lattice::{CoarseCell, STEP};
use super::patch::Patch;
use super::{Resample, Warped};
use crate::source::Mosaic;
use crate::tiling::Rect;
use crate::{Image, Sample};

/// A tile of the source has at most this many samples, and so has the part of the grid whose sums are held.
const TILE_SAMPLES: usize = 1 << 18;
/// The tiles that are read at once.
const TILES_AT_ONCE: usize = 16;
/// Where missing samples leave weights that cancel to less than this share of their magnitudes, their weighted
/// mean could be any number, and the nearest sample is taken.
const LEAST_NET_WEIGHT: f64 = 0.25;

/// What one band of one pixel has gathered from the samples that are present.
#[derive(Clone, Copy, Default)]
struct Sums {
    values: f64,
    weights: f64,
    magnitudes: f64,
    nearest: Option<f64>,
}

impl Sums {
    fn add(&mut self, other: &Self) {
        self.values += other.values;
        self.weights += other.weights;
        self.magnitudes += other.magnitudes;
        self.nearest = self.nearest.or(other.nearest);
    }

    /// `None` if the nearest sample is missing.
    fn mean(&self) -> Option<f64> {
        let is_stable = self.weights > LEAST_NET_WEIGHT * self.magnitudes && self.values.is_finite();
        self.nearest.map(|nearest| if is_stable { self.values / self.weights } else { nearest })
    }
}

/// The kernel along one axis, over the samples of one tile.
struct Taps<R> {
    samples: Range<usize>,
    weights: Vec<R>,
    sum: f64,
    magnitude: f64,
}

impl<R: Real> Taps<R> {
    fn new() -> Self {
        Self { samples: 0..0, weights: Vec::new(), sum: 0.0, magnitude: 0.0 }
    }

    /// Centres the kernel, stretched by `width`, on `centre`, and cuts it to `within`.
    #[inline(always)]
    fn place(&mut self, resample: Resample, centre: f64, width: f64, within: Range<usize>) {
        let reach = resample.radius() * width;
        // The casts saturate.
        let start = ((centre - reach).ceil() as usize).max(within.start);
        self.samples = start..((centre + reach + 1.0) as usize).min(within.end).max(start);
        self.weights.clear();
        (self.sum, self.magnitude) = (0.0, 0.0);
        let step = width.recip();
        for sample in self.samples.clone() {
            let weight = R::nearest(resample.weight((sample as f64 - centre).abs() * step));
            self.sum += weight.into();
            self.magnitude += weight.into().abs();
            self.weights.push(weight);
        }
    }
}

impl Resample {
    /// How far the kernel reaches before it is widened.
    fn radius(self) -> f64 {
        if self == Self::Cubic { 2.0 } else { 1.0 }
    }

    /// The kernel at a `distance` within its radius.
    #[inline(always)]
    fn weight(self, distance: f64) -> f64 {
        match self {
            Self::Cubic if distance < 1.0 => (1.5 * distance - 2.5) * distance * distance + 1.0,
            Self::Cubic => ((2.5 - 0.5 * distance) * distance - 4.0) * distance + 2.0,
            _ => 1.0 - distance,
        }
    }
}

impl Warped<'_> {
    /// Puts the wanted pixels of `cells` into `mosaic`.
    pub(super) fn reduce<T: Sample, R: Real>(&self, mosaic: &Mosaic<T>, cells: &[CoarseCell]) -> Result<()> {
        let bands = self.header.bands;
        for cells in cells.chunks((TILE_SAMPLES / (STEP * STEP * bands)).max(1)) {
            let in_view = |cell| {
                let footprint = CoarseCell::footprint(cell, self.resample.radius(), self.source_size)?;
                Some((cell, footprint))
            };
            let cells: Vec<(&CoarseCell, Rect)> = cells.iter().filter_map(in_view).collect();
            let mut sums = vec![Sums::default(); cells.len() * STEP * STEP * bands];
            for tiles in self.tiles(&cells).chunks(TILES_AT_ONCE) {
                let gathered: Vec<_> = tiles.par_iter().map(|&tile| self.gather::<R>(&cells, tile)).collect();
                for of_tile in gathered {
                    of_tile?.iter().for_each(|(index, more)| sums[*index].add(more));
                }
            }
            for ((cell, _), sums) in cells.iter().zip(sums.chunks(STEP * STEP * bands)) {
                mosaic.paste(cell.part, &self.cell_image::<T>(sums)?, cell.rect);
            }
        }
        Ok(())
    }

    /// What the footprints of `cells` need of each tile of the source, row after row.
    fn tiles(&self, cells: &[(&CoarseCell, Rect)]) -> Vec<Rect> {
        let side = 1 << (TILE_SAMPLES / self.header.bands).max(1).isqrt().ilog2();
        let footprints = || cells.iter().map(|(_, footprint)| *footprint);
        let Some(all) = footprints().reduce(Rect::union) else { return Vec::new() };
        let needed = |tile: Rect| footprints().filter_map(|own| own.intersection(tile)).reduce(Rect::union);
        all.aligned([side; 2], self.source_size).cut([side; 2]).filter_map(needed).collect()
    }

    /// What `tile` adds to the samples of `cells`, each with its index among them.
    fn gather<R: Real>(&self, cells: &[(&CoarseCell, Rect)], tile: Rect) -> Result<Vec<(usize, Sums)>> {
        let (pixels, bands) = (self.source.read(tile)?, self.header.bands);
        let patches: Vec<Patch<R>> = (0..bands).map(|band| Patch::of(&pixels, band, tile.start)).collect();
        let (mut taps, mut columns, mut gathered) = ([Taps::new(), Taps::new()], Vec::new(), Vec::new());
        let touching = cells.iter().enumerate().filter(|(_, (_, own))| own.intersection(tile).is_some());
        dispatch!(Level::new(), _simd => {
            for (number, (cell, _)) in touching {
                for (pixel, centre) in cell.positions_within(self.source_size) {
                    for axis in 0..2 {
                        let within = tile.start[axis]..tile.end[axis];
                        taps[axis].place(self.resample, centre[axis], cell.widths[axis], within);
                    }
                    if taps.iter().any(|taps| taps.samples.is_empty()) {
                        continue;
                    }
                    let nearest = centre.map(|at| (at + 0.5) as usize);
                    let holds_nearest = (0..2).all(|axis| taps[axis].samples.contains(&nearest[axis]));
                    for (band, patch) in patches.iter().enumerate() {
                        // Opacity gets no weights, and so the nearest sample.
                        let is_value = band < pixels.value_bands();
                        let mut sums = if is_value { weigh(patch, &taps, &mut columns) } else { Sums::default() };
                        sums.nearest = holds_nearest.then(|| patch.sample(nearest)).flatten();
                        gathered.push(((number * STEP * STEP + pixel) * bands + band, sums));
                    }
                }
            }
        });
        Ok(gathered)
    }

    fn cell_image<T: Sample>(&self, sums: &[Sums]) -> Result<Image> {
        let (bands, planes) = (self.header.bands, self.header.mask_planes());
        let (mut values, mut mask) = self.blank::<T>(STEP * STEP);
        for (index, sums) in sums.iter().enumerate() {
            let Some(mean) = sums.mean() else { continue };
            values[index] = T::nearest(mean);
            let plane = if planes > 1 { index % bands } else { 0 };
            if plane < planes {
                mask[index / bands * planes + plane] = true;
            }
        }
        self.image([STEP; 2], values, mask)
    }
}

/// The sums of `patch` under a kernel. `columns` is scratch space.
#[inline(always)]
fn weigh<R: Real>(patch: &Patch<R>, [across, down]: &[Taps<R>; 2], columns: &mut Vec<R>) -> Sums {
    let rows = || down.samples.clone().map(|y| patch.row(y, across.samples.clone())).zip(&down.weights);
    columns.clear();
    columns.resize(across.weights.len(), R::zeroed());
    for (row, &weight) in rows() {
        columns.iter_mut().zip(row).for_each(|(sum, &sample)| *sum = *sum + sample * weight);
    }
    let values: f64 = columns.iter().zip(&across.weights).map(|(&sum, &weight)| (sum * weight).into()).sum();
    // A missing sample spoils the sum, which shows where to go around one.
    if values.is_finite() {
        let (weights, magnitudes) = (across.sum * down.sum, across.magnitude * down.magnitude);
        return Sums { values, weights, magnitudes, nearest: None };
    }
    let mut sums = Sums::default();
    for (row, &of_row) in rows() {
        for (&sample, &of_column) in row.iter().zip(&across.weights).filter(|(sample, _)| sample.is_present())
        {
            let weight = of_row.into() * of_column.into();
            sums.values += weight * sample.into();
            sums.weights += weight;
            sums.magnitudes += weight.abs();
        }
    }
    sums
}
