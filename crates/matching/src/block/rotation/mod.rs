//! The relative rotation of two photos, from tie points that are already verified.
//!
//! A relative pose is fitted to the viewing rays from several starts: the linear essential matrix, and the two
//! decompositions of the dominant plane's homography. So scenes with depth, flat scenes and pure rotations need no separate cases.
//! Two views of a plane often allow two poses. Both are then given, and other pairs must [decide](super::cycles).

mod pose;
#[cfg(test)]
mod tests;

use nalgebra::{Matrix3, Rotation3, UnitQuaternion};
use tiepoint_core::quantile;
use tiepoint_geometry::CameraPrior;
use tiepoint_geometry::two_view::{Rays, decompose, linear};

use self::pose::Pose;
use super::SampledTie;

/// The linear essential matrix needs this many tie points.
const MIN_TIES: usize = 8;
/// The dominant plane starts from the best of those that fit this many tie points.
const GROUP_SIZE: usize = 5;
/// A second pose is possible if its residuals are at most this many times the best one's.
const RIVAL_RESIDUALS: f64 = 2.0;
/// No tie point is taken to be better than this many pixels.
const MIN_NOISE_PIXELS: f64 = 0.3;
/// A pose is impossible if it puts more than this share of the points behind a camera.
const MAX_SHARE_BEHIND: f64 = 0.2;
/// The tolerance holds this many standard deviations of the fit.
const DEVIATIONS: f64 = 3.0;

/// How one camera is rotated against another.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RelativeRotation {
    /// Takes directions in A's frame to B's.
    pub b_from_a: UnitQuaternion<f64>,
    /// How far it may be off, in radians, for the noise of the tie points and the uncertainty of the focal lengths.
    pub tolerance: f64,
}

impl RelativeRotation {
    /// With the two photos exchanged.
    pub fn reversed(self) -> Self {
        Self { b_from_a: self.b_from_a.inverse(), ..self }
    }
}

/// The rotations that `ties` allow, the best fit first. There are none if the tie points are too few or degenerate.
pub fn candidates(cameras: [CameraPrior; 2], ties: &[SampledTie]) -> Vec<RelativeRotation> {
    if ties.len() < MIN_TIES {
        return Vec::new();
    }
    let rays = rays_of(cameras, ties);
    let min_noise = MIN_NOISE_PIXELS * cameras[0].pixel_angle().max(cameras[1].pixel_angle());
    let mut poses: Vec<Pose> = starts(&rays).filter_map(|start| Pose::fit(&rays, start, min_noise)).collect();
    let is_possible = |pose: &Pose| pose.share_behind(&rays) <= MAX_SHARE_BEHIND;
    // With a poor focal length, even the right pose may put distant points behind the cameras.
    if poses.iter().any(is_possible) {
        poses.retain(is_possible);
    }
    poses.sort_by(|a, b| a.noise.total_cmp(&b.noise));
    let mut found: Vec<RelativeRotation> = Vec::new();
    for pose in poses.iter().filter(|pose| pose.noise <= RIVAL_RESIDUALS * poses[0].noise) {
        if found.iter().all(|known| known.b_from_a.angle_to(&pose.rotation) > known.tolerance) {
            let by_focal_lengths: f64 =
                (0..2).map(|side| focal_effect(cameras, side, ties, pose, min_noise)).sum();
            found.push(RelativeRotation {
                b_from_a: pose.rotation,
                tolerance: DEVIATIONS * pose.rotation_deviation + by_focal_lengths,
            });
        }
    }
    found
}

fn rays_of(cameras: [CameraPrior; 2], ties: &[SampledTie]) -> Vec<Rays> {
    ties.iter().map(|tie| [0, 1].map(|side| cameras[side].ray(tie.pixels[side].map(f64::from)))).collect()
}

/// How far `pose` rotates when the focal length on one `side` changes by its uncertainty.
fn focal_effect(
    mut cameras: [CameraPrior; 2],
    side: usize,
    ties: &[SampledTie],
    pose: &Pose,
    min_noise: f64,
) -> f64 {
    let CameraPrior { focal_length: Some(focal), focal_uncertainty, .. } = &mut cameras[side] else {
        return 0.0;
    };
    // A shorter one widens all angles, and so changes more than a longer one.
    *focal /= focal_uncertainty.exp();
    let changed = Pose::fit(&rays_of(cameras, ties), pose.rotation, min_noise);
    changed.map_or(std::f64::consts::PI, |changed| changed.rotation.angle_to(&pose.rotation))
}

fn starts(rays: &[Rays]) -> impl Iterator<Item = UnitQuaternion<f64>> {
    let with_depth = linear::epipolar(rays.iter().copied()).and_then(decompose::essential_rotation);
    let flat = dominant_homography(rays).and_then(decompose::homography_rotations);
    let matrices = with_depth.into_iter().chain(flat.into_iter().flatten());
    matrices.map(|matrix| UnitQuaternion::from_rotation_matrix(&Rotation3::from_matrix_unchecked(matrix)))
}

/// The homography of the better half of the rays, found by the least median of squares.
///
/// On a facade, some tie points join the wrong windows along an epipolar line, and they would bias a fit to all.
fn dominant_homography(rays: &[Rays]) -> Option<Matrix3<f64>> {
    let square = |matrix: &Matrix3<f64>, [a, b]: &Rays| ((matrix * a).normalize() - b).norm_squared();
    let groups = rays.len() / GROUP_SIZE;
    let of_group = |group: usize| {
        let matrix = linear::homography(rays.iter().copied().skip(group).step_by(groups))?;
        Some((matrix, quantile(rays.iter().map(|own| square(&matrix, own)), 0.5)?))
    };
    let (best, median) = (0..groups).filter_map(of_group).min_by(|a, b| a.1.total_cmp(&b.1))?;
    linear::homography(rays.iter().copied().filter(|own| square(&best, own) <= median))
}
