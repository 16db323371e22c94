//! Cameras. Each looks along its z, with x to the right and y down, unless it says otherwise.
//!
//! A [`Lens`] takes a point in the camera's frame to *normalised* coordinates, which for a pinhole are x / z and y / z.
//! The focal lengths and the principal point then take those to a pixel. Every formula of a lens is in `lens.rs`, and
//! once more for the GPU in `lens.cuh`.
//!
//! | Type | Is | The first pixel's centre |
//! |---|---|---|
//! | [`Intrinsics`] | A [`CameraModel`] of COLMAP with its parameters, and the Jacobians to adjust them | (0.5, 0.5) |
//! | [`CameraPrior`] | What is known of those before any calibration | (0, 0) |
//! | [`Camera`], [`Projection`] | K, a pose and a [`Distortion`], as users give them; the same, checked and ready | (0, 0) |
//! | [`OrbitCamera`] | A pinhole around an object, at any distance up to infinity | As its principal point has it |

mod gpu;
mod intrinsics;
mod lens;
mod model;
mod orbit;
mod posed;
mod prior;
#[cfg(test)]
mod tests;

use nalgebra::{Matrix2x3, SMatrix, Vector2};

pub use self::gpu::{GpuIntrinsics, GpuLens, LENS_HEADER};
pub use self::intrinsics::Intrinsics;
pub use self::lens::{Distortion, Lens};
pub use self::model::CameraModel;
pub use self::orbit::OrbitCamera;
pub use self::posed::{Camera, FieldOfView, Projection};
pub use self::prior::CameraPrior;

/// Where a point is seen, and the Jacobians of that.
#[derive(Clone, Copy, Debug)]
pub struct Projected<const PARAMETERS: usize> {
    /// In pixels; from a [`Lens`] alone, in normalised coordinates.
    pub position: Vector2<f64>,
    /// By the point's x, y and z.
    pub by_point: Matrix2x3<f64>,
    /// By the camera's parameters, in their order. Spare columns are zero.
    pub by_parameters: SMatrix<f64, 2, PARAMETERS>,
}
