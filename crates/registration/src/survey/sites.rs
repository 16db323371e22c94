//! The scans of a survey on every device. Each device makes its own coarse scans, which takes less than one pair.

use rayon::prelude::*;
use tiepoint_core::queue::{CpuRole, Queue};
use tiepoint_core::{Context, Error, Result};

use super::stored::NEAR;
use super::{Link, pair_score};
use crate::candidate::{Candidate, Flaw, Source};
use crate::coarse_scan::CoarseScan;
use crate::refine::{self, FROM_AFAR, FROM_NEARBY};
use crate::rigid::{self, Pose};
use crate::search::Search;
use crate::{RegisterOptions, Scan, icp};

/// One device with all usable scans.
pub struct Site<'a> {
    pub context: &'a Context,
    pub coarse_scans: Vec<CoarseScan<'a>>,
    pub options: &'a RegisterOptions,
}

/// One for each device that has not failed.
pub struct Sites<'a> {
    pub context: &'a Context,
    all: Vec<Site<'a>>,
}

/// What `work` makes on each device, by its place. One that fails or is full is dropped, if another is left.
fn on_each<'a, T: Send>(
    context: &'a Context,
    work: impl Fn(usize, &'a Context) -> Result<T> + Sync,
) -> Result<Vec<Option<T>>> {
    let attempt = |(seat, device): (usize, &'a Context)| match (!device.has_failed())
        .then(|| work(seat, device))
        .transpose()
    {
        Err(error @ (Error::Device(_) | Error::OutOfMemory(_))) if context.devices().len() > 1 => {
            device.retire(&error);
            if context.lead().has_failed() { Err(error) } else { Ok(None) }
        }
        made => made,
    };
    context.devices().par_iter().enumerate().map(attempt).collect()
}

/// For each device, copies of the `scans` that lie on another.
pub type Copies = Vec<Option<Vec<Option<Scan>>>>;

pub fn copies(context: &Context, scans: &[&Scan]) -> Result<Copies> {
    on_each(context, |_, device| scans.par_iter().map(|scan| scan.copy_to(device)).collect())
}

impl<'a> Sites<'a> {
    pub fn new(
        context: &'a Context,
        scans: &[&'a Scan],
        copies: &'a Copies,
        voxel: f64,
        options: &'a RegisterOptions,
    ) -> Result<Self> {
        let site = |seat: usize, context: &'a Context| {
            let own =
                copies[seat].as_ref().expect("only a device that has failed has none").par_iter().zip(scans);
            let coarse_scans = own.map(|(copy, scan)| {
                CoarseScan::new(context, copy.as_ref().unwrap_or(scan), voxel, pair_score::KEYPOINTS)
            });
            Ok(Site { context, coarse_scans: coarse_scans.collect::<Result<_>>()?, options })
        };
        let all: Vec<Site> = on_each(context, site)?.into_iter().flatten().collect();
        if all.is_empty() {
            Err(Error::Device("every device has failed; open them again".into()))
        } else {
            Ok(Self { context, all })
        }
    }

    pub fn lead(&self) -> &Site<'a> {
        self.on(self.context.lead())
    }

    fn on(&self, device: &Context) -> &Site<'a> {
        self.all.iter().find(|site| site.context.id() == device.id()).unwrap_or(&self.all[0])
    }

    /// What `work` makes of each of `tasks`, of which a device takes `at_once`.
    pub fn each<I: Sync, T: Send>(
        &self,
        stage: &'static str,
        tasks: &[I],
        at_once: usize,
        work: impl Fn(&Site, &I) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let queue = Queue {
            stage,
            count: tasks.len(),
            at_once: &|_| at_once,
            window: usize::MAX,
            cpu: CpuRole::Helps { gpu_tasks: 3.0 },
        };
        queue.collect(self.context, |device, task| work(self.on(device), &tasks[task]))
    }
}

impl Site<'_> {
    pub fn pair(&self, scans: [usize; 2]) -> [&CoarseScan<'_>; 2] {
        scans.map(|own| &self.coarse_scans[own])
    }

    pub fn search(&self, scans: [usize; 2]) -> Search<'_> {
        Search { context: self.context, coarse_scans: self.pair(scans), levelled: self.options.levelled }
    }

    /// The link of a settled pose. The samples give it closely enough for the graph.
    pub(super) fn finish(&self, scans: [usize; 2], found: &Candidate) -> Result<Link> {
        let [source, target] = self.pair(scans);
        let stage = refine::fine_stage([source.scan, target.scan], source.voxel, self.options);
        let fit = icp::run(self.context, [&source.samples, &target.scan.fine], &[found.pose], &stage)?[0];
        let overlap = found.contact.overlaps([source, target])[0];
        Ok(Link { scans, fit, merit: found.merit(), overlap, can_slide: found.flaw == Some(Flaw::Free) })
    }

    /// How two scans meet near `pose`.
    pub fn meeting(&self, scans: [usize; 2], pose: Pose) -> Result<Candidate> {
        Ok(self.search(scans).follow(vec![pose], &FROM_NEARBY[2..], Source::Given)?[0])
    }

    /// Whether `found` is near a `stored` pose between `scans`.
    pub fn is_near(&self, scans: [usize; 2], found: &Candidate, stored: &Pose) -> bool {
        let source = &self.coarse_scans[scans[0]];
        rigid::distance(&found.pose, stored, source.scan.radius) <= NEAR * source.voxel
    }

    /// What two scans say of a `stored` pose between them. It may be rough, so what it settles to nearby is asked too.
    pub fn testimony(&self, scans: [usize; 2], stored: Pose) -> Result<Testimony> {
        let mut met = self.search(scans).follow(vec![stored], FROM_AFAR, Source::Given)?;
        met.retain(|found| self.is_near(scans, found, &stored));
        met.push(self.meeting(scans, stored)?);
        let conflicts = |found: &Candidate| found.is_seen_through() || found.flaw == Some(Flaw::Cutting);
        Ok(match met.iter().all(conflicts) {
            true => Testimony::Contradicts,
            false if met.iter().any(lies_well) => Testimony::Supports,
            false => Testimony::Silent,
        })
    }
}

/// What two scans say of a pose between them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Testimony {
    /// They lie on each other.
    Supports,
    /// They hardly meet.
    Silent,
    /// They cut through each other, or one lies where the other saw only air.
    Contradicts,
}

/// Whether the scans lie on each other without contradiction, even if they can slide.
pub fn lies_well(found: &Candidate) -> bool {
    matches!(found.flaw, None | Some(Flaw::Free))
}
