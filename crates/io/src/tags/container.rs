//! The segments of a JPEG file and the chunks of a PNG file.

use memchr::memchr_iter;

pub const JPEG_START: &[u8] = &[0xFF, 0xD8];
pub const PNG_START: &[u8] = b"\x89PNG\r\n\x1a\n";
/// What the EXIF block of a JPEG starts with.
pub const EXIF_HEADING: &[u8] = b"Exif\0\0";

pub const APP1: u8 = 0xE1;
pub const END_OF_IMAGE: u8 = 0xD9;
const START_OF_SCAN: u8 = 0xDA;

/// A segment or a chunk.
#[derive(Clone, Copy)]
pub struct Part<'a, Kind> {
    /// A segment's marker, or a chunk's type.
    pub kind: Kind,
    /// What follows its marker and length.
    pub body: &'a [u8],
    /// All its bytes. Those of a scan include its compressed pixels.
    pub whole: &'a [u8],
}

/// Where the next marker starts. Stuffed zeros, restart markers and fill bytes are passed over.
fn next_marker(bytes: &[u8]) -> Option<usize> {
    memchr_iter(0xFF, bytes).find(|&at| matches!(bytes.get(at + 1), Some(0xC0..=0xCF | 0xD9..=0xFE)))
}

/// The segments of a JPEG's first image, up to its end marker or its first damage. Another file has none.
pub fn jpeg_segments(file: &[u8]) -> impl Iterator<Item = Part<'_, u8>> {
    let mut rest = file.strip_prefix(JPEG_START).unwrap_or_default();
    std::iter::from_fn(move || {
        let start = &rest[next_marker(rest)?..];
        let kind = start[1];
        if kind == END_OF_IMAGE {
            rest = &[];
            return Some(Part { kind, body: &[], whole: &start[..2] });
        }
        let mut end = 2 + usize::from(u16::from_be_bytes(*start[2..].first_chunk()?));
        let body = start.get(4..end)?;
        if kind == START_OF_SCAN {
            end += next_marker(&start[end..]).unwrap_or(start.len() - end);
        }
        rest = &start[end..];
        Some(Part { kind, body, whole: &start[..end] })
    })
}

/// The segments before a JPEG's pixels.
pub fn jpeg_headers(file: &[u8]) -> impl Iterator<Item = Part<'_, u8>> {
    jpeg_segments(file).take_while(|segment| segment.kind != START_OF_SCAN)
}

/// The chunks of a PNG, up to its last or its first damage. Another file has none.
pub fn png_chunks(file: &[u8]) -> impl Iterator<Item = Part<'_, [u8; 4]>> {
    /// The length, the type and the checksum.
    const FRAME_BYTES: usize = 12;
    let mut rest = file.strip_prefix(PNG_START).unwrap_or_default();
    std::iter::from_fn(move || {
        let length = u32::from_be_bytes(*rest.first_chunk()?) as usize;
        let (whole, after) = rest.split_at_checked(length.checked_add(FRAME_BYTES)?)?;
        let kind = *whole[4..].first_chunk()?;
        rest = if &kind == b"IEND" { &[] } else { after };
        Some(Part { kind, body: &whole[8..][..length], whole })
    })
}
