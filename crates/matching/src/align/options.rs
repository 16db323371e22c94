//! The settings of an alignment.

use std::fmt;

use tiepoint_core::{Error, Result};

/// How one image may be moved to lie on the other, from the simplest kind to the most general.
///
/// If both are georeferenced in one coordinate system, this is the motion on the map: the sizes and directions
/// of their pixels are allowed for first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AlignModel {
    /// Any rotation, and a translation.
    Rigid,
    /// Also a scale: from a half to twice, and on to twice the ratio of the images' sizes.
    Similarity,
    /// Also a stretch, by which one direction is up to 1.3 times as long as another.
    Affine,
}

impl AlignModel {
    pub(super) const ALL: [Self; 3] = [Self::Rigid, Self::Similarity, Self::Affine];

    /// Its name on the command line and in reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Rigid => "rigid",
            Self::Similarity => "similarity",
            Self::Affine => "affine",
        }
    }

    /// How many of a [motion](super::pose::motion)'s it has.
    pub(super) fn parameters(self) -> usize {
        match self {
            Self::Rigid => 3,
            Self::Similarity => 4,
            Self::Affine => 6,
        }
    }
}

impl fmt::Display for AlignModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// Settings of alignment. The defaults are meant for any pair.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct AlignOptions {
    /// The kind of motion; by default the simplest that fits.
    pub model: Option<AlignModel>,
    /// A motion whose [error](super::ImageAlignment::error_px) may be greater is refused. By default it is a pixel,
    /// or a thousandth of the overlap's side if that is more.
    pub tolerance_px: Option<f64>,
    /// Seeds the swarms.
    pub seed: u64,
}

impl AlignOptions {
    /// Fails if an option is out of its range.
    pub fn validate(&self) -> Result<()> {
        let tolerance = self.tolerance_px.unwrap_or(1.0);
        Error::require((0.1..=100.0).contains(&tolerance), "tolerance", tolerance, "from 0.1 to 100")
    }
}
