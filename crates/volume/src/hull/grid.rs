//! The voxels, and how their bits are kept.
//!
//! Voxel (x, y, z) has the place (x + 1, y + 1, z + 1), so that an empty layer surrounds the grid and every surface
//! closes. Places are kept in a cube of [`Bricks`].

use nalgebra::{Matrix4, Vector3};
use tiepoint_mesh::marching_cubes::{Bricks, ROWS, SIDE};

#[derive(Clone, Copy, Debug)]
pub(super) struct Grid {
    pub bounds: [[f64; 3]; 2],
    pub resolution: usize,
}

impl Grid {
    pub fn voxel(&self) -> Vector3<f64> {
        (Vector3::from(self.bounds[1]) - Vector3::from(self.bounds[0])) / self.resolution as f64
    }

    pub fn world_from_place(&self) -> Matrix4<f64> {
        let origin = Vector3::from(self.bounds[0]) - self.voxel() / 2.0;
        Matrix4::new_nonuniform_scaling(&self.voxel()).append_translation(&origin)
    }

    /// Along each axis.
    pub fn bricks(&self) -> usize {
        (self.resolution + 1).div_ceil(SIDE)
    }

    /// The first place of a brick.
    pub fn corner(&self, brick: usize) -> [usize; 3] {
        corner_in_cube(self.bricks(), brick)
    }

    /// Whether a coordinate of a place is that of a voxel.
    pub fn holds(&self, coordinate: usize) -> bool {
        (1..=self.resolution).contains(&coordinate)
    }
}

/// The bits of all bricks.
#[derive(Clone, Copy)]
pub(super) struct Bits<'a> {
    pub across: usize,
    pub counts: &'a [u32],
    pub rows: &'a [[u32; ROWS]],
}

impl Bricks for Bits<'_> {
    #[inline(always)]
    fn counts(&self) -> &[u32] {
        self.counts
    }

    #[inline(always)]
    fn rows(&self) -> &[[u32; ROWS]] {
        self.rows
    }

    fn corner(&self, brick: usize) -> [usize; 3] {
        corner_in_cube(self.across, brick)
    }

    #[inline(always)]
    fn brick(&self, place: [usize; 3]) -> Option<usize> {
        let [x, y, z] = place.map(|coordinate| coordinate / SIDE);
        (x.max(y).max(z) < self.across).then(|| (z * self.across + y) * self.across + x)
    }
}

fn corner_in_cube(across: usize, brick: usize) -> [usize; 3] {
    [brick % across, brick / across % across, brick / (across * across)].map(|index| index * SIDE)
}

/// Which voxels belong to a hull.
#[derive(Clone, Debug, Default)]
pub struct Occupancy {
    pub(super) resolution: usize,
    pub(super) counts: Vec<u32>,
    pub(super) rows: Vec<[u32; ROWS]>,
}

impl Occupancy {
    /// Voxels along each axis.
    pub fn resolution(&self) -> usize {
        self.resolution
    }

    /// Whether voxel (x, y, z) belongs to the hull. None outside the grid does.
    pub fn contains(&self, voxel: [usize; 3]) -> bool {
        let bits =
            Bits { across: (self.resolution + 1).div_ceil(SIDE), counts: &self.counts, rows: &self.rows };
        voxel.iter().all(|&index| index < self.resolution)
            && bits.word(voxel.map(|index| index + 1)) >> ((voxel[0] + 1) % SIDE) & 1 == 1
    }
}
