//! Histogram, convolution, lapped transform and upscaling.

use tiepoint::{
    Context, ConvolutionKernel, ConvolveMethod, ConvolveOptions, Convolver, HistogramOptions, Image,
    LappedOptions, Result, Sample, Samples, Source, UpscaleOptions,
};
use tiepoint_core::{Backend, cuda::Gpu};
use tiepoint_image::histogram::{Word, count_on_device};
use tiepoint_image::synthetic::{Texture, render};
use tiepoint_image::{Grey, lapped, upscale};

use crate::clock;
use crate::limits::Floor;
use crate::operations::{Timing, staged};
use crate::scenes::Scenes;

/// Copies of a histogram's input take turns, and are together several times a GPU's cache.
const ROTATED_BYTES: usize = 1 << 29;
/// The arithmetic of all steps for one given pixel, as `upscale/kernel.cu` has them.
const DOUBLING_OPERATIONS: usize = 1050;

/// The mosaic's grey levels, as `convert` makes them.
pub fn mosaic_as<T: Sample>(
    scenes: &Scenes,
    [width, height]: [usize; 2],
    convert: impl Fn(f32, f64) -> T + Sync,
) -> Image {
    let mosaic = scenes.mosaic(Some(width.max(height)));
    let grey = Grey::of(&mosaic);
    render(width, height, |x, y| {
        convert(grey.level(x as usize, y as usize), Texture(1).noise(x as i64, y as i64) + 0.5)
    })
}

pub fn floats(scenes: &Scenes, side: usize) -> Image {
    mosaic_as(scenes, [side; 2], |level, _| level)
}

/// An image and a kernel of noise.
pub fn with_kernel(scenes: &Scenes, side: Option<usize>, taps: usize) -> Result<Vec<Image>> {
    let kernel = render(taps, taps, |x, y| Texture(2).noise(x as i64, y as i64) as f32);
    Ok(vec![floats(scenes, side.unwrap_or(4096)), kernel])
}

fn values(image: &Image) -> Vec<f32> {
    match image.samples() {
        Samples::F32(values) => values.clone(),
        Samples::U8(values) => values.iter().map(|&value| value.into()).collect(),
        _ => unreachable!("these inputs are floats or bytes"),
    }
}

/// The time of `work` on a GPU; `None` on the CPU.
fn on_gpu(context: &Context, work: impl FnOnce(&Gpu) -> Result<f64>) -> Result<Option<f64>> {
    if let Backend::Cuda(gpu) = context.backend() { work(gpu).map(Some) } else { Ok(None) }
}

pub fn histogram(context: &Context, images: &[Image]) -> Result<Timing> {
    fn rotating<W: Word>(context: &Context, values: &[W]) -> Result<f64> {
        let copies = (0..ROTATED_BYTES.div_ceil(size_of_val(values))).map(|_| context.upload(values));
        let (copies, mut counts) =
            (copies.collect::<Result<Vec<_>>>()?, context.adopt(vec![0; 1 << (8 * size_of::<W>())])?);
        let mut turns = copies.iter().cycle();
        clock::resident(context, || {
            count_on_device(context, turns.next().expect("they go round"), &mut counts)
        })
    }
    let resident_ms = on_gpu(context, |_| match images[0].samples() {
        Samples::U8(values) => rotating(context, values),
        Samples::U16(values) => rotating(context, values),
        _ => unreachable!("these inputs have 8 or 16 bits"),
    })?;
    let floor = Some(Floor { bytes: images[0].header().bytes() as usize, operations: 0 });
    Ok(Timing {
        floor,
        resident_ms,
        ..staged(context, || tiepoint::histogram(context, &images[0], &HistogramOptions::default()))?
    })
}

pub fn convolve(context: &Context, images: &[Image], method: ConvolveMethod) -> Result<Timing> {
    let (kernel, size, mut options) =
        (ConvolutionKernel::of(&images[1])?, images[0].header().size, ConvolveOptions::default());
    options.method = method;
    let convolver = Convolver::new(context, &kernel, &options);
    let resident_ms = on_gpu(context, |gpu| {
        let values = context.adopt(values(&images[0]))?;
        clock::resident(context, convolver.resident(gpu, &values, size)?)
    })?;
    let input = format!("{} × {} with {taps} × {taps}", size[0], size[1], taps = images[1].width());
    let floor = Some(convolution_floor(size[0] * size[1], images[1].width(), convolver.method(size)));
    Ok(Timing {
        floor,
        resident_ms,
        input: Some(input),
        found: convolver.method(size).into(),
        ..staged(context, || convolver.apply(&images[0]))?
    })
}

fn convolution_floor(pixels: usize, taps: usize, method: &str) -> Floor {
    Floor { bytes: 8 * pixels, operations: if method == "direct" { 2 * taps * taps * pixels } else { 0 } }
}

pub fn lapped(context: &Context, images: &[Image], inverse: bool) -> Result<Timing> {
    let (image, options) = (&images[0], LappedOptions::default());
    let resident_ms = on_gpu(context, |gpu| {
        let values = gpu.upload(&values(image))?;
        clock::resident(context, || lapped::on_gpu(gpu, &values, image.header().size, &options, inverse))
    })?;
    let run = || {
        if inverse {
            tiepoint::lapped_inverse(context, image, None, &options)
        } else {
            tiepoint::lapped(context, image, &options)
        }
    };
    let floor = Some(Floor { bytes: 2 * image.header().bytes() as usize, operations: 0 });
    Ok(Timing { floor, resident_ms, ..staged(context, run)? })
}

pub fn upscale(context: &Context, images: &[Image]) -> Result<Timing> {
    let header = images[0].header();
    let resident_ms = on_gpu(context, |gpu| {
        let values = gpu.upload(&values(&images[0]))?;
        clock::resident(context, || upscale::on_gpu(gpu, &values, header.size, 1, header.rect()))
    })?;
    let floor = Some(Floor {
        bytes: 20 * header.size[0] * header.size[1],
        operations: DOUBLING_OPERATIONS * header.size[0] * header.size[1],
    });
    Ok(Timing {
        floor,
        resident_ms,
        ..staged(context, || tiepoint::upscale(context, &images[0], &UpscaleOptions::default()))?
    })
}

pub fn upscale_plainly(context: &Context, images: &[Image]) -> Result<Timing> {
    let values = values(&images[0]);
    staged(context, || Ok(upscale::plain::double(&values, images[0].width())))
}
