//! The other poses that a built structure suggests: a bay further on, half a turn round, or mirrored.
//!
//! Matches can hide them. Two stations in the same spot of different bays see the same thing, so every feature
//! votes for laying one on the other. Here the surfaces that face along each main axis are counted by their place on
//! it, and those profiles are correlated between the scans.

use nalgebra::{Matrix3, Translation3, Unit, UnitQuaternion, Vector3};
use rayon::prelude::*;

use crate::coarse_scan::CoarseScan;
use crate::rigid::Pose;

/// A profile's bins, in voxels.
const BIN: f64 = 0.5;
/// A surface faces along an axis above this cosine.
const FACING: f64 = 0.8;
/// A peak has this share of the highest,
const MIN_PEAK_SHARE: f64 = 0.4;
/// and is this many bins from any higher.
const PEAK_SEPARATION: usize = 6;
/// The most translations along an axis: without a rotation, and with one.
const MAX_TRANSLATIONS: usize = 8;
const MAX_REVERSED_TRANSLATIONS: usize = 3;

/// The surfaces of two scans at a pose, counted along the target's main axes.
pub struct Profiles {
    pub pose: Pose,
    axes: [Vector3<f64>; 3],
    /// For each axis: the source's, and the target's.
    profiles: Vec<[Vec<(i64, f64)>; 2]>,
    bin: f64,
    levelled: bool,
}

impl Profiles {
    pub fn new(coarse_scans: [&CoarseScan; 2], pose: &Pose, levelled: bool) -> Self {
        let surface = |coarse_scan: &CoarseScan, pose: &Pose| -> Vec<_> {
            let rotation = pose.rotation.to_rotation_matrix();
            let samples = coarse_scan.samples.points.iter().zip(coarse_scan.samples.host_normals());
            samples
                .map(|(point, normal)| {
                    [rotation * point.at.cast() + pose.translation.vector, rotation * normal.direction.cast()]
                })
                .collect()
        };
        let ((axes, target), source) = rayon::join(
            || {
                let target = surface(coarse_scans[1], &Pose::identity());
                (main_axes(&target, levelled), target)
            },
            || surface(coarse_scans[0], pose),
        );
        let bin = BIN * coarse_scans[0].voxel;
        let profiles = axes
            .par_iter()
            .map(|axis| [&source, &target].map(|surface| profile(surface, axis, bin)))
            .collect();
        Self { pose: *pose, axes, profiles, bin, levelled }
    }

    /// Starts that may fit as well as the pose does.
    pub fn symmetric_poses(&self) -> Vec<Pose> {
        let moved = (0..if self.levelled { 2 } else { 3 })
            .flat_map(|axis| self.translations(axis, false))
            .filter(|translation| translation.norm() > PEAK_SEPARATION as f64 * self.bin);
        let mut starts: Vec<Pose> =
            moved.map(|translation| Translation3::from(translation) * self.pose).collect();
        let rotated = [0, 1, 2].map(|axis| self.translations(axis, true));
        for about in if self.levelled { 2 } else { 0 }..3 {
            let rotation = self.half_turn(about);
            for (rank, first) in rotated[(about + 1) % 3].iter().enumerate() {
                let others = rotated[(about + 2) % 3].iter().take(if rank == 0 { usize::MAX } else { 1 });
                starts.extend(
                    others.map(|second| Pose::from_parts((first + second).into(), rotation) * self.pose),
                );
            }
        }
        starts
    }

    /// Starts for the source's reflection in its centre, at which it lies mirrored across one of the axes.
    pub fn mirrored_poses(&self) -> Vec<Pose> {
        let reflected = Pose::from_parts(self.pose.translation.inverse(), self.pose.rotation);
        let across = |axis: usize| {
            let start = move |translation: Vector3<f64>| {
                Pose::from_parts(translation.into(), self.half_turn(axis)) * reflected
            };
            self.translations(axis, true).into_iter().map(start)
        };
        (0..3).flat_map(across).collect()
    }

    fn half_turn(&self, axis: usize) -> UnitQuaternion<f64> {
        UnitQuaternion::from_axis_angle(&Unit::new_normalize(self.axes[axis]), std::f64::consts::PI)
    }

    /// Those along `axis` at which the profiles agree, with the source's `reversed` or not.
    fn translations(&self, axis: usize, reversed: bool) -> Vec<Vector3<f64>> {
        let [source, target] = &self.profiles[axis];
        let source: Vec<(i64, f64)> =
            source.iter().map(|&(place, weight)| (if reversed { -place } else { place }, weight)).collect();
        peaks(&source, target, if reversed { MAX_REVERSED_TRANSLATIONS } else { MAX_TRANSLATIONS })
            .into_iter()
            .map(|bins| self.axes[axis] * bins as f64 * self.bin)
            .collect()
    }
}

/// The way that most surfaces face comes last, unless that must be z.
fn main_axes(surface: &[[Vector3<f64>; 2]], levelled: bool) -> [Vector3<f64>; 3] {
    let normals: Vec<Vector3<f64>> =
        surface.iter().step_by(surface.len().div_ceil(600)).map(|[_, normal]| *normal).collect();
    let commonest = |normals: &[Vector3<f64>]| {
        let alike = |own: Vector3<f64>| normals.iter().filter(move |other| other.dot(&own).abs() > 0.98);
        let best = *normals.iter().step_by(8).max_by_key(|own| alike(**own).count())?;
        let products: Matrix3<f64> = alike(best).map(|normal| normal * normal.transpose()).sum();
        Some((products * best).normalize())
    };
    let up = commonest(&normals).filter(|_| !levelled).unwrap_or(Vector3::z());
    let across: Vec<Vector3<f64>> = normals
        .iter()
        .filter(|normal| normal.dot(&up).abs() < 0.3)
        .map(|normal| (normal - up * normal.dot(&up)).normalize())
        .collect();
    let first = commonest(&across).unwrap_or_else(|| up.cross(&Vector3::ith(up.iamin(), 1.0)).normalize());
    [first, up.cross(&first), up]
}

/// The bins that have surface facing along `axis`. Roots keep one large wall from drowning the rest.
fn profile(surface: &[[Vector3<f64>; 2]], axis: &Vector3<f64>, bin: f64) -> Vec<(i64, f64)> {
    let facing = surface.iter().filter(|[_, normal]| normal.dot(axis).abs() > FACING);
    let mut places: Vec<i64> = facing.map(|[at, _]| (at.dot(axis) / bin).round() as i64).collect();
    places.sort_unstable();
    places.chunk_by(|a, b| a == b).map(|run| (run[0], (run.len() as f64).sqrt())).collect()
}

/// Up to `most` translations that lay `source` on `target`, the best first.
fn peaks(source: &[(i64, f64)], target: &[(i64, f64)], most: usize) -> Vec<i64> {
    let span = |profile: &[(i64, f64)]| {
        profile.iter().map(|bin| bin.0).min().zip(profile.iter().map(|bin| bin.0).max())
    };
    let (Some(own), Some(other)) = (span(source), span(target)) else { return Vec::new() };
    let least = other.0 - own.1 - 1;
    let mut sums = vec![0.0; (other.1 - own.0 - least + 2) as usize];
    for ((from, own), (to, other)) in
        source.iter().flat_map(|own| target.iter().map(move |other| (own, other)))
    {
        sums[(to - from - least) as usize] += own * other;
    }
    let smooth: Vec<f64> = sums.windows(3).map(|three| three[0] + 1.5 * three[1] + three[2]).collect();
    let floor = MIN_PEAK_SHARE * smooth.iter().copied().fold(0.0, f64::max);
    let is_peak = |&at: &usize| {
        smooth[at] > floor
            && smooth[at.saturating_sub(PEAK_SEPARATION)..smooth.len().min(at + PEAK_SEPARATION + 1)]
                .iter()
                .all(|&other| other <= smooth[at])
    };
    let mut found: Vec<usize> = (0..smooth.len()).filter(is_peak).collect();
    found.sort_by(|&a, &b| smooth[b].total_cmp(&smooth[a]));
    found.into_iter().take(most).map(|at| at as i64 + least + 1).collect()
}
