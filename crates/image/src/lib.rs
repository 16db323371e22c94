//! Images and what is done to one image at a time.
//!
//! An [`Image`] is what a file holds. A [`Grey`] is its one band for matching, and a [`Plane`] is one band
//! on the device. Pixel centres lie at integers, with x to the right and y down.
//!
//! The promised API is what the `tiepoint` crate re-exports.

mod band;
mod gaps;
mod geo;
mod grey;
mod plane;
mod raster;
mod source;
pub mod synthetic;
pub mod tiling;
pub mod wallis;
pub mod warp;

pub use band::Band;
pub use gaps::Gaps;
pub use grey::{Grey, typical_range};
pub use plane::{GreyPlane, Plane};
pub use raster::{Georeference, Image, MAX_PIXELS, Sample, SampleType, Samples};
pub use source::{Header, Source, scan};

#[cfg(test)]
mod tests {
    #[test]
    #[ignore = "needs NVRTC"]
    fn kernels_compile() {
        tiepoint_core::testing::assert_kernels_compile(&[&crate::wallis::KERNELS]);
    }
}
