//! PatchMatch on a GPU.

use bytemuck::{Pod, Zeroable};
use tiepoint_core::Result;
use tiepoint_core::cuda::{DevicePointer, Gpu, Kernel, Module};
use tiepoint_scene::DepthPixel;

use super::plane::{Field, Layout};
use super::settings::Moves;
use super::stage::{self, Inputs, Voids};
use crate::picture::Level;
use crate::plan::MAX_SOURCES;
use crate::transfer::{HEADER, Transfer, tiles};

pub(crate) static KERNELS: Module = Module {
    name: "stereo_patchmatch",
    source: include_str!("kernel.cu"),
    headers: &[
        HEADER,
        ("types.cuh", include_str!("types.cuh")),
        ("window.cuh", include_str!("window.cuh")),
        ("search.cuh", include_str!("search.cuh")),
    ],
};

/// The columns of one colour and the rows that a block sweeps, as in `kernel.cu`.
const SWEEP_TILE: [usize; 2] = [8, 16];

/// Mirrors its namesake in `types.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Prior {
    /// Null if there is none.
    hypotheses: DevicePointer,
    layout: Layout,
    halvings: i32,
    padding: i32,
}

impl Prior {
    fn of(inputs: &Inputs) -> Self {
        inputs.prior.map_or_else(Self::zeroed, |stage::Prior { field, halvings }| Self {
            hypotheses: field.hypotheses.pointer(),
            layout: field.layout,
            halvings,
            padding: 0,
        })
    }
}

/// Mirrors its namesake in `types.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Images {
    reference: DevicePointer,
    stride: u64,
    sources: [u64; MAX_SOURCES],
    /// Null at the levels that do not use them.
    coarse_maps: [DevicePointer; MAX_SOURCES],
    to_coarse: [Transfer; MAX_SOURCES],
}

impl Images {
    fn of(inputs: &Inputs) -> Self {
        let (reference, stride) = reference_of(inputs);
        let mut images = Self { reference, stride: stride.into(), ..Self::zeroed() };
        for (handle, (pyramid, level)) in images.sources.iter_mut().zip(&inputs.sources) {
            *handle = pyramid.texture(*level).handle();
        }
        for (source, (transfer, map)) in inputs.coarse.iter().enumerate() {
            (images.to_coarse[source], images.coarse_maps[source]) = (*transfer, map.pixels.pointer());
        }
        images
    }
}

/// The reference's pixels, and the distance between their rows.
fn reference_of(inputs: &Inputs) -> (DevicePointer, u32) {
    (
        inputs.reference.texture(inputs.level).pointer(),
        Level::stride_for(inputs.stage.camera.size[0] as usize) as u32,
    )
}

/// Fills the `field` from the prior, or else with planes at infinity.
pub(super) fn start(gpu: &Gpu, inputs: &Inputs, field: &mut Field) -> Result<()> {
    let (camera, (blocks, threads)) = (&inputs.stage.camera, tiles(&inputs.stage.camera));
    let (prior, hypotheses) = (Prior::of(inputs), field.hypotheses.pointer());
    // SAFETY: the structs mirror the kernel's. The field has the camera's layout, and the prior that or half of it.
    unsafe {
        gpu.launch(Kernel(&KERNELS, "start"), blocks, threads, &[camera, &field.layout, &prior, &hypotheses])
    }
}

/// Improves the pixels of one `colour`.
pub(super) fn sweep(
    gpu: &Gpu,
    inputs: &Inputs,
    moves: &Moves,
    colour: i32,
    seed: u32,
    field: &mut Field,
) -> Result<()> {
    let Layout { columns, rows } = field.layout;
    let blocks = [(columns as usize).div_ceil(SWEEP_TILE[0]), (rows as usize).div_ceil(SWEEP_TILE[1])];
    let (images, prior, hypotheses) = (Images::of(inputs), Prior::of(inputs), field.hypotheses.pointer());
    // SAFETY: as in `start`. The images and maps have the sizes that their cameras state, and each read is tested against those.
    unsafe {
        let (kernel, threads) = (Kernel(&KERNELS, "sweep"), SWEEP_TILE[0] * SWEEP_TILE[1]);
        gpu.launch(
            kernel,
            blocks,
            threads,
            &[&inputs.stage, moves, &images, &prior, &colour, &seed, &hypotheses],
        )
    }
}

/// The hypotheses that have some confidence and are no fringe, as a depth map's pixels.
pub(super) fn finish(
    gpu: &Gpu,
    inputs: &Inputs,
    field: &Field,
    voids: Option<&Voids>,
) -> Result<Vec<DepthPixel>> {
    let (stage, (picture, stride)) = (&inputs.stage, reference_of(inputs));
    let (pixels, (blocks, threads)) = (gpu.allocate(stage.camera.pixel_count())?, tiles(&stage.camera));
    let (colours, halvings, width) =
        voids.map_or_else(Default::default, |own| (own.colours.pointer(), own.halvings, own.width));
    let (hypotheses, output) = (field.hypotheses.pointer(), pixels.pointer());
    // SAFETY: the struct mirrors the kernel's. The picture, the field and the output have the size of its camera, and the
    // voids are null or have that size after their halvings.
    unsafe {
        gpu.launch(
            Kernel(&KERNELS, "finish"),
            blocks,
            threads,
            &[stage, &picture, &stride, &colours, &halvings, &width, &hypotheses, &output],
        )?;
    }
    pixels.download()
}
