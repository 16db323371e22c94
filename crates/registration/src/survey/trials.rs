//! What is asked of one pair of a survey, here or on a cluster.

use serde::{Deserialize, Serialize};
use tiepoint_core::cluster::{Task, decode, encode};
use tiepoint_core::{Context, Result};

use super::sites::{Site, Sites, lies_well};
use super::{Link, pair_score};
use crate::coarse_scan::CoarseScan;
use crate::rigid::Pose;
use crate::search::EFFORTS;
use crate::verdict::Judgement;
use crate::{PackedScan, RegisterOptions};

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Trial {
    /// With no guess, and with the first so many efforts.
    Search(usize),
    /// From the pose that the files store, which may be rough. Only a link near that pose counts.
    Stored(Pose),
    /// From near this pose. A link that can slide still holds its other directions.
    Near(Pose),
}

#[derive(Serialize, Deserialize)]
pub(super) enum Outcome {
    Linked(Box<Link>),
    Rivalled,
    Free,
    Unfit,
}

impl Trial {
    fn run(self, site: &Site, scans: [usize; 2]) -> Result<Outcome> {
        let judgement = match self {
            Self::Search(efforts) => site.search(scans).by_features(&EFFORTS[..efforts])?,
            Self::Stored(pose) => match site.search(scans).by_start(pose)? {
                // A pose that has wandered this far may be a look-alike, which the search by features can tell.
                Judgement::Sound(found) if !site.is_near(scans, &found, &pose) => return Ok(Outcome::Unfit),
                judgement => judgement,
            },
            Self::Near(pose) => {
                let found = site.meeting(scans, pose)?;
                let link = lies_well(&found).then(|| site.finish(scans, &found)).transpose()?;
                return Ok(link.map_or(Outcome::Unfit, |link| Outcome::Linked(Box::new(link))));
            }
        };
        Ok(match judgement {
            Judgement::Sound(found) => {
                Outcome::Linked(Box::new(site.context.stage("refine", || site.finish(scans, &found))?))
            }
            Judgement::Rivalled(_) => Outcome::Rivalled,
            Judgement::Free(_) => Outcome::Free,
            Judgement::Unfit(_) => Outcome::Unfit,
        })
    }
}

/// The outcome of each of `trials`, of which a device takes `at_once`. `numbers` has each scan's place among all.
pub(super) fn run(
    sites: &Sites,
    numbers: &[usize],
    stage: &'static str,
    trials: &[([usize; 2], Trial)],
    at_once: usize,
) -> Result<Vec<Outcome>> {
    let Some(remote) = sites.context.remote() else {
        return sites.each(stage, trials, at_once, |site, &(scans, trial)| trial.run(site, scans));
    };
    let Site { coarse_scans, options, .. } = sites.lead();
    let task = |&(scans, trial): &([usize; 2], Trial)| Task {
        needs: scans.map(|scan| PackedScan::key(numbers[scan])).into(),
        ..Task::of((scans, trial, coarse_scans[0].voxel, *options))
    };
    sites.context.stage(stage, || remote.collect(sites.context, stage, trials.iter().map(task)))
}

/// A worker's half of a survey on a cluster: the result of one pair's `task`, given the scans that it `needs`.
pub fn perform_trial(context: &Context, mut task: &[u8], needs: &[&[u8]]) -> Result<Vec<u8>> {
    let (numbers, trial, voxel, options): ([usize; 2], Trial, f64, RegisterOptions) = decode(&mut task)?;
    let scans = needs
        .iter()
        .map(|bytes| decode::<PackedScan>(&mut &**bytes)?.unpack(context))
        .collect::<Result<Vec<_>>>()?;
    let mut outcome = context.install(|| {
        let coarse_scans =
            scans.iter().map(|scan| CoarseScan::new(context, scan, voxel, pair_score::KEYPOINTS));
        trial.run(
            &Site { context, coarse_scans: coarse_scans.collect::<Result<_>>()?, options: &options },
            [0, 1],
        )
    })?;
    if let Outcome::Linked(link) = &mut outcome {
        link.scans = numbers;
    }
    encode(&outcome)
}
