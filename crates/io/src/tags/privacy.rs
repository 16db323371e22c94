//! Removes from a JPEG or PNG file whatever may say where it was taken. The compressed pixels are copied as they are.

use std::io::Cursor;

use exif::experimental::Writer;
use exif::{Context, Field, In, Reader, Value};
use memchr::memmem;

use super::container::{
    APP1, END_OF_IMAGE, EXIF_HEADING, JPEG_START, PNG_START, Part, jpeg_segments, png_chunks,
};
use super::xmp::{PNG_KEYWORD, png_packet};

/// Words by which XMP, comments and makers' own records name a position, in lower case.
const POSITION_WORDS: [&str; 6] = ["gps", "latitude", "longitude", "location", "altitude", "drone-dji"];
/// An EXIF field of more raw bytes than this is a maker's note or another record that we cannot look into.
const LONGEST_PLAIN_BYTES: usize = 8;

/// `file` without its position; `None` if it shows no sign of one, or is neither a JPEG nor a PNG.
pub fn without_position(file: &[u8]) -> Option<Vec<u8>> {
    match file {
        _ if file.starts_with(JPEG_START) => clean_jpeg(file),
        _ if file.starts_with(PNG_START) => clean_png(file),
        _ => None,
    }
}

fn mentions_position(bytes: &[u8]) -> bool {
    let lower = bytes.to_ascii_lowercase();
    POSITION_WORDS.iter().any(|word| memmem::find(&lower, word.as_bytes()).is_some())
}

/// A block that cannot be read whole may hide a position too.
fn exif_may_have_position(block: &[u8]) -> bool {
    let exif = Reader::new().read_raw(block.strip_prefix(EXIF_HEADING).unwrap_or(block).to_vec());
    mentions_position(block)
        || exif.map_or(true, |exif| exif.fields().any(|field| field.tag.context() == Context::Gps))
}

/// Whether anything but padding follows the `last` part of `file`, such as a second image or a video with its own tags.
fn has_trailer(file: &[u8], last: &[u8]) -> bool {
    let end = last.as_ptr_range().end.addr() - file.as_ptr().addr();
    file[end..].iter().any(|&byte| byte != 0 && byte != 0xFF)
}

/// Whether a segment holds tags, rather than the pixels or what is needed to show their colours.
fn is_metadata(segment: &Part<u8>) -> bool {
    match segment.kind {
        0xE0 => !segment.body.starts_with(b"JFIF\0"),
        0xE2 => !segment.body.starts_with(b"ICC_PROFILE\0"),
        0xEE => !segment.body.starts_with(b"Adobe"),
        kind => matches!(kind, 0xE1..=0xEF | 0xFE),
    }
}

fn exif_block<'a>(segment: &Part<'a, u8>) -> Option<&'a [u8]> {
    segment.body.strip_prefix(EXIF_HEADING).filter(|_| segment.kind == APP1)
}

/// A JPEG with any sign of a position keeps only its harmless EXIF fields, since makers repeat it in their own records.
fn clean_jpeg(file: &[u8]) -> Option<Vec<u8>> {
    let segments: Vec<_> = jpeg_segments(file).collect();
    let may_have_position = |segment: &Part<u8>| match exif_block(segment) {
        Some(block) => exif_may_have_position(block),
        None if segment.kind == END_OF_IMAGE => has_trailer(file, segment.whole),
        None => is_metadata(segment) && mentions_position(segment.body),
    };
    if !segments.iter().any(may_have_position) {
        return None;
    }
    let mut clean = JPEG_START.to_vec();
    for segment in &segments {
        if !is_metadata(segment) {
            clean.extend_from_slice(segment.whole);
        } else if let Some(block) = exif_block(segment).and_then(harmless_fields)
            && let Ok(length) = u16::try_from(2 + EXIF_HEADING.len() + block.len())
        {
            clean.extend([&[0xFF, APP1][..], &length.to_be_bytes(), EXIF_HEADING, &block].concat());
        }
    }
    Some(clean)
}

/// An EXIF block without the GPS fields, the thumbnail and the maker's note.
fn harmless_fields(block: &[u8]) -> Option<Vec<u8>> {
    let is_harmless = |field: &&Field| {
        let is_plain = match &field.value {
            Value::Byte(bytes) | Value::Undefined(bytes, _) => bytes.len() <= LONGEST_PLAIN_BYTES,
            Value::Ascii(lines) => !mentions_position(&lines.concat()),
            Value::Unknown(..) => false,
            _ => true,
        };
        // Only the standard's own tags have a description.
        is_plain
            && field.ifd_num == In::PRIMARY
            && field.tag.context() != Context::Gps
            && field.tag.description().is_some()
    };
    let exif = Reader::new().read_raw(block.to_vec()).ok()?;
    let (mut writer, mut written) = (Writer::new(), Cursor::new(Vec::new()));
    exif.fields().filter(is_harmless).for_each(|field| writer.push_field(field));
    writer.write(&mut written, exif.little_endian()).ok()?;
    Some(written.into_inner())
}

fn clean_png(file: &[u8]) -> Option<Vec<u8>> {
    let may_have_position = |chunk: &Part<[u8; 4]>| match &chunk.kind {
        b"eXIf" | b"exIf" => exif_may_have_position(chunk.body),
        b"iTXt" if chunk.body.starts_with(PNG_KEYWORD) => {
            png_packet(chunk.body).is_none_or(|packet| mentions_position(&packet))
        }
        // ImageMagick and GIMP store EXIF and XMP as hexadecimal text under such a keyword.
        b"tEXt" | b"zTXt" | b"iTXt" => {
            chunk.body.starts_with(b"Raw profile type")
                || chunk.body.starts_with(PNG_KEYWORD)
                || mentions_position(chunk.body)
        }
        // Content credentials may repeat the EXIF fields.
        b"caBX" => mentions_position(chunk.body),
        _ => false,
    };
    let (dropped, kept): (Vec<_>, Vec<_>) = png_chunks(file).partition(may_have_position);
    let is_followed = kept.last().is_some_and(|last| &last.kind == b"IEND" && has_trailer(file, last.whole));
    let parts = std::iter::once(PNG_START).chain(kept.iter().map(|chunk| chunk.whole));
    (is_followed || !dropped.is_empty()).then(|| parts.collect::<Vec<_>>().concat())
}
