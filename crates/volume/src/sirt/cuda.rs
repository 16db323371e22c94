//! The steps on a GPU.

use tiepoint_core::cuda::{Gpu, Kernel, Module};
use tiepoint_core::{Buffer, Result};

use super::geometry::Geometry;
use super::slab::{Projector, Slab, Spreading};

/// The reconstruction's kernels.
pub static KERNELS: Module = Module { name: "sirt", source: include_str!("kernel.cu"), headers: &[] };

// These mirror `kernel.cu`.
const TEAM: usize = 8;
const RAY_TEAMS: usize = 16;
const RAYS_EACH: usize = 2;
const FAN: usize = 4;
const TILE_WIDTH: usize = 16;
const TILE_TEAMS: usize = 2;
const ROWS_EACH: usize = 8;
const FILTER_TEAMS: usize = 32;

/// Mirrors `Shape` in `kernel.cu`.
fn shape(geometry: &Geometry, slab: &Slab) -> [i32; 4] {
    [geometry.width, geometry.thickness, geometry.tilts.len(), slab.groups].map(|count| count as i32)
}

pub(super) fn compare(gpu: &Gpu, projector: &Projector, slab: &mut Slab) -> Result<Vec<f64>> {
    let geometry = projector.geometry;
    let blocks = geometry.width.div_ceil(RAY_TEAMS * RAYS_EACH) * geometry.tilts.len().div_ceil(FAN);
    let misfits = gpu.allocate::<f32>(blocks * slab.groups)?;
    // SAFETY: the arguments are those of the kernel. The slab's buffers have the sizes that its shape says, places
    // are clamped to their borders, and each block writes one misfit.
    unsafe {
        gpu.launch(
            Kernel(&KERNELS, "compare"),
            [blocks, slab.groups],
            RAY_TEAMS * FAN * TEAM,
            &[
                &slab.voxels.pointer(),
                &slab.measured.pointer(),
                &slab.corrections.pointer(),
                &misfits.pointer(),
                &projector.spreading.tilts.pointer(),
                &projector.ray_weights.pointer(),
                &shape(geometry, slab),
            ],
        )?;
    }
    Ok(misfits.download()?.chunks(blocks).map(|group| group.iter().copied().map(f64::from).sum()).collect())
}

pub(super) fn spread(
    gpu: &Gpu,
    geometry: &Geometry,
    spreading: &Spreading,
    slab: &mut Slab,
    floor: f32,
) -> Result<()> {
    let tiles = geometry.width.div_ceil(TILE_WIDTH) * geometry.thickness.div_ceil(TILE_TEAMS * ROWS_EACH);
    // SAFETY: the arguments are those of the kernel. The buffers have the sizes that the shape says, and places are
    // clamped to their borders.
    unsafe {
        gpu.launch(
            Kernel(&KERNELS, "spread"),
            [tiles, slab.groups],
            TILE_WIDTH * TILE_TEAMS * TEAM,
            &[
                &slab.voxels.pointer(),
                &slab.corrections.pointer(),
                &spreading.tilts.pointer(),
                &spreading.voxel_weights.pointer(),
                &shape(geometry, slab),
                &floor,
            ],
        )
    }
}

pub(super) fn filter(
    gpu: &Gpu,
    projector: &Projector,
    ramp: &Buffer<[f32; 2]>,
    slab: &mut Slab,
) -> Result<()> {
    let geometry = projector.geometry;
    // SAFETY: the arguments are those of the kernel. The buffers have the sizes that the shape says, and the ramp has
    // a pair for each distance within a row.
    unsafe {
        gpu.launch(
            Kernel(&KERNELS, "filter"),
            [geometry.width.div_ceil(FILTER_TEAMS) * geometry.tilts.len(), slab.groups],
            FILTER_TEAMS * TEAM,
            &[
                &slab.measured.pointer(),
                &slab.corrections.pointer(),
                &projector.spreading.tilts.pointer(),
                &ramp.pointer(),
                &shape(geometry, slab),
            ],
        )
    }
}
