//! The index on a GPU: a warp for each leaf of queries, or several where that leaves the GPU idle.

use bytemuck::{Pod, Zeroable};
use tiepoint_core::cuda::{DeviceBuffer, DevicePointer, Gpu, Kernel, KernelArgument, Module};
use tiepoint_core::{Buffer, Result};

use super::{FAN, Index, Leaf, Motion, Near, Node, Reach};
use crate::Point;

/// What a kernel includes to search an index.
pub const HEADERS: &[(&str, &str)] = &[("index.cuh", include_str!("index.cuh"))];
/// The index's kernels.
pub static KERNELS: Module = Module { name: "index", source: include_str!("kernel.cu"), headers: HEADERS };

/// Mirrors `SEARCH_THREADS` in `index.cuh`.
pub const THREADS: usize = 128;
/// A warp visits every leaf that any of its queries reaches, so fewer queries make it faster. Their leaves are halved
/// up to this many times,
const MAX_HALVINGS: u32 = 3;
/// while a multiprocessor has no more than this many warps.
const MAX_WARPS: usize = 32;

/// An index as kernels take it. Mirrors `Tree` in `index.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Tree {
    leaves: DevicePointer,
    nodes: DevicePointer,
    len: u32,
    root: u32,
    levels: [u32; 5],
    split: u32,
}

impl Tree {
    /// `index` must be on a GPU.
    pub fn of(index: &Index) -> Self {
        Self {
            leaves: index.leaves.pointer(),
            nodes: index.nodes.pointer(),
            len: index.len as u32,
            root: index.levels.len() as u32 - 2,
            levels: std::array::from_fn(|level| index.levels.get(level).map_or(0, |&start| start as u32)),
            split: 0,
        }
    }

    /// As the queries of `searches` at once.
    pub fn of_queries(gpu: &Gpu, index: &Index, searches: usize) -> Self {
        let room = MAX_WARPS * gpu.multiprocessors() / (index.leaves.len() * searches).max(1);
        Self { split: room.max(1).ilog2().min(MAX_HALVINGS), ..Self::of(index) }
    }

    /// The blocks of one search for these queries.
    pub fn blocks(&self) -> usize {
        (self.len as usize).div_ceil(THREADS >> self.split)
    }
}

/// Mirrors `Reaches` in `index.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Reaches {
    each: DevicePointer,
    all: f32,
    unused: f32,
}

/// Queries, and how far each reaches in an index.
pub struct Search<'a> {
    gpu: &'a Gpu,
    trees: [Tree; 2],
    reaches: Reaches,
    _each: Option<DeviceBuffer<f32>>,
}

impl<'a> Search<'a> {
    /// For [`Reach::Nearest`], this is a search of its own.
    pub fn new(gpu: &'a Gpu, index: &Index, queries: &Index, reach: Reach) -> Result<Self> {
        let trees = [Tree::of(index), Tree::of_queries(gpu, queries, 1)];
        let count = match reach {
            Reach::Radius(radius) => {
                return Ok(Self {
                    gpu,
                    trees,
                    reaches: Reaches { all: radius * radius, ..Zeroable::zeroed() },
                    _each: None,
                });
            }
            Reach::Nearest(count) => count as u32,
        };
        let each = gpu.allocate(queries.len)?;
        let name = match count {
            ..=16 => "reach_16",
            17..=32 => "reach_32",
            _ => "reach_128",
        };
        // SAFETY: the arguments are those of the kernel, which writes a reach for each query.
        unsafe {
            gpu.launch(
                Kernel(&KERNELS, name),
                [trees[1].blocks(), 1],
                THREADS,
                &[&trees[0], &trees[1], &count, &each.pointer()],
            )?;
        }
        Ok(Self {
            gpu,
            trees,
            reaches: Reaches { each: each.pointer(), ..Zeroable::zeroed() },
            _each: Some(each),
        })
    }

    /// Queues `kernel` with a thread for each query. It takes the index, the queries, the reaches, and then `more`.
    ///
    /// # Safety
    /// As for [`Gpu::launch`].
    pub unsafe fn launch(&self, kernel: Kernel, more: &[&dyn KernelArgument]) -> Result<()> {
        let first: [&dyn KernelArgument; 3] = [&self.trees[0], &self.trees[1], &self.reaches];
        let blocks = self.trees[1].blocks();
        // SAFETY: the caller vouches for the kernel and for `more`.
        unsafe { self.gpu.launch(kernel, [blocks, 1], THREADS, &[&first, more].concat()) }
    }
}

pub(super) fn build(
    gpu: &Gpu,
    points: &Buffer<Point>,
    levels: &[usize],
) -> Result<(Buffer<Leaf>, Buffer<Node>)> {
    let (leaves, nodes) =
        (gpu.allocate(points.len().div_ceil(FAN))?, gpu.allocate(levels[levels.len() - 1])?);
    let blocks = |level: usize| [(levels[level + 1] - levels[level]) * FAN * FAN / THREADS, 1];
    let start = |level: usize| nodes.pointer().offset::<Node>(levels[level]);
    // SAFETY: the arguments are those of the kernels. Each has a warp for every child of the level that it
    // writes, and reads only the `count` that exist below.
    unsafe {
        let count = points.len() as u32;
        gpu.launch(
            Kernel(&KERNELS, "build_leaves"),
            blocks(0),
            THREADS,
            &[&points.pointer(), &count, &leaves.pointer(), &start(0)],
        )?;
        for level in 1..levels.len() - 1 {
            let count = (levels[level] - levels[level - 1]) as u32;
            gpu.launch(
                Kernel(&KERNELS, "build_nodes"),
                blocks(level),
                THREADS,
                &[&start(level - 1), &count, &start(level)],
            )?;
        }
    }
    Ok((Buffer::Cuda(leaves), Buffer::Cuda(nodes)))
}

pub(super) fn nearest(
    gpu: &Gpu,
    index: &Index,
    queries: &Index,
    motions: &[Motion],
    radius: f32,
) -> Result<Vec<u32>> {
    let found = gpu.allocate(motions.len() * queries.len)?;
    let queries = Tree::of_queries(gpu, queries, motions.len());
    let grid = [queries.blocks(), motions.len()];
    let motions = gpu.upload(motions)?;
    // SAFETY: the arguments are those of the kernel, and there is a result for each motion and query.
    unsafe {
        gpu.launch(
            Kernel(&KERNELS, "nearest"),
            grid,
            THREADS,
            &[&Tree::of(index), &queries, &motions.pointer(), &radius, &found.pointer()],
        )?;
    }
    found.download()
}

pub(super) fn lists(
    gpu: &Gpu,
    index: &Index,
    queries: &Index,
    reach: Reach,
) -> Result<(Vec<Near>, Vec<u32>)> {
    let (search, counts) = (Search::new(gpu, index, queries, reach)?, gpu.allocate::<u32>(queries.len)?);
    // SAFETY: the kernel takes a count for each query.
    unsafe { search.launch(Kernel(&KERNELS, "count_neighbours"), &[&counts.pointer()]) }?;
    let (counts, mut total) = (counts.download()?, 0u64);
    let start = |&count: &u32| {
        total += u64::from(count);
        total - u64::from(count)
    };
    let starts = gpu.upload(&counts.iter().map(start).collect::<Vec<u64>>())?;
    let lists = gpu.allocate(total as usize)?;
    // SAFETY: the kernel takes a start for each query, and finds the same neighbours that were counted.
    unsafe { search.launch(Kernel(&KERNELS, "list_neighbours"), &[&starts.pointer(), &lists.pointer()]) }?;
    Ok((lists.download()?, counts))
}
