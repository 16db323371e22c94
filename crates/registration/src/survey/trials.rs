//! What is asked of one pair of a survey, here or on a cluster.

use serde::{Deserialize, Serialize};
use tiepoint_core::cluster::{Task, decode, encode};
use tiepoint_core::{Context, Result};

use super::sites::{Site, Sites};
use super::{Link, promise};
use crate::candidate::Flaw;
use crate::rigid::Pose;
use crate::search::EFFORTS;
use crate::sketch::Sketch;
use crate::verdict::Judgement;
use crate::{PackedScan, RegisterOptions};

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Trial {
    /// With no guess, and with the first so many efforts.
    Search(usize),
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
        let link = match self {
            Self::Search(efforts) => match site.search(scans).by_features(&EFFORTS[..efforts])? {
                Judgement::Sound(found) => site.context.stage("refine", || site.finish(scans, &found))?,
                Judgement::Rivalled(_) => return Ok(Outcome::Rivalled),
                Judgement::Free(_) => return Ok(Outcome::Free),
                Judgement::Unfit(_) => return Ok(Outcome::Unfit),
            },
            Self::Near(pose) => match site.meeting(scans, pose)? {
                found if matches!(found.flaw, None | Some(Flaw::Free)) => site.finish(scans, &found)?,
                _ => return Ok(Outcome::Unfit),
            },
        };
        Ok(Outcome::Linked(Box::new(link)))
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
    let Site { sketches, options, .. } = sites.lead();
    let task = |&(scans, trial): &([usize; 2], Trial)| Task {
        needs: scans.map(|scan| PackedScan::key(numbers[scan])).into(),
        ..Task::of((scans, trial, sketches[0].voxel, *options))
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
        let sketches = scans.iter().map(|scan| Sketch::new(context, scan, voxel, promise::KEYPOINTS));
        trial.run(&Site { context, sketches: sketches.collect::<Result<_>>()?, options: &options }, [0, 1])
    })?;
    if let Outcome::Linked(link) = &mut outcome {
        link.scans = numbers;
    }
    encode(&outcome)
}
