//! The search for the pose between two coarse scans: where to start, what to try beside that, and when to stop.

use tiepoint_core::{Context, Result};

use crate::candidate::{Candidate, Source};
use crate::cliques::MAX_MATCHES;
use crate::coarse_scan::CoarseScan;
use crate::contact::Contact;
use crate::distortion;
use crate::hypotheses::Matches;
use crate::refine::{self, FROM_AFAR, FROM_NEARBY, Step};
use crate::rigid::{self, Pose};
use crate::symmetric_poses::Profiles;
use crate::verdict::{Judgement, difference, judge, judge_start, most_promising, winner};

/// One round of matching features and following the poses that they give.
#[derive(Clone, Copy)]
pub struct Effort {
    /// The voxel of the features over that of the pair.
    voxel_factor: f64,
    matches: usize,
    /// The poses that are followed.
    poses: usize,
}

/// Each is made only if those before it settle nothing.
pub const EFFORTS: [Effort; 3] = [
    Effort { voxel_factor: 1.0, matches: 3072, poses: 12 },
    Effort { voxel_factor: 1.6, matches: 2048, poses: 16 },
    Effort { voxel_factor: 0.6, matches: MAX_MATCHES, poses: 24 },
];
/// New starts lie this many voxels from a pose, along its weakest motion and along the next.
const RESTART_DISTANCES: [&[f64]; 2] = [&[1.2, -1.2, 3.0, -3.0], &[1.5, -1.5]];
/// This many symmetric poses are followed, the best first.
const FOLLOWED_SYMMETRIC_POSES: usize = 8;
/// A symmetric pose must start with this share of the best pose's common surface.
const MIN_SYMMETRIC_OVERLAP: f64 = 0.2;
/// In ranking symmetric poses, a sample in free space costs this many that agree.
const FREE_SPACE_WEIGHT: usize = 5;

#[derive(Clone, Copy)]
pub struct Search<'a> {
    pub context: &'a Context,
    /// Source and target. Every pose is judged at their scale.
    pub coarse_scans: [&'a CoarseScan<'a>; 2],
    pub levelled: bool,
}

/// What a search has found so far.
#[derive(Default)]
pub struct Findings {
    pub candidates: Vec<Candidate>,
    /// Whether the matches fit the source's mirror image about as well, or better.
    pub may_be_mirrored: bool,
    /// At the pose that was last the most promising.
    pub profiles: Option<Profiles>,
    efforts_made: usize,
}

impl Search<'_> {
    /// Makes `efforts` in turn, until the answer is clear.
    pub fn by_features(&self, efforts: &[Effort]) -> Result<Judgement> {
        let mut found = Findings::default();
        let judgement = self.until_clear(&mut found, efforts)?;
        self.unless_distorted(judgement, &found, Source::Search)
    }

    /// The pose that `start` leads to, which may be near or far, unless a search finds one that is clearly better.
    pub fn by_start(&self, start: Pose) -> Result<Judgement> {
        let mut found = Findings::default();
        let judgement = self.follow_start(&mut found, start)?;
        self.unless_distorted(judgement, &found, Source::Given)
    }

    /// For a pair by itself: with every effort, and with more pains to name the cause of a refusal.
    ///
    /// A `start` that leads to no sound pose is set aside. If a search finds one, how it [differs](difference) comes back too.
    pub fn thoroughly(&self, start: Option<Pose>) -> Result<(Judgement, Option<String>)> {
        let mut found = Findings::default();
        let started = start.map(|start| self.follow_start(&mut found, start)).transpose()?;
        let (judgement, set_aside) = match started {
            None => (self.until_clear(&mut found, &EFFORTS)?, None),
            Some(unfit @ Judgement::Unfit(_)) => match self.until_clear(&mut found, &EFFORTS)? {
                Judgement::Sound(best) => {
                    let moved = start.map(|start| difference(&start, &best.pose, self.coarse_scans[0].voxel));
                    (Judgement::Sound(best), moved)
                }
                _ => (unfit, None),
            },
            Some(judgement) => (judgement, None),
        };
        if matches!(judgement, Judgement::Sound(_)) {
            let source = if start.is_some() && set_aside.is_none() { Source::Given } else { Source::Search };
            return Ok((self.unless_distorted(judgement, &found, source)?, set_aside));
        }
        Ok((distortion::explain(self, &found)?.map_or(judgement, Judgement::Unfit), None))
    }

    fn unless_distorted(&self, judgement: Judgement, found: &Findings, source: Source) -> Result<Judgement> {
        let Judgement::Sound(best) = &judgement else { return Ok(judgement) };
        Ok(distortion::challenge(self, best, found, source)?.unwrap_or(judgement))
    }

    /// Makes those of `efforts` that `found` still lacks, as far as needed.
    fn until_clear(&self, found: &mut Findings, efforts: &[Effort]) -> Result<Judgement> {
        loop {
            // What lies in free space may be people, or may mean that the true pose is still to be found.
            let is_clear = winner(&found.candidates)
                .is_some_and(|best| best.is_clean() && best.evidence() > 2.0 * best.chance);
            match efforts.get(found.efforts_made).filter(|_| !is_clear) {
                Some(&effort) => self.add(found, effort)?,
                None => return Ok(judge(self.coarse_scans, &found.candidates, self.levelled)),
            }
        }
    }

    fn follow_start(&self, found: &mut Findings, start: Pose) -> Result<Judgement> {
        let started = self.context.stage("icp", || {
            let mut started = self.follow(vec![start], FROM_AFAR, Source::Given)?;
            started.extend(self.follow(vec![start], FROM_NEARBY, Source::Given)?);
            started.extend(self.follow(self.beside(&started), &FROM_NEARBY[1..], Source::Given)?);
            Ok(started)
        })?;
        if let Some(best) = winner(&started) {
            self.until_clear(found, &EFFORTS[..if best.is_firm() { 1 } else { EFFORTS.len() }])?;
        }
        Ok(judge_start(self.coarse_scans, &started, &found.candidates, self.levelled))
    }

    /// Settles `starts`, and weighs the distinct poses that they come to.
    pub fn follow(&self, mut starts: Vec<Pose>, schedule: &[Step], source: Source) -> Result<Vec<Candidate>> {
        let Self { context, coarse_scans, levelled } = *self;
        starts.iter_mut().filter(|_| levelled).for_each(|pose| *pose = rigid::levelled(pose));
        let poses = refine::settle(context, coarse_scans, starts, schedule, levelled)?;
        let candidate = |(&pose, contact)| Candidate::new(coarse_scans, pose, contact, source, levelled);
        Ok(poses.iter().zip(Contact::at(context, coarse_scans, &poses)?).map(candidate).collect())
    }

    /// Makes one more effort.
    pub fn add(&self, found: &mut Findings, Effort { voxel_factor, matches, poses }: Effort) -> Result<()> {
        let (context, voxel) = (self.context, voxel_factor * self.coarse_scans[0].voxel);
        let other = (voxel_factor != 1.0)
            .then(|| CoarseScan::both(context, self.coarse_scans.map(|own| own.scan), voxel))
            .transpose()?;
        let features =
            other.as_ref().map_or(self.coarse_scans, <[CoarseScan; 2]>::each_ref).map(|own| &own.features);
        let matches = context.stage("match", || Matches::new(context, features, voxel, matches))?;
        let hypotheses =
            context.stage("coarse", || matches.poses(context, self.coarse_scans, self.levelled, poses))?;
        found.may_be_mirrored |= hypotheses.may_be_mirrored;
        found.efforts_made += 1;
        let candidates = &mut found.candidates;
        context.stage("icp", || {
            let first = self.follow(hypotheses.poses, FROM_NEARBY, Source::Search)?;
            candidates.extend(self.follow(self.beside(&first), &FROM_NEARBY[1..], Source::Search)?);
            candidates.extend(first);
            Ok(())
        })?;
        let symmetric_poses = context.stage("twins", || {
            self.follow(self.symmetric_poses(found)?, &FROM_NEARBY[1..], Source::Search)
        })?;
        found.candidates.extend(symmetric_poses);
        Ok(())
    }

    /// Starts beside the most promising of `found`, along its weakest motions. ICP can come to rest a voxel or two
    /// from the truth, on the next step of a wall or the far side of a thin part.
    fn beside(&self, found: &[Candidate]) -> Vec<Pose> {
        let Some(best) = most_promising(found).filter(|best| !best.is_firm()) else { return Vec::new() };
        let along = |motion: usize| {
            let step =
                move |voxels: f64| best.weakest_motion.steps[motion] * voxels * self.coarse_scans[0].voxel;
            RESTART_DISTANCES[motion].iter().map(move |&voxels| rigid::stepped(&best.pose, &step(voxels)))
        };
        along(0).chain(along(1)).collect()
    }

    /// Those [symmetric poses](crate::symmetric_poses) of the most promising of `found` that are new, and start well.
    fn symmetric_poses(&self, found: &mut Findings) -> Result<Vec<Pose>> {
        let (Some(best), source) = (most_promising(&found.candidates), self.coarse_scans[0]) else {
            return Ok(Vec::new());
        };
        let profiles = found.profiles.insert(Profiles::new(self.coarse_scans, &best.pose, self.levelled));
        let mut starts = profiles.symmetric_poses();
        starts.retain(|start| {
            found
                .candidates
                .iter()
                .all(|own| rigid::distance(&own.pose, start, source.scan.radius) > source.voxel)
        });
        let mut rated: Vec<(Contact, Pose)> =
            Contact::at(self.context, self.coarse_scans, &starts)?.into_iter().zip(starts).collect();
        rated.retain(|(contact, _)| {
            contact.common() as f64 > MIN_SYMMETRIC_OVERLAP * best.contact.common() as f64
        });
        rated.sort_by_key(|(contact, _)| {
            (FREE_SPACE_WEIGHT * contact.seen_through) as i64 - contact.common() as i64
        });
        Ok(rated.into_iter().take(FOLLOWED_SYMMETRIC_POSES).map(|(_, pose)| pose).collect())
    }
}
