//! Walks the items of a binary element, whose lists give each a size of its own.

use std::io::{BufReader, Read};

use super::header::{Element, Property};
use crate::cloud::read::Input;
use crate::problem::{Problem, Reading, check_claim};

/// Shows `visit` the bytes of every property of every item from `start` on, and gives the offset after them.
pub fn walk(
    input: &Input,
    start: u64,
    element: &Element,
    big_endian: bool,
    mut visit: impl FnMut(&Property, &[u8]),
) -> Reading<u64> {
    let (mut reader, mut offset, mut bytes) =
        (BufReader::with_capacity(1 << 16, input.from(start)), start, Vec::new());
    let mut next = |length: u64, bytes: &mut Vec<u8>| {
        offset = offset.checked_add(length).filter(|&end| end <= input.length).ok_or(Problem::CutShort)?;
        bytes.resize(length as usize, 0);
        Reading::Ok(reader.read_exact(bytes)?)
    };
    for property in (0..element.count).flat_map(|_| &element.properties) {
        let mut values = 1;
        if let Some(length) = property.length {
            next(length.bytes() as u64, &mut bytes)?;
            values = length.read(&bytes, big_endian) as u64;
        }
        next(values.saturating_mul(property.scalar.bytes() as u64), &mut bytes)?;
        visit(property, &bytes);
    }
    Ok(offset)
}

/// The offset after an element that begins at `start`.
pub fn pass(input: &Input, start: u64, element: &Element, big_endian: bool) -> Reading<u64> {
    if element.has_lists() {
        return walk(input, start, element, big_endian, |_, _| {});
    }
    let end = start.saturating_add(element.count.saturating_mul(element.scalar_bytes() as u64));
    check_claim(end, input.length, 1).map(|()| end)
}
