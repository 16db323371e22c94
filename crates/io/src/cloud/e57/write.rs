//! Writes each cloud as a scan of an E57 file, with its pose, its metadata and its images.

use std::collections::HashSet;
use std::io::{self, Seek, Write};

use crc32c::crc32c_append;
use tiepoint_cloud::{Attribute, Cloud, E57Element};

use super::document::Element;
use super::metadata::SCAN_OF_IMAGE;
use super::pages::{PAGE, Pages, physical};
use super::points::Layout;
use super::xml::{self, Document, element, string, structure, vector};
use super::{BLOB_HEADER_BYTES, FILE_HEADER_BYTES, SECTION_HEADER_BYTES, SECTION_OF_POINTS};
use crate::cloud::Contents;
use crate::cloud::lists::grid_indices;
use crate::cloud::names::listed;
use crate::cloud::parts::{GROUP, Parts, is_finite};
use crate::cloud::system::as_text;

struct Writer<W> {
    pages: Pages<W>,
    document: Document,
    /// Those of the scans and the images so far.
    guids: HashSet<String>,
}

pub fn write(
    writer: &mut (impl Write + Seek),
    parts: &mut Parts,
    names: &[Option<String>],
) -> io::Result<()> {
    let system = parts.contents.coordinate_system.as_ref().map(as_text);
    if system == Some(None) {
        parts.lose("cannot hold a coordinate system of GeoTIFF keys without an EPSG code; .laz can");
    }
    let mut file = Writer { pages: Pages::new(writer), document: Document::default(), guids: HashSet::new() };
    file.pages.write(&[0; FILE_HEADER_BYTES])?;
    let mut names = names.iter().cloned();
    while let Some(cloud) = parts.next()? {
        let name = cloud.metadata.name.clone().or(names.next().flatten());
        let guid = match (cloud.finite_points().next(), name) {
            (Some(_), name) => Some(file.add_scan(parts, &cloud, name)?),
            (None, name) => {
                name.into_iter()
                    .for_each(|name| parts.lose(format!("gets no scan {name:?}, as that has no points")));
                None
            }
        };
        file.add_images_and_file_elements(&cloud, guid)?;
    }
    let Writer { mut pages, document, .. } = file;
    let (start, xml) = (physical(pages.offset), document.into_text(system.flatten().as_deref()));
    pages.write(xml.as_bytes())?;
    pages.finish(|length| {
        // The first number is the version, 1.0.
        let numbers = [1, length, start, xml.len() as u64, PAGE as u64].map(u64::to_le_bytes);
        [b"ASTM-E57", numbers.as_flattened()].concat()
    })
}

impl<W: Write + Seek> Writer<W> {
    /// Gives the scan's GUID.
    fn add_scan(&mut self, parts: &mut Parts, cloud: &Cloud, name: Option<String>) -> io::Result<String> {
        let indices = grid_indices(cloud);
        let attributes: Vec<_> = cloud.attributes.iter().chain(&indices).collect();
        let layout = Layout::new(cloud, &attributes);
        if !layout.left_out.is_empty() {
            parts.lose(format!(
                "has no room for {}; .ply and .pcd have",
                listed(layout.left_out.iter().map(|own| &**own))
            ));
        }
        let (points, checksum) = self.write_points(parts, cloud, &attributes, &layout)?;
        let guid =
            self.unique(cloud.metadata.guid.clone(), &format!("{checksum} {name:?} {:?}", layout.pose));
        let mut elements = vec![string("guid", &guid)];
        elements.extend(name.map(|name| string("name", &name)));
        elements.extend(layout.pose.as_ref().map(xml::pose));
        for other in cloud.metadata.e57.iter().flat_map(|own| &own.scan) {
            elements.push(self.with_blobs(other)?);
        }
        let Contents { is_one_scan, bounds, .. } = parts.contents;
        layout.add_ranges(if *is_one_scan { bounds } else { &cloud.points }, &mut elements);
        elements.push(points);
        self.document.scans.push(structure("vectorChild", elements));
        Ok(guid)
    }

    /// Gives the element that describes them, and their checksum.
    fn write_points(
        &mut self,
        parts: &mut Parts,
        cloud: &Cloud,
        attributes: &[&Attribute],
        layout: &Layout,
    ) -> io::Result<(E57Element, u32)> {
        let section = self.pages.offset;
        let [start, first_packet] =
            [0, SECTION_HEADER_BYTES as u64].map(|skipped| physical(section + skipped));
        let header = |length: u64| [SECTION_OF_POINTS.into(), length, first_packet, 0].map(u64::to_le_bytes);
        let counts =
            cloud.points.chunks(GROUP).map(|group| group.iter().filter(|point| is_finite(point)).count());
        let length = SECTION_HEADER_BYTES + counts.map(|count| layout.group_bytes(count)).sum::<usize>();
        self.pages.write(header(length as u64).as_flattened())?;
        let (earlier, mut checksum) = (parts.written, 0);
        self.write_packets(parts, cloud, attributes, layout, &mut checksum)?;
        if parts.contents.is_one_scan {
            while let Some(piece) = parts.next()? {
                self.write_packets(parts, &piece, &Vec::from_iter(&piece.attributes), layout, &mut checksum)?;
            }
            // The only scan of a file starts in its first page.
            self.pages.amend(section, header(self.pages.offset - section).as_flattened());
        }
        let count = parts.written - earlier;
        let place = [("fileOffset", start.to_string()), ("recordCount", count.to_string())];
        let children = vec![layout.prototype(), vector("codecs", Vec::new())];
        Ok((E57Element { children, ..element("points", "CompressedVector", place, "") }, checksum))
    }

    fn write_packets(
        &mut self,
        parts: &mut Parts,
        cloud: &Cloud,
        attributes: &[&Attribute],
        layout: &Layout,
        checksum: &mut u32,
    ) -> io::Result<()> {
        let attributes: Vec<_> = attributes.iter().copied().map(Some).collect();
        let write = |bytes: &[u8]| {
            *checksum = crc32c_append(*checksum, bytes);
            self.pages.write(bytes)
        };
        parts.encode_with(cloud, &attributes, |points, bytes| layout.encode(points, bytes), write)
    }

    /// `scan` is the GUID that the cloud was written under, if it was.
    fn add_images_and_file_elements(&mut self, cloud: &Cloud, scan: Option<String>) -> io::Result<()> {
        let Some(metadata) = &cloud.metadata.e57 else { return Ok(()) };
        for (pose, image) in &metadata.images {
            let mut image = self.with_blobs(image)?;
            let is_of_scan =
                cloud.metadata.guid.is_some() && image.string(SCAN_OF_IMAGE) == cloud.metadata.guid;
            let guid = self.unique(image.string("guid"), "image");
            image.children.retain(|own| own.name != "guid" && !(is_of_scan && own.name == SCAN_OF_IMAGE));
            image.children.insert(0, string("guid", &guid));
            image.children.extend(scan.iter().filter(|_| is_of_scan).map(|guid| string(SCAN_OF_IMAGE, guid)));
            image.children.extend(pose.as_ref().map(xml::pose));
            self.document.images.push(image);
        }
        for other in &metadata.file {
            if self.document.others.iter().all(|own| own.name != other.name) {
                let other = self.with_blobs(other)?;
                self.document.others.push(other);
            }
        }
        self.document.namespaces.extend_from_slice(&metadata.namespaces);
        Ok(())
    }

    /// The `given` GUID unless the file has it already, and else one that follows from `contents` and their place.
    fn unique(&mut self, given: Option<String>, contents: &str) -> String {
        let made = || xml::guid(&format!("{contents} {} {}", self.pages.offset, self.guids.len()));
        let guid = given.filter(|guid| !self.guids.contains(guid)).unwrap_or_else(made);
        self.guids.insert(guid.clone());
        guid
    }

    /// Writes the blobs within `element`, and gives a copy of it that points to them.
    fn with_blobs(&mut self, original: &E57Element) -> io::Result<E57Element> {
        let Some(blob) = &original.blob else {
            let children =
                original.children.iter().map(|child| self.with_blobs(child)).collect::<io::Result<_>>()?;
            return Ok(E57Element { children, ..original.clone() });
        };
        let place =
            [("fileOffset", physical(self.pages.offset).to_string()), ("length", blob.length().to_string())];
        let padded = blob.length().next_multiple_of(4);
        // A blob's section has the number 0.
        self.pages.write([0, BLOB_HEADER_BYTES as u64 + padded].map(u64::to_le_bytes).as_flattened())?;
        blob.copy(|bytes| self.pages.write(bytes))?;
        self.pages.write(&[0; 3][..(padded - blob.length()) as usize])?;
        Ok(element(&original.name, "Blob", place, ""))
    }
}
