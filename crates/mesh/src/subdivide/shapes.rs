//! The meshes that subdivision is tested on.

use rand::Rng;
use tiepoint_core::seeded_rng;

use crate::Mesh;
use crate::synthetic::{ring, sheet};

pub fn hills(columns: u32, rows: u32, seed: u64) -> Mesh {
    sheet(columns, rows, seed, |x, y| {
        let (x, y) = (f64::from(x), f64::from(y));
        [x + 0.2 * (3.0 * y).sin(), y + 0.1 * (2.0 * x).cos(), (x + 0.5 * y).sin()]
    })
}

/// `sides` triangles around a tip, and as many around a second if it is closed.
pub fn cone(sides: u32, closed: bool) -> Mesh {
    let rim = |at: u32| std::f64::consts::TAU * f64::from(at) / f64::from(sides);
    let rim = (0..sides).map(|at| [rim(at).cos(), rim(at).sin(), 0.1 * f64::from(at % 3)]);
    let tips = [[0.1, 0.0, 1.0], [0.0, 0.2, -1.0]].into_iter().take(1 + usize::from(closed));
    let top = (0..sides).map(|at| [at, (at + 1) % sides, sides]);
    let bottom = (0..sides).filter(|_| closed).map(|at| [(at + 1) % sides, at, sides + 1]);
    Mesh::new(rim.chain(tips).collect::<Vec<_>>(), top.chain(bottom).collect())
}

pub fn cube() -> Mesh {
    let corner = |bits: u32| [bits & 1, bits >> 1 & 1, bits >> 2].map(|bit| f64::from(2 * bit) - 1.0);
    let quads = [[0, 2, 3, 1], [4, 5, 7, 6], [0, 1, 5, 4], [2, 6, 7, 3], [0, 4, 6, 2], [1, 3, 7, 5]];
    let triangles = quads.iter().flat_map(|&[a, b, c, d]| [[a, b, c], [a, c, d]]).collect();
    Mesh::new((0..8).map(corner).collect::<Vec<_>>(), triangles)
}

/// Random triangles among a few vertices: edges of many faces, bow ties, clashing winding and repeated corners.
pub fn tangle(seed: u64) -> Mesh {
    let mut rng = seeded_rng(seed);
    let count = rng.random_range(5..14);
    let positions: Vec<[f64; 3]> = (0..count).map(|_| rng.random()).collect();
    let triangles = (0..rng.random_range(3..25)).map(|_| [0; 3].map(|_| rng.random_range(0..count)));
    Mesh::new(positions, [[0, 1, 2]].into_iter().chain(triangles.collect::<Vec<_>>()).collect())
}

pub fn manifolds() -> Vec<Mesh> {
    let triangle = Mesh::new(vec![[0.0, 0.0, 0.0], [1.0, 0.0, 0.2], [0.0, 1.0, 0.5]], vec![[0, 1, 2]]);
    let strips = (0..3).map(|seed| hills(7, 1, seed));
    [triangle, hills(6, 5, 1), hills(3, 2, 2), ring(7, 5, 3), cone(3, true), cone(4, false), cone(23, true)]
        .into_iter()
        .chain(strips)
        .collect()
}
