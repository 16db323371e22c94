//! How a TIFF image's samples are stored, and whether the file can hold what it claims.

use tiepoint_image::Header;
use tiepoint_image::tiling::Rect;
use tiff::decoder::ChunkType;
use tiff::tags::{ByteOrder, Predictor, SampleFormat, Tag};

use super::REWRITE;
use super::codec::Codec;
use super::predictor::Coding;
use super::tags::{Decoder, first_value};
use crate::image::numbers::Number;
use crate::problem::{Problem, Reading, check_claim};

#[derive(Clone)]
pub struct Layout {
    pub width: usize,
    pub height: usize,
    pub bands: usize,
    /// Of one stored sample.
    pub bits: usize,
    /// Of whole bytes, even if `bits` is not.
    pub number: Number,
    /// 1 if the bands of a pixel are side by side, else `bands`.
    pub planes: usize,
    /// Whether the chunks are tiles, not strips.
    pub tiled: bool,
    pub chunk_width: usize,
    pub chunk_height: usize,
    /// Each chunk's offset and length in bytes: plane after plane, row after row. A sparse file leaves some at 0.
    pub extents: Vec<(u64, u64)>,
    pub codec: Codec,
    pub predictor: Predictor,
    pub big_endian: bool,
}

impl Layout {
    pub fn read(decoder: &mut Decoder, file_length: u64) -> Reading<Self> {
        refuse_variants(decoder)?;
        let codec = Codec::read(decoder)?;
        let (width, height) = decoder.dimensions()?;
        let bands = usize::from(first_value(decoder, Tag::SamplesPerPixel, 1)?);
        let bits = usize::from(first_value(decoder, Tag::BitsPerSample, 1)?);
        let number = number(first_value(decoder, Tag::SampleFormat, 1)?, bits)?;
        Header::new([width as usize, height as usize], bands, number.widest()).check_size()?;
        let tiled = decoder.get_chunk_type() == ChunkType::Tile;
        let (chunk_width, chunk_height) = decoder.chunk_dimensions();
        let chunk_height = if tiled { chunk_height } else { chunk_height.min(height) };
        Header::new([chunk_width as usize, chunk_height as usize], bands, number.widest()).check_size()?;
        let layout = Self {
            width: width as usize,
            height: height as usize,
            bands,
            bits,
            number,
            planes: if first_value(decoder, Tag::PlanarConfiguration, 1)? == 2 { bands } else { 1 },
            tiled,
            chunk_width: chunk_width as usize,
            chunk_height: chunk_height as usize,
            extents: extents(decoder, file_length)?,
            predictor: if codec.is_gradual() { predictor(decoder, number, bits)? } else { Predictor::None },
            codec,
            big_endian: decoder.byte_order() == ByteOrder::BigEndian,
        };
        layout.check_claims()?;
        Ok(layout)
    }

    /// Samples in a chunk's pixel.
    pub fn chunk_bands(&self) -> usize {
        self.bands / self.planes
    }

    /// Whether samples share bytes.
    pub fn is_packed(&self) -> bool {
        !self.bits.is_multiple_of(8)
    }

    /// The bytes in a chunk's row, as decompressed.
    pub fn stored_row_bytes(&self) -> usize {
        (self.chunk_width * self.chunk_bands() * self.bits).div_ceil(8)
    }

    /// The bytes in a chunk's row, as unpacked.
    pub fn row_bytes(&self) -> usize {
        self.chunk_width * self.chunk_bands() * self.number.bytes()
    }

    pub fn coding(&self) -> Coding {
        let Self { predictor, big_endian, .. } = *self;
        Coding { predictor, big_endian, bytes: self.number.bytes(), bands: self.chunk_bands() }
    }

    /// The pixels of the image that chunk `index` holds.
    pub fn chunk(&self, index: usize) -> Rect {
        let [across, down] = self.counts();
        let [x, y] = [index % across * self.chunk_width, index / across % down * self.chunk_height];
        Rect {
            start: [x, y],
            end: [(x + self.chunk_width).min(self.width), (y + self.chunk_height).min(self.height)],
        }
    }

    /// The index of the chunk that holds a pixel of `plane`.
    pub fn chunk_at(&self, plane: usize, [x, y]: [usize; 2]) -> usize {
        let [across, down] = self.counts();
        (plane * down + y / self.chunk_height) * across + x / self.chunk_width
    }

    fn counts(&self) -> [usize; 2] {
        [self.width.div_ceil(self.chunk_width), self.height.div_ceil(self.chunk_height)]
    }

    fn check_claims(&self) -> Reading<()> {
        if self.extents.len() < self.counts().iter().product::<usize>() * self.planes {
            return Err(Problem::damaged("it lists too few strips or tiles"));
        }
        for (index, &(_, length)) in self.extents.iter().enumerate().filter(|&(_, &extent)| extent != (0, 0))
        {
            let bytes = self.stored_row_bytes() * self.chunk(index).size()[1];
            check_claim(bytes as u64, length, self.codec.greatest_expansion())?;
        }
        Ok(())
    }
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

/// Refuses the kinds of file that would decode, but to the wrong picture.
fn refuse_variants(decoder: &mut Decoder) -> Reading<()> {
    const DNG_VERSION: Tag = Tag::Unknown(50706);
    const IMAGE_DEPTH: Tag = Tag::Unknown(32997);
    let present = |decoder: &mut Decoder, tag| decoder.image_ifd().find_entry(tag).is_some();
    let thumbnail = first_value(decoder, Tag::NewSubfileType, 0)? & 1 == 1;
    if present(decoder, DNG_VERSION) || (thumbnail && present(decoder, Tag::SubIfd)) {
        return Err(Problem::unsupported("a camera's raw file", "develop it to TIFF or JPEG"));
    }
    if first_value(decoder, IMAGE_DEPTH, 1)? > 1 {
        return Err(Problem::unsupported(
            "a TIFF volume in one directory (ImageDepth)",
            "save it with pages",
        ));
    }
    if first_value(decoder, Tag::FillOrder, 1)? == 2 {
        return Err(Problem::unsupported("TIFF with reversed bits (FillOrder 2)", REWRITE));
    }
    Ok(())
}

fn number(format: u16, bits: usize) -> Reading<Number> {
    match (SampleFormat::from_u16_exhaustive(format), bits) {
        (SampleFormat::Uint, 1 | 2 | 4 | 8..=16 | 32 | 64) => Ok(Number::Unsigned(bits.div_ceil(8))),
        (SampleFormat::Int, 8 | 16 | 32 | 64) => Ok(Number::Signed(bits / 8)),
        (SampleFormat::IEEEFP, 16 | 32 | 64) => Ok(Number::Float(bits / 8)),
        (SampleFormat::Uint | SampleFormat::Int | SampleFormat::IEEEFP, _) => Err(Problem::unsupported(
            format!("TIFF with {bits} bits per sample"),
            "rewrite it with 8, 16 or 32, as with gdal_translate -co NBITS=16",
        )),
        _ => Err(Problem::unsupported("TIFF with complex or untyped samples", "save real numbers")),
    }
}

fn predictor(decoder: &mut Decoder, number: Number, bits: usize) -> Reading<Predictor> {
    match (Predictor::from_u16(first_value(decoder, Tag::Predictor, 1)?), number) {
        (Some(Predictor::None), _) => Ok(Predictor::None),
        (Some(Predictor::Horizontal), _) if bits.is_multiple_of(8) => Ok(Predictor::Horizontal),
        (Some(Predictor::FloatingPoint), Number::Float(_)) => Ok(Predictor::FloatingPoint),
        _ => Err(Problem::unsupported("TIFF with a predictor that does not suit its samples", REWRITE)),
    }
}
