//! An STL file's vertices are welded where they differ by rounding, and nowhere else.

use rand::Rng;
use tiepoint_core::seeded_rng;
use tiepoint_mesh::Mesh;

use crate::meshes::{Folder, UTM, corners, read_bytes, terrain};

fn text(corners: &[[f64; 3]], spell: impl Fn(f64) -> String) -> String {
    let vertex = |corner: &[f64; 3]| format!("vertex {}\n", corner.map(&spell).join(" "));
    let facet = |three: &[[f64; 3]]| {
        format!("facet\nouter loop\n{}endloop\nendfacet\n", three.iter().map(vertex).collect::<String>())
    };
    format!("solid\n{}endsolid\n", corners.chunks(3).map(facet).collect::<String>())
}

fn vertices_in_text(corners: &[[f64; 3]], spell: impl Fn(f64) -> String) -> usize {
    read_bytes("stl", text(corners, spell)).unwrap().mesh.vertices.len()
}

fn vertices_in_binary(corners: Vec<[f64; 3]>) -> usize {
    let (folder, triangles) =
        (Folder::new(), (0..corners.len() as u32).step_by(3).map(|a| [a, a + 1, a + 2]).collect());
    folder.save_mesh("a.stl", &Mesh::new(corners, triangles));
    folder.read_mesh("a.stl").mesh.vertices.len()
}

#[test]
fn copies_that_differ_by_rounding_become_one_vertex() {
    let shaken = |corner: [f64; 3], by: f64| {
        let mut rng = seeded_rng(1);
        let all = corners(&terrain(9, corner)).into_iter();
        all.map(|corner| corner.map(|value| value + by * (rng.random::<f64>() - 0.5))).collect::<Vec<_>>()
    };
    assert_eq!(vertices_in_binary(shaken([0.0; 3], 1e-6)), 100);
    assert_eq!(vertices_in_binary(shaken([5000.0; 3], 5e-4)), 100);
    assert_eq!(vertices_in_text(&shaken([0.0; 3], 1e-6), |value| format!("{value:.6e}")), 100);
    assert_eq!(vertices_in_text(&shaken([200.0; 3], 1e-4), |value| format!("{value:.5e}")), 100);
    assert_eq!(vertices_in_text(&shaken(UTM, 1e-3), |value| format!("{value:.3}")), 100);
}

#[test]
fn small_features_and_real_gaps_stay() {
    let tetrahedron = |side: f64, x: f64| {
        let points = [[x, 0.0, 0.0], [x + side, 0.0, 0.0], [x, side, 0.0], [x, 0.0, side]];
        [0, 2, 1, 0, 1, 3, 0, 3, 2, 1, 2, 3].map(|point| points[point]).to_vec()
    };
    // Closed solids stay apart however near they are, and a tiny open piece keeps its size.
    let solids = [tetrahedron(100.0, 1e-6), tetrahedron(-100.0, -1e-6), tetrahedron(1e-7, 0.0)[..9].into()];
    assert_eq!(vertices_in_binary(solids.concat()), 12);
    let sheets = |[x, y, z]: [f64; 3], gap: f64| {
        [0.0, gap].map(|up| [[x, y, z + up], [x + 100.0, y, z + up], [x, y + 100.0, z + up]]).concat()
    };
    assert_eq!(vertices_in_binary(sheets([0.0; 3], 1e-3)), 6);
    assert_eq!(vertices_in_text(&sheets([0.0; 3], 1.0), |value| value.to_string()), 6);
    assert_eq!(vertices_in_text(&sheets(UTM, 0.02), |value| format!("{value:.3}")), 6);
}
