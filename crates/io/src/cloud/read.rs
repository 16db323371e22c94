//! Recognises a point cloud file and hands it to its reader.

use std::borrow::Borrow;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tiepoint_cloud::{Cloud, Metadata};
use tiepoint_core::{Error, Result};
use tiepoint_crs::CoordinateSystem;

use super::lists::{append, widen_colours};
use super::properties::{take_classes, take_withheld};
use super::{e57, las, pcd, ply, ptx, text};
use crate::CloudFormat;
use crate::extension::has_extension;
use crate::image::is_image;
use crate::problem::{Problem, Reading, open_file};
use crate::shared_file::SharedFile;
use crate::text::{Lines, unmarked};

const START_BYTES: u64 = 1 << 13;
/// A file with more bytes than this for each point holds other things too, such as images or faces.
const MAX_RECORD_BYTES: u64 = 1 << 10;

/// What a file says of one of its scans.
#[derive(Clone, Debug, PartialEq)]
pub struct ScanHeader {
    /// Its name, if it has one.
    pub name: Option<String>,
    /// The points that it claims, missed returns among them. For text, an estimate.
    pub points: u64,
}

/// An open point cloud file, whose scans can be read one at a time. Parallel work runs in the caller's rayon pool.
pub struct CloudFile {
    path: PathBuf,
    scans: Scans,
    /// The system that the user has named, if it stands in for the file's own.
    named_system: Option<CoordinateSystem>,
}

/// How much of a scan is read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Detail {
    /// All that the file holds.
    Full,
    /// What computations use, which is all but [`Cloud::attributes`]. That takes less time and memory.
    Plain,
}

/// What a format's reader makes of a file's headers.
pub struct Scans {
    pub headers: Vec<ScanHeader>,
    /// What the file holds and a [`Cloud`] does not.
    pub unread: Vec<String>,
    /// The system that its scans will have.
    pub system: Option<CoordinateSystem>,
    /// The bytes of a point's record. 0 if the file's length tells them.
    pub record_bytes: u64,
    pub read: Box<dyn Fn(usize, Detail) -> Reading<Cloud> + Send + Sync>,
}

#[derive(Clone)]
pub struct Input {
    pub file: SharedFile,
    /// In bytes.
    pub length: u64,
}

enum Content {
    Ply,
    Pcd,
    Las,
    E57,
    Ptx,
    Text,
}

/// Whether a file is meant as a point cloud: by its signature, or else by its extension unless it is an image.
pub fn is_cloud(path: &Path) -> bool {
    let start = Input::open(path).map(|(_, start)| start).unwrap_or_default();
    recognise(path, &start).is_some() || (CloudFormat::of(path).is_ok() && !is_image(&start))
}

/// Reads a PLY, PCD, LAS, LAZ, E57, PTX or text file, with all its scans joined.
///
/// Missed returns and withheld points stay in their places, as NaN. Every failure is an [`Error::File`], as is a cloud with no finite
/// point.
pub fn read_cloud(path: &Path) -> Result<Cloud> {
    CloudFile::open(path)?.read_joined(Detail::Full)
}

impl CloudFile {
    /// Reads the headers. There is at least one scan. A PTX file is passed over from end to end to find them.
    pub fn open(path: &Path) -> Result<Self> {
        let scans = Input::open(path).and_then(|(input, start)| {
            let length = input.length;
            let mut scans = match recognise(path, &start).ok_or(Problem::NotACloud)? {
                Content::Ply => ply::open(input),
                Content::Pcd => pcd::open(input),
                Content::Las => las::open(input),
                Content::E57 => e57::open(input, path),
                Content::Ptx => ptx::open(input),
                Content::Text => text::open(input, path),
            }?;
            let points = scans.headers.iter().fold(0u64, |sum, header| sum.saturating_add(header.points));
            if scans.record_bytes == 0 {
                scans.record_bytes = (length / points.max(1)).min(MAX_RECORD_BYTES);
            }
            if scans.headers.is_empty() { Err(Problem::NoPoints) } else { Ok(scans) }
        });
        Ok(Self {
            path: path.to_owned(),
            scans: scans.map_err(|problem| problem.about(path))?,
            named_system: None,
        })
    }

    /// A stand-in for a file of one scan, which gives copies of `cloud`.
    pub fn of(name: &Path, cloud: Arc<dyn Borrow<Cloud> + Send + Sync>) -> Self {
        let headers = vec![ScanHeader { name: None, points: (*cloud).borrow().points.len() as u64 }];
        let system = (*cloud).borrow().coordinate_system.clone();
        let read = Box::new(move |_, _| {
            (*cloud).borrow().validate().map(|()| (*cloud).borrow().clone()).map_err(Problem::from)
        });
        Self {
            path: name.to_owned(),
            scans: Scans { headers, unread: Vec::new(), system, record_bytes: 0, read },
            named_system: None,
        }
    }

    /// Gives the scans `system`, unless the file has one of its own.
    pub fn name_system(&mut self, system: &CoordinateSystem) {
        self.named_system = system.standing_in_for(self.scans.system.as_ref());
    }

    /// The coordinate system that the scans will have.
    pub fn coordinate_system(&self) -> Option<&CoordinateSystem> {
        self.named_system.as_ref().or(self.scans.system.as_ref())
    }

    /// About how many bytes the file has for each point, uncompressed.
    pub fn record_bytes(&self) -> u64 {
        self.scans.record_bytes
    }

    /// One for each scan of an E57 or PTX file, and exactly one for any other.
    pub fn headers(&self) -> &[ScanHeader] {
        &self.scans.headers
    }

    /// The names of what the file holds and a [`Cloud`] has no place for, such as the faces of a PLY file.
    pub fn unread(&self) -> &[String] {
        &self.scans.unread
    }

    /// Reads one scan, counted from 0, with its pose applied. Only one among several may have no finite point.
    pub fn read(&self, index: usize) -> Result<Cloud> {
        self.read_in_detail(index, Detail::Full)
    }

    /// As [`read`](Self::read), in so much `detail`.
    pub fn read_in_detail(&self, index: usize, detail: Detail) -> Result<Cloud> {
        let count = self.headers().len();
        if index >= count {
            return Err(Error::file(&self.path, format!("has no scan {index}; the last is {}", count - 1)));
        }
        let mut cloud = (self.scans.read)(index, detail).map_err(|problem| problem.about(&self.path))?;
        cloud.coordinate_system = self.coordinate_system().cloned();
        // LAS has fields of its own for these, and E57 states the range of its colours.
        if cloud.metadata.las.is_none() {
            take_classes(&mut cloud);
            take_withheld(&mut cloud);
            if cloud.metadata.e57.is_none() {
                widen_colours(&mut cloud);
            }
        }
        if detail == Detail::Plain {
            cloud.attributes.clear();
        }
        for warning in &mut cloud.warnings {
            *warning = format!("{}: {warning}", self.path.display());
        }
        if count == 1 { self.unless_empty(cloud) } else { Ok(cloud) }
    }

    /// Reads all scans as one cloud. If there are several, it has no viewpoint and no metadata.
    pub fn read_joined(&self, detail: Detail) -> Result<Cloud> {
        let mut cloud = self.read_in_detail(0, detail)?;
        for index in 1..self.headers().len() {
            append(&mut cloud, &self.read_in_detail(index, detail)?);
            (cloud.viewpoint, cloud.metadata) = (None, Metadata::default());
        }
        self.unless_empty(cloud)
    }

    fn unless_empty(&self, cloud: Cloud) -> Result<Cloud> {
        let has_points = cloud.finite_points().next().is_some();
        match (has_points, cloud.withheld.len()) {
            (true, _) => Ok(cloud),
            (false, 0) => Err(Problem::NoPoints.about(&self.path)),
            (false, count) => Err(Error::file(
                &self.path,
                format!(
                    "has no points but {count} that are withheld; export it again without that flag on those to be used"
                ),
            )),
        }
    }
}

impl Scans {
    /// Those of a format that holds one scan.
    pub fn one(
        points: u64,
        unread: Vec<String>,
        read: impl Fn() -> Reading<Cloud> + Send + Sync + 'static,
    ) -> Self {
        Self::one_in_detail(points, unread, move |_| read())
    }

    /// As [`one`](Self::one), for a reader that can pass over attributes.
    pub fn one_in_detail(
        points: u64,
        unread: Vec<String>,
        read: impl Fn(Detail) -> Reading<Cloud> + Send + Sync + 'static,
    ) -> Self {
        let headers = vec![ScanHeader { name: None, points }];
        Self { headers, unread, system: None, record_bytes: 0, read: Box::new(move |_, detail| read(detail)) }
    }
}

impl Input {
    /// Also gives the file's first bytes.
    pub fn open(path: &Path) -> Reading<(Self, Vec<u8>)> {
        let (file, length) = open_file(path)?;
        let (file, mut start) = (SharedFile::new(file), Vec::new());
        file.part(0, START_BYTES).read_to_end(&mut start)?;
        Ok((Self { file, length }, start))
    }

    /// The bytes from `offset` to the end.
    pub fn from(&self, offset: u64) -> impl Read + use<> {
        self.file.part(offset, self.length.saturating_sub(offset))
    }

    /// The lines from `offset` on, undecoded, so that their offsets are the file's.
    pub fn lines(&self, offset: u64) -> Reading<Lines> {
        Lines::new(self.from(offset))
    }
}

fn recognise(path: &Path, start: &[u8]) -> Option<Content> {
    let is_text = matches!(CloudFormat::of(path), Ok(CloudFormat::Xyz | CloudFormat::Csv | CloudFormat::Pts));
    let start = unmarked(start);
    match start {
        _ if ply::header::is_signature(start) => Some(Content::Ply),
        [b'L', b'A', b'S', b'F', ..] => Some(Content::Las),
        _ if start.starts_with(b"ASTM-E57") => Some(Content::E57),
        _ if pcd::is_header(start) => Some(Content::Pcd),
        // PNM's signatures are also the names of points, such as P1.
        _ if is_image(start) && !start.starts_with(b"P") => None,
        _ if has_extension(path, "ptx") => Some(Content::Ptx),
        _ => is_text.then_some(Content::Text),
    }
}
