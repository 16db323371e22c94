//! Writes a mask band as GDAL reads it: a directory after its image's, with planes of one bit.
//!
//! Whether a mask is needed, and with how many planes, is known only after the last window. Until then its
//! compressed tiles wait in a temporary file.

use std::io::{self, Read, Seek, SeekFrom, Write};

use flate2::Compression;
use flate2::write::ZlibEncoder;
use rayon::prelude::*;
use tempfile::SpooledTempFile;
use tiepoint_image::tiling::Rect;
use tiepoint_image::{Image, Source};
use tiff::TiffResult;
use tiff::encoder::{TiffEncoder, TiffKind};
use tiff::tags::{ExtraSamples, PhotometricInterpretation, PlanarConfiguration, Tag};

use super::write::TileDirectory;

/// `NewSubfileType` of a mask.
const MASK: u32 = 4;
/// Less than this stays in memory.
const SPOOL_BYTES: usize = 1 << 22;

/// The compressed planes of one tile; only the first if all are alike.
pub type MaskTile = Vec<Vec<u8>>;

pub struct MaskEncoder {
    tile_size: [usize; 2],
    planes: usize,
    /// A plane without gaps, compressed. Most are like it.
    full: Vec<u8>,
}

impl MaskEncoder {
    pub fn new(tile_size: [usize; 2], planes: usize) -> io::Result<Self> {
        Ok(Self { tile_size, planes, full: compress(&vec![u8::MAX; tile_size[0] / 8 * tile_size[1]])? })
    }

    /// The tiles of `batch`; none if there are no planes.
    pub fn encode(&self, batch: &Image) -> io::Result<Vec<MaskTile>> {
        if self.planes == 0 {
            return Ok(Vec::new());
        }
        let made = (batch.mask_planes() != self.planes).then(|| batch.explicit_mask(self.planes));
        let mask = made.as_deref().or(batch.mask()).unwrap_or_default();
        let parts: Vec<_> = batch.header().rect().cut(self.tile_size).collect();
        let encode = |part: Rect| {
            let mut planes: Vec<_> =
                (0..self.planes).map(|plane| self.pack(&mask[plane..], batch.width(), part)).collect();
            if planes.iter().all(|plane| *plane == planes[0]) {
                planes.truncate(1);
            }
            let is_full = |bits: &[u8]| bits.iter().all(|&byte| byte == u8::MAX);
            planes
                .iter()
                .map(|bits| if is_full(bits) { Ok(self.full.clone()) } else { compress(bits) })
                .collect()
        };
        parts.into_par_iter().map(encode).collect()
    }

    /// The bits of `part` of the plane that `flags` starts with, the most significant first. Padding is set.
    fn pack(&self, flags: &[bool], width: usize, part: Rect) -> Vec<u8> {
        let row_bytes = self.tile_size[0] / 8;
        let mut bits = vec![u8::MAX; row_bytes * self.tile_size[1]];
        for (row, y) in bits.chunks_exact_mut(row_bytes).zip(part.start[1]..part.end[1]) {
            let flags = flags[(y * width + part.start[0]) * self.planes..].iter().step_by(self.planes);
            for (x, _) in flags.take(part.size()[0]).enumerate().filter(|(_, flag)| !**flag) {
                row[x / 8] &= !(0x80 >> (x % 8));
            }
        }
        bits
    }
}

fn compress(bits: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bits)?;
    encoder.finish()
}

/// The tiles so far.
pub struct MaskSpool {
    file: SpooledTempFile,
    /// For each tile, the offset in `file` and the length of each plane that it has.
    tiles: Vec<Vec<(u64, usize)>>,
}

impl MaskSpool {
    pub fn new() -> Self {
        Self { file: SpooledTempFile::new(SPOOL_BYTES), tiles: Vec::new() }
    }

    pub fn add(&mut self, tile: &MaskTile) -> io::Result<()> {
        let mut keep = |plane: &Vec<u8>| {
            let offset = self.file.stream_position()?;
            self.file.write_all(plane).map(|()| (offset, plane.len()))
        };
        let extents = tile.iter().map(&mut keep).collect::<io::Result<_>>()?;
        self.tiles.push(extents);
        Ok(())
    }

    /// Writes the mask of an image of `size`, with one plane if all are alike.
    pub fn write<K: TiffKind>(
        mut self,
        encoder: &mut TiffEncoder<impl Write + Seek, K>,
        size: [usize; 2],
        tile_size: [usize; 2],
    ) -> TiffResult<()> {
        let planes = self.tiles.iter().map(Vec::len).max().unwrap_or(1);
        let mut tiles = TileDirectory::new(encoder)?;
        for (offset, length) in
            (0..planes).flat_map(|plane| self.tiles.iter().map(move |tile| tile[plane % tile.len()]))
        {
            let mut bytes = vec![0; length];
            self.file.seek(SeekFrom::Start(offset))?;
            self.file.read_exact(&mut bytes)?;
            tiles.add(&bytes)?;
        }
        let mut directory = tiles.finish(size, tile_size)?;
        let arrangement = if planes == 1 { PlanarConfiguration::Chunky } else { PlanarConfiguration::Planar };
        directory.write_tag(Tag::NewSubfileType, MASK)?;
        directory.write_tag(
            Tag::PhotometricInterpretation,
            PhotometricInterpretation::TransparencyMask.to_u16(),
        )?;
        directory.write_tag(Tag::SamplesPerPixel, u16::try_from(planes)?)?;
        directory.write_tag(Tag::BitsPerSample, vec![1u16; planes].as_slice())?;
        directory.write_tag(Tag::PlanarConfiguration, arrangement.to_u16())?;
        if planes > 1 {
            directory.write_tag(
                Tag::ExtraSamples,
                vec![ExtraSamples::Unspecified.to_u16(); planes - 1].as_slice(),
            )?;
        }
        directory.finish()
    }
}
