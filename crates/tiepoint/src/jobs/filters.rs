//! Jobs that make one image of another, tile by tile. The time of writing includes that of the filter.

use std::path::{Path, PathBuf};

use tiepoint_image::upscale::upscaled;
use tiepoint_image::wallis::filtered;

use super::run::{Report, Run, Work, about, image_output};
use crate::{
    ContextOptions, ConvolutionKernel, ConvolveOptions, Convolver, Header, Result, UpscaleOptions,
    WallisOptions,
};

// From the times on one thread in `docs/benchmarks.md`.
const WALLIS: Work = Work::PerPixel(4);
const CONVOLVE: Work = Work::PerPixel(5);
const DOUBLING_NS: u64 = 50;

/// Applies the [Wallis filter](crate::wallis), tile by tile.
pub fn wallis(
    context: &ContextOptions,
    input: &Path,
    out: &Path,
    options: &WallisOptions,
) -> Result<Report<Header>> {
    options.validate()?;
    let out = image_output(out, &[input])?;
    let (mut run, [source]) = Run::open(context, WALLIS, [input])?;
    let written = run.write_apart(&out, &filtered(&run.context, &*source, options)?)?;
    run.keep(written);
    run.finish(source.header())
}

/// Where the weights of [`convolve`] come from.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Weights {
    /// An `.npy` file, or any other image of one band.
    File(PathBuf),
    /// A Gaussian of this deviation, in pixels.
    Gaussian(f64),
}

/// What [`convolve`] did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Convolution {
    /// The kernel's width and height.
    pub kernel_size: [usize; 2],
    /// `direct`, `separable` or `fft`.
    pub method: &'static str,
}

/// [Convolves](crate::convolve) an image, tile by tile.
pub fn convolve(
    context: &ContextOptions,
    input: &Path,
    weights: &Weights,
    out: &Path,
    options: &ConvolveOptions,
) -> Result<Report<Convolution>> {
    let (out, kernel) = match weights {
        Weights::File(path) => {
            (image_output(out, &[input, path])?, read_kernel(path).map_err(|error| about(path, error))?)
        }
        Weights::Gaussian(sigma) => (image_output(out, &[input])?, ConvolutionKernel::gaussian(*sigma)?),
    };
    let (mut run, [source]) = Run::open(context, CONVOLVE, [input])?;
    let (method, written) = {
        let convolver = Convolver::new(&run.context, &kernel, options);
        (convolver.method(source.header().size), run.write_apart(&out, &*convolver.windows(&*source))?)
    };
    run.keep(written);
    run.finish(Convolution { kernel_size: kernel.size(), method })
}

fn read_kernel(path: &Path) -> Result<ConvolutionKernel> {
    ConvolutionKernel::check_size(tiepoint_io::image_size(path)?.into())?;
    ConvolutionKernel::of(&tiepoint_io::read_image(path)?)
}

/// [Enlarges](crate::upscale) an image, tile by tile, and returns the header of the result.
pub fn upscale(
    context: &ContextOptions,
    input: &Path,
    out: &Path,
    options: &UpscaleOptions,
) -> Result<Report<Header>> {
    options.validate()?;
    let (out, doubled_pixels) = (image_output(out, &[input])?, if options.factor == 4 { 1 + 4 } else { 1 });
    let (mut run, [source]) = Run::open(context, Work::PerPixel(doubled_pixels * DOUBLING_NS), [input])?;
    let (header, written) = {
        let large = upscaled(&run.context, &*source, options).map_err(|error| about(input, error))?;
        (large.header(), run.write_apart(&out, &*large)?)
    };
    run.keep(written);
    run.finish(header)
}
