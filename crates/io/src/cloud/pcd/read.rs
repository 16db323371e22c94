//! Reads the points of a PCD file, in any of its three encodings.

use std::iter::repeat_n;

use rayon::prelude::*;
use tiepoint_cloud::{Attribute, Cloud, Pose, ScanGrid, Values};

use super::header::{Encoding, Field, Header};
use crate::cloud::Fields;
use crate::cloud::lists::Block;
use crate::cloud::properties::{self, Property};
use crate::cloud::read::{Detail, Input, Scans};
use crate::cloud::records::{AttributeColumn, Column, Records, Scalar};
use crate::cloud::rows::{Cell, Rows};
use crate::cloud::slots::{COLOUR, POSITION, Slots, is_colour};
use crate::cloud::surplus::{left_over, miscounted};
use crate::problem::{Problem, Reading, check_claim};
use crate::text::is_remark;

/// Three bytes of LZF give at most 264.
const LZF_EXPANSION: u64 = 88;
const BLOCK: usize = 1 << 14;
/// The attribute that the fourth byte of the field `rgba` becomes.
const ALPHA: &str = "alpha";

struct Points {
    input: Input,
    header: Header,
    /// The bytes and the lines of the header.
    start: (u64, usize),
    slots: Slots,
    /// The field that holds all three colours, if one does.
    packed: Option<usize>,
    /// Where each field starts in a point, and last the bytes of a point.
    offsets: Vec<usize>,
}

pub fn open(input: Input) -> Reading<Scans> {
    let mut lines = input.lines(0)?;
    let header = Header::read(&mut lines)?;
    let mut slots = properties::slots(&described(&header));
    if !slots.has(POSITION) {
        return Err(Problem::damaged("it has no fields x, y and z"));
    }
    let is_packed =
        |field: &Field| matches!(&*field.name, "rgb" | "rgba") && field.bytes() == 4 && field.count == 1;
    let packed = header.fields.iter().position(is_packed);
    if packed.is_some() {
        slots.0[COLOUR..][..3].fill(packed);
    }
    let (count, values) = (header.points, header.fields.iter().map(|field| field.count as u64).sum());
    let expansion = if header.encoding == Encoding::Compressed { LZF_EXPANSION } else { 1 };
    check_claim(count.max(1).saturating_mul(values), input.length, expansion)?;
    let mut offsets = vec![0];
    header.fields.iter().for_each(|field| offsets.push(offsets[offsets.len() - 1] + field.bytes()));
    let points = Points { input, header, start: (lines.offset, lines.taken), slots, packed, offsets };
    Ok(Scans::one_in_detail(count, Vec::new(), move |detail| points.read(detail)))
}

fn described(header: &Header) -> Vec<Property<'_>> {
    header
        .fields
        .iter()
        .map(|own| Property { name: &own.name, scalar: own.scalar, count: own.count })
        .collect()
}

impl Points {
    fn read(&self, detail: Detail) -> Reading<Cloud> {
        let (header, mut attributes) =
            (&self.header, properties::attributes(&described(&self.header), &self.slots, detail));
        let has_alpha = |&field: &usize| {
            header.fields[field].name == "rgba" && header.fields.iter().all(|own| own.name != ALPHA)
        };
        let alpha = self.packed.filter(has_alpha);
        if let Some(field) = alpha {
            attributes[field] = Some(Attribute::new(ALPHA, Vec::<u8>::new()));
        }
        let mut cloud = match header.encoding {
            Encoding::Ascii => self.read_ascii(attributes.clone()),
            Encoding::Binary => self.records(&attributes).read_all(
                &self.input,
                self.start.0,
                header.points,
                self.input.length,
            ),
            Encoding::Compressed => self.read_compressed(&self.records(&attributes)),
        }?;
        properties::take_reflectance(&mut cloud, &self.slots, &attributes);
        // PCL leaves that byte at one of these where there is no transparency.
        let is_unused = |own: &Attribute| {
            [0, u8::MAX].iter().any(|level| own.values.bytes().iter().all(|own| own == level))
        };
        cloud.attributes.retain(|own| alpha.is_none() || own.name != ALPHA || !is_unused(own));
        (cloud.viewpoint, cloud.metadata.pose) = (header.sensor.map(|pose| pose.translation), header.sensor);
        cloud.metadata.pose.take_if(|pose| pose.rotation == Pose::IDENTITY.rotation);
        cloud.metadata.pose_is_viewpoint = cloud.metadata.pose.is_some();
        let [width, height] = header.grid;
        if height > 1 && width.checked_mul(height) == Some(cloud.points.len() as u64) {
            cloud.metadata.grid =
                Some(ScanGrid { cells: cloud.points.len(), line: width as u32, by_columns: false });
        }
        Ok(cloud)
    }

    fn read_ascii(&self, mut attributes: Vec<Option<Attribute>>) -> Reading<Cloud> {
        // Packed colours are read as the number that they are written as, and then unpacked.
        let packed = self.packed.map(|field| {
            let values = if self.header.fields[field].scalar.is_float() {
                Values::F32(Vec::new())
            } else {
                Values::I64(Vec::new())
            };
            let has_alpha = attributes[field].replace(Attribute::new("", values)).is_some();
            (attributes[..field].iter().flatten().count(), has_alpha)
        });
        let cells = self.header.fields.iter().zip(properties::cells(&self.slots, &attributes));
        // Padding is left out of text.
        let cells = cells
            .filter(|(field, _)| field.name != "_")
            .flat_map(|(field, cell)| repeat_n(cell, field.count));
        let fields = Fields { colours: self.slots.has(COLOUR) && packed.is_none(), ..self.slots.fields() };
        let mut rows = Rows::new(cells.collect::<Vec<Cell>>(), fields);
        (rows.attributes, rows.colours_may_be_fractions) =
            (attributes.into_iter().flatten().collect(), self.has_float_colours());
        let mut lines = self.input.lines(self.start.0)?;
        lines.taken = self.start.1;
        let mut cloud = rows.read(&mut lines, self.header.points)?;
        if !lines.sample()?.all(is_remark) {
            match rows.read_up_to(&mut self.input.lines(self.start.0)?, u64::MAX) {
                Ok(all) => {
                    cloud = all.cloud;
                    cloud.warnings.push(miscounted(self.header.points, cloud.points.len() as u64));
                }
                Err(_) => cloud.warnings.push(left_over(self.input.length - self.start.0 - lines.offset)),
            }
        }
        if let Some((place, has_alpha)) = packed {
            unpack_colours(&mut cloud, place, has_alpha);
        }
        Ok(cloud)
    }

    fn has_float_colours(&self) -> bool {
        self.packed.is_none()
            && self.slots.0[COLOUR].is_some_and(|red| self.header.fields[red].scalar.is_float())
    }

    fn records(&self, attributes: &[Option<Attribute>]) -> Records {
        let column = |(slot, field): (usize, usize)| match self.packed {
            // Blue is the lowest byte.
            Some(_) if is_colour(slot) => {
                Column::new(slot, self.offsets[field] + COLOUR + 2 - slot, Scalar::U8)
            }
            _ => Column::new(slot, self.offsets[field], self.header.fields[field].scalar),
        };
        let attribute = |(field, attribute): (usize, &Option<Attribute>)| {
            let within = if self.packed == Some(field) { 3 } else { 0 };
            Some(AttributeColumn::new(attribute.clone()?, self.offsets[field] + within))
        };
        Records {
            size: self.offsets[self.header.fields.len()],
            columns: self.slots.filled().map(column).collect(),
            fields: self.slots.fields(),
            attributes: attributes.iter().enumerate().filter_map(attribute).collect(),
        }
    }

    fn read_compressed(&self, records: &Records) -> Reading<Cloud> {
        let bytes = self.decompress(records.size as u64)?;
        let count = bytes.len() / records.size;
        // For an offset in a record: the values of its field from point `first` on, their size, and the offset in them.
        let locate = |offset: usize, first: usize| {
            let field = self.offsets.partition_point(|&start| start <= offset) - 1;
            let (start, size) = (self.offsets[field], self.header.fields[field].bytes());
            (&bytes[start * count..][first * size..count * size], size, offset - start)
        };
        let greatest = |column: &Column| {
            let (values, size, offset) = locate(column.offset, 0);
            Column { offset, ..*column }.greatest(values, size)
        };
        let brightest =
            records.columns.iter().filter(|own| own.is_float_colour()).map(greatest).fold(0.0, f64::max);
        let (mut cloud, records) = (records.allocate(count as u64)?, records.scaled_for(brightest));
        Block::of(&mut cloud).cut(BLOCK).into_par_iter().enumerate().for_each(|(index, mut block)| {
            for column in &records.columns {
                let (values, size, offset) = locate(column.offset, index * BLOCK);
                Column { offset, ..*column }.decode(values, size, &mut block);
            }
            for (place, column) in records.attributes.iter().enumerate() {
                let (values, size, offset) = locate(column.offset, index * BLOCK);
                AttributeColumn { offset, ..column.clone() }.decode(values, size, block.attribute(place));
            }
        });
        cloud.warnings.extend(
            (count as u64 != self.header.points).then(|| miscounted(self.header.points, count as u64)),
        );
        Ok(cloud)
    }

    /// The data, which is whole points of `size` bytes.
    fn decompress(&self, size: u64) -> Reading<Vec<u8>> {
        let mut sizes = [[0; 4]; 2];
        self.input.file.read_at(self.start.0, sizes.as_flattened_mut())?;
        let [stored, decoded] = sizes.map(|size| u64::from(u32::from_le_bytes(size)));
        check_claim(self.start.0 + 8 + stored, self.input.length, 1)?;
        check_claim(decoded, stored, LZF_EXPANSION)?;
        check_claim(self.header.points.saturating_mul(size), decoded, 1)?;
        if decoded == 0 {
            return Err(Problem::NoPoints);
        }
        if !decoded.is_multiple_of(size) {
            return Err(Problem::damaged("its data is longer than its header says"));
        }
        let mut compressed = vec![0; stored as usize];
        self.input.file.read_at(self.start.0 + 8, &mut compressed)?;
        lzf_rust::decompress_into_vec(&compressed, decoded as usize).map_err(Problem::damaged)
    }
}

/// Turns the attribute at `place` into colours, and into an alpha if it has one.
fn unpack_colours(cloud: &mut Cloud, place: usize, has_alpha: bool) {
    let words: Vec<[u8; 4]> = match cloud.attributes.remove(place).values {
        Values::F32(list) => list.into_iter().map(f32::to_be_bytes).collect(),
        Values::I64(list) => list.into_iter().map(|word| (word as u32).to_be_bytes()).collect(),
        _ => unreachable!("packed colours are read in one of these types"),
    };
    cloud.colours = Some(words.iter().map(|&[_, colour @ ..]| colour.map(u16::from)).collect());
    if has_alpha {
        cloud
            .attributes
            .insert(place, Attribute::new(ALPHA, words.iter().map(|word| word[0]).collect::<Vec<_>>()));
    }
}
