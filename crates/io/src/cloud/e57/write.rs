//! Writes each cloud as a scan of an E57 file, with coordinates as doubles.

use std::io::{self, Seek, Write};

use crc32c::crc32c_append;
use tiepoint_cloud::Cloud;

use super::pages::{PAGE, Pages, physical};
use super::xml::{self, Scan};
use super::{DATA_PACKET, PACKET_HEADER_BYTES, SECTION_HEADER_BYTES, SECTION_OF_POINTS};
use crate::cloud::Fields;
use crate::cloud::parts::{GROUP, Parts, Point, has_deep_colours, intensity_range, is_finite};
use crate::cloud::system::as_text;

const FILE_HEADER_BYTES: usize = 48;

pub fn write(
    writer: &mut (impl Write + Seek),
    parts: &mut Parts,
    names: &[Option<String>],
) -> io::Result<()> {
    let system = parts.contents.coordinate_system.as_ref().map(as_text);
    if system == Some(None) {
        parts.lose("cannot hold a coordinate system of GeoTIFF keys without an EPSG code; .laz can");
    }
    if parts.contents.fields.classes {
        parts.lose("cannot hold classes; .laz and .ply can");
    }
    let (mut pages, mut scans) = (Pages::new(writer), Vec::new());
    pages.write(&[0; FILE_HEADER_BYTES])?;
    let mut names = names.iter().cloned();
    while let Some(cloud) = parts.next()? {
        if let Some(scan) = describe(&cloud, &parts.contents.fields, names.next().flatten()) {
            scans.push(write_scan(&mut pages, parts, &cloud, scan)?);
        }
    }
    let (start, xml) = (physical(pages.offset), xml::document(&scans, system.flatten().as_deref()));
    pages.write(xml.as_bytes())?;
    pages.finish(|length| {
        // The first number is the version, 1.0.
        let numbers = [1, length, start, xml.len() as u64, PAGE as u64].map(u64::to_le_bytes);
        [b"ASTM-E57", numbers.as_flattened()].concat()
    })
}

/// `None` if the cloud has no finite point.
fn describe(cloud: &Cloud, fields: &Fields, name: Option<String>) -> Option<Scan> {
    let origin = cloud.viewpoint.filter(is_finite);
    Some(Scan {
        name,
        origin,
        bounds: cloud
            .bounds()?
            .map(|corner| [0, 1, 2].map(|axis| corner[axis] - origin.unwrap_or_default()[axis])),
        intensities: fields.intensities.then(|| intensity_range(cloud)),
        // Some readers take only 8 bits, so 16 are kept for colours that need them.
        colour_bytes: fields.colours.then(|| 1 + usize::from(has_deep_colours(cloud))),
        normals: fields.normals,
        ..Scan::default()
    })
}

fn write_scan(
    pages: &mut Pages<impl Write + Seek>,
    parts: &mut Parts,
    cloud: &Cloud,
    mut scan: Scan,
) -> io::Result<Scan> {
    let widths = widths(&scan);
    let counts =
        cloud.points.chunks(GROUP).map(|group| group.iter().filter(|point| is_finite(point)).count());
    let counts: Vec<_> = counts.filter(|&count| count > 0).collect();
    let length =
        SECTION_HEADER_BYTES + counts.iter().map(|&count| packet_bytes(&widths, count)).sum::<usize>();
    (scan.offset, scan.points) = (physical(pages.offset), counts.iter().sum());
    let first_packet = physical(pages.offset + SECTION_HEADER_BYTES as u64);
    pages.write(
        [SECTION_OF_POINTS.into(), length as u64, first_packet, 0].map(u64::to_le_bytes).as_flattened(),
    )?;
    let mut checksum = 0;
    parts.encode(
        cloud,
        |points, bytes| encode(&scan, &widths, points, bytes),
        |bytes| {
            checksum = crc32c_append(checksum, bytes);
            pages.write(bytes)
        },
    )?;
    Ok(Scan { checksum, ..scan })
}

/// The bytes of each field, in the order of the scan's prototype.
fn widths(scan: &Scan) -> Vec<usize> {
    let mut widths = vec![8; 3];
    widths.extend(scan.intensities.map(|_| 4));
    widths.extend(scan.colour_bytes.into_iter().flat_map(|bytes| [bytes; 3]));
    widths.extend(scan.normals.then_some([4; 3]).into_iter().flatten());
    widths
}

fn packet_bytes(widths: &[usize], points: usize) -> usize {
    (PACKET_HEADER_BYTES + widths.iter().map(|width| 2 + width * points).sum::<usize>()).next_multiple_of(4)
}

/// Adds one packet.
fn encode(scan: &Scan, widths: &[usize], points: &[Point], bytes: &mut Vec<u8>) {
    fn column<const N: usize>(bytes: &mut Vec<u8>, points: &[Point], value: impl Fn(&Point) -> [u8; N]) {
        bytes.extend(points.iter().flat_map(value));
    }
    let (start, length) = (bytes.len(), packet_bytes(widths, points.len()));
    let header = [DATA_PACKET.into(), length - 1, widths.len()].into_iter();
    bytes.extend(
        header.chain(widths.iter().map(|width| width * points.len())).flat_map(|n| (n as u16).to_le_bytes()),
    );
    for (axis, origin) in scan.origin.unwrap_or_default().into_iter().enumerate() {
        column(bytes, points, |point| (point.position[axis] - origin).to_le_bytes());
    }
    if let Some([least, _]) = scan.intensities {
        column(bytes, points, |point| {
            if point.intensity.is_finite() { point.intensity } else { least }.to_le_bytes()
        });
    }
    for band in 0..3 {
        match scan.colour_bytes {
            Some(1) => column(bytes, points, |point| [point.colour_bytes()[band]]),
            Some(_) => column(bytes, points, |point| point.colour[band].to_le_bytes()),
            None => {}
        }
    }
    for axis in (0..3).filter(|_| scan.normals) {
        column(bytes, points, |point| point.normal[axis].to_le_bytes());
    }
    bytes.resize(start + length, 0);
}
