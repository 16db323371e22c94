//! Many scans into one frame.
//!
//! | File | Does |
//! |---|---|
//! | `sites` | Keeps the scans on every device, so that any can take a pair |
//! | `promise` | Ranks the pairs by a quick look at their keypoints |
//! | `trials` | Tries a pair, on those devices or on a cluster |
//! | `groups` | Joins scans by their links, the best confirmed first, unless that makes others clash |
//! | `adjust` | The pose graph, which throws out links that break a loop, and the joint refinement |
//!
//! Each scan is matched with a few others. The remaining pairs are tried only between groups that are still apart,
//! and neighbours are then linked from where they were placed. So the work grows about linearly.

mod adjust;
mod groups;
mod promise;
mod result;
mod sites;
#[cfg(test)]
mod tests;
mod trials;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use tiepoint_core::{Context, Error, Result};

use self::groups::Groups;
pub use self::result::{Placement, Survey, SurveyLink};
use self::sites::{Site, Sites};
pub use self::trials::perform_trial;
use self::trials::{Outcome, Trial};
use crate::icp::Fit;
use crate::pair;
use crate::rigid::{self, Pose};
use crate::search::{EFFORTS, Effort};
use crate::{RegisterOptions, Scan};

/// The most scans in one survey. The poses are solved together, in a time that grows with the cube of their number.
pub const MAX_SCANS: usize = 500;
/// Each scan is matched with this many of its most promising partners, and with the next in the list.
const PARTNERS: usize = 2;
/// While groups are apart, each scan starts this many more pairs, and then this many with every effort.
const FURTHER: [usize; 2] = [8, 3];
/// Each placed scan is linked with this many of its nearest, if they overlap.
const NEIGHBOURS: usize = 4;
/// A scan is sketched at no less than this share of its own voxel, which bounds its samples.
const FINEST: f64 = 0.25;

/// A pose between two scans.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Link {
    /// Source and target.
    scans: [usize; 2],
    fit: Fit,
    merit: f64,
    overlap: f64,
}

impl Link {
    /// The pose between its scans, if they lie at `poses`.
    fn implied(&self, poses: &[Pose]) -> Pose {
        poses[self.scans[1]].inv_mul(&poses[self.scans[0]])
    }
}

/// The usable scans, and what is known of their pairs.
struct Work<'a> {
    sites: &'a Sites<'a>,
    /// The place of each among all scans.
    numbers: &'a [usize],
    links: Vec<Link>,
    /// Why each scan has no place, should it end with none.
    reasons: Vec<Option<String>>,
    pairs_tried: BTreeSet<[usize; 2]>,
}

/// Places as many of `scans` as can be trusted in the frame of the first that is placed.
///
/// If they fall into groups that nothing joins, the largest is placed. With no two that fit, none is.
pub fn register_all(context: &Context, scans: &[Scan], options: &RegisterOptions) -> Result<Survey> {
    Error::require(
        (2..=MAX_SCANS).contains(&scans.len()),
        "the number of scans",
        scans.len(),
        &format!("from 2 to {MAX_SCANS}"),
    )?;
    Error::require(options.init.is_none(), "init", "given", "left out for a survey")?;
    let mut voxels: Vec<f64> =
        scans.iter().filter(|scan| pair::too_small(scan, "").is_none()).map(|scan| scan.voxel).collect();
    voxels.sort_by(f64::total_cmp);
    let voxel = voxels.get(voxels.len() / 2).copied().unwrap_or(1.0);
    let flaws: Vec<Option<String>> = scans.iter().map(|scan| unusable(scan, voxel)).collect();
    let usable: Vec<usize> = (0..scans.len()).filter(|&own| flaws[own].is_none()).collect();
    let used: Vec<&Scan> = usable.iter().map(|&own| &scans[own]).collect();
    let copies = context.stage("features", || sites::copies(context, &used))?;
    let sites = context.stage("features", || Sites::new(context, &used, &copies, voxel, options))?;
    let mut work = Work {
        sites: &sites,
        numbers: &usable,
        reasons: vec![None; used.len()],
        links: Vec::new(),
        pairs_tried: BTreeSet::new(),
    };

    let groups = work.link()?;
    let (members, mut poses) = groups.largest();
    work.links.retain(|link| link.scans.iter().all(|scan| members.contains(scan)));
    let (broken, equations) = context.stage("adjust", || {
        let mut broken = adjust::graph(&work, &members, &mut poses);
        work.links.retain(|link| broken.iter().all(|other| other.scans != link.scans));
        work.link_neighbours(&members, &poses)?;
        broken.extend(adjust::graph(&work, &members, &mut poses));
        work.links.retain(|link| broken.iter().all(|other| other.fit.pose != link.fit.pose));
        Ok((broken, adjust::together(&work, &members, &mut poses)?))
    })?;
    Ok(result::assemble(&work, &usable, flaws, &groups, &poses, &broken, &equations))
}

fn unusable(scan: &Scan, voxel: f64) -> Option<String> {
    let too_large = (voxel < FINEST * scan.voxel).then(|| {
        format!(
            "it is {:.0} times the size of most scans; register it on their merged cloud",
            scan.voxel / voxel
        )
    });
    pair::too_small(scan, "it")
        .or(pair::unlike(scan.voxel / voxel, ["this scan", "most scans"]))
        .or(too_large)
}

impl<'a> Work<'a> {
    /// Where what is not shared out is done.
    fn site(&self) -> &'a Site<'a> {
        self.sites.lead()
    }

    /// Matches pairs in the order of their promise, until all scans are joined or have had their tries.
    fn link(&mut self) -> Result<Groups> {
        let (context, count) = (self.sites.context, self.reasons.len());
        let ranked = context.stage("promise", || promise::ranked(self.sites))?;
        let partners =
            |own: usize| ranked.iter().copied().filter(move |pair| pair.contains(&own)).take(PARTNERS);
        let first: BTreeSet<[usize; 2]> =
            (0..count).flat_map(partners).chain((1..count).map(|own| [own, own - 1])).collect();
        self.try_pairs(&first.into_iter().collect::<Vec<_>>(), &EFFORTS[..2])?;
        let mut groups = context.stage("join", || Groups::of(self))?;
        for (tries, efforts) in FURTHER.into_iter().zip([&EFFORTS[..2], &EFFORTS]) {
            let mut left = vec![tries; count];
            for &scans in &ranked {
                let [a, b] = scans.map(|own| groups.members(own).count());
                // The scan of the smaller group pays, so that one stranger uses up no other's tries.
                let payer = scans[usize::from(b < a)];
                if groups.together(scans)
                    || left[payer] == 0
                    || efforts.len() < EFFORTS.len() && self.pairs_tried.contains(&scans)
                {
                    continue;
                }
                left[payer] -= 1;
                if self.links.iter().all(|link| link.scans != scans) && self.try_pairs(&[scans], efforts)? {
                    context.stage("join", || groups.join(self, &self.links[self.links.len() - 1]))?;
                }
            }
        }
        Ok(groups)
    }

    /// Whether they gave a link.
    fn try_pairs(&mut self, pairs: &[[usize; 2]], efforts: &[Effort]) -> Result<bool> {
        let trials: Vec<_> = pairs.iter().map(|&scans| (scans, Trial::Search(efforts.len()))).collect();
        let before = self.links.len();
        for (&scans, outcome) in pairs.iter().zip(trials::run(self.sites, self.numbers, "pairs", &trials, 1)?)
        {
            self.pairs_tried.insert(scans);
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

    /// Links scans that were placed near each other.
    fn link_neighbours(&mut self, members: &[usize], poses: &[Pose]) -> Result<()> {
        let near = |&own: &usize| {
            rigid::nearest(poses, own, members.iter().copied(), NEIGHBOURS)
                .into_iter()
                .map(move |other| [own.max(other), own.min(other)])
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

    /// How far the pose of `link` is from `pose`, in voxels.
    fn misfit(&self, link: &Link, pose: &Pose) -> f64 {
        let source = &self.site().sketches[link.scans[0]];
        rigid::distance(&link.fit.pose, pose, source.scan.radius) / source.voxel
    }
}
