//! Multi-view stereo: from posed photos to depth maps and a dense cloud. It knows nothing of files.
//!
//! A [`Plan`] turns each photo into one pinhole [`View`], or into several if its lens is very wide, and gives each view a
//! [`Task`] that names its neighbours. The caller takes the views through four rounds. Within a round they are independent.
//!
//! | Round | For each view | Needs of the task's views |
//! |---|---|---|
//! | 1 | [`coarse_depth_map`], for [`Plan::task`] | Their [`Pyramid`]s |
//! | 2 | [`fuse`] of the coarse maps for [`Plan::fusion_task`], and its [`Fused::coverage`]. [`Plan::revise`] then chooses the neighbours anew, or refuses. | Their coarse maps |
//! | 3 | [`depth_map`], for the revised [`Plan::task`] | Their pyramids and coarse maps |
//! | 4 | [`fuse`], for [`Plan::fusion_task`], and its [`Fused::cloud`] | Their depth maps, and the reference's [`Picture`] |
//!
//! The promised API is what the `tiepoint` crate re-exports.

mod fusion;
mod patchmatch;
mod picture;
mod plan;
mod pyramid;
mod resample;
#[cfg(test)]
mod testing;
mod transfer;
mod view;

pub use self::fusion::{DeviceMap, Fused, fuse};
pub use self::patchmatch::{coarse_depth_map, depth_map};
pub use self::picture::Picture;
pub use self::plan::{Coverage, Plan, Task};
pub use self::pyramid::Pyramid;
pub use self::resample::Photo;
pub use self::view::{View, longest_side};

/// Changes whenever the same task gives another depth map, so that stored ones are not mixed with new ones.
pub const METHOD_VERSION: u32 = 1;

#[cfg(test)]
mod tests {
    #[test]
    #[ignore = "needs NVRTC"]
    fn kernels_compile() {
        tiepoint_core::testing::assert_kernels_compile(&[
            &crate::patchmatch::KERNELS,
            &crate::fusion::KERNELS,
        ]);
    }
}
