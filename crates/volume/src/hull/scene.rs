//! The views and the bits of a hull, on a device.

use bytemuck::{Pod, Zeroable};
use bytesize::ByteSize;
use tiepoint_core::cuda::DevicePointer;
use tiepoint_core::{Buffer, Context, Error, Result};
use tiepoint_geometry::Projection;
use tiepoint_geometry::camera::LENS_HEADER;
use tiepoint_mesh::marching_cubes::{BRICKS_HEADER, KERNELS_HEADER, ROWS};

use super::grid::{Bits, Grid};
use super::grid_view::{GridView, Views};
use super::silhouette::TILE;

pub(super) const HEADERS: &[(&str, &str)] =
    &[BRICKS_HEADER, KERNELS_HEADER, LENS_HEADER, ("grid_view.cuh", include_str!("grid_view.cuh"))];

pub(super) struct Scene {
    pub grid: Grid,
    pub tolerance: usize,
    /// On the host too.
    pub host_views: Vec<GridView>,
    pub grid_views: Buffer<GridView>,
    pub tiles: Buffer<u16>,
    pub sums: Buffer<u32>,
    pub counts: Buffer<u32>,
    pub rows: Buffer<[u32; ROWS]>,
}

/// Mirrors `Scene` in `grid_view.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct SceneArgument([DevicePointer; 5], [i32; 4]);

impl Scene {
    pub fn new(context: &Context, projections: &[Projection], grid: Grid, tolerance: usize) -> Result<Self> {
        let tiles = |more: usize| {
            projections
                .iter()
                .map(|view| view.size.iter().map(|side| side.div_ceil(TILE) + more).product::<usize>())
                .sum::<usize>()
        };
        let (tiles, sums, bricks) = (tiles(0), tiles(1), grid.bricks().pow(3));
        // The surface keeps a word for each row too, and the host a copy of the tiles.
        let bytes =
            2 * bricks * size_of::<[u32; ROWS]>() + 2 * tiles * size_of::<u16>() + sums * size_of::<u32>();
        if bytes > context.memory() || sums > i32::MAX as usize {
            return Err(Error::OutOfMemory(format!(
                "the voxels and masks need {}, and the budget is {}; lower --resolution, scale the masks down or raise --memory",
                ByteSize(bytes as u64),
                ByteSize(context.memory() as u64)
            )));
        }
        let host_views = GridView::all(projections, &grid);
        Ok(Self {
            grid,
            tolerance,
            grid_views: context.upload(&host_views)?,
            host_views,
            tiles: context.allocate(tiles)?,
            sums: context.allocate(sums)?,
            counts: context.allocate(bricks)?,
            rows: context.allocate(bricks)?,
        })
    }

    pub fn views(&self) -> Views<'_> {
        Views {
            grid_views: &self.host_views,
            tiles: self.tiles.host(),
            sums: self.sums.host(),
            tolerance: self.tolerance,
        }
    }

    pub fn bits(&self) -> Bits<'_> {
        Bits { across: self.grid.bricks(), counts: self.counts.host(), rows: self.rows.host() }
    }

    pub fn argument(&self) -> SceneArgument {
        SceneArgument(
            [
                self.grid_views.pointer(),
                self.tiles.pointer(),
                self.sums.pointer(),
                self.counts.pointer(),
                self.rows.pointer(),
            ],
            [self.grid_views.len(), self.tolerance, self.grid.resolution, self.grid.bricks()]
                .map(|count| count as i32),
        )
    }
}
