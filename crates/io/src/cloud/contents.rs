//! What must be known of a cloud before its first point is written.

use serde::{Deserialize, Serialize};
use tiepoint_cloud::{Cloud, CoordinateSystem};

use super::summary::{self, Summary};

/// Which of a [`Cloud`]'s lists are present.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fields {
    /// Red, green and blue.
    pub colours: bool,
    /// The strengths of the returns.
    pub intensities: bool,
    /// Normals.
    pub normals: bool,
    /// Classes.
    pub classes: bool,
}

/// What the parts of a file hold, all together.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Contents {
    /// The lists to write.
    pub fields: Fields,
    /// The least and the greatest coordinates. They may be generous: they only set the precision of LAS and PCD.
    pub bounds: [[f64; 3]; 2],
    /// What the coordinates mean, if that is known.
    pub coordinate_system: Option<CoordinateSystem>,
    /// What was amiss in the files that the parts were read from.
    pub warnings: Vec<String>,
    pub(super) attributes: Vec<Summary>,
}

impl Fields {
    /// Those of `cloud`.
    pub fn of(cloud: &Cloud) -> Self {
        Self {
            colours: cloud.colours.is_some(),
            intensities: cloud.intensities.is_some(),
            normals: cloud.normals.is_some(),
            classes: cloud.classes.is_some(),
        }
    }

    /// Those that either has.
    pub fn union(self, other: Self) -> Self {
        Self {
            colours: self.colours || other.colours,
            intensities: self.intensities || other.intensities,
            normals: self.normals || other.normals,
            classes: self.classes || other.classes,
        }
    }

    /// The names of those that are present, as in [`Cloud`].
    pub fn names(&self) -> Vec<&'static str> {
        let present = [self.colours, self.intensities, self.normals, self.classes];
        let names = ["colours", "intensities", "normals", "classes"].into_iter().zip(present);
        names.filter_map(|(name, present)| present.then_some(name)).collect()
    }
}

impl Contents {
    /// Those of `cloud`, if it has a finite point.
    pub fn of(cloud: &Cloud) -> Option<Self> {
        Some(Self {
            fields: Fields::of(cloud),
            bounds: cloud.bounds()?,
            coordinate_system: cloud.coordinate_system.clone(),
            warnings: cloud.warnings.clone(),
            attributes: cloud.attributes.iter().map(Summary::of).collect(),
        })
    }

    /// Those of both, in the first coordinate system that either states.
    pub fn union(self, other: Self) -> Self {
        Self {
            fields: self.fields.union(other.fields),
            bounds: enclose(self.bounds, other.bounds),
            coordinate_system: self.coordinate_system.or(other.coordinate_system),
            warnings: [self.warnings, other.warnings].concat(),
            attributes: summary::union(self.attributes, other.attributes),
        }
    }
}

/// The box around two boxes.
pub fn enclose(a: [[f64; 3]; 2], b: [[f64; 3]; 2]) -> [[f64; 3]; 2] {
    [[0, 1, 2].map(|axis| a[0][axis].min(b[0][axis])), [0, 1, 2].map(|axis| a[1][axis].max(b[1][axis]))]
}
