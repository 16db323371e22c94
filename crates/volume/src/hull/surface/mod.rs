//! The closed surface of a scene's bits, by marching cubes (Lorensen and Cline 1987).
//!
//! A vertex belongs to the place at which its edge starts. Vertices are numbered by brick, row, axis and x, and
//! triangles by brick, row and x, so the mesh is the same on every device. Along its edge, a vertex is put where the
//! silhouettes end, by bisection, so the surface is smooth on a coarse grid too.

mod cases;
mod cpu;
mod cuda;

use rayon::prelude::*;
use tiepoint_core::{Backend, Buffer, Context, Error, Result};
use tiepoint_mesh::{MAX_TRIANGLES, Mesh, Vertices};

pub(super) use self::cuda::KERNELS;
use super::grid::{Grid, ROWS};
use super::scene::Scene;

/// The surface on a device, with the room that it has grown to.
pub(super) struct Surface {
    cases: Buffer<u64>,
    /// For each row, the vertices before it in its brick.
    row_starts: Buffer<[u32; ROWS]>,
    /// The vertices and triangles of each brick, and then those before it. A last entry is for all.
    starts: Buffer<[u32; 2]>,
    host_starts: Vec<[u32; 2]>,
    /// As places.
    vertices: Buffer<[f32; 3]>,
    triangles: Buffer<[u32; 3]>,
}

/// A buffer grows by this share more than it must, as the next frame may need a little more again.
const HEADROOM: usize = 4;

impl Surface {
    pub fn new(context: &Context, grid: &Grid) -> Result<Self> {
        let bricks = grid.bricks().pow(3);
        Ok(Self {
            cases: context.upload(&*cases::CASES)?,
            row_starts: context.allocate(bricks)?,
            starts: context.allocate(bricks + 1)?,
            host_starts: Vec::with_capacity(bricks + 1),
            vertices: context.allocate(1)?,
            triangles: context.allocate(1)?,
        })
    }

    /// Finds the surface, and leaves it on the device.
    pub fn extract(&mut self, context: &Context, scene: &Scene) -> Result<()> {
        match context.backend() {
            Backend::Cpu(level) => cpu::count(*level, scene, self),
            Backend::Cuda(gpu) => cuda::count(gpu, scene, self)?,
        }
        self.starts.read_into(scene.counts.len(), &mut self.host_starts)?;
        self.host_starts.push([0, 0]);
        let (mut vertices, mut triangles) = (0, 0);
        for start in &mut self.host_starts {
            let own = std::mem::replace(start, [vertices as u32, triangles as u32]);
            (vertices, triangles) = (vertices + own[0] as usize, triangles + own[1] as usize);
        }
        if vertices.max(triangles) as u64 > MAX_TRIANGLES as u64
            || 12 * (vertices + triangles) > context.memory()
        {
            let problem =
                format!("the surface has {triangles} triangles, too many for the memory; lower --resolution");
            return Err(Error::OutOfMemory(problem));
        }
        self.starts.write(&self.host_starts)?;
        if vertices > self.vertices.len() || triangles > self.triangles.len() {
            self.vertices = context.allocate(vertices + vertices / HEADROOM)?;
            self.triangles = context.allocate(triangles + triangles / HEADROOM)?;
        }
        match context.backend() {
            Backend::Cpu(level) => cpu::emit(*level, scene, self),
            Backend::Cuda(gpu) => cuda::emit(gpu, scene, self)?,
        }
        Ok(())
    }

    /// Replaces the vertices and triangles of `mesh` by those that were extracted. `places` is scratch.
    pub fn read(&self, grid: &Grid, places: &mut Vec<[f32; 3]>, mesh: &mut Mesh) -> Result<()> {
        fn with_room<T>(values: &mut Vec<T>, room: usize) -> &mut Vec<T> {
            values.clear();
            values.reserve_exact(room);
            values
        }
        let [vertices, triangles] = self.host_starts[self.host_starts.len() - 1].map(|count| count as usize);
        let room = self.vertices.len();
        self.triangles.read_into(triangles, with_room(&mut mesh.triangles, self.triangles.len()))?;
        self.vertices.read_into(vertices, with_room(places, room))?;
        let (voxel, least) = (grid.voxel(), grid.bounds[0]);
        let world = places
            .par_iter()
            .with_min_len(1 << 14)
            .map(|place| [0, 1, 2].map(|axis| least[axis] + (f64::from(place[axis]) - 0.5) * voxel[axis]));
        match &mut mesh.vertices {
            Vertices::Single(single) => {
                world.map(|at| at.map(|value| value as f32)).collect_into_vec(with_room(single, room))
            }
            Vertices::Double(double) => world.collect_into_vec(with_room(double, room)),
        }
        Ok(())
    }
}
