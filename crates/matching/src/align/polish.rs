//! The local polish: BFGS on the sum of the patches' mutual information.
//!
//! Here a sample is shared between neighbouring classes, linearly for A and by a quadratic B-spline for B, as
//! in the Parzen windows of Thévenaz and Unser. The sum is then smooth in the pose, and its gradient is exact:
//! moving one sample's level changes n·I by the derivative of its weights times ln(nᵢⱼ / nⱼ).

use nalgebra::{Matrix3, Matrix6, Vector2, Vector6};
use rayon::prelude::*;

use super::information::CLASSES;
use super::patch::Patch;
use super::pose::{motion, spread};

/// What each cell of a histogram starts with, so that an empty one has a logarithm.
const PRIOR: f32 = 0.05;
const MAX_EVALUATIONS: usize = 30;
/// The first and the longest move, in steps.
const FIRST_MOVE: f64 = 0.4;
const MAX_MOVE: f64 = 1.5;
/// A move must gain this share of what its gradient promises.
const SUFFICIENT: f64 = 1e-3;

/// Classes of B are counted from 1, since the spline reaches one past each end.
type Joint = [[f32; CLASSES + 2]; CLASSES + 1];

/// The best pose near `start` that differs from it in the first `parameters` of a motion. It stops when a move
/// is below `precision`, in steps.
pub fn polish(
    patches: &[Patch],
    start: &Matrix3<f64>,
    parameters: usize,
    step: f64,
    precision: f64,
) -> Matrix3<f64> {
    let (centre, radius) = spread(&patches.iter().map(Patch::centre).collect::<Vec<_>>());
    // A unit of any parameter moves a typical patch by one step.
    let units = Vector6::from_fn(|index, _| if index < 2 { step } else { step / radius.max(8.0 * step) });
    let pose = |at: Vector6<f64>| {
        let moved = motion(&at.component_mul(&units).as_slice()[..parameters]);
        start * Matrix3::new_translation(&centre) * moved * Matrix3::new_translation(&-centre)
    };
    let evaluate = |at: Vector6<f64>| {
        let here = pose(at);
        let parts: Vec<_> = patches.par_iter().map(|patch| evidence(patch, &here)).collect();
        let (value, by_entry) =
            parts.into_iter().fold((0.0, Matrix3::zeros()), |sum, part| (sum.0 + part.0, sum.1 + part.1));
        let derivative = |index: usize| by_entry.dot(&(pose(at + Vector6::ith(index, 1e-4)) - here)) / 1e-4;
        (value, Vector6::from_fn(|index, _| if index < parameters { derivative(index) } else { 0.0 }))
    };
    pose(climb(evaluate, precision))
}

/// A local maximum near 0 of a function that gives its value and gradient.
fn climb(evaluate: impl Fn(Vector6<f64>) -> (f64, Vector6<f64>), precision: f64) -> Vector6<f64> {
    let mut at = Vector6::zeros();
    let (mut value, mut gradient) = evaluate(at);
    let mut inverse_curvature = Matrix6::identity() * (FIRST_MOVE / gradient.norm());
    let mut stride = inverse_curvature * gradient;
    for _ in 1..MAX_EVALUATIONS {
        if !stride.norm().is_finite() || stride.norm() < precision {
            break;
        }
        let (next_value, next_gradient) = evaluate(at + stride);
        if next_value < value + SUFFICIENT * gradient.dot(&stride) {
            stride *= 0.35;
            continue;
        }
        let change = gradient - next_gradient;
        if change.dot(&stride) > 0.0 {
            let weighted = stride / change.dot(&stride);
            let keep = Matrix6::identity() - weighted * change.transpose();
            inverse_curvature = keep * inverse_curvature * keep.transpose() + weighted * stride.transpose();
        }
        (at, value, gradient) = (at + stride, next_value, next_gradient);
        stride = (inverse_curvature * gradient).cap_magnitude(MAX_MOVE);
    }
    at
}

/// A sample on B's data.
struct Landed {
    point: Vector2<f32>,
    row: usize,
    /// The weight of the next row.
    share: f32,
    /// The first of its three columns, and its distance from the middle one.
    column: usize,
    offset: f32,
    /// Of its class in B, along the window's axes.
    image_gradient: Vector2<f32>,
}

fn land(patch: &Patch, pose: &Matrix3<f64>) -> Vec<Landed> {
    let matrix = (patch.window.raster_from_ground * pose * patch.ground_from_grid).cast::<f32>();
    let mut landed = Vec::with_capacity(patch.samples.len());
    for &[x, y, own] in &patch.samples {
        let point = Vector2::new(x, y);
        let place = matrix * point.push(1.0);
        let [level, across, down] = patch.window.raster.with_gradient(place.x, place.y);
        let class = patch.range.class(level);
        if !class.is_nan() {
            let gain = if class > 0.0 && class < (CLASSES - 1) as f32 { patch.range.gain } else { 0.0 };
            let (row, column) = (own as u8, (class + 0.5) as u8);
            let (share, offset) = (own - f32::from(row), class - f32::from(column));
            landed.push(Landed {
                point,
                row: row.into(),
                share,
                column: column.into(),
                offset,
                image_gradient: Vector2::new(across, down) * gain,
            });
        }
    }
    landed
}

/// n·I of one patch, and its derivative by each entry of the pose.
fn evidence(patch: &Patch, pose: &Matrix3<f64>) -> (f64, Matrix3<f64>) {
    let landed = land(patch, pose);
    let mut joint: Joint = [[PRIOR; _]; _];
    for &Landed { row, share, column, offset, .. } in &landed {
        let weights = [0.5 * (0.5 - offset).powi(2), 0.75 - offset * offset, 0.5 * (0.5 + offset).powi(2)];
        for (row, share) in [(row, 1.0 - share), (row + 1, share)] {
            joint[row][column..][..3]
                .iter_mut()
                .zip(weights)
                .for_each(|(count, weight)| *count += share * weight);
        }
    }
    let (information, logs) = pointwise(&joint);
    let mut sums = Matrix3::<f32>::zeros();
    for &Landed { point, row, share, column, offset, image_gradient } in &landed {
        let along =
            |logs: &[f32]| (offset - 0.5) * logs[0] - 2.0 * offset * logs[1] + (offset + 0.5) * logs[2];
        let by_class = (1.0 - share) * along(&logs[row][column..]) + share * along(&logs[row + 1][column..]);
        sums += (image_gradient * by_class).push(0.0) * point.push(1.0).transpose();
    }
    // Counted as if all samples had landed, so that sliding off the image's edge neither gains nor loses.
    let weight = patch.samples.len() as f64 / f64::from(joint.as_flattened().iter().sum::<f32>());
    let by_entry =
        patch.window.raster_from_ground.transpose() * sums.cast::<f64>() * patch.ground_from_grid.transpose();
    (weight * information, by_entry * weight)
}

/// n·I, and ln(n·nᵢⱼ / (nᵢ·nⱼ)) for each cell.
fn pointwise(joint: &Joint) -> (f64, Joint) {
    let columns: [f32; CLASSES + 2] = std::array::from_fn(|column| joint.iter().map(|row| row[column]).sum());
    let total: f32 = columns.iter().sum();
    let logs: Joint = joint.map(|row| {
        let share = row.iter().sum::<f32>() / total;
        std::array::from_fn(|column| (row[column] / (share * columns[column])).ln())
    });
    (
        joint.as_flattened().iter().zip(logs.as_flattened()).map(|(count, log)| f64::from(count * log)).sum(),
        logs,
    )
}
