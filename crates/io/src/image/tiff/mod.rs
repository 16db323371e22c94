//! TIFF, BigTIFF and GeoTIFF: one image or a stack of pages, whole or a window at a time.
//!
//! The `tiff` crate parses the directory. It decodes only whole chunks (strips or tiles), of whole bytes,
//! through one cursor, so the chunks are decompressed here. Their samples are put together in parallel, and
//! only then given their meaning as colours.

mod cache;
mod chunks;
mod codec;
mod colours;
mod contiguous;
mod directories;
mod geo;
mod layout;
mod metadata;
mod page;
mod predictor;
mod tags;
mod window;
mod write;
mod write_mask;

use std::path::Path;

use tiepoint_image::{Georeference, Source};
use tiff::TiffError;

use self::contiguous::following_pages;
use self::directories::{PageOffsets, page_offsets};
use self::layout::Layout;
use self::metadata::Metadata;
pub use self::metadata::texts as label_texts;
use self::page::Page;
use self::tags::Decoder;
pub use self::write::write;
use super::read::{Content, Input, MASK_CACHE_SHARE};
use super::side::SideFiles;
use super::stored::{Pixels, Stored};
use crate::problem::{Problem, Reading};
use crate::shared_file::SharedFile;

const REWRITE: &str = "rewrite it, as with gdal_translate -co COMPRESS=DEFLATE";

/// A file's pages.
struct Contents {
    listed: Vec<PageOffsets>,
    /// More than are listed, if they follow the first without directories of their own.
    count: usize,
    /// The bytes from one such page to the next.
    stride: u64,
}

impl Contents {
    fn of(input: &Input) -> Reading<Self> {
        let first = &mut decoder(input, None)?;
        let layout = Layout::read(first, input.length)?;
        let listed = page_offsets(first, input.length)?;
        let (count, stride) = match listed.len() {
            1 => following_pages(first, &layout, input.length)?,
            count => (count, 0),
        };
        Ok(Self { listed, count, stride })
    }

    /// The file's one page.
    fn only_page(mut self) -> Reading<PageOffsets> {
        if self.count > 1 {
            return Err(Problem::Mistyped(format!(
                "is a stack of {} pages, but one image is needed here; save the page that you want in a file of its own",
                self.count
            )));
        }
        Ok(self.listed.remove(0))
    }
}

fn decoder(input: &Input, offset: Option<u64>) -> Reading<Decoder> {
    tags::decoder(input.file(), input.length, offset)
}

pub fn size(input: &Input) -> Reading<(usize, usize)> {
    let (width, height) = decoder(input, None)?.dimensions()?;
    Ok((width as usize, height as usize))
}

pub fn page_count(input: &Input) -> Reading<usize> {
    Contents::of(input).map(|contents| contents.count)
}

/// The file's one image. It stays on disk if it is larger than `cache_bytes` and can be read by windows.
pub fn open(
    input: &Input,
    side: &SideFiles,
    may_reorient: bool,
    cache_bytes: Option<usize>,
) -> Reading<Stored> {
    let offsets = Contents::of(input)?.only_page()?;
    let page = Page::read(&mut decoder(input, None)?, input.length, side.auxiliary.nodata(0))?;
    let turns = may_reorient && page.orientation.turns();
    let cache_bytes = cache_bytes.filter(|&bytes| !turns && !page.is_better_whole(bytes));
    stored(input, page, offsets.mask, cache_bytes)
}

/// All pages, as they are stored. They keep at most `cache_bytes` in memory between them.
pub fn pages(input: &Input, cache_bytes: usize) -> Reading<Vec<Stored>> {
    let Contents { listed, count, stride } = Contents::of(input)?;
    let read = |offset| Page::read(&mut decoder(input, Some(offset))?, input.length, None);
    let share = Some(cache_bytes / count);
    if count > listed.len() {
        let first = read(listed[0].image)?;
        return (0..count as u64)
            .map(|index| stored(input, first.shifted(index * stride), None, share))
            .collect();
    }
    listed.iter().map(|offsets| stored(input, read(offsets.image)?, offsets.mask, share)).collect()
}

/// Without `cache_bytes`, the page is decoded now. `mask` is the offset of its mask's directory.
fn stored(input: &Input, page: Page, mask: Option<u64>, cache_bytes: Option<usize>) -> Reading<Stored> {
    let mask =
        mask.map(|offset| Page::read_mask(&mut decoder(input, Some(offset))?, input.length)).transpose()?;
    let mask_bytes = mask.as_ref().and(cache_bytes).unwrap_or(0) / MASK_CACHE_SHARE;
    let (mut header, orientation, nodata_values) =
        (page.header.clone(), page.orientation, page.nodata_values.clone());
    let is_converted = page.colours.unlike_gdal(&page.layout).is_some();
    let pixels = match cache_bytes {
        Some(bytes) => Pixels::Windows(Box::new(page.open(input, bytes - mask_bytes))),
        None => {
            let image = page.open(input, 0).window(header.rect())?;
            header.sample_type = image.sample_type();
            Pixels::Decoded(Box::new(image))
        }
    };
    let mask = mask.map(|mask| Box::new(mask.open(input, mask_bytes)) as _);
    Ok(Stored { pixels, header, orientation, mask, nodata_values, is_converted })
}

/// For each band of an image, GDAL's flags of its mask, if it has one.
type MaskFlags = Vec<Option<u32>>;

/// A `.msk` file, and GDAL's mask flags for each of the `bands` of its image.
pub fn open_mask_file(
    path: &Path,
    bands: usize,
    cache_bytes: usize,
) -> Reading<(Box<dyn Source>, MaskFlags)> {
    let input = match Input::open(path) {
        Ok((input, Content::Tiff)) => input,
        Ok(_) | Err(Problem::NotAnImage) => return Err(Problem::damaged("a mask file must be a TIFF")),
        Err(problem) => return Err(problem),
    };
    let decoder = &mut decoder(&input, None)?;
    let metadata = Metadata::read(decoder)?;
    let flags = (1..=bands).map(|band| metadata.item(&format!("INTERNAL_MASK_FLAGS_{band}"))?.parse().ok());
    Ok((Box::new(Page::read_mask(decoder, input.length)?.open(&input, cache_bytes)), flags.collect()))
}

/// What we do to the file's pixels that GDAL does not.
pub fn unlike_gdal(input: &Input, may_reorient: bool) -> Reading<Option<&'static str>> {
    let page = Page::read(&mut decoder(input, None)?, input.length, None)?;
    let turned =
        (may_reorient && page.orientation.turns()).then_some("a TIFF that is turned by its Orientation tag");
    Ok(turned.or(page.colours.unlike_gdal(&page.layout)))
}

/// The georeferencing of a GeoTIFF that another format carries for its tags.
pub fn georeference_in(file: &[u8]) -> Reading<Option<Georeference>> {
    let mut file = file.to_vec();
    let (directory, length) = (tags::add_photometric(&mut file), file.len() as u64);
    geo::georeference(&mut tags::decoder(&SharedFile::InMemory(file.into()), length, directory)?)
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
