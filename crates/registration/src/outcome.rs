//! What registering a pair gives.

use std::fmt;

use tiepoint_cloud::CoordinateSystem;

/// The outcome of registering one scan on another.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Registration {
    /// One pose fits, and no other.
    Aligned(Box<Alignment>),
    /// Several poses fit. Holds the reason, which names the free direction or the rival pose.
    Ambiguous(String),
    /// No pose fits. Holds the reason.
    Failed(String),
}

/// A pose that can be trusted. Lengths are in the clouds' unit.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Alignment {
    /// Takes the source's points to the target's frame.
    pub target_from_source: [[f64; 4]; 4],
    /// The RMS gap between the thinned surfaces where they overlap.
    pub rmse: f64,
    /// The share of the source's area that lies on the target.
    pub overlap: f64,
    /// The inverse covariance of a further small rotation about `pivot` (x, y, z; radians) and translation (x, y, z).
    /// It takes the gaps for independent, so it shows which motions are weak better than how weak.
    pub information: [[f64; 6]; 6],
    /// The target's centre.
    pub pivot: [f64; 3],
    /// The scale at which the shapes were compared.
    pub voxel: f64,
    /// The system in which `target_from_source` applies, once the source has been converted to it: the target's, or a
    /// projection around a target in degrees. `None` if the target has none, or was prepared as a [`Scan`](crate::Scan).
    pub coordinate_system: Option<CoordinateSystem>,
    /// What the user should know, such as that a given start was set aside.
    pub warnings: Vec<String>,
}

impl Registration {
    /// `aligned`, `ambiguous` or `failed`.
    pub fn verdict(&self) -> &'static str {
        match self {
            Self::Aligned(_) => "aligned",
            Self::Ambiguous(_) => "ambiguous",
            Self::Failed(_) => "failed",
        }
    }

    /// Why the scans are not aligned.
    pub fn reason(&self) -> Option<&str> {
        match self {
            Self::Aligned(_) => None,
            Self::Ambiguous(reason) | Self::Failed(reason) => Some(reason),
        }
    }
}

impl fmt::Display for Registration {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Aligned(found) => {
                let decimals = (1.0 - found.rmse.log10().floor()).clamp(0.0, 9.0) as usize;
                write!(
                    f,
                    "aligned: {:.0}% of the source lies on the target, RMSE {:.decimals$}",
                    100.0 * found.overlap,
                    found.rmse
                )
            }
            Self::Ambiguous(reason) | Self::Failed(reason) => write!(f, "{}: {reason}", self.verdict()),
        }
    }
}
