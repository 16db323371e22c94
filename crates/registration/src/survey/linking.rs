//! Which pairs are tried, and in what order: from stored poses, by features, and between placed neighbours.

use std::collections::BTreeSet;

use tiepoint_core::Result;

use super::groups::Groups;
use super::trials::{self, Outcome, Trial};
use super::{Work, pair_score};
use crate::rigid::{self, Pose};
use crate::search::{EFFORTS, Effort};

/// Each scan with a stored pose is tried from it with this many of the nearest, and then with this many if still apart.
const STORED_PARTNERS: [usize; 2] = [2, 6];
/// Each scan is matched with this many of its most promising partners, and with the next in the list.
const PARTNERS: usize = 2;
/// While groups are apart, each scan starts this many more pairs, and then this many with every effort.
const FURTHER: [usize; 2] = [8, 3];
/// Each placed scan is linked with this many of its nearest, if they overlap.
const NEIGHBOURS: usize = 4;

impl Work<'_> {
    /// Tries pairs until all scans are joined or have had their tries.
    pub fn link(&mut self) -> Result<Groups> {
        let (context, mut groups) = (self.sites.context, Groups::new(&self.stations));
        for partners in STORED_PARTNERS {
            if self.try_stored_poses(&groups, partners)? {
                context.stage("join", || groups.join_all(self))?;
            }
        }
        self.link_by_features(&mut groups)?;
        if self.stations.iter().any(|own| own.is_stored()) {
            // The groups have grown, so there may now be proof for a move that lacked it.
            context.stage("join", || groups.join_all(self))?;
        }
        Ok(groups)
    }

    /// Whether any of each scan's nearest `partners` in another group gave a link from the stored poses.
    fn try_stored_poses(&mut self, groups: &Groups, partners: usize) -> Result<bool> {
        let (stations, all) = (&self.stations, 0..self.stations.len());
        let poses: Vec<Pose> = stations.iter().map(|own| own.as_given).collect();
        let near = |own: usize| {
            let others = all.clone().filter(|&other| stations[own].has_start_with(&stations[other]));
            rigid::nearest(&poses, own, others, partners)
                .into_iter()
                .map(move |other| later_first(own, other))
        };
        let mut pairs: BTreeSet<[usize; 2]> = all.clone().flat_map(near).collect();
        pairs.retain(|&scans| !groups.together(scans) && self.pairs_started.insert(scans));
        let trials: Vec<_> =
            pairs.into_iter().map(|scans| (scans, Trial::Stored(self.as_given(scans)))).collect();
        self.try_all(&trials)
    }

    /// Matches pairs from different groups in the order of their promise.
    fn link_by_features(&mut self, groups: &mut Groups) -> Result<()> {
        let (context, count) = (self.sites.context, self.stations.len());
        let apart = (0..count).flat_map(|own| (0..own).map(move |other| [own, other]));
        let apart: Vec<[usize; 2]> = apart.filter(|&scans| !groups.together(scans)).collect();
        if apart.is_empty() {
            return Ok(());
        }
        let ranked = context.stage("promise", || pair_score::ranked(self.sites, &apart))?;
        let partners = |own: usize| {
            let beside = [own.checked_sub(1), Some(own + 1).filter(|&next| next < count)];
            let promising = ranked.iter().copied().filter(move |pair| pair.contains(&own)).take(PARTNERS);
            promising.chain(beside.into_iter().flatten().map(move |other| later_first(own, other)))
        };
        let alone = (0..count).filter(|&own| groups.members(own).count() == 1);
        let first: BTreeSet<[usize; 2]> =
            alone.flat_map(partners).filter(|&scans| !self.has_link(scans)).collect();
        self.try_pairs(&first.into_iter().collect::<Vec<_>>(), &EFFORTS[..2])?;
        context.stage("join", || groups.join_all(self))?;
        for (tries, efforts) in FURTHER.into_iter().zip([&EFFORTS[..2], &EFFORTS]) {
            self.try_further(groups, &ranked, tries, efforts)?;
        }
        Ok(())
    }

    /// Gives each scan so many `tries` with the `ranked` pairs that are still apart.
    pub fn try_further(
        &mut self,
        groups: &mut Groups,
        ranked: &[[usize; 2]],
        tries: usize,
        efforts: &[Effort],
    ) -> Result<()> {
        let mut left = vec![tries; self.stations.len()];
        for &scans in ranked {
            let [a, b] = scans.map(|own| groups.members(own).count());
            // The scan of the smaller group pays, so that one stranger uses up no other's tries.
            let payer = scans[usize::from(b < a)];
            if groups.together(scans)
                || left[payer] == 0
                || efforts.len() < EFFORTS.len() && self.pairs_matched.contains(&scans)
            {
                continue;
            }
            left[payer] -= 1;
            if !self.has_link(scans) && self.try_pairs(&[scans], efforts)? {
                self.sites.context.stage("join", || groups.join(self, &self.links[self.links.len() - 1]))?;
            }
        }
        Ok(())
    }

    fn has_link(&self, scans: [usize; 2]) -> bool {
        self.links.iter().any(|link| link.scans == scans)
    }

    /// Whether matching their features gave a link.
    pub fn try_pairs(&mut self, pairs: &[[usize; 2]], efforts: &[Effort]) -> Result<bool> {
        self.pairs_matched.extend(pairs);
        self.try_all(&pairs.iter().map(|&scans| (scans, Trial::Search(efforts.len()))).collect::<Vec<_>>())
    }

    /// Whether they gave a link.
    fn try_all(&mut self, trials: &[([usize; 2], Trial)]) -> Result<bool> {
        if trials.is_empty() {
            return Ok(false);
        }
        let before = self.links.len();
        for ((scans, _), outcome) in
            trials.iter().zip(trials::run(self.sites, self.numbers, "pairs", trials, 1)?)
        {
            match outcome {
                Outcome::Linked(link) => self.links.push(*link),
                Outcome::Rivalled => scans.iter().for_each(|&own| {
                    self.reasons[own] = Some("it fits another scan at more than one pose".into())
                }),
                Outcome::Free => scans.iter().for_each(|&own| {
                    _ = self.reasons[own]
                        .get_or_insert("its overlap with the others leaves it free to slide".into())
                }),
                Outcome::Unfit => {}
            }
        }
        Ok(self.links.len() > before)
    }

    /// Links those of `members` that lie near each other at `poses`, and are in one of the `groups`.
    pub fn link_neighbours(&mut self, groups: &Groups, members: &[usize], poses: &[Pose]) -> Result<()> {
        let near = |&own: &usize| {
            rigid::nearest(poses, own, groups.members(own), NEIGHBOURS)
                .into_iter()
                .map(move |other| later_first(own, other))
        };
        let mut pairs: BTreeSet<[usize; 2]> = members.iter().flat_map(near).collect();
        self.links.iter().for_each(|link| _ = pairs.remove(&link.scans));
        let trial = |scans: [usize; 2]| (scans, Trial::Near(poses[scans[1]].inv_mul(&poses[scans[0]])));
        let trials: Vec<_> = pairs.into_iter().map(trial).collect();
        for outcome in trials::run(self.sites, self.numbers, "neighbours", &trials, usize::MAX)? {
            if let Outcome::Linked(link) = outcome {
                self.links.push(*link);
            }
        }
        Ok(())
    }
}

/// A pair as source and target.
fn later_first(a: usize, b: usize) -> [usize; 2] {
    [a.max(b), a.min(b)]
}
