//! The search for the pose between two sketches: where to start, what to try beside that, and when to stop.

use std::cmp::Reverse;

use tiepoint_core::{Context, Result};

use crate::candidate::{Candidate, Flaw};
use crate::cliques::MAX_MATCHES;
use crate::contact::Contact;
use crate::hypotheses::Matches;
use crate::refine::{self, FROM_AFAR, FROM_NEARBY, Step};
use crate::rigid::{self, Pose};
use crate::sketch::Sketch;
use crate::twins::twins;
use crate::verdict::{Judgement, judge};

/// The voxel of the features over that of the pair, the matches, and the poses that are followed.
pub type Effort = (f64, usize, usize);
/// Each is made only if those before it settle nothing.
pub const EFFORTS: [Effort; 3] = [(1.0, 3072, 12), (1.6, 2048, 16), (0.6, MAX_MATCHES, 24)];
/// A pose with this overlap is worth new starts beside it: along which of its weak motions, and by how many voxels.
const HOPEFUL: f64 = 0.1;
const SHAKES: [(usize, f64); 6] = [(0, 1.2), (0, -1.2), (0, 2.5), (0, -2.5), (1, 1.5), (1, -1.5)];
/// A twin must start with this share of the common surface. This many are followed, the best first, where a sample
/// in the air costs this many that agree.
const TWINS: (f64, usize, usize) = (0.35, 8, 5);

pub struct Search<'a> {
    pub context: &'a Context,
    /// Source and target. Every pose is judged at their scale.
    pub sketches: [&'a Sketch<'a>; 2],
    pub levelled: bool,
}

impl Search<'_> {
    /// Makes `efforts` in turn, until the answer is clear.
    pub fn by_features(&self, efforts: &[Effort]) -> Result<Judgement> {
        let mut found = Vec::new();
        for &effort in efforts {
            self.add(&mut found, effort)?;
            match judge(self.sketches, &found, self.levelled) {
                // What lies in the air may be people, or may mean that the true pose is still to be found.
                Judgement::Sound(best) if !best.is_clean() => {}
                Judgement::Rivalled(_) if !found.iter().any(|own| own.flaw.is_none() && own.is_clean()) => {}
                clear @ (Judgement::Sound(_) | Judgement::Rivalled(_)) => return Ok(clear),
                _ => {}
            }
        }
        Ok(judge(self.sketches, &found, self.levelled))
    }

    /// From a user's pose, which may be near or far.
    pub fn by_start(&self, pose: Pose) -> Result<Judgement> {
        self.context.stage("icp", || {
            let mut found = self.follow(vec![pose], FROM_AFAR, None)?;
            found.extend(self.follow(vec![pose], FROM_NEARBY, None)?);
            found.extend(self.follow(self.beside(&found), &FROM_NEARBY[1..], None)?);
            Ok(judge(self.sketches, &found, self.levelled))
        })
    }

    /// Settles `starts`, and weighs the distinct poses that they come to.
    pub fn follow(
        &self,
        mut starts: Vec<Pose>,
        schedule: &[Step],
        matches: Option<&Matches>,
    ) -> Result<Vec<Candidate>> {
        let Self { context, sketches, levelled } = *self;
        starts.iter_mut().filter(|_| levelled).for_each(|pose| *pose = rigid::levelled(pose));
        let poses = refine::settle(context, sketches, starts, schedule, levelled)?;
        let candidate = |(&pose, contact)| {
            Candidate::new(sketches, pose, contact, matches.map(|matches| matches.support(&pose)), levelled)
        };
        Ok(poses.iter().zip(Contact::at(context, sketches, &poses)?).map(candidate).collect())
    }

    fn add(&self, found: &mut Vec<Candidate>, (factor, matches, poses): Effort) -> Result<()> {
        let (context, voxel) = (self.context, factor * self.sketches[0].voxel);
        let other = (factor != 1.0)
            .then(|| Sketch::both(context, self.sketches.map(|own| own.scan), voxel))
            .transpose()?;
        let features = other.as_ref().map_or(self.sketches, <[Sketch; 2]>::each_ref).map(|own| &own.features);
        let matches = context.stage("match", || Matches::new(context, features, voxel, matches))?;
        let starts =
            context.stage("coarse", || matches.poses(context, self.sketches, self.levelled, poses))?;
        context.stage("icp", || {
            let first = self.follow(starts, FROM_NEARBY, Some(&matches))?;
            found.extend(self.follow(self.beside(&first), &FROM_NEARBY[1..], Some(&matches))?);
            found.extend(first);
            Ok(())
        })?;
        let twins =
            context.stage("twins", || self.follow(self.twins(found)?, &FROM_NEARBY[1..], Some(&matches)))?;
        found.extend(twins);
        Ok(())
    }

    /// Starts beside the most promising of `found`, along its weakest motions. ICP can come to rest a voxel or two
    /// from the truth, on the next step of a wall or the far side of a thin part.
    fn beside(&self, found: &[Candidate]) -> Vec<Pose> {
        let hopeful = found
            .iter()
            .filter(|own| own.contact.overlaps(self.sketches).iter().any(|&share| share > HOPEFUL));
        let Some(best) = most_promising(hopeful).filter(|best| !best.is_firm()) else { return Vec::new() };
        let step =
            |(motion, voxels): (usize, f64)| best.slack.steps[motion] * voxels * self.sketches[0].voxel;
        SHAKES.map(|shake| rigid::stepped(&best.pose, &step(shake))).into()
    }

    /// Those [twins](crate::twins) of the most promising of `found` that are new, and start well.
    fn twins(&self, found: &[Candidate]) -> Result<Vec<Pose>> {
        let held = found.iter().filter(|own| own.flaw != Some(Flaw::LittleOverlap) && own.is_held());
        let (Some(best), source) = (most_promising(held), self.sketches[0]) else { return Ok(Vec::new()) };
        let mut starts = twins(self.sketches, &best.pose, self.levelled);
        starts.retain(|start| {
            found.iter().all(|own| rigid::distance(&own.pose, start, source.scan.radius) > source.voxel)
        });
        let near = |contact: &Contact| contact.common() + contact.loose;
        let mut rated: Vec<(Contact, Pose)> =
            Contact::at(self.context, self.sketches, &starts)?.into_iter().zip(starts).collect();
        rated.retain(|(contact, _)| near(contact) as f64 > TWINS.0 * best.contact.common() as f64);
        rated.sort_by_key(|(contact, _)| {
            Reverse(near(contact).saturating_sub(TWINS.2 * contact.seen_through))
        });
        Ok(rated.into_iter().take(TWINS.1).map(|(_, pose)| pose).collect())
    }
}

fn most_promising<'a>(found: impl Iterator<Item = &'a Candidate>) -> Option<&'a Candidate> {
    found.max_by(|a, b| a.flaw.is_none().cmp(&b.flaw.is_none()).then(a.merit().total_cmp(&b.merit())))
}
