//! The values of a directory's tags.

use std::io::{self, BufReader, Cursor, Read, Seek, SeekFrom};

use tiff::tags::{Tag, Type, ValueBuffer};

use crate::problem::Reading;
use crate::shared_file::{Part, SharedFile};

const BIG_TIFF: u8 = 43;

pub type Decoder = tiff::decoder::Decoder<Bytes>;

/// A file whose header may be replaced, since the decoder takes images only from the chain that starts there.
pub struct Bytes {
    header: Cursor<Vec<u8>>,
    file: BufReader<Part>,
}

impl Read for Bytes {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.header.read(buffer)? {
            0 => self.file.read(buffer),
            count => Ok(count),
        }
    }
}

impl Seek for Bytes {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.file.seek(position)
    }
}

/// A decoder for the directory at `offset` in a file of `length` bytes, or else for the first.
pub fn decoder(file: &SharedFile, length: u64, offset: Option<u64>) -> Reading<Decoder> {
    let mut header = Vec::new();
    if let Some(offset) = offset {
        let mut start = [0; 8];
        file.read_at(0, &mut start)?;
        // The offset has as many bytes as precede it.
        let width = if start[2..4].contains(&BIG_TIFF) { 8 } else { 4 };
        let (big_endian, little_endian) = (offset.to_be_bytes(), offset.to_le_bytes());
        let pointer = if start[0] == b'M' { &big_endian[8 - width..] } else { &little_endian[..width] };
        header = [&start[..width], pointer].concat();
    }
    Ok(Decoder::new(Bytes { header: Cursor::new(header), file: BufReader::new(file.part(0, length)) })?)
}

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

/// A tag's text, up to its first zero byte; empty if the tag is absent.
pub fn tag_text(decoder: &mut Decoder, tag: Tag) -> Reading<String> {
    let bytes = tag_bytes(decoder, tag)?;
    Ok(String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned())
}
