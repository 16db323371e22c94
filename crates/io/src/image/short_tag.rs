//! Finds a 16-bit tag in the first directory of a TIFF structure, which is also what an EXIF block is.

use std::io::{self, Read, Seek, SeekFrom};

const SHORT: u64 = 3;
const LONG: u64 = 4;
const BIG_TIFF: u64 = 43;

/// Looks for `tag` in the structure that starts at the first byte of `reader`.
pub fn find(reader: &mut (impl Read + Seek), tag: u16) -> io::Result<Option<u16>> {
    reader.rewind()?;
    let big_endian = read_number(reader, 2, true)? == u64::from(u16::from_be_bytes(*b"MM"));
    let big_tiff = read_number(reader, 2, big_endian)? == BIG_TIFF;
    let (offset_bytes, count_bytes) = if big_tiff { (8, 8) } else { (4, 2) };
    reader.seek(SeekFrom::Start(offset_bytes as u64))?;
    let directory = read_number(reader, offset_bytes, big_endian)?;
    reader.seek(SeekFrom::Start(directory))?;
    for _ in 0..read_number(reader, count_bytes, big_endian)?.min(1 << 16) {
        let found = read_number(reader, 2, big_endian)? == u64::from(tag);
        let kind = read_number(reader, 2, big_endian)?;
        if found && matches!(kind, SHORT | LONG) {
            // Some writers use a LONG, whose low half comes second in a big-endian file.
            let skip = offset_bytes as i64 + if kind == LONG && big_endian { 2 } else { 0 };
            reader.seek_relative(skip)?;
            return Ok(Some(read_number(reader, 2, big_endian)? as u16));
        }
        reader.seek_relative(2 * offset_bytes as i64)?;
    }
    Ok(None)
}

fn read_number(reader: &mut impl Read, bytes: usize, big_endian: bool) -> io::Result<u64> {
    let mut buffer = [0; 8];
    reader.read_exact(&mut buffer[..bytes])?;
    if big_endian {
        buffer[..bytes].reverse();
    }
    Ok(u64::from_le_bytes(buffer))
}
