//! Point clouds, and what is computed from the neighbours of their points.

mod cloud;

pub use cloud::{Cloud, CoordinateSystem};
