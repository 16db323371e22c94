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

/// Appends to a classic TIFF a copy of its first directory that starts with a photometric interpretation, and returns
/// its offset. The decoder needs that tag, which the TIFF in a GeoJP2 box often lacks; one of its own takes precedence.
pub fn add_photometric(file: &mut Vec<u8>) -> Option<u64> {
    const ENTRY_BYTES: usize = 12;
    let big_endian = file.starts_with(b"MM\0*");
    (big_endian || file.starts_with(b"II*\0")).then_some(())?;
    let number = |at: usize, bytes: usize| {
        let digits = file.get(at..at.checked_add(bytes)?)?.iter().enumerate();
        let place = |index| if big_endian { bytes - 1 - index } else { index };
        Some(digits.map(|(index, &digit)| usize::from(digit) << (8 * place(index))).sum::<usize>())
    };
    let start = number(4, 4)?;
    let count = number(start, 2)?;
    let entries = file.get(start + 2..start + 2 + count * ENTRY_BYTES)?.to_vec();
    let one = if big_endian { [0, 1] } else { [1, 0] };
    let tag = Tag::PhotometricInterpretation.to_u16();
    // The number of entries; and the tag, its type, a count of 1 in two halves, and the value BlackIsZero.
    let words = [u16::try_from(count + 1).ok()?, tag, Type::SHORT.to_u16(), one[0], one[1], 1, 0];
    let offset = file.len() as u64;
    file.extend(words.into_iter().flat_map(if big_endian { u16::to_be_bytes } else { u16::to_le_bytes }));
    file.extend(entries.into_iter().chain([0; 4]));
    Some(offset)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_directory_without_a_photometric_interpretation_is_read() {
        let entry = |(tag, value): (u16, u16)| [tag, Type::SHORT.to_u16(), 1, 0, value, 0];
        let entries = [(256, 1), (257, 1), (258, 8), (273, 0), (279, 0)].map(entry).concat();
        let words = [&[u16::from_le_bytes(*b"II"), 42, 8, 0, 5][..], &entries, &[0, 0]].concat();
        let mut file: Vec<u8> = words.into_iter().flat_map(u16::to_le_bytes).collect();
        let open =
            |file: &[u8], offset| decoder(&SharedFile::InMemory(file.into()), file.len() as u64, offset);
        assert!(open(&file, None).is_err());
        let offset = add_photometric(&mut file);
        assert_eq!(first_value(&mut open(&file, offset).unwrap(), Tag::BitsPerSample, 0).unwrap(), 8);
    }
}
