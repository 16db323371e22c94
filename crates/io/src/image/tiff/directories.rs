//! Sorts a file's directories into pages, their mask bands, and reduced copies, which are not used.

use std::collections::HashSet;

use tiff::decoder::IfdDecoder;
use tiff::tags::{IfdPointer, Tag};

use super::tags::Decoder;
use crate::image::raw::MAX_STACK_SIDE;
use crate::problem::{Problem, Reading};

/// The bits of `NewSubfileType`.
const REDUCED: u64 = 1;
const MASK: u64 = 4;
/// The value of the older `SubfileType` that means the same as [`REDUCED`].
const OLD_REDUCED: u64 = 2;
/// Cameras add a thumbnail without marking it. It has at most so many pixels on a side, and is so many times
/// smaller than the first page.
const MAX_THUMBNAIL_SIDE: u64 = 256;
const MIN_THUMBNAIL_REDUCTION: u64 = 4;

/// Where the directories of one page lie.
pub struct PageOffsets {
    pub image: u64,
    pub mask: Option<u64>,
}

struct Directory {
    offset: u64,
    /// 0 if it holds no image.
    size: [u64; 2],
    is_reduced: bool,
    is_mask: bool,
    children: Vec<u64>,
    next: Option<u64>,
}

/// At least the first page. `decoder` is at the first directory. Refuses a file that is cut short in any of them.
pub fn page_offsets(decoder: &mut Decoder, file_length: u64) -> Reading<Vec<PageOffsets>> {
    let mut pages: Vec<(PageOffsets, [u64; 2])> = Vec::new();
    let (mut waiting, mut seen) =
        (Vec::from_iter(decoder.ifd_pointer().map(|first| first.0)), HashSet::new());
    while let Some(offset) = waiting.pop() {
        if !seen.insert(offset) {
            continue;
        }
        let directory = match Directory::read(decoder, offset, file_length) {
            Ok(directory) => directory,
            Err(problem) if pages.is_empty() || matches!(problem, Problem::CutShort) => return Err(problem),
            Err(_) => {
                return Err(Problem::damaged(format!(
                    "the directory after page {} cannot be read",
                    pages.len()
                )));
            }
        };
        waiting.extend(directory.next.iter().chain(directory.children.iter().rev()));
        let first_size = pages.first().map(|page| page.1);
        match pages.last_mut() {
            Some(_) if directory.is_reduced || directory.size.contains(&0) => {}
            Some((page, size)) if directory.is_mask => {
                page.mask = page.mask.or((directory.size == *size).then_some(directory.offset));
            }
            Some(_) if first_size.is_some_and(|first| is_thumbnail(directory.size, first)) => {}
            _ => pages.push((PageOffsets { image: directory.offset, mask: None }, directory.size)),
        }
        check_count(pages.len())?;
    }
    Ok(pages.into_iter().map(|page| page.0).collect())
}

pub fn check_count(pages: usize) -> Reading<()> {
    let too_many =
        || Problem::Mistyped(format!("has more pages than the limit of {MAX_STACK_SIDE}; save fewer"));
    if pages > MAX_STACK_SIDE { Err(too_many()) } else { Ok(()) }
}

fn is_thumbnail(size: [u64; 2], first: [u64; 2]) -> bool {
    (0..2).all(|axis| size[axis] <= MAX_THUMBNAIL_SIDE.min(first[axis] / MIN_THUMBNAIL_REDUCTION))
        && first[0].max(first[1]) > MIN_THUMBNAIL_REDUCTION * MAX_THUMBNAIL_SIDE
}

impl Directory {
    fn read(decoder: &mut Decoder, offset: u64, file_length: u64) -> Reading<Self> {
        let entries = decoder.read_directory(IfdPointer(offset))?;
        let tags = &mut decoder.read_directory_tags(&entries);
        for (offsets, lengths) in
            [(Tag::StripOffsets, Tag::StripByteCounts), (Tag::TileOffsets, Tag::TileByteCounts)]
        {
            let mut extents = numbers(tags, offsets)?.into_iter().zip(numbers(tags, lengths)?);
            if extents.any(|(offset, length)| offset.saturating_add(length) > file_length) {
                return Err(Problem::CutShort);
            }
        }
        let mut first = |tag| numbers(tags, tag).map(|values| values.first().copied().unwrap_or(0));
        let kind = first(Tag::NewSubfileType)?;
        Ok(Self {
            offset,
            size: [first(Tag::ImageWidth)?, first(Tag::ImageLength)?],
            is_reduced: kind & REDUCED != 0 || first(Tag::SubfileType)? == OLD_REDUCED,
            is_mask: kind & MASK != 0,
            children: numbers(tags, Tag::SubIfd)?.into_iter().filter(|&child| child != 0).collect(),
            next: entries.next().map(|next| next.0),
        })
    }
}

fn numbers(tags: &mut IfdDecoder, tag: Tag) -> Reading<Vec<u64>> {
    Ok(tags.find_tag_unsigned_vec(tag)?.unwrap_or_default())
}
