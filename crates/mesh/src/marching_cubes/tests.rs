use std::collections::HashSet;

use nalgebra::Vector3;
use tiepoint_core::testing;

use super::*;

/// A ball in a few scattered bricks of a large lattice, and none elsewhere.
struct Ball {
    corners: Vec<[usize; 3]>,
    counts: Vec<u32>,
    rows: Vec<[u32; ROWS]>,
}

const CENTRE: f32 = 1024.3;
const RADIUS: f32 = 20.0;

fn distance(point: [usize; 3]) -> f32 {
    Vector3::from(point).cast::<f32>().add_scalar(-CENTRE).norm() - RADIUS
}

impl Bricks for Ball {
    fn counts(&self) -> &[u32] {
        &self.counts
    }

    fn rows(&self) -> &[[u32; ROWS]] {
        &self.rows
    }

    fn corner(&self, brick: usize) -> [usize; 3] {
        self.corners[brick]
    }

    fn brick(&self, point: [usize; 3]) -> Option<usize> {
        self.corners.iter().position(|&corner| corner == point.map(|along| along / SIDE * SIDE))
    }
}

impl Field for Ball {
    fn bricks(&self) -> &impl Bricks {
        self
    }

    fn placer(&self, _: [usize; 3]) -> impl Fn(&[CutEdge], &mut [[f32; 3]]) {
        |edges, vertices| {
            for (&CutEdge { start, axis, starts_inside }, vertex) in edges.iter().zip(vertices) {
                let [near, far] =
                    [start, (Vector3::from(start) + Vector3::ith(axis, 1)).into()].map(distance);
                assert_eq!((near < 0.0, far < 0.0), (starts_inside, !starts_inside));
                *vertex = start.map(|along| along as f32);
                vertex[axis] += near / (near - far);
            }
        }
    }
}

#[test]
fn a_sparse_signed_distance_gives_a_closed_ball() {
    let corners = Vec::from_iter(
        [5, 2, 7, 0, 3, 6, 1, 4].map(|at| [0, 1, 2].map(|axis| 992 + (at >> axis & 1) * SIDE)),
    );
    let words = |&[x, y, z]: &[usize; 3]| {
        let bit = |row: usize, bit: usize| {
            u32::from(distance([x + bit, y + row % SIDE, z + row / SIDE]) < 0.0) << bit
        };
        std::array::from_fn(|row| (0..SIDE).map(|at| bit(row, at)).sum())
    };
    let rows: Vec<[u32; ROWS]> = corners.iter().map(words).collect();
    let counts = rows.iter().map(|words| words.iter().map(|word| word.count_ones()).sum()).collect();
    let (ball, context) = (Ball { corners, counts, rows }, testing::cpu());
    let (mut surface, mut mesh) =
        (Isosurface::new(&context, 8).unwrap(), Mesh::new(Vertices::Double(Vec::new()), Vec::new()));
    surface.extract_on_cpu(&context, context.simd(), &ball).unwrap();
    surface.read(|vertex| vertex.map(|along| f64::from(along - CENTRE)), &mut mesh).unwrap();

    let at = |vertex: u32| Vector3::from(mesh.vertices.at(vertex as usize));
    assert!(mesh.triangles.as_flattened().iter().all(|&vertex| (at(vertex).norm() - 20.0).abs() < 0.01));
    let sides: HashSet<_> = mesh.triangles.iter().flat_map(|&[a, b, c]| [(a, b), (b, c), (c, a)]).collect();
    assert!(sides.len() == 3 * mesh.triangles.len() && sides.iter().all(|&(a, b)| sides.contains(&(b, a))));
    let volume: f64 = mesh.triangles.iter().map(|&[a, b, c]| at(a).dot(&at(b).cross(&at(c))) / 6.0).sum();
    assert!((volume / (4.0 / 3.0 * std::f64::consts::PI * 8000.0) - 1.0).abs() < 0.005, "{volume}");
}
