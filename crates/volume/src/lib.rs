//! Volumes from images: the visual hull of silhouettes, and the tomogram of a tilt series.
//!
//! The promised API is what the `tiepoint` crate re-exports.

pub mod hull;
pub mod sirt;
pub mod synthetic;

#[cfg(test)]
mod tests {
    #[test]
    #[ignore = "needs NVRTC"]
    fn kernels_compile() {
        use crate::{hull, sirt};
        tiepoint_core::testing::assert_kernels_compile(&[&sirt::KERNELS, hull::KERNELS[0], hull::KERNELS[1]]);
    }
}
