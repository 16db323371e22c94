//! Convolution with a kernel of any size, as `scipy.ndimage.convolve` does it.
//!
//! The kernel is turned by half a turn, so that each output is a weighted sum of the padded image from its own
//! place on. The padding is never stored: a table for each axis says where a padded pixel comes from. The sums
//! are taken directly, as a row and a column if the kernel is their product, or by FFT in overlapping blocks.
//!
//! No method sees a missing sample. It enters as 0, and the outputs that it reaches are marked afterwards.

mod border;
mod cost;
mod direct;
mod fft;
mod kernel;
mod reach;
#[cfg(test)]
mod tests;
mod tiled;

use std::sync::{Arc, Mutex, PoisonError};

use tiepoint_core::cuda::{DeviceBuffer, Gpu, Module};
use tiepoint_core::{Backend, Buffer, Context, Device, Result};

pub use self::border::Border;
use self::border::{Line, LinesOnGpu, Padded, PaddedOnGpu};
pub use self::kernel::ConvolutionKernel;
use self::tiled::Convolved;
use crate::tiled::Tiled;
use crate::tiling::Rect;
use crate::{Image, Source};

/// The kernels of the direct sums and of the FFT.
pub static KERNELS: [&Module; 2] = [&direct::cuda::KERNELS, &fft::cuda::KERNELS];

/// How the sums are taken. All ways agree to within rounding.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ConvolveMethod {
    /// The fastest for the kernel, the image's size and the device.
    #[default]
    Auto,
    /// Tap by tap; as a row and a column, if the kernel is their product and that is faster.
    Direct,
    /// By FFT. Its rounding follows the largest values within about 2,000 pixels.
    Fft,
}

/// Settings of [`convolve`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ConvolveOptions {
    /// What lies outside the image.
    pub border: Border,
    /// How the sums are taken.
    pub method: ConvolveMethod,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    Direct,
    Separable,
    Fft(fft::Blocks),
}

/// A way, with the kernel on the device in the form that it takes.
enum Plan {
    Direct(direct::Weights),
    /// Along the rows, and then down the columns.
    Separable([direct::Weights; 2]),
    Fft(fft::Plan),
}

/// Convolves each band of `image` with `kernel`. The result is `float32`, and keeps opacity and georeferencing.
///
/// A sample that is masked, nodata, transparent, not finite, or a fill value of 10³⁰ or more makes NaN of the outputs that
/// a tap other than 0 joins it to. For many images, keep a [`Convolver`].
pub fn convolve(
    context: &Context,
    image: &Image,
    kernel: &ConvolutionKernel,
    options: &ConvolveOptions,
) -> Result<Image> {
    Convolver::new(context, kernel, options).apply(image)
}

/// A kernel on a device. It keeps its FFT plans and its spectrum from one image to the next.
pub struct Convolver<'a> {
    context: &'a Context,
    kernel: &'a ConvolutionKernel,
    options: ConvolveOptions,
    /// With the number of the device that holds each.
    plans: Mutex<Vec<(u64, Way, Arc<Plan>)>>,
}

impl<'a> Convolver<'a> {
    /// Does no work yet.
    pub fn new(context: &'a Context, kernel: &'a ConvolutionKernel, options: &ConvolveOptions) -> Self {
        Self { context, kernel, options: *options, plans: Mutex::default() }
    }

    /// As [`convolve`].
    pub fn apply(&self, image: &Image) -> Result<Image> {
        Tiled::new(self.context, Convolved::new(self, image)).whole()
    }

    /// As [`apply`](Self::apply), for an image that is read by windows. Each window is computed when it is read.
    pub fn windows<'b>(&'b self, source: &'b dyn Source) -> Box<dyn Source + 'b> {
        Box::new(Tiled::new(self.context, Convolved::new(self, source)))
    }

    /// How an image of `size` is convolved: `direct`, `separable` or `fft`.
    pub fn method(&self, size: [usize; 2]) -> &'static str {
        match self.way(size) {
            Way::Direct => "direct",
            Way::Separable => "separable",
            Way::Fft(_) => "fft",
        }
    }

    /// A call that convolves `values`, one finite band of `size` on a GPU, and leaves the result there.
    #[doc(hidden)]
    pub fn resident(
        &self,
        gpu: &Gpu,
        values: &Buffer<f32>,
        size: [usize; 2],
    ) -> Result<impl Fn() -> Result<DeviceBuffer<f32>>> {
        assert_eq!(values.len(), size[0] * size[1]);
        let Buffer::Cuda(values) = values else { panic!("a host buffer reached CUDA code") };
        let plan = self.plan(self.context, self.way(size))?;
        let lines =
            LinesOnGpu::new(gpu, &self.lines(self.way(size), size, Rect { start: [0, 0], end: size }))?;
        Ok(move || plan.on_gpu(gpu, &lines.over(values), size))
    }

    fn way(&self, size: [usize; 2]) -> Way {
        // The CPU can take any way, and a GPU only its own.
        cost::cheapest(
            self.context.devices().iter().any(|device| device.device() != Device::Cpu),
            self.kernel,
            self.options.method,
            size,
        )
    }

    fn plan(&self, device: &Context, way: Way) -> Result<Arc<Plan>> {
        let plans = || self.plans.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((.., plan)) = plans().iter().find(|own| (own.0, own.1) == (device.id(), way)) {
            return Ok(Arc::clone(plan));
        }
        let weights = |taps| direct::Weights::new(device, taps);
        let plan = Arc::new(device.install(|| match (way, &self.kernel.factors) {
            (Way::Fft(blocks), _) => fft::Plan::new(device, &self.kernel.taps, blocks).map(Plan::Fft),
            (Way::Separable, Some([row, column])) => Ok(Plan::Separable([weights(row)?, weights(column)?])),
            _ => weights(&self.kernel.taps).map(Plan::Direct),
        })?);
        plans().push((device.id(), way, Arc::clone(&plan)));
        Ok(plan)
    }

    /// The padded pixels that `core` of an image of `size` depends on.
    fn lines(&self, way: Way, size: [usize; 2], core: Rect) -> [Line; 2] {
        let taps = self.kernel.size();
        let span = if let Way::Fft(blocks) = way { blocks.span() } else { taps };
        [0, 1].map(|axis| {
            let first = core.start[axis] as isize - (taps[axis] as isize - 1) / 2;
            Line::new(self.options.border, size[axis], first, core.size()[axis] + span[axis] - 1)
        })
    }
}

impl Plan {
    /// The outputs of `size` from one finite band.
    fn run(&self, context: &Context, padded: Padded, size: [usize; 2]) -> Result<Vec<f32>> {
        let level = match context.backend() {
            Backend::Cpu(level) => *level,
            Backend::Cuda(gpu) => {
                let (lines, values) = (LinesOnGpu::new(gpu, padded.lines)?, gpu.upload(padded.values)?);
                return self.on_gpu(gpu, &lines.over(&values), size)?.download();
            }
        };
        let mut output = context.allocate(size[0] * size[1])?.into_vec()?;
        match self {
            Self::Direct(weights) => direct::cpu::run(level, padded, &[&weights.taps], &mut output, size[0]),
            Self::Separable([row, column]) => {
                direct::cpu::run(level, padded, &[&row.taps, &column.taps], &mut output, size[0])
            }
            Self::Fft(plan) => fft::cpu::run(level, padded, plan, &mut output, size[0]),
        }
        Ok(output)
    }

    fn on_gpu(&self, gpu: &Gpu, padded: &PaddedOnGpu, size: [usize; 2]) -> Result<DeviceBuffer<f32>> {
        match self {
            Self::Direct(weights) => direct::cuda::run(gpu, padded, weights, size),
            Self::Separable([row, column]) => {
                let between = [size[0], size[1] + column.taps.size[1] - 1];
                let rows = direct::cuda::run(gpu, padded, row, between)?;
                direct::cuda::run(gpu, &PaddedOnGpu::plain(&rows, between), column, size)
            }
            Self::Fft(plan) => fft::cuda::run(gpu, padded, plan, size),
        }
    }
}
