//! The hull as a field for marching cubes, on the CPU.

use fearless_simd::{Level, dispatch};
use tiepoint_mesh::marching_cubes::{BATCH, Bricks, CutEdge, Field};

use crate::hull::grid::{Bits, Grid};
use crate::hull::grid_view::{Doubts, GridView, Views};
use crate::hull::scene::Scene;

/// Mirrors `kernel.cu`.
const BISECTIONS: usize = 4;

pub(super) struct HullField<'a> {
    level: Level,
    grid: &'a Grid,
    views: Views<'a>,
    bits: Bits<'a>,
}

impl<'a> HullField<'a> {
    pub fn new(level: Level, scene: &'a Scene) -> Self {
        Self { level, grid: &scene.grid, views: scene.views(), bits: scene.bits() }
    }
}

impl Field for HullField<'_> {
    fn bricks(&self) -> &impl Bricks {
        &self.bits
    }

    fn placer(&self, corner: [usize; 3]) -> impl Fn(&[CutEdge], &mut [[f32; 3]]) {
        let doubts = dispatch!(self.level, _simd => self.views.brick_doubts(corner));
        move |edges, vertices| {
            let Some(doubts) = &doubts else { return };
            dispatch!(self.level, _simd => Batch::new(self.grid, edges).settle(&self.views, doubts, vertices));
        }
    }
}

/// Vertices under way along their edges, by axis.
struct Batch {
    places: [[f32; BATCH]; 3],
    /// Outwards; zero for a vertex that stays where it is.
    steps: [[f32; BATCH]; 3],
    count: usize,
}

impl Batch {
    /// At the middles of up to [`BATCH`] `edges`.
    #[inline(always)]
    fn new(grid: &Grid, edges: &[CutEdge]) -> Self {
        let mut batch = Self { places: [[0.0; BATCH]; 3], steps: [[0.0; BATCH]; 3], count: edges.len() };
        for (at, &CutEdge { start, axis, starts_inside }) in edges.iter().enumerate() {
            (0..3).for_each(|axis| batch.places[axis][at] = start[axis] as f32);
            batch.places[axis][at] += 0.5;
            // Where the bounds cut the hull, the surface lies in them.
            if grid.holds(start[axis]) && grid.holds(start[axis] + 1) {
                batch.steps[axis][at] = if starts_inside { 0.25 } else { -0.25 };
            }
        }
        batch
    }

    #[inline(always)]
    fn pixels(&self, grid_view: &GridView) -> [u32; BATCH] {
        let (mut pixels, place) =
            ([0; BATCH], |at: usize| [self.places[0][at], self.places[1][at], self.places[2][at]]);
        match grid_view.has_lens {
            0 => (0..BATCH).for_each(|at| pixels[at] = grid_view.pixel::<false>(place(at))),
            _ => (0..BATCH).for_each(|at| pixels[at] = grid_view.pixel::<true>(place(at))),
        }
        pixels
    }

    /// Moves the vertices to where the silhouettes end, and writes them to `vertices`.
    #[inline(always)]
    fn settle(mut self, views: &Views, doubts: &Doubts, vertices: &mut [[f32; 3]]) {
        for _ in 0..BISECTIONS {
            let mut misses = [0_u32; BATCH];
            for view in doubts.views() {
                let grid_view = &views.grid_views[view];
                for (misses, pixel) in misses[..self.count].iter_mut().zip(self.pixels(grid_view)) {
                    *misses += u32::from(grid_view.is_background(views.tiles, pixel));
                }
            }
            for (places, steps) in self.places.iter_mut().zip(&mut self.steps) {
                for ((place, step), misses) in places.iter_mut().zip(steps).zip(misses) {
                    *place += if misses > doubts.tolerance as u32 { -*step } else { *step };
                    *step /= 2.0;
                }
            }
        }
        (0..self.count).for_each(|at| vertices[at] = [0, 1, 2].map(|axis| self.places[axis][at]));
    }
}
