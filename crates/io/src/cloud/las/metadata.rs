//! The variable-length records before and after the points, and the coordinate system that some of them state.

use std::io::{self, Write};

use las::raw::Header;
use laz::LazVlr;
use tiepoint_cloud::{Blob, CoordinateSystem, LasRecord};

use super::{padded, unpadded};
use crate::cloud::read::Input;
use crate::cloud::records::Scalar;
use crate::problem::{Reading, check_claim};

/// Who defined a record, and its number.
pub type Key = (&'static str, u16);

pub const LASZIP: Key = (LazVlr::USER_ID, LazVlr::RECORD_ID);
pub const EXTRA_BYTES: Key = ("LASF_Spec", 4);
const PROJECTION: &str = "LASF_Projection";
const WELL_KNOWN_TEXT: Key = (PROJECTION, 2112);
const KEY_DIRECTORY: Key = (PROJECTION, 34735);
const KEY_DOUBLES: Key = (PROJECTION, 34736);
const KEY_TEXT: Key = (PROJECTION, 34737);
/// The copies of the system that libLAS and PDAL add.
const SYSTEM_COPIES: [Key; 2] = [("liblas", 2112), ("PDAL", 4225)];
/// Besides COPC's records, these describe the very bytes of their file. The last is LAStools' spatial index.
const STORAGE: [Key; 5] = [LASZIP, EXTRA_BYTES, ("entwine", 1), ("entwine", 1000), ("LAStools", 30)];

/// In the header's global encoding: times are adjusted standard GPS time, not seconds of the week.
pub const STANDARD_TIME: u16 = 1;
/// The waveforms are a record of this file.
pub const INTERNAL_WAVEFORMS: u16 = 1 << 1;
/// The waveforms are in a `.wdp` file beside this one.
pub const EXTERNAL_WAVEFORMS: u16 = 1 << 2;
/// The coordinate system is well-known text, not keys.
pub const USES_TEXT: u16 = 1 << 4;

/// Of a record's header, without its length.
const HEADER_BYTES: usize = 52;
const LENGTH: usize = 20;

/// The records of a file.
#[derive(Default)]
pub struct Metadata {
    pub records: Vec<LasRecord>,
    pub warnings: Vec<String>,
}

impl Metadata {
    /// Reads the records before the points, and the extended ones after them.
    pub fn read(input: &Input, header: &Header) -> Reading<Self> {
        let (mut metadata, mut offset) = (Self::default(), u64::from(header.header_size));
        let points = u64::from(header.offset_to_point_data);
        check_claim(points, input.length, 1)?;
        for _ in 0..header.number_of_variable_length_records {
            let has_room = offset + HEADER_BYTES as u64 + 2 <= points;
            let record = has_room.then(|| read_record(input, &mut offset, false)).transpose()?;
            match record.filter(|_| offset <= points) {
                Some(record) => metadata.records.push(record),
                None => {
                    let (stated, found) = (header.number_of_variable_length_records, metadata.records.len());
                    metadata.warnings.push(format!(
                        "its header counts {stated} variable-length records, but it holds {found}"
                    ));
                    break;
                }
            }
        }
        let (mut offset, count) = extended_records(header).unwrap_or_default();
        for _ in 0..count {
            metadata.records.push(read_record(input, &mut offset, true)?);
        }
        Ok(metadata)
    }

    /// The contents of each record with this key.
    pub fn all(&self, key: Key) -> Reading<Vec<Vec<u8>>> {
        self.records.iter().filter(|record| is(record, key)).map(|record| Ok(record.data.to_vec()?)).collect()
    }

    pub fn get(&self, key: Key) -> Reading<Option<Vec<u8>>> {
        Ok(self.all(key)?.into_iter().next())
    }

    /// A file that has both forms says in its header which counts.
    pub fn coordinate_system(&self, header: &Header) -> Reading<Option<CoordinateSystem>> {
        let text = self.get(WELL_KNOWN_TEXT)?.map(|text| unpadded(&text)).filter(|text| !text.is_empty());
        let text = text.map(CoordinateSystem::Text);
        let (doubles, words) =
            (self.get(KEY_DOUBLES)?.unwrap_or_default(), self.get(KEY_TEXT)?.unwrap_or_default());
        let keys = self.get(KEY_DIRECTORY)?.map(|directory| CoordinateSystem::GeoKeys {
            directory: directory.as_chunks().0.iter().copied().map(u16::from_le_bytes).collect(),
            doubles: doubles.as_chunks().0.iter().copied().map(f64::from_le_bytes).collect(),
            text: String::from_utf8_lossy(&words).trim_end_matches('\0').into(),
        });
        Ok(if header.global_encoding & USES_TEXT != 0 { text.or(keys) } else { keys.or(text) })
    }
}

/// The offset and the number of the records after the points. In LAS 1.3, the waveforms are the only one.
pub fn extended_records(header: &Header) -> Option<(u64, u32)> {
    let listed = header.evlr.map(|list| (list.start_of_first_evlr, list.number_of_evlrs));
    let waveforms = header.start_of_waveform_data_packet_record.map(|start| (start, 1));
    let waveforms = waveforms.filter(|_| header.global_encoding & INTERNAL_WAVEFORMS != 0);
    let follows_points =
        |&(start, count): &(u64, u32)| count > 0 && start >= header.offset_to_point_data.into();
    listed.filter(follows_points).or(waveforms.filter(follows_points))
}

/// Reads the record at `offset`, and moves that past it.
fn read_record(input: &Input, offset: &mut u64, extended: bool) -> Reading<LasRecord> {
    let length_type = if extended { Scalar::U64 } else { Scalar::U16 };
    let mut header = vec![0; HEADER_BYTES + length_type.bytes()];
    check_claim(*offset, input.length, 1)?;
    input.file.read_at(*offset, &mut header)?;
    let (start, length) = (*offset + header.len() as u64, length_type.read(&header[LENGTH..], false) as u64);
    check_claim(length, input.length.saturating_sub(start), 1)?;
    *offset = start + length;
    let file = input.file.clone();
    let data = Blob::new(length, move |at, buffer| file.read_at(start + at, buffer));
    Ok(LasRecord {
        user: *header[2..].first_chunk().expect("the header has a user"),
        id: u16::from_le_bytes([header[18], header[19]]),
        description: *header.last_chunk().expect("the header has a description"),
        // Only long records keep their file open.
        data: if length > u16::MAX.into() { data } else { data.to_vec()?.into() },
        extended,
    })
}

/// Writes a record. One that is not extended must have at most 65,535 bytes.
pub fn write_record(writer: &mut impl Write, record: &LasRecord) -> io::Result<()> {
    let length = record.data.length().to_le_bytes();
    let length = &length[..if record.extended { 8 } else { 2 }];
    writer.write_all(
        &[&[0; 2], &record.user[..], &record.id.to_le_bytes(), length, &record.description].concat(),
    )?;
    record.data.copy(|bytes| writer.write_all(bytes))
}

/// A record of our own. It is extended only if it is too long not to be.
pub fn record((user, id): Key, data: Vec<u8>) -> LasRecord {
    let extended = data.len() > u16::MAX.into();
    LasRecord { user: padded(user), id, description: padded(""), data: data.into(), extended }
}

fn is(record: &LasRecord, (user, id): Key) -> bool {
    record.id == id && unpadded(&record.user) == user
}

/// Whether a record would be wrong in any other file.
pub fn describes_storage(record: &LasRecord) -> bool {
    unpadded(&record.user) == "copc" || STORAGE.into_iter().any(|key| is(record, key))
}

/// Whether a record holds the waveforms. Writers disagree on how its user is spelled.
pub fn holds_waveforms(record: &LasRecord) -> bool {
    record.extended && record.id == u16::MAX && unpadded(&record.user).starts_with("LAS")
}

pub fn states_system(record: &LasRecord) -> bool {
    unpadded(&record.user) == PROJECTION || SYSTEM_COPIES.into_iter().any(|key| is(record, key))
}

/// What a message calls a record.
pub fn label(record: &LasRecord) -> String {
    format!("{} {}", unpadded(&record.user), record.id)
}

/// The records that state `system`.
pub fn system_records(system: &CoordinateSystem) -> Vec<LasRecord> {
    match system {
        CoordinateSystem::Text(text) => vec![record(WELL_KNOWN_TEXT, format!("{text}\0").into())],
        CoordinateSystem::GeoKeys { directory, doubles, text } => {
            let directory = directory.iter().flat_map(|value| value.to_le_bytes()).collect();
            let doubles: Vec<_> = doubles.iter().flat_map(|value| value.to_le_bytes()).collect();
            let mut records = vec![record(KEY_DIRECTORY, directory)];
            records.extend((!doubles.is_empty()).then(|| record(KEY_DOUBLES, doubles)));
            records.extend((!text.is_empty()).then(|| record(KEY_TEXT, format!("{text}\0").into())));
            records
        }
        _ => Vec::new(),
    }
}
