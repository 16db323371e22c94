//! The steps on a GPU: a kernel for each kind, and a thread for each cell.

use bytemuck::{Pod, Zeroable};
use tiepoint_core::Result;
use tiepoint_core::cuda::{DeviceBuffer, DevicePointer, Gpu, Kernel, Module};

use super::steps::{HALO, Kind, Layout, Step};
use crate::tiling::Rect;

/// The kernels of upscaling.
pub static KERNELS: Module = Module { name: "upscale", source: include_str!("kernel.cu"), headers: &[] };

// These mirror `kernel.cu`.
const THREADS: usize = 256;
const CELLS_PER_THREAD: usize = 4;

/// Mirrors `Step` in `kernel.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct StepOnGpu {
    inputs: [DevicePointer; 18],
    outputs: [DevicePointer; 3],
    numbers: [f32; 7],
    count: i32,
}

/// Mirrors `Window` in `kernel.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Window {
    values: DevicePointer,
    size: [i32; 2],
    corner: [i32; 2],
}

impl Window {
    fn new(values: DevicePointer, size: [usize; 2], corner: [i32; 2]) -> Self {
        Self { values, size: size.map(|side| side as i32), corner }
    }
}

/// Doubles `core` of `values`, which are `bands` of `size` one after the other, and leaves each band on the GPU.
pub fn double(
    gpu: &Gpu,
    values: &DeviceBuffer<f32>,
    size: [usize; 2],
    bands: usize,
    core: Rect,
) -> Result<Vec<DeviceBuffer<f32>>> {
    let layout = Layout::around(core.size(), bands);
    let planes = gpu.zeros::<f32>(layout.planes() * layout.cells())?;
    let plane = |plane: usize| planes.pointer().offset::<f32>(plane * layout.cells());
    let copy = |name, from: Window, to: DevicePointer, [width, height]: [usize; 2]| {
        // SAFETY: these are the arguments of `pad` and of `weave`. Each writes once for each of these cells, for which
        // `to` has room, and reads within its window.
        unsafe {
            gpu.launch(
                Kernel(&KERNELS, name),
                [(width * height).div_ceil(THREADS), 1],
                THREADS,
                &[&from, &to, &(width as i32), &(height as i32)],
            )
        }
    };
    for band in 0..bands {
        let corner = core.start.map(|start| start as i32 - HALO as i32);
        let given = Window::new(values.pointer().offset::<f32>(band * size[0] * size[1]), size, corner);
        copy("pad", given, plane(layout.pixels(band)), layout.size)?;
    }
    layout.steps().iter().try_for_each(|step| run(gpu, step, &layout, plane))?;
    let weave = |band: usize| {
        let output = gpu.allocate(4 * core.pixels())?;
        let sites = Window::new(plane(layout.pixels(band)), layout.size, [HALO as i32; 2]);
        copy("weave", sites, output.pointer(), core.size()).map(|()| output)
    };
    (0..bands).map(weave).collect()
}

fn run(gpu: &Gpu, step: &Step, layout: &Layout, plane: impl Fn(usize) -> DevicePointer) -> Result<()> {
    let name = match step.kind {
        Kind::Cubic => "start_cubic",
        Kind::Moments => "add_moments",
        Kind::Sum => "sum_row",
        Kind::Share => "fit_share",
        Kind::Misfit => "find_misfit",
        Kind::Relax => "relax",
        Kind::Settle => "settle",
    };
    let count = layout.cells() - 2 * layout.margin();
    let mut own = StepOnGpu { count: count as i32, ..Zeroable::zeroed() };
    own.inputs
        .iter_mut()
        .zip(&step.inputs)
        .for_each(|(own, input)| *own = plane(input.plane).offset::<f32>(input.start));
    own.outputs
        .iter_mut()
        .zip(&step.outputs)
        .for_each(|(own, &output)| *own = plane(output).offset::<f32>(layout.margin()));
    own.numbers[..step.numbers.len()].copy_from_slice(&step.numbers);
    // SAFETY: each of these kernels takes a `Step`, and uses the inputs and outputs of its kind. All start within two
    // margins of their plane's start, so `count` cells from there lie in it.
    unsafe {
        gpu.launch(Kernel(&KERNELS, name), [count.div_ceil(THREADS * CELLS_PER_THREAD), 1], THREADS, &[&own])
    }
}
