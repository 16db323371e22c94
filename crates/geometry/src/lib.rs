//! Transforms, cameras, and the solvers of multiple-view geometry, all in `f64`.
//!
//! | Module | Holds |
//! |---|---|
//! | [`rigid`], [`Similarity`] | Transforms of space, and their fits to corresponding points |
//! | [`shape`] | The middle and the spread of points, whether they lie on a line, and their mirror image |
//! | [`camera`] | COLMAP's camera models with their Jacobians, and the cameras that are built on them |
//! | [`two_view`] | Homographies and epipolar geometry from correspondences, the relative pose, and the focal lengths that many pairs suggest |
//! | [`absolute_pose`], [`triangulation`] | A camera from known points, and a point from known cameras |
//!
//! The promised API is what the `tiepoint` crate re-exports.

pub mod absolute_pose;
pub mod camera;
pub mod rigid;
pub mod shape;
mod similarity;
pub mod triangulation;
pub mod two_view;

pub use self::camera::{Camera, CameraModel, CameraPrior, Distortion, Intrinsics, OrbitCamera, Projection};
pub use self::similarity::Similarity;
