//! The filter on whole images: each band in turn, in its own sample type.

use rayon::prelude::*;
use tiepoint_core::{Context, Error, Result};

use super::{Filter, MAX_BYTE_WINDOW, WallisOptions, filter_bytes, filter_floats};
use crate::{Image, Plane, Sample, SampleType, Samples, typical_range, with_samples};

/// The typical range of a band must span this many steps of the grid that it is summed on.
const MIN_GRID_STEPS: f64 = 256.0;

/// Applies the Wallis filter to each band of `image`.
///
/// The result has the same sample type; integers are rounded and clipped. Opacity and georeferencing are
/// kept. Pixels without data take no part, and keep their values.
pub fn wallis(context: &Context, image: &Image, options: &WallisOptions) -> Result<Image> {
    options.validate()?;
    let filtered = context.stage("wallis", || {
        let valid = image.validity();
        match image.samples() {
            Samples::U8(values) if valid.is_none() && image.nodata.is_none() && options.window <= MAX_BYTE_WINDOW => {
                each_band(context, image, values, |band| {
                    let plane = Plane::upload(context, image.width(), image.height(), band)?;
                    filter_bytes(context, &plane, &Filter::for_bytes(options))?.into_vec()
                })
            }
            samples => with_samples!(samples, values => {
                each_band(context, image, values, |band| through_floats(context, image, band, valid.as_deref(), options))
            }),
        }
    });
    let mut filtered = filtered?;
    (filtered.alpha, filtered.nodata, filtered.georeference) =
        (image.alpha, image.nodata, image.georeference.clone());
    Ok(filtered)
}

fn each_band<T: Sample>(
    context: &Context,
    image: &Image,
    values: &[T],
    filter: impl Fn(&[T]) -> Result<Vec<T>>,
) -> Result<Image> {
    let bands = image.bands();
    if bands == 1 {
        return Image::new(image.width(), image.height(), 1, filter(values)?);
    }
    let mut result = values.to_vec();
    for band in 0..image.value_bands() {
        context.step("wallis", band, image.value_bands())?;
        let filtered = filter(&values.par_chunks_exact(bands).map(|pixel| pixel[band]).collect::<Vec<_>>())?;
        result.par_chunks_exact_mut(bands).zip(filtered).for_each(|(pixel, value)| pixel[band] = value);
    }
    Image::new(image.width(), image.height(), bands, result)
}

/// Filters one band as floats, counted from its least value so that large values keep their last digits.
fn through_floats<T: Sample>(
    context: &Context,
    image: &Image,
    band: &[T],
    valid: Option<&[bool]>,
    options: &WallisOptions,
) -> Result<Vec<T>> {
    let value = |index: usize| valid.is_none_or(|valid| valid[index]).then(|| band[index].into());
    let extremes = (0..band.len()).into_par_iter().filter_map(value).map(|value| [value; 2]);
    let [least, greatest] = extremes.reduce_with(|a, b| [a[0].min(b[0]), a[1].max(b[1])]).unwrap_or_default();
    let range = if T::TYPE == SampleType::U8 { [0.0, 255.0] } else { typical_range(band.len(), value) };

    let integer = !matches!(T::TYPE, SampleType::F32 | SampleType::F64);
    let finest = (greatest - least) / f64::from((1u32 << options.grid_bits()) - 1);
    let exact = finest == 0.0 || (integer && finest <= 1.0);
    let step = if exact { 1.0 } else { finest };
    if !exact && (range[1] - range[0]) / step < MIN_GRID_STEPS {
        return Err(Error::InvalidInput(format!(
            "values run from {least:e} to {greatest:e}, but most lie from {:e} to {:e}; mark the outliers as nodata or NaN",
            range[0], range[1]
        )));
    }

    let on_grid = |index: usize| value(index).map_or(f32::NAN, |value| ((value - least) / step) as f32);
    let input: Vec<f32> = (0..band.len()).into_par_iter().map(on_grid).collect();
    let input = Plane::upload(context, image.width(), image.height(), &input)?;
    let shifted = WallisOptions {
        mean: options.mean.map(|mean| (mean - least) / step),
        std: options.std.map(|std| std / step),
        ..*options
    };
    let filter = Filter::new(&shifted, range.map(|end| (end - least) / step), 0.0, 1.0);
    let output = filter_floats(context, &input, &filter)?.into_vec()?;
    let restore = |(new, &old): (f32, &T)| {
        if new.is_nan() { old } else { avoid_nodata(least + f64::from(new) * step, image.nodata) }
    };
    Ok(output.into_par_iter().zip(band).map(restore).collect())
}

/// The nearest sample to `value`, or its neighbour if that one would read as missing.
fn avoid_nodata<T: Sample>(value: f64, nodata: Option<f64>) -> T {
    let nearest = T::nearest(value);
    let integer = !matches!(T::TYPE, SampleType::F32 | SampleType::F64);
    if Some(nearest.into()) != nodata {
        return nearest;
    }
    let step = if integer { 1.0 } else { nearest.into().abs().max(1e-30) * 1e-6 };
    let above = T::nearest(nearest.into() + step);
    if above == nearest { T::nearest(nearest.into() - step) } else { above }
}
