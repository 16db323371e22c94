//! Coarse alignment: from two scans' features to the distinct poses that their matches support.

use std::cmp::Reverse;

use fearless_simd::{Level, dispatch};
use nalgebra::{Matrix3, Vector3};
use rayon::prelude::*;
use tiepoint_cloud::Point;
use tiepoint_cloud::index::cpu::{bits, lanes, less};
use tiepoint_cloud::index::{FAN, Leaf, Motion};
use tiepoint_core::{Context, Result};

use crate::cliques::{self, Clique, Match};
use crate::coarse_scan::{CoarseScan, Features};
use crate::matches;
use crate::rigid::{self, Pose};

/// A match fits a pose within this many voxels,
const INLIER_DISTANCE: f32 = 2.0;
/// and above this cosine between its normals.
const INLIER_COSINE: f32 = 0.7;
/// Poses nearer than this many voxels are one.
const SAME: f64 = 3.0;
/// Cliques are fitted in this many waves. Each skips what the earlier ones explain.
const WAVES: usize = 4;
const CLIQUES_PER_WAVE: usize = 48;
const REFITS: usize = 2;
/// A rough pose is doubted if more samples than about this lie where the other scanner saw only air.
const IN_THE_AIR: usize = 100;
/// The source's mirror image is worth a search if its best pose has this share of the best score.
const MIRROR_SHARE: f32 = 0.7;

/// What the matches suggest.
pub struct Hypotheses {
    pub poses: Vec<Pose>,
    /// Whether they fit the source's mirror image about as well, or better.
    pub may_be_mirrored: bool,
}

/// Matches between two scans.
pub struct Matches {
    all: Vec<Match>,
    /// Their points, 32 at a time: of the source, and of the target.
    blocks: Vec<[Leaf; 2]>,
    simd: Level,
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
        Ok(Self::of(pairs.into_iter().map(join).collect(), context.simd(), voxel))
    }

    fn of(all: Vec<Match>, simd: Level, voxel: f64) -> Self {
        let block = |matches: &[Match]| {
            [0, 1].map(|side| Leaf::of(matches.iter().map(|own| Point { at: own.points[side], number: 0 })))
        };
        Self { blocks: all.chunks(FAN).map(block).collect(), all, simd, voxel }
    }

    /// The score of the best pose.
    pub fn pair_score(&self, context: &Context) -> Result<f32> {
        Ok(best_score(&self.fitted(&self.cliques(context)?, false, 1)))
    }

    /// Up to `most` distinct poses, the best supported first.
    pub fn poses(
        &self,
        context: &Context,
        coarse_scans: [&CoarseScan; 2],
        levelled: bool,
        most: usize,
    ) -> Result<Hypotheses> {
        let cliques = self.cliques(context)?;
        // Lengths and angles agree in a mirror image too, so the cliques are the same.
        let (fitted, mirrored) = rayon::join(
            || self.fitted(&cliques, levelled, WAVES),
            || self.mirrored().fitted(&cliques, false, 1),
        );
        let may_be_mirrored = best_score(&mirrored) > MIRROR_SHARE * best_score(&fitted);
        let mut distinct: Vec<Pose> = Vec::new();
        for (mut pose, _) in fitted {
            pose.translation.vector *= self.voxel;
            if distinct
                .iter()
                .all(|other| rigid::distance(other, &pose, coarse_scans[0].scan.radius) > SAME * self.voxel)
            {
                distinct.push(pose);
            }
        }
        if coarse_scans.iter().any(|coarse_scan| coarse_scan.scan.visibility.is_some()) {
            // Look-alike parts can have more matches than the true overlap, but put much of a scan in the air.
            let free_space_violations = |pose: &Pose| {
                coarse_scans[0].free_space_violations(coarse_scans[1], pose)
                    + coarse_scans[1].free_space_violations(coarse_scans[0], &pose.inverse())
            };
            let doubts: Vec<bool> =
                distinct.par_iter().map(|pose| free_space_violations(pose) > IN_THE_AIR).collect();
            let mut ranked: Vec<(bool, Pose)> = doubts.into_iter().zip(distinct).collect();
            // The best supported stay, so that a scene that has changed can still be registered.
            ranked.iter_mut().take(most / 3).for_each(|(doubt, _)| *doubt = false);
            ranked.sort_by_key(|(doubt, _)| *doubt);
            distinct = ranked.into_iter().map(|(_, pose)| pose).collect();
        }
        distinct.truncate(most);
        Ok(Hypotheses { poses: distinct, may_be_mirrored })
    }

    /// The strongest first.
    fn cliques(&self, context: &Context) -> Result<Vec<Clique>> {
        let mut cliques = cliques::grow(context, &self.all)?;
        cliques.retain(|clique| clique.members().len() >= 3);
        cliques.sort_by_key(|clique| Reverse(clique.strength));
        Ok(cliques)
    }

    /// With the source's points reflected in its centre.
    fn mirrored(&self) -> Self {
        let reflected = |own: &Match| Match { points: [-own.points[0], own.points[1]], ..*own };
        Self::of(self.all.iter().map(reflected).collect(), self.simd, self.voxel)
    }

    /// The poses of the strongest cliques, in voxels, with their scores, the best first.
    fn fitted(&self, cliques: &[Clique], levelled: bool, waves: usize) -> Vec<(Pose, f32)> {
        let (mut found, mut explained, mut waiting) =
            (Vec::new(), vec![false; self.all.len()], cliques.iter());
        for _ in 0..waves {
            let mut wave = Vec::new();
            for clique in waiting.by_ref() {
                if !explained[usize::from(clique.members()[0])] {
                    clique.members().iter().for_each(|&member| explained[usize::from(member)] = true);
                    wave.push(clique);
                }
                if wave.len() == CLIQUES_PER_WAVE {
                    break;
                }
            }
            let fitted: Vec<_> = wave
                .par_iter()
                .with_min_len(3)
                .filter_map(|clique| self.settle(clique.members(), levelled))
                .collect();
            fitted
                .iter()
                .flat_map(|(_, inliers)| inliers)
                .for_each(|&inlier| explained[usize::from(inlier)] = true);
            found.extend(fitted.into_iter().map(|(pose, inliers)| (pose, self.score(&inliers))));
        }
        found.sort_by(|a, b| b.1.total_cmp(&a.1));
        found
    }

    /// A wall's foot matches itself at any translation along it. So matches count most where they face the way that fewest do.
    fn score(&self, inliers: &[u16]) -> f32 {
        let normals = inliers.iter().map(|&own| self.all[usize::from(own)].normals[1]);
        let facing: Matrix3<f32> = normals.map(|normal| normal * normal.transpose()).sum();
        (inliers.len() as f32 * facing.symmetric_eigenvalues().min().max(0.0)).sqrt()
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
        let (motion, mut inliers) = (Motion::from(*pose), Vec::with_capacity(self.all.len()));
        dispatch!(self.simd, simd => for (block, [source, target]) in self.blocks.iter().enumerate() {
            let moved = source.moved(&motion);
            let gap = |axis: usize, lane: usize| (moved[axis][lane] - target.at[axis][lane]).powi(2);
            for lane in bits(less(simd, &lanes(|lane| gap(0, lane) + gap(1, lane) + gap(2, lane)), &[INLIER_DISTANCE * INLIER_DISTANCE; FAN])) {
                let [own, other] = self.all[block * FAN + lane].normals;
                inliers.extend(((motion.rotation * own).dot(&other).abs() > INLIER_COSINE).then_some((block * FAN + lane) as u16));
            }
        });
        inliers
    }
}

fn best_score(fitted: &[(Pose, f32)]) -> f32 {
    fitted.first().map_or(0.0, |(_, score)| *score)
}
