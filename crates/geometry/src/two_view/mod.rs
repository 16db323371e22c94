//! The geometry of two views, A and B, in closed form (Hartley and Zisserman, chapters 4, 9 and 11).
//!
//! A homography H takes a point a of A to H a in B. A fundamental or an essential matrix M has bᵀ M a = 0.

pub mod decompose;
pub mod linear;
pub mod minimal;
#[cfg(test)]
mod tests;

use nalgebra::{Vector2, Vector3};

/// One point's position in each image.
pub type Correspondence = [Vector2<f64>; 2];
/// One point's unit ray in each camera.
pub type Rays = [Vector3<f64>; 2];
