//! How two scans meet at a pose: what speaks for it, what contradicts it, and which motions their common surface rules out.
//!
//! Each sample of one scan is held against the nearest point of the other. Past the other's edge it says nothing.
//! Over the other's surface it lies on it, or it misses it by a little, as real surfaces seldom do. Anywhere, it may lie
//! in the free space that the other's scanner saw through.

use rayon::prelude::*;
use tiepoint_cloud::index::{Motion, NONE};
use tiepoint_core::{Context, Result, quantile};

use crate::coarse_scan::CoarseScan;
use crate::constraints::Constraints;
use crate::rigid::Pose;

// Lengths are in voxels.
const REACH: f64 = 2.5;
/// A sample is over a surface if the nearest point is this near along it, and a tenth of the gap more.
const OVER: f32 = 0.5;
/// Surfaces agree within this gap, and are clearly apart past twice as much.
const AGREEING_GAP: f32 = 0.25;
/// Their mean gap is under this share of that.
const CONCENTRATED: f32 = 0.46;
/// Scans that are noisy or a little bent get a wider tolerance: this much, and three times their mean gap.
const BASE_TOLERANCE: f32 = 0.15;
/// Surfaces run alike above this cosine.
const PARALLEL: f32 = 0.85;
/// Only on surfaces smoother than this does a small gap mean anything.
const SMOOTH: f32 = 0.03;
/// Nothing is known of the direction of what is rougher than this.
const FOLIAGE: f32 = 0.1;
/// Below this cosine it is not sure which side a scanner saw.
const GRAZING: f32 = 0.1;
/// A scanner must have seen this far past a sample, and this much further at the widest tolerance.
const MARGIN: f32 = 0.5;
const LOOSE_MARGIN: f32 = 3.0;
/// At the true pose, real scans have a mean gap of 3 to 12 times their noise. This many times, or this gap, is still usual.
const USUAL_GAP_OVER_NOISE: f32 = 25.0;
const NEGLIGIBLE_GAP: f32 = 0.02;

/// Counts of samples, of both scans together.
#[derive(Clone, Copy, Debug, Default)]
pub struct Contact {
    /// On the other's surface and parallel to it: of the source, and of the target.
    pub agreeing: [usize; 2],
    /// The summed [distinctiveness](crate::distinctive) of the samples on the other's surface.
    pub distinctive: f64,
    /// Over the other's surface, but not on it.
    pub misses: usize,
    /// Those of them that are clearly off it, though it runs alike.
    pub floating: usize,
    /// In the free space of the other's scanner.
    pub seen_through: usize,
    /// Of the agreeing samples on smooth surfaces, in voxels.
    pub mean_gap: f32,
    /// How rough those surfaces are in one scan alone, as a length in voxels.
    pub noise: f32,
    /// Of the agreeing samples.
    pub constraints: Constraints,
}

/// A sample over the other scan's surface.
struct Gap {
    size: f32,
    /// The roughness of the other's surface, and the squared distance to its nearest point along it, which goes with its spacing.
    noise: [f32; 2],
    distinctiveness: f32,
    smooth: bool,
    parallel: bool,
    /// Two scanners that saw opposite sides saw two surfaces, such as those of a wall.
    back_to_back: bool,
}

/// The samples of one scan, before the tolerance is known.
struct OneWay {
    contact: Contact,
    gaps: Vec<Gap>,
    /// How far the other's scanner saw past each sample that is in its free space.
    depths: Vec<f32>,
}

impl Contact {
    /// At each of `poses`, from source to target. The constraints are in the target's frame.
    pub fn at(context: &Context, coarse_scans: [&CoarseScan; 2], poses: &[Pose]) -> Result<Vec<Self>> {
        let search = |side: usize| {
            let motions: Vec<Motion> =
                poses.iter().map(|pose| if side == 0 { *pose } else { pose.inverse() }.into()).collect();
            let (own, other) = (coarse_scans[side], coarse_scans[1 - side]);
            other.scan.fine.index.nearest(context, &own.samples.index, &motions, (REACH * own.voxel) as f32)
        };
        let (there, back) = rayon::join(|| search(0), || search(1));
        let nearest = [there?, back?];
        let of_pose = |(number, pose): (usize, &Pose)| {
            let of_side = |side: usize| {
                let count = coarse_scans[side].samples.len();
                Self::one_way(coarse_scans, side, pose, &nearest[side][number * count..][..count])
            };
            let (a, b) = rayon::join(|| of_side(0), || of_side(1));
            let mut both = Self {
                agreeing: [a.contact.agreeing[0], b.contact.agreeing[1]],
                floating: a.contact.floating + b.contact.floating,
                constraints: a.contact.constraints.join(b.contact.constraints),
                ..a.contact
            }
            .with_gaps(a.gaps.iter().chain(&b.gaps));
            let margin = MARGIN + LOOSE_MARGIN * (both.looseness() - 1.0);
            both.seen_through = a.depths.iter().chain(&b.depths).filter(|&&depth| depth > margin).count();
            both
        };
        Ok(poses.par_iter().enumerate().map(of_pose).collect())
    }

    /// With the hits and misses among `gaps`, at the tolerance that their mean calls for.
    fn with_gaps<'a>(mut self, gaps: impl Iterator<Item = &'a Gap> + Clone) -> Self {
        let close = gaps.clone().filter(|gap| gap.smooth && gap.parallel && gap.size < AGREEING_GAP);
        let (sum, count) = close.clone().fold((0.0, 0.0), |(sum, count), gap| (sum + gap.size, count + 1.0));
        self.mean_gap = sum / f32::max(count, 1.0);
        let median = |part: usize| {
            quantile(close.clone().step_by(8).map(|gap| gap.noise[part].into()), 0.5).unwrap_or(0.0)
        };
        self.noise = (median(0) * median(1)).max(0.0).sqrt() as f32;
        let tolerance = AGREEING_GAP * self.looseness();
        for gap in gaps {
            if gap.size < tolerance {
                self.distinctive += f64::from(gap.distinctiveness);
            } else if !gap.back_to_back && (gap.smooth || gap.size > 2.0 * tolerance) {
                self.misses += 1;
            }
        }
        self
    }

    fn one_way(coarse_scans: [&CoarseScan; 2], side: usize, pose: &Pose, nearest: &[u32]) -> OneWay {
        let (own, other, voxel) =
            (coarse_scans[side], coarse_scans[1 - side].scan, coarse_scans[side].voxel as f32);
        let (to_other, to_target): (Motion, Motion) = if side == 0 {
            ((*pose).into(), Pose::identity().into())
        } else {
            (pose.inverse().into(), (*pose).into())
        };
        let (mut contact, mut gaps, mut depths) =
            (Self::default(), Vec::with_capacity(nearest.len()), Vec::new());
        let visibilities = own.scan.visibility.as_ref().zip(other.visibility.as_ref());
        let samples = own.samples.points.iter().zip(own.samples.host_normals()).zip(&own.distinctiveness);
        for (((point, normal), &distinctiveness), &partner) in samples.zip(nearest) {
            let at = to_other.rotation * point.at + to_other.translation;
            let depth = other
                .visibility
                .as_ref()
                .and_then(|visibility| visibility.depth_in_free_space(at, MARGIN * voxel));
            depths.extend(depth.map(|depth| depth / voxel));
            if partner == NONE {
                continue;
            }
            let step = (at - other.fine.points[partner as usize].at) / voxel;
            let (ours, theirs) =
                (to_other.rotation * normal.direction, other.fine.host_normals()[partner as usize]);
            let (size, cosine) = (step.dot(&theirs.direction).abs(), ours.dot(&theirs.direction));
            let squared_along = step.norm_squared() - size * size;
            if squared_along > (OVER + 0.1 * size).powi(2) {
                continue;
            }
            let back_to_back = visibilities.is_some_and(|(own, other)| {
                let sides = [own.facing(point.at, normal.direction), other.facing(at, ours)];
                sides[0].min(sides[1]) < -GRAZING && sides[0].max(sides[1]) > GRAZING
            });
            let (roughness, parallel) = (normal.roughness.max(theirs.roughness), cosine.abs() > PARALLEL);
            let noise = [theirs.roughness, squared_along];
            gaps.push(Gap {
                size,
                noise,
                distinctiveness,
                smooth: roughness < SMOOTH,
                parallel,
                back_to_back,
            });
            if parallel && !back_to_back {
                contact.floating += usize::from(size > 2.0 * AGREEING_GAP && roughness < FOLIAGE);
                if size < AGREEING_GAP {
                    contact.agreeing[side] += 1;
                    let normals =
                        [ours * cosine.signum(), theirs.direction].map(|normal| to_target.rotation * normal);
                    contact.constraints.add(to_target.rotation * at + to_target.translation, normals);
                }
            }
        }
        OneWay { contact, gaps, depths }
    }

    /// The tolerance of its hits, as a multiple of that for precise scans: from 1 to 2.
    pub fn looseness(&self) -> f32 {
        ((BASE_TOLERANCE + 3.0 * self.mean_gap) / AGREEING_GAP).clamp(1.0, 2.0)
    }

    /// Whether the gaps crowd near zero. Those of unrelated surfaces fill the tolerance evenly, and have half of it as their mean.
    pub fn is_concentrated(&self) -> bool {
        self.mean_gap < CONCENTRATED * AGREEING_GAP
    }

    /// From 1 to 2: how much wider the gaps are than the scans' noise explains, as between two things of one design.
    pub fn excess_gap(&self) -> f32 {
        (self.mean_gap / (USUAL_GAP_OVER_NOISE * self.noise).max(NEGLIGIBLE_GAP)).clamp(1.0, 2.0)
    }

    /// The samples of both scans that agree.
    pub fn common(&self) -> usize {
        self.agreeing[0] + self.agreeing[1]
    }

    /// The share of each scan's area that lies on the other.
    pub fn overlaps(&self, coarse_scans: [&CoarseScan; 2]) -> [f64; 2] {
        [0, 1].map(|side| self.agreeing[side] as f64 / coarse_scans[side].samples.len() as f64)
    }
}
