//! The pyramid on a card: one launch for each level.

use tiepoint_core::Result;
use tiepoint_core::cuda::{DevicePointer, Gpu, Kernel, Module};
use tiepoint_image::GreyPlane;

use super::Taps;
use crate::sift::plan::{Piece, View};
use crate::sift::{HEADERS, LEVELS};

pub static KERNELS: Module =
    Module { name: "sift-pyramid", source: include_str!("kernel.cu"), headers: HEADERS };

// These mirror `kernel.cu`.
const THREADS: usize = 256;
const TILE: [usize; 2] = [224, 32];
const LEVEL_KERNELS: [&str; LEVELS - 1] = ["level_1", "level_2", "level_3", "level_4", "level_5"];

fn tiles(view: View) -> [usize; 2] {
    [0, 1].map(|axis| view.shape()[axis].div_ceil(TILE[axis]))
}

pub fn from_image(gpu: &Gpu, workspace: DevicePointer, image: &GreyPlane, piece: &Piece) -> Result<()> {
    let (name, pixels) = match image {
        GreyPlane::Bytes(plane) => ("level_0_from_bytes", plane.values().pointer()),
        GreyPlane::Floats(plane) => ("level_0_from_floats", plane.values().pointer()),
    };
    let [width, height] = image.size().map(|side| side as i32);
    // SAFETY: the arguments are those of the kernel, which clamps to the image and writes the piece's first level.
    unsafe {
        gpu.launch(
            Kernel(&KERNELS, name),
            tiles(piece.first),
            THREADS,
            &[&workspace, piece, &Taps::of(0), &pixels, &width, &height],
        )
    }
}

pub fn copy(gpu: &Gpu, workspace: DevicePointer, from: View, to: View) -> Result<()> {
    // SAFETY: the arguments are those of the kernel; the views are of one size and lie in the workspace.
    unsafe { gpu.launch(Kernel(&KERNELS, "copy"), tiles(to), THREADS, &[&workspace, &from, &to]) }
}

pub fn next_level(gpu: &Gpu, workspace: DevicePointer, piece: &Piece, level: usize) -> Result<()> {
    let kernel = Kernel(&KERNELS, LEVEL_KERNELS[level - 1]);
    // SAFETY: the arguments are those of the kernel, which keeps within the piece's views.
    unsafe { gpu.launch(kernel, tiles(piece.first), THREADS, &[&workspace, piece, &Taps::of(level)]) }
}
