//! The pyramid on a GPU. An octave waits only for level 3 of the one above, so it shares two launches with that.

use bytemuck::Zeroable;
use tiepoint_core::Result;
use tiepoint_core::cuda::{DevicePointer, Gpu, Kernel, Module};
use tiepoint_image::GreyPlane;

use super::Taps;
use crate::sift::plan::{Piece, View};
use crate::sift::{HEADERS, LEVELS_PER_OCTAVE};

pub static KERNELS: Module =
    Module { name: "sift-pyramid", source: include_str!("kernel.cu"), headers: HEADERS };

// These mirror `kernel.cu`.
const THREADS: usize = 256;
const TILE: [usize; 2] = [224, 32];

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

/// All levels but the first piece's first.
pub fn levels(gpu: &Gpu, workspace: DevicePointer, pieces: &[Piece]) -> Result<()> {
    let empty = [Piece::zeroed()];
    for (piece, above) in pieces.iter().chain(&empty).zip(empty.iter().chain(pieces)) {
        let (own, others) = (tiles(piece.first), tiles(above.first));
        let both = [own[0].max(others[0]), own[1] + others[1]];
        // SAFETY: the arguments are those of the kernels, which keep within the pieces' views.
        unsafe {
            for (level, name) in [(1, "levels_1_and_4"), (2, "levels_2_and_5")] {
                let taps = [level, level + LEVELS_PER_OCTAVE].map(Taps::of);
                gpu.launch(
                    Kernel(&KERNELS, name),
                    both,
                    THREADS,
                    &[&workspace, piece, &taps[0], above, &taps[1]],
                )?;
            }
            gpu.launch(Kernel(&KERNELS, "level_3"), own, THREADS, &[&workspace, piece, &Taps::of(3)])?;
        }
    }
    Ok(())
}
