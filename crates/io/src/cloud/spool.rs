//! A dense cloud that waits on the disk until all its parts have come, since a writer must know its bounds first.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use bytemuck::{Pod, Zeroable};
use rayon::prelude::*;
use tiepoint_cloud::{Attribute, Cloud, CoordinateSystem, Number};
use tiepoint_core::Result;

use super::contents::enclose;
use super::{Contents, write_clouds};
use crate::output::cannot_write;
use crate::problem::Problem;
use crate::shared_file::SharedFile;
use crate::{Output, Pending};

const CONFIDENCE: &str = "confidence";
/// The most points that are read back at once. That many keep a writer's threads busy.
const PIECE: usize = 1 << 19;
/// The fewest points that one thread takes.
const BLOCK: usize = 1 << 14;
/// The steps from 0 to 1 in a normal, and in a confidence.
const NORMAL_STEPS: f32 = i16::MAX as f32;
const CONFIDENCE_STEPS: f32 = u16::MAX as f32;

/// A point in half the bytes that it takes in a [`Cloud`].
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct PackedPoint {
    /// From the origin of its part.
    offset: [f32; 3],
    normal: [i16; 3],
    confidence: u16,
    colour: [u8; 3],
    padding: u8,
}

/// One part of a cloud, ready for a [`CloudSpool`].
pub struct PackedPart {
    origin: [f64; 3],
    points: Vec<PackedPoint>,
    bounds: Option<[[f64; 3]; 2]>,
}

impl PackedPart {
    /// Of a `cloud` of finite points with 8-bit colours, normals and a `confidence` from 0 to 1.
    ///
    /// Each point is kept to seven digits of its distance from the `origin`, which for a camera's centre is as
    /// precise as its depth map.
    pub fn new(cloud: &Cloud, origin: [f64; 3]) -> Self {
        let (colours, normals) = (cloud.colours.as_deref(), cloud.normals.as_deref());
        let confidences = cloud.attribute(CONFIDENCE);
        let pack = |(index, position): (usize, &[f64; 3])| {
            let normal = normals.map_or([0.0; 3], |normals| normals[index]);
            let confidence = confidences.and_then(|own| own.value(index)).map_or(0.0, Number::to_f64) as f32;
            PackedPoint {
                offset: [0, 1, 2].map(|axis| (position[axis] - origin[axis]) as f32),
                normal: normal.map(|part| (part * NORMAL_STEPS + 0.5_f32.copysign(part)) as i16),
                confidence: (confidence * CONFIDENCE_STEPS + 0.5) as u16,
                colour: colours.map_or([0; 3], |colours| colours[index].map(|level| (level >> 8) as u8)),
                padding: 0,
            }
        };
        let points: Vec<_> = cloud.points.par_iter().with_min_len(BLOCK).enumerate().map(pack).collect();
        let boxes = points.par_iter().with_min_len(BLOCK).map(|point| [point.position(origin); 2]);
        Self { origin, bounds: boxes.reduce_with(enclose), points }
    }
}

impl PackedPoint {
    fn position(&self, origin: [f64; 3]) -> [f64; 3] {
        [0, 1, 2].map(|axis| origin[axis] + f64::from(self.offset[axis]))
    }
}

/// A run of points in the file that have one origin.
struct Piece {
    origin: [f64; 3],
    first: u64,
    count: usize,
}

/// The parts of a cloud in a file with no name, which the system removes however the process ends.
pub struct CloudSpool {
    file: File,
    /// What messages name.
    folder: PathBuf,
    pieces: Vec<Piece>,
    points: u64,
    bounds: Option<[[f64; 3]; 2]>,
    coordinate_system: Option<CoordinateSystem>,
}

impl CloudSpool {
    /// An empty one, on the disk of `folder`.
    pub fn new_in(folder: &Path, coordinate_system: Option<CoordinateSystem>) -> Result<Self> {
        let file = tempfile::tempfile_in(folder).map_err(|error| cannot_write(folder, error))?;
        Ok(Self {
            file,
            folder: folder.into(),
            pieces: Vec::new(),
            points: 0,
            bounds: None,
            coordinate_system,
        })
    }

    /// Appends a part.
    pub fn push(&mut self, PackedPart { origin, points, bounds }: PackedPart) -> Result<()> {
        self.file
            .write_all(bytemuck::cast_slice(&points))
            .map_err(|error| cannot_write(&self.folder, error))?;
        for piece in points.chunks(PIECE) {
            self.pieces.push(Piece { origin, first: self.points, count: piece.len() });
            self.points += piece.len() as u64;
        }
        self.bounds = self.bounds.into_iter().chain(bounds).reduce(enclose);
        Ok(())
    }

    /// The number of points so far.
    pub fn points(&self) -> u64 {
        self.points
    }

    /// Writes all parts as one scan, like [`write_cloud`](super::write_cloud). `step` hears how many of how many pieces
    /// are written, and may end that with an error.
    pub fn write(
        self,
        output: &Output,
        step: impl Fn(usize, usize) -> Result<()>,
    ) -> Result<(Pending, Vec<String>)> {
        let sample = self.unpack(&[PackedPoint::zeroed()], [0.0; 3]);
        let contents = Contents::of(&sample).expect("the sample has a point");
        let bounds = self.bounds.unwrap_or_default();
        let contents = Contents { bounds, in_floats: false, is_one_scan: true, ..contents };
        let mut pieces = self.pieces.iter().enumerate().map(|(done, piece)| {
            step(done, self.pieces.len())?;
            self.read(piece)
        });
        write_clouds(output, &contents, &[], &mut pieces)
    }

    /// All parts as one cloud in memory.
    pub fn into_cloud(self) -> Result<Cloud> {
        let mut cloud = self.unpack(&[], [0.0; 3]);
        let mut confidences = Vec::new();
        for piece in &self.pieces {
            let piece = self.read(piece)?;
            cloud.points.extend(piece.points);
            cloud.colours.get_or_insert_default().extend(piece.colours.unwrap_or_default());
            cloud.normals.get_or_insert_default().extend(piece.normals.unwrap_or_default());
            confidences.extend_from_slice(bytemuck::cast_slice::<_, f32>(piece.attributes[0].values.bytes()));
        }
        cloud.attributes = vec![Attribute::new(CONFIDENCE, confidences)];
        Ok(cloud)
    }

    fn read(&self, piece: &Piece) -> Result<Cloud> {
        let mut points: Vec<PackedPoint> = bytemuck::zeroed_vec(piece.count);
        let read = self.file.try_clone().map(SharedFile::new).and_then(|file| {
            points.par_chunks_mut(BLOCK).enumerate().try_for_each(|(number, block)| {
                let first = piece.first + (number * BLOCK) as u64;
                file.read_at(first * size_of::<PackedPoint>() as u64, bytemuck::cast_slice_mut(block))
            })
        });
        read.map_err(|error| Problem::from(error).about(&self.folder))?;
        Ok(self.unpack(&points, piece.origin))
    }

    fn unpack(&self, points: &[PackedPoint], origin: [f64; 3]) -> Cloud {
        let each = || points.par_iter().with_min_len(BLOCK);
        let mut cloud = Cloud::new(each().map(|point| point.position(origin)).collect());
        cloud.colours = Some(each().map(|point| point.colour.map(|level| 257 * u16::from(level))).collect());
        cloud.normals =
            Some(each().map(|point| point.normal.map(|part| f32::from(part) / NORMAL_STEPS)).collect());
        let confidences: Vec<f32> =
            each().map(|point| f32::from(point.confidence) / CONFIDENCE_STEPS).collect();
        cloud.attributes = vec![Attribute::new(CONFIDENCE, confidences)];
        cloud.coordinate_system.clone_from(&self.coordinate_system);
        cloud
    }
}
