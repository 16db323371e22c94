//! Recognises an image file by its first bytes and hands it to its decoder.

use std::io::{BufRead, BufReader, Seek};
use std::path::Path;
use std::sync::Arc;

use tiepoint_core::Result;
use tiepoint_image::{Image, Source};

use super::{jpeg, jpeg2000, npy, png, pnm, tiff};
use crate::problem::{Problem, Reading, open_file};
use crate::shared_file::{Part, SharedFile};

/// An open file, at its first byte.
pub struct Input<'a> {
    pub path: &'a Path,
    pub reader: BufReader<Part>,
    /// In bytes.
    pub length: u64,
    /// Whether an EXIF orientation turns it.
    pub follows_exif: bool,
    /// Whether its luma is enough.
    pub wants_grey: bool,
}

enum Content {
    Jpeg,
    Jpeg2000,
    Png,
    Pnm,
    Npy,
    Tiff,
}

/// Reads a JPEG, JPEG 2000, PNG, PNM, NPY or TIFF file, whatever its name, and turns it upright.
///
/// Values, type and bands are kept, except that palette and CMYK become RGB and MinIsWhite is inverted.
/// Every failure is an [`Error::File`](tiepoint_core::Error::File). Parallel work runs in the caller's rayon pool.
pub fn read_image(path: &Path) -> Result<Image> {
    Input::open(path).and_then(decode).map_err(|problem| problem.about(path))
}

/// As [`read_image`], but as it is stored, whatever its EXIF orientation.
pub fn read_stored_image(path: &Path) -> Result<Image> {
    let read = |(input, content)| decode((Input { follows_exif: false, ..input }, content));
    Input::open(path).and_then(read).map_err(|problem| problem.about(path))
}

/// As [`read_image`], for a file in memory. Its EXIF orientation is ignored, as it is in a texture.
pub fn decode_image(name: &Path, bytes: &Arc<[u8]>) -> Reading<Image> {
    let (input, content) = Input::of(name, SharedFile::InMemory(bytes.clone()), bytes.len() as u64)?;
    decode((Input { follows_exif: false, ..input }, content))
}

/// As [`decode_image`], but of a colour JPEG only its luma is decoded.
pub fn decode_stored_grey(name: &Path, bytes: &Arc<[u8]>) -> Reading<Image> {
    let (input, content) = Input::of(name, SharedFile::InMemory(bytes.clone()), bytes.len() as u64)?;
    decode((Input { follows_exif: false, wants_grey: true, ..input }, content))
}

fn decode((input, content): (Input, Content)) -> Reading<Image> {
    match content {
        Content::Jpeg => jpeg::read(input),
        Content::Jpeg2000 => jpeg2000::read(input),
        Content::Png => png::read(input),
        Content::Pnm => pnm::read(input),
        Content::Npy => npy::read(input),
        Content::Tiff => tiff::read(input),
    }
}

/// Opens an image to be read by windows, which hold what [`read_image`] would give.
///
/// A TIFF or NPY file of more than `cache_bytes` of samples stays on disk, and may have 2²⁰ pixels on a side. At
/// most `cache_bytes` of its decoded strips or tiles are kept, and damage in one is found when it is read.
/// Any other file is read whole now, and so is one that must be turned or whose type depends on its values.
pub fn open_image(path: &Path, cache_bytes: usize) -> Result<Box<dyn Source>> {
    let streamed = Input::open(path).and_then(|(input, content)| match content {
        Content::Tiff => tiff::stream(input, cache_bytes),
        Content::Npy => npy::stream(input, cache_bytes),
        _ => Ok(None),
    });
    match streamed.map_err(|problem| problem.about(path))? {
        Some(source) => Ok(source),
        None => Ok(Box::new(read_image(path)?)),
    }
}

/// The pages of a TIFF file or the planes of an NPY array, which keep at most `cache_bytes` in memory between them.
pub fn open_pages(path: &Path, cache_bytes: usize) -> Reading<Vec<Box<dyn Source>>> {
    match Input::open(path)? {
        (input, Content::Tiff) => tiff::pages(input, cache_bytes),
        (input, Content::Npy) => npy::pages(input),
        _ => {
            Err(Problem::unsupported("a single picture as a stack", "save all tilts in one MRC or TIFF file"))
        }
    }
}

/// What kind of file this is, if GDAL gives other pixels for it than [`read_image`] does, or none.
pub fn unlike_gdal(path: &Path) -> Result<Option<&'static str>> {
    let kind = Input::open(path).and_then(|(mut input, content)| match content {
        Content::Jpeg => jpeg::unlike_gdal(input),
        Content::Jpeg2000 => jpeg2000::unlike_gdal(input),
        Content::Png => png::unlike_gdal(input),
        Content::Pnm => {
            Ok((!matches!(input.reader.fill_buf()?, [_, b'5' | b'6', ..])).then_some("a text or 1-bit PNM"))
        }
        Content::Npy => Ok(Some("an NPY array")),
        Content::Tiff => tiff::unlike_gdal(input),
    });
    kind.map_err(|problem| problem.about(path))
}

/// The width and height that an image's header states, before any orientation or check against the limits.
pub fn image_size(path: &Path) -> Result<(usize, usize)> {
    let size = Input::open(path).and_then(|(input, content)| match content {
        Content::Jpeg => jpeg::size(input),
        Content::Jpeg2000 => jpeg2000::size(input),
        Content::Png => png::size(input),
        Content::Pnm => pnm::size(input),
        Content::Npy => npy::size(input),
        Content::Tiff => tiff::size(input),
    });
    size.map_err(|problem| problem.about(path))
}

impl<'a> Input<'a> {
    fn open(path: &'a Path) -> Reading<(Self, Content)> {
        let (file, length) = open_file(path)?;
        Self::of(path, SharedFile::new(file), length)
    }

    fn of(path: &'a Path, file: SharedFile, length: u64) -> Reading<(Self, Content)> {
        let mut reader = BufReader::new(file.part(0, length));
        let content = recognise(reader.fill_buf()?)?;
        Ok((Self { path, reader, length, follows_exif: true, wants_grey: false }, content))
    }

    /// The bytes not yet read.
    pub fn remaining(&mut self) -> Reading<u64> {
        Ok(self.length.saturating_sub(self.reader.stream_position()?))
    }
}

/// Whether a file that starts with these bytes is an image that we read.
pub fn is_image(start: &[u8]) -> bool {
    recognise(start).is_ok()
}

fn recognise(start: &[u8]) -> Reading<Content> {
    let foreign = |name| Err(Problem::unsupported(name, "convert it to JPEG, PNG or TIFF"));
    match start {
        [0xFF, 0xD8, ..] => Ok(Content::Jpeg),
        [0, 0, 0, 12, b'j', b'P', ..] | [0xFF, 0x4F, 0xFF, 0x51, ..] => Ok(Content::Jpeg2000),
        [0x89, b'P', b'N', b'G', ..] => Ok(Content::Png),
        [b'P', b'1'..=b'6', next, ..] if next.is_ascii_whitespace() || *next == b'#' => Ok(Content::Pnm),
        [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => Ok(Content::Npy),
        [b'I', b'I', 42 | 43, 0, ..] | [b'M', b'M', 0, 42 | 43, ..] => Ok(Content::Tiff),
        [b'G', b'I', b'F', b'8', ..] => foreign("GIF"),
        [b'B', b'M', _, _, _, _, 0, 0, 0, 0, ..] => foreign("BMP"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => foreign("WebP"),
        [_, _, _, _, b'f', b't', b'y', b'p', b'h', b'e', b'i', ..] => foreign("HEIC"),
        [_, _, _, _, b'f', b't', b'y', b'p', b'a', b'v', b'i', ..] => foreign("AVIF"),
        _ => Err(Problem::NotAnImage),
    }
}
