//! Guided matching on a GPU: a thread for each feature of A. The descriptors never leave the GPU.

use bytemuck::{Pod, Zeroable};
use nalgebra::Matrix3;
use tiepoint_core::Result;
use tiepoint_core::cuda::{DevicePointer, Gpu, Kernel, Module};

use super::{CHANCE_TRIALS, Guide, Partner};
use crate::pair::HEADER;
use crate::pair::grid::{GridView, Point};
use crate::sift;

pub static KERNELS: Module =
    Module { name: "pair-guided", source: include_str!("kernel.cu"), headers: &[HEADER, sift::HEADERS[0]] };

/// Mirrors `kernel.cu`.
const THREADS: usize = 64;

/// Mirrors `Guide` in `kernel.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Arguments {
    keypoints: [DevicePointer; 2],
    descriptors: [DevicePointer; 2],
    patches: DevicePointer,
    patches_in_a: GridView,
    features_in_b: GridView,
    counts: [u32; 2],
    trials: u32,
    reach: f32,
    tolerance: f32,
    planar: u32,
    matrix: Matrix3<f32>,
    lens: [f32; 2],
    centres: [Point; 2],
    pixel: f32,
}

pub(super) fn partners(gpu: &Gpu, guide: &Guide) -> Result<Vec<Partner>> {
    let Guide { sides, frame, estimate, .. } = guide;
    let (patches, in_a, in_b) =
        (gpu.upload(guide.patches)?, guide.patches_in_a.upload(gpu)?, guide.features_in_b.upload(gpu)?);
    let arguments = Arguments {
        keypoints: sides.each_ref().map(|side| side.features.keypoints.pointer()),
        descriptors: sides.each_ref().map(|side| side.features.descriptors.pointer()),
        patches: patches.pointer(),
        patches_in_a: in_a.view,
        features_in_b: in_b.view,
        counts: sides.each_ref().map(|side| side.keypoints.len() as u32),
        trials: CHANCE_TRIALS as u32,
        reach: guide.reach,
        tolerance: guide.tolerance,
        planar: estimate.fit.kind.is_planar().into(),
        matrix: estimate.fit.matrix.cast(),
        lens: estimate.fit.lens.map(|k| k as f32),
        centres: [0, 1].map(|image| frame.centre(image).cast()),
        pixel: frame.pixel as f32,
    };
    let count = sides[0].keypoints.len() + CHANCE_TRIALS;
    let partners = gpu.allocate(count)?;
    // SAFETY: the arguments are those of the kernel; the grids index the patches and B's features, and neither
    // side is empty.
    unsafe {
        gpu.launch(
            Kernel(&KERNELS, "seek"),
            [count.div_ceil(THREADS), 1],
            THREADS,
            &[&arguments, &partners.pointer()],
        )
    }?;
    partners.download()
}
