//! TIFF, BigTIFF and GeoTIFF: the first image in the file.
//!
//! The `tiff` crate parses the directory and decompresses each chunk, which is a strip or a tile.
//! The chunks are put together here, in parallel, and only then are the samples given their meaning as colours.

mod chunks;
mod colours;
mod geo;
mod layout;
mod raw;
mod write;

use tiepoint_image::Image;
use tiff::TiffError;
use tiff::tags::Tag;

use self::chunks::Chunks;
use self::colours::Colours;
use self::layout::Layout;
use self::raw::RawFile;
pub use self::write::write;
use super::orientation::Orientation;
use super::read::Input;
use crate::problem::{Problem, Reading};

const REWRITE: &str = "rewrite it, as with gdal_translate -co COMPRESS=DEFLATE";

pub fn size(mut input: Input) -> Reading<(usize, usize)> {
    let (width, height) = RawFile::new(&mut input)?.decoder()?.dimensions()?;
    Ok((width as usize, height as usize))
}

pub fn read(mut input: Input) -> Reading<Image> {
    let file = RawFile::new(&mut input)?;
    let mut decoder = file.decoder()?;
    let layout = Layout::read(&mut decoder, input.length)?;
    let colours = Colours::read(&mut decoder, file.photometric(), &layout)?;
    let (nodata, georeference) = (geo::nodata(&mut decoder)?, geo::georeference(&mut decoder)?);
    // Georeferencing describes the stored grid, so a map is never turned.
    let tag = decoder.find_tag_unsigned(Tag::Orientation).ok().flatten().filter(|_| georeference.is_none());
    layout::check_later_images(decoder, input.length)?;

    let chunks = Chunks { file: &file, layout: &layout, ycbcr: colours.is_ycbcr() };
    let stored = layout.number.decode(chunks, nodata.unwrap_or(0.0))?;
    let pixels = colours.interpret(stored, nodata, &layout)?;
    let shape = [layout.width, layout.height, pixels.bands];
    let mut image = Orientation(tag.unwrap_or(0)).upright(shape, pixels.samples)?;
    (image.alpha, image.nodata, image.georeference) = (pixels.alpha, pixels.nodata, georeference);
    Ok(image)
}

impl From<TiffError> for Problem {
    fn from(error: TiffError) -> Self {
        match error {
            TiffError::IoError(error) => error.into(),
            TiffError::UnsupportedError(cause) => {
                Self::unsupported(format!("this kind of TIFF ({cause})"), REWRITE)
            }
            TiffError::LimitsExceeded => Self::ClaimsTooMuch,
            error => Self::damaged(error),
        }
    }
}
