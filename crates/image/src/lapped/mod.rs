//! The time-domain lapped transform of Tran, Liang and Tu (2003): a pre-filter across each edge between two blocks,
//! and then the orthonormal DCT of each block. The inverse DCT and the post-filter undo it exactly.
//!
//! Both axes are treated alike, and the image's own edges are not filtered. An image is first filled up to whole
//! blocks with its last column and row.

mod coding;
mod cpu;
mod cuda;
mod matrices;
mod origin;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

use rayon::prelude::*;
use tiepoint_core::cuda::{DeviceBuffer, Gpu};
use tiepoint_core::{Backend, Context, Error, Result};

pub use self::coding::{Coding, apparent_block, lapped_coding};
pub use self::cuda::KERNELS;
use self::matrices::Transform;
pub use self::origin::LappedOrigin;
use crate::planar::{floats, join_floats};
use crate::tiled::{Needs, TileFilter, Tiled, borrow_window, crop};
use crate::tiling::Rect;
use crate::{Header, Image, Source};

/// For each sample: as a float on the way in, on the way out, and among the other bands.
const SAMPLE_BYTES: usize = 12;

/// Settings of the lapped transform.
///
/// If coefficients have their [origin](LappedOrigin), the inverse follows that, and fails if a setting that is not at
/// its default contradicts it. Otherwise give the inverse the same settings.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct LappedOptions {
    /// The side of a block: 4, 8 or 16.
    pub block: usize,
    /// Whether the edges between blocks are filtered. Without, it is the plain block DCT.
    pub overlap: bool,
    /// Rounds the coefficients to multiples of this. The inverse does not use it.
    pub step: Option<f64>,
    /// Whether `block` was chosen, so that even its default contradicts an origin with another block.
    pub block_is_chosen: bool,
}

impl Default for LappedOptions {
    fn default() -> Self {
        Self { block: 8, overlap: true, step: None, block_is_chosen: false }
    }
}

impl LappedOptions {
    /// Fails if an option is out of its range.
    pub fn validate(&self) -> Result<()> {
        let step = self.step.unwrap_or(1.0);
        Error::require(matches!(self.block, 4 | 8 | 16), "block", self.block, "4, 8 or 16")?;
        Error::require((step as f32).is_normal() && step > 0.0, "step", step, "a finite number above 0")
    }
}

/// The `float32` coefficients of each band of `image`, each block's in that block's place with its DC at the top left.
///
/// Their size is the image's, rounded up to whole blocks. A sample that is masked, nodata or NaN makes NaN of the blocks that
/// it reaches.
pub fn lapped(context: &Context, image: &Image, options: &LappedOptions) -> Result<Image> {
    Tiled::new(context, Lapped::forward(image, options)?).whole()
}

/// The `float32` image of `coefficients`, cut to `size` if that is given, or else to that of their origin.
pub fn lapped_inverse(
    context: &Context,
    coefficients: &Image,
    size: Option<[usize; 2]>,
    options: &LappedOptions,
) -> Result<Image> {
    Tiled::new(context, Lapped::inverse(coefficients, size, options)?).whole()
}

/// As [`lapped`], for an image that is read by windows.
pub fn forward<'a>(
    context: &'a Context,
    source: &'a dyn Source,
    options: &LappedOptions,
) -> Result<impl Source + use<'a>> {
    Ok(Tiled::new(context, Lapped::forward(source, options)?))
}

/// As [`lapped_inverse`], for coefficients that are read by windows.
pub fn inverse<'a>(
    context: &'a Context,
    source: &'a dyn Source,
    size: Option<[usize; 2]>,
    options: &LappedOptions,
) -> Result<impl Source + use<'a>> {
    Ok(Tiled::new(context, Lapped::inverse(source, size, options)?))
}

/// Transforms one band of `size` that is on a GPU, and leaves the result there.
pub fn on_gpu(
    gpu: &Gpu,
    values: &DeviceBuffer<f32>,
    size: [usize; 2],
    options: &LappedOptions,
    inverse: bool,
) -> Result<DeviceBuffer<f32>> {
    options.validate()?;
    cuda::run(gpu, values, size, &Transform::new(options, inverse))
}

struct Lapped<'a> {
    source: &'a dyn Source,
    /// The source's.
    header: Header,
    /// Of the result.
    size: [usize; 2],
    transform: Transform,
    step: Option<f32>,
    /// Of the result, if that is coefficients.
    origin: Option<LappedOrigin>,
}

impl<'a> Lapped<'a> {
    fn forward(source: &'a dyn Source, options: &LappedOptions) -> Result<Self> {
        options.validate()?;
        let (header, step) = (source.header(), options.step.map(|step| step as f32));
        let size = header.size.map(|side| side.next_multiple_of(options.block));
        let origin = Some(LappedOrigin::new(options.block, options.overlap, header.size));
        Ok(Self { source, header, size, transform: Transform::new(options, false), step, origin })
    }

    fn inverse(source: &'a dyn Source, size: Option<[usize; 2]>, options: &LappedOptions) -> Result<Self> {
        options.validate()?;
        let header = source.header();
        let (options, size) = match header.lapped {
            Some(origin) => origin.for_inverse(options, size, header.size)?,
            None => (*options, size),
        };
        let (size, [width, height], block) = (size.unwrap_or(header.size), header.size, options.block);
        let problem = if width % block != 0 || height % block != 0 {
            format!("whole blocks of {block}; give the block that they were made with")
        } else if size.map(|side| side.checked_next_multiple_of(block)) != header.size.map(Some) {
            format!(
                "those of an image of {} x {} in blocks of {block}; give its size and block",
                size[0], size[1]
            )
        } else {
            let transform = Transform::new(&options, true);
            return Ok(Self { source, header, size, transform, step: None, origin: None });
        };
        Err(Error::InvalidInput(format!("coefficients of {width} x {height} are not {problem}")))
    }

    /// With a block all around, whose own results are wrong and dropped.
    fn extent(&self, core: Rect) -> Rect {
        let block = self.transform.block;
        core.grown(block, self.header.size).aligned([block; 2], self.header.size)
    }

    fn band(&self, context: &Context, values: &[f32], size: [usize; 2]) -> Result<Vec<f32>> {
        let mut output = match context.backend() {
            Backend::Cuda(gpu) => cuda::run(gpu, &gpu.upload(values)?, size, &self.transform)?.download()?,
            Backend::Cpu(level) => {
                let [width, height] = self.transform.filled(size);
                let mut output = context.allocate(width * height)?.into_vec()?;
                cpu::run(*level, values, size, &self.transform, &mut output);
                output
            }
        };
        if let Some(step) = self.step {
            output
                .par_chunks_mut(1 << 15)
                .flatten_iter()
                .for_each(|value| *value = (*value / step).round_ties_even() * step);
        }
        Ok(output)
    }
}

impl TileFilter for Lapped<'_> {
    const STAGE: &'static str = "lapped";

    fn header(&self) -> Header {
        Header { size: self.size, lapped: self.origin, ..self.header.clone().of_new_floats() }
    }

    fn needs(&self) -> Needs {
        let (block, pixel_bytes) =
            (self.transform.block, self.header.pixel_bytes() + self.header.bands * SAMPLE_BYTES);
        Needs { grain: [block; 2], halo: block, pixel_bytes }
    }

    fn input(&self, _: &Context, core: Rect) -> Result<Cow<'_, Image>> {
        borrow_window(self.source, self.extent(core))
    }

    fn apply(&self, context: &Context, input: &Image, core: Rect) -> Result<Image> {
        let (Rect { start, .. }, size) = (self.extent(core), [input.width(), input.height()]);
        let planes: Result<_> =
            floats(input).chunks(size[0] * size[1]).map(|band| self.band(context, band, size)).collect();
        let [width, height] = self.transform.filled(size);
        let whole = Rect { start, end: [start[0] + width, start[1] + height] };
        crop(Image::new(width, height, input.bands(), join_floats(planes?))?, whole, core)
    }
}
