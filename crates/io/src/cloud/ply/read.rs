//! Reads the vertices of a PLY file as a cloud. Other elements are only checked to be whole.

use tiepoint_cloud::{Attribute, Cloud};

use super::header::{Element, Encoding, Header};
use super::wide::join_halves;
use super::{SIGNATURE_COMMENT, body};
use crate::cloud::lists::Block;
use crate::cloud::properties::{self, Property};
use crate::cloud::read::{Detail, Input, Scans};
use crate::cloud::records::{AttributeColumn, Column, Records};
use crate::cloud::rows::{Cell, Rows};
use crate::cloud::slots::{COLOUR, POSITION, Slots};
use crate::cloud::surplus::{left_over, unpadded_length};
use crate::problem::{Problem, Reading, check_claim};
use crate::text::is_remark;

/// What may follow binary data without a warning: an editor's line break.
const LINE_BREAK_BYTES: u64 = 2;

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
    let slots = properties::slots(&scalars(vertex));
    if !slots.has(POSITION) {
        return Err(Problem::damaged("its vertices have no x, y and z"));
    }
    let least_bytes =
        if header.encoding == Encoding::Ascii { vertex.scalars().count() } else { vertex.scalar_bytes() };
    check_claim(vertex.count, input.length.saturating_sub(lines.offset) / least_bytes as u64, 1)?;
    let lists = vertex.properties.iter().filter(|property| property.length.is_some());
    let others = header.elements.iter().filter(|element| element.name != "vertex" && element.count > 0);
    let mut unread: Vec<_> = lists.map(|property| format!("the list {}", property.name)).collect();
    unread.extend(others.map(|element| format!("{} elements", element.name)));
    let count = vertex.count;
    let vertices = Vertices { input, header, start: (lines.offset, lines.taken), index, slots };
    Ok(Scans::one_in_detail(count, unread, move |detail| vertices.read(detail)))
}

fn scalars(element: &Element) -> Vec<Property<'_>> {
    element.scalars().map(|own| Property { name: &own.name, scalar: own.scalar, count: 1 }).collect()
}

impl Vertices {
    fn read(&self, detail: Detail) -> Reading<Cloud> {
        let attributes =
            properties::attributes(&scalars(&self.header.elements[self.index]), &self.slots, detail);
        let mut cloud = match self.header.encoding {
            Encoding::Ascii => self.read_ascii(&attributes),
            Encoding::Binary { big_endian } => self.read_binary(&attributes, big_endian),
        }?;
        properties::take_reflectance(&mut cloud, &self.slots, &attributes);
        join_halves(&mut cloud);
        // A texture belongs to the faces, which a cloud does not have.
        let is_kept = |line: &&String| *line != SIGNATURE_COMMENT && !line.starts_with("TextureFile");
        cloud.metadata.comments = self.header.comments.iter().filter(is_kept).cloned().collect();
        Ok(cloud)
    }

    fn read_ascii(&self, attributes: &[Option<Attribute>]) -> Reading<Cloud> {
        let mut lines = self.input.lines(self.start.0)?;
        lines.taken = self.start.1;
        let mut cloud = Cloud::default();
        for (index, element) in self.header.elements.iter().enumerate() {
            if index == self.index {
                cloud = self.rows(element, attributes).read(&mut lines, element.count)?;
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

    fn rows(&self, element: &Element, attributes: &[Option<Attribute>]) -> Rows {
        let mut scalars = properties::cells(&self.slots, attributes).into_iter();
        let cells = element.properties.iter().map(|property| match property.length {
            Some(_) => Cell::List,
            None => scalars.next().unwrap_or(Cell::Unused),
        });
        let mut rows = Rows::new(cells.collect(), self.slots.fields());
        rows.attributes = attributes.iter().flatten().cloned().collect();
        let red = self.slots.0[COLOUR].and_then(|column| element.scalars().nth(column));
        rows.colours_may_be_fractions = red.is_some_and(|red| red.scalar.is_float());
        rows
    }

    fn read_binary(&self, attributes: &[Option<Attribute>], big_endian: bool) -> Reading<Cloud> {
        let (mut end, mut vertices) = (self.start.0, 0..0);
        for (index, element) in self.header.elements.iter().enumerate() {
            let start = end;
            end = body::pass(&self.input, start, element, big_endian)?;
            if index == self.index {
                vertices = start..end;
            }
        }
        let element = &self.header.elements[self.index];
        let records = self.records(element, attributes, big_endian);
        let mut cloud = match element.has_lists() {
            false if vertices.end == end => {
                return records.read_all(&self.input, vertices.start, element.count, self.input.length);
            }
            false => records.read(&self.input, vertices.start, element.count)?,
            true => self.read_between_lists(&records, vertices.start, big_endian)?,
        };
        if unpadded_length(&self.input, end, self.input.length)? > LINE_BREAK_BYTES {
            cloud.warnings.push(left_over(self.input.length - end));
        }
        Ok(cloud)
    }

    fn read_between_lists(&self, records: &Records, start: u64, big_endian: bool) -> Reading<Cloud> {
        let (element, mut packed) = (&self.header.elements[self.index], Vec::new());
        body::walk(&self.input, start, element, big_endian, |property, bytes| {
            packed.extend(bytes.iter().filter(|_| property.length.is_none()));
        })?;
        let mut cloud = records.allocate(element.count)?;
        records.scaled_for(records.brightest(&packed)).decode(&packed, &mut Block::of(&mut cloud));
        Ok(cloud)
    }

    /// The vertices as they would be without their lists.
    fn records(&self, element: &Element, attributes: &[Option<Attribute>], big_endian: bool) -> Records {
        let mut records =
            Records { size: 0, columns: Vec::new(), fields: self.slots.fields(), attributes: Vec::new() };
        for ((column, property), attribute) in element.scalars().enumerate().zip(attributes) {
            let (slot, offset) = (self.slots.slot_of(column), records.size);
            records
                .columns
                .extend(slot.map(|slot| Column { big_endian, ..Column::new(slot, offset, property.scalar) }));
            let stored =
                |attribute| AttributeColumn { big_endian, ..AttributeColumn::new(attribute, offset) };
            records.attributes.extend(attribute.clone().map(stored));
            records.size += property.scalar.bytes();
        }
        records
    }
}
