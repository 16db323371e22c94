//! Writes an image in the format that its output's name asks for, and says what that format loses.

use std::io::{self, Write};
use std::path::Path;

use tiepoint_core::{Context, Error, Result};
use tiepoint_image::{Header, Image, Source};

use super::batches::Batches;
use super::{fit, jpeg, npy, png, pnm, tiff};
use crate::{ImageFormat, Output, Pending};

/// Writes `image` in the format of the output's extension.
///
/// Also returns one warning, which names the file, for each thing that the format cannot hold. TIFF holds all.
pub fn write_image(output: &Output, image: &Image) -> Result<(Pending, Vec<String>)> {
    write(output, &Batches { source: image, context: None })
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
    context.install(|| write(output, &Batches { source, context: Some(context) }))
}

fn write(output: &Output, batches: &Batches) -> Result<(Pending, Vec<String>)> {
    let (path, header) = (output.path(), batches.source.header());
    let format = ImageFormat::of(path)?;
    header.check_size()?;
    let mut losses = Vec::new();
    let pending = match format {
        ImageFormat::Tiff => output.write(|writer| tiff::write(writer, batches)),
        ImageFormat::Npy => output.write(|writer| npy::write(writer, batches)),
        _ => write_whole(output, batches.source, format, &mut losses),
    }?;
    losses.extend(other_losses(&header, format));
    let warning = |loss| format!("{}: {} {loss}; .tif keeps everything", path.display(), format.name());
    Ok((pending, losses.into_iter().map(warning).collect()))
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
    let gathered;
    let image = match source.in_memory() {
        Some(image) => image,
        None => {
            gathered = source.read(header.rect())?;
            &gathered
        }
    };
    let fitted = fit::fit(image, format, losses)?;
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

/// What is lost besides the type and the bands.
fn other_losses(header: &Header, format: ImageFormat) -> impl Iterator<Item = String> {
    let untagged = format != ImageFormat::Tiff;
    let opacity = header.value_bands() < header.bands;
    let losses = [
        (format == ImageFormat::Jpeg).then(|| "compression changes the values slightly".into()),
        (format == ImageFormat::Npy && opacity).then(|| "cannot mark the last band as opacity".into()),
        header
            .nodata
            .filter(|value| untagged && !value.is_nan())
            .map(|value| format!("cannot mark {value:?} as nodata")),
        (untagged && header.georeference.is_some()).then(|| "cannot hold the georeferencing".into()),
        (untagged && header.labels.iter().any(|label| *label != Default::default()))
            .then(|| "cannot hold the bands' names, units, scales and offsets".into()),
    ];
    losses.into_iter().flatten()
}
