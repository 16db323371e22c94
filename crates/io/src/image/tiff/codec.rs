//! The compressions of TIFF, each as a stream of a chunk's rows.

use std::io::{self, BufRead, BufReader, Cursor, ErrorKind, Read};

use fax::decoder::{DecodeStatus, Group4Decoder};
use tiff::tags::{CompressionMethod, PhotometricInterpretation, Tag};
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;

use super::REWRITE;
use super::layout::Layout;
use super::tags::{Decoder, first_value, tag_bytes};
use crate::image::jpeg;
use crate::problem::{DEFLATE_EXPANSION, Problem, Reading, check_claim};
use crate::shared_file::Part;

const BUFFER_BYTES: u64 = 1 << 16;

/// A chunk's decompressed rows, which may still be packed or predicted.
pub type Rows = Box<dyn Read + Send>;

#[derive(Clone, PartialEq)]
pub enum Codec {
    None,
    PackBits,
    Deflate,
    Lzw,
    Zstandard,
    Group4,
    Jpeg {
        /// What all chunks share; perhaps nothing.
        tables: Vec<u8>,
        /// Whether the chunks are to be converted from YCbCr to RGB.
        ycbcr: bool,
    },
}

impl Codec {
    /// Refuses, by name, a compression that cannot be decoded.
    pub fn read(decoder: &mut Decoder) -> Reading<Self> {
        let name = match CompressionMethod::from_u16_exhaustive(first_value(decoder, Tag::Compression, 1)?) {
            CompressionMethod::None => return Ok(Self::None),
            CompressionMethod::PackBits => return Ok(Self::PackBits),
            CompressionMethod::Deflate | CompressionMethod::OldDeflate => return Ok(Self::Deflate),
            CompressionMethod::LZW => return Ok(Self::Lzw),
            CompressionMethod::ZSTD => return Ok(Self::Zstandard),
            CompressionMethod::Fax4 => return Ok(Self::Group4),
            CompressionMethod::ModernJPEG if first_value(decoder, Tag::BitsPerSample, 1)? == 8 => {
                let photometric = first_value(decoder, Tag::PhotometricInterpretation, 1)?;
                let ycbcr = photometric == PhotometricInterpretation::YCbCr.to_u16();
                return Ok(Self::Jpeg { tables: tag_bytes(decoder, Tag::JPEGTables)?, ycbcr });
            }
            CompressionMethod::ModernJPEG => "12-bit JPEG",
            CompressionMethod::Huffman | CompressionMethod::Fax3 => "CCITT Group 3",
            CompressionMethod::JPEG => "old-style JPEG",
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

    /// The most decoded bytes in one stored byte.
    pub fn greatest_expansion(&self) -> u64 {
        match self {
            Self::None => 1,
            Self::PackBits => 64,
            Self::Deflate => DEFLATE_EXPANSION,
            Self::Lzw => 4096,
            // Four bytes can repeat one 2¹⁷ times.
            Self::Zstandard => 1 << 15,
            // One bit can repeat a row of 2¹⁶ pixels.
            Self::Group4 => 1 << 16,
            Self::Jpeg { .. } => 4 * jpeg::EXPANSION,
        }
    }

    /// Whether the first rows of a chunk can be had without holding all of it.
    pub fn is_gradual(&self) -> bool {
        !matches!(self, Self::Group4 | Self::Jpeg { .. })
    }

    /// Starts on chunk `index`, which is stored as `bytes`.
    pub fn open(&self, bytes: Part, layout: &Layout, index: usize) -> Reading<Rows> {
        let bytes = BufReader::with_capacity(layout.extents[index].1.clamp(1, BUFFER_BYTES) as usize, bytes);
        let size = layout.chunk(index).size();
        Ok(match self {
            Self::None => Box::new(bytes),
            Self::PackBits => Box::new(PackBits { bytes, left: 0, repeated: None }),
            Self::Deflate => Box::new(flate2::bufread::ZlibDecoder::new(bytes)),
            Self::Lzw => {
                let settings = weezl::decode::Configuration::with_tiff_size_switch(weezl::BitOrder::Msb, 8);
                // Some writers leave out the end code, so nothing past the last row may be decoded.
                Box::new(Lzw { bytes, decoder: settings.with_yield_on_full_buffer(true).build() })
            }
            Self::Zstandard => {
                Box::new(ruzstd::decoding::StreamingDecoder::new(bytes).map_err(Problem::damaged)?)
            }
            Self::Group4 => Box::new(Cursor::new(decode_group4(bytes, layout, size[1])?)),
            Self::Jpeg { tables, ycbcr } => {
                Box::new(Cursor::new(decode_jpeg(bytes, tables, *ycbcr, layout, size)?))
            }
        })
    }

    /// Reads on, past at most `padding` bytes, to the checksum: without it, damage can pass for pixels.
    pub fn finish(&self, rows: Rows, padding: usize) -> Reading<()> {
        if *self != Self::Deflate {
            return Ok(());
        }
        match io::copy(&mut rows.take(padding as u64 + 1), &mut io::sink()) {
            // Some writers stop before the checksum.
            Err(error) if error.kind() != ErrorKind::UnexpectedEof => Err(error.into()),
            _ => Ok(()),
        }
    }
}

struct Lzw {
    bytes: BufReader<Part>,
    decoder: weezl::decode::Decoder,
}

impl Read for Lzw {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let done = self.decoder.decode_bytes(self.bytes.fill_buf()?, buffer);
            self.bytes.consume(done.consumed_in);
            let going = matches!(done.status.map_err(io::Error::other)?, weezl::LzwStatus::Ok);
            if done.consumed_out > 0 || !going || buffer.is_empty() {
                return Ok(done.consumed_out);
            }
        }
    }
}

struct PackBits {
    bytes: BufReader<Part>,
    /// Bytes still to come of the present run.
    left: usize,
    /// Its byte, unless it is a literal run.
    repeated: Option<u8>,
}

impl PackBits {
    fn next_byte(&mut self) -> io::Result<u8> {
        let mut byte = [0];
        self.bytes.read_exact(&mut byte).map(|()| byte[0])
    }
}

impl Read for PackBits {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.left == 0 {
            (self.left, self.repeated) = match self.next_byte()? as i8 {
                i8::MIN => (0, None),
                count @ 0.. => (count as usize + 1, None),
                count => (usize::from(count.unsigned_abs()) + 1, Some(self.next_byte()?)),
            };
        }
        let count = self.left.min(buffer.len());
        match self.repeated {
            Some(byte) => buffer[..count].fill(byte),
            None => self.bytes.read_exact(&mut buffer[..count])?,
        }
        self.left -= count;
        Ok(count)
    }
}

fn decode_group4(bytes: BufReader<Part>, layout: &Layout, rows: usize) -> Reading<Vec<u8>> {
    let width = u16::try_from(layout.chunk_width).ok().filter(|_| layout.bits * layout.chunk_bands() == 1);
    let width = width.ok_or_else(|| Problem::unsupported("CCITT Group 4 of this width or depth", REWRITE))?;
    let mut decoder = Group4Decoder::new(bytes.bytes(), width)?;
    let mut packed = Vec::new();
    for _ in 0..rows {
        if matches!(decoder.advance().map_err(Problem::damaged)?, DecodeStatus::End) {
            return Err(Problem::CutShort);
        }
        let start = packed.len();
        packed.resize(start + layout.stored_row_bytes(), 0);
        for (x, colour) in fax::decoder::pels(decoder.transition(), width).enumerate() {
            packed[start + x / 8] |= u8::from(colour == fax::Color::Black) << (7 - x % 8);
        }
    }
    Ok(packed)
}

fn decode_jpeg(
    mut stored: BufReader<Part>,
    tables: &[u8],
    ycbcr: bool,
    layout: &Layout,
    [columns, rows]: [usize; 2],
) -> Reading<Vec<u8>> {
    // The shared tables lose their end marker, and the chunk its start marker.
    let mut bytes = tables.strip_suffix(&[0xFF, 0xD9]).unwrap_or(&[0xFF, 0xD8]).to_vec();
    stored.read_exact(&mut [0; 2])?;
    let length = stored.read_to_end(&mut bytes)?;
    let stream = jpeg::Stream::open(ZCursor::new(&bytes))?;
    let colours = if ycbcr { ColorSpace::RGB } else { stream.colours };
    if colours.num_components() != layout.chunk_bands()
        || !(columns..=layout.chunk_width).contains(&stream.width)
        || stream.height < rows
    {
        return Err(Problem::damaged("its JPEG stream has the wrong shape"));
    }
    check_claim((stream.width * stream.height) as u64, length as u64, jpeg::EXPANSION)?;
    let (row_bytes, wanted) = (stream.width * layout.chunk_bands(), layout.stored_row_bytes());
    let samples = stream.decode(colours)?;
    if row_bytes == wanted {
        return Ok(samples);
    }
    let mut padded = vec![0; rows * wanted];
    for (target, row) in padded.chunks_exact_mut(wanted).zip(samples.chunks_exact(row_bytes)) {
        target[..row_bytes].copy_from_slice(row);
    }
    Ok(padded)
}
