//! One doubling of an image of any size and type, tile by tile.

use std::borrow::Cow;
use std::ops::Deref;

use rayon::prelude::*;
use tiepoint_core::cuda::DeviceBuffer;
use tiepoint_core::{Backend, Context, Result};

use super::gaps::{FILL, filled, with_parents};
use super::steps::HALO;
use super::{cpu, cuda};
use crate::planar::{floats, hide_transparent, is_complete, is_missing, join};
use crate::tiled::{Needs, TileFilter, borrow_window};
use crate::tiling::Rect;
use crate::{Header, Image, Sample, Source, join_planes, nodata_as, with_samples};

/// For each sample of the result, as a float: among its band's planes, and in its rows; and a quarter twice as given.
const SAMPLE_BYTES: usize = 10;
/// For each pixel of the result: a quarter of the planes that all bands share.
const SHARED_BYTES: usize = 10;

pub(super) struct Doubling<'a> {
    source: Box<dyn Deref<Target = dyn Source + 'a> + Send + Sync + 'a>,
    /// The source's.
    given: Header,
    /// Of the result's mask.
    mask_planes: usize,
}

impl<'a> Doubling<'a> {
    /// `source` is borrowed, or is a first doubling.
    pub fn new(source: impl Deref<Target = dyn Source + 'a> + Send + Sync + 'a) -> Result<Self> {
        let mask_planes = source.header().of_new_values().mask_planes();
        let doubling = Self { given: source.header(), mask_planes, source: Box::new(source) };
        let too_large = |error| tiepoint_core::Error::InvalidInput(format!("once it is enlarged, {error}"));
        doubling.header().check_size().map(|()| doubling).map_err(too_large)
    }

    /// The given pixels of `core`, and those that they depend on.
    fn cells(&self, core: Rect) -> [Rect; 2] {
        let cells = Rect { start: core.start.map(|at| at / 2), end: core.end.map(|at| at / 2) };
        [cells, cells.grown(HALO + FILL, self.given.size)]
    }
}

impl TileFilter for Doubling<'_> {
    const STAGE: &'static str = "upscale";

    fn header(&self) -> Header {
        let georeference = self.given.georeference.as_ref().map(|own| own.refined(2.0));
        Header {
            size: self.given.size.map(|side| 2 * side),
            georeference,
            ..self.given.clone().of_new_values()
        }
    }

    fn needs(&self) -> Needs {
        let pixel_bytes = 2 * self.given.pixel_bytes()
            + self.given.bands * SAMPLE_BYTES
            + SHARED_BYTES
            + 2 * self.mask_planes;
        Needs { grain: [2, 2], halo: 2 * (HALO + FILL), pixel_bytes }
    }

    fn input(&self, _: &Context, core: Rect) -> Result<Cow<'_, Image>> {
        borrow_window(&**self.source, self.cells(core)[1])
    }

    fn apply(&self, context: &Context, input: &Image, core: Rect) -> Result<Image> {
        let ([cells, extent], mut values) = (self.cells(core), floats(input));
        hide_transparent(&mut values, input);
        let (cells, (colours, opacity)) =
            (cells.within(extent), values.split_at(input.value_bands() * extent.pixels()));
        let mut planes = with_gaps(context, colours, extent.size(), cells)?;
        if !opacity.is_empty() {
            let mut plane = vec![0.0; core.pixels()];
            with_parents(&mut plane, opacity, input.width(), cells, |value, parents| {
                *value = if parents.iter().all(|&parent| parent > 0.0) {
                    parents.iter().sum::<f32>() / 4.0
                } else {
                    0.0
                };
            });
            planes.push(plane);
        }
        let mut image = with_samples!(input.samples(), given => samples(&planes, given, input, cells))?;
        image.mask = (self.mask_planes > 0).then(|| mask_of(&planes, input.value_bands(), self.mask_planes));
        Ok(image)
    }
}

/// A mask of `count` flags for each pixel, which hides the NaN of `planes`.
fn mask_of(planes: &[Vec<f32>], value_bands: usize, count: usize) -> Vec<bool> {
    let pixels = planes[0].len();
    let any_band = |index: usize| planes[..value_bands].iter().any(|plane| !plane[index].is_nan());
    let plane = |band: usize| match count > 1 && band < value_bands {
        true => Some(planes[band].par_iter().map(|value| !value.is_nan()).collect()),
        false => Some((0..pixels).into_par_iter().map(any_band).collect()),
    };
    join_planes((0..count).map(plane), pixels)
}

/// Doubles `core` of `values`, which are bands of `size` one after the other. What a missing sample takes is NaN.
fn with_gaps(context: &Context, values: &[f32], size: [usize; 2], core: Rect) -> Result<Vec<Vec<f32>>> {
    if is_complete(values) {
        return double(context, values, size, core);
    }
    let bands = || values.chunks(size[0] * size[1]);
    let mut planes =
        double(context, &bands().flat_map(|band| filled(band, size[0])).collect::<Vec<_>>(), size, core)?;
    for (plane, given) in planes.iter_mut().zip(bands()) {
        with_parents(plane, given, size[0], core, |value, parents| {
            *value = if parents.into_iter().any(is_missing) { f32::NAN } else { *value };
        });
    }
    Ok(planes)
}

fn double(context: &Context, values: &[f32], size: [usize; 2], core: Rect) -> Result<Vec<Vec<f32>>> {
    let bands = values.len() / (size[0] * size[1]);
    match context.backend() {
        Backend::Cuda(gpu) => cuda::double(gpu, &gpu.upload(values)?, size, bands, core)?
            .iter()
            .map(DeviceBuffer::download)
            .collect(),
        Backend::Cpu(level) => {
            let planes = (0..bands).map(|_| context.allocate(4 * core.pixels())?.into_vec());
            let mut planes = planes.collect::<Result<Vec<_>>>()?;
            cpu::double(*level, values, size, core, &mut planes);
            Ok(planes)
        }
    }
}

/// The image of `planes`, with the `given` samples of `cells` of `input` exactly as they were.
fn samples<T: Sample>(planes: &[Vec<f32>], given: &[T], input: &Image, cells: Rect) -> Result<Image> {
    let ([width, height], bands) = (cells.size().map(|side| 2 * side), input.bands());
    let mut values = match nodata_as::<T>(input.nodata) {
        None => join(planes, |value| T::nearest(value.into())),
        Some(nodata) => join(planes, |value| if value.is_nan() { nodata } else { T::nearest(value.into()) }),
    };
    values.par_chunks_mut(2 * width * bands).enumerate().for_each(|(y, rows)| {
        let given =
            &given[((cells.start[1] + y) * input.width() + cells.start[0]) * bands..][..width / 2 * bands];
        for band in 0..bands {
            rows[band..]
                .iter_mut()
                .step_by(2 * bands)
                .zip(given[band..].iter().step_by(bands))
                .for_each(|(value, given)| *value = *given);
        }
    });
    Image::new(width, height, bands, values)
}
