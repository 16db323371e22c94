//! Transforms, cameras, and the closed-form solvers of two-view geometry, all in `f64`.
//!
//! | Module | Holds |
//! |---|---|
//! | [`rigid`], [`Similarity`] | Transforms of space, and their fits to corresponding points |
//! | [`camera`] | COLMAP's camera models with their Jacobians, and the cameras that are built on them |
//! | [`two_view`] | Homographies and epipolar geometry from correspondences, and the rotations in them |
//!
//! The promised API is what the `tiepoint` crate re-exports.

pub mod camera;
pub mod rigid;
mod similarity;
pub mod two_view;

pub use self::camera::{Camera, CameraModel, CameraPrior, Distortion, Intrinsics, OrbitCamera, Projection};
pub use self::similarity::Similarity;
