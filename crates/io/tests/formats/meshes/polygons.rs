//! How polygons become triangles.

use std::f64::consts::TAU;

use rand::Rng;
use tiepoint_core::seeded_rng;
use tiepoint_mesh::Mesh;

use crate::meshes::{corners, read_bytes, spread};

/// The ring in a tilted plane, with its own coordinates as UVs. It must give n − 2 triangles and keep every side.
fn cut(ring: &[[f64; 2]]) -> Mesh {
    let values: String = ring.iter().map(|[x, y]| format!("v {x} {y} {}\nvt {x} {y}\n", 2.0 * x)).collect();
    let face: String = (1..=ring.len()).map(|index| format!(" {index}/{index}")).collect();
    let mesh = read_bytes("obj", format!("{values}f{face}\n")).unwrap().mesh;
    let sides: std::collections::HashSet<_> =
        mesh.triangles.iter().flat_map(|&[a, b, c]| [(a, b), (b, c), (c, a)]).collect();
    let count = ring.len() as u32;
    assert_eq!((mesh.triangles.len(), sides.len()), (ring.len() - 2, 3 * (ring.len() - 2)));
    assert!((0..count).all(|corner| sides.contains(&(corner, (corner + 1) % count))));
    assert!(
        spread(&mesh.uvs, &mesh)
            .into_iter()
            .eq(corners(&mesh).into_iter().map(|[x, y, _]| [x as f32, y as f32]))
    );
    mesh
}

/// With every side kept, triangles that all turn one way cover the polygon exactly.
#[track_caller]
fn assert_covered(ring: &[[f64; 2]]) {
    for sign in [1.0, -1.0] {
        let mirrored: Vec<_> = ring.iter().map(|&[x, y]| [sign * x, y]).collect();
        for [a, b, c] in corners(&cut(&mirrored)).as_chunks().0 {
            assert!(
                sign * ((b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])) > 0.0,
                "{a:?} {b:?} {c:?}"
            );
        }
    }
}

#[test]
fn concave_polygons_corners_in_line_and_keyholes_are_covered_from_any_first_corner() {
    let rings: [&[[i32; 2]]; 4] = [
        &[[0, 0], [2, 1], [4, 0], [2, 4]],
        &[[0, 0], [1, 0], [2, 0], [3, 0], [3, 1], [2, 1], [1, 1], [1, 2], [1, 3], [0, 3], [0, 2], [0, 1]],
        &[[0, 0], [1, 0], [2, 0], [3, 0], [1, 2]],
        &[[0, 0], [6, 0], [6, 6], [0, 6], [0, 0], [2, 2], [2, 4], [4, 4], [4, 2], [2, 2]],
    ];
    for ring in rings {
        let mut ring: Vec<_> = ring.iter().map(|corner| corner.map(f64::from)).collect();
        for _ in 0..ring.len() {
            assert_covered(&ring);
            ring.rotate_left(1);
        }
    }
}

#[test]
fn stars_of_any_size_are_covered() {
    let mut rng = seeded_rng(1);
    for count in (4..40).chain([20_000]) {
        let ray = |index| {
            let ((sine, cosine), length) =
                ((TAU * f64::from(index) / f64::from(count)).sin_cos(), rng.random_range(1.0..2.0));
            [length * cosine, length * sine]
        };
        assert_covered(&(0..count).map(ray).collect::<Vec<_>>());
    }
}

#[test]
fn rings_that_cross_or_repeat_themselves_keep_their_count_and_their_sides() {
    let mut rng = seeded_rng(2);
    for count in (4..24).cycle().take(400) {
        let ring: Vec<_> = (0..count).map(|_| [(); 2].map(|()| f64::from(rng.random_range(0..4)))).collect();
        assert_eq!(cut(&ring).vertices.len(), count);
    }
}
