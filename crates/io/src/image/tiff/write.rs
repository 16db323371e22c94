//! Writes tiled, Deflate-compressed TIFF, with any type and any number of bands and pages.

use std::io::{self, Seek, Write};

use rayon::prelude::*;
use tiepoint_image::tiling::Rect;
use tiepoint_image::{Header, Image, SampleType, Source, with_samples};
use tiff::encoder::{DirectoryEncoder, TiffEncoder, TiffKind, TiffKindBig, TiffKindStandard};
use tiff::tags::{
    CompressionMethod, ExtraSamples, PhotometricInterpretation, PlanarConfiguration, Predictor, SampleFormat,
    Tag,
};
use tiff::{TiffError, TiffResult};

use super::predictor::Coding;
use super::write_mask::{MaskEncoder, MaskSpool};
use super::{geo, metadata};
use crate::image::batches::Batches;
use crate::image::colours::{ALPHA, GREY, RGB, UNDEFINED};

/// The sides that a tile may have, the usual one first. TIFF wants multiples of the last.
const TILE_SIDES: [usize; 5] = [256, 128, 64, 32, 16];
/// Tiles of many bands are made smaller, to keep within this.
const MOST_TILE_BYTES: usize = 1 << 22;
/// Past this many bytes of samples the file is a BigTIFF. No tile grows by more than a few bytes, so this
/// leaves room for the tags below 4 GiB.
const LARGEST_CLASSIC: u64 = 4_000_000_000;

pub fn write(writer: &mut (impl Write + Seek), pages: &[Batches]) -> io::Result<()> {
    let headers: Vec<_> = pages.iter().map(|page| page.source.header()).collect();
    let written = if need_big_tiff(&headers) {
        write_as::<TiffKindBig>(writer, pages)
    } else {
        write_as::<TiffKindStandard>(writer, pages)
    };
    written.map_err(io_error)
}

fn need_big_tiff(pages: &[Header]) -> bool {
    let bytes = |header: &Header| {
        let tile_size = Tiles::of(header).size;
        let padded = [0, 1].map(|axis| header.size[axis].next_multiple_of(tile_size[axis]));
        let mask = Header::new(padded, header.mask_planes(), SampleType::U8).bytes() / 8;
        Header::new(padded, header.bands, header.sample_type).bytes().saturating_add(mask)
    };
    pages.iter().map(bytes).fold(0, u64::saturating_add) > LARGEST_CLASSIC
}

fn io_error(error: TiffError) -> io::Error {
    match error {
        TiffError::IoError(error) => error,
        error => io::Error::other(error),
    }
}

/// The form of the file's tiles, which follows from the header alone.
struct Tiles {
    size: [usize; 2],
    coding: Coding,
}

impl Tiles {
    fn of(header: &Header) -> Self {
        let least = TILE_SIDES[TILE_SIDES.len() - 1];
        let fits = |side: &usize| side * side * header.pixel_bytes() <= MOST_TILE_BYTES;
        let side = TILE_SIDES.into_iter().find(fits).unwrap_or(least);
        let predictor =
            if header.sample_type.is_float() { Predictor::FloatingPoint } else { Predictor::Horizontal };
        let (big_endian, bytes) = (cfg!(target_endian = "big"), header.sample_type.bytes());
        Self {
            size: header.size.map(|length| length.next_multiple_of(least).min(side)),
            coding: Coding { predictor, big_endian, bytes, bands: header.bands },
        }
    }

    /// The compressed tile that holds `part` of `batch`, padded with zeros.
    fn encode(&self, batch: &Image, part: Rect) -> io::Result<Vec<u8>> {
        let samples: &[u8] = with_samples!(batch.samples(), values => bytemuck::cast_slice(values));
        let pixel = self.coding.bands * self.coding.bytes;
        let (length, mut row) = (part.size()[0] * pixel, vec![0; self.size[0] * pixel]);
        let mut stored = vec![0; self.size[1] * row.len()];
        for (y, target) in (part.start[1]..part.end[1]).zip(stored.chunks_exact_mut(row.len())) {
            row[..length].copy_from_slice(&samples[(y * batch.width() + part.start[0]) * pixel..][..length]);
            self.coding.apply(&row, target);
        }
        // Its one fixed code is made for small differences, and makes noise longer.
        let compressed = fdeflate::compress_to_vec(&stored);
        if compressed.len() <= stored.len() {
            return Ok(compressed);
        }
        let mut plain = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::none());
        plain.write_all(&stored)?;
        plain.finish()
    }
}

/// A directory whose compressed tiles are being written.
pub struct TileDirectory<'a, W: Write + Seek, K: TiffKind> {
    directory: DirectoryEncoder<'a, W, K>,
    offsets: Vec<K::OffsetType>,
    lengths: Vec<K::OffsetType>,
    end: u64,
}

impl<'a, W: Write + Seek, K: TiffKind> TileDirectory<'a, W, K> {
    pub fn new(encoder: &'a mut TiffEncoder<W, K>) -> TiffResult<Self> {
        Ok(Self { directory: encoder.image_directory()?, offsets: Vec::new(), lengths: Vec::new(), end: 0 })
    }

    pub fn add(&mut self, tile: &[u8]) -> TiffResult<()> {
        let offset = self.directory.write_data(tile)?;
        self.offsets.push(K::convert_offset(offset)?);
        self.lengths.push(K::convert_offset(tile.len() as u64)?);
        self.end = offset + tile.len() as u64;
        Ok(())
    }

    /// The directory, with the tags that describe the tiles.
    pub fn finish(self, size: [usize; 2], tile_size: [usize; 2]) -> TiffResult<DirectoryEncoder<'a, W, K>> {
        let Self { mut directory, offsets, lengths, end } = self;
        if end % 2 == 1 {
            // The tags' values start on a word boundary.
            directory.write_data(0u8)?;
        }
        directory.write_tag(Tag::ImageWidth, size[0] as u32)?;
        directory.write_tag(Tag::ImageLength, size[1] as u32)?;
        directory.write_tag(Tag::Compression, CompressionMethod::Deflate.to_u16())?;
        directory.write_tag(Tag::TileWidth, tile_size[0] as u32)?;
        directory.write_tag(Tag::TileLength, tile_size[1] as u32)?;
        directory.write_tag(Tag::TileOffsets, K::convert_slice(&offsets))?;
        directory.write_tag(Tag::TileByteCounts, K::convert_slice(&lengths))?;
        Ok(directory)
    }
}

fn write_as<K: TiffKind>(writer: &mut (impl Write + Seek), pages: &[Batches]) -> TiffResult<()> {
    let mut encoder = TiffEncoder::<_, K>::new_generic(writer)?;
    pages.iter().try_for_each(|page| write_page(&mut encoder, page))
}

fn write_page<K: TiffKind>(
    encoder: &mut TiffEncoder<impl Write + Seek, K>,
    page: &Batches,
) -> TiffResult<()> {
    let header = page.source.header();
    let tiles = Tiles::of(&header);
    let (masks, mut spool) = (MaskEncoder::new(tiles.size, header.mask_planes())?, MaskSpool::new());
    let mut written = TileDirectory::new(encoder)?;
    let encode = |batch: Image| {
        let parts: Vec<_> = batch.header().rect().cut(tiles.size).collect();
        let samples: io::Result<Vec<_>> =
            parts.into_par_iter().map(|part| tiles.encode(&batch, part)).collect();
        Ok((samples?, masks.encode(&batch)?))
    };
    page.for_each(tiles.size, encode, |(samples, masks)| {
        masks.iter().try_for_each(|tile| spool.add(tile))?;
        samples.iter().try_for_each(|tile| written.add(tile)).map_err(io_error)
    })?;
    let header = page.settled_header();
    let mut directory = written.finish(header.size, tiles.size)?;
    directory.write_tag(Tag::Predictor, tiles.coding.predictor.to_u16())?;
    describe_bands(&mut directory, &header)?;
    geo::write_tags(&mut directory, &header)?;
    directory.finish()?;
    header.mask.map_or(Ok(()), |_| spool.write(encoder, header.size, tiles.size))
}

fn describe_bands(
    directory: &mut DirectoryEncoder<impl Write + Seek, impl TiffKind>,
    header: &Header,
) -> TiffResult<()> {
    let bands = header.bands;
    let format = match header.sample_type {
        SampleType::F32 | SampleType::F64 => SampleFormat::IEEEFP,
        SampleType::I8 | SampleType::I16 | SampleType::I32 => SampleFormat::Int,
        _ => SampleFormat::Uint,
    };
    let has_colour = |band: usize, colour: &str| header.colour(band).eq_ignore_ascii_case(colour);
    let (photometric, first_colours) = match bands >= 3 && (0..3).all(|band| has_colour(band, RGB[band])) {
        true => (PhotometricInterpretation::RGB, &RGB[..]),
        false => (PhotometricInterpretation::BlackIsZero, &[GREY][..]),
    };
    let extra = |band| {
        if has_colour(band, ALPHA) { ExtraSamples::UnassociatedAlpha } else { ExtraSamples::Unspecified }
    };
    let extras: Vec<u16> = (first_colours.len()..bands).map(|band| extra(band).to_u16()).collect();
    directory.write_tag(Tag::SamplesPerPixel, u16::try_from(bands)?)?;
    directory.write_tag(Tag::BitsPerSample, vec![8 * header.sample_type.bytes() as u16; bands].as_slice())?;
    directory.write_tag(Tag::SampleFormat, vec![format.to_u16(); bands].as_slice())?;
    directory.write_tag(Tag::PlanarConfiguration, PlanarConfiguration::Chunky.to_u16())?;
    directory.write_tag(Tag::PhotometricInterpretation, photometric.to_u16())?;
    if !extras.is_empty() {
        directory.write_tag(Tag::ExtraSamples, extras.as_slice())?;
    }
    let tagged = |band| {
        first_colours.get(band).copied().unwrap_or(if has_colour(band, ALPHA) { ALPHA } else { UNDEFINED })
    };
    metadata::write(directory, header, tagged)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_may_pass_four_gigabytes_is_a_big_tiff() {
        let big = |bands| need_big_tiff(&[Header::new([30_000; 2], bands, SampleType::U16)]);
        assert_eq!([2, 3].map(big), [false, true]);
    }
}
