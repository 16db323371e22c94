//! The lapped transform from files to files, and what rounding its coefficients does.

#[cfg(feature = "requests")]
pub(super) mod request;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use tiepoint_image::lapped::{apparent_block, forward, inverse};
use tiepoint_io::{ImageFormat, Output};
use tiepoint_preview::{Closeup, closeups};

use super::outputs::image_output;
use super::run::{Report, Run, Work, about};
use super::{Filtered, ImageInput};
use crate::{
    Coding, Context, ContextOptions, Error, Header, Image, LappedOptions, Rect, Result, Samples, Source,
};

/// From the time on one thread in `docs/benchmarks.md`.
const WORK: Work = Work::PerPixel(2);
/// The side of the part that a preview shows, from the image's middle.
const SHOWN: usize = 128;

/// What [`lapped`] writes.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct LappedOutputs {
    /// An `.npy` file, or a `.tif` file, which also stores the options.
    pub coefficients: Option<PathBuf>,
    /// A picture of the image's middle: as it is, and after rounding without and with overlap. It needs a step.
    pub preview: Option<PathBuf>,
    /// Whether the result holds the coefficients, if they are given no file.
    pub in_memory: bool,
}

/// What [`lapped`] did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Transformed {
    /// The image's width and height, which the inverse of an `.npy` file needs unless they are whole blocks.
    pub size: [usize; 2],
    /// What the step does, if there is one.
    pub coding: Option<Coding>,
    /// What it does to the plain block DCT.
    pub block_dct: Option<Coding>,
    /// If they were asked for in memory.
    pub coefficients: Option<Image>,
}

/// Applies the [lapped transform](crate::lapped), tile by tile.
pub fn lapped(
    context: &ContextOptions,
    input: impl Into<ImageInput>,
    outputs: &LappedOutputs,
    options: &LappedOptions,
) -> Result<Report<Transformed>> {
    options.validate()?;
    let image = input.into();
    let input = image.path();
    if outputs.preview.is_some() && options.step.is_none() {
        return Err(Error::InvalidOption("a preview shows what rounding does; give a step too".into()));
    }
    let out = outputs.coefficients.as_deref().map(|path| coefficient_output(path, input)).transpose()?;
    let preview = outputs.preview.as_deref().map(|path| image_output(path, &[input])).transpose()?;
    if let (Some(out), Some(preview)) = (&out, &preview) {
        preview.require_other_than(out)?;
    }
    let (mut run, [source]) = Run::open(context, WORK, [&image])?;
    let (header, mut plain) = (source.header(), *options);
    plain.overlap = false;
    let mut coefficients = None;
    if out.is_some() || outputs.in_memory {
        let (made, spoilt) = {
            let coefficients = Watched {
                source: &forward(&run.context, &*source, options)?,
                spoilt: AtomicBool::new(false),
            };
            (run.make(out.as_ref(), &coefficients)?, coefficients.spoilt.into_inner())
        };
        coefficients = run.take(made).image;
        let loss = "the blocks that masks, nodata, NaN or fill values reach are not finite, and the inverse cannot bring them back";
        run.warnings.extend(spoilt.then(|| format!("{}: {loss}", input.display())));
    }
    let code = |options: &LappedOptions| {
        let coding = options
            .step
            .map(|_| run.context.stage("coding", || crate::lapped_coding(&run.context, &*source, options)));
        coding.transpose().map_err(|error| about(input, error))
    };
    let coding = code(options)?;
    let block_dct = if options.overlap { code(&plain)? } else { coding };
    if let Some(preview) = preview {
        let versions = [(plain, block_dct), (*options, coding.filter(|_| options.overlap))];
        let picture = picture(
            &run.context,
            &*source,
            versions.into_iter().filter_map(|(options, coding)| Some((options, coding?))),
        )?;
        run.write_source(&preview, &picture)?;
    }
    run.finish(Transformed { size: header.size, coding, block_dct, coefficients })
}

/// Coefficients that note whether any of those read is not finite.
struct Watched<'a> {
    source: &'a dyn Source,
    spoilt: AtomicBool,
}

impl Source for Watched<'_> {
    fn header(&self) -> Header {
        self.source.header()
    }

    fn read(&self, window: Rect) -> Result<Image> {
        let image = self.source.read(window)?;
        if let Samples::F32(values) = image.samples() {
            self.spoilt.fetch_or(
                values.iter().fold(false, |any, value| any | !value.is_finite()),
                Ordering::Relaxed,
            );
        }
        Ok(image)
    }
}

fn coefficient_output(path: &Path, input: &Path) -> Result<Output> {
    let output = Output::create(path, &[input])?;
    match ImageFormat::of(path)? {
        ImageFormat::Npy | ImageFormat::Tiff => Ok(output),
        _ => Err(Error::file(path, "this format cannot hold coefficients; write .npy or .tif")),
    }
}

fn picture(
    context: &Context,
    source: &dyn Source,
    versions: impl Iterator<Item = (LappedOptions, Coding)>,
) -> Result<Image> {
    let size = source.header().size;
    let start = size.map(|side| side.saturating_sub(SHOWN) / 2);
    let window = Rect { start, end: [0, 1].map(|axis| size[axis].min(start[axis] + SHOWN)) };
    let note = format!("from pixel ({}, {})", start[0], start[1]);
    let mut panels = vec![Closeup { image: source.read(window)?, name: "Given".into(), note }];
    for (options, Coding { entropy_bits, psnr_db, .. }) in versions {
        panels.push(Closeup {
            image: inverse(context, &forward(context, source, &options)?, Some(size), &options)?
                .read(window)?,
            name: if options.overlap { "Lapped" } else { "Block DCT" }.into(),
            note: format!("{entropy_bits:.3} bits a sample, {psnr_db:.2} dB"),
        });
    }
    Ok(closeups(&panels))
}

/// Undoes [`lapped`], tile by tile. `size` is that of the image.
///
/// A TIFF file that [`lapped`] wrote knows its options and its size, and any that contradict them are refused.
/// Other coefficients are refused if they look made with another block than the default, and none was chosen.
pub fn lapped_inverse(
    context: &ContextOptions,
    input: impl Into<ImageInput>,
    out: Option<&Path>,
    size: Option<[usize; 2]>,
    options: &LappedOptions,
) -> Result<Report<Filtered>> {
    options.validate()?;
    let image = input.into();
    let input = image.path();
    let out = out.map(|out| image_output(out, &[input])).transpose()?;
    let (mut run, [source]) = Run::open(context, WORK, [&image])?;
    let apparent = if source.header().lapped.is_some() { None } else { apparent_block(&*source)? };
    if let Some(block) = apparent.filter(|&block| block != options.block) {
        let (path, used) = (input.display(), options.block);
        if !options.block_is_chosen && used == LappedOptions::default().block {
            let cure = "give the --block and any --no-overlap that made them";
            return Err(Error::file(
                input,
                format!("the coefficients look made with blocks of {block}, not {used}; {cure}"),
            ));
        }
        run.warnings.push(format!(
            "{path}: it looks made with blocks of {block}, not {used}; if so, give that block"
        ));
    }
    let made = run.make(
        out.as_ref(),
        &inverse(&run.context, &*source, size, options).map_err(|error| about(input, error))?,
    )?;
    let filtered = run.take(made);
    run.finish(filtered)
}
