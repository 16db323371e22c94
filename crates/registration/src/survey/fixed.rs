//! Tests the fixed scans against each other.
//!
//! While a survey is solved they are held as one body, so a wrong one pulls the free scans with it, or breaks their
//! links. Here the same links are solved again with nothing held, as a *free network*. Two fixed scans conflict if that
//! network cannot lie on the coordinates of both.

use std::collections::BTreeSet;

use tiepoint_core::Result;

use super::groups::Groups;
use super::sites::Testimony;
use super::stored::{NEAR, Prior, Station};
use super::{Link, Movement, Work, adjust, pair_score};
use crate::rigid::{self, Pose};
use crate::search::EFFORTS;

/// The standard error of a link is its RMSE, and at least this many voxels. Errors that all points of a scan share, such
/// as a slight bend, do not average out, so the formal covariance would be far too small.
const LEAST_LINK_ERROR: f64 = 0.02;
/// Two fixed scans conflict from this many standard errors of the chain between them. Right ones have given up
/// to 5.5, in scans that were bent by the motion of their vehicle.
const SIGNIFICANT: f64 = 8.0;
/// Each part of the network that no link joins to the rest is matched in this many more pairs.
const BRIDGE_TRIES: usize = 4;

/// Two fixed scans that the links put elsewhere than their coordinates do. Free scans cannot fit both.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct FixedConflict {
    /// Their places in the list.
    pub scans: [usize; 2],
    /// How far the links from the second put the first from its coordinates.
    pub discrepancy: Movement,
    /// About how far that moves its points, in the clouds' unit.
    pub displacement: f64,
    /// The largest displacement that the errors of those links could explain.
    pub tolerance: f64,
    /// Whether further fixed scans show that the first is the wrong one.
    pub is_first_wrong: bool,
}

impl FixedConflict {
    /// What was found and what to do about it, for scans with these `names`.
    pub fn reason(&self, [first, second]: [&str; 2]) -> String {
        let cure = match self.is_first_wrong {
            true => format!("other fixed stations contradict {first} too, so correct it or do not fix it"),
            false => {
                "correct the wrong one or do not fix it; a third fixed station would show which it is".into()
            }
        };
        format!(
            "the fixed stations {first} and {second} contradict each other: the links from the second put the first {} from \
             its coordinates, which moves its points by about {:.4} where drift explains {:.4}; {cure}",
            self.discrepancy, self.displacement, self.tolerance
        )
    }
}

/// The links of `work` that are evidence against fixed scans.
///
/// A link that a scan with a stored pose has declined may be to a look-alike. It counts only if it is near the stored
/// poses, or if its scans contradict each other there.
pub fn evidence(work: &Work, groups: &Groups) -> Result<Vec<Link>> {
    let mut links = Vec::new();
    if work.stations.iter().filter(|own| own.is_fixed).count() < 2 {
        return Ok(links);
    }
    let has_own_pose = |&end: &usize| work.stations[end].is_stored() && !work.stations[end].is_fixed;
    for link in &work.links {
        let stored = work.as_given(link.scans);
        if groups.together(link.scans)
            || !link.scans.iter().any(has_own_pose)
            || work.misfit(link, &stored) <= NEAR
            || work.site().testimony(link.scans, stored)? == Testimony::Contradicts
        {
            links.push(link.clone());
        }
    }
    Ok(links)
}

/// The worst conflict, if there is one and any scan is free.
///
/// `work`, its `groups` and their `poses` are adjusted. `links` are the [`evidence`] from before that threw any out.
pub fn conflict(
    work: &mut Work,
    groups: &Groups,
    poses: &[Pose],
    mut links: Vec<Link>,
) -> Result<Option<FixedConflict>> {
    let all = 0..work.stations.len();
    let fixed: Vec<usize> = all.clone().filter(|&own| work.stations[own].is_fixed).collect();
    if fixed.len() < 2 || fixed.len() == all.len() {
        return Ok(None);
    }
    let known: BTreeSet<[usize; 2]> = links.iter().map(|link| link.scans).collect();
    links.extend(work.links.iter().filter(|link| !known.contains(&link.scans)).cloned());
    // A link that can slide would only repeat the pose that it was started from.
    links.retain(|link| !link.can_slide);
    let freed = |station: &Station| Station { is_fixed: false, prior: Prior::Absent, ..*station };
    let mut network = Work {
        stations: work.stations.iter().map(freed).collect(),
        links,
        pairs_matched: work.pairs_matched.clone(),
        ..Work::new(work.sites, work.numbers, Vec::new())
    };
    let mut parts = Groups::new(&network.stations);
    parts.join_all(&network)?;
    let bridges = bridges(work, groups.members(fixed[0]), poses, &parts)?;
    network.try_further(&mut parts, &bridges, BRIDGE_TRIES, &EFFORTS[..2])?;
    work.pairs_matched.extend(&network.pairs_matched);

    let mut free_poses = parts.poses().to_vec();
    let unknowns: Vec<usize> = all.filter(|&own| parts.first(own) != own).collect();
    network.links.retain(|link| parts.together(link.scans));
    let broken = adjust::graph(&network, &unknowns, &mut free_poses)?;
    network.links.retain(|link| broken.iter().all(|other| other.scans != link.scans));
    let conflicts = fixed.iter().flat_map(|&own| conflicts_of(&network, &free_poses, own, &fixed));
    Ok(worst(conflicts.collect()))
}

/// The most promising pairs of `members` that lie in different `parts`. Only the fixed scans' coordinates relate those at
/// `poses`, so they were never matched.
fn bridges(
    work: &Work,
    members: impl Iterator<Item = usize> + Clone,
    poses: &[Pose],
    parts: &Groups,
) -> Result<Vec<[usize; 2]>> {
    let with_earlier =
        |own| members.clone().take_while(move |&other| other < own).map(move |other| [own, other]);
    let apart: Vec<[usize; 2]> =
        members.clone().flat_map(with_earlier).filter(|&pair| !parts.together(pair)).collect();
    let (mut tries, mut bridges) = (vec![0; poses.len()], Vec::new());
    for pair in pair_score::ranked(work.sites, &apart)? {
        let ends = pair.map(|own| parts.first(own));
        if work.pairs_matched.contains(&pair) || ends.iter().all(|&part| tries[part] >= BRIDGE_TRIES) {
            continue;
        }
        ends.iter().for_each(|&part| tries[part] += 1);
        // Two scans whose places are known may be look-alikes, unless they contradict each other there.
        let are_known = pair.iter().all(|&own| work.stations[own].is_fixed || work.stations[own].is_stored());
        let pose = poses[pair[1]].inv_mul(&poses[pair[0]]);
        if !are_known || work.site().testimony(pair, pose)? == Testimony::Contradicts {
            bridges.push(pair);
        }
    }
    Ok(bridges)
}

/// The conflicts of scan `own` with the other `fixed` ones.
fn conflicts_of(network: &Work, poses: &[Pose], own: usize, fixed: &[usize]) -> Vec<FixedConflict> {
    let (station, variances) = (&network.stations[own], chain_variances(network, poses, own));
    let compared = fixed.iter().filter(|&&other| other != own).map(|&other| {
        let by_links = network.stations[other].as_given * poses[other].inv_mul(&poses[own]);
        FixedConflict {
            scans: [own, other].map(|scan| network.numbers[scan]),
            discrepancy: Movement::between(station, [station.as_given, by_links]),
            displacement: station.displacement(&by_links),
            tolerance: SIGNIFICANT * variances[other].sqrt(),
            is_first_wrong: false,
        }
    });
    compared.filter(|found| found.displacement > found.tolerance).collect()
}

/// The variance of the place of scan `own`, by the best chain of links from each scan; infinite where there is none.
fn chain_variances(network: &Work, poses: &[Pose], own: usize) -> Vec<f64> {
    let variance = |link: &Link| {
        let error = link.fit.equations.rmse.max(LEAST_LINK_ERROR * network.voxel());
        // A link's rotation is as uncertain as its position over the scan's radius, and acts on all that lies beyond.
        let lever = link
            .scans
            .map(|end| rigid::distance(&poses[end], &poses[own], 0.0) / network.stations[end].radius);
        error.powi(2) * (1.0 + lever[0].min(lever[1]).powi(2))
    };
    let steps: Vec<([usize; 2], f64)> =
        network.links.iter().map(|link| (link.scans, variance(link))).collect();
    let mut variances = vec![f64::INFINITY; poses.len()];
    variances[own] = 0.0;
    // Bellman and Ford's shortest paths.
    loop {
        let before = variances.clone();
        for &([source, target], step) in &steps {
            variances[source] = variances[source].min(variances[target] + step);
            variances[target] = variances[target].min(variances[source] + step);
        }
        if variances == before {
            return variances;
        }
    }
}

/// The clearest conflict of the scan that is in conflict with the most others.
fn worst(conflicts: Vec<FixedConflict>) -> Option<FixedConflict> {
    let pairs: BTreeSet<[usize; 2]> =
        conflicts.iter().flat_map(|&FixedConflict { scans: [a, b], .. }| [[a, b], [b, a]]).collect();
    let opponents = |scan: usize| pairs.range([scan, 0]..=[scan, usize::MAX]).count();
    let rank = |own: &FixedConflict| (opponents(own.scans[0]), (own.displacement / own.tolerance).to_bits());
    let worst = conflicts.into_iter().max_by_key(rank)?;
    let suspect = worst.scans[0];
    let stands_out = pairs.iter().all(|&[scan, _]| scan == suspect || opponents(scan) < opponents(suspect));
    Some(FixedConflict { is_first_wrong: stands_out, ..worst })
}
