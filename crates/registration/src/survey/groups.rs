//! Scans that are placed against each other, and the test before two such groups become one.

use rayon::prelude::*;
use tiepoint_core::Result;

use super::sites::lies_well;
use super::stored::Station;
use super::{Link, Work, proof};
use crate::candidate::Candidate;
use crate::rigid::Pose;

/// Two poses agree within this many voxels.
pub const AGREE: f64 = 4.0;
/// A link must have this many times the votes of the links that say otherwise, with those that agree.
const MAJORITY: f64 = 1.5;
/// This many pairs across a join, the nearest, are looked at for a clash.
const WITNESSES: usize = 4;
/// They clash if more than this share of their common samples floats.
const MOST_FLOATING: f64 = 0.3;

pub struct Groups {
    /// For each scan, the first of its group.
    first: Vec<usize>,
    /// From each scan to the frame of its group.
    poses: Vec<Pose>,
}

impl Groups {
    /// The fixed scans as one group, and every other scan alone.
    pub fn new(stations: &[Station]) -> Self {
        let first_fixed = stations.iter().position(|own| own.is_fixed);
        let start = |(own, station): (usize, &Station)| match first_fixed.filter(|_| station.is_fixed) {
            Some(first) => (first, stations[first].as_given.inv_mul(&station.as_given)),
            None => (own, Pose::identity()),
        };
        let (first, poses) = stations.iter().enumerate().map(start).unzip();
        Self { first, poses }
    }

    /// Joins by all links so far: first those that close the most triangles, and of those the best.
    pub fn join_all(&mut self, work: &Work) -> Result<()> {
        let across = work.links.iter().filter(|link| !self.together(link.scans));
        let mut order: Vec<(f64, &Link)> = across.map(|link| (vote(work, link), link)).collect();
        order.sort_by(|a, b| b.0.total_cmp(&a.0));
        order.into_iter().try_for_each(|(_, link)| self.join(work, link))
    }

    /// The first scan of the group of `scan`.
    pub fn first(&self, scan: usize) -> usize {
        self.first[scan]
    }

    /// From each scan to the frame of its group.
    pub fn poses(&self) -> &[Pose] {
        &self.poses
    }

    pub fn together(&self, [a, b]: [usize; 2]) -> bool {
        self.first[a] == self.first[b]
    }

    /// The scans of the group of `scan`, in their order.
    pub fn members(&self, scan: usize) -> impl Iterator<Item = usize> + Clone {
        (0..self.first.len()).filter(move |&other| self.together([scan, other]))
    }

    /// Moves the source's group to the target's by `link`, unless other links, stored poses or the scans object.
    pub fn join(&mut self, work: &Work, link: &Link) -> Result<()> {
        if self.together(link.scans) {
            return Ok(());
        }
        let (poses, mut votes, mut agreeing) = (self.joined_by(link), [0.0; 2], 0);
        if self.clash(work, link, &poses)? {
            return Ok(());
        }
        let crosses = |other: &&Link| {
            link.scans.iter().all(|&end| other.scans.iter().any(|&own| self.together([end, own])))
        };
        for other in work.links.iter().filter(crosses) {
            let agrees = work.misfit(other, &other.implied(&poses)) < AGREE;
            agreeing += usize::from(agrees);
            if agrees || !self.clash(work, other, &self.joined_by(other))? {
                votes[usize::from(agrees)] += vote(work, other);
            }
        }
        if votes[1] > MAJORITY * votes[0] && proof::permits(work, self, link, agreeing)? {
            let old = link.scans.map(|own| self.first[own]);
            self.first.iter_mut().filter(|own| old.contains(own)).for_each(|own| *own = old[0].min(old[1]));
            self.poses = poses;
        }
        Ok(())
    }

    /// The poses, with the source's group moved by `link`.
    fn joined_by(&self, link: &Link) -> Vec<Pose> {
        let ([source, target], mut poses) = (link.scans, self.poses.clone());
        let moved = poses[target] * link.fit.pose * poses[source].inverse();
        self.members(source).for_each(|own| poses[own] = moved * poses[own]);
        poses
    }

    /// Each scan of the source's group with each of the target's.
    pub fn pairs_across(&self, link: &Link) -> Vec<[usize; 2]> {
        let with_targets = |own: usize| self.members(link.scans[1]).map(move |other| [own, other]);
        self.members(link.scans[0]).flat_map(with_targets).collect()
    }

    /// The pair of `link`, and the few other pairs across it that are nearest at `poses`.
    pub fn witnesses(&self, link: &Link, poses: &[Pose]) -> Vec<[usize; 2]> {
        let mut pairs = self.pairs_across(link);
        let apart = |pair: &[usize; 2]| {
            (poses[pair[0]].translation.vector - poses[pair[1]].translation.vector).norm()
        };
        pairs.sort_by(|a, b| (*a != link.scans).cmp(&(*b != link.scans)).then(apart(a).total_cmp(&apart(b))));
        pairs.truncate(1 + WITNESSES);
        pairs
    }

    /// Whether the scans that `link` would bring together contradict each other at `poses`.
    fn clash(&self, work: &Work, link: &Link, poses: &[Pose]) -> Result<bool> {
        let pairs = self.witnesses(link, poses);
        if pairs.len() == 1 {
            return Ok(false);
        }
        let meet =
            |&[own, other]: &[usize; 2]| work.site().meeting([own, other], poses[other].inv_mul(&poses[own]));
        let met: Vec<Candidate> = pairs.par_iter().map(meet).collect::<Result<_>>()?;
        let total = |count: fn(&Candidate) -> usize| met.iter().map(count).sum::<usize>() as f64;
        let free_space_violations = met.iter().filter(|own| own.is_seen_through()).count();
        Ok(total(|own| own.contact.floating) > MOST_FLOATING * total(|own| own.contact.common())
            || free_space_violations >= met.iter().filter(|own| lies_well(own)).count().max(1))
    }
}

/// What a link counts for. Each triangle that it closes weighs more than any merit of its own.
fn vote(work: &Work, link: &Link) -> f64 {
    let steps = |from: usize| {
        let own = work.links.iter().filter(move |other| other.scans.contains(&from));
        own.map(
            move |Link { scans, fit, .. }| {
                if scans[0] == from { (scans[1], fit.pose) } else { (scans[0], fit.pose.inverse()) }
            },
        )
    };
    let detours = steps(link.scans[0]).flat_map(|(via, first)| {
        steps(via).filter(|(end, _)| *end == link.scans[1]).map(move |(_, second)| second * first)
    });
    link.merit.ln_1p() * (1 + detours.filter(|pose| work.misfit(link, pose) < AGREE).count()) as f64
}
