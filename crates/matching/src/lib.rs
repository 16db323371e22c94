//! From two images to verified tie points: [`sift`] features, exact matching of their [`descriptors`],
//! two-view [`geometry`], and the [`pair`] pipeline that joins them.
//!
//! The promised API is what the `tiepoint` crate re-exports.

pub mod descriptors;
pub mod geometry;
pub mod pair;
pub mod sift;

#[cfg(test)]
mod tests {
    #[test]
    #[ignore = "needs NVRTC"]
    fn kernels_compile() {
        tiepoint_core::testing::assert_kernels_compile(&crate::sift::KERNELS);
        tiepoint_core::testing::assert_kernels_compile(&[&crate::descriptors::KERNELS]);
        tiepoint_core::testing::assert_kernels_compile(&crate::pair::KERNELS);
    }
}
