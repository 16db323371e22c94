//! Unregistering the photos that the points do not hold.

use tiepoint_solve::graph::components;

use super::Block;
use crate::mapper::{Omission, points};

/// A registered photo has so many observations, and at least this share of those that its matches offer.
const MIN_OBSERVATIONS: usize = 15;
const MIN_INLIER_SHARE: f64 = 0.3;
/// Two photos are rigidly joined by so many points that a third one sees too.
const MIN_RIGID_POINTS: usize = 5;

impl Block<'_> {
    /// Unregisters the photos with too few inliers among the `chosen` tracks, and those that are not rigidly joined to the most.
    pub(super) fn prune(&mut self, chosen: &[usize]) {
        loop {
            let gate = self.gate();
            points::filter(&mut self.model, &self.registered, gate);
            let (mut offered, mut kept) = (vec![0; self.registered.len()], vec![0; self.registered.len()]);
            for &index in chosen {
                let seen = self.tracks[index]
                    .iter()
                    .map(|own| own.image as usize)
                    .filter(|&image| self.registered[image]);
                seen.clone().filter(|_| seen.clone().nth(1).is_some()).for_each(|image| offered[image] += 1);
            }
            self.model.tracks.observations().iter().for_each(|own| kept[own.image as usize] += 1);
            let (before, rigid) = (self.len(), self.rigid_part());
            for image in 0..self.registered.len() {
                let (inliers, points) = (kept[image], offered[image]);
                let is_rigid = rigid.binary_search(&image).is_ok();
                let omission =
                    require_support(inliers, points).err().or((!is_rigid).then_some(Omission::Loose));
                if let Some(omission) = omission.filter(|_| self.registered[image]) {
                    (self.registered[image], self.omissions[image]) = (false, omission);
                }
            }
            if self.len() == before {
                return;
            }
        }
    }

    /// The most images whose distances the points fix. Points that only two see leave the length of their baseline open.
    fn rigid_part(&self) -> Vec<usize> {
        let least = self.len().min(3);
        let tracks = self.model.tracks.iter().filter(|track| track.len() >= least);
        let mut joints: Vec<_> =
            tracks.flat_map(|track| track.windows(2).map(|two| [two[0].image, two[1].image])).collect();
        joints.sort_unstable();
        let firm = joints.chunk_by(PartialEq::eq).filter(|same| same.len() >= MIN_RIGID_POINTS);
        components(self.registered.len(), firm.map(|same| same[0].map(|image| image as usize))).swap_remove(0)
    }
}

/// Fails unless a photo with so many `points` has enough `inliers` among them.
pub(super) fn require_support(inliers: usize, points: usize) -> Result<(), Omission> {
    if points < MIN_OBSERVATIONS {
        return Err(Omission::FewPoints { points });
    }
    let fits = inliers >= MIN_OBSERVATIONS && inliers as f64 >= MIN_INLIER_SHARE * points as f64;
    if fits { Ok(()) } else { Err(Omission::Misfit { inliers, points }) }
}
