//! Images and what is done to one image at a time.
//!
//! An [`Image`] is what a file holds. A [`Grey`] is its one band for matching, and a [`Plane`] is one band
//! on the device. Pixel centres lie at integers, with x to the right and y down.
//!
//! The promised API is what the `tiepoint` crate re-exports.

mod band;
pub mod bilinear;
pub mod convolve;
mod gaps;
mod geo;
pub mod gpu;
mod grey;
pub mod histogram;
mod label;
pub mod lapped;
mod layer;
mod planar;
mod plane;
pub mod pyramid;
mod raster;
mod source;
pub mod synthetic;
#[cfg(test)]
mod testing;
mod tiled;
pub mod tiling;
pub mod upscale;
mod validity;
pub mod wallis;
pub mod warp;
pub mod ycbcr;

pub use band::Band;
pub use gaps::Gaps;
pub use geo::with_system;
pub use grey::{Grey, LUMA, Whole};
pub use histogram::typical_range;
pub use label::BandLabel;
pub use layer::{Layer, Pixel};
pub use plane::{GreyPlane, Plane};
pub use raster::{Georeference, Image, MAX_PIXELS, Sample, SampleType, Samples};
pub use source::{Header, Source, scan, window_of};
pub use validity::{MaskKind, MaskReview, is_nodata, join_planes, nodata_as};

#[cfg(test)]
mod tests {
    #[test]
    #[ignore = "needs NVRTC"]
    fn kernels_compile() {
        use crate::{convolve, histogram, lapped, upscale, wallis};
        let others = [
            &wallis::KERNELS,
            &histogram::KERNELS,
            &lapped::KERNELS,
            &upscale::KERNELS,
            &crate::gpu::KERNELS,
        ];
        tiepoint_core::testing::assert_kernels_compile(&[&others[..], &convolve::KERNELS].concat());
    }
}
