//! Point clouds, and what is computed from the neighbours of their points.
//!
//! A [`Cloud`] is what a file holds, in `f64`. On the device its points are `f32`, counted from its
//! [`Extent`]'s centre, and in the order of a [curve](curve::Curve) through space. An [`Index`](index::Index)
//! over that order finds neighbours.
//!
//! The promised API is what the `tiepoint` crate re-exports.

mod attribute;
mod cloud;
pub mod curve;
mod extent;
pub mod fpfh;
mod frame;
pub mod index;
pub mod keypoints;
mod lengths;
mod metadata;
mod neighbours;
pub mod normals;
pub mod outliers;
mod pose;
pub mod synthetic;
pub mod thin;
mod values;

pub use attribute::Attribute;
pub use cloud::{Cloud, WithheldPoint};
pub use extent::{Extent, MAX_POINTS, Point};
pub use frame::{CommonFrame, Conversion};
pub use metadata::{Blob, E57Element, E57Metadata, LasLayout, LasMetadata, LasRecord, Metadata, ScanGrid};
pub use neighbours::{Neighbour, NeighbourIndex, Neighbours};
pub use pose::Pose;
pub use tiepoint_crs::CoordinateSystem;
pub use values::{Number, ValueType, Values};

/// The kernels of every operation here.
pub static KERNELS: [&tiepoint_core::cuda::Module; 8] = [
    &tiepoint_core::sort::KERNELS,
    &curve::KERNELS,
    &thin::KERNELS,
    &index::KERNELS,
    &normals::KERNELS,
    &outliers::KERNELS,
    &keypoints::KERNELS,
    &fpfh::KERNELS,
];

#[cfg(test)]
mod tests {
    #[test]
    #[ignore = "needs NVRTC"]
    fn kernels_compile() {
        tiepoint_core::testing::assert_kernels_compile(&crate::KERNELS);
    }
}
