//! Recognises an image file by its first bytes and hands it to its decoder.

use std::io::{BufRead, BufReader, Seek};
use std::path::Path;
use std::sync::Arc;

use tiepoint_core::Result;
use tiepoint_image::{Image, Source};
use zune_jpeg::zune_core::colorspace::ColorSpace;

use super::orientation::Orientation;
use super::side::SideFiles;
use super::stored::{Pixels, Stored};
use super::{jpeg, jpeg2000, npy, png, pnm, tiff};
use crate::problem::{Problem, Reading, open_file};
use crate::shared_file::{Part, SharedFile};

/// A mask band may keep this share of what its image keeps in memory.
pub const MASK_CACHE_SHARE: usize = 8;

/// An open file, at its first byte.
pub struct Input<'a> {
    pub path: &'a Path,
    pub reader: BufReader<Part>,
    /// In bytes.
    pub length: u64,
    /// Whether only its stored picture counts, as for a texture: it is not turned, and has no side files.
    pub as_picture: bool,
    /// What a JPEG that is stored as YCbCr is decoded to.
    pub jpeg_colours: ColorSpace,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Content {
    Jpeg,
    Jpeg2000,
    Png,
    Pnm,
    Npy,
    Tiff,
}

/// Reads a JPEG, JPEG 2000, PNG, PNM, NPY or TIFF file, whatever its name, with its world file, mask file and
/// `.aux.xml`. One that is not georeferenced is turned upright.
///
/// Values, type and bands are kept, except that palette and CMYK become RGB and MinIsWhite is inverted. A TIFF of
/// several pages is refused. Every failure is an [`Error::File`](tiepoint_core::Error::File). Parallel work runs in the
/// caller's rayon pool.
pub fn read_image(path: &Path) -> Result<Image> {
    open(path, None)?.into_image()
}

/// As [`read_image`], but as it is stored, whatever its EXIF orientation and its side files.
pub fn read_stored_image(path: &Path) -> Result<Image> {
    Input::open(path).and_then(picture).map_err(|problem| problem.about(path))
}

/// As [`read_stored_image`], for a file in memory, such as a texture.
pub fn decode_image(name: &Path, bytes: &Arc<[u8]>) -> Reading<Image> {
    picture(Input::of(name, SharedFile::InMemory(bytes.clone()), bytes.len() as u64)?)
}

/// As [`decode_image`], but of a colour JPEG only its luma is decoded.
pub fn decode_stored_grey(name: &Path, bytes: &Arc<[u8]>) -> Reading<Image> {
    let (input, content) = Input::of(name, SharedFile::InMemory(bytes.clone()), bytes.len() as u64)?;
    picture((Input { jpeg_colours: ColorSpace::Luma, ..input }, content))
}

/// As [`decode_image`], for a JPEG that is stored as YCbCr, and with those three bands; `None` for any other file.
pub fn decode_stored_ycbcr(name: &Path, bytes: &Arc<[u8]>) -> Reading<Option<Image>> {
    let (input, content) = Input::of(name, SharedFile::InMemory(bytes.clone()), bytes.len() as u64)?;
    let decode = || picture((Input { jpeg_colours: ColorSpace::YCbCr, ..input }, content));
    (content == Content::Jpeg && jpeg::is_ycbcr(bytes)).then(decode).transpose()
}

fn picture((input, content): (Input, Content)) -> Reading<Image> {
    let none = SideFiles::default();
    let stored = decode(Input { as_picture: true, ..input }, content, &none, None)?;
    Ok(stored.resolve(&none, 0)?.into_image()?)
}

/// Opens an image to be read by windows, which hold what [`read_image`] would give.
///
/// A TIFF or NPY file of more than `cache_bytes` of samples stays on disk, and may have 2²⁰ pixels on a side. At
/// most `cache_bytes` of its decoded strips or tiles are kept, and damage in one is found when it is read.
/// Any other file is read whole now, and so is one that must be turned or whose type depends on its values.
pub fn open_image(path: &Path, cache_bytes: usize) -> Result<Box<dyn Source>> {
    open(path, Some(cache_bytes)).map(Pixels::into_source)
}

/// Without `cache_bytes`, the image is decoded whole.
fn open(path: &Path, cache_bytes: Option<usize>) -> Result<Pixels> {
    let about = |problem: Problem| problem.about(path);
    let (input, content) = Input::open(path).map_err(about)?;
    let side = SideFiles::of(path, content)?;
    let stored = decode(input, content, &side, cache_bytes).map_err(about)?;
    stored.resolve(&side, cache_bytes.unwrap_or(0) / MASK_CACHE_SHARE)
}

fn decode(input: Input, content: Content, side: &SideFiles, cache_bytes: Option<usize>) -> Reading<Stored> {
    // Georeferencing describes the stored grid, so a map is never turned.
    let may_reorient = !input.as_picture && !side.has_grid();
    let mut stored = match content {
        Content::Jpeg => jpeg::read(input),
        Content::Jpeg2000 => jpeg2000::read(input),
        Content::Png => png::read(input, side.auxiliary.nodata(0)),
        Content::Pnm => pnm::read(input).map(Stored::decoded),
        Content::Npy => npy::open(input, cache_bytes),
        Content::Tiff => tiff::open(&input, side, may_reorient, cache_bytes),
    }?;
    if !may_reorient {
        stored.orientation = Orientation::default();
    }
    Ok(stored)
}

/// The pages of a TIFF file that are neither overviews nor masks; 1 for any other image.
pub fn page_count(path: &Path) -> Result<usize> {
    let count = Input::open(path).and_then(|(input, content)| match content {
        Content::Tiff => tiff::page_count(&input),
        _ => Ok(1),
    });
    count.map_err(|problem| problem.about(path))
}

/// The pages of a TIFF file or the planes of an NPY array, which keep at most `cache_bytes` in memory between them.
/// `None` if the file is no image. As in GDAL, side files describe the first page.
pub fn open_pages(path: &Path, cache_bytes: usize) -> Result<Option<Vec<Box<dyn Source>>>> {
    let about = |problem: Problem| problem.about(path);
    let input = match Input::open(path) {
        Ok((input, Content::Tiff)) => input,
        Ok((input, Content::Npy)) => return npy::pages(input).map(Some).map_err(about),
        Ok(_) => {
            let cure = "save all tilts in one MRC or TIFF file";
            return Err(about(Problem::unsupported("a single picture as a stack", cure)));
        }
        Err(Problem::NotAnImage) => return Ok(None),
        Err(problem) => return Err(about(problem)),
    };
    let (side, none) = (SideFiles::of(path, Content::Tiff)?, SideFiles::default());
    let pages = tiff::pages(&input, cache_bytes).map_err(about)?.into_iter().enumerate();
    let resolve = |(index, page): (usize, Stored)| page.resolve(if index == 0 { &side } else { &none }, 0);
    pages.map(|page| resolve(page).map(Pixels::into_source)).collect::<Result<_>>().map(Some)
}

/// What kind of file this is, if GDAL gives other pixels for it than [`read_image`] does, or none.
pub fn unlike_gdal(path: &Path) -> Result<Option<&'static str>> {
    let about = |problem: Problem| problem.about(path);
    let (mut input, content) = Input::open(path).map_err(about)?;
    let may_reorient = !SideFiles::of(path, content)?.has_grid();
    let kind = match content {
        Content::Jpeg => jpeg::unlike_gdal(input, may_reorient),
        Content::Jpeg2000 => jpeg2000::unlike_gdal(input),
        Content::Png => png::unlike_gdal(input, may_reorient),
        Content::Pnm => {
            let start = input.reader.fill_buf().map_err(Problem::from);
            start.map(|start| (!matches!(start, [_, b'5' | b'6', ..])).then_some("a text or 1-bit PNM"))
        }
        Content::Npy => Ok(Some("an NPY array")),
        Content::Tiff => tiff::unlike_gdal(&input, may_reorient),
    };
    kind.map_err(about)
}

/// The width and height that an image's header states, before any orientation or check against the limits.
pub fn image_size(path: &Path) -> Result<(usize, usize)> {
    let size = Input::open(path).and_then(|(input, content)| match content {
        Content::Jpeg => jpeg::size(input),
        Content::Jpeg2000 => jpeg2000::size(input),
        Content::Png => png::size(input),
        Content::Pnm => pnm::size(input),
        Content::Npy => npy::size(input),
        Content::Tiff => tiff::size(&input),
    });
    size.map_err(|problem| problem.about(path))
}

impl<'a> Input<'a> {
    pub fn open(path: &'a Path) -> Reading<(Self, Content)> {
        let (file, length) = open_file(path)?;
        Self::of(path, SharedFile::new(file), length)
    }

    fn of(path: &'a Path, file: SharedFile, length: u64) -> Reading<(Self, Content)> {
        let mut reader = BufReader::new(file.part(0, length));
        let content = recognise(reader.fill_buf()?)?;
        Ok((Self { path, reader, length, as_picture: false, jpeg_colours: ColorSpace::RGB }, content))
    }

    pub fn file(&self) -> &SharedFile {
        &self.reader.get_ref().file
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
