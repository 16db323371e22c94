use super::*;
use tiepoint_core::cuda::{Gpu, Module};
pub(crate) static KERNELS: Module =
    Module { name: "stereo_patchmatch", source: include_str!("kernel.cu"), headers: &[] };
pub(super) fn start(_: &Gpu, _: &Inputs, _: &mut Field) -> Result<()> {
    todo!()
}
pub(super) fn sweep(_: &Gpu, _: &Inputs, _: &Moves, _: i32, _: u32, _: &mut Field) -> Result<()> {
    todo!()
}
pub(super) fn finish(_: &Gpu, _: &Pinhole, _: &Field, _: u32) -> Result<Vec<tiepoint_scene::DepthPixel>> {
    todo!()
}
