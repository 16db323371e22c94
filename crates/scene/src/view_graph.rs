//! All that structure from motion starts from: photos with their keypoints, and the verified matches of their pairs.

use nalgebra::Vector3;
use tiepoint_geometry::Intrinsics;
use tiepoint_geometry::two_view::PairMatrix;

/// How much of a camera is known beforehand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Calibration {
    /// Nothing: its focal length is a guess.
    Guessed,
    /// The photos' tags state its focal length.
    Stated,
    /// All of it, and it is held fixed.
    Known,
}

/// A camera before the adjustment.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct InitialCamera {
    /// Its model and its parameters.
    pub intrinsics: Intrinsics,
    /// How far those are trusted.
    pub calibration: Calibration,
    /// Whether the user has named its model. Otherwise it gets the smallest one that the data supports.
    pub keeps_model: bool,
}

/// One photo of a [`ViewGraph`].
#[derive(Clone, Debug, PartialEq)]
pub struct View {
    /// Its path from the folder of the photos.
    pub name: String,
    /// Its index among the graph's cameras.
    pub camera: usize,
    /// The x, y and SIFT size of each, in pixels. The centre of the first pixel is at (0.5, 0.5). An unknown size is 0.
    pub keypoints: Vec<[f32; 3]>,
    /// When it was taken, in seconds from any one moment.
    pub time: Option<f64>,
    /// About where it was taken, in metres in any one Cartesian frame.
    pub position: Option<Vector3<f64>>,
}

/// Two photos and their verified matches.
#[derive(Clone, Debug, PartialEq)]
pub struct ViewPair {
    /// Their indices, the lower first.
    pub views: [usize; 2],
    /// A keypoint's index in each.
    pub matches: Vec<[u32; 2]>,
    /// Between pixels that count from (0, 0) at the first one's centre. A pair with a spherical panorama has none.
    pub matrix: Option<PairMatrix>,
}

/// A block of photos, joined by their verified pairs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ViewGraph {
    /// Several views may share one.
    pub cameras: Vec<InitialCamera>,
    /// In the order of their names.
    pub views: Vec<View>,
    /// In the order of their views.
    pub pairs: Vec<ViewPair>,
}
