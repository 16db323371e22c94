//! What a file says of a scan as a whole, kept so that it can be written again.

use std::fmt;
use std::io;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Attribute, CoordinateSystem, Pose};

/// What a [`Blob`] reads from its file at a time.
const BLOB_BLOCK: u64 = 1 << 20;

/// What is known of a scan as a whole.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Metadata {
    /// The scan's name.
    pub name: Option<String>,
    /// The scan's globally unique identifier.
    pub guid: Option<String>,
    /// The scanner's pose. It has been applied to the points already, and moves with them.
    pub pose: Option<Pose>,
    /// Whether `pose` is a PCD file's viewpoint, which some programs apply to the points and others do not.
    #[doc(hidden)]
    pub pose_is_viewpoint: bool,
    /// The comments of a PLY header.
    pub comments: Vec<String>,
    /// The grid that the points fill, for as long as none is dropped.
    #[doc(hidden)]
    pub grid: Option<ScanGrid>,
    /// The header and the records of a LAS file.
    #[doc(hidden)]
    pub las: Option<Box<LasMetadata>>,
    /// The rest of an E57 file's description of the scan, and its images.
    #[doc(hidden)]
    pub e57: Option<Box<E57Metadata>>,
}

/// The order of the points of a scan that has one for each cell of a grid.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ScanGrid {
    /// The number of cells. A cloud with another number of points no longer fills the grid.
    pub cells: usize,
    /// The cells of one row, or of one column.
    pub line: u32,
    /// Whether one column follows another, and not one row.
    pub by_columns: bool,
}

/// How a LAS file stored its points.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LasLayout {
    /// The 4 of version 1.4.
    pub minor_version: u8,
    /// The point data record format, from 0 to 10.
    pub point_format: u8,
    /// The step of each coordinate.
    pub scales: [f64; 3],
    /// Where the steps count from.
    pub offsets: [f64; 3],
    /// Whether the colours ran to 255 only.
    pub eight_bit_colours: bool,
    /// The names of the attributes that were extra bytes.
    pub extra_names: Vec<String>,
    /// The three extra values that held the normals, if there were any, without their values.
    pub normals: Vec<Attribute>,
}

/// What a LAS file holds besides its points.
#[derive(Clone, Debug, PartialEq)]
pub struct LasMetadata {
    /// How it stored its points.
    pub layout: LasLayout,
    /// The bytes of its header, with any that its writer added to the standard's.
    pub header: Vec<u8>,
    /// Its variable-length records, extended or not, but for those that only describe how the points are stored.
    pub records: Vec<LasRecord>,
    /// The system that those records state.
    pub coordinate_system: Option<CoordinateSystem>,
}

/// A variable-length record of a LAS file.
#[derive(Clone, Debug, PartialEq)]
pub struct LasRecord {
    /// Who defined it.
    pub user: [u8; 16],
    /// Its number among that user's.
    pub id: u16,
    /// Its description.
    pub description: [u8; 32],
    /// Its contents.
    pub data: Blob,
    /// Whether it followed the points.
    pub extended: bool,
}

/// What an E57 file says of a scan, besides its points, name, identifier and pose.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct E57Metadata {
    /// The scan's other elements, such as its sensor's serial number.
    pub scan: Vec<E57Element>,
    /// The file's own elements, such as its time of creation.
    pub file: Vec<E57Element>,
    /// The scan's images, each with its pose in the frame of the points. The first scan also has those of no scan.
    pub images: Vec<(Option<Pose>, E57Element)>,
    /// The prefix and the URI of each extension.
    pub namespaces: Vec<(String, String)>,
    /// The name of each attribute that is an extension's field, and the path of that field.
    pub fields: Vec<(String, String)>,
}

/// An element of an E57 file's XML.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct E57Element {
    /// Its name, with any prefix.
    pub name: String,
    /// The name and the value of each XML attribute.
    pub attributes: Vec<(String, String)>,
    /// Its text.
    pub text: String,
    /// The elements within it.
    pub children: Vec<E57Element>,
    /// The bytes that it points to.
    pub blob: Option<Blob>,
}

/// Fills a buffer from an offset on.
type ReadAt = dyn Fn(u64, &mut [u8]) -> io::Result<()> + Send + Sync;

/// Bytes that are only carried along. Images and waveforms stay in their file until they are written.
#[derive(Clone)]
pub struct Blob {
    length: u64,
    read_at: Arc<ReadAt>,
}

impl Blob {
    /// So many bytes, of which `read_at` gives those from an offset on.
    pub fn new(
        length: u64,
        read_at: impl Fn(u64, &mut [u8]) -> io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        Self { length, read_at: Arc::new(read_at) }
    }

    /// The number of bytes.
    pub fn length(&self) -> u64 {
        self.length
    }

    /// Hands the bytes to `write`, a block at a time.
    pub fn copy(&self, mut write: impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
        let mut block = Vec::new();
        (0..self.length).step_by(BLOB_BLOCK as usize).try_for_each(|offset| {
            block.resize(BLOB_BLOCK.min(self.length - offset) as usize, 0);
            (self.read_at)(offset, &mut block).and_then(|()| write(&block))
        })
    }

    /// All of the bytes.
    pub fn to_vec(&self) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; self.length as usize];
        (self.read_at)(0, &mut bytes).map(|()| bytes)
    }
}

impl From<Vec<u8>> for Blob {
    fn from(bytes: Vec<u8>) -> Self {
        let length = bytes.len() as u64;
        let read_at = move |offset: u64, buffer: &mut [u8]| {
            buffer.copy_from_slice(&bytes[offset as usize..][..buffer.len()]);
            Ok(())
        };
        Self::new(length, read_at)
    }
}

impl PartialEq for Blob {
    fn eq(&self, other: &Self) -> bool {
        let (mut offset, mut theirs) = (0, Vec::new());
        let compare = |block: &[u8]| {
            theirs.resize(block.len(), 0);
            (other.read_at)(offset, &mut theirs)?;
            offset += block.len() as u64;
            if block == theirs { Ok(()) } else { Err(io::ErrorKind::InvalidData.into()) }
        };
        Arc::ptr_eq(&self.read_at, &other.read_at)
            || self.length == other.length && self.copy(compare).is_ok()
    }
}

impl fmt::Debug for Blob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Blob({} bytes)", self.length)
    }
}

impl Metadata {
    /// The scanner's pose, if it is known to have placed the points.
    #[doc(hidden)]
    pub fn stored_pose(&self) -> Option<Pose> {
        self.pose.filter(|_| !self.pose_is_viewpoint)
    }

    /// The scanner's pose and those of its images.
    pub(crate) fn poses(&mut self) -> impl Iterator<Item = &mut Pose> {
        let images = self.e57.iter_mut().flat_map(|e57| &mut e57.images);
        self.pose.iter_mut().chain(images.filter_map(|(pose, _)| pose.as_mut()))
    }
}
