//! One large cloud on several devices, or on one that cannot hold it whole. A block is a run of the curve, with every point that its features depend on.

use rayon::prelude::*;
use tiepoint_core::queue::{CpuRole, Queue};
use tiepoint_core::{Backend, Context, Result};

use super::{Convention, Histogram, histograms};
use crate::Point;
use crate::index::Index;
use crate::normals::Normal;

/// Points are taken or left this many at a time, by their box.
const CHUNK: usize = 256;
/// A block is compared with others as this many boxes.
const PARTS: usize = 16;
/// Smaller blocks would be mostly rim, and more would each look at every chunk.
pub const LEAST_POINTS: usize = 1 << 17;
const MOST_BLOCKS: usize = 128;
/// A GPU's multiprocessor does the work of about this many threads.
const THREADS_PER_MULTIPROCESSOR: f64 = 7.0;

type Bounds = [nalgebra::Vector3<f32>; 2];

fn join(a: Bounds, b: Bounds) -> Bounds {
    [a[0].inf(&b[0]), a[1].sup(&b[1])]
}

/// By an estimate, since one block near a scanner can hold most of the work, and is too much to try the CPU on.
pub fn cpu_role(context: &Context) -> CpuRole {
    let multiprocessors = |device: &Context| match device.backend() {
        Backend::Cuda(gpu) => gpu.multiprocessors() as f64,
        Backend::Cpu(_) => 0.0,
    };
    let gpus: f64 = context.devices().iter().map(multiprocessors).sum();
    CpuRole::for_speedup(THREADS_PER_MULTIPROCESSOR * gpus / context.threads() as f64)
}

/// As [`histograms`], for `points` in the order of a curve.
pub fn shared(
    context: &Context,
    points: &[Point],
    normals: &[Normal],
    radius: f32,
    convention: Convention,
) -> Result<Vec<Histogram>> {
    let bounds =
        |chunk: &[Point]| chunk.iter().map(|point| [point.at; 2]).reduce(join).expect("no chunk is empty");
    let boxes: Vec<Bounds> = points.par_chunks(CHUNK).map(bounds).collect();
    let chunks = LEAST_POINTS.div_ceil(CHUNK).max(boxes.len().div_ceil(MOST_BLOCKS));
    let block = |device: &Context, block: usize| {
        let own = block * chunks..boxes.len().min((block + 1) * chunks);
        let parts: Vec<Bounds> = boxes[own.clone()]
            .chunks(chunks.div_ceil(PARTS))
            .flat_map(|part| part.iter().copied().reduce(join))
            .collect();
        // A feature takes in its neighbours' neighbours. The rest allows for rounding.
        let reaches = |a: &Bounds, b: &Bounds| (a[0] - b[1]).sup(&(b[0] - a[1])).max() <= 2.01 * radius;
        let taken: Vec<usize> =
            (0..boxes.len()).filter(|&chunk| parts.iter().any(|part| reaches(part, &boxes[chunk]))).collect();
        let index = Index::new(device, &device.adopt(gather(points, &taken))?)?;
        let mut found =
            histograms(device, &index, &device.adopt(gather(normals, &taken))?, radius, convention)?
                .into_vec()?;
        found.drain(..taken.partition_point(|&chunk| chunk < own.start) * CHUNK);
        found.truncate(own.len() * CHUNK);
        Ok(found)
    };
    let mut all = Vec::with_capacity(points.len());
    let keep = |_, found: Vec<Histogram>| {
        all.extend(found);
        Ok(())
    };
    let queue = Queue {
        stage: "fpfh",
        count: boxes.len().div_ceil(chunks),
        at_once: &|_| 2,
        window: MOST_BLOCKS,
        cpu: cpu_role(context),
    };
    queue.run(context, |device| device, |device, task| block(device, task), keep).map(|()| all)
}

fn gather<T: Copy>(values: &[T], chunks: &[usize]) -> Vec<T> {
    chunks
        .iter()
        .map(|chunk| &values[chunk * CHUNK..values.len().min((chunk + 1) * CHUNK)])
        .collect::<Vec<_>>()
        .concat()
}
