//! Writes an image in the format that its output's name asks for, and says what that format loses.

use std::borrow::Cow;
use std::io::{self, Write};
use std::path::Path;

use tiepoint_core::{Context, Error, Result};
use tiepoint_image::{BandLabel, Header, Image, Source};

use super::batches::Batches;
use super::colours::{GREY, UNDEFINED};
use super::side::stale_side_files;
use super::{fit, jpeg, npy, png, pnm, tiff};
use crate::{ImageFormat, Output, Pending};

/// Writes `image` in the format of the output's extension.
///
/// Also returns one warning, which names the file, for each thing that the format cannot hold. TIFF holds all.
/// Side files that would give the new file the meaning of an old one are removed when it is committed.
pub fn write_image(output: &Output, image: &Image) -> Result<(Pending, Vec<String>)> {
    write(output, &[Batches::new(image, None)])
}

/// As [`write_image`], for an image that need not be in memory. The file's bytes are the same.
///
/// TIFF and NPY are written as their windows are read, within about a quarter of the context's memory, and with
/// its progress and cancellation. For the other formats the whole image is gathered first.
pub fn write_source(
    context: &Context,
    output: &Output,
    source: &dyn Source,
) -> Result<(Pending, Vec<String>)> {
    context.install(|| write(output, &[Batches::new(source, Some(context))]))
}

/// As [`write_source`], for several pages: those of a TIFF file, or along the first axis of an NPY array.
pub fn write_stack(
    context: &Context,
    output: &Output,
    pages: &[Box<dyn Source>],
) -> Result<(Pending, Vec<String>)> {
    let pages: Vec<_> = pages.iter().map(|page| Batches::new(&**page, Some(context))).collect();
    let shape = |page: &Batches| {
        Some(page.source.header()).map(|header| (header.size, header.bands, header.sample_type))
    };
    let are_alike = pages.windows(2).all(|pair| shape(&pair[0]) == shape(&pair[1]));
    let (format, count) = (ImageFormat::of(output.path())?, pages.len());
    let problem = match format {
        _ if pages.is_empty() => "needs at least one page; give it an image".into(),
        ImageFormat::Npy if !are_alike => "cannot hold pages of different sizes or types; write .tif".into(),
        ImageFormat::Tiff | ImageFormat::Npy => return context.install(|| write(output, &pages)),
        _ => format!("cannot hold a stack of {count} pages; write .tif or .npy"),
    };
    Err(Error::file(output.path(), format!("{} {problem}", format.name())))
}

/// Only TIFF and NPY take more than one page.
fn write(output: &Output, pages: &[Batches]) -> Result<(Pending, Vec<String>)> {
    let (path, format) = (output.path(), ImageFormat::of(output.path())?);
    pages.iter().try_for_each(|page| page.source.header().check_size())?;
    let stale = stale_side_files(output, format, &pages[0].source.header())?;
    let mut losses = Vec::new();
    let pending = match format {
        ImageFormat::Tiff => output.write(|writer| tiff::write(writer, pages))?,
        ImageFormat::Npy => {
            let pending = output.write(|writer| npy::write(writer, pages))?;
            losses.extend(other_losses(&pages[0].settled_header(), format));
            pending
        }
        _ => write_whole(output, pages[0].source, format, &mut losses)?,
    };
    let lost = losses
        .iter()
        .map(|loss| format!("{}: {} {loss}; .tif keeps everything", path.display(), format.name()));
    let removed = stale
        .iter()
        .map(|side| format!("{}: removed, since it described an earlier {}", side.display(), path.display()));
    let warnings = lost.chain(removed).collect();
    Ok((pending.removing(stale), warnings))
}

/// Writes PNG, JPEG or PNM, whose levels may depend on all of the image's values.
fn write_whole(
    output: &Output,
    source: &dyn Source,
    format: ImageFormat,
    losses: &mut Vec<String>,
) -> Result<Pending> {
    let (path, header) = (output.path(), source.header());
    let [width, height] = header.size;
    check_sides(path, format, header.size)?;
    if header.check_window(header.rect()).is_err() {
        let cause = format!("{width} x {height} pixels are past the limit of 2^30 pixels and 8 GiB");
        return Err(Error::file(path, format!("{cause} for {}; write .tif or .npy", format.name())));
    }
    let mut image = match source.in_memory() {
        Some(image) => Cow::Borrowed(image),
        None => Cow::Owned(header.describe(source.read(header.rect())?)),
    };
    let mut unwritten = image.header();
    if format == ImageFormat::Png && image.mask().is_some() && !fit::fills_png(&unwritten) {
        if let Some(valid) = image.validity() {
            losses.push("has no mask band, so the masked pixels are transparent".into());
            image = Cow::Owned(fit::with_opacity(&image, valid)?);
        }
        (unwritten.mask, unwritten.nodata) = (None, None);
    }
    let fitted = fit::fit(&image, format, losses)?;
    if format == ImageFormat::Png && png::transparent_level(&fitted).is_some() {
        unwritten.nodata = None;
    }
    losses.extend(other_losses(&unwritten, format));
    output.write(|writer| write_fitted(writer, &fitted, format))
}

/// The bytes of a PNG, JPEG or PNM file that is to be called `name`.
pub fn encode_image(name: &Path, image: &Image, format: ImageFormat) -> Result<Vec<u8>> {
    check_sides(name, format, [image.width(), image.height()])?;
    let (fitted, mut bytes) = (fit::fit(image, format, &mut Vec::new())?, Vec::new());
    write_fitted(&mut bytes, &fitted, format).map_err(|error| Error::file(name, error))?;
    Ok(bytes)
}

fn check_sides(path: &Path, format: ImageFormat, [width, height]: [usize; 2]) -> Result<()> {
    if format == ImageFormat::Jpeg && width.max(height) > jpeg::MAX_SIDE {
        let problem = format!("JPEG holds at most {} pixels on a side; write .png or .tif", jpeg::MAX_SIDE);
        return Err(Error::file(path, problem));
    }
    Ok(())
}

fn write_fitted(writer: &mut impl Write, image: &Image, format: ImageFormat) -> io::Result<()> {
    match format {
        ImageFormat::Png => png::write(writer, image),
        ImageFormat::Jpeg => jpeg::write(writer, image),
        _ => pnm::write(writer, image),
    }
}

/// What a format other than TIFF loses, besides the type and the bands.
fn other_losses(header: &Header, format: ImageFormat) -> impl Iterator<Item = String> {
    let opacity = header.value_bands() < header.bands;
    let is_described = |label: &BandLabel| {
        let mut without_colour = label.clone();
        without_colour.colour.clear();
        without_colour != BandLabel::default()
    };
    let names_a_colour = |label: &BandLabel| {
        !["", GREY, UNDEFINED].iter().any(|plain| label.colour.eq_ignore_ascii_case(plain))
    };
    let shows_colours = format != ImageFormat::Npy && fit::primaries(header).is_some();
    let losses = [
        (format == ImageFormat::Jpeg).then(|| "compression changes the values slightly".into()),
        (format == ImageFormat::Npy && opacity).then(|| "cannot mark the last band as opacity".into()),
        header.nodata.filter(|value| !value.is_nan()).map(|value| format!("cannot mark {value:?} as nodata")),
        header.mask.map(|_| "cannot hold the mask band, so missing pixels look like data".into()),
        header.georeference.as_ref().map(|_| "cannot hold the georeferencing".into()),
        header
            .labels
            .iter()
            .any(is_described)
            .then(|| "cannot hold the bands' names, units, scales and offsets".into()),
        (!shows_colours && header.labels.iter().any(names_a_colour))
            .then(|| "cannot hold the bands' colour interpretation".into()),
    ];
    losses.into_iter().flatten()
}
