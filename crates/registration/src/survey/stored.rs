//! The poses that files store: which of them count as evidence, and the frame that they agree on.
//!
//! A stored pose has been applied to its scan's points already. So it says that the scan is in the right place as it is,
//! in a frame that it shares with the other scans that have one: the *stored frame*.

use nalgebra::Vector3;
use tiepoint_core::quantile;

use crate::rigid::{self, Pose};
use crate::{RegisterOptions, Scan};

/// A scan within this many voxels of its stored pose is near it. Further than that is a far move, which needs proof.
pub const NEAR: f64 = 4.0;
/// An error is unusual if it is this many times the median error of the stored poses.
pub const UNUSUAL: f64 = 3.0;
/// Two scanners stood at the same position if they are within this many voxels of each other.
const SAME_POSITION: f64 = 0.1;
/// So they did if only their heights differ, as an altimeter's do. They are then within this many voxels in x and y.
const SAME_PLUMB_LINE: f64 = 1e-3;

/// What a file says about where its scan lies.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Prior {
    /// It gives no pose.
    Absent,
    /// The pose is at the origin or at another scan's position, like one that holds only a tilt or a heading. It is
    /// tried as a start, and is no evidence.
    Start,
    /// The pose is evidence.
    Stored,
}

/// What is known of a scan's place before any pair is tried.
#[derive(Clone, Copy, Debug)]
pub struct Station {
    pub prior: Prior,
    pub is_fixed: bool,
    /// Whether its pose counts only because it seems to be the origin of the others' poses.
    pub is_origin: bool,
    /// Scans from one file have the same number.
    pub file: usize,
    /// From the scan's centred points to the coordinates of its file.
    pub as_given: Pose,
    /// Where the scanner stood, from the scan's centre.
    pub scanner: Vector3<f64>,
    pub radius: f64,
}

impl Station {
    /// One for each of `scans`, which come from `files` and are compared at the scale of `voxel`.
    pub fn all(scans: &[Scan], files: &[usize], options: &RegisterOptions, voxel: f64) -> Vec<Self> {
        let positions: Vec<_> =
            scans.iter().map(|scan| scan.stored_position.filter(|_| !options.ignore_stored_poses)).collect();
        let coincide = |a: Vector3<f64>, b: Vector3<f64>| {
            (a - b).norm() < SAME_POSITION * voxel || (a - b).xy().norm() < SAME_PLUMB_LINE * voxel
        };
        let station = |(own, scan): (usize, &Scan)| {
            let is_fixed = options.fixed.contains(&own);
            let sharing =
                |position| positions.iter().flatten().filter(|&&other| coincide(position, other)).count();
            let prior = match positions[own] {
                Some(position) if !coincide(position, Vector3::zeros()) && sharing(position) == 1 => {
                    Prior::Stored
                }
                Some(_) => Prior::Start,
                None => Prior::Absent,
            };
            Self {
                prior,
                is_fixed,
                is_origin: false,
                file: files[own],
                as_given: scan.origin.into(),
                scanner: positions[own].map_or_else(Vector3::zeros, |position| position - scan.origin),
                radius: scan.radius,
            }
        };
        let mut stations: Vec<Self> = scans.iter().enumerate().map(station).collect();
        let at_origin: Vec<bool> =
            positions.iter().map(|own| own.is_some_and(|own| coincide(own, Vector3::zeros()))).collect();
        let origins: Vec<usize> =
            (0..scans.len()).filter(|&own| is_origin(&stations, &at_origin, own)).collect();
        for own in origins {
            (stations[own].prior, stations[own].is_origin) = (Prior::Stored, true);
        }
        stations
    }

    pub fn is_stored(&self) -> bool {
        self.prior == Prior::Stored
    }

    /// Whether its coordinates as they are give a start for a link with `other`.
    pub fn has_start_with(&self, other: &Self) -> bool {
        let has_start = |own: &Self| own.is_fixed || own.prior != Prior::Absent;
        has_start(self) && has_start(other) && (self.is_stored() || other.is_stored()) && self.reaches(other)
    }

    /// How far `pose` puts the scan from where its file does.
    pub fn displacement(&self, pose: &Pose) -> f64 {
        rigid::distance(pose, &self.as_given, self.radius)
    }

    /// Whether the two could overlap where their files put them.
    fn reaches(&self, other: &Self) -> bool {
        rigid::distance(&self.as_given, &other.as_given, 0.0) < self.radius + other.radius
    }
}

/// Registration programs leave their first station at the origin, and give the others poses from there. That is
/// assumed if station `own` comes first in its file, is the only one there at the origin, and has a posed one nearby.
/// If its file has no other scan, the whole list stands for the file.
fn is_origin(stations: &[Station], at_origin: &[bool], own: usize) -> bool {
    let in_file = |other: &usize| stations[*other].file == stations[own].file;
    let is_alone = (0..stations.len()).filter(in_file).count() == 1;
    let mut project = (0..stations.len()).filter(|other| is_alone || in_file(other));
    at_origin[own]
        && project.next() == Some(own)
        && project.clone().all(|other| !at_origin[other])
        && project.any(|other| stations[other].is_stored() && stations[other].reaches(&stations[own]))
}

/// Where a group of linked scans lies in the stored frame.
#[derive(Clone, Copy, Debug)]
pub struct Anchor {
    pub stored_from_group: Pose,
    /// The scan whose stored pose it follows, or follows most nearly.
    pub station: usize,
    /// The median displacement of the scans from their stored poses, if three or more have one, and else 0.
    pub error: f64,
}

impl Anchor {
    /// The one that leaves scan `station` where its file puts it. `poses` take each scan to the frame of its group.
    pub fn at(stations: &[Station], poses: &[Pose], station: usize) -> Self {
        Self { stored_from_group: stations[station].as_given * poses[station].inverse(), station, error: 0.0 }
    }

    /// The one that the stored poses of `members` agree on; `None` if they have none.
    ///
    /// A fixed scan decides. Otherwise the first scan stays where it is, unless that moves the others unusually far. Files
    /// may be in different frames, so only the first file is asked if it has several of the scans.
    pub fn of(
        stations: &[Station],
        poses: &[Pose],
        members: impl Iterator<Item = usize>,
        voxel: f64,
    ) -> Option<Self> {
        let mut posed: Vec<usize> = members.filter(|&own| stations[own].is_stored()).collect();
        let first = Self::at(stations, poses, *posed.first()?);
        if let Some(&fixed) = posed.iter().find(|&&own| stations[own].is_fixed) {
            return Some(Self::at(stations, poses, fixed));
        }
        let in_first_file = |own: &usize| stations[*own].file == stations[first.station].file;
        if posed.iter().filter(|own| in_first_file(own)).count() > 1 {
            posed.retain(in_first_file);
        }
        if posed.len() < 3 {
            return Some(first);
        }
        let measured = |anchor: Self| {
            let errors = posed.iter().map(|&own| anchor.displacement(stations, poses, own));
            Self { error: quantile(errors, 0.5).unwrap_or(0.0), ..anchor }
        };
        let by_error = |a: &Self, b: &Self| a.error.total_cmp(&b.error);
        let best = posed.iter().map(|&own| measured(Self::at(stations, poses, own))).min_by(by_error)?;
        let fitted = measured(best.fitted(stations, poses, &posed));
        let least = best.error.min(fitted.error);
        [measured(first), best, fitted].into_iter().find(|anchor| anchor.error <= UNUSUAL * least + voxel)
    }

    /// How far it puts scan `own` from its stored pose.
    pub fn displacement(&self, stations: &[Station], poses: &[Pose], own: usize) -> f64 {
        stations[own].displacement(&(self.stored_from_group * poses[own]))
    }

    /// Translated, and rotated about the vertical, to fit the stored positions of those of `posed` that are not unusually
    /// far off. Over a large site, positions from GNSS give a better heading than any one compass does.
    fn fitted(&self, stations: &[Station], poses: &[Pose], posed: &[usize]) -> Self {
        let usual =
            posed.iter().filter(|&&own| self.displacement(stations, poses, own) <= UNUSUAL * self.error);
        let positions = usual.map(|&own| {
            let Station { as_given, scanner, .. } = stations[own];
            [self.stored_from_group * poses[own], as_given]
                .map(|pose| pose.transform_point(&scanner.into()).coords)
        });
        Self { stored_from_group: rigid::fit(positions, true) * self.stored_from_group, ..*self }
    }
}
