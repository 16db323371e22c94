//! The header and the records around the points that we write. They are the first part's, where those still hold.

use std::io::{self, Seek, Write};

use las::Version;
use las::raw::Header;
use las::raw::header::{Evlr, LargeFile};
use tiepoint_cloud::{Cloud, CoordinateSystem, LasMetadata, LasRecord};

use super::layout::Layout;
use super::metadata::{
    self, EXTERNAL_WAVEFORMS, EXTRA_BYTES, INTERNAL_WAVEFORMS, STANDARD_TIME, USES_TEXT, holds_waveforms,
    label, states_system, write_record,
};
use super::{SOFTWARE, padded, unpadded};
use crate::cloud::names::{GPS_TIME, SOURCE_ID, WAVE_PACKET, listed};
use crate::cloud::parts::Parts;

const COMPRESSED: u8 = 0x80;
const LATEST_MINOR_VERSION: u8 = 4;
const SECONDS_IN_A_WEEK: f64 = 604_800.0;

pub struct Frame {
    header: Header,
    records: Vec<LasRecord>,
    /// The parts so far.
    parts: u16,
    /// Whether the times are standard GPS time, once a part that has times has said so.
    standard_time: Option<bool>,
}

/// What the header says of the points.
#[derive(Default)]
pub struct Totals {
    pub bounds: Option<[[f64; 3]; 2]>,
    /// The points of each return number, from 0.
    pub returns: [u64; 16],
}

impl Frame {
    /// `system` is the coordinate system in a form that LAS holds, and `compression` the record of LAZ.
    pub fn new(
        parts: &mut Parts,
        first: &Cloud,
        layout: &Layout,
        system: Option<CoordinateSystem>,
        compression: Option<LasRecord>,
    ) -> Self {
        let stored = first.metadata.las.as_deref();
        let mut frame = Self {
            header: stored.and_then(header_of).unwrap_or_else(new_header),
            records: stored.map(|stored| stored.records.clone()).unwrap_or_default(),
            parts: 0,
            standard_time: None,
        };
        let keeps_system = stored.is_some_and(|stored| {
            let was_extended = stored.layout.point_format >= 6;
            stored.coordinate_system == parts.contents.coordinate_system
                && was_extended == layout.format.is_extended()
        });
        if !keeps_system {
            frame.state_system(parts, layout, system);
        }
        let descriptors = layout.descriptors();
        frame.records.extend((!descriptors.is_empty()).then(|| metadata::record(EXTRA_BYTES, descriptors)));
        frame.header.point_data_record_format =
            layout.format.0 | compression.as_ref().map_or(0, |_| COMPRESSED);
        frame.records.extend(compression);
        frame.choose_version(parts, layout, keeps_system);
        let header = &mut frame.header;
        header.point_data_record_length = layout.size as u16;
        [header.x_scale_factor, header.y_scale_factor, header.z_scale_factor] = layout.grid.steps;
        [header.x_offset, header.y_offset, header.z_offset] = layout.grid.offsets;
        if parts.contents.parts > 1 {
            header.file_source_id = 0;
        }
        frame
    }

    fn state_system(&mut self, parts: &mut Parts, layout: &Layout, system: Option<CoordinateSystem>) {
        if system.is_none() && parts.contents.coordinate_system.is_some() {
            parts.lose("cannot hold a coordinate system that is not well-known text; .e57 can");
        }
        let is_extended = layout.format.is_extended();
        let system = system.map(|system| match &system {
            CoordinateSystem::GeoKeys { .. } if is_extended => {
                system.to_wkt().map_or(system, CoordinateSystem::Text)
            }
            _ => system,
        });
        self.records.retain(|record| !states_system(record));
        self.records.splice(..0, system.iter().flat_map(metadata::system_records));
        let uses_text = system.map_or(is_extended, |system| matches!(system, CoordinateSystem::Text(_)));
        self.header.global_encoding =
            self.header.global_encoding & !USES_TEXT | if uses_text { USES_TEXT } else { 0 };
    }

    /// The input's version stays if it holds what is written, but 1.0 becomes 1.1.
    fn choose_version(&mut self, parts: &Parts, layout: &Layout, keeps_system: bool) {
        let header = &mut self.header;
        let needs_latest = parts.contents.parts > 1
            || (!keeps_system && header.global_encoding & USES_TEXT != 0)
            || self.records.iter().any(|record| record.extended && !holds_waveforms(record));
        let least = if needs_latest { LATEST_MINOR_VERSION } else { layout.format.minor_version() };
        let version = Version::new(1, header.version.minor.clamp(least, LATEST_MINOR_VERSION));
        if version != header.version {
            header.padding.clear();
        }
        (header.version, header.header_size) = (version, version.header_size() + header.padding.len() as u16);
    }

    /// Takes in what the next part's file says, and gives the source id for its points if they have none.
    pub fn add(&mut self, parts: &mut Parts, layout: &Layout, cloud: &Cloud) -> u16 {
        self.parts = if parts.contents.is_one_scan { 1 } else { self.parts.saturating_add(1) };
        let stored = cloud.metadata.las.as_deref();
        let header = stored.and_then(header_of);
        if let Some(header) = &header {
            let has_times = cloud.attribute(GPS_TIME).is_some();
            let standard = header.global_encoding & STANDARD_TIME != 0;
            if has_times && *self.standard_time.get_or_insert(standard) != standard {
                parts.lose(
                    "holds one kind of GPS time, but some scans count seconds of the week and others do not",
                );
            }
            if header.global_encoding & EXTERNAL_WAVEFORMS != 0 && cloud.attribute(WAVE_PACKET[0]).is_some() {
                parts.lose("keeps its waveforms in a .wdp file, so copy the input's to the output's name");
            }
        }
        if let Some(stored) = stored.filter(|_| self.parts > 1) {
            self.add_records(parts, stored);
        }
        // The numbers of the scans go on from the greatest id that came with any point.
        let greatest =
            layout.source_of(SOURCE_ID).map_or(0.0, |place| parts.contents.attributes[place].range.most);
        match header.filter(|header| unpadded(&header.generating_software) != SOFTWARE) {
            Some(_) if parts.contents.parts == 1 => 0,
            Some(header) if header.file_source_id != 0 => header.file_source_id,
            _ => (greatest as u16).saturating_add(self.parts),
        }
    }

    /// Those of a later part go after the points. A file has one record of each kind.
    fn add_records(&mut self, parts: &mut Parts, stored: &LasMetadata) {
        let earlier = self.records.len();
        for record in stored.records.iter().filter(|record| !states_system(record)) {
            let mut alike =
                self.records[..earlier].iter().filter(|own| label(own) == label(record)).peekable();
            if alike.peek().is_none() && self.header.version.minor == LATEST_MINOR_VERSION {
                self.records.push(LasRecord { extended: true, ..record.clone() });
            } else if alike.all(|own| own.data != record.data) {
                parts.lose(format!(
                    "holds the record {:?} of the first scan that has one, and not the others'",
                    label(record)
                ));
            }
        }
    }

    /// Writes what comes before the points.
    pub fn write_start(&mut self, writer: &mut (impl Write + Seek)) -> io::Result<()> {
        self.header.write_to(&mut *writer).map_err(io::Error::other)?;
        let before = || self.records.iter().filter(|record| !record.extended);
        before().try_for_each(|record| write_record(writer, record))?;
        self.header.number_of_variable_length_records = before().count() as u32;
        self.header.offset_to_point_data = writer.stream_position()?.try_into().map_err(io::Error::other)?;
        Ok(())
    }

    /// Writes what follows the points, and the finished header.
    pub fn finish(
        mut self,
        writer: &mut (impl Write + Seek),
        parts: &Parts,
        layout: &Layout,
        totals: &Totals,
    ) -> io::Result<()> {
        let (start, mut count, mut waveforms) = (writer.seek(io::SeekFrom::End(0))?, 0, None);
        for record in self.records.iter().filter(|record| record.extended) {
            if holds_waveforms(record) {
                waveforms = Some(writer.stream_position()?);
            }
            write_record(writer, record)?;
            count += 1;
        }
        let header = &mut self.header;
        header.evlr = (count > 0).then_some(Evlr { start_of_first_evlr: start, number_of_evlrs: count });
        header.start_of_waveform_data_packet_record = waveforms;
        header.global_encoding &= !INTERNAL_WAVEFORMS;
        header.global_encoding |= waveforms.map_or(0, |_| INTERNAL_WAVEFORMS);
        if let Some(place) = layout.source_of(GPS_TIME) {
            let is_standard = !parts.contents.attributes[place].lies_within(0.0, SECONDS_IN_A_WEEK);
            header.global_encoding &= !STANDARD_TIME;
            header.global_encoding |= u16::from(self.standard_time.unwrap_or(is_standard));
        }
        totals.enter(header, layout);
        writer.rewind()?;
        header.write_to(writer).map_err(io::Error::other)
    }
}

impl Totals {
    fn enter(&self, header: &mut Header, layout: &Layout) {
        [[header.min_x, header.min_y, header.min_z], [header.max_x, header.max_y, header.max_z]] =
            self.bounds.unwrap_or_default();
        let (count, [_, by_return @ ..]) = (self.returns.iter().sum(), self.returns);
        header.large_file =
            Some(LargeFile { number_of_point_records: count, number_of_points_by_return: by_return });
        let has_legacy_counts = !layout.format.is_extended() && count <= u32::MAX.into();
        let legacy = |count: u64| if has_legacy_counts { count as u32 } else { 0 };
        header.number_of_point_records = legacy(count);
        header.number_of_points_by_return = std::array::from_fn(|index| legacy(by_return[index]));
    }
}

/// What only LAS holds of the file that `cloud` came from, each as a message names it.
pub fn unheld(cloud: &Cloud) -> Vec<String> {
    let Some(stored) = cloud.metadata.las.as_deref() else { return Vec::new() };
    let mut labels: Vec<_> =
        stored.records.iter().filter(|record| !states_system(record)).map(label).collect();
    labels.dedup();
    let records =
        (!labels.is_empty()).then(|| format!("the LAS records {}", listed(labels.iter().map(|own| &**own))));
    let is_standard = header_of(stored).is_some_and(|header| header.global_encoding & STANDARD_TIME != 0);
    let time = cloud.attribute(GPS_TIME).filter(|_| is_standard);
    records
        .into_iter()
        .chain(time.map(|_| format!("the mark that {GPS_TIME} is adjusted standard GPS time")))
        .collect()
}

fn header_of(stored: &LasMetadata) -> Option<Header> {
    Header::read_from(&stored.header[..]).ok()
}

/// It has no date, so that the same points give the same bytes.
fn new_header() -> Header {
    let (system_identifier, generating_software) = (padded("OTHER"), padded(SOFTWARE));
    let version = Version::new(1, LATEST_MINOR_VERSION);
    Header { version, system_identifier, generating_software, ..Header::default() }
}
