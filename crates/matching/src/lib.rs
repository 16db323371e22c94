//! From two images to verified tie points: [`sift`] features and exact matching of their [`descriptors`];
//! [`harris`] corners, [`correlation`] and [`least_squares`] matching; two-view [`geometry`]; and the [`pair`]
//! pipelines that join them; and the pairs of a whole [`block`]. Images of different sensors, which share no features,
//! go through [`align`].
//!
//! The promised API is what the `tiepoint` crate re-exports.

pub mod align;
pub mod block;
pub mod correlation;
pub mod descriptors;
pub mod geometry;
pub mod harris;
pub mod least_squares;
pub mod levels;
pub mod pair;
pub mod sift;
mod tiles;

#[cfg(test)]
mod tests {
    #[test]
    #[ignore = "needs NVRTC"]
    fn kernels_compile() {
        tiepoint_core::testing::assert_kernels_compile(&crate::sift::KERNELS);
        tiepoint_core::testing::assert_kernels_compile(&[
            &crate::align::information::KERNELS,
            &crate::descriptors::KERNELS,
            &crate::harris::KERNELS,
            &crate::correlation::KERNELS,
            &crate::least_squares::KERNELS,
        ]);
        tiepoint_core::testing::assert_kernels_compile(&crate::pair::KERNELS);
    }
}
