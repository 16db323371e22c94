//! Which groups of scans are placed, and the one frame that they are placed in.

use super::stored::{Anchor, NEAR, Prior, Station};
use crate::rigid::Pose;

/// All scans in their groups. One that could not be used is a group of its own.
pub struct Layout<'a> {
    pub stations: &'a [Station],
    /// For each scan, the first of its group.
    pub groups: Vec<usize>,
    /// From each scan's centred points to the frame of its group.
    pub poses: Vec<Pose>,
    pub voxel: f64,
}

/// The placed scans in one frame.
pub struct World {
    /// From each scan's centred points, if it is placed.
    pub poses: Vec<Option<Pose>>,
    /// The scan in whose file's frame they are.
    pub reference: usize,
    /// The group that the others are judged against. Only stored poses tie any other to it.
    pub main: usize,
}

impl Layout<'_> {
    pub fn members(&self, group: usize) -> impl Iterator<Item = usize> + Clone {
        (0..self.groups.len()).filter(move |&own| self.groups[own] == group)
    }

    /// The groups that are placed, the main one first: all that have a fixed scan or a stored pose, or else the largest.
    pub fn placed_groups(&self) -> Vec<usize> {
        let has = |group: usize, holds: fn(&Station) -> bool| {
            self.members(group).any(|own| holds(&self.stations[own]))
        };
        let size = |group: usize| self.members(group).count();
        let mut all: Vec<usize> = (0..self.groups.len()).filter(|&own| self.groups[own] == own).collect();
        all.sort_by_cached_key(|&group| (!has(group, |own| own.is_fixed), std::cmp::Reverse(size(group))));
        let known: Vec<usize> =
            all.iter().copied().filter(|&group| has(group, |own| own.is_fixed || own.is_stored())).collect();
        // One stored pose alone relates its scan to nothing.
        if self.stations.iter().any(|own| own.is_fixed)
            || known.iter().map(|&group| size(group)).sum::<usize>() > 1
        {
            return known;
        }
        all.into_iter().take(1).filter(|&group| size(group) > 1).collect()
    }

    /// `None` if no scan is placed.
    pub fn world(&self) -> Option<World> {
        let placed = self.placed_groups();
        let main = *placed.first()?;
        let main_anchor = self.anchor(main);
        let mut poses = vec![None; self.groups.len()];
        for &group in &placed {
            let anchor = self.anchor(group);
            let with_its_file = self.file_correction(self.stations[anchor.station].file, main, &main_anchor);
            let correction = with_its_file.filter(|_| group != main).unwrap_or_default();
            self.members(group)
                .for_each(|own| poses[own] = Some(correction * anchor.stored_from_group * self.poses[own]));
        }

        // A scan without a pose that is fixed, or is named first, keeps its own frame, and the stored frame moves to it.
        let fixed = self.members(main).find(|&own| self.stations[own].is_fixed);
        let first =
            poses.iter().position(Option::is_some).filter(|&own| self.stations[own].prior == Prior::Absent);
        let held = fixed.or(first);
        if let Some(held) = held {
            let world_from_stored = self.stations[held].as_given * poses[held]?.inverse();
            poses.iter_mut().flatten().for_each(|pose| *pose = world_from_stored * *pose);
        }
        for (pose, station) in poses.iter_mut().zip(self.stations).filter(|(_, station)| station.is_fixed) {
            *pose = Some(station.as_given);
        }
        Some(World { poses, reference: held.unwrap_or(main_anchor.station), main })
    }

    /// By the group's stored poses, or else by its fixed scan or its first.
    fn anchor(&self, group: usize) -> Anchor {
        Anchor::of(self.stations, &self.poses, self.members(group), self.voxel).unwrap_or_else(|| {
            let fixed = self.members(group).find(|&own| self.stations[own].is_fixed);
            Anchor::at(self.stations, &self.poses, fixed.unwrap_or(group))
        })
    }

    /// The motion from the frame of `file` to the stored frame, if several of its scans in the `main` group show that
    /// the two differ. Its other scans then move with them.
    fn file_correction(&self, file: usize, main: usize, main_anchor: &Anchor) -> Option<Pose> {
        let of_file = |&own: &usize| self.stations[own].file == file && self.stations[own].is_stored();
        let mates = self.members(main).filter(of_file);
        let own_anchor = Anchor::of(self.stations, &self.poses, mates.clone(), self.voxel)?;
        let near = |anchor: &Anchor| {
            mates
                .clone()
                .filter(|&own| anchor.displacement(self.stations, &self.poses, own) <= NEAR * self.voxel)
                .count()
        };
        (near(main_anchor) == 0 && near(&own_anchor) > 1)
            .then(|| main_anchor.stored_from_group * own_anchor.stored_from_group.inverse())
    }
}
