//! Lays one image on another's grid, on the host, a window at a time.
//!
//! Each pixel of the grid takes the source's value at the position that a smooth mapping gives for it. A
//! sample is missing if it is masked, nodata, not finite, transparent or outside the source. The result is missing
//! exactly where the nearest source sample is, so outlines neither grow nor shrink. Next to a missing
//! sample, both smooth kernels become bilinear over the samples that are there.
//!
//! Where the grid is coarser than the source, the smooth kernels are widened in proportion, as GDAL's are, so that
//! finer detail is averaged and not aliased. They then weigh whichever samples are there.

mod kernel;
mod lattice;
mod patch;
mod reduce;
#[cfg(test)]
mod tests;

use rayon::prelude::*;
use tiepoint_core::Result;

use self::kernel::Real;
use self::lattice::{Lattice, Mapping};
use self::patch::{Patch, Target};
use crate::source::Mosaic;
use crate::tiling::Rect;
use crate::{Header, Image, MaskKind, Sample, SampleType, Source, nodata_as};

/// One task's pixels.
const BLOCK: [usize; 2] = [256, 256];
/// A block that needs more samples of the source than this is split.
const MOST_SAMPLES: usize = 1 << 20;

/// How a value is found between the source's pixels. For a coarser grid, the smooth kernels span as many of the
/// grid's pixels instead.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Resample {
    /// The nearest pixel's value, as classes and flags need it.
    Nearest,
    /// From 2 × 2 pixels.
    Bilinear,
    /// From 4 × 4 pixels, by Keys's cubic convolution with a = −0.5, as GDAL's `cubic`.
    #[default]
    Cubic,
}

/// A source as it looks on another grid. Pixels are computed as they are read, in the caller's rayon pool, and
/// do not depend on the window that they are read in.
///
/// It has the grid's size and georeferencing, and the source's bands and type. Integers are rounded and clipped,
/// and no value is changed to make room for nodata.
///
/// | Source | Missing samples |
/// |---|---|
/// | With a nodata value other than NaN | That value, and masked |
/// | Other floats | NaN, declared as nodata |
/// | Other integers with opacity | 0 and transparent |
/// | Other integers | 0 and masked |
///
/// A file that is written from it gets the mask only if the nodata value does not say the same.
pub struct Warped<'a> {
    source: &'a dyn Source,
    source_size: [usize; 2],
    source_from_grid: Mapping<'a>,
    resample: Resample,
    header: Header,
}

impl<'a> Warped<'a> {
    /// `source_from_grid` takes a pixel of the grid to its position in the source, or to NaN if it has none.
    /// It is called about twice for 16 × 16 pixels where it is smooth, and also up to 16 pixels past the grid.
    pub fn new(
        source: &'a dyn Source,
        grid: &Header,
        source_from_grid: &'a (dyn Fn([f64; 2]) -> [f64; 2] + Sync),
        resample: Resample,
    ) -> Self {
        let own = with_room_for_gaps(source.header());
        let source_size = own.size;
        let header = Header { size: grid.size, georeference: grid.georeference.clone(), ..own };
        Self { source, source_size, source_from_grid, resample, header }
    }

    /// `R` holds every value of `T`.
    fn window<T: Sample, R: Real>(&self, window: Rect) -> Result<Image> {
        let mosaic = Mosaic::<T>::new(&self.header, window);
        let blocks: Vec<_> = window.cut(BLOCK).collect();
        let done = blocks.into_par_iter().map(|block| {
            let mut lattice = Lattice::new(block, self.source_from_grid);
            let coarse =
                if self.resample == Resample::Nearest { Vec::new() } else { lattice.take_coarse(block) };
            self.fill::<T, R>(&mosaic, &lattice, block)?;
            self.reduce::<T, R>(&mosaic, &coarse)
        });
        // The first error in the grid's order, so that the message does not depend on timing.
        done.find_first(Result::is_err).unwrap_or(Ok(()))?;
        mosaic.finish()
    }

    fn fill<T: Sample, R: Real>(&self, mosaic: &Mosaic<T>, lattice: &Lattice, part: Rect) -> Result<()> {
        let ([width, height], bands) = (part.size(), self.header.bands);
        let footprint = lattice.footprint(part, self.source_size);
        let samples = footprint.map_or(0, |rect| rect.size()[0] * rect.size()[1] * bands);
        if samples > MOST_SAMPLES && width * height > 1 {
            let mut quarters = part.cut(part.size().map(|length| length.div_ceil(2)));
            return quarters.try_for_each(|quarter| self.fill::<T, R>(mosaic, lattice, quarter));
        }
        let ((mut values, mut mask), planes) = (self.blank::<T>(width * height), self.header.mask_planes());
        if let Some(footprint) = footprint {
            let pixels = self.source.read(footprint)?;
            for band in 0..bands {
                // Interpolated opacity could make a pixel with data transparent.
                let resample = if band < pixels.value_bands() { self.resample } else { Resample::Nearest };
                let flags = mask.get_mut(if planes > 1 { band } else { 0 }..).unwrap_or_default();
                let target = Target { values: &mut values[band..], bands, flags, planes };
                Patch::<R>::of(&pixels, band, footprint.start).resample(lattice, part, resample, target);
            }
        }
        mosaic.paste(part, &self.image(part.size(), values, mask)?, part);
        Ok(())
    }

    /// The values and the mask of so many `pixels` that are all missing.
    fn blank<T: Sample>(&self, pixels: usize) -> (Vec<T>, Vec<bool>) {
        let mut pixel = vec![nodata_as::<T>(self.header.nodata).unwrap_or(T::zeroed()); self.header.bands];
        pixel[self.header.value_bands()..].fill(T::zeroed());
        (pixel.repeat(pixels), vec![false; pixels * self.header.mask_planes()])
    }

    fn image<T: Sample>(
        &self,
        [width, height]: [usize; 2],
        values: Vec<T>,
        mask: Vec<bool>,
    ) -> Result<Image> {
        let mut image = Image::new(width, height, self.header.bands, values)?;
        image.mask = (!mask.is_empty()).then_some(mask);
        Ok(image)
    }
}

impl Source for Warped<'_> {
    fn header(&self) -> Header {
        self.header.clone()
    }

    fn read(&self, window: Rect) -> Result<Image> {
        self.header.check_window(window)?;
        match self.header.sample_type {
            SampleType::U8 => self.window::<u8, f32>(window),
            SampleType::I8 => self.window::<i8, f32>(window),
            SampleType::U16 => self.window::<u16, f32>(window),
            SampleType::I16 => self.window::<i16, f32>(window),
            SampleType::U32 => self.window::<u32, f64>(window),
            SampleType::I32 => self.window::<i32, f64>(window),
            SampleType::F32 => self.window::<f32, f32>(window),
            SampleType::F64 => self.window::<f64, f64>(window),
        }
    }
}

/// `source` with the nodata value and the mask of the result.
fn with_room_for_gaps(mut source: Header) -> Header {
    if source.has_numeric_nodata() {
        return source.of_new_values();
    }
    let is_float = source.sample_type.is_float();
    source.nodata = is_float.then_some(f64::NAN);
    source.mask = match source.mask {
        _ if is_float => None,
        Some(MaskKind::PerBand) => source.mask,
        _ => (source.value_bands() == source.bands).then_some(MaskKind::PerPixel),
    };
    source.of_new_values()
}
