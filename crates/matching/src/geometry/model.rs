//! The kinds of two-view model, and a fitted one as users get it.

use serde::{Deserialize, Serialize};

use std::fmt;

/// How two images are related, from the simplest kind to the most general.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ModelKind {
    /// A translation.
    Translation,
    /// A translation, rotation, scale and shear: orthophotos and distant views of flat ground.
    Affine,
    /// Any two views of a plane, or two views from one place.
    Homography,
    /// Any two views of a rigid scene. It ties a point to a line only.
    Fundamental,
    /// A smooth field of displacements: scenes with relief, or from a pushbroom sensor.
    Local,
}

impl ModelKind {
    /// Its name on the command line and in reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Translation => "translation",
            Self::Affine => "affine",
            Self::Homography => "homography",
            Self::Fundamental => "fundamental",
            Self::Local => "local",
        }
    }

    /// Whether it takes a point to a point.
    pub(crate) fn is_planar(self) -> bool {
        self != Self::Fundamental
    }

    /// The matches that determine one.
    pub(crate) fn sample_size(self) -> usize {
        match self {
            Self::Translation => 1,
            Self::Affine => 3,
            Self::Homography | Self::Local => 4,
            Self::Fundamental => 7,
        }
    }
}

impl fmt::Display for ModelKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// A model fitted to tie points, in pixels.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Model {
    /// Its kind.
    pub kind: ModelKind,
    /// Rows of the matrix that takes (x, y, 1) in A to B. For a fundamental matrix, bᵀ F a = 0.
    /// With a lens term or a local model, this is the best fit without them.
    pub matrix: [[f64; 3]; 3],
    /// The radial distortion, if allowing for it raised the support.
    pub lens: Option<Lens>,
}

/// One radial term for each image: an ideal point u is seen at u · (1 + k1 · |u|²), counted from the
/// image's centre in halves of its diagonal. Images of one size share the term.
///
/// Two views fix it only loosely. It serves to keep the points in the corners, and is no calibration.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
#[doc(alias = "radial distortion")]
pub struct Lens {
    /// The terms of A and B.
    pub k1: [f64; 2],
    /// As [`Model::matrix`], between the ideal points.
    pub matrix: [[f64; 3]; 3],
}
