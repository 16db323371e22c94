//! Decodes a scan's points. Each field is a stream of packed bits, and each packet holds a piece of every stream.

use e57::{PointCloud, RecordDataType};
use rayon::prelude::*;
use tiepoint_cloud::Cloud;

use super::{DATA_PACKET, PACKET_HEADER_BYTES, SECTION_HEADER_BYTES, SECTION_OF_POINTS, pages};
use crate::cloud::Fields;
use crate::cloud::lists::{Block, allocate};
use crate::cloud::read::Input;
use crate::problem::{Problem, Reading};

const LONGEST_PACKET: usize = 1 << 16;
/// What is read between two rounds of decoding.
const BATCH_BYTES: u64 = 1 << 22;
const BLOCK: usize = 1 << 13;

/// What is done with a field.
#[derive(Clone, Copy)]
pub enum Use {
    /// It fills a slot, after it is shifted and then scaled.
    Fill { slot: usize, shift: f64, scale: f64 },
    /// Unless it is 0, the position, colour or intensity at this slot is void.
    Blank(usize),
}

struct Stream<'a> {
    /// Its place among the scan's fields.
    field: usize,
    kind: &'a RecordDataType,
    purpose: Use,
    /// What has been read and not yet decoded, but for the first `skipped` bits.
    bytes: Vec<u8>,
    skipped: usize,
}

/// The bits that a value takes. A constant takes none.
pub fn bits(kind: &RecordDataType) -> usize {
    match *kind {
        RecordDataType::Single { .. } => 32,
        RecordDataType::Double { .. } => 64,
        RecordDataType::Integer { min, max } | RecordDataType::ScaledInteger { min, max, .. } => {
            (u64::BITS - max.abs_diff(min).leading_zeros()) as usize
        }
    }
}

/// Reads a scan, applying `uses` to its fields in their order.
pub fn read(input: &Input, scan: &PointCloud, uses: &[(usize, Use)], fields: &Fields) -> Reading<Cloud> {
    let mut cloud = allocate(scan.records, fields)?;
    if scan.records == 0 {
        return Ok(cloud);
    }
    let stream = |&(field, purpose): &(usize, Use)| Stream {
        field,
        kind: &scan.prototype[field].data_type,
        purpose,
        bytes: Vec::new(),
        skipped: 0,
    };
    let mut streams: Vec<_> = uses.iter().map(stream).collect();
    let point_bits: usize = scan.prototype.iter().map(|record| bits(&record.data_type)).sum();
    let batch = (scan.records * point_bits as u64 / 8).min(BATCH_BYTES) as usize + LONGEST_PACKET;
    let (mut rest, mut offset, mut buffer) = (Block::of(&mut cloud), first_packet(input, scan)?, Vec::new());
    while rest.len() > 0 {
        let (mut packets, start) = (pages::read(input, offset, batch, &mut buffer)?, offset);
        let ready = |streams: &[Stream]| streams.iter().map(Stream::ready).fold(rest.len(), usize::min);
        while let Some(packet) = next_packet(&mut packets).filter(|_| ready(&streams) < rest.len()) {
            let too_few =
                || Problem::damaged("a scan has fewer points than it claims, or a malformed packet");
            share_out(packet, scan.prototype.len(), &mut streams).ok_or_else(too_few)?;
            offset += packet.len() as u64;
        }
        let count = ready(&streams);
        if count == 0 && offset == start {
            return Err(Problem::ClaimsTooMuch);
        }
        rest.take(count).cut(BLOCK).into_par_iter().enumerate().for_each(|(index, mut block)| {
            streams.iter().for_each(|stream| stream.decode(index * BLOCK, &mut block));
        });
        streams.iter_mut().for_each(|stream| stream.pass(count));
    }
    Ok(cloud)
}

/// Its logical offset.
fn first_packet(input: &Input, scan: &PointCloud) -> Reading<u64> {
    let mut buffer = Vec::new();
    let header = pages::read(input, pages::logical(scan.file_offset), SECTION_HEADER_BYTES, &mut buffer)?;
    match header.as_chunks::<8>().0 {
        [[SECTION_OF_POINTS, ..], _, data, _] => Ok(pages::logical(u64::from_le_bytes(*data))),
        _ => Err(Problem::damaged("a scan's points are not where it says")),
    }
}

/// Takes a packet, if all of it is there.
fn next_packet<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let &[_, _, low, high] = bytes.first_chunk()?;
    bytes.split_off(..usize::from(u16::from_le_bytes([low, high])) + 1)
}

/// Adds a packet's data to the streams, or gives `None` if it is malformed. Other packets are indexes or padding.
fn share_out(packet: &[u8], fields: usize, streams: &mut [Stream]) -> Option<()> {
    if packet[0] != DATA_PACKET {
        return (packet[0] <= 2 && packet.len().is_multiple_of(4)).then_some(());
    }
    let (header, mut data) = packet.split_at_checked(PACKET_HEADER_BYTES + 2 * fields)?;
    let mut numbers =
        header.as_chunks().0.iter().skip(2).map(|&bytes| usize::from(u16::from_le_bytes(bytes)));
    numbers.next().filter(|&count| count == fields)?;
    for (field, length) in numbers.enumerate() {
        let piece = data.split_off(..length)?;
        streams
            .iter_mut()
            .filter(|stream| stream.field == field)
            .for_each(|stream| stream.bytes.extend(piece));
    }
    Some(())
}

impl Stream<'_> {
    /// The values that can be decoded.
    fn ready(&self) -> usize {
        (8 * self.bytes.len() - self.skipped).checked_div(bits(self.kind)).unwrap_or(usize::MAX)
    }

    fn pass(&mut self, count: usize) {
        let passed = self.skipped + count * bits(self.kind);
        self.bytes.drain(..passed / 8);
        self.skipped = passed % 8;
    }

    fn decode(&self, first: usize, block: &mut Block) {
        let integers =
            |min: i64| (first..).map(move |index| min.wrapping_add_unsigned(self.word(index)) as f64);
        match *self.kind {
            RecordDataType::Single { .. } => self.apply(
                self.bytes.as_chunks().0[first..].iter().map(|&at| f32::from_le_bytes(at).into()),
                block,
            ),
            RecordDataType::Double { .. } => {
                self.apply(self.bytes.as_chunks().0[first..].iter().map(|&at| f64::from_le_bytes(at)), block)
            }
            RecordDataType::Integer { min: 0, max: 255 } => {
                self.apply(self.bytes[first..].iter().map(|&byte| byte.into()), block)
            }
            RecordDataType::Integer { min, .. } => self.apply(integers(min), block),
            RecordDataType::ScaledInteger { min, scale, offset, .. } => {
                self.apply(integers(min).map(|value| value * scale + offset), block)
            }
        }
    }

    /// The bits of one value. They are packed from the lowest up.
    #[inline]
    fn word(&self, index: usize) -> u64 {
        let width = bits(self.kind);
        let start = self.skipped + index * width;
        let rest = self.bytes.get(start / 8..).unwrap_or_default();
        let window = rest.first_chunk().copied();
        let window = window.unwrap_or_else(|| std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0)));
        (u128::from_le_bytes(window) >> (start % 8) & ((1 << width) - 1)) as u64
    }

    fn apply(&self, values: impl Iterator<Item = f64>, block: &mut Block) {
        match self.purpose {
            Use::Fill { slot, shift, scale } => block.fill(slot, values.map(|value| (value + shift) * scale)),
            Use::Blank(slot) => block.blank(slot, values),
        }
    }
}
