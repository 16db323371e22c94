//! Stacks whose one directory describes the first page, while the others follow its bytes.
//!
//! ImageJ writes them past 4 GB, tifffile when asked to truncate, and MetaMorph always.

use tiff::tags::Tag;

use super::codec::Codec;
use super::directories::check_count;
use super::layout::Layout;
use super::tags::{Decoder, tag_text};
use crate::problem::{Problem, Reading};

/// MetaMorph's tag with an entry for each plane.
const UIC2: Tag = Tag::Unknown(33629);

/// The number of pages, and the bytes from one to the next. `layout` is that of the decoder's directory.
pub fn following_pages(decoder: &mut Decoder, layout: &Layout, file_length: u64) -> Reading<(usize, u64)> {
    let planes = decoder.image_ifd().find_entry(UIC2).map(|entry| entry.count() as usize);
    let description = tag_text(decoder, Tag::ImageDescription)?;
    let stated =
        planes.or_else(|| imagej_count(&description)).or_else(|| tifffile_count(&description, layout));
    let count = stated.unwrap_or(1);
    if planes.is_some() && count > 1 && layout.codec != Codec::None {
        return Err(Problem::unsupported("a compressed MetaMorph stack", "save it as a TIFF with pages"));
    }
    let page_bytes = (layout.stored_row_bytes() * layout.height * layout.planes) as u64;
    let (start, directory) = (layout.extents[0].0, decoder.ifd_pointer().map_or(0, |pointer| pointer.0));
    let room = if directory > start { directory } else { file_length } - start;
    // Programs that save one page of a stack copy its description, but leave nothing after the pixels.
    if count <= 1 || layout.codec != Codec::None || layout.tiled || room <= page_bytes + 1 {
        return Ok((1, 0));
    }
    match page_bytes.saturating_mul(count as u64) <= room {
        true => check_count(count).map(|()| (count, page_bytes)),
        false if directory > start => Ok((1, 0)),
        false => Err(Problem::CutShort),
    }
}

fn imagej_count(description: &str) -> Option<usize> {
    let mut lines = description.starts_with("ImageJ=").then(|| description.lines())?;
    lines.find_map(|line| line.strip_prefix("images=")?.trim().parse().ok())
}

fn tifffile_count(description: &str, layout: &Layout) -> Option<usize> {
    let fields: serde_json::Value = serde_json::from_str(description).ok()?;
    let shape = fields.get("truncated")?.as_bool()?.then(|| fields.get("shape"))??.as_array()?;
    let samples = shape.iter().try_fold(1u64, |samples, length| samples.checked_mul(length.as_u64()?))?;
    usize::try_from(samples / (layout.width * layout.height * layout.bands) as u64).ok()
}
