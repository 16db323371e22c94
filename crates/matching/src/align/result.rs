//! What aligning two images gives.

use std::fmt;

use nalgebra::Matrix3;

use super::AlignModel;
use super::hypothesis::Pair;
use super::pose::{apply, rotation_angle, zoom};
use super::verdict::Judged;
use crate::pair::{MapShift, Maps};

/// A greater error, in pixels, gets a warning.
const NOTABLE_ERROR: f64 = 1.0;

/// The motion between two images, and how far it can be trusted.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ImageAlignment {
    /// Its kind.
    pub model: AlignModel,
    /// Rows of the matrix that takes (x, y, 1) in A to B.
    pub matrix: [[f64; 3]; 3],
    /// An estimate of its root mean square error over the overlap, in pixels of the coarser image. It leaves
    /// out local relief.
    pub error_px: f64,
    /// The mean mutual information of the patches, in nats.
    pub information: f64,
    /// The squares of the overlap that were matched one by one to test the motion.
    pub patches: usize,
    /// Those of them that lie where it puts them: what the verdict rests on.
    pub agreeing: usize,
    /// How far the two georeferencings disagree, if both images have one in the same coordinate system.
    pub map_shift: Option<MapShift>,
    /// What the user should know, one line each.
    pub warnings: Vec<String>,
}

impl ImageAlignment {
    pub(super) fn new(pair: &Pair, judged: &Judged, maps: &Maps) -> Self {
        let Judged { model, pose, error, poll, overlap } = judged;
        let [a, b] = pair.scenes.each_ref().map(|scene| &scene.pixel_from_ground);
        let points: Vec<_> = overlap
            .points
            .iter()
            .map(|&point| [apply(a, point).into(), apply(&(b * pose), point).into()])
            .collect();
        let mut warnings = Vec::from_iter(maps.mismatch());
        if *error > NOTABLE_ERROR {
            warnings.push(format!("the motion is good to about {error:.1} px only: an image is blurred or noisy, or the {model} model is not exact"));
        }
        let mut matrix: [[f64; 3]; 3] = pair.in_pixels(pose).transpose().into();
        matrix[2] = [0.0, 0.0, 1.0];
        Self {
            model: *model,
            matrix,
            error_px: *error,
            information: poll.information,
            patches: poll.votes.len(),
            agreeing: poll.agreeing(),
            map_shift: maps.shift(points.iter().copied()),
            warnings,
        }
    }

    /// The place in B of a place in A.
    pub fn b_from_a(&self, a: [f64; 2]) -> [f64; 2] {
        apply(&Matrix3::from(self.matrix).transpose(), a.into()).into()
    }
}

/// One line for a person: the motion, its error and its support.
impl fmt::Display for ImageAlignment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self { model, error_px, patches, agreeing, .. }, matrix) =
            (self, Matrix3::from(self.matrix).transpose());
        // Adding zero drops the sign of a rotation that rounds to nothing.
        let (degrees, scale) =
            ((100.0 * rotation_angle(&matrix).to_degrees()).round() / 100.0 + 0.0, zoom(&matrix));
        write!(
            f,
            "{model} model, turned {degrees:.2}°, scale {scale:.4}; good to about {error_px:.2} px; {agreeing} of {patches} patches agree"
        )
    }
}
