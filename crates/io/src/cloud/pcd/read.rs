//! Reads the points of a PCD file, in any of its three encodings.

use std::iter::repeat_n;

use rayon::prelude::*;
use tiepoint_cloud::Cloud;

use super::header::{Encoding, Field, Header};
use crate::cloud::lists::{Block, allocate};
use crate::cloud::read::{Input, Scans};
use crate::cloud::records::{Column, Records, Scalar};
use crate::cloud::rows::{Cell, Rows};
use crate::cloud::slots::{COLOUR, POSITION, Slots, is_colour};
use crate::problem::{Problem, Reading, check_claim};

/// Three bytes of LZF give at most 264.
const LZF_EXPANSION: u64 = 88;
const BLOCK: usize = 1 << 14;

struct Points {
    input: Input,
    header: Header,
    /// The bytes and the lines of the header.
    start: (u64, usize),
    slots: Slots,
    /// The field that holds all three colours, if one does.
    packed: Option<usize>,
}

pub fn open(input: Input) -> Reading<Scans> {
    let mut lines = input.lines(0)?;
    let header = Header::read(&mut lines)?;
    let names: Vec<_> = header.fields.iter().map(|field| &field.name).collect();
    let mut slots = Slots::named(&names);
    if !slots.has(POSITION) {
        return Err(Problem::damaged("it has no fields x, y and z"));
    }
    let is_packed =
        |field: &Field| matches!(&*field.name, "rgb" | "rgba") && field.bytes() == 4 && field.count == 1;
    let packed = header.fields.iter().position(is_packed);
    if packed.is_some() {
        slots.0[COLOUR..][..3].fill(packed);
    }
    let (count, unread) = (header.points, slots.unused(&names));
    let values: usize = header.fields.iter().map(|field| field.count).sum();
    let expansion = if header.encoding == Encoding::Compressed { LZF_EXPANSION } else { 1 };
    check_claim(count.max(1).saturating_mul(values as u64), input.length, expansion)?;
    let points = Points { input, header, start: (lines.offset, lines.taken), slots, packed };
    Ok(Scans::one(count, unread, move || {
        let mut cloud = match points.header.encoding {
            _ if count == 0 => Err(Problem::NoPoints),
            Encoding::Ascii => points.read_ascii(),
            Encoding::Binary => points.records().read(&points.input, points.start.0, count),
            Encoding::Compressed => points.read_compressed(),
        }?;
        cloud.viewpoint = points.header.viewpoint;
        Ok(cloud)
    }))
}

impl Points {
    fn read_ascii(&self) -> Reading<Cloud> {
        let cells = self.header.fields.iter().enumerate().flat_map(|(index, field)| {
            let first = match self.slots.slot_of(index) {
                _ if self.packed == Some(index) => Cell::PackedColour { float: field.scalar.is_float() },
                slot => slot.map_or(Cell::Unused, Cell::Slot),
            };
            // Padding is left out of text.
            let count = if field.name == "_" { 0 } else { field.count };
            [first].into_iter().chain(repeat_n(Cell::Unused, count)).take(count)
        });
        let mut rows = Rows::new(cells.collect(), self.slots.fields());
        let mut lines = self.input.lines(self.start.0)?;
        lines.taken = self.start.1;
        rows.colours_may_be_fractions = self.packed.is_none();
        rows.read(&mut lines, self.header.points)
    }

    /// The bytes of a point that come before a field.
    fn offset(&self, field: usize) -> usize {
        self.header.fields[..field].iter().map(Field::bytes).sum()
    }

    /// Each column and its field. Its offset is within that field.
    fn columns(&self) -> impl Iterator<Item = (Column, usize)> {
        self.slots.filled().map(|(slot, field)| match self.packed {
            // Blue is the lowest byte.
            Some(_) if is_colour(slot) => (Column::new(slot, COLOUR + 2 - slot, Scalar::U8), field),
            _ => (Column::new(slot, 0, self.header.fields[field].scalar), field),
        })
    }

    fn records(&self) -> Records {
        let columns = self
            .columns()
            .map(|(column, field)| Column { offset: self.offset(field) + column.offset, ..column });
        Records {
            size: self.offset(self.header.fields.len()),
            columns: columns.collect(),
            fields: self.slots.fields(),
        }
    }

    fn read_compressed(&self) -> Reading<Cloud> {
        let bytes = self.decompress()?;
        let mut cloud = allocate(self.header.points, &self.slots.fields())?;
        let count = cloud.points.len();
        Block::of(&mut cloud).cut(BLOCK).into_par_iter().enumerate().for_each(|(index, mut block)| {
            for (column, field) in self.columns() {
                let size = self.header.fields[field].bytes();
                column.decode(&bytes[self.offset(field) * count + index * BLOCK * size..], size, &mut block);
            }
        });
        Ok(cloud)
    }

    fn decompress(&self) -> Reading<Vec<u8>> {
        let mut sizes = [[0; 4]; 2];
        self.input.file.read_at(self.start.0, sizes.as_flattened_mut())?;
        let [stored, decoded] = sizes.map(|size| u64::from(u32::from_le_bytes(size)));
        check_claim(self.start.0 + 8 + stored, self.input.length, 1)?;
        check_claim(decoded, stored, LZF_EXPANSION)?;
        check_claim(self.header.points.saturating_mul(self.records().size as u64), decoded, 1)?;
        if self.header.points * self.records().size as u64 != decoded {
            return Err(Problem::damaged("its data is longer than its header says"));
        }
        let mut compressed = vec![0; stored as usize];
        self.input.file.read_at(self.start.0 + 8, &mut compressed)?;
        lzf_rust::decompress_into_vec(&compressed, decoded as usize).map_err(Problem::damaged)
    }
}
