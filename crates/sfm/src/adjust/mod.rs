//! Bundle adjustment: Levenberg–Marquardt on the poses, the cameras' free terms and the tie points (Triggs and others, 2000).
//!
//! The cost is the sum of each observation's loss, with residuals in standard deviations. One step has four parts:
//!
//! 1. The device eliminates the tie points (`cpu`, `cuda`). With the Jacobians J by the orientation and P by the points, that
//!    leaves the Schur complement S = Jᵀ (I − P (Pᵀ P)⁻¹ Pᵀ) J.
//! 2. The host adds the [`Constraints`] and the priors (`problem`).
//! 3. The host solves for the step of the orientation (`reduced`).
//! 4. The device moves each point to suit that orientation (`points`), and sums up the cost.
//!
//! Nothing is held to fix a free network's gauge. The gradient has no part along it, so the damping keeps it in place.

mod cpu;
mod cuda;
mod layout;
mod points;
mod problem;
mod reduced;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use nalgebra::{DMatrix, DVector, Vector3, Vector6};
use tiepoint_core::{Context, Error, Result};
use tiepoint_geometry::Intrinsics;
use tiepoint_geometry::rigid::Pose;
use tiepoint_scene::SparseModel;
use tiepoint_solve::{Loss, Options, Summary, minimize};

pub use self::cuda::KERNELS;
use self::layout::Layout;
use self::problem::{Problem, State};
use self::reduced::NODE;

/// The name under which the time is booked.
const STAGE: &str = "adjust";
/// The first is too small to slow the bending of a long strip, and large enough to hold a free network in place.
const DAMPINGS: &[f64] = &[1e-10, 1e-7, 1e-5, 1e-3, 1e-1, 1e1, 1e3];
/// The covariance takes the first of these that outweighs the rounding of a singular system.
const COVARIANCE_DAMPINGS: [f64; 4] = [1e-13, 1e-11, 1e-9, 1e-7];
/// A variance from conjugate gradients may be off by about this share.
const COVARIANCE_TOLERANCE: f64 = 1e-10;
/// At a minimum, rounding alone may raise the cost by this share.
const COST_ROUNDING: f64 = 1e-12;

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
///
/// An observation behind its camera has a fixed cost, and pulls at nothing. A point whose rays diverge comes back very far
/// away. An image or a camera without observations stays as it is, and so does everything after an error.
pub fn adjust(
    context: &Context,
    model: &mut SparseModel,
    adjustment: &Adjustment,
    constraints: &dyn Constraints,
    extras: &mut [Vector3<f64>],
) -> Result<Summary> {
    let options = Options {
        max_iterations: adjustment.max_iterations,
        dampings: DAMPINGS,
        cost_tolerance: adjustment.cost_tolerance,
        max_cost_increase: COST_ROUNDING,
        ..Options::default()
    };
    let layout = Layout::new(model, &adjustment.cameras, extras.len());
    context.stage(STAGE, || {
        let (summary, State { orientation, points, .. }) = {
            let (mut problem, mut state) =
                Problem::new(context, model, &layout, adjustment, constraints, extras)?;
            (minimize(&mut problem, &mut state, &options)?, state)
        };
        let points = points.into_vec()?;
        for (image, pose) in model.images.iter_mut().zip(orientation.poses) {
            image.camera_from_world = pose;
        }
        model.cameras = orientation.cameras;
        points::place(&points, model);
        extras.copy_from_slice(&orientation.extras);
        Ok(summary)
    })
}

/// The joint covariance of the `wanted` unknowns, in their order. A held parameter has zero rows and columns, and one that
/// nothing determines has a huge variance. In a free network that goes for the poses, but not for the cameras' terms.
pub fn covariance(
    context: &Context,
    model: &SparseModel,
    adjustment: &Adjustment,
    constraints: &dyn Constraints,
    extras: &[Vector3<f64>],
    wanted: &[Unknown],
) -> Result<DMatrix<f64>> {
    let layout = Layout::new(model, &adjustment.cameras, extras.len());
    let indices: Vec<_> = wanted.iter().flat_map(|&unknown| layout.indices(unknown)).collect();
    let free: BTreeSet<usize> = indices.iter().flatten().copied().collect();
    let unit_vector = |index: &usize| {
        let mut vector = vec![Vector6::zeros(); layout.nodes];
        vector[index / NODE][index % NODE] = 1.0;
        vector
    };
    let units: Vec<_> = free.iter().map(unit_vector).collect();
    let columns = context.stage(STAGE, || {
        let (problem, state) = Problem::new(context, model, &layout, adjustment, constraints, extras)?;
        for damping in COVARIANCE_DAMPINGS {
            let matrix = problem.reduced_system(&state, damping)?.matrix;
            if let Some(columns) =
                matrix.solve(context, &state.orientation.poses, &units, COVARIANCE_TOLERANCE)?
            {
                return Ok(BTreeMap::from_iter(free.iter().zip(columns)));
            }
        }
        Err(Error::InvalidInput("the block has no covariance, as some of its numbers are not finite".into()))
    })?;
    let entry = |row: usize, column: usize| match (indices[row], indices[column]) {
        (Some(row), Some(column)) => columns[&column][row / NODE][row % NODE],
        _ => 0.0,
    };
    let matrix = DMatrix::from_fn(indices.len(), indices.len(), entry);
    Ok((matrix.transpose() + matrix) / 2.0)
}

/// As [`Context::step`], but the progress is the caller's to report.
fn check_cancelled(context: &Context) -> Result<()> {
    if context.options().cancel.is_cancelled() { Err(Error::Cancelled) } else { Ok(()) }
}
