//! Walks the items of a binary element, whose lists give each a size of its own.

use super::header::{Element, Property};
use crate::cloud::read::Input;
use crate::problem::{Problem, Reading, check_claim};

/// What is read at a time, unless one item is longer.
const BLOCK_BYTES: u64 = 1 << 22;
/// What one thread decodes at a time.
const PIECE_BYTES: usize = 1 << 17;

/// Some whole items.
pub struct Piece<'a> {
    /// The number of the first.
    pub first: u64,
    pub count: u64,
    pub bytes: &'a [u8],
}

/// Shows `visit` the bytes of each property of the first item of `bytes`. Gives the rest, if that item is whole.
#[inline(always)]
pub fn split_item<'a>(
    mut bytes: &'a [u8],
    element: &Element,
    big_endian: bool,
    mut visit: impl FnMut(&Property, &[u8]),
) -> Option<&'a [u8]> {
    for property in &element.properties {
        let values = match property.length {
            Some(length) => length.read(bytes.split_off(..length.bytes())?, big_endian) as usize,
            None => 1,
        };
        visit(property, bytes.split_off(..values.saturating_mul(property.scalar.bytes()))?);
    }
    Some(bytes)
}

/// Shows `visit` all items from `start` on, a few pieces at a time, and gives the offset after them.
pub fn blocks(
    input: &Input,
    start: u64,
    element: &Element,
    big_endian: bool,
    mut visit: impl FnMut(&[Piece]) -> Reading<()>,
) -> Reading<u64> {
    let (mut offset, mut done, mut wanted, mut block) = (start, 0, BLOCK_BYTES, Vec::new());
    while done < element.count && !element.properties.is_empty() {
        let left = input.length.saturating_sub(offset);
        block.resize(wanted.min(left) as usize, 0);
        input.file.read_at(offset, &mut block)?;
        let (mut rest, mut pieces) = (&block[..], Vec::new());
        while let Some(piece) = first_piece(rest, done, element, big_endian) {
            (rest, done) = (&rest[piece.bytes.len()..], done + piece.count);
            pieces.push(piece);
        }
        match pieces[..] {
            [] if wanted >= left => return Err(Problem::CutShort),
            [] => wanted *= 2,
            _ => visit(&pieces)?,
        }
        offset += (block.len() - rest.len()) as u64;
    }
    Ok(offset)
}

fn first_piece<'a>(bytes: &'a [u8], first: u64, element: &Element, big_endian: bool) -> Option<Piece<'a>> {
    let (most, mut count, mut length) = (element.count - first, 0, 0);
    if element.has_lists() {
        while count < most
            && length < PIECE_BYTES
            && let Some(rest) = split_item(&bytes[length..], element, big_endian, |_, _| {})
        {
            (count, length) = (count + 1, bytes.len() - rest.len());
        }
    } else {
        let size = element.scalar_bytes();
        count = most.min((bytes.len() / size).min(PIECE_BYTES.div_ceil(size)) as u64);
        length = count as usize * size;
    }
    (count > 0).then(|| Piece { first, count, bytes: &bytes[..length] })
}

/// Shows `visit` the bytes of every property of every item from `start` on, and gives the offset after them.
pub fn walk(
    input: &Input,
    start: u64,
    element: &Element,
    big_endian: bool,
    mut visit: impl FnMut(&Property, &[u8]),
) -> Reading<u64> {
    blocks(input, start, element, big_endian, |pieces| {
        for piece in pieces {
            (0..piece.count)
                .try_fold(piece.bytes, |rest, _| split_item(rest, element, big_endian, &mut visit));
        }
        Ok(())
    })
}

/// The offset after an element that begins at `start`.
pub fn pass(input: &Input, start: u64, element: &Element, big_endian: bool) -> Reading<u64> {
    if element.has_lists() {
        return blocks(input, start, element, big_endian, |_| Ok(()));
    }
    let end = start.saturating_add(element.count.saturating_mul(element.scalar_bytes() as u64));
    check_claim(end, input.length, 1).map(|()| end)
}
