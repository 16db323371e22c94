//! Writes tiled, Deflate-compressed TIFF, with any type and any number of bands.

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

use super::geo;
use super::predictor::Coding;
use crate::image::batches::Batches;

/// The sides that a tile may have, the usual one first. TIFF wants multiples of the last.
const TILE_SIDES: [usize; 5] = [256, 128, 64, 32, 16];
/// Tiles of many bands are made smaller, to keep within this.
const MOST_TILE_BYTES: usize = 1 << 22;
/// Past this many bytes of samples the file is a BigTIFF. No tile grows by more than a few bytes, so this
/// leaves room for the tags below 4 GiB.
const LARGEST_CLASSIC: u64 = 4_000_000_000;

pub fn write(writer: &mut (impl Write + Seek), batches: &Batches) -> io::Result<()> {
    let header = batches.source.header();
    let tiles = Tiles::of(&header);
    let written = if tiles.need_big_tiff(&header) {
        write_as::<TiffKindBig>(writer, batches, &tiles)
    } else {
        write_as::<TiffKindStandard>(writer, batches, &tiles)
    };
    written.map_err(io_error)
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

    fn need_big_tiff(&self, header: &Header) -> bool {
        let padded = [0, 1].map(|axis| header.size[axis].next_multiple_of(self.size[axis]));
        Header::new(padded, header.bands, header.sample_type).bytes() > LARGEST_CLASSIC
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

fn write_as<K: TiffKind>(
    writer: &mut (impl Write + Seek),
    batches: &Batches,
    tiles: &Tiles,
) -> TiffResult<()> {
    let header = batches.source.header();
    let mut encoder = TiffEncoder::<_, K>::new_generic(writer)?;
    let mut directory = encoder.image_directory()?;
    let (mut offsets, mut lengths, mut end) = (Vec::new(), Vec::new(), 0);
    let mut put = |tile: &Vec<u8>| {
        let offset = directory.write_data(tile.as_slice())?;
        offsets.push(K::convert_offset(offset)?);
        lengths.push(K::convert_offset(tile.len() as u64)?);
        end = offset + tile.len() as u64;
        Ok(())
    };
    let encode = |batch: Image| -> io::Result<Vec<_>> {
        let parts: Vec<_> = batch.header().rect().cut(tiles.size).collect();
        parts.into_par_iter().map(|part| tiles.encode(&batch, part)).collect()
    };
    batches
        .for_each(tiles.size, encode, |encoded| encoded.iter().try_for_each(&mut put).map_err(io_error))?;
    if end % 2 == 1 {
        // The tags' values start on a word boundary.
        directory.write_data(0u8)?;
    }
    directory.write_tag(Tag::ImageWidth, header.size[0] as u32)?;
    directory.write_tag(Tag::ImageLength, header.size[1] as u32)?;
    directory.write_tag(Tag::Compression, CompressionMethod::Deflate.to_u16())?;
    directory.write_tag(Tag::Predictor, tiles.coding.predictor.to_u16())?;
    directory.write_tag(Tag::TileWidth, tiles.size[0] as u32)?;
    directory.write_tag(Tag::TileLength, tiles.size[1] as u32)?;
    directory.write_tag(Tag::TileOffsets, K::convert_slice(&offsets))?;
    directory.write_tag(Tag::TileByteCounts, K::convert_slice(&lengths))?;
    describe_bands(&mut directory, &header)?;
    geo::write_tags(&mut directory, &header)?;
    super::labels::write(&mut directory, &header.labels)?;
    directory.finish()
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
    let (photometric, colour_bands) = match header.value_bands() {
        3 => (PhotometricInterpretation::RGB, 3),
        _ => (PhotometricInterpretation::BlackIsZero, 1),
    };
    let extra = |band| {
        if band < header.value_bands() { ExtraSamples::Unspecified } else { ExtraSamples::UnassociatedAlpha }
    };
    let extras: Vec<u16> = (colour_bands..bands).map(|band| extra(band).to_u16()).collect();
    directory.write_tag(Tag::SamplesPerPixel, u16::try_from(bands)?)?;
    directory.write_tag(Tag::BitsPerSample, vec![8 * header.sample_type.bytes() as u16; bands].as_slice())?;
    directory.write_tag(Tag::SampleFormat, vec![format.to_u16(); bands].as_slice())?;
    directory.write_tag(Tag::PlanarConfiguration, PlanarConfiguration::Chunky.to_u16())?;
    directory.write_tag(Tag::PhotometricInterpretation, photometric.to_u16())?;
    if !extras.is_empty() {
        directory.write_tag(Tag::ExtraSamples, extras.as_slice())?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_may_pass_four_gigabytes_is_a_big_tiff() {
        let big = |bands| {
            let header = Header::new([30_000; 2], bands, SampleType::U16);
            Tiles::of(&header).need_big_tiff(&header)
        };
        assert_eq!([2, 3].map(big), [false, true]);
    }
}
