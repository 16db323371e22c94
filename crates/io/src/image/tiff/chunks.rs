//! Decodes a TIFF image's strips or tiles, and puts their samples in place.

use std::io::Read;

use bytemuck::Pod;
use rayon::prelude::*;
use tiff::decoder::{DecodingResult, Limits};
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;

use super::layout::Layout;
use super::raw::{Decoder, RawFile};
use crate::image::jpeg;
use crate::image::numbers::Decode;
use crate::problem::{Problem, Reading, check_claim};

/// A thread's share is at least this many bytes, to pay for parsing the directory again.
const LEAST_SHARE: usize = 1 << 18;

pub struct Chunks<'a> {
    pub file: &'a RawFile<'a>,
    pub layout: &'a Layout,
    /// Whether JPEG chunks are to be converted from YCbCr to RGB.
    pub ycbcr: bool,
}

impl Decode for Chunks<'_> {
    fn decode<T: Pod + Send + Sync>(self, fill: T) -> Reading<Vec<T>> {
        let &Layout { width, height, bands, chunk_height, .. } = self.layout;
        let mut values = bytemuck::zeroed_vec(width * height * bands);
        if self.layout.extents.contains(&(0, 0)) {
            values.fill(fill);
        }
        let row_length = width * bands * chunk_height;
        let rows_in_share = (height.div_ceil(chunk_height).div_ceil(rayon::current_num_threads()))
            .max(LEAST_SHARE / (row_length * size_of::<T>()));
        let shares = values.par_chunks_mut(rows_in_share * row_length).enumerate().map(|(share, values)| {
            // The layout has been checked against our own limits, which are wider than the crate's.
            let mut decoder = self.file.decoder()?.with_limits(Limits::unlimited());
            let mut rows = (share * rows_in_share..).zip(values.chunks_mut(row_length));
            rows.try_for_each(|(row, target)| self.decode_row(&mut decoder, row, target))
        });
        // The first error in the file's order, so that the message does not depend on timing.
        shares.find_first(Result::is_err).unwrap_or(Ok(()))?;
        Ok(values)
    }
}

impl Chunks<'_> {
    /// Fills `target`, the image rows that one row of chunks covers.
    fn decode_row<T: Pod>(&self, decoder: &mut Decoder, row: usize, target: &mut [T]) -> Reading<()> {
        let &Layout { width, height, bands, planes, chunk_width, chunk_height, .. } = self.layout;
        let (across, down) = (width.div_ceil(chunk_width), height.div_ceil(chunk_height));
        let in_place =
            (chunk_width, planes) == (width, 1) && self.layout.bits >= 8 && self.layout.jpeg_tables.is_none();
        let rows = target.len() / (width * bands);
        for (plane, column) in (0..planes).flat_map(|plane| (0..across).map(move |column| (plane, column))) {
            let index = (plane * down + row) * across + column;
            if self.layout.extents[index] == (0, 0) {
                continue;
            }
            if in_place {
                return Ok(decoder.read_chunk_bytes(index as u32, bytemuck::cast_slice_mut(target))?);
            }
            let (left, right) = (column * chunk_width, width.min((column + 1) * chunk_width));
            let (mut samples, row_bytes) = match &self.layout.jpeg_tables {
                Some(tables) => self.decode_jpeg(decoder, index, tables, [right - left, rows])?,
                None => self.decompress(decoder, index)?,
            };
            let buffer = samples.as_buffer(0);
            for (source, target) in
                buffer.as_bytes().chunks_exact(row_bytes).zip(target.chunks_exact_mut(width * bands))
            {
                self.place(source, &mut target[left * bands + plane..right * bands]);
            }
        }
        Ok(())
    }

    /// A chunk's samples, and how many bytes make a row.
    fn decompress(&self, decoder: &mut Decoder, index: usize) -> Reading<(DecodingResult, usize)> {
        // With an edge tile's padding kept, the crate decompresses it in one call.
        // Row by row, its LZW reader can mistake the last rows for a premature end.
        let row_bytes = self.layout.row_bytes(self.layout.chunk_width);
        let mut samples = DecodingResult::U8(Vec::new());
        decoder.read_chunk_to_buffer(&mut samples, index as u32, row_bytes)?;
        Ok((samples, row_bytes))
    }

    /// As [`decompress`](Self::decompress). The `tiff` crate's own JPEG decoding would let damage through.
    fn decode_jpeg(
        &self,
        decoder: &mut Decoder,
        index: usize,
        tables: &[u8],
        [columns, rows]: [usize; 2],
    ) -> Reading<(DecodingResult, usize)> {
        let layout = self.layout;
        let (offset, length) = layout.extents[index];
        // The shared tables lose their end marker, and the chunk its start marker.
        let mut bytes = tables.strip_suffix(&[0xFF, 0xD9]).unwrap_or(&[0xFF, 0xD8]).to_vec();
        decoder.goto_offset_u64(offset + 2)?;
        decoder.inner().take(length.saturating_sub(2)).read_to_end(&mut bytes)?;
        let stream = jpeg::Stream::open(ZCursor::new(&bytes))?;
        let colours = if self.ycbcr { ColorSpace::RGB } else { stream.colours };
        let row_bytes = stream.width * colours.num_components();
        if layout.bits != 8
            || colours.num_components() != layout.bands / layout.planes
            || !(columns..=layout.chunk_width).contains(&stream.width)
            || stream.height < rows
        {
            return Err(Problem::damaged("a JPEG strip or tile has the wrong shape"));
        }
        check_claim((stream.width * stream.height) as u64, length, jpeg::EXPANSION)?;
        Ok((DecodingResult::U8(stream.decode(colours)?), row_bytes))
    }

    /// Copies one row of a chunk to `target`, which starts at its first sample and ends with its last pixel.
    fn place<T: Pod>(&self, source: &[u8], target: &mut [T]) {
        let &Layout { bits, planes, .. } = self.layout;
        if bits < 8 {
            let target: &mut [u8] = bytemuck::cast_slice_mut(target);
            for (first_bit, sample) in (0..).step_by(bits).zip(target.iter_mut().step_by(planes)) {
                *sample = source[first_bit / 8] << (first_bit % 8) >> (8 - bits);
            }
        } else if planes == 1 {
            let target: &mut [u8] = bytemuck::cast_slice_mut(target);
            target.copy_from_slice(&source[..target.len()]);
        } else {
            for (bytes, sample) in source.chunks_exact(size_of::<T>()).zip(target.iter_mut().step_by(planes))
            {
                *sample = bytemuck::pod_read_unaligned(bytes);
            }
        }
    }
}
