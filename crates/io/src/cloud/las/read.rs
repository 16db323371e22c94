//! Reads the points of a LAS or LAZ file, with all their fields.

use std::io::BufReader;

use las::raw::Header;
use tiepoint_cloud::{Attribute, Cloud, LasLayout, LasMetadata, Values};

use super::chunks::Chunks;
use super::fields::{Field, PointFormat};
use super::metadata::{EXTRA_BYTES, LASZIP, Metadata, describes_storage, extended_records};
use super::{SOFTWARE, extra, unpadded};
use crate::cloud::Fields;
use crate::cloud::lists::{drop_if_zero, widen_colours};
use crate::cloud::names::{NUMBER_OF_RETURNS, Namer, RETURN_NUMBER, SOURCE_ID, WITHHELD};
use crate::cloud::read::{Detail, Input, Scans};
use crate::cloud::records::{AttributeColumn, Column, Records, Scalar};
use crate::cloud::slots::{CLASS, COLOUR, INTENSITY, NORMAL, Slots};
use crate::cloud::surplus::miscounted;
use crate::problem::{Problem, Reading};

/// In the number of the point format.
const COMPRESSED: u8 = 0xC0;

struct Points {
    input: Input,
    header: Header,
    records: Records,
    /// How many of the records' attributes are standard fields. The rest are extra bytes.
    standard: usize,
    /// The number that the header gives.
    claimed: u64,
    chunks: Option<Chunks>,
    metadata: LasMetadata,
    warnings: Vec<String>,
}

pub fn open(input: Input) -> Reading<Scans> {
    let points = Points::open(input)?;
    let count = points.chunks.as_ref().map_or(points.claimed, Chunks::points);
    let (system, record_bytes) = (points.metadata.coordinate_system.clone(), points.records.size as u64);
    Ok(Scans {
        system,
        record_bytes,
        ..Scans::one_in_detail(count, Vec::new(), move |detail| points.read(detail))
    })
}

impl Points {
    fn open(input: Input) -> Reading<Self> {
        let (header, format) = read_header(&input)?;
        let (mut metadata, mut records) =
            (Metadata::read(&input, &header)?, standard_records(&header, format));
        let standard = records.attributes.len();
        let extras = extra::columns(&metadata.all(EXTRA_BYTES)?.concat(), format.bytes(), records.size)?;
        let normals = add_extras(&mut records, extras);
        let counts = counts(&header, &mut metadata.warnings);
        let (start, claimed) = (header.offset_to_point_data.into(), counts[0]);
        let chunks = if header.point_data_record_format & COMPRESSED == 0 {
            records.check_room(&input, start, claimed).map(|()| None)?
        } else {
            let unstated = || Problem::damaged("it does not say how it is compressed");
            let settings = metadata.get(LASZIP)?.ok_or_else(unstated)?;
            // Where an old format's last compressed point lies cannot be told without a count, so the greater goes first.
            let find = |count| Chunks::find(&input, &settings, start, count, records.size);
            Some(find(counts[1]).or_else(|_| find(claimed))?)
        };
        let layout = LasLayout {
            minor_version: header.version.minor,
            point_format: format.0,
            scales: [header.x_scale_factor, header.y_scale_factor, header.z_scale_factor],
            offsets: [header.x_offset, header.y_offset, header.z_offset],
            eight_bit_colours: false,
            extra_names: Vec::new(),
            normals,
        };
        let mut bytes = vec![0; header.header_size.max(header.version.header_size()).into()];
        input.file.read_at(0, &mut bytes)?;
        let coordinate_system = metadata.coordinate_system(&header)?;
        let Metadata { records: mut kept, warnings } = metadata;
        kept.retain(|record| !describes_storage(record));
        let metadata = LasMetadata { layout, header: bytes, records: kept, coordinate_system };
        Ok(Self { input, header, records, standard, claimed, chunks, metadata, warnings })
    }

    fn read(&self, detail: Detail) -> Reading<Cloud> {
        let mut records = self.records.clone();
        if detail == Detail::Plain {
            records.attributes.truncate(self.standard);
            records.attributes.retain(|own| own.attribute.name == WITHHELD);
        }
        let mut cloud = match &self.chunks {
            Some(chunks) => chunks.read(&self.input, &records, detail)?,
            None => {
                let end = extended_records(&self.header).map_or(self.input.length, |(start, _)| start);
                records.read_all(&self.input, self.header.offset_to_point_data.into(), self.claimed, end)?
            }
        };
        if self.chunks.as_ref().is_some_and(|chunks| chunks.points() != self.claimed) {
            cloud.warnings.push(miscounted(self.claimed, cloud.points.len() as u64));
        }
        drop_if_zero(&mut cloud.colours);
        drop_if_zero(&mut cloud.intensities);
        drop_if_zero(&mut cloud.classes);
        let mut extras = cloud.attributes.split_off(self.standard.min(cloud.attributes.len()));
        self.drop_unused_fields(&mut cloud);
        let mut namer = Namer::new(cloud.attributes.iter().map(|own| &*own.name));
        extras.iter_mut().for_each(|extra| extra.name = namer.name(&extra.name));
        let mut metadata = self.metadata.clone();
        metadata.layout.extra_names = extras.iter().map(|extra| extra.name.clone()).collect();
        cloud.attributes.extend(extras);
        metadata.layout.eight_bit_colours = widen_colours(&mut cloud);
        cloud.metadata.las = Some(Box::new(metadata));
        cloud.warnings.extend_from_slice(&self.warnings);
        Ok(cloud)
    }

    /// Sets the withheld points aside, and drops each standard field that has only what a writer puts for none.
    fn drop_unused_fields(&self, cloud: &mut Cloud) {
        let all_ones = |name| match cloud.attribute(name).map(|own| &own.values) {
            Some(Values::U8(list)) => list.iter().all(|&value| value == 1),
            Some(Values::U16(list)) => list.iter().all(|&value| value == 1),
            _ => false,
        };
        let single_returns = all_ones(RETURN_NUMBER) && all_ones(NUMBER_OF_RETURNS);
        // We number the scans of a file from 1, so this id did not come with the points.
        let numbered_by_us = unpadded(&self.header.generating_software) == SOFTWARE && all_ones(SOURCE_ID);
        cloud.attributes.retain(|own| match &*own.name {
            RETURN_NUMBER | NUMBER_OF_RETURNS => !single_returns,
            SOURCE_ID if numbered_by_us => false,
            _ => own
                .values
                .bytes()
                .chunks(4096)
                .any(|bytes| bytes.iter().fold(0, |bits, byte| bits | byte) != 0),
        });
        if let Some(place) = cloud.attributes.iter().position(|own| own.name == WITHHELD) {
            let flags = cloud.attributes.remove(place).values;
            let flags = flags.bytes();
            cloud.withhold(|index| flags[index] != 0);
        }
    }
}

fn read_header(input: &Input) -> Reading<(Header, PointFormat)> {
    let header = Header::read_from(BufReader::new(input.from(0))).map_err(|error| match error {
        las::Error::Io(error) => error.into(),
        error => Problem::damaged(error),
    })?;
    let format = PointFormat(header.point_data_record_format & !COMPRESSED);
    if format.0 > PointFormat::LAST {
        return Err(Problem::damaged(format!("LAS has no point format {}", format.0)));
    }
    if usize::from(header.point_data_record_length) < format.bytes() {
        return Err(Problem::damaged("its points are shorter than their format"));
    }
    Ok((header, format))
}

/// The lower and the higher of the header's two counts. A count of 0 is not stated.
fn counts(header: &Header, warnings: &mut Vec<String>) -> [u64; 2] {
    let legacy = u64::from(header.number_of_point_records);
    let large = header.large_file.map_or(0, |large| large.number_of_point_records);
    if legacy == 0 || large == 0 || legacy == large {
        return [legacy.max(large); 2];
    }
    warnings.push(format!(
        "its header has two counts of its points, {legacy} and {large}; it was read to its end"
    ));
    [legacy.min(large), legacy.max(large)]
}

fn standard_records(header: &Header, format: PointFormat) -> Records {
    let scales = [header.x_scale_factor, header.y_scale_factor, header.z_scale_factor];
    let shifts = [header.x_offset, header.y_offset, header.z_offset];
    let axis = |axis: usize| Column {
        scale: scales[axis],
        shift: shifts[axis],
        ..Column::new(axis, 4 * axis, Scalar::I32)
    };
    let class =
        Column::new(CLASS, format.class().0, if format.is_extended() { Scalar::U8 } else { Scalar::U5 });
    let mut columns = vec![axis(0), axis(1), axis(2), Column::new(INTENSITY, 12, Scalar::U16), class];
    if let Some(red) = format.colour() {
        columns.extend((0..3).map(|band| Column::new(COLOUR + band, red + 2 * band, Scalar::U16)));
    }
    let fields =
        Fields { colours: format.colour().is_some(), intensities: true, normals: false, classes: true };
    let attributes = format.fields().iter().map(Field::column).collect();
    Records { size: header.point_data_record_length.into(), columns, fields, attributes }
}

/// Adds the extra values as normals and as attributes, and gives those that are the normals.
fn add_extras(records: &mut Records, extras: Vec<AttributeColumn>) -> Vec<Attribute> {
    let names = extras.iter().map(|own| if own.attribute.width == 1 { &*own.attribute.name } else { "" });
    let named = Slots::named(&names.collect::<Vec<_>>());
    let places: Vec<usize> = named.0[NORMAL..CLASS].iter().flatten().copied().collect();
    for (&place, slot) in places.iter().zip(NORMAL..) {
        let AttributeColumn { attribute, offset, .. } = &extras[place];
        let column = Column::new(slot, *offset, Scalar::of(attribute.value_type()));
        records.columns.push(Column { scale: attribute.scale, shift: attribute.offset, ..column });
        records.fields.normals = true;
    }
    let normals = places.iter().map(|&place| extras[place].attribute.clone()).collect();
    let others = extras.into_iter().enumerate().filter(|(place, _)| !places.contains(place));
    records.attributes.extend(others.map(|(_, column)| column));
    normals
}
