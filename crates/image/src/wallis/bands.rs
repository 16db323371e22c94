//! The filter on images: each band in turn, in its own sample type.

use rayon::prelude::*;
use tiepoint_core::{Context, Error, Result};

use super::survey::{Spread, Survey};
use super::{Filter, MAX_BYTE_WINDOW, WallisOptions, filter_band, filter_bytes, filter_floats};
use crate::{BandLabel, Header, Image, Sample, SampleType, Samples, Source, with_samples};

/// The typical range of a band must span this many steps of the grid that it is summed on.
const MIN_GRID_STEPS: f64 = 256.0;

/// Applies the Wallis filter to each band of `image`.
///
/// The result has the same sample type; integers are rounded and clipped. Opacity and georeferencing are
/// kept. Samples without data take no part, and keep their values. If a new value equals nodata, the result has a
/// mask instead.
pub fn wallis(context: &Context, image: &Image, options: &WallisOptions) -> Result<Image> {
    options.validate()?;
    let header = result_header(image.header());
    let mut filtered = context.stage("wallis", || {
        if context.devices().len() > 1 {
            return super::filtered(context, image, options)?.read(header.rect());
        }
        let step = |band| context.step("wallis", band, image.value_bands());
        Plan::new(context, image, options, "wallis")?.apply(context, image, header.mask_planes(), &step)
    })?;
    (filtered.alpha, filtered.nodata) = (image.alpha, image.nodata);
    Ok(context.install(|| header.describe(filtered)))
}

/// The header of the filtered image.
pub(super) fn result_header(given: Header) -> Header {
    Header { labels: BandLabel::names_of(&given.labels), ..given.of_new_values() }
}

/// How one image is filtered. It follows from the whole image, so that all its parts are treated alike.
pub(super) enum Plan {
    /// 8-bit data without gaps.
    Bytes(Filter),
    /// Anything else, with a grid for each band.
    Floats(Vec<Grid>),
}

/// A band's values as floats, counted from the least so that large values keep their last digits.
pub(super) struct Grid {
    least: f64,
    step: f64,
    filter: Filter,
}

impl Plan {
    /// May read all of `source`, as the stage `stage`.
    pub fn new(
        context: &Context,
        source: &dyn Source,
        options: &WallisOptions,
        stage: &'static str,
    ) -> Result<Self> {
        let header = source.header();
        let bytes = header.sample_type == SampleType::U8
            && header.nodata.is_none()
            && options.window <= MAX_BYTE_WINDOW;
        if bytes && header.value_bands() == header.bands && header.mask.is_none() {
            return Ok(Self::Bytes(Filter::for_bytes(options)));
        }
        let survey = Survey::of(context, source, stage)?;
        if bytes && !survey.gaps {
            return Ok(Self::Bytes(Filter::for_bytes(options)));
        }
        let grids = survey.bands.iter().map(|spread| Grid::new(spread, header.sample_type, options));
        grids.collect::<Result<_>>().map(Self::Floats)
    }

    /// Filters the image or a part of it, and gives it a mask of `mask_planes` if that is not 0. `step` is called
    /// before each of several bands.
    pub fn apply(
        &self,
        context: &Context,
        image: &Image,
        mask_planes: usize,
        step: &dyn Fn(usize) -> Result<()>,
    ) -> Result<Image> {
        let mut filtered = match (self, image.samples()) {
            (Self::Bytes(filter), Samples::U8(values)) => each_band(image, values, step, |_, band| {
                filter_band(context, [image.width(), image.height()], band, filter, filter_bytes)
            }),
            (Self::Bytes(_), _) => Err(Error::InvalidInput("a window differs in type from its image".into())),
            (Self::Floats(grids), samples) => {
                with_samples!(samples, values => each_band(image, values, step, |index, band| {
                    grids[index].apply(context, image, band, image.band_validity(index).as_deref())
                }))
            }
        }?;
        filtered.mask = (mask_planes > 0).then(|| image.explicit_mask(mask_planes));
        Ok(filtered)
    }
}

fn each_band<T: Sample>(
    image: &Image,
    values: &[T],
    step: &dyn Fn(usize) -> Result<()>,
    filter: impl Fn(usize, &[T]) -> Result<Vec<T>>,
) -> Result<Image> {
    let bands = image.bands();
    if bands == 1 {
        return Image::new(image.width(), image.height(), 1, filter(0, values)?);
    }
    let mut result = values.to_vec();
    for band in 0..image.value_bands() {
        step(band)?;
        let filtered =
            filter(band, &values.par_chunks_exact(bands).map(|pixel| pixel[band]).collect::<Vec<_>>())?;
        result.par_chunks_exact_mut(bands).zip(filtered).for_each(|(pixel, value)| pixel[band] = value);
    }
    Image::new(image.width(), image.height(), bands, result)
}

impl Grid {
    fn new(spread: &Spread, sample_type: SampleType, options: &WallisOptions) -> Result<Self> {
        let [least, greatest] = spread.extremes;
        let range = if sample_type == SampleType::U8 { [0.0, 255.0] } else { spread.typical };
        let finest = (greatest - least) / f64::from((1u32 << options.grid_bits()) - 1);
        let exact = finest == 0.0 || (!sample_type.is_float() && finest <= 1.0);
        let step = if exact { 1.0 } else { finest };
        if !exact && (range[1] - range[0]) / step < MIN_GRID_STEPS {
            return Err(Error::InvalidInput(format!(
                "values run from {least:e} to {greatest:e}, but most lie from {:e} to {:e}; mark the outliers as nodata or NaN",
                range[0], range[1]
            )));
        }
        let shifted = WallisOptions {
            mean: options.mean.map(|mean| (mean - least) / step),
            std: options.std.map(|std| std / step),
            ..*options
        };
        Ok(Self {
            least,
            step,
            filter: Filter::new(&shifted, range.map(|end| (end - least) / step), 0.0, 1.0),
        })
    }

    fn apply<T: Sample>(
        &self,
        context: &Context,
        image: &Image,
        band: &[T],
        valid: Option<&[bool]>,
    ) -> Result<Vec<T>> {
        let &Self { least, step, .. } = self;
        let value = |index: usize| valid.is_none_or(|valid| valid[index]).then(|| band[index].into());
        let on_grid = |index: usize| value(index).map_or(f32::NAN, |value| ((value - least) / step) as f32);
        let input: Vec<f32> = (0..band.len()).into_par_iter().map(on_grid).collect();
        let output =
            filter_band(context, [image.width(), image.height()], &input, &self.filter, filter_floats)?;
        let restore = |(new, &old): (f32, &T)| {
            if new.is_nan() { old } else { T::nearest(least + f64::from(new) * step) }
        };
        Ok(output.into_par_iter().zip(band).map(restore).collect())
    }
}
