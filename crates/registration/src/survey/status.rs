//! What each scan's place rests on, and how far that is from its stored pose.

use std::fmt;

use super::stored::Station;
use crate::rigid::Pose;

/// What a scan's place rests on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StationStatus {
    /// It was [held](crate::RegisterOptions::fixed) where its coordinates put it.
    Fixed,
    /// It has no stored pose, and links place it.
    Linked,
    /// Links place it near its stored pose.
    Confirmed,
    /// Links place it far from its stored pose.
    Moved,
    /// No link joins it to the main group of scans. Its stored pose places it, or that of a scan that it is linked to.
    Unconfirmed,
    /// It has no place.
    NotPlaced,
}

impl fmt::Display for StationStatus {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Fixed => "fixed",
            Self::Linked => "linked",
            Self::Confirmed => "confirmed",
            Self::Moved => "moved",
            Self::Unconfirmed => "unconfirmed",
            Self::NotPlaced => "not-placed",
        })
    }
}

/// How far apart two poses of one scanner are.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
#[doc(alias = "pose difference")]
pub struct Movement {
    /// Between its two positions, in the clouds' unit.
    pub distance: f64,
    /// The angle of the rotation.
    pub degrees: f64,
}

impl Movement {
    /// Between two `poses` of the centred points of `station`.
    pub(super) fn between(station: &Station, poses: [Pose; 2]) -> Self {
        let [from, to] = poses.map(|pose| pose.transform_point(&station.scanner.into()));
        Self {
            distance: (to - from).norm(),
            degrees: poses[0].rotation.angle_to(&poses[1].rotation).to_degrees(),
        }
    }
}

impl fmt::Display for Movement {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:.4} and {:.3}°", self.distance, self.degrees)
    }
}

/// The evidence for one scan's place. Other scans are given by their indices.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct StationReport {
    /// What its place rests on.
    pub status: StationStatus,
    /// How far it is from its stored pose, if it has one that counts. Control is not part of this.
    pub moved: Option<Movement>,
    /// Why no link confirms it, if it is unconfirmed.
    pub doubt: Option<String>,
    /// For an unconfirmed or fixed scan: one that it contradicts where the two are placed.
    pub contradicts: Option<usize>,
    /// For an unconfirmed scan: one that it fits elsewhere, and how far it would have to move. That alone is no proof.
    pub fits_elsewhere: Option<(usize, Movement)>,
}

impl StationReport {
    pub(super) fn of(status: StationStatus) -> Self {
        Self { status, moved: None, doubt: None, contradicts: None, fits_elsewhere: None }
    }
}
