//! Reads the vertices of a PLY file as a cloud. Other elements are only checked to be whole.

use tiepoint_cloud::Cloud;

use super::body;
use super::header::{Element, Encoding, Header};
use crate::cloud::lists::{Block, allocate};
use crate::cloud::read::{Input, Scans};
use crate::cloud::records::{Column, Records};
use crate::cloud::rows::{Cell, Rows};
use crate::cloud::slots::{COLOUR, POSITION, Slots};
use crate::problem::{Problem, Reading, check_claim};
use crate::text::is_remark;

struct Vertices {
    input: Input,
    header: Header,
    /// The bytes and the lines of the header.
    start: (u64, usize),
    /// Which element they are.
    index: usize,
    /// The columns are the properties that are not lists.
    slots: Slots,
}

pub fn open(input: Input) -> Reading<Scans> {
    let mut lines = input.lines(0)?;
    let header = Header::read(&mut lines)?;
    let index =
        header.elements.iter().position(|element| element.name == "vertex").ok_or(Problem::NoPoints)?;
    let vertex = &header.elements[index];
    let names: Vec<_> = vertex.scalars().map(|property| &property.name).collect();
    let slots = Slots::named(&names);
    if !slots.has(POSITION) {
        return Err(Problem::damaged("its vertices have no x, y and z"));
    }
    let least_bytes = if header.encoding == Encoding::Ascii { names.len() } else { vertex.scalar_bytes() };
    check_claim(vertex.count, input.length.saturating_sub(lines.offset) / least_bytes as u64, 1)?;
    let (count, mut unread) = (vertex.count, slots.unused(&names));
    let others = header.elements.iter().filter(|element| element.name != "vertex" && element.count > 0);
    unread.extend(others.map(|element| format!("{} elements", element.name)));
    let vertices = Vertices { input, header, start: (lines.offset, lines.taken), index, slots };
    Ok(Scans::one(count, unread, move || match vertices.header.encoding {
        Encoding::Ascii => vertices.read_ascii(),
        Encoding::Binary { big_endian } => vertices.read_binary(big_endian),
    }))
}

impl Vertices {
    fn read_ascii(&self) -> Reading<Cloud> {
        let mut lines = self.input.lines(self.start.0)?;
        lines.taken = self.start.1;
        let mut cloud = Cloud::default();
        for (index, element) in self.header.elements.iter().enumerate() {
            if index == self.index {
                let mut rows = self.rows(element);
                let red = self.slots.0[COLOUR].and_then(|column| element.scalars().nth(column));
                rows.colours_may_be_fractions = red.is_some_and(|red| red.scalar.is_float());
                cloud = rows.read(&mut lines, element.count)?;
            } else if !element.properties.is_empty() {
                lines.skip(element.count)?;
            }
        }
        if !lines.sample()?.all(is_remark) {
            let problem = format!("has more rows than its header declares, after line {}", lines.taken);
            return Err(Problem::Mistyped(problem + "; correct the header's counts"));
        }
        Ok(cloud)
    }

    fn rows(&self, element: &Element) -> Rows {
        let mut columns = 0..;
        let cells = element.properties.iter().map(|property| match property.length {
            Some(_) => Cell::List,
            None => {
                columns.next().and_then(|column| self.slots.slot_of(column)).map_or(Cell::Unused, Cell::Slot)
            }
        });
        Rows::new(cells.collect(), self.slots.fields())
    }

    fn read_binary(&self, big_endian: bool) -> Reading<Cloud> {
        let (mut offset, mut start) = (self.start.0, 0);
        for (index, element) in self.header.elements.iter().enumerate() {
            if index == self.index {
                start = offset;
            }
            offset = body::pass(&self.input, offset, element, big_endian)?;
        }
        let element = &self.header.elements[self.index];
        let records = self.records(element, big_endian);
        if !element.has_lists() {
            return records.read(&self.input, start, element.count);
        }
        let mut packed = Vec::new();
        body::walk(&self.input, start, element, big_endian, |property, bytes| {
            packed.extend(bytes.iter().filter(|_| property.length.is_none()));
        })?;
        let mut cloud = allocate(element.count, &records.fields)?;
        records.scaled_for(&packed).decode(&packed, &mut Block::of(&mut cloud));
        Ok(cloud)
    }

    /// The vertices as they would be without their lists.
    fn records(&self, element: &Element, big_endian: bool) -> Records {
        let (mut size, mut columns) = (0, Vec::new());
        for (column, property) in element.scalars().enumerate() {
            let slot = self.slots.slot_of(column);
            columns
                .extend(slot.map(|slot| Column { big_endian, ..Column::new(slot, size, property.scalar) }));
            size += property.scalar.bytes();
        }
        Records { size, columns, fields: self.slots.fields() }
    }
}
