//! What makes one image of another. One that is on a card stays there if it can, and is given no file.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use tiepoint::jobs::{self, ImageInput, LappedOutputs, Weights};
use tiepoint::*;
use tiepoint_image::card::CardImage;

use crate::arguments::take;
use crate::call::{Call, fields};
use crate::dlpack::CardArray;

/// Whether `filter` has given the result.
fn on_card(
    call: &Call,
    input: &ImageInput,
    filter: impl FnOnce(&Context, &CardImage) -> Result<Option<CardImage>> + Send,
) -> PyResult<bool> {
    let in_memory = call.arguments.path("output")?.is_none();
    let Some(image) = input.data().and_then(|source| source.on_card()).filter(|_| in_memory) else {
        return Ok(false);
    };
    let filtered = call.run(|options| {
        let context = Context::new(options)?;
        filter(&context, image).and_then(|filtered| context.wait().map(|()| filtered))
    })?;
    filtered.map_or(Ok(false), |filtered| call.set("image", CardArray(filtered)).map(|()| true))
}

fn give(call: &Call, image: Option<Image>) -> PyResult<()> {
    call.set("image", image.map(|image| call.pixels(image)).transpose()?)
}

pub fn wallis(call: &mut Call) -> PyResult<()> {
    let (image, out, mut options) =
        (call.image("image")?, call.arguments.path("output")?, WallisOptions::default());
    take!(call => options: window, contrast, brightness; mean, std);
    if on_card(call, &image, |context, image| image.wallis(context, &options))? {
        return Ok(());
    }
    give(call, call.job(|context| jobs::wallis(context, image, out.as_deref(), &options))?.image)
}

pub fn convolve(call: &mut Call) -> PyResult<()> {
    let (image, out, mut options) =
        (call.image("image")?, call.arguments.path("output")?, ConvolveOptions::default());
    let weights = match (call.optional_image("kernel")?, call.arguments.get("gaussian")?) {
        (Some(kernel), None) => Weights::Image(kernel),
        (None, Some(sigma)) => Weights::Gaussian(sigma),
        _ => return Err(PyValueError::new_err("expected either kernel or gaussian")),
    };
    let borders = [
        ("reflect", Border::Reflect),
        ("constant", Border::Constant),
        ("nearest", Border::Nearest),
        ("wrap", Border::Wrap),
    ];
    let methods =
        [("auto", ConvolveMethod::Auto), ("direct", ConvolveMethod::Direct), ("fft", ConvolveMethod::Fft)];
    (options.border, options.method) =
        (call.arguments.choice("border", &borders)?, call.arguments.choice("method", &methods)?);
    if on_card(call, &image, |context, image| {
        image.convolve(&Convolver::new(context, &weights.kernel()?, &options))
    })? {
        return Ok(());
    }
    give(
        call,
        call.job(|context| jobs::convolve(context, image, &weights, out.as_deref(), &options))?
            .filtered
            .image,
    )
}

pub fn upscale(call: &mut Call) -> PyResult<()> {
    let (image, out, mut options) =
        (call.image("image")?, call.arguments.path("output")?, UpscaleOptions::default());
    take!(call => options: factor);
    if on_card(call, &image, |_, image| image.upscale(&options))? {
        return Ok(());
    }
    give(call, call.job(|context| jobs::upscale(context, image, out.as_deref(), &options))?.image)
}

fn blocks(call: &Call) -> PyResult<LappedOptions> {
    let mut options = LappedOptions::default();
    take!(call => options: block; step);
    options.overlap = !call.arguments.need::<bool>("no_overlap")?;
    Ok(options)
}

pub fn lapped(call: &mut Call) -> PyResult<()> {
    let (image, options, mut outputs) = (call.image("image")?, blocks(call)?, LappedOutputs::default());
    (outputs.coefficients, outputs.preview, outputs.in_memory) =
        (call.arguments.path("output")?, call.arguments.path("preview")?, true);
    // What a step does is measured on the host.
    let plain = options.step.is_none() && outputs.preview.is_none();
    if plain && on_card(call, &image, |_, image| image.lapped(&options).map(Some))? {
        let [width, height] = image.data().map_or([0; 2], |source| source.header().size);
        fields!(call: size = (width, height), device = call.context.device.to_string());
        return Ok(());
    }
    let made = call.job(|context| jobs::lapped(context, image, &outputs, &options))?;
    if let Some((own, plain)) = made.coding.zip(made.block_dct) {
        let plain =
            fields!(in call: entropy_bits = plain.entropy_bits, psnr_db = plain.psnr_db, peak = plain.peak);
        fields!(call: entropy_bits = own.entropy_bits, psnr_db = own.psnr_db, peak = own.peak, block_dct = plain);
    }
    fields!(call: size = <(_, _)>::from(made.size));
    give(call, made.coefficients)
}

pub fn lapped_inverse(call: &mut Call) -> PyResult<()> {
    let (image, mut options) = (call.image("coefficients")?, blocks(call)?);
    take!(call => options: block_is_chosen);
    let (out, size) = (call.arguments.path("output")?, call.arguments.get("size")?);
    if on_card(call, &image, |context, image| image.lapped_inverse(context, size, &options).map(Some))? {
        return Ok(());
    }
    give(
        call,
        call.job(|context| jobs::lapped_inverse(context, image, out.as_deref(), size, &options))?.image,
    )
}
