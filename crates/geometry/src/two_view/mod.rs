//! The geometry of two views, A and B, in closed form (Hartley and Zisserman, chapters 4, 9 and 11).
//!
//! A homography H takes a point a of A to H a in B. A fundamental or an essential matrix M has bᵀ M a = 0.

pub mod decompose;
pub mod focal;
pub mod linear;
pub mod minimal;
mod relative_pose;
#[cfg(test)]
mod tests;

use nalgebra::{Matrix3, Vector2, Vector3};

pub use self::relative_pose::RelativePose;

/// One point's position in each image.
pub type Correspondence = [Vector2<f64>; 2];
/// One point's unit ray in each camera.
pub type Rays = [Vector3<f64>; 2];

/// The geometry of two ordinary photos, between their homogeneous pixels.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PairMatrix {
    /// F, with bᵀ F a = 0.
    Fundamental(Matrix3<f64>),
    /// From A to B, for a pair that shows no depth.
    Homography(Matrix3<f64>),
}

impl PairMatrix {
    /// With the two photos exchanged; `None` for a homography that has no inverse.
    pub fn reversed(self) -> Option<Self> {
        match self {
            Self::Fundamental(matrix) => Some(Self::Fundamental(matrix.transpose())),
            Self::Homography(matrix) => matrix.try_inverse().map(Self::Homography),
        }
    }
}
