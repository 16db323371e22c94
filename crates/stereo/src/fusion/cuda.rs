//! Fusion on a GPU.

use bytemuck::{Pod, Zeroable};
use tiepoint_core::Result;
use tiepoint_core::cuda::{DevicePointer, Gpu, Kernel, Module};
use tiepoint_scene::DepthPixel;

use super::{DeviceMap, Rules, Witness};
use crate::plan::MAX_FUSION_SOURCES;
use crate::transfer::{HEADER, Pinhole, tiles};

pub(crate) static KERNELS: Module =
    Module { name: "stereo_fusion", source: include_str!("kernel.cu"), headers: &[HEADER] };

/// Mirrors `Sources` in `kernel.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Sources {
    maps: [DevicePointer; MAX_FUSION_SOURCES],
    witnesses: [Witness; MAX_FUSION_SOURCES],
}

/// The confirmed pixels, and whether each is the reference's own.
pub(super) fn fuse(
    gpu: &Gpu,
    rules: &Rules,
    camera: &Pinhole,
    map: &DeviceMap,
    sources: &[(Witness, &DeviceMap)],
) -> Result<(Vec<DepthPixel>, Vec<u8>)> {
    let (mut all, count) = (Sources::zeroed(), camera.pixel_count());
    for (slot, (witness, map)) in sources.iter().enumerate() {
        (all.witnesses[slot], all.maps[slot]) = (*witness, map.pixels.pointer());
    }
    let (confirmed, kept) = (gpu.allocate::<DepthPixel>(count)?, gpu.allocate::<DepthPixel>(count)?);
    let is_own = gpu.allocate::<u8>(count)?;
    let (blocks, threads) = tiles(camera);
    let (used, pixels) = (sources.len() as i32, map.pixels.pointer());
    let [confirmed_at, kept_at, own_at] = [confirmed.pointer(), kept.pointer(), is_own.pointer()];
    // SAFETY: the structs mirror the kernels', each map has its camera's size, and the kernels keep within those sizes.
    unsafe {
        let kernel = Kernel(&KERNELS, "confirm");
        gpu.launch(kernel, blocks, threads, &[rules, camera, &all, &used, &pixels, &confirmed_at, &own_at])?;
        let kernel = Kernel(&KERNELS, "remove_specks");
        gpu.launch(kernel, blocks, threads, &[rules, camera, &confirmed_at, &kept_at, &own_at])?;
    }
    Ok((kept.download()?, is_own.download()?))
}
