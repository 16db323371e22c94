//! Generated meshes, for tests and benchmarks.

use std::f64::consts::TAU;

use rand::Rng;

use crate::{Attribute, Mesh};

/// A sheet of `columns` by `rows` cells with UVs, at the positions that `place` gives for them. Each cell is cut along
/// a random diagonal, so valences run from 4 to 8.
pub fn sheet(columns: u32, rows: u32, seed: u64, place: impl Fn(u32, u32) -> [f64; 3]) -> Mesh {
    let (mut rng, index) = (tiepoint_core::seeded_rng(seed), |x: u32, y: u32| y * (columns + 1) + x);
    let grid = |columns: u32, rows: u32| (0..rows).flat_map(move |y| (0..columns).map(move |x| (x, y)));
    let cell = |(x, y)| {
        let [a, b, c, d] = [index(x, y), index(x + 1, y), index(x + 1, y + 1), index(x, y + 1)];
        if rng.random() { [[a, b, c], [a, c, d]] } else { [[a, b, d], [b, c, d]] }
    };
    let positions: Vec<_> = grid(columns + 1, rows + 1).map(|(x, y)| place(x, y)).collect();
    let mut mesh = Mesh::new(positions, grid(columns, rows).flat_map(cell).collect());
    let uv = |(x, y)| [x as f32 / columns as f32, y as f32 / rows as f32];
    mesh.uvs = Some(Attribute::of_vertices(grid(columns + 1, rows + 1).map(uv).collect()));
    mesh
}

/// A closed, lobed ring of 2 × `columns` × `rows` triangles. Its vertices are repeated along two UV seams.
pub fn ring(columns: u32, rows: u32, seed: u64) -> Mesh {
    sheet(columns, rows, seed, |x, y| {
        let [around, across] =
            [(x, columns), (y, rows)].map(|(at, all)| TAU * f64::from(at % all) / f64::from(all));
        let thickness = 0.35 + 0.12 * (5.0 * around).cos();
        let radius = 1.0 + thickness * across.cos();
        [radius * around.cos(), radius * around.sin(), thickness * across.sin() + 0.15 * (2.0 * around).sin()]
    })
}
