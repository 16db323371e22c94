//! Textures as images.

use std::io::Cursor;
use std::path::Path;

use tiepoint_core::{Error, Result};
use tiepoint_image::Image;
use tiepoint_mesh::Texture;

use crate::ImageFormat;
use crate::extension::has_extension;
use crate::image::{decode_image, encode_image, is_image};
use crate::problem::{Problem, Reading};

/// Enough of a file's start for [`kind`].
pub const START_BYTES: u64 = 32;

/// The usual extension of the image that starts with these bytes, if it is an image.
pub fn kind(name: &str, start: &[u8]) -> Option<&'static str> {
    Some(match start {
        [0xFF, 0xD8, 0xFF, ..] => "jpg",
        [0x89, b'P', b'N', b'G', ..] => "png",
        [b'I', b'I', ..] | [b'M', b'M', ..] if is_image(start) => "tif",
        [b'P', ..] if is_image(start) => "pnm",
        [0 | 0xFF, ..] if is_image(start) => "jp2",
        [b'B', b'M', _, _, _, _, 0, 0, 0, 0, ..] => "bmp",
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => "webp",
        [b'G', b'I', b'F', b'8', ..] => "gif",
        [b'D', b'D', b'S', b' ', 124, 0, ..] => "dds",
        [0xAB, b'K', b'T', b'X', b' ', b'2', ..] => "ktx2",
        [0x76, 0x2F, 0x31, 0x01, ..] => "exr",
        // TGA has no signature: these are its kinds of colour map and of image, and its depths.
        [_, 0 | 1, 1..=3 | 9..=11, ..]
            if has_extension(name.as_ref(), "tga")
                && matches!(start.get(16), Some(8 | 15 | 16 | 24 | 32)) =>
        {
            "tga"
        }
        _ => return None,
    })
}

/// The pixels of a JPEG, JPEG 2000, PNG, PNM, TIFF, BMP, TGA or WebP texture, with its top row first.
///
/// An EXIF orientation is ignored, as renderers ignore it.
pub fn decode_texture(texture: &Texture) -> Result<Image> {
    let name = Path::new(&texture.name);
    let image = match kind(&texture.name, &texture.bytes) {
        Some("bmp") => decode_other(texture, image::ImageFormat::Bmp),
        Some("tga") => decode_other(texture, image::ImageFormat::Tga),
        Some("webp") => decode_other(texture, image::ImageFormat::WebP),
        Some(other) if !is_image(&texture.bytes) => {
            Err(Problem::unsupported(other.to_uppercase(), "convert it to PNG or JPEG"))
        }
        _ => decode_image(name, &texture.bytes),
    };
    image.map_err(|problem| problem.about(name))
}

/// `image` as a PNG, or as a JPEG of quality 95 with colour at full resolution, by the extension of `name`.
pub fn encode_texture(name: &str, image: &Image) -> Result<Texture> {
    match ImageFormat::of(name.as_ref()) {
        Ok(format @ (ImageFormat::Png | ImageFormat::Jpeg)) => {
            Ok(Texture::new(name, encode_image(name.as_ref(), image, format)?))
        }
        _ => Err(Error::InvalidOption(format!("{name}: a texture's name must end in .png, .jpg or .jpeg"))),
    }
}

/// Reads a format that textures come in and photos do not.
fn decode_other(texture: &Texture, format: image::ImageFormat) -> Reading<Image> {
    let reader = image::ImageReader::with_format(Cursor::new(&texture.bytes[..]), format);
    let decoded = reader.decode().map_err(Problem::damaged)?;
    let (width, height, alpha) = (decoded.width() as usize, decoded.height() as usize, decoded.has_alpha());
    let values = if alpha { decoded.into_rgba8().into_raw() } else { decoded.into_rgb8().into_raw() };
    let mut image = Image::new(width, height, 3 + usize::from(alpha), values)?;
    image.alpha = alpha;
    Ok(image)
}
