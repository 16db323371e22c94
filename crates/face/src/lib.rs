//! Facial landmarks, and a textured 3D face from two photos.
//!
//! The promised API is what the `tiepoint` crate re-exports.

mod asm;
mod detect;
mod fit;
mod frame;
mod layout;
mod locate;
mod reconstruct;
pub mod synthetic;
#[cfg(test)]
mod tests;
mod texture;
mod train;

pub use asm::LandmarkModel;
pub use locate::{Facing, Landmarks, landmarks, landmarks_with_kind};
pub use reconstruct::{Face, FaceOptions, FacePhoto, FaceView, face, face_with_kind};
pub use train::{Example, TrainOptions, doubtful_examples, train};
