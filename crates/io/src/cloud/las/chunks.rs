//! Decompresses LAZ, a chunk to a thread. The crate `laz` trusts the sizes in a file, so they are checked here.

use std::io::Cursor;
use std::thread;

use laz::laszip::{ChunkTable, CompressorType};
use laz::record::{LayeredPointRecordDecompressor, RecordDecompressor, SequentialPointRecordDecompressor};
use laz::{DecompressionSelection as Layers, LazItemType, LazVlr};
use rayon::prelude::*;
use tiepoint_cloud::Cloud;

use super::times::{self, Times};
use crate::cloud::lists::Block;
use crate::cloud::read::{Detail, Input};
use crate::cloud::records::Records;
use crate::problem::{Problem, Reading, check_claim};

/// More points than one byte holds, even if they are all the same.
const POINTS_PER_BYTE: u64 = 2000;
/// The layers that hold a cloud's own lists, and whether a point is withheld.
const PLAIN: Layers = Layers(
    Layers::Z
        | Layers::CLASSIFICATION
        | Layers::FLAGS
        | Layers::INTENSITY
        | Layers::RGB
        | Layers::ALL_EXTRA_BYTES,
);

/// The layer of the GPS times, in point formats from 6 on. `laz` decodes a time by a recursion that damaged data
/// drives deep, and a run of 0xFF without end. So it gets a large stack, and a run that no encoder writes is refused.
const TIME_LAYER: usize = 8;
const STACK_BYTES: usize = 1 << 26;
const ERASED_RUN: [u8; 8] = [0xFF; 8];

type Source<'a, 'b> = &'a mut Cursor<&'b [u8]>;

pub struct Chunks {
    settings: LazVlr,
    /// How many layers each chunk has. Point formats before 6 have none.
    layers: usize,
    /// Whether a table says where each chunk ends. The first LAZ files had none.
    chunked: bool,
    list: Vec<Chunk>,
}

struct Chunk {
    start: u64,
    bytes: u64,
    points: u64,
}

impl Chunks {
    /// The chunks of points of `size` bytes, whose data begins at `start`. The header's `count` may be too low.
    pub fn find(input: &Input, settings: &[u8], start: u64, count: u64, size: usize) -> Reading<Self> {
        let unchunked = settings.first() == Some(&(CompressorType::PointWise as u8));
        let settings = LazVlr::from_buffer(settings).map_err(Problem::damaged)?;
        let layers = count_layers(&settings, size)?;
        let list = match unchunked {
            true => vec![Chunk { start, bytes: input.length.saturating_sub(start), points: count }],
            false => {
                count_points(input, &settings, layers > 0, size, read_table(input, &settings, start)?, count)?
            }
        };
        list.iter().try_for_each(|chunk| check_claim(chunk.points, chunk.bytes, POINTS_PER_BYTE))?;
        Ok(Self { settings, layers, chunked: !unchunked, list })
    }

    pub fn points(&self) -> u64 {
        self.list.iter().map(|chunk| chunk.points).sum()
    }

    pub fn read(&self, input: &Input, records: &Records, detail: Detail) -> Reading<Cloud> {
        let mut cloud = records.allocate(self.points())?;
        let mut rest = Block::of(&mut cloud);
        let blocks: Vec<_> =
            self.list.iter().map(|chunk| (chunk, rest.take(chunk.points as usize))).collect();
        let failure = blocks.into_par_iter().find_map_first(|(chunk, block)| {
            let mut bytes = vec![0; chunk.bytes as usize];
            let read = input.file.read_at(chunk.start, &mut bytes).map_err(Problem::from);
            read.and_then(|()| on_large_stack(|| self.decompress(&bytes, records, detail, block))).err()
        });
        failure.map_or(Ok(cloud), Err)
    }

    fn decompress(&self, bytes: &[u8], records: &Records, detail: Detail, block: Block) -> Reading<()> {
        self.check_streams(bytes, records.size).ok_or_else(undecodable)?;
        let mut source = Cursor::new(bytes);
        let mut decompressor = self.decompressor(&mut source, detail).map_err(Problem::damaged)?;
        let mut points = Vec::new();
        for mut block in block.cut(records.block_length()) {
            points.resize(block.len() * records.size, 0);
            for point in points.chunks_exact_mut(records.size) {
                decompressor.decompress_next(point).map_err(|_| undecodable())?;
            }
            records.decode(&points, &mut block);
        }
        drop(decompressor);
        // An encoder ends a chunk's one stream where the decoder of its last point stops.
        let is_whole = self.layers > 0 || !self.chunked || source.position() == bytes.len() as u64;
        if is_whole { Ok(()) } else { Err(uncounted()) }
    }

    fn decompressor<'a, 'b>(
        &self,
        chunk: Source<'a, 'b>,
        detail: Detail,
    ) -> laz::Result<Box<dyn RecordDecompressor<Source<'a, 'b>> + 'a>> {
        if self.layers > 0 {
            let mut decompressor = LayeredPointRecordDecompressor::new(chunk);
            decompressor.set_fields_from(self.settings.items())?;
            decompressor.set_selection(if detail == Detail::Full { Layers::all() } else { PLAIN });
            return Ok(Box::new(decompressor));
        }
        let mut decompressor = SequentialPointRecordDecompressor::new(chunk);
        for item in self.settings.items() {
            match (item.item_type(), item.version()) {
                (LazItemType::GpsTime, times::VERSION) => decompressor.add_field_decompressor(Times::new()),
                _ => decompressor.set_fields_from(&vec![*item])?,
            }
        }
        Ok(Box::new(decompressor))
    }

    /// After a point of `size` bytes, a chunk has one stream, or a count, the size of each layer and a stream for each.
    fn check_streams(&self, chunk: &[u8], size: usize) -> Option<()> {
        let rest = chunk.get(size..)?;
        if self.layers == 0 {
            return can_decode(rest).then_some(());
        }
        let (sizes, mut streams) = rest.get(4..)?.split_at_checked(4 * self.layers)?;
        let lengths = sizes.as_chunks().0.iter().map(|&size| u32::from_le_bytes(size) as usize);
        lengths.enumerate().try_for_each(|(layer, length)| {
            let stream = streams.split_off(..length)?;
            let is_erased = layer == TIME_LAYER && memchr::memmem::find(stream, &ERASED_RUN).is_some();
            (can_decode(stream) && !is_erased).then_some(())
        })
    }
}

/// Runs a decoder on a thread of its own, while this one waits.
fn on_large_stack(decode: impl FnOnce() -> Reading<()> + Send) -> Reading<()> {
    thread::scope(|scope| {
        let decoder = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, decode)?;
        decoder.join().map_err(|_| undecodable())?
    })
}

/// No encoder starts a stream so. It puts the arithmetic decoder outside its interval, where it panics.
fn can_decode(stream: &[u8]) -> bool {
    !stream.starts_with(&[0xFF; 4])
}

fn undecodable() -> Problem {
    Problem::damaged("its points cannot be decompressed")
}

fn uncounted() -> Problem {
    let cause = "holds more compressed points than its header counts, or is damaged";
    Problem::Mistyped(format!("{cause}; correct the header's count, or export it again"))
}

/// Also fails unless the compressed items make up a point of `size` bytes.
fn count_layers(settings: &LazVlr, size: usize) -> Reading<usize> {
    let (mut layers, mut total) = (0, 0);
    for item in settings.items() {
        let (bytes, own_layers) = match item.item_type() {
            LazItemType::Byte(count) => (count, 0),
            LazItemType::Point10 => (20, 0),
            LazItemType::GpsTime => (8, 0),
            LazItemType::RGB12 => (6, 0),
            LazItemType::WavePacket13 => (29, 0),
            LazItemType::Point14 => (30, 9),
            LazItemType::RGB14 => (6, 1),
            LazItemType::RGBNIR14 => (8, 2),
            LazItemType::WavePacket14 => (29, 1),
            LazItemType::Byte14(count) => (count, count),
        };
        total += usize::from(bytes);
        layers += usize::from(own_layers);
    }
    if total == size { Ok(layers) } else { Err(Problem::damaged("its compression does not fit its points")) }
}

/// Finds the points of the last chunk, where the table gives only the most that each may hold.
///
/// A `layered` chunk has its count after its first point. Of any other, only the header's `count` tells.
fn count_points(
    input: &Input,
    settings: &LazVlr,
    layered: bool,
    size: usize,
    mut list: Vec<Chunk>,
    count: u64,
) -> Reading<Vec<Chunk>> {
    list.retain(|chunk| chunk.points > 0 && chunk.bytes >= size as u64);
    if let Some((last, others)) = list.split_last_mut().filter(|_| !settings.uses_variable_size_chunks()) {
        let before: u64 = others.iter().map(|chunk| chunk.points).sum();
        let mut stated = [0; 4];
        last.points = last.points.min(match layered {
            true => input
                .file
                .read_at(last.start + size as u64, &mut stated)
                .map(|()| u32::from_le_bytes(stated))?
                .into(),
            false => count.checked_sub(before).filter(|&rest| rest > 0).ok_or_else(uncounted)?,
        });
    }
    let found = list.iter().fold(0, |sum: u64, chunk| sum.saturating_add(chunk.points));
    check_claim(count, found, 1).map(|()| list)
}

/// The chunks that the table lists.
fn read_table(input: &Input, settings: &LazVlr, start: u64) -> Reading<Vec<Chunk>> {
    let place_at = |offset| {
        let mut bytes = [0; 8];
        input.file.read_at(offset, &mut bytes).map(|()| u64::from_le_bytes(bytes))
    };
    // A writer that could not go back puts the table's place at the end.
    let place = match place_at(start)? {
        u64::MAX => place_at(input.length - 8)?,
        place => place,
    };
    let mut start = start + 8;
    if !(start..input.length).contains(&place) {
        return Err(Problem::CutShort);
    }
    // Each chunk starts with a whole point, and takes less than 16 bytes in the table.
    let chunks = place_at(place)? >> 32;
    check_claim(chunks.saturating_sub(1), (place - start) / 4, 1)?;
    let mut bytes = vec![0; (input.length - place).min(64 + 16 * chunks) as usize];
    input.file.read_at(place, &mut bytes)?;
    if !bytes.get(8..).is_some_and(can_decode) {
        return Err(undecodable());
    }
    let variable = settings.uses_variable_size_chunks();
    let mut list = Vec::new();
    for entry in &ChunkTable::read(&mut Cursor::new(bytes), variable)? {
        check_claim(entry.byte_count, place - start, 1)?;
        let points = if variable { entry.point_count } else { settings.chunk_size().into() };
        list.push(Chunk { start, bytes: entry.byte_count, points });
        start += entry.byte_count;
    }
    Ok(list)
}
