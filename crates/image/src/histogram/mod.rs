//! Exact counts of each band's values in even bins, as `numpy.histogram` gives them.
//!
//! 8- and 16-bit data is counted by value, and those counts are then gathered into the bins. Other data finds its
//! bin by a product, and is then moved past any edge that rounding put it on the wrong side of.

mod bins;
mod cpu;
mod cuda;
mod ranks;
#[cfg(test)]
mod tests;

use bytemuck::Pod;
use tiepoint_core::{Backend, Buffer, Context, Error, Result};

use self::bins::{Bins, Edge};
pub use self::cuda::KERNELS;
pub(crate) use self::ranks::{range_of_sample, typical_places};
pub use self::ranks::{ranked, typical_range};
use crate::planar::split;
use crate::{Header, Image, Sample, SampleType, Source, nodata_as, scan, with_samples};

const MAX_BINS: usize = 1 << 24;
/// Over all bands.
const MAX_COUNTS: usize = 1 << 26;
const DEFAULT_BINS: usize = 256;
/// This many samples are taken apart into their bands at a time.
const SAMPLES_PER_RUN: usize = 1 << 24;

/// Settings of [`histogram`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct HistogramOptions {
    /// From 1 to 2²⁴. By default one for each whole number of the range for 8- and 16-bit data, else 256.
    pub bins: Option<usize>,
    /// The first edge and the last. By default all values of an 8- or 16-bit type, else each band's own extremes.
    pub range: Option<[f64; 2]>,
}

impl HistogramOptions {
    /// Fails if an option is out of its range.
    pub fn validate(&self) -> Result<()> {
        let (bins, [low, high]) = (self.bins.unwrap_or(1), self.range.unwrap_or_default());
        Error::require((1..=MAX_BINS).contains(&bins), "bins", bins, "from 1 to 16777216")?;
        let ordered = low <= high && (high - low).is_finite();
        Error::require(ordered, "range", format!("{low:?},{high:?}"), "two finite numbers, the lower first")
    }
}

/// The counts of one band.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Histogram {
    /// One more than the bins. A bin holds its lower edge, and the last bin its upper edge too.
    pub edges: Vec<f64>,
    /// The samples in each bin.
    pub counts: Vec<u64>,
}

impl Histogram {
    /// The samples in all bins.
    pub fn total(&self) -> u64 {
        self.counts.iter().sum()
    }

    /// The lower edge of the first bin by whose end `percent` of the samples are counted; `None` if there is none.
    /// With one bin a value, that is the percentile itself.
    pub fn percentile(&self, percent: f64) -> Option<f64> {
        let rank = ((self.total() as f64 * percent / 100.0).ceil() as u64).saturating_sub(1);
        ranks::bin_of_rank(&self.counts, rank).map(|(bin, _)| self.edges[bin])
    }
}

/// Counts the samples of each band of `source`, opacity included, a window at a time.
///
/// Samples that are masked, nodata, not finite or outside the range are left out.
pub fn histogram(
    context: &Context,
    source: &dyn Source,
    options: &HistogramOptions,
) -> Result<Vec<Histogram>> {
    options.validate()?;
    let header = source.header();
    let counter = Counter { context, source, header, options };
    context.stage("histogram", || match counter.header.sample_type {
        SampleType::U8 => counter.by_value::<u8, u8>(),
        SampleType::I8 => counter.by_value::<i8, u8>(),
        SampleType::U16 => counter.by_value::<u16, u16>(),
        SampleType::I16 => counter.by_value::<i16, u16>(),
        SampleType::U32 => counter.by_bin::<u32, f64>(),
        SampleType::I32 => counter.by_bin::<i32, f64>(),
        SampleType::F32 => counter.by_bin::<f32, f32>(),
        SampleType::F64 => counter.by_bin::<f64, f64>(),
    })
}

/// Bits that are their own bin.
pub trait Word: Sample + Into<usize> + TryFrom<usize> {
    /// Adds each of `values` to its place in `counts`.
    #[doc(hidden)]
    fn count(values: &[Self], counts: &mut [u64]);
}

/// Adds each of `values` to its place in `counts`, which has one for each `W`. Both are on the device.
pub fn count_on_device<W: Word>(
    context: &Context,
    values: &Buffer<W>,
    counts: &mut Buffer<u64>,
) -> Result<()> {
    match context.backend() {
        Backend::Cpu(_) => context.install(|| W::count(values.host(), counts.host_mut())),
        Backend::Cuda(gpu) => cuda::words(gpu, values, counts)?,
    }
    Ok(())
}

struct Counter<'a> {
    context: &'a Context,
    source: &'a dyn Source,
    header: Header,
    options: &'a HistogramOptions,
}

impl Counter<'_> {
    /// `W` has the bits of `T`.
    fn by_value<T: Sample, W: Word>(&self) -> Result<Vec<Histogram>> {
        let (length, least) = (1usize << (8 * size_of::<W>()), T::nearest(f64::MIN).into());
        let [low, high] = self.options.range.unwrap_or([least, least + length as f64]);
        // The last edge is counted too, so a range that ends on a value of the type has one more.
        let values =
            (high.min(least + length as f64 - 1.0).floor() - low.ceil() + 1.0).max((high - low).ceil());
        let count = self.options.bins.unwrap_or((values as usize).clamp(1, 1 << 16));
        if self.header.bands * length > MAX_COUNTS {
            return Counter {
                options: &HistogramOptions { bins: Some(count), range: Some([low, high]) },
                header: self.header.clone(),
                ..*self
            }
            .by_bin::<T, f64>();
        }
        self.check_size(count)?;
        let (bins, mut tallies) = (Bins::<f64>::given([low, high], count)?, self.zeros(length)?);
        self.each_run(|band, values: &[T]| match self.context.backend() {
            Backend::Cpu(_) => {
                W::count(bytemuck::cast_slice(values), tallies[band].host_mut());
                Ok(())
            }
            Backend::Cuda(gpu) => {
                cuda::words::<W>(gpu, &self.context.upload(bytemuck::cast_slice(values))?, &mut tallies[band])
            }
        })?;
        let nodata = self.exact_nodata::<T>();
        let gather = |tally: Buffer<u64>| {
            let mut counts = vec![0; count];
            for (word, times) in (0..length).flat_map(W::try_from).zip(tally.into_vec()?) {
                let value: T = bytemuck::cast(word);
                bins.place(value.into())
                    .filter(|_| Some(value) != nodata)
                    .inspect(|&bin| counts[bin] += times);
            }
            Ok(bins.with(counts))
        };
        tallies.into_iter().map(gather).collect()
    }

    /// The edges are of type `E`.
    fn by_bin<T: Sample, E: Edge>(&self) -> Result<Vec<Histogram>> {
        let count = self.options.bins.unwrap_or(DEFAULT_BINS);
        self.check_size(count)?;
        let nodata = E::nearest(self.exact_nodata::<T>().map_or(f64::NAN, Into::into));
        let bins: Vec<Bins<E>> = match self.options.range {
            Some(range) => vec![Bins::given(range, count)?; self.header.bands],
            None => self
                .extremes::<T, E>(nodata)?
                .into_iter()
                .map(|ends| Bins::found(ends, count))
                .collect::<Result<_>>()?,
        };
        let mut tallies = self.zeros(count)?;
        self.each_run_as::<T, E>(|band, values| match self.context.backend() {
            Backend::Cpu(level) => {
                cpu::binned(*level, values, &bins[band], nodata, tallies[band].host_mut());
                Ok(())
            }
            Backend::Cuda(gpu) => {
                cuda::binned(gpu, &self.context.upload(values)?, &bins[band], nodata, &mut tallies[band])
            }
        })?;
        bins.iter().zip(tallies).map(|(bins, tally)| Ok(bins.with(tally.into_vec()?))).collect()
    }

    /// Of each band; `None` if it holds no data.
    fn extremes<T: Sample, E: Edge>(&self, nodata: E) -> Result<Vec<Option<[E; 2]>>> {
        let mut found = vec![cpu::no_extremes(); self.header.bands];
        self.each_run_as::<T, E>(|band, values| {
            found[band] = cpu::widen(found[band], cpu::extremes(self.context.simd(), values, nodata));
            Ok(())
        })?;
        Ok(found.into_iter().map(|ends| (ends[0] <= ends[1]).then_some(ends)).collect())
    }

    /// Whether missing samples are taken out before counting: the kernels know no mask, and no nearly equal floats.
    fn sifts(&self) -> bool {
        self.header.mask.is_some() || (self.header.sample_type.is_float() && self.header.has_numeric_nodata())
    }

    /// The value that the counting itself must leave out.
    fn exact_nodata<T: Sample>(&self) -> Option<T> {
        nodata_as(self.header.nodata).filter(|_| !self.sifts())
    }

    fn check_size(&self, length: usize) -> Result<()> {
        let (bands, fits) = (self.header.bands, length.saturating_mul(self.header.bands) <= MAX_COUNTS);
        Error::require(fits, "bands x bins", format!("{bands} x {length}"), "at most 2^26")
    }

    fn zeros(&self, length: usize) -> Result<Vec<Buffer<u64>>> {
        (0..self.header.bands).map(|_| self.context.adopt(vec![0; length])).collect()
    }

    fn each_run<T: Sample>(&self, visit: impl FnMut(usize, &[T]) -> Result<()>) -> Result<()> {
        self.each_run_as::<T, T>(visit)
    }

    /// Shows `visit` all samples as `U`, in runs of one band, with that band's index.
    fn each_run_as<T: Sample, U: Sample>(
        &self,
        mut visit: impl FnMut(usize, &[U]) -> Result<()>,
    ) -> Result<()> {
        let bands = self.header.bands;
        scan(self.context, self.source, "histogram", |_, pixels| {
            let values: &[T] = with_samples!(pixels.samples(), values => same(values));
            let convert =
                |value: T| if T::TYPE == U::TYPE { bytemuck::cast(value) } else { U::nearest(value.into()) };
            if self.sifts() {
                return (0..bands).try_for_each(|band| {
                    let kept = unmasked_samples(pixels, values, band, convert);
                    kept.chunks(SAMPLES_PER_RUN).try_for_each(|run| visit(band, run))
                });
            }
            if bands == 1 && T::TYPE == U::TYPE {
                return visit(0, same(values));
            }
            values.chunks(SAMPLES_PER_RUN.next_multiple_of(bands)).try_for_each(|run| {
                let planes = split(run, bands, convert);
                planes.chunks(run.len() / bands).enumerate().try_for_each(|(band, plane)| visit(band, plane))
            })
        })
    }
}

/// What `convert` makes of those `values` of `image` that are in `band`, and neither masked nor nodata.
fn unmasked_samples<T: Sample, U>(
    image: &Image,
    values: &[T],
    band: usize,
    convert: impl Fn(T) -> U,
) -> Vec<U> {
    let samples = values[band..].iter().step_by(image.bands()).map(|&value| convert(value));
    match image.unmasked(band) {
        Some(kept) => samples.zip(kept).filter_map(|(value, kept)| kept.then_some(value)).collect(),
        None => samples.collect(),
    }
}

/// `values`, whose type is known to be `U`.
fn same<T: Pod, U: Pod>(values: &[T]) -> &[U] {
    bytemuck::cast_slice(values)
}
