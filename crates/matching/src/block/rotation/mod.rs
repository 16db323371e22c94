//! The relative rotation of two photos, from tie points that are already verified.
//!
//! Two views of a plane often allow two poses. Both are then given, and other pairs must [decide](super::cycles).

#[cfg(test)]
mod tests;

use nalgebra::UnitQuaternion;
use tiepoint_geometry::CameraPrior;
use tiepoint_geometry::two_view::{Rays, RelativePose};
use tiepoint_scene::SampledTie;

/// No tie point is taken to be better than this many pixels.
const MIN_NOISE_PIXELS: f64 = 0.3;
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
    let rays = rays_of(cameras, ties);
    let min_noise = MIN_NOISE_PIXELS * cameras[0].pixel_angle().max(cameras[1].pixel_angle());
    let mut found: Vec<RelativeRotation> = Vec::new();
    for pose in &RelativePose::candidates(&rays, min_noise) {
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
    pose: &RelativePose,
    min_noise: f64,
) -> f64 {
    let CameraPrior { focal_length: Some(focal), focal_uncertainty, .. } = &mut cameras[side] else {
        return 0.0;
    };
    // A shorter one widens all angles, and so changes more than a longer one.
    *focal /= focal_uncertainty.exp();
    let changed = RelativePose::fit(&rays_of(cameras, ties), pose.rotation, min_noise);
    changed.map_or(std::f64::consts::PI, |changed| changed.rotation.angle_to(&pose.rotation))
}
