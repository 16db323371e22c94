//! Writes uncompressed TIFF in strips, with any type and any number of bands.

use std::io::{self, Seek, Write};

use tiepoint_image::{Image, SampleType, with_samples};
use tiff::encoder::{DirectoryEncoder, TiffEncoder, TiffKind, TiffKindBig, TiffKindStandard};
use tiff::tags::{
    CompressionMethod, ExtraSamples, PhotometricInterpretation, PlanarConfiguration, SampleFormat, Tag,
};
use tiff::{TiffError, TiffResult};

use super::geo;

const STRIP_BYTES: usize = 1 << 16;
/// Past this many bytes of samples the file is a BigTIFF. It leaves room for the tags below 4 GiB.
const LARGEST_CLASSIC: usize = 4_000_000_000;

pub fn write(writer: &mut (impl Write + Seek), image: &Image) -> io::Result<()> {
    let bytes: &[u8] = with_samples!(image.samples(), values => bytemuck::cast_slice(values));
    let written = if bytes.len() > LARGEST_CLASSIC {
        write_as::<TiffKindBig>(writer, image, bytes)
    } else {
        write_as::<TiffKindStandard>(writer, image, bytes)
    };
    written.map_err(|error| match error {
        TiffError::IoError(error) => error,
        error => io::Error::other(error),
    })
}

fn write_as<K: TiffKind>(writer: &mut (impl Write + Seek), image: &Image, bytes: &[u8]) -> TiffResult<()> {
    let mut encoder = TiffEncoder::<_, K>::new_generic(writer)?;
    let mut directory = encoder.image_directory()?;
    let row_bytes = bytes.len() / image.height();
    let rows_per_strip = (STRIP_BYTES / row_bytes).clamp(1, image.height());
    let (mut offsets, mut lengths) = (Vec::new(), Vec::new());
    for strip in bytes.chunks(rows_per_strip * row_bytes) {
        offsets.push(K::convert_offset(directory.write_data(strip)?)?);
        lengths.push(K::convert_offset(strip.len() as u64)?);
    }
    if bytes.len() % 2 == 1 {
        // The tags' values start on a word boundary.
        directory.write_data(0u8)?;
    }
    directory.write_tag(Tag::ImageWidth, image.width() as u32)?;
    directory.write_tag(Tag::ImageLength, image.height() as u32)?;
    directory.write_tag(Tag::Compression, CompressionMethod::None.to_u16())?;
    directory.write_tag(Tag::RowsPerStrip, rows_per_strip as u32)?;
    directory.write_tag(Tag::StripOffsets, K::convert_slice(&offsets))?;
    directory.write_tag(Tag::StripByteCounts, K::convert_slice(&lengths))?;
    describe_bands(&mut directory, image)?;
    geo::write_tags(&mut directory, image)?;
    directory.finish()
}

fn describe_bands(
    directory: &mut DirectoryEncoder<impl Write + Seek, impl TiffKind>,
    image: &Image,
) -> TiffResult<()> {
    let bands = image.bands();
    let format = match image.sample_type() {
        SampleType::F32 | SampleType::F64 => SampleFormat::IEEEFP,
        SampleType::I8 | SampleType::I16 | SampleType::I32 => SampleFormat::Int,
        _ => SampleFormat::Uint,
    };
    let (photometric, colour_bands) = match image.value_bands() {
        3 => (PhotometricInterpretation::RGB, 3),
        _ => (PhotometricInterpretation::BlackIsZero, 1),
    };
    let extra = |band| {
        if band < image.value_bands() { ExtraSamples::Unspecified } else { ExtraSamples::UnassociatedAlpha }
    };
    let extras: Vec<u16> = (colour_bands..bands).map(|band| extra(band).to_u16()).collect();
    directory.write_tag(Tag::SamplesPerPixel, u16::try_from(bands)?)?;
    directory
        .write_tag(Tag::BitsPerSample, vec![8 * image.sample_type().bytes() as u16; bands].as_slice())?;
    directory.write_tag(Tag::SampleFormat, vec![format.to_u16(); bands].as_slice())?;
    directory.write_tag(Tag::PlanarConfiguration, PlanarConfiguration::Chunky.to_u16())?;
    directory.write_tag(Tag::PhotometricInterpretation, photometric.to_u16())?;
    if !extras.is_empty() {
        directory.write_tag(Tag::ExtraSamples, extras.as_slice())?;
    }
    Ok(())
}
