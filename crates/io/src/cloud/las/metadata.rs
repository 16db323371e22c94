//! The variable-length records: the coordinate system, and the meaning of each point's extra bytes.

use las::raw::vlr::RecordLength;
use las::raw::{Header, Vlr};
use laz::LazVlr;
use tiepoint_cloud::CoordinateSystem;

use super::{padded, unpadded};
use crate::cloud::read::Input;
use crate::cloud::records::{Column, Scalar};
use crate::problem::{Problem, Reading, check_claim};

/// Who defined a record, and its number.
pub type Key = (&'static str, u16);

pub const LASZIP: Key = (LazVlr::USER_ID, LazVlr::RECORD_ID);
const WELL_KNOWN_TEXT: Key = ("LASF_Projection", 2112);
const KEY_DIRECTORY: Key = ("LASF_Projection", 34735);
const KEY_DOUBLES: Key = ("LASF_Projection", 34736);
const KEY_TEXT: Key = ("LASF_Projection", 34737);
const EXTRA_BYTES: Key = ("LASF_Spec", 4);
const USED: [Key; 6] = [LASZIP, WELL_KNOWN_TEXT, KEY_DIRECTORY, KEY_DOUBLES, KEY_TEXT, EXTRA_BYTES];

/// In the header's global encoding: the coordinate system is well-known text, not keys.
pub const USES_TEXT: u16 = 1 << 4;
pub const RECORD_HEADER_BYTES: usize = 54;
const DESCRIPTOR_BYTES: usize = 192;
/// The types of extra bytes, whose numbers start at 1.
const EXTRA_TYPES: [Scalar; 10] = {
    use Scalar::*;
    [U8, I8, U16, I16, U32, I32, U64, I64, F32, F64]
};

/// The records that we have a use for.
#[derive(Default)]
pub struct Metadata(pub Vec<(Key, Vec<u8>)>);

impl Metadata {
    /// Reads the records before the points, and the extended ones after them.
    pub fn read(input: &Input, header: &Header) -> Reading<Self> {
        let mut metadata = Self::default();
        let before = (header.header_size.into(), header.number_of_variable_length_records, Scalar::U16);
        let after = header.evlr.map(|list| (list.start_of_first_evlr, list.number_of_evlrs, Scalar::U64));
        for (mut offset, count, length_type) in [before].into_iter().chain(after) {
            for _ in 0..count {
                let mut start = vec![0; RECORD_HEADER_BYTES - 2 + length_type.bytes()];
                check_claim(offset, input.length, 1)?;
                input.file.read_at(offset, &mut start)?;
                let length = length_type.read(&start[20..], false) as u64;
                offset += start.len() as u64;
                check_claim(length, input.length.saturating_sub(offset), 1)?;
                let key = (&*unpadded(&start[2..18]), u16::from_le_bytes([start[18], start[19]]));
                if let Some(&key) = USED.iter().find(|&&used| used == key) {
                    let mut data = vec![0; length as usize];
                    input.file.read_at(offset, &mut data)?;
                    metadata.0.push((key, data));
                }
                offset += length;
            }
        }
        Ok(metadata)
    }

    pub fn get(&self, key: Key) -> Option<&[u8]> {
        self.0.iter().find(|(own, _)| *own == key).map(|(_, data)| &data[..])
    }

    /// A file that has both forms says in its header which counts.
    pub fn coordinate_system(&self, header: &Header) -> Option<CoordinateSystem> {
        let text = self.get(WELL_KNOWN_TEXT).map(unpadded).filter(|text| !text.is_empty());
        let text = text.map(CoordinateSystem::Text);
        let doubles = self.get(KEY_DOUBLES).unwrap_or_default().as_chunks().0;
        let keys = self.get(KEY_DIRECTORY).map(|directory| CoordinateSystem::GeoKeys {
            directory: directory.as_chunks().0.iter().copied().map(u16::from_le_bytes).collect(),
            doubles: doubles.iter().copied().map(f64::from_le_bytes).collect(),
            text: String::from_utf8_lossy(self.get(KEY_TEXT).unwrap_or_default())
                .trim_end_matches('\0')
                .into(),
        });
        if header.global_encoding & USES_TEXT != 0 { text.or(keys) } else { keys.or(text) }
    }

    pub fn add_coordinate_system(&mut self, system: &CoordinateSystem) {
        match system {
            CoordinateSystem::Text(text) => self.0.push((WELL_KNOWN_TEXT, format!("{text}\0").into())),
            CoordinateSystem::GeoKeys { directory, doubles, text } => {
                self.0
                    .push((KEY_DIRECTORY, directory.iter().flat_map(|value| value.to_le_bytes()).collect()));
                let doubles: Vec<_> = doubles.iter().flat_map(|value| value.to_le_bytes()).collect();
                self.0.extend((!doubles.is_empty()).then_some((KEY_DOUBLES, doubles)));
                self.0.extend((!text.is_empty()).then(|| (KEY_TEXT, format!("{text}\0").into())));
            }
            _ => {}
        }
    }

    /// The name of each value in the bytes `start..end` of a point, and its column in slot 0 if it is one number.
    pub fn extra_values(&self, mut start: usize, end: usize) -> Reading<Vec<(String, Option<Column>)>> {
        let mut values = Vec::new();
        for descriptor in self.get(EXTRA_BYTES).unwrap_or_default().chunks_exact(DESCRIPTOR_BYTES) {
            let (kind, options) = (usize::from(descriptor[2]), descriptor[3]);
            let stated = |bit: u8, at: usize| {
                (options >> bit & 1 == 1).then(|| Scalar::F64.read(&descriptor[at..], false))
            };
            // Type 0 is plain bytes, and those past 10 are pairs and triples.
            let (bytes, column) = match kind {
                0 => (options.into(), None),
                1..=10 => {
                    let (scale, shift) = (stated(3, 112).unwrap_or(1.0), stated(4, 136).unwrap_or(0.0));
                    let column = Column { scale, shift, ..Column::new(0, start, EXTRA_TYPES[kind - 1]) };
                    (column.scalar.bytes(), Some(column))
                }
                11..=30 => (EXTRA_TYPES[(kind - 1) % 10].bytes() * kind.div_ceil(10), None),
                _ => return Err(Problem::damaged("its extra bytes have an unknown type")),
            };
            start += bytes;
            values.extend((start <= end).then(|| (unpadded(&descriptor[4..36]), column)));
        }
        Ok(values)
    }

    /// Declares three floats after each point, under the names that PDAL and CloudCompare give to normals.
    pub fn add_normals(&mut self) {
        let descriptors = ["NormalX", "NormalY", "NormalZ"]
            .map(|name| padded::<DESCRIPTOR_BYTES>(&format!("\0\0\x09\0{name}")));
        self.0.push((EXTRA_BYTES, descriptors.concat()));
    }

    /// The records as they are written. Fails if one is too long.
    pub fn to_bytes(&self) -> las::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        for ((user, record_id), data) in &self.0 {
            let length = u16::try_from(data.len()).map_err(|_| las::Error::VlrTooLong(data.len()))?;
            let (user_id, record_length_after_header) = (padded(user), RecordLength::Vlr(length));
            let record = Vlr {
                user_id,
                record_id: *record_id,
                record_length_after_header,
                data: data.clone(),
                ..Vlr::default()
            };
            record.write_to(&mut bytes)?;
        }
        Ok(bytes)
    }
}
