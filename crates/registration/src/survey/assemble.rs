//! From the adjusted groups to the survey's report.

use tiepoint_core::Result;

use super::sites::Testimony;
use super::stored::{NEAR, Station};
use super::world::{Layout, World};
use super::{
    FixedConflict, Link, Movement, Placement, StationReport, StationStatus, Survey, SurveyLink, Work,
    distorted,
};
use crate::rigid::{self, Pose};

/// A scan that no link holds is tested for a contradiction with this many of the nearest.
const TESTED_NEIGHBOURS: usize = 2;
/// A scan that moves by less than this many voxels, as rounding makes it, gets exactly the identity.
const ROUNDING: f64 = 1e-6;

/// What the report is made from. Scans are counted among all, and not only among the usable ones.
pub struct Findings<'a> {
    pub work: &'a Work<'a>,
    pub layout: Layout<'a>,
    /// Why each scan could not be used, if that is so.
    pub flaws: Vec<Option<String>>,
    /// The links that did not join their groups.
    pub unused: Vec<Link>,
    pub conflict: Option<FixedConflict>,
}

impl Findings<'_> {
    pub fn survey(&self, links: Vec<SurveyLink>) -> Result<Survey> {
        let world = self.layout.world();
        let (mut scans, mut stations) = (Vec::new(), Vec::new());
        for (own, station) in self.layout.stations.iter().enumerate() {
            let trusted = world.as_ref().filter(|_| self.conflict.is_none() || station.is_fixed);
            let placed = trusted.and_then(|world| Some((world, world.poses[own]?)));
            let report = placed.map(|(world, pose)| self.report(world, own, pose, &links)).transpose()?;
            // A scan that was only assumed to be the origin of the others' poses is not, if it contradicts them.
            let is_refuted = |report: &StationReport| {
                let is_alone = self.layout.members(self.layout.groups[own]).count() == 1;
                station.is_origin && !station.is_fixed && is_alone && report.contradicts.is_some()
            };
            match placed.zip(report.filter(|report| !is_refuted(report))) {
                Some(((_, pose), report)) => {
                    scans.push(Placement::Placed(self.world_from_scan(station, &pose)));
                    stations.push(report);
                }
                None => {
                    scans.push(Placement::NotPlaced(self.why_unplaced(world.as_ref(), own)?));
                    stations.push(StationReport::of(StationStatus::NotPlaced));
                }
            }
        }
        let reference = world.map(|world| world.reference);
        Ok(Survey {
            scans,
            stations,
            reference,
            links,
            pairs_tried: self.work.pairs_tried(),
            conflict: self.conflict,
        })
    }

    fn world_from_scan(&self, station: &Station, pose: &Pose) -> [[f64; 4]; 4] {
        let has_moved = station.displacement(pose) > ROUNDING * self.layout.voxel;
        rigid::rows(&if has_moved { pose * station.as_given.inverse() } else { Pose::identity() })
    }

    fn report(&self, world: &World, own: usize, pose: Pose, links: &[SurveyLink]) -> Result<StationReport> {
        let station = &self.layout.stations[own];
        let group = self.layout.groups[own];
        let status = match station.is_stored() {
            _ if station.is_fixed => StationStatus::Fixed,
            _ if group != world.main || self.layout.members(group).count() == 1 => StationStatus::Unconfirmed,
            false => StationStatus::Linked,
            true if station.displacement(&pose) <= NEAR * self.layout.voxel => StationStatus::Confirmed,
            true => StationStatus::Moved,
        };
        let mut report = StationReport::of(status);
        report.moved = station.is_stored().then(|| Movement::between(station, [station.as_given, pose]));
        if matches!(status, StationStatus::Fixed | StationStatus::Unconfirmed) {
            report.contradicts = self.contradicted(world, own, links)?;
        }
        if status == StationStatus::Unconfirmed {
            (report.doubt, report.fits_elsewhere) = (Some(self.cause(own)), self.fit_elsewhere(world, own));
        }
        Ok(report)
    }

    /// The index of scan `own` among the usable ones.
    fn usable(&self, own: usize) -> Option<usize> {
        self.work.numbers.binary_search(&own).ok()
    }

    /// A near scan that `own` has no link with, and contradicts where the two are placed.
    fn contradicted(&self, world: &World, own: usize, links: &[SurveyLink]) -> Result<Option<usize>> {
        let poses: Vec<Pose> = world.poses.iter().map(|pose| pose.unwrap_or_default()).collect();
        let placed = self.work.numbers.iter().copied().filter(|&other| world.poses[other].is_some());
        for other in rigid::nearest(&poses, own, placed, TESTED_NEIGHBOURS) {
            let is_linked =
                links.iter().any(|link| link.used && link.scans == [own.max(other), own.min(other)]);
            let Some((source, target)) = self.usable(own).zip(self.usable(other)).filter(|_| !is_linked)
            else {
                continue;
            };
            let pose = poses[other].inv_mul(&poses[own]);
            if self.work.site().testimony([source, target], pose)? == Testimony::Contradicts {
                return Ok(Some(other));
            }
        }
        Ok(None)
    }

    /// The placed scan of the best unused link of `own`, and how far that link would move `own`.
    fn fit_elsewhere(&self, world: &World, own: usize) -> Option<(usize, Movement)> {
        let moves = self.unused.iter().filter_map(|link| {
            let [source, target] = link.scans.map(|end| self.work.numbers[end]);
            let (other, other_from_own) = match own {
                _ if own == source => (target, link.fit.pose),
                _ if own == target => (source, link.fit.pose.inverse()),
                _ => return None,
            };
            let poses = [world.poses[own]?, world.poses[other]? * other_from_own];
            Some((link.merit, other, Movement::between(&self.layout.stations[own], poses)))
        });
        moves.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, other, movement)| (other, movement))
    }

    /// Why scan `own` has no place, and the cure.
    fn why_unplaced(&self, world: Option<&World>, own: usize) -> Result<String> {
        let Some(usable) = self.usable(own) else { return Ok(self.cause(own)) };
        if self.conflict.is_some() {
            return Ok("two fixed scans contradict each other, and it may follow the wrong one".into());
        }
        let is_partner = |&other: &usize| {
            other != usable && world.is_none_or(|world| world.poses[self.work.numbers[other]].is_some())
        };
        let partners: Vec<usize> = (0..self.work.numbers.len()).filter(is_partner).collect();
        Ok(distorted::reason(self.work, usable, &partners)?.unwrap_or_else(|| self.cause(own)))
    }

    /// Why no link joins scan `own` to the main group, and the cure.
    fn cause(&self, own: usize) -> String {
        let Some(usable) = self.usable(own) else { return self.flaws[own].clone().unwrap_or_default() };
        let has_link = self.unused.iter().any(|link| link.scans.contains(&usable));
        let cause = match self.layout.members(self.layout.groups[own]).count() {
            1 if has_link => "its links disagree with the other evidence".into(),
            1 => self.work.reasons[usable].clone().unwrap_or("it fits no other scan".into()),
            size => {
                format!("it is one of {size} scans that fit each other, but no link joins them to the rest")
            }
        };
        format!("{cause}; add a station that overlaps both it and the rest")
    }
}
