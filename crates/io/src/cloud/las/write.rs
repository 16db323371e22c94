//! Writes clouds as LAS 1.4 or LAZ: in point format 6 or 7, or in 0 or 2 if the coordinate system is GeoTIFF's
//! keys, which the later formats do not allow.

use std::io::{self, Seek, Write};

use las::Version;
use las::point::Format;
use las::raw::Header;
use las::raw::header::LargeFile;
use laz::{LazItemRecordBuilder, LazVlr, ParLasZipCompressor};
use tiepoint_cloud::CoordinateSystem;

use super::metadata::{LASZIP, Metadata, USES_TEXT};
use super::scales::{Grid, Levels};
use super::{SOFTWARE, padded};
use crate::cloud::Fields;
use crate::cloud::contents::enclose;
use crate::cloud::parts::{Parts, Point};
use crate::cloud::system::for_las;

const COMPRESSED: u8 = 0x80;
const NORMAL_BYTES: u16 = 12;
const LAST_OLD_CLASS: u8 = 31;

/// How each point is written.
struct Layout {
    fields: Fields,
    grid: Grid,
    /// Whether the point format is 6 or later.
    extended: bool,
}

pub fn write(
    writer: &mut (impl Write + Seek + Send + Sync),
    parts: &mut Parts,
    compress: bool,
) -> io::Result<()> {
    let (contents, mut metadata) = (parts.contents, Metadata::default());
    let system = contents.coordinate_system.as_ref().map(for_las);
    match &system {
        Some(Some(system)) => metadata.add_coordinate_system(system),
        Some(None) => parts.lose("cannot hold a coordinate system that is not well-known text; .e57 can"),
        None => {}
    }
    if contents.fields.normals {
        metadata.add_normals();
    }
    let extended = !matches!(system, Some(Some(CoordinateSystem::GeoKeys { .. })));
    let layout = Layout { fields: contents.fields.clone(), grid: Grid::around(contents), extended };
    if layout.grid.steps.into_iter().any(|step| step > 0.11) {
        let problem = "LAS cannot hold a cloud this large; drop its far strays with `tiepoint clean`, or write .e57 or .ply";
        return Err(io::Error::other(tiepoint_core::Error::InvalidInput(problem.into())));
    }
    if let Some(step) = layout.grid.steps.into_iter().find(|&step| step > 0.0011) {
        parts.lose(format!("holds so large a cloud only in steps of {step}; .e57 and .ply are exact"));
    }
    let settings = compress.then(|| layout.compression(&mut metadata)).transpose()?;
    let records = metadata.to_bytes().map_err(io::Error::other)?;
    let mut header = layout.header(metadata.0.len(), records.len(), compress)?;
    header.write_to(&mut *writer).map_err(io::Error::other)?;
    writer.write_all(&records)?;
    let bounds = match settings {
        Some(settings) => write_compressed(writer, parts, &layout, settings),
        None => layout.write_points(parts, |bytes| writer.write_all(bytes)),
    }?;
    complete(&mut header, parts.written, bounds, extended);
    writer.rewind()?;
    header.write_to(writer).map_err(io::Error::other)
}

fn write_compressed(
    writer: &mut (impl Write + Seek + Send + Sync),
    parts: &mut Parts,
    layout: &Layout,
    settings: LazVlr,
) -> io::Result<[[f64; 3]; 2]> {
    // Only whole chunks are compressed in parallel.
    let chunk = settings.chunk_size() as usize * settings.items_size() as usize;
    let batch = chunk * 2 * rayon::current_num_threads().min(32);
    let mut compressor = ParLasZipCompressor::new(writer, settings).map_err(io::Error::other)?;
    let mut waiting = Vec::new();
    let bounds = layout.write_points(parts, |bytes| {
        waiting.extend_from_slice(bytes);
        if waiting.len() >= batch {
            compressor.compress_many(&waiting[..batch])?;
            waiting.drain(..batch);
        }
        Ok(())
    })?;
    compressor.compress_many(&waiting)?;
    compressor.done().map_err(io::Error::other)?;
    Ok(bounds)
}

fn complete(header: &mut Header, count: u64, [least, most]: [[f64; 3]; 2], extended: bool) {
    [header.min_x, header.min_y, header.min_z] = least;
    [header.max_x, header.max_y, header.max_z] = most;
    let mut large = LargeFile { number_of_point_records: count, ..LargeFile::default() };
    large.number_of_points_by_return[0] = count;
    header.large_file = Some(large);
    if !extended {
        header.number_of_point_records = count.try_into().unwrap_or(0);
        header.number_of_points_by_return[0] = header.number_of_point_records;
    }
}

impl Layout {
    /// The number of the point format, and the extra bytes after each point.
    fn format(&self) -> (u8, u16) {
        let number = if self.extended { [6, 7] } else { [0, 2] }[usize::from(self.fields.colours)];
        (number, if self.fields.normals { NORMAL_BYTES } else { 0 })
    }

    fn compression(&self, metadata: &mut Metadata) -> io::Result<LazVlr> {
        let (number, extra) = self.format();
        let items =
            LazItemRecordBuilder::default_for_point_format_id(number, extra).map_err(io::Error::other)?;
        let (settings, mut bytes) = (LazVlr::from_laz_items(items), Vec::new());
        settings.write_to(&mut bytes)?;
        metadata.0.push((LASZIP, bytes));
        Ok(settings)
    }

    /// It has no date, so that the same points give the same bytes.
    fn header(&self, records: usize, record_bytes: usize, compress: bool) -> io::Result<Header> {
        let (version, (number, extra)) = (Version::new(1, 4), self.format());
        let mut header = Header {
            version,
            global_encoding: if self.extended { USES_TEXT } else { 0 },
            system_identifier: padded("OTHER"),
            generating_software: padded(SOFTWARE),
            header_size: version.header_size(),
            offset_to_point_data: u32::from(version.header_size()) + record_bytes as u32,
            number_of_variable_length_records: records as u32,
            point_data_record_format: if compress { number | COMPRESSED } else { number },
            point_data_record_length: Format::new(number).map_err(io::Error::other)?.len() + extra,
            ..Header::default()
        };
        [header.x_scale_factor, header.y_scale_factor, header.z_scale_factor] = self.grid.steps;
        [header.x_offset, header.y_offset, header.z_offset] = self.grid.offsets;
        Ok(header)
    }

    /// Gives the bounds of the points as they are written.
    fn write_points(
        &self,
        parts: &mut Parts,
        mut write: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> io::Result<[[f64; 3]; 2]> {
        let (mut bounds, mut source) = (None, 0u16);
        while let Some(cloud) = parts.next()? {
            source = source.saturating_add(1);
            let Some(corners) = cloud.bounds() else { continue };
            let [Some(least), Some(most)] = corners.map(|corner| self.grid.snap(corner)) else {
                return Err(io::Error::other("a point lies far outside the bounds that were stated"));
            };
            bounds = Some(bounds.map_or([least, most], |bounds| enclose(bounds, [least, most])));
            let (levels, change) = Levels::of(&cloud);
            if let Some(change) = change.filter(|_| self.fields.intensities) {
                parts.lose(format!("holds intensities as whole numbers, so {change}"));
            }
            if !self.extended && cloud.classes.iter().flatten().any(|&class| class > LAST_OLD_CLASS) {
                parts.lose("holds no class above 31 beside this coordinate system, so those became 0");
            }
            let encode = |points: &[Point], bytes: &mut Vec<u8>| {
                points.iter().for_each(|point| self.encode(point, levels, source, bytes));
            };
            parts.encode(&cloud, encode, &mut write)?;
        }
        Ok(bounds.unwrap_or_default())
    }

    /// Each point is the first return of one.
    fn encode(&self, point: &Point, levels: Levels, source: u16, bytes: &mut Vec<u8>) {
        let intensity = if self.fields.intensities { levels.apply(point.intensity) } else { 0 };
        let (class, [low, high]) = (if self.fields.classes { point.class } else { 0 }, source.to_le_bytes());
        bytes.extend_from_slice(
            self.grid.count(point.position).map(|count| (count as i32).to_le_bytes()).as_flattened(),
        );
        bytes.extend_from_slice(&intensity.to_le_bytes());
        if self.extended {
            bytes.extend_from_slice(&[0x11, 0, class, 0, 0, 0, low, high, 0, 0, 0, 0, 0, 0, 0, 0]);
        } else {
            bytes.extend_from_slice(&[0x09, if class > LAST_OLD_CLASS { 0 } else { class }, 0, 0, low, high]);
        }
        if self.fields.colours {
            bytes.extend_from_slice(point.colour.map(u16::to_le_bytes).as_flattened());
        }
        if self.fields.normals {
            bytes.extend_from_slice(point.normal.map(f32::to_le_bytes).as_flattened());
        }
    }
}
