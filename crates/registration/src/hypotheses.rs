//! Coarse alignment: from two scans' features to the distinct poses that their matches support.

use std::cmp::Reverse;

use nalgebra::Vector3;
use rayon::prelude::*;
use tiepoint_cloud::index::Motion;
use tiepoint_core::{Context, Result};

use crate::cliques::{self, Match};
use crate::matches;
use crate::rigid::{self, Pose};
use crate::sketch::{Features, Sketch};

/// A match fits a pose within this many voxels, and this cosine between its normals.
const FITS: (f32, f32) = (2.0, 0.7);
/// Poses nearer than this many voxels are one.
const SAME: f64 = 3.0;
/// Cliques are fitted in this many waves of this many. Each wave skips what the earlier ones explain.
const WAVES: (usize, usize) = (4, 48);
const REFITS: usize = 2;
/// A rough pose is doubted if more samples than about this lie where the other scanner saw only air.
const IN_THE_AIR: usize = 30;

/// Matches between two scans.
pub struct Matches {
    all: Vec<Match>,
    voxel: f64,
}

impl Matches {
    /// Up to `most` of the best, from source to target.
    pub fn new(context: &Context, sides: [&Features; 2], voxel: f64, most: usize) -> Result<Self> {
        let pairs = matches::best(context, sides.map(|side| &side.histograms), most)?;
        let join = |pair: [usize; 2]| {
            let ends = [0, 1].map(|side| sides[side].points[pair[side]]);
            Match {
                points: ends.map(|end| end.0.at / voxel as f32),
                normals: ends.map(|end| end.1.direction),
            }
        };
        Ok(Self { all: pairs.into_iter().map(join).collect(), voxel })
    }

    /// The strength of the best clique.
    pub fn promise(&self, context: &Context) -> Result<usize> {
        Ok(cliques::grow(context, &self.all)?.iter().map(|clique| clique.strength.into()).max().unwrap_or(0))
    }

    /// Up to `most` distinct poses, the best supported first.
    pub fn poses(
        &self,
        context: &Context,
        sketches: [&Sketch; 2],
        levelled: bool,
        most: usize,
    ) -> Result<Vec<Pose>> {
        let mut distinct: Vec<Pose> = Vec::new();
        for mut pose in self.fitted(context, levelled)? {
            pose.translation.vector *= self.voxel;
            if distinct
                .iter()
                .all(|other| rigid::distance(other, &pose, sketches[0].scan.radius) > SAME * self.voxel)
            {
                distinct.push(pose);
            }
        }
        if sketches.iter().any(|sketch| sketch.scan.sight.is_some()) {
            // Look-alike parts can have more matches than the true overlap, but put much of a scan in the air.
            let in_the_air = |pose: &Pose| {
                sketches[0].in_the_air(sketches[1], pose)
                    + sketches[1].in_the_air(sketches[0], &pose.inverse())
            };
            let doubts: Vec<bool> = distinct.par_iter().map(|pose| in_the_air(pose) > IN_THE_AIR).collect();
            let mut ranked: Vec<(bool, Pose)> = doubts.into_iter().zip(distinct).collect();
            // The best supported stay, so that a scene that has changed can still be registered.
            ranked.iter_mut().take(most / 3).for_each(|(doubt, _)| *doubt = false);
            ranked.sort_by_key(|(doubt, _)| *doubt);
            distinct = ranked.into_iter().map(|(_, pose)| pose).collect();
        }
        distinct.truncate(most);
        Ok(distinct)
    }

    /// The poses of the strongest cliques, in voxels, the best supported first.
    fn fitted(&self, context: &Context, levelled: bool) -> Result<Vec<Pose>> {
        let mut cliques = cliques::grow(context, &self.all)?;
        cliques.retain(|clique| clique.members().len() >= 3);
        cliques.sort_by_key(|clique| Reverse(clique.strength));
        let (mut found, mut explained, mut waiting) =
            (Vec::new(), vec![false; self.all.len()], cliques.iter());
        for _ in 0..WAVES.0 {
            let mut wave = Vec::new();
            for clique in waiting.by_ref() {
                if !explained[usize::from(clique.members()[0])] {
                    clique.members().iter().for_each(|&member| explained[usize::from(member)] = true);
                    wave.push(clique);
                }
                if wave.len() == WAVES.1 {
                    break;
                }
            }
            let fitted: Vec<_> = wave
                .par_iter()
                .with_min_len(6)
                .filter_map(|clique| self.settle(clique.members(), levelled))
                .collect();
            fitted
                .iter()
                .flat_map(|(_, inliers)| inliers)
                .for_each(|&inlier| explained[usize::from(inlier)] = true);
            found.extend(fitted.into_iter().map(|(pose, inliers)| (pose, inliers.len())));
        }
        found.sort_by_key(|&(_, support)| Reverse(support));
        Ok(found.into_iter().map(|(pose, _)| pose).collect())
    }

    /// How many matches fit `pose`.
    pub fn support(&self, pose: &Pose) -> usize {
        self.inliers(&Pose::from_parts((pose.translation.vector / self.voxel).into(), pose.rotation)).len()
    }

    /// The pose of a clique and of all that fits it, in voxels; `None` for a mirror image.
    fn settle(&self, members: &[u16], levelled: bool) -> Option<(Pose, Vec<u16>)> {
        let fit = |members: &[u16]| {
            let pairs = members.iter().map(|&member| self.all[usize::from(member)].points.map(Vector3::cast));
            let pose = rigid::fit(pairs, levelled);
            Some((pose, self.inliers(&pose))).filter(|(_, inliers)| inliers.len() >= 3)
        };
        (0..REFITS).try_fold(fit(members)?, |(_, inliers), _| fit(&inliers))
    }

    fn inliers(&self, pose: &Pose) -> Vec<u16> {
        let Motion { turn, shift } = (*pose).into();
        let fits = |Match { points, normals }: &Match| {
            (turn * points[0] + shift - points[1]).norm_squared() < FITS.0 * FITS.0
                && (turn * normals[0]).dot(&normals[1]).abs() > FITS.1
        };
        self.all.iter().zip(0..).filter(|(own, _)| fits(own)).map(|(_, number)| number).collect()
    }
}
