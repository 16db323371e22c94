//! Decodes a scan's points. Each field is a stream of packed bits, and each packet holds a piece of every stream.

use rayon::prelude::*;
use tiepoint_cloud::{Cloud, ValueType};

use super::prototype::{Field, Kind};
use super::{
    DATA_PACKET, LONGEST_PACKET, PACKET_HEADER_BYTES, SECTION_HEADER_BYTES, SECTION_OF_POINTS, pages,
};
use crate::cloud::lists::Block;
use crate::cloud::read::Input;
use crate::problem::{Problem, Reading};

/// What is read between two rounds of decoding.
const BATCH_BYTES: u64 = 1 << 22;
const BLOCK: usize = 1 << 13;

/// A writer may fill a stream of integers up to a whole word of so many bits.
const WORD_BITS: usize = 64;

/// Where a scan's points lie, and what they consist of.
pub struct Section {
    /// The physical offset.
    pub offset: u64,
    pub records: u64,
    pub fields: Vec<Field>,
}

/// What is done with a field.
#[derive(Clone, Copy)]
pub enum Use {
    /// It fills a slot, after it is shifted and then scaled.
    Fill { slot: usize, shift: f64, scale: f64 },
    /// Unless it is 0, the position, colour or intensity at this slot is void.
    Blank(usize),
    /// It fills the cloud's attribute at `place`, in which `least` stands for the least integer.
    Keep { place: usize, value_type: ValueType, least: i128 },
}

struct Stream {
    /// Its place among the scan's fields.
    field: usize,
    kind: Kind,
    purpose: Use,
    /// What has been read and not yet decoded, but for the first `skipped` bits.
    bytes: Vec<u8>,
    skipped: usize,
}

impl Section {
    /// The place of the field of numbers at `path`.
    pub fn find(&self, path: &str) -> Option<usize> {
        self.fields.iter().position(|field| field.path == path && field.kind != Kind::Text)
    }

    /// Those of one point's numbers.
    pub fn bits(&self) -> usize {
        self.fields.iter().map(|field| field.kind.bits()).sum()
    }

    /// The logical offsets of its first packet and of its end.
    fn span(&self, input: &Input) -> Reading<(u64, u64)> {
        let (start, mut buffer) = (pages::logical(self.offset), Vec::new());
        match *pages::read(input, start, SECTION_HEADER_BYTES, &mut buffer)?.as_chunks::<8>().0 {
            [[SECTION_OF_POINTS, ..], length, data, _] => Ok((
                pages::logical(u64::from_le_bytes(data)),
                start.saturating_add(u64::from_le_bytes(length)),
            )),
            _ => Err(Problem::damaged("a scan's points are not where it says")),
        }
    }
}

/// Fills `cloud` with a scan's points, applying `uses` to its fields in their order.
pub fn read(input: &Input, section: &Section, uses: &[(usize, Use)], cloud: &mut Cloud) -> Reading<()> {
    let (mut offset, end) = match section.span(input) {
        // Not every writer gives a scan without points a section.
        Err(_) | Ok((0, _)) if section.records == 0 => return Ok(()),
        span => span?,
    };
    let stream = |&(field, purpose): &(usize, Use)| Stream {
        field,
        kind: section.fields[field].kind,
        purpose,
        bytes: Vec::new(),
        skipped: 0,
    };
    let mut streams: Vec<_> = uses.iter().map(stream).collect();
    let batch = (section.records * section.bits() as u64 / 8).min(BATCH_BYTES) as usize + LONGEST_PACKET;
    let (mut rest, mut buffer) = (Block::of(cloud), Vec::new());
    while rest.len() > 0 {
        let (mut packets, start) = (pages::read(input, offset, batch, &mut buffer)?, offset);
        let ready = |streams: &[Stream]| streams.iter().map(Stream::ready).fold(rest.len(), usize::min);
        while let Some(packet) = next_packet(&mut packets).filter(|_| ready(&streams) < rest.len()) {
            let too_few =
                || Problem::damaged("a scan has fewer points than it claims, or a malformed packet");
            share_out(packet, section.fields.len(), &mut streams).ok_or_else(too_few)?;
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
    let mut packets =
        pages::read(input, offset, end.saturating_sub(offset).min(BATCH_BYTES) as usize, &mut buffer)?;
    while next_packet(&mut packets)
        .and_then(|packet| share_out(packet, section.fields.len(), &mut streams))
        .is_some()
    {}
    refuse_surplus(&streams, section.records)
}

/// Fails if the streams have values left after the `claimed` points, and not just the bits that fill their last word.
fn refuse_surplus(streams: &[Stream], claimed: u64) -> Reading<()> {
    let has_more = |stream: &Stream| match stream.kind {
        Kind::Float { .. } => true,
        kind => {
            8 * stream.bytes.len() - stream.skipped >= kind.bits().next_power_of_two().clamp(8, WORD_BITS)
        }
    };
    let mut varying = streams.iter().filter(|stream| stream.kind.bits() > 0);
    if varying.clone().all(|stream| stream.ready() > 0) && varying.any(has_more) {
        let cause = format!("has a scan with more points than the {claimed} that its header counts");
        return Err(Problem::Mistyped(cause + "; export it again"));
    }
    Ok(())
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

impl Stream {
    /// The values that can be decoded.
    fn ready(&self) -> usize {
        (8 * self.bytes.len() - self.skipped).checked_div(self.kind.bits()).unwrap_or(usize::MAX)
    }

    fn pass(&mut self, count: usize) {
        let passed = self.skipped + count * self.kind.bits();
        self.bytes.drain(..passed / 8);
        self.skipped = passed % 8;
    }

    fn decode(&self, first: usize, block: &mut Block) {
        if let Use::Keep { place, value_type, least } = self.purpose {
            return self.keep(first, value_type.bytes(), least as u64, block.attribute(place));
        }
        match self.kind {
            Kind::Float { single: true, .. } => self.apply(
                self.bytes.as_chunks().0[first..].iter().map(|&at| f32::from_le_bytes(at).into()),
                block,
            ),
            Kind::Float { single: false, .. } => {
                self.apply(self.bytes.as_chunks().0[first..].iter().map(|&at| f64::from_le_bytes(at)), block)
            }
            Kind::Integer { least: 0, most: 255, scale: 1.0, offset: 0.0 } => {
                self.apply(self.bytes[first..].iter().map(|&byte| byte.into()), block)
            }
            Kind::Integer { least, scale, offset, .. } => {
                let integers = (first..).map(|index| least.wrapping_add_unsigned(self.word(index)));
                self.apply(integers.map(|value| value as f64 * scale + offset), block)
            }
            Kind::Text => {}
        }
    }

    /// Fills the memory of values of so many `bytes`. The low bytes of a sum suit signed and unsigned types alike.
    fn keep(&self, first: usize, bytes: usize, least: u64, values: &mut [u8]) {
        for (value, index) in values.chunks_exact_mut(bytes).zip(first..) {
            value.copy_from_slice(&self.word(index).wrapping_add(least).to_le_bytes()[..bytes]);
            if cfg!(target_endian = "big") {
                value.reverse();
            }
        }
    }

    /// The bits of one value. They are packed from the lowest up.
    #[inline]
    fn word(&self, index: usize) -> u64 {
        let width = self.kind.bits();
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
            Use::Keep { .. } => {}
        }
    }
}
