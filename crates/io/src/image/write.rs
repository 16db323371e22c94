//! Writes an image in the format that its output's name asks for, and says what that format loses.

use std::borrow::Cow;

use tiepoint_core::{Error, Result};
use tiepoint_image::Image;

use super::{fit, jpeg, npy, png, pnm, tiff};
use crate::{ImageFormat, Output, Pending};

/// Writes `image` in the format of the output's extension.
///
/// Also returns one warning, which names the file, for each thing that the format cannot hold. TIFF holds all.
pub fn write_image(output: &Output, image: &Image) -> Result<(Pending, Vec<String>)> {
    let path = output.path();
    let format = ImageFormat::of(path)?;
    if format == ImageFormat::Jpeg && image.width().max(image.height()) > jpeg::MAX_SIDE {
        let problem = format!("JPEG holds at most {} pixels on a side; write .png or .tif", jpeg::MAX_SIDE);
        return Err(Error::file(path, problem));
    }
    let mut losses = Vec::new();
    let fitted = match format {
        ImageFormat::Tiff | ImageFormat::Npy => Cow::Borrowed(image),
        _ => fit::fit(image, format, &mut losses)?,
    };
    losses.extend(other_losses(image, format));
    let pending = output.write(|writer| match format {
        ImageFormat::Png => png::write(writer, &fitted),
        ImageFormat::Jpeg => jpeg::write(writer, &fitted),
        ImageFormat::Pgm | ImageFormat::Ppm | ImageFormat::Pnm => pnm::write(writer, &fitted),
        ImageFormat::Tiff => tiff::write(writer, &fitted),
        ImageFormat::Npy => npy::write(writer, &fitted),
    })?;
    let warning = |loss| format!("{}: {} {loss}; .tif keeps everything", path.display(), format.name());
    Ok((pending, losses.into_iter().map(warning).collect()))
}

/// What is lost besides the type and the bands.
fn other_losses(image: &Image, format: ImageFormat) -> impl Iterator<Item = String> {
    let untagged = format != ImageFormat::Tiff;
    let opacity = image.value_bands() < image.bands();
    let losses = [
        (format == ImageFormat::Jpeg).then(|| "compression changes the values slightly".into()),
        (format == ImageFormat::Npy && opacity).then(|| "cannot mark the last band as opacity".into()),
        image
            .nodata
            .filter(|value| untagged && !value.is_nan())
            .map(|value| format!("cannot mark {value:?} as nodata")),
        (untagged && image.georeference.is_some()).then(|| "cannot hold the georeferencing".into()),
    ];
    losses.into_iter().flatten()
}
