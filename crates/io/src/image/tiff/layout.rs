//! How a TIFF image's samples are stored, and whether the file can hold what it claims.

use tiff::decoder::ChunkType;
use tiff::tags::{CompressionMethod, SampleFormat, Tag};

use super::REWRITE;
use super::raw::{Decoder, tag_bytes};
use crate::image::jpeg;
use crate::image::numbers::Number;
use crate::problem::{DEFLATE_EXPANSION, Problem, Reading, check_claim};

pub struct Layout {
    pub width: usize,
    pub height: usize,
    pub bands: usize,
    /// Of one stored sample.
    pub bits: usize,
    /// One byte if `bits` is less than 8.
    pub number: Number,
    /// 1 if the bands of a pixel are side by side, else `bands`.
    pub planes: usize,
    pub chunk_width: usize,
    pub chunk_height: usize,
    /// Each chunk's offset and length in bytes: plane after plane, row after row. A sparse file leaves some at 0.
    pub extents: Vec<(u64, u64)>,
    /// Present, if perhaps empty, when the chunks are JPEG streams.
    pub jpeg_tables: Option<Vec<u8>>,
}

impl Layout {
    pub fn read(decoder: &mut Decoder, file_length: u64) -> Reading<Self> {
        refuse_variants(decoder)?;
        let compression = CompressionMethod::from_u16_exhaustive(first_value(decoder, Tag::Compression, 1)?);
        let expansion = greatest_expansion(compression)?;
        let (width, height) = decoder.dimensions()?;
        let bands = usize::from(first_value(decoder, Tag::SamplesPerPixel, 1)?);
        let bits = usize::from(first_value(decoder, Tag::BitsPerSample, 1)?);
        let number = number(first_value(decoder, Tag::SampleFormat, 1)?, bits)?;
        number.check_size(width.into(), height.into(), bands as u64)?;
        let (chunk_width, chunk_height) = decoder.chunk_dimensions();
        let chunk_height = if decoder.get_chunk_type() == ChunkType::Strip {
            chunk_height.min(height)
        } else {
            chunk_height
        };
        number.check_size(chunk_width.into(), chunk_height.into(), bands as u64)?;
        let layout = Self {
            width: width as usize,
            height: height as usize,
            bands,
            bits,
            number,
            planes: if first_value(decoder, Tag::PlanarConfiguration, 1)? == 2 { bands } else { 1 },
            chunk_width: chunk_width as usize,
            chunk_height: chunk_height as usize,
            extents: extents(decoder, file_length)?,
            jpeg_tables: (compression == CompressionMethod::ModernJPEG)
                .then(|| tag_bytes(decoder, Tag::JPEGTables))
                .transpose()?,
        };
        layout.check_claims(decoder, expansion)?;
        Ok(layout)
    }

    /// The bytes in a decoded chunk's row of `pixels`.
    pub fn row_bytes(&self, pixels: usize) -> usize {
        (pixels * self.bands / self.planes * self.bits).div_ceil(8)
    }

    fn check_claims(&self, decoder: &Decoder, expansion: u64) -> Reading<()> {
        for (index, &(_, length)) in self.extents.iter().enumerate().filter(|&(_, &extent)| extent != (0, 0))
        {
            let rows = decoder.chunk_data_dimensions(index as u32).1;
            check_claim(self.row_bytes(self.chunk_width) as u64 * u64::from(rows), length, expansion)?;
        }
        Ok(())
    }
}

/// Refuses a file that is cut short in its overviews or later pages. Their other faults do not matter.
pub fn check_later_images(mut decoder: Decoder, file_length: u64) -> Reading<()> {
    while decoder.more_images() {
        match decoder.next_image().map_err(Problem::from).and_then(|()| extents(&mut decoder, file_length)) {
            Ok(_) => {}
            Err(Problem::CutShort) => return Err(Problem::CutShort),
            Err(_) => break,
        }
    }
    Ok(())
}

fn extents(decoder: &mut Decoder, file_length: u64) -> Reading<Vec<(u64, u64)>> {
    let (offsets, lengths) = match decoder.get_chunk_type() {
        ChunkType::Strip => (Tag::StripOffsets, Tag::StripByteCounts),
        ChunkType::Tile => (Tag::TileOffsets, Tag::TileByteCounts),
    };
    let extents = decoder.get_tag_u64_vec(offsets)?.into_iter().zip(decoder.get_tag_u64_vec(lengths)?);
    let inside = |&(offset, length): &(u64, u64)| offset.saturating_add(length) <= file_length;
    extents.map(|extent| Some(extent).filter(inside).ok_or(Problem::CutShort)).collect()
}

fn first_value(decoder: &mut Decoder, tag: Tag, default: u16) -> Reading<u16> {
    Ok(decoder.find_tag_unsigned_vec(tag)?.and_then(|values| values.first().copied()).unwrap_or(default))
}

/// Refuses the kinds of file that would decode, but to the wrong picture.
fn refuse_variants(decoder: &mut Decoder) -> Reading<()> {
    const DNG_VERSION: Tag = Tag::Unknown(50706);
    let present = |decoder: &mut Decoder, tag| decoder.image_ifd().find_entry(tag).is_some();
    let thumbnail = first_value(decoder, Tag::NewSubfileType, 0)? & 1 == 1;
    if present(decoder, DNG_VERSION) || (thumbnail && present(decoder, Tag::SubIfd)) {
        return Err(Problem::unsupported("a camera's raw file", "develop it to TIFF or JPEG"));
    }
    if first_value(decoder, Tag::FillOrder, 1)? == 2 {
        return Err(Problem::unsupported("TIFF with reversed bits (FillOrder 2)", REWRITE));
    }
    Ok(())
}

fn number(format: u16, bits: usize) -> Reading<Number> {
    match (SampleFormat::from_u16_exhaustive(format), bits) {
        (SampleFormat::Uint, 1 | 2 | 4 | 8 | 16 | 32 | 64) => Ok(Number::Unsigned(bits.div_ceil(8))),
        (SampleFormat::Int, 8 | 16 | 32 | 64) => Ok(Number::Signed(bits / 8)),
        (SampleFormat::IEEEFP, 16 | 32 | 64) => Ok(Number::Float(bits / 8)),
        (SampleFormat::Uint | SampleFormat::Int | SampleFormat::IEEEFP, _) => Err(Problem::unsupported(
            format!("TIFF with {bits} bits per sample"),
            "rewrite it with 8, 16 or 32, as with gdal_translate -co NBITS=16",
        )),
        _ => Err(Problem::unsupported("TIFF with complex or untyped samples", "save real numbers")),
    }
}

/// The most decoded bytes in one stored byte. Refuses, by name, a compression that cannot be decoded.
fn greatest_expansion(compression: CompressionMethod) -> Reading<u64> {
    let name = match compression {
        CompressionMethod::None => return Ok(1),
        CompressionMethod::PackBits => return Ok(64),
        CompressionMethod::Deflate | CompressionMethod::OldDeflate => return Ok(DEFLATE_EXPANSION),
        CompressionMethod::LZW => return Ok(4096),
        CompressionMethod::ModernJPEG => return Ok(4 * jpeg::EXPANSION),
        // One bit can repeat a row of 2¹⁶ pixels.
        CompressionMethod::Fax4 => return Ok(1 << 16),
        CompressionMethod::Huffman | CompressionMethod::Fax3 => "CCITT Group 3",
        CompressionMethod::JPEG => "old-style JPEG",
        CompressionMethod::ZSTD => "Zstandard (ZSTD)",
        CompressionMethod::WebP => "WebP",
        other => match other.to_u16() {
            33003 | 33005 | 34712 => "JPEG 2000",
            34887 => "LERC",
            34925 => "LZMA",
            50002 | 52546 => "JPEG XL",
            code => &format!("type {code}"),
        },
    };
    Err(Problem::unsupported(format!("TIFF with {name} compression"), REWRITE))
}
