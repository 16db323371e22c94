//! Marching cubes on the CPU.

use std::ops::Range;

use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use super::bricks::{Bricks, FULL, ROWS, SIDE, set_bits};
use super::cases::{CASES, start_of, triangle_count};
use super::{BATCH, CutEdge, Field, Isosurface};

/// A task counts at most this many bricks, since only a few hold the surface.
const BRICKS_PER_TASK: usize = 16;
/// Rows along a side of a [`Patch`].
const PATCH: usize = SIDE + 2;

/// The rows of a brick and the two layers beyond, by z and y. Each runs on through the next brick along x.
struct Patch([[u64; PATCH]; PATCH]);

impl Patch {
    /// `None` where the brick and its far neighbours are all empty or all full.
    #[inline(always)]
    fn of(bits: &impl Bricks, [x, y, z]: [usize; 3]) -> Option<Self> {
        let count = |at: usize| {
            bits.brick([x + (at & 1) * SIDE, y + (at >> 1 & 1) * SIDE, z + (at >> 2) * SIDE])
                .map_or(0, |brick| bits.counts()[brick])
        };
        if count(0) % FULL == 0 && (1..8).all(|at| count(at) == count(0)) {
            return None;
        }
        let row = |y, z| u64::from(bits.word([x, y, z])) | u64::from(bits.word([x + SIDE, y, z])) << SIDE;
        Some(Self(std::array::from_fn(|layer| std::array::from_fn(|line| row(y + line, z + layer)))))
    }

    /// For each axis, the points of a row whose edge along it is cut.
    #[inline(always)]
    fn edges(&self, y: usize, z: usize) -> [u64; 3] {
        let own = self.0[z][y];
        [own ^ own >> 1, own ^ self.0[z][y + 1], own ^ self.0[z + 1][y]]
    }

    /// Has `field` place the `vertices` of the brick at `corner`, a batch at a time.
    #[inline(always)]
    fn place_vertices(&self, field: &impl Field, corner: [usize; 3], vertices: &mut [[f32; 3]]) {
        let (place, mut batch, mut found) = (field.placer(corner), [CutEdge::default(); BATCH], 0);
        for (y, z) in (0..ROWS).map(|row| (row % SIDE, row / SIDE)) {
            for (axis, edges) in self.edges(y, z).into_iter().enumerate() {
                for x in set_bits(own(edges)) {
                    let (start, at) = ([corner[0] + x, corner[1] + y, corner[2] + z], found % BATCH);
                    batch[at] = CutEdge { start, axis, starts_inside: self.0[z][y] >> x & 1 == 1 };
                    found += 1;
                    if at + 1 == BATCH || found == vertices.len() {
                        place(&batch[..=at], &mut vertices[found - at - 1..found]);
                    }
                }
            }
        }
    }

    /// The x and the triangles of each cell of a row that the surface passes through.
    #[inline(always)]
    fn cells(&self, cases: &[u64; 256], y: usize, z: usize) -> impl Iterator<Item = (usize, u64)> {
        let [a, b, c, d] = [self.0[z][y], self.0[z][y + 1], self.0[z + 1][y], self.0[z + 1][y + 1]];
        let (any, all) = (a | b | c | d, a & b & c & d);
        let case = move |x: usize| a >> x & 3 | (b >> x & 3) << 2 | (c >> x & 3) << 4 | (d >> x & 3) << 6;
        set_bits(own((any | any >> 1) & !(all & all >> 1))).map(move |x| (x, cases[case(x) as usize]))
    }
}

/// The part of a patch's row that lies in the brick.
#[inline(always)]
fn own(row: u64) -> u64 {
    row & u64::from(u32::MAX)
}

pub(super) fn count(level: Level, field: &impl Field, surface: &mut Isosurface) {
    let cases = &*CASES;
    let bricks = surface.starts.host_mut().par_iter_mut().zip(surface.row_starts.host_mut());
    bricks.enumerate().with_max_len(BRICKS_PER_TASK).for_each(|(brick, (totals, row_starts))| {
        *totals = [0, 0];
        dispatch!(level, _simd => if let Some(patch) = Patch::of(field.bricks(), field.bricks().corner(brick)) {
            for (row, start) in row_starts.iter_mut().enumerate() {
                let (y, z) = (row % SIDE, row / SIDE);
                *start = totals[0];
                totals[0] += patch.edges(y, z).iter().map(|&edges| own(edges).count_ones()).sum::<u32>();
                totals[1] += patch.cells(cases, y, z).map(|(_, case)| triangle_count(case)).sum::<u32>();
            }
        });
    });
}

/// What the bricks share while they are emitted.
struct Emission<'a, F> {
    level: Level,
    field: &'a F,
    starts: &'a [[u32; 2]],
    row_starts: &'a [[u32; ROWS]],
}

impl<F: Field> Emission<'_, F> {
    fn bricks(&self, bricks: Range<usize>, vertices: &mut [[f32; 3]], triangles: &mut [[u32; 3]]) {
        if vertices.is_empty() && triangles.is_empty() {
            return;
        }
        if bricks.len() == 1 {
            let corner = self.field.bricks().corner(bricks.start);
            return dispatch!(self.level, _simd => if let Some(patch) = Patch::of(self.field.bricks(), corner) {
                patch.place_vertices(self.field, corner, vertices);
                self.join_vertices(&patch, corner, triangles);
            });
        }
        let middle = bricks.start.midpoint(bricks.end);
        let before = |kind: usize| (self.starts[middle][kind] - self.starts[bricks.start][kind]) as usize;
        let (vertices, triangles) = (vertices.split_at_mut(before(0)), triangles.split_at_mut(before(1)));
        rayon::join(
            || self.bricks(bricks.start..middle, vertices.0, triangles.0),
            || self.bricks(middle..bricks.end, vertices.1, triangles.1),
        );
    }

    /// The number of the vertex on the edge along `axis` from a point of the patch.
    #[inline(always)]
    fn vertex(&self, patch: &Patch, corner: [usize; 3], [x, y, z]: [usize; 3], axis: usize) -> u32 {
        let brick = self
            .field
            .bricks()
            .brick([corner[0] + x, corner[1] + y, corner[2] + z])
            .expect("a cut edge starts in a brick");
        let mut edges = patch.edges(y, z).map(|edges| own(edges >> (x & SIDE)));
        if x == SIDE {
            // The patch ends one point short of the next brick's last edge.
            let beyond = self.field.bricks().word([corner[0] + 2 * SIDE, corner[1] + y, corner[2] + z]) & 1;
            edges[0] ^= u64::from(beyond) << (SIDE - 1);
        }
        let before: u32 = edges[..axis].iter().map(|edges| edges.count_ones()).sum();
        let first = self.starts[brick][0] + self.row_starts[brick][z % SIDE * SIDE + y % SIDE];
        first + before + (edges[axis] & ((1 << (x % SIDE)) - 1)).count_ones()
    }

    #[inline(always)]
    fn join_vertices(&self, patch: &Patch, corner: [usize; 3], triangles: &mut [[u32; 3]]) {
        let (cases, mut corners) = (&*CASES, triangles.as_flattened_mut().iter_mut());
        for row in 0..ROWS {
            let (y, z) = (row % SIDE, row / SIDE);
            for (x, case) in patch.cells(cases, y, z) {
                let edges = (0..3 * triangle_count(case)).map(|at| (case >> (4 * at) & 15) as usize);
                let mut numbers = [0; 16];
                for edge in set_bits(edges.clone().fold(0, |used, edge| used | 1 << edge)) {
                    let [right, down, deep] = start_of(edge);
                    numbers[edge] = self.vertex(patch, corner, [x + right, y + down, z + deep], edge / 4);
                }
                edges.zip(&mut corners).for_each(|(edge, corner)| *corner = numbers[edge]);
            }
        }
    }
}

pub(super) fn emit(level: Level, field: &impl Field, surface: &mut Isosurface) {
    let (starts, row_starts, bricks) =
        (surface.starts.host(), surface.row_starts.host(), surface.row_starts.len());
    let [vertices, triangles] = starts[bricks].map(|count| count as usize);
    let emission = Emission { level, field, starts, row_starts };
    emission.bricks(
        0..bricks,
        &mut surface.vertices.host_mut()[..vertices],
        &mut surface.triangles.host_mut()[..triangles],
    );
}
