//! Reads the points of a LAS or LAZ file.

use std::io::BufReader;

use las::point::Format;
use las::raw::Header;

use super::chunks::Chunks;
use super::metadata::{LASZIP, Metadata};
use super::{SOFTWARE, unpadded};
use crate::cloud::Fields;
use crate::cloud::lists::drop_if_zero;
use crate::cloud::read::{Input, Scans};
use crate::cloud::records::{Column, Records, Scalar};
use crate::cloud::slots::{CLASS, COLOUR, INTENSITY, NORMAL, Slots};
use crate::problem::{Problem, Reading};

/// In the number of the point format.
const COMPRESSED: u8 = 0xC0;

pub fn open(input: Input) -> Reading<Scans> {
    let header = Header::read_from(BufReader::new(input.from(0))).map_err(|error| match error {
        las::Error::Io(error) => error.into(),
        error => Problem::damaged(error),
    })?;
    let format = Format::new(header.point_data_record_format & !COMPRESSED).map_err(Problem::damaged)?;
    if header.point_data_record_length < format.len() {
        return Err(Problem::damaged("its points are shorter than their format"));
    }
    let metadata = Metadata::read(&input, &header)?;
    let mut records = standard_records(&header, &format);
    let mut unread =
        if unpadded(&header.generating_software) == SOFTWARE { Vec::new() } else { others(&format) };
    unread.extend(add_normals(
        &mut records,
        metadata.extra_values(format.len().into(), header.point_data_record_length.into())?,
    ));
    let large = header.large_file.map(|large| large.number_of_point_records).filter(|&count| count > 0);
    let (start, count) =
        (header.offset_to_point_data.into(), large.unwrap_or(header.number_of_point_records.into()));
    let chunks = if header.point_data_record_format & COMPRESSED == 0 || count == 0 {
        records.check_room(&input, start, count).map(|()| None)?
    } else {
        let settings =
            metadata.get(LASZIP).ok_or_else(|| Problem::damaged("it does not say how it is compressed"))?;
        Some(Chunks::find(&input, settings, start, count, records.size)?)
    };
    let system = metadata.coordinate_system(&header);
    Ok(Scans::one(count, unread, move || {
        let mut cloud = match &chunks {
            Some(chunks) => chunks.read(&input, &records),
            None => records.read(&input, start, count),
        }?;
        drop_if_zero(&mut cloud.colours);
        drop_if_zero(&mut cloud.intensities);
        drop_if_zero(&mut cloud.classes);
        cloud.coordinate_system = system.clone();
        Ok(cloud)
    }))
}

fn standard_records(header: &Header, format: &Format) -> Records {
    let scales = [header.x_scale_factor, header.y_scale_factor, header.z_scale_factor];
    let shifts = [header.x_offset, header.y_offset, header.z_offset];
    let axis = |axis: usize| Column {
        scale: scales[axis],
        shift: shifts[axis],
        ..Column::new(axis, 4 * axis, Scalar::I32)
    };
    let (class, colour) = match format.is_extended {
        true => (Column::new(CLASS, 16, Scalar::U8), 30),
        false => (Column::new(CLASS, 15, Scalar::U5), if format.has_gps_time { 28 } else { 20 }),
    };
    let mut columns = vec![axis(0), axis(1), axis(2), Column::new(INTENSITY, 12, Scalar::U16), class];
    if format.has_color {
        columns.extend((0..3).map(|band| Column::new(COLOUR + band, colour + 2 * band, Scalar::U16)));
    }
    let fields = Fields { colours: format.has_color, intensities: true, normals: false, classes: true };
    Records { size: header.point_data_record_length.into(), columns, fields }
}

/// Takes normals from among the extra values, and gives the names of the rest.
fn add_normals(records: &mut Records, extra: Vec<(String, Option<Column>)>) -> Vec<String> {
    let (names, columns): (Vec<_>, Vec<_>) = extra.into_iter().unzip();
    let (named, mut slots) = (Slots::named(&names), Slots::default());
    let normal = (NORMAL..CLASS).map(|slot| Some(Column { slot, ..columns[named.0[slot]?]? }));
    if let Some(normal) = normal.collect::<Option<Vec<_>>>() {
        records.columns.extend(normal);
        records.fields.normals = true;
        slots.0[NORMAL..CLASS].copy_from_slice(&named.0[NORMAL..CLASS]);
    }
    slots.unused(&names)
}

/// What points of this format hold besides what is read.
fn others(format: &Format) -> Vec<String> {
    let others = [
        (true, "return numbers"),
        (true, "scan angles"),
        (true, "flags"),
        (true, "source ids"),
        (format.has_gps_time, "GPS times"),
        (format.has_nir, "near infrared"),
        (format.has_waveform, "waveforms"),
    ];
    others.into_iter().filter(|&(present, _)| present).map(|(_, name)| name.into()).collect()
}
