//! The memory that `clean` and `fpfh` need, from a file's headers. They do not cut a cloud up, so a budget that is too
//! small is refused before a point is read.

use std::path::Path;

use bytesize::ByteSize;
use tiepoint_io::CloudFile;

use super::CleanOptions;
use crate::{ContextOptions, Device, Error, Result};

// Bytes for each point, rounded up from the peaks of whole runs.
/// Its position, colour, intensity, normal and class.
const PLAIN_POINT: u64 = 48;
/// The curve, the index and the distances of thinning and of removing outliers.
const CLEANING: u64 = 72;
/// What fitting and orienting normals adds to that.
const NORMALS: u64 = 24;
const FPFH: u64 = 370;
/// The projected copy of a cloud in degrees, or with heights in another unit.
const PROJECTED: u64 = 24;
const CLEANING_ON_GPU: u64 = 60;
const FPFH_ON_GPU: u64 = 340;

/// In bytes, for a job that runs on the CPU and for one that runs on a GPU.
pub(super) struct MemoryNeed {
    points: u64,
    cpu: u64,
    gpu: u64,
}

impl MemoryNeed {
    /// Scans are cleaned one at a time. All results are held if `keeps_all`, and otherwise the first.
    pub fn of_clean(file: &CloudFile, options: &CleanOptions, keeps_all: bool) -> Self {
        let points = file.headers().iter().map(|header| header.points).max().unwrap_or(0);
        let others = all_points(file) - points;
        let held = if keeps_all { others } else { others.min(points) };
        // Packed fields grow as they are read. Each step makes a copy of the points that it keeps.
        let whole = size_of::<[f64; 3]>() as u64 + file.record_bytes();
        let each =
            2 * whole + CLEANING + projected(file) + if options.normals.is_some() { NORMALS } else { 0 };
        let cpu = points.saturating_mul(each).saturating_add(held.saturating_mul(whole));
        Self { points, cpu, gpu: points.saturating_mul(CLEANING_ON_GPU) }
    }

    pub fn of_fpfh(file: &CloudFile) -> Self {
        let points = all_points(file);
        let cpu = points.saturating_mul(PLAIN_POINT + FPFH + projected(file));
        Self { points, cpu, gpu: points.saturating_mul(FPFH_ON_GPU) }
    }

    /// Fails if a budget is given and is too small. Only a GPU that is named is sure to be used.
    pub fn require(&self, context: &ContextOptions, input: &Path) -> Result<()> {
        let need = if matches!(context.device, Device::Auto | Device::Cpu) { self.cpu } else { self.gpu };
        let Some(budget) = context.memory.filter(|&budget| budget < need) else { return Ok(()) };
        Err(Error::OutOfMemory(format!(
            "{}: {} points need about {}, and --memory is {}; raise it, or split the cloud",
            input.display(),
            self.points,
            ByteSize(need),
            ByteSize(budget)
        )))
    }
}

fn projected(file: &CloudFile) -> u64 {
    let has_two_units =
        file.coordinate_system().is_some_and(|own| own.horizontal_unit() != own.vertical_unit());
    if has_two_units { PROJECTED } else { 0 }
}

/// The points that the headers of `file` claim.
pub(super) fn all_points(file: &CloudFile) -> u64 {
    file.headers().iter().fold(0, |sum, header| sum.saturating_add(header.points))
}
