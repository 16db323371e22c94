//! The surface of any [`Field`] on a lattice, by marching cubes (Lorensen and Cline 1987).
//!
//! The field says which points lie inside, and where the surface crosses an edge between them. A vertex belongs to the
//! point at which its edge starts. Vertices are numbered by brick, row, axis and x, and triangles by brick, row and x,
//! so the mesh is the same on every device. It is closed and faces outwards if every cell that it crosses starts in a
//! brick, so the points on the near sides of the outermost bricks must lie outside.

mod bricks;
mod cases;
mod cpu;
#[cfg(test)]
mod tests;

use fearless_simd::Level;
use rayon::prelude::*;
use tiepoint_core::cuda::{Gpu, Kernel, KernelArgument, Module};
use tiepoint_core::{Buffer, Context, Error, Result};

pub use self::bricks::{Bricks, FULL, ROWS, SIDE, set_bits};
use crate::{MAX_TRIANGLES, Mesh, Vertices};

/// The constants of [`Bricks`], for kernels.
pub const BRICKS_HEADER: (&str, &str) = ("bricks.cuh", include_str!("bricks.cuh"));
/// The kernels, as templates over a field. It needs [`BRICKS_HEADER`].
pub const KERNELS_HEADER: (&str, &str) = ("marching_cubes.cuh", include_str!("marching_cubes.cuh"));

/// The most vertices that a [`Field`] is asked to place at once.
pub const BATCH: usize = 64;

/// Mirrors `marching_cubes.cuh`.
const THREADS: usize = 256;
/// A buffer grows by one part in this many more than it must, as the next field may need a little more again.
const HEADROOM: usize = 4;

/// An edge of the lattice with one end inside.
#[derive(Clone, Copy, Debug, Default)]
pub struct CutEdge {
    /// The end with the lesser coordinates.
    pub start: [usize; 3],
    /// The axis along which it runs.
    pub axis: usize,
    /// Whether the start is the end that lies inside.
    pub starts_inside: bool,
}

/// An object on the host.
pub trait Field: Sync {
    /// The points that lie inside.
    fn bricks(&self) -> &impl Bricks;

    /// What writes where the surface crosses each of up to [`BATCH`] edges that start in the brick at `corner`.
    fn placer(&self, corner: [usize; 3]) -> impl Fn(&[CutEdge], &mut [[f32; 3]]);
}

/// A surface on a device. It keeps its memory for the next field with as many bricks.
pub struct Isosurface {
    cases: Buffer<u64>,
    /// For each row, the vertices before it in its brick.
    row_starts: Buffer<[u32; ROWS]>,
    /// The vertices and triangles of each brick, and then those before it. A last entry is for all.
    starts: Buffer<[u32; 2]>,
    host_starts: Vec<[u32; 2]>,
    /// In the lattice's coordinates.
    vertices: Buffer<[f32; 3]>,
    host_vertices: Vec<[f32; 3]>,
    triangles: Buffer<[u32; 3]>,
}

impl Isosurface {
    /// For fields of so many `bricks`.
    pub fn new(context: &Context, bricks: usize) -> Result<Self> {
        Ok(Self {
            cases: context.upload(&*cases::CASES)?,
            row_starts: context.allocate(bricks)?,
            starts: context.allocate(bricks + 1)?,
            host_starts: Vec::with_capacity(bricks + 1),
            vertices: context.allocate(1)?,
            host_vertices: Vec::new(),
            triangles: context.allocate(1)?,
        })
    }

    /// Finds the surface of `field`, with a `context` on the CPU.
    pub fn extract_on_cpu(&mut self, context: &Context, level: Level, field: &impl Field) -> Result<()> {
        cpu::count(level, field, self);
        self.make_room(context)?;
        cpu::emit(level, field, self);
        Ok(())
    }

    /// Finds the surface of `field`, and leaves it on the `gpu` of `context`.
    ///
    /// # Safety
    /// `module` declares `MARCHING_CUBES_KERNELS` for the type that `field` mirrors, whose buffers are on `gpu` and
    /// have this surface's number of bricks.
    pub unsafe fn extract_on_gpu(
        &mut self,
        context: &Context,
        gpu: &Gpu,
        module: &'static Module,
        field: &dyn KernelArgument,
    ) -> Result<()> {
        let launch = |name, Self { cases, row_starts, starts, vertices, triangles, .. }: &Self| {
            let buffers = [
                cases.pointer(),
                row_starts.pointer(),
                starts.pointer(),
                vertices.pointer(),
                triangles.pointer(),
            ];
            // SAFETY: both kernels take the field and these buffers, and have a block for each brick. `emit` writes the
            // vertices and triangles that `count` has counted, for which there is room by then.
            unsafe { gpu.launch(Kernel(module, name), [row_starts.len(), 1], THREADS, &[field, &buffers]) }
        };
        launch("count", self)?;
        self.make_room(context)?;
        launch("emit", self)
    }

    /// Turns the bricks' counts into their starts, and grows the buffers to hold all.
    fn make_room(&mut self, context: &Context) -> Result<()> {
        self.starts.read_into(self.row_starts.len(), &mut self.host_starts)?;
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
        Ok(())
    }

    /// Replaces the vertices and triangles of `mesh` by those that were extracted.
    pub fn read(
        &mut self,
        world_from_lattice: impl Fn([f32; 3]) -> [f64; 3] + Sync,
        mesh: &mut Mesh,
    ) -> Result<()> {
        fn with_room<T>(values: &mut Vec<T>, room: usize) -> &mut Vec<T> {
            values.clear();
            values.reserve_exact(room);
            values
        }
        let [vertices, triangles] = self.host_starts[self.host_starts.len() - 1].map(|count| count as usize);
        let room = self.vertices.len();
        self.triangles.read_into(triangles, with_room(&mut mesh.triangles, self.triangles.len()))?;
        self.vertices.read_into(vertices, with_room(&mut self.host_vertices, room))?;
        let world =
            self.host_vertices.par_iter().with_min_len(1 << 14).map(|&vertex| world_from_lattice(vertex));
        match &mut mesh.vertices {
            Vertices::Single(single) => {
                world.map(|at| at.map(|value| value as f32)).collect_into_vec(with_room(single, room))
            }
            Vertices::Double(double) => world.collect_into_vec(with_room(double, room)),
        }
        Ok(())
    }
}
