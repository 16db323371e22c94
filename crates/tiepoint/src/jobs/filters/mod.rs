//! Jobs that make one image of another, tile by tile. The time of writing includes that of the filter.

#[cfg(feature = "requests")]
pub(super) mod request;

use std::path::Path;

use tiepoint_image::upscale::upscaled;
use tiepoint_image::wallis::filtered;

use super::ImageInput;
use super::outputs::image_output;
use super::run::{Report, Run, Work, about};
use crate::{
    Band, ContextOptions, ConvolutionKernel, ConvolveOptions, Convolver, Header, Image, Result,
    UpscaleOptions, WallisOptions,
};

// From the times on one thread in `docs/benchmarks.md`.
const WALLIS: Work = Work::PerPixel(4);
const CONVOLVE: Work = Work::PerPixel(5);
const DOUBLING_NS: u64 = 50;

/// An image that a job made.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Filtered {
    /// Its size and type.
    pub header: Header,
    /// The image, if it was given no file.
    pub image: Option<Image>,
}

/// Applies the [Wallis filter](crate::wallis), tile by tile.
pub fn wallis(
    context: &ContextOptions,
    input: impl Into<ImageInput>,
    out: Option<&Path>,
    options: &WallisOptions,
) -> Result<Report<Filtered>> {
    options.validate()?;
    let input = input.into();
    let out = out.map(|out| image_output(out, &[input.path()])).transpose()?;
    let (mut run, [source]) = Run::open(context, WALLIS, [&input])?;
    let made = run.make(out.as_ref(), &filtered(&run.context, &*source, options)?)?;
    let filtered = run.take(made);
    run.finish(filtered)
}

/// Where the weights of [`convolve`] come from.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Weights {
    /// An image of one band, such as an `.npy` file.
    Image(ImageInput),
    /// A Gaussian of this deviation, in pixels.
    Gaussian(f64),
}

impl Weights {
    /// The kernel.
    pub fn kernel(&self) -> Result<ConvolutionKernel> {
        let read = |input: &ImageInput| {
            ConvolutionKernel::check_size(input.size()?)?;
            ConvolutionKernel::of(&*Band::of(&input.load()?).whole()?)
        };
        match self {
            Self::Image(input) => read(input).map_err(|error| about(input.path(), error)),
            Self::Gaussian(sigma) => ConvolutionKernel::gaussian(*sigma),
        }
    }
}

/// What [`convolve`] did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Convolution {
    /// The kernel's width and height.
    pub kernel_size: [usize; 2],
    /// `direct`, `separable` or `fft`.
    pub method: &'static str,
    /// The result.
    pub filtered: Filtered,
}

/// [Convolves](crate::convolve) an image, tile by tile.
pub fn convolve(
    context: &ContextOptions,
    input: impl Into<ImageInput>,
    weights: &Weights,
    out: Option<&Path>,
    options: &ConvolveOptions,
) -> Result<Report<Convolution>> {
    let (input, file) =
        (input.into(), if let Weights::Image(kernel) = weights { Some(kernel.path()) } else { None });
    let out = out
        .map(|out| image_output(out, &file.into_iter().chain([input.path()]).collect::<Vec<_>>()))
        .transpose()?;
    let kernel = weights.kernel()?;
    let (mut run, [source]) = Run::open(context, CONVOLVE, [&input])?;
    let (method, made) = {
        let convolver = Convolver::new(&run.context, &kernel, options);
        (convolver.method(source.header().size), run.make(out.as_ref(), &*convolver.windows(&*source))?)
    };
    let filtered = run.take(made);
    run.finish(Convolution { kernel_size: kernel.size(), method, filtered })
}

/// [Enlarges](crate::upscale) an image, tile by tile.
pub fn upscale(
    context: &ContextOptions,
    input: impl Into<ImageInput>,
    out: Option<&Path>,
    options: &UpscaleOptions,
) -> Result<Report<Filtered>> {
    options.validate()?;
    let (input, doubled_pixels) = (input.into(), if options.factor == 4 { 1 + 4 } else { 1 });
    let out = out.map(|out| image_output(out, &[input.path()])).transpose()?;
    let (mut run, [source]) = Run::open(context, Work::PerPixel(doubled_pixels * DOUBLING_NS), [&input])?;
    let made = run.make(
        out.as_ref(),
        &*upscaled(&run.context, &*source, options).map_err(|error| about(input.path(), error))?,
    )?;
    let filtered = run.take(made);
    run.finish(filtered)
}
