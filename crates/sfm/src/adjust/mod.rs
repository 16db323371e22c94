//! Bundle adjustment.

use nalgebra::{DMatrix, DVector, Vector3};
use tiepoint_core::{Context, Result};
use tiepoint_geometry::Intrinsics;
use tiepoint_geometry::rigid::Pose;
use tiepoint_scene::SparseModel;
use tiepoint_solve::{Loss, Summary};

/// What may change of one camera.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FreeTerms {
    /// The indices of the parameters that are adjusted. The others are held.
    pub parameters: Vec<usize>,
    /// Whether the second focal length takes the same steps as the first. It is then not among the `parameters`.
    pub square_pixels: bool,
    /// What is known of the parameters beforehand.
    pub priors: Vec<ParameterPrior>,
}

/// A Gaussian prior on one parameter of a camera.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ParameterPrior {
    /// Its index.
    pub parameter: usize,
    /// Its expected value.
    pub mean: f64,
    /// Its standard deviation.
    pub deviation: f64,
}

/// How a model is adjusted.
#[derive(Clone, Debug, PartialEq)]
pub struct Adjustment {
    /// One for each camera.
    pub cameras: Vec<FreeTerms>,
    /// The standard deviation in pixels, along x or y, of an observation whose own `deviation` is 1.
    pub pixel_deviation: f64,
    /// On the length of an observation's residual, in standard deviations.
    pub loss: Loss,
    /// The most linearisations.
    pub max_iterations: usize,
    /// It has converged when a step lowers the cost by less than this share.
    pub cost_tolerance: f64,
}

/// The unknowns that are left once the tie points are eliminated.
#[derive(Clone, Debug, PartialEq)]
pub struct Orientation {
    /// Each image's `camera_from_world`.
    pub poses: Vec<Pose>,
    /// As the model's.
    pub cameras: Vec<Intrinsics>,
    /// The unknowns that [`Constraints`] bring along, such as control points and GNSS shifts.
    pub extras: Vec<Vector3<f64>>,
}

/// A block of unknowns of an [`Orientation`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unknown {
    /// Six: the step of [`stepped`](tiepoint_geometry::rigid::stepped), which acts in the camera's frame.
    Pose(usize),
    /// All parameters of a camera, whether they are free or not.
    Camera(usize),
    /// Three.
    Extra(usize),
}

/// One observation other than a tie point's, in standard deviations.
#[derive(Clone, Debug, PartialEq)]
pub struct Residual {
    /// The computed less the observed values.
    pub values: DVector<f64>,
    /// By each block of unknowns that it depends on.
    pub jacobians: Vec<(Unknown, DMatrix<f64>)>,
    /// On the length of the `values`; `None` for plain least squares.
    pub loss: Option<Loss>,
}

/// The observations that tie a block to the world. They are few, and the host evaluates them.
pub trait Constraints: Sync {
    /// The same observations in the same order at every `orientation`.
    fn residuals(&self, orientation: &Orientation) -> Vec<Residual>;
}

/// A free network, whose position, rotation and scale stay about as they are.
impl Constraints for () {
    fn residuals(&self, _: &Orientation) -> Vec<Residual> {
        Vec::new()
    }
}

/// Moves the poses, free terms and points of `model`, and the `extras`, to the nearest minimum.
pub fn adjust(
    context: &Context,
    model: &mut SparseModel,
    adjustment: &Adjustment,
    constraints: &dyn Constraints,
    extras: &mut [Vector3<f64>],
) -> Result<Summary> {
    let _ = (context, model, adjustment, constraints, extras);
    todo!()
}

/// The joint covariance of the `wanted` unknowns, in their order. A held parameter has zero rows and columns, and one that
/// nothing determines has a huge variance.
pub fn covariance(
    context: &Context,
    model: &SparseModel,
    adjustment: &Adjustment,
    constraints: &dyn Constraints,
    extras: &[Vector3<f64>],
    wanted: &[Unknown],
) -> Result<DMatrix<f64>> {
    let _ = (context, model, adjustment, constraints, extras, wanted);
    todo!()
}
