//! Direct sums on a GPU.

use tiepoint_core::Result;
use tiepoint_core::cuda::{DeviceBuffer, Gpu, Kernel, Module};

use super::Weights;
use crate::convolve::border::{HEADER, PaddedOnGpu};
use crate::convolve::kernel::Taps;

pub static KERNELS: Module =
    Module { name: "convolve_direct", source: include_str!("kernel.cu"), headers: &[HEADER] };

// These mirror `kernel.cu`.
const THREADS: usize = 256;
const TILE: [usize; 2] = [128, 32];
const MOST_PASSED_TAPS: usize = 81;

/// A kernel's name, the size of the parts that it takes, and the picoseconds that each costs an output.
struct Shape(&'static str, [usize; 2], f64);

/// These take one part, among their arguments.
const SINGLE: [Shape; 4] = [
    Shape("direct_3x3", [3, 3], 3.6),
    Shape("direct_5x5", [5, 5], 3.8),
    Shape("direct_7x7", [7, 7], 4.1),
    Shape("direct_9x9", [9, 9], 4.8),
];
/// These take any number, from memory.
const MANY: [Shape; 3] = [
    Shape("direct_parts", [8, 8], 3.7),
    Shape("direct_rows", [16, 1], 1.6),
    Shape("direct_columns", [1, 16], 1.6),
];
/// What reading and writing add to those.
const TRAFFIC: f64 = 2.1;

/// The fastest shape for a kernel of `size`, and its cost.
fn choose(size: [usize; 2]) -> (&'static Shape, f64) {
    let parts = |shape: &Shape| size[0].div_ceil(shape.1[0]) * size[1].div_ceil(shape.1[1]);
    let single = SINGLE.iter().filter(|shape| parts(shape) == 1).map(|shape| (shape, shape.2));
    let many = MANY.iter().map(|shape| (shape, TRAFFIC + parts(shape) as f64 * shape.2));
    single.chain(many).min_by(|a, b| a.1.total_cmp(&b.1)).expect("any kernel can be cut into parts")
}

/// Picoseconds for each output.
pub fn cost(size: [usize; 2]) -> f64 {
    choose(size).1
}

pub struct Parts {
    name: &'static str,
    counts: [i32; 2],
    first: Box<[f32; MOST_PASSED_TAPS]>,
    all: DeviceBuffer<f32>,
}

impl Parts {
    pub fn new(gpu: &Gpu, taps: &Taps) -> Result<Self> {
        let &Shape(name, size, _) = choose(taps.size).0;
        let all = taps.cut(size);
        let first = Box::new(std::array::from_fn(|tap| all.get(tap).copied().unwrap_or_default()));
        Ok(Self { name, counts: taps.parts(size).map(|count| count as i32), first, all: gpu.upload(&all)? })
    }
}

pub fn run(
    gpu: &Gpu,
    padded: &PaddedOnGpu,
    weights: &Weights,
    size: [usize; 2],
) -> Result<DeviceBuffer<f32>> {
    let Parts { name, counts, first, all } =
        weights.on_gpu.as_ref().expect("the weights were made for a GPU");
    let output = gpu.allocate(size[0] * size[1])?;
    // SAFETY: the arguments are those of each kernel. It reads the parts that were cut for it, and the image through
    // its tables, and writes within `size`.
    unsafe {
        gpu.launch(
            Kernel(&KERNELS, name),
            [0, 1].map(|axis| size[axis].div_ceil(TILE[axis])),
            THREADS,
            &[padded, &output.pointer(), &size.map(|side| side as i32), &all.pointer(), counts, &**first],
        )?;
    }
    Ok(output)
}
