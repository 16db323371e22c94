//! The values of a directory's tags.

use std::io::{Read, Seek};

use tiff::tags::{Tag, Type, ValueBuffer};

use crate::problem::Reading;

pub type Decoder<'a> = tiff::decoder::Decoder<&'a mut dyn Bytes>;

/// A file, or a TIFF structure inside one.
pub trait Bytes: Read + Seek {}

impl<T: Read + Seek> Bytes for T {}

/// The first number of a tag's value, or `default` if the tag is absent.
pub fn first_value(decoder: &mut Decoder, tag: Tag, default: u16) -> Reading<u16> {
    Ok(decoder.find_tag_unsigned_vec(tag)?.and_then(|values| values.first().copied()).unwrap_or(default))
}

/// The bytes of a tag's value; none if the tag is absent.
pub fn tag_bytes(decoder: &mut Decoder, tag: Tag) -> Reading<Vec<u8>> {
    let mut buffer = ValueBuffer::empty(Type::BYTE);
    decoder.image_ifd().find_tag_buf(tag, &mut buffer)?;
    Ok(buffer.as_bytes().to_vec())
}
