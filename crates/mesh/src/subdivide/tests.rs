use std::collections::BTreeMap;

use nalgebra::{Matrix3, Vector3};
use rand::Rng;
use tiepoint_core::testing::reopen;
use tiepoint_core::{Context, Error, seeded_rng};

use super::reference::Plain;
use super::shapes::{cone, cube, hills, manifolds, tangle};
use super::*;
use crate::synthetic::{ring, sheet};
use crate::{Material, census};

const SCHEMES: [Scheme; 3] = [Scheme::Loop, Scheme::Butterfly, Scheme::Sqrt3];
type Corners = Vec<[Vector3<f64>; 3]>;

fn options(scheme: Scheme, levels: u32) -> SubdivideOptions {
    SubdivideOptions { scheme, levels, ..Default::default() }
}

fn fine(context: &Context, mesh: &Mesh, options: SubdivideOptions) -> Mesh {
    let fine = subdivide(context, mesh, &options).unwrap().mesh;
    fine.validate().unwrap();
    fine
}

fn corners(mesh: &Mesh) -> Corners {
    mesh.triangles
        .iter()
        .map(|triangle| triangle.map(|vertex| mesh.vertices.at(vertex as usize).into()))
        .collect()
}

/// The same triangles, wound the same way, in any order.
#[track_caller]
fn assert_alike(found: &Corners, wanted: &Corners, tolerance: f64) {
    assert_eq!(found.len(), wanted.len());
    let key = |[a, b, c]: &[Vector3<f64>; 3]| (a + b + c).dot(&Vector3::new(0.3, 0.17, 0.11));
    let mut sorted = found.clone();
    sorted.sort_by(|a, b| key(a).total_cmp(&key(b)));
    for triangle in wanted {
        let start = sorted.partition_point(|other| key(other) < key(triangle) - 2.0 * tolerance);
        let mut near =
            sorted[start..].iter().take_while(|other| key(other) <= key(triangle) + 2.0 * tolerance);
        let same = |other: &[Vector3<f64>; 3]| {
            (0..3).any(|turn| (0..3).all(|k| (other[(k + turn) % 3] - triangle[k]).amax() <= tolerance))
        };
        assert!(near.any(same), "{triangle:?} is missing");
    }
}

fn euler(mesh: &Mesh) -> i64 {
    let mut edges = BTreeMap::new();
    for &[a, b, c] in &mesh.triangles {
        edges.extend([(a, b), (b, c), (c, a)].map(|(from, to)| ((from.min(to), from.max(to)), ())));
    }
    (mesh.vertices.len() + mesh.triangles.len()) as i64 - edges.len() as i64
}

fn uv_areas(mesh: &Mesh) -> Vec<f64> {
    let uvs = mesh.uvs.as_ref().unwrap();
    let area = |triangle: &[u32; 3]| {
        let [a, b, c] =
            triangle.map(|index| nalgebra::Vector2::from(uvs.values[index as usize]).cast::<f64>());
        (b - a).perp(&(c - a)) / 2.0
    };
    uvs.indices(&mesh.triangles).iter().map(area).collect()
}

fn one_triangle_by_hand(context: &Context) {
    let mesh = Mesh::new(vec![[0f32, 0.0, 0.0], [8.0, 0.0, 0.0], [0.0, 8.0, 0.0]], vec![[0, 1, 2]]);
    let fine = fine(context, &mesh, options(Scheme::Loop, 1));
    let wanted =
        [[1f32, 1.0], [6.0, 1.0], [1.0, 6.0], [4.0, 0.0], [0.0, 4.0], [4.0, 4.0]].map(|[x, y]| [x, y, 0.0]);
    assert_eq!(fine.vertices, Vertices::Single(wanted.to_vec()));
    assert_eq!(fine.triangles, [[0, 3, 4], [3, 1, 5], [4, 5, 2], [3, 5, 4]]);
    assert_eq!(fine.normals, Some(Attribute::of_vertices(vec![[0.0, 0.0, 1.0]; 6])));
}

fn each_scheme_follows_its_paper(context: &Context) {
    for (mesh, scheme) in manifolds().iter().flat_map(|mesh| SCHEMES.map(|scheme| (mesh, scheme))) {
        for levels in 0..=if scheme == Scheme::Sqrt3 { 5 } else { 4 } {
            let plain = Plain::of(mesh).subdivided(scheme, levels);
            let wanted =
                plain.triangles.iter().map(|triangle| triangle.map(|vertex| plain.points[vertex])).collect();
            for (double, tolerance) in [(false, 4e-6), (true, 1e-13)] {
                let options = SubdivideOptions { double, normals: double, ..options(scheme, levels) };
                assert_alike(&corners(&fine(context, mesh, options)), &wanted, tolerance);
            }
        }
    }
}

fn the_euler_characteristic_is_kept(context: &Context) {
    for (mesh, wanted) in [(ring(6, 4, 1), 0), (hills(4, 3, 2), 1), (cube(), 2)] {
        for (scheme, levels) in
            SCHEMES.into_iter().flat_map(|scheme| [1, 2, 3].map(|levels| (scheme, levels)))
        {
            assert_eq!(euler(&fine(context, &mesh, options(scheme, levels))), wanted);
        }
    }
}

fn affine_maps_commute_with_subdivision(context: &Context) {
    for seed in 0..30 {
        let (mesh, mut rng) = (tangle(seed), seeded_rng(seed));
        let (linear, shift) =
            (Matrix3::from_fn(|_, _| rng.random_range(-1.0..1.0)), Vector3::new(3.0, -2.0, 1.0));
        let map = |vertices: &Vertices| -> Vec<[f64; 3]> {
            vertices.iter().map(|point| (linear * Vector3::from(point) + shift).into()).collect()
        };
        for scheme in SCHEMES {
            let options = SubdivideOptions { double: true, interpolate: seed % 2 == 0, ..options(scheme, 3) };
            let first = fine(context, &Mesh::new(map(&mesh.vertices), mesh.triangles.clone()), options);
            let mut last = fine(context, &mesh, options);
            last.vertices = map(&last.vertices).into();
            assert_alike(&corners(&first), &corners(&last), 1e-11);
        }
    }
}

fn two_levels_are_one_level_twice(context: &Context) {
    for (mesh, scheme) in manifolds().iter().flat_map(|mesh| SCHEMES.map(|scheme| (mesh, scheme))) {
        if scheme != Scheme::Sqrt3 || census(context, mesh).unwrap().boundary_edges == 0 {
            let twice = fine(context, &fine(context, mesh, options(scheme, 1)), options(scheme, 1));
            assert_alike(&corners(&fine(context, mesh, options(scheme, 2))), &corners(&twice), 4e-6);
        }
    }
}

fn old_vertices_are_passed_through(context: &Context) {
    for (index, mesh) in manifolds().into_iter().chain((0..10).map(tangle)).enumerate() {
        let kept =
            fine(context, &mesh, SubdivideOptions { double: true, ..options(Scheme::Loop, 0) }).vertices;
        let solved =
            |scheme, levels, limit| SubdivideOptions { interpolate: true, limit, ..options(scheme, levels) };
        let cases = [
            (options(Scheme::Butterfly, 2), 0.0),
            (solved(Scheme::Loop, 1, false), 1.0),
            (solved(Scheme::Loop, 3, false), 1.0),
            (solved(Scheme::Loop, 2, true), 1.0),
            (solved(Scheme::Sqrt3, 1, false), 1.0),
            (solved(Scheme::Sqrt3, 4, false), 1.0),
        ];
        for (options, inexact) in cases {
            for (double, tolerance) in [(true, 1e-13 * inexact), (false, 1e-5)] {
                let crease_angle = (index % 2 == 1).then_some(50.0);
                let found =
                    fine(context, &mesh, SubdivideOptions { double, crease_angle, ..options }).vertices;
                let miss =
                    kept.iter().zip(found.iter()).map(|(a, b)| (Vector3::from(a) - Vector3::from(b)).amax());
                assert!(miss.fold(0.0, f64::max) <= tolerance, "mesh {index}, {options:?}");
            }
        }
    }
}

fn the_limit_is_where_further_levels_lead(context: &Context) {
    for mesh in [cone(3, true), cone(7, false)] {
        let limit =
            fine(context, &mesh, SubdivideOptions { limit: true, ..options(Scheme::Loop, 1) }).vertices;
        let deep =
            fine(context, &mesh, SubdivideOptions { normals: false, ..options(Scheme::Loop, 8) }).vertices;
        assert!(
            limit.iter().zip(deep.iter()).all(|(a, b)| (Vector3::from(a) - Vector3::from(b)).amax() < 3e-5)
        );
    }
}

fn a_crease_angle_keeps_a_cube(context: &Context) {
    for (scheme, levels) in SCHEMES.into_iter().flat_map(|scheme| [2, 3].map(|levels| (scheme, levels))) {
        let options = SubdivideOptions { crease_angle: Some(30.0), ..options(scheme, levels) };
        let Subdivided { mesh, sharp_edges, .. } = subdivide(context, &cube(), &options).unwrap();
        assert_eq!((sharp_edges, euler(&mesh)), (12, 2));
        let (normals, mut area) = (mesh.normals.as_ref().unwrap(), 0.0);
        for ([a, b, c], indices) in corners(&mesh).into_iter().zip(normals.indices(&mesh.triangles)) {
            area += (b - a).cross(&(c - a)).norm() / 2.0;
            for (corner, &index) in [a, b, c].iter().zip(indices) {
                let normal = Vector3::from(normals.values[index as usize]).cast::<f64>();
                assert!((normal.dot(corner) - 1.0).abs() < 1e-6 && normal.amax() == 1.0);
            }
        }
        assert!((area - 24.0).abs() < 1e-5);
        assert!(
            fine(context, &cube(), SubdivideOptions { split_normals: false, ..options }).normals.is_none()
        );
    }
}

fn a_concave_corner_does_not_fold_and_what_does_is_noticed(context: &Context) {
    let outline =
        [[1.0, 1.0], [1.0, 2.0], [0.0, 2.0], [0.0, 0.0], [2.0, 0.0], [2.0, 1.0]].map(|[x, y]| [x, y, 0.0]);
    let mesh = Mesh::new(outline.to_vec(), (1..5).map(|at| [0, at, at + 1]).collect());
    let sharp = SubdivideOptions { crease_angle: Some(30.0), ..options(Scheme::Loop, 4) };
    let Subdivided { mesh: fine, folded_triangles, .. } = subdivide(context, &mesh, &sharp).unwrap();
    assert!(folded_triangles == 0 && corners(&fine).iter().all(|[a, b, c]| (b - a).cross(&(c - a)).z > 0.0));
    let uneven = sheet(5, 3, 1, |x, y| [f64::from(x / 2 * 50 + x % 2), f64::from(y), 0.0]);
    assert!(subdivide(context, &uneven, &options(Scheme::Butterfly, 3)).unwrap().folded_triangles > 0);
}

fn a_crack_of_rounding_is_noticed_and_can_be_welded(context: &Context) {
    let mut mesh = cube();
    let first = mesh.vertices.at(0);
    mesh.vertices =
        mesh.vertices.iter().chain([[first[0] + 1e-9, first[1], first[2]]]).collect::<Vec<_>>().into();
    mesh.triangles[0][0] = 8;
    let cracked = census(context, &mesh).unwrap();
    assert_eq!((cracked.near_vertices, cracked.boundary_edges), (1, 4));
    let welded =
        subdivide(context, &mesh, &SubdivideOptions { weld: Some(1e-6), ..Default::default() }).unwrap();
    assert_eq!(welded.mesh, fine(context, &cube(), SubdivideOptions::default()));
    // Where three copies of a corner meet, each would be pulled another way.
    let exact = cube();
    let corner = |(index, &vertex): (usize, &u32)| {
        exact.vertices.at(vertex as usize).map(|at| at + 1e-9 * index as f64)
    };
    let mut soup = cube();
    soup.vertices = exact.triangles.as_flattened().iter().enumerate().map(corner).collect::<Vec<_>>().into();
    soup.triangles = (0..exact.triangles.len() as u32).map(|face| [0, 1, 2].map(|k| 3 * face + k)).collect();
    let open_edges = |weld| {
        subdivide(context, &soup, &SubdivideOptions { weld, ..Default::default() })
            .unwrap()
            .census
            .boundary_edges
    };
    assert_eq!([None, Some(0.0)].map(open_edges), [0, 36]);
}

fn normals_are_those_of_the_faces_around(context: &Context) {
    for (scheme, levels) in SCHEMES.into_iter().flat_map(|scheme| [1, 2, 3].map(|levels| (scheme, levels))) {
        for mesh in [hills(5, 4, 1), ring(6, 5, 2)].into_iter().chain((0..6).map(tangle)) {
            let mesh = fine(context, &mesh, SubdivideOptions { double: true, ..options(scheme, levels) });
            let normals = mesh.normals.as_ref().unwrap();
            let mut sums = vec![Vector3::zeros(); normals.values.len()];
            for ([a, b, c], indices) in corners(&mesh).into_iter().zip(normals.indices(&mesh.triangles)) {
                indices.iter().for_each(|&index| sums[index as usize] += (b - a).cross(&(c - a)));
            }
            for (sum, normal) in sums.iter().zip(&normals.values) {
                assert!((Vector3::from(*normal).norm() - 1.0).abs() < 1e-6);
                assert!((sum - sum.norm() * Vector3::from(*normal).cast()).norm() < 1e-6);
            }
        }
    }
}

fn a_messy_copy_gives_the_clean_surface(context: &Context) {
    let (mut clean, mut rng) = (ring(8, 5, 1), seeded_rng(1));
    clean.uvs = None;
    let mut positions: Vec<[f64; 3]> = corners(&clean).into_iter().flatten().map(Into::into).collect();
    let mut triangles: Vec<[u32; 3]> = (0..80).map(|face| [3 * face, 3 * face + 1, 3 * face + 2]).collect();
    triangles.iter_mut().step_by(3).for_each(|triangle| triangle.reverse());
    positions.push([9.0; 3]);
    for degenerate in [[0, 0, 1], [7, 7, 7], [240, 5, 240]] {
        triangles.insert(rng.random_range(0..triangles.len()), degenerate);
    }
    let messy = Mesh::new(positions, triangles);
    let (repeated_vertices, unused_vertices, degenerate_triangles, reversed_triangles) = (200, 1, 3, 27);
    let wanted = Census {
        repeated_vertices,
        unused_vertices,
        degenerate_triangles,
        reversed_triangles,
        ..Census::default()
    };
    assert_eq!(census(context, &messy).unwrap(), wanted);
    for scheme in SCHEMES {
        let (mut found, options) = (corners(&fine(context, &messy, options(scheme, 2))), options(scheme, 2));
        assert_eq!(found.len(), options.triangles(83).unwrap());
        found.retain(|[a, b, c]| a != b || b != c);
        assert_alike(&found, &corners(&fine(context, &clean, options)), 4e-6);
    }
}

fn sheets_stay_joined_where_they_meet(context: &Context) {
    // Three pages on the spine 0-1-2, and a triangle that touches one at vertex 3.
    let positions = vec![
        [0.0, 0.0, 0.0],
        [0.4, 0.0, 1.0],
        [0.0, 0.0, 2.0],
        [2.0, 0.0, 1.0],
        [-1.0, 1.0, 1.0],
        [-1.0, -1.0, 1.0],
        [3.0, 1.0, 0.0],
        [3.0, 1.0, 2.0],
    ];
    let pages = [3, 4, 5].into_iter().flat_map(|tip| [[0, 1, tip], [1, 2, tip]]);
    let mesh = Mesh::new(positions, pages.chain([[3, 6, 7]]).collect());
    let Subdivided { mesh: fine, census: before, .. } =
        subdivide(context, &mesh, &options(Scheme::Loop, 1)).unwrap();
    assert_eq!(
        before,
        Census { boundary_edges: 9, non_manifold_edges: 2, bow_tie_vertices: 1, ..Census::default() }
    );
    assert_eq!(
        census(context, &fine).unwrap(),
        Census { boundary_edges: 18, non_manifold_edges: 4, ..before }
    );
    assert_eq!(
        [0, 2, 3].map(|vertex| fine.vertices.at(vertex)),
        [0, 2, 3].map(|vertex| mesh.vertices.at(vertex))
    );
    assert!((fine.vertices.at(1)[0] - 0.3).abs() < 1e-6);

    let band = sheet(9, 1, 1, |x, y| {
        let (angle, side) = (std::f64::consts::TAU * f64::from(x % 9) / 9.0, f64::from(y ^ (x / 9)) - 0.5);
        let radius = 2.0 + side * (angle / 2.0).cos();
        [radius * angle.cos(), radius * angle.sin(), side * (angle / 2.0).sin()]
    });
    let one_sided = subdivide(context, &band, &options(Scheme::Loop, 2)).unwrap();
    assert_eq!((one_sided.census.non_manifold_edges, euler(&one_sided.mesh)), (1, 0));
}

fn textures_colours_and_materials_are_kept(context: &Context) {
    let mut mesh = ring(8, 6, 1);
    mesh.materials = vec![Material::new("one"), Material::new("two")];
    mesh.parts = vec![Part::new(Some(0), 0..32), Part::new(Some(1), 32..97)];
    mesh.triangles.insert(40, [3, 3, 4]);
    mesh.triangles[5].reverse();
    let by_part = (0..97).map(|triangle| [u32::from(triangle >= 32); 3]).collect();
    mesh.colours =
        Some(Attribute { values: vec![[255, 0, 0, 255], [0, 9, 200, 30]], corners: Some(by_part) });
    for (scheme, levels) in SCHEMES.into_iter().flat_map(|scheme| [1, 2, 3].map(|levels| (scheme, levels))) {
        let options =
            SubdivideOptions { limit: scheme == Scheme::Loop && levels == 2, ..options(scheme, levels) };
        let (fine, border) = (fine(context, &mesh, options), options.triangles(32).unwrap());
        let (areas, colours) = (uv_areas(&fine), fine.colours.as_ref().unwrap());
        assert_eq!(fine.parts[0].triangles, 0..border);
        assert!(areas.iter().all(|&area| area >= 0.0) && (areas.iter().sum::<f64>() - 1.0).abs() < 1e-5);
        assert!((areas[..border].iter().sum::<f64>() - 1.0 / 3.0).abs() < 1e-5);
        for (triangle, indices) in
            colours.indices(&fine.triangles).iter().enumerate().filter(|(at, _)| areas[*at] > 0.0)
        {
            let wanted = mesh.colours.as_ref().unwrap().values[usize::from(triangle >= border)];
            assert_eq!(indices.map(|index| colours.values[index as usize]), [wanted; 3]);
        }
    }
}

fn a_texture_slides_with_its_vertices(context: &Context) {
    let mut mesh = sheet(9, 9, 1, |x, y| [f64::from(x) / 9.0, f64::from(y) / 9.0, 0.0]);
    let shade = |[x, y, _]: [f64; 3]| [(x * 252.0).round() as u8, (y * 252.0).round() as u8, 7, 255];
    mesh.colours = Some(Attribute::of_vertices(mesh.vertices.iter().map(shade).collect()));
    for scheme in [Scheme::Loop, Scheme::Sqrt3] {
        let fine = fine(context, &mesh, SubdivideOptions { crease_angle: Some(45.0), ..options(scheme, 3) });
        let (uvs, colours) = (fine.uvs.as_ref().unwrap(), fine.colours.as_ref().unwrap());
        for (point, &index) in
            corners(&fine).as_flattened().iter().zip(uvs.indices(&fine.triangles).as_flattened())
        {
            assert!((nalgebra::Vector2::from(uvs.values[index as usize]).cast() - point.xy()).amax() < 1e-6);
        }
        assert!(colours.corners.is_none());
        for (point, colour) in fine.vertices.iter().zip(&colours.values) {
            assert!(shade(point).iter().zip(colour).all(|(wanted, &found)| wanted.abs_diff(found) <= 1));
        }
    }
}

fn map_coordinates_keep_their_millimetres(context: &Context) {
    let (near, far) = (hills(5, 4, 1), Vector3::new(500_000.123, 5_400_000.456, 300.0));
    let moved: Vec<[f64; 3]> =
        near.vertices.iter().map(|point| (Vector3::from(point) + far).into()).collect();
    for scheme in SCHEMES {
        let found =
            corners(&fine(context, &Mesh::new(moved.clone(), near.triangles.clone()), options(scheme, 2)));
        let back = found.iter().map(|triangle| triangle.map(|point| point - far)).collect();
        assert_alike(&back, &corners(&fine(context, &near, options(scheme, 2))), 4e-6);
    }
}

fn a_kept_subdivision_takes_new_positions(context: &Context) {
    let (rest, options) = (tangle(3), SubdivideOptions { interpolate: true, ..options(Scheme::Loop, 2) });
    let kept = Subdivision::new(context, &rest, &options).unwrap();
    let bent: Vec<_> = rest.vertices.iter().map(|[x, y, z]| [x, y + x * x, z]).collect();
    let wanted = fine(context, &Mesh::new(bent.clone(), rest.triangles.clone()), options);
    assert_eq!(kept.apply(context, &bent.clone().into()).unwrap(), (wanted.vertices, wanted.normals));
    assert_eq!(kept.triangles().unwrap(), wanted.triangles);
    assert!(matches!(kept.apply(context, &bent[1..].to_vec().into()), Err(Error::InvalidInput(_))));
}

fn devices_and_threads_agree(context: &Context) {
    let (mesh, serial) = (ring(60, 41, 1), reopen(&tiepoint_core::testing::cpu(), Some(1), None));
    for scheme in SCHEMES {
        let options = SubdivideOptions { crease_angle: Some(12.0), ..options(scheme, 3) };
        let (found, wanted) =
            (fine(&reopen(context, Some(3), None), &mesh, options), fine(&serial, &mesh, options));
        assert!(found.triangles == wanted.triangles && found.uvs == wanted.uvs);
        if scheme == Scheme::Butterfly && context.device() != Device::Cpu {
            assert_alike(&corners(&found), &corners(&wanted), 1e-6);
        } else {
            assert!(found == wanted, "{scheme:?}");
        }
    }
}

fn what_cannot_be_done_is_refused(context: &Context) {
    let refusal =
        |context: &Context, mesh: &Mesh, options| subdivide(context, mesh, &options).unwrap_err().to_string();
    let once = SubdivideOptions::default();
    assert!(refusal(context, &cube(), options(Scheme::Loop, 14)).contains("3221225472 triangles"));
    assert!(refusal(context, &cube(), options(Scheme::Sqrt3, u32::MAX)).contains("at most 16 levels"));
    let small = reopen(context, None, Some(1 << 24));
    assert!(refusal(&small, &cube(), options(Scheme::Loop, 9)).contains("3145728 triangles, which need"));
    assert!(
        refusal(context, &cube(), SubdivideOptions { limit: true, ..options(Scheme::Sqrt3, 1) })
            .contains("limit")
    );
    assert!(
        refusal(context, &cube(), SubdivideOptions { crease_angle: Some(f64::NAN), ..once })
            .contains("angle")
    );
    let points = |last: f64| vec![[0.0; 3], [1.0; 3], [0.0, last, 0.0]];
    assert!(
        refusal(context, &Mesh::new(points(1.0), vec![[0, 1, 3]]), once).contains("triangle 0 uses vertex 3")
    );
    assert!(refusal(context, &Mesh::new(points(f64::NAN), vec![[0, 1, 2]]), once).contains("vertex 2"));
    assert!(refusal(context, &Mesh::new(points(0.0), vec![[0, 1, 2]]), once).contains("three different"));
    assert!(refusal(context, &Mesh::new(points(1.0), vec![]), once).contains("0 triangles"));
}

tiepoint_core::device_tests!(pipeline:
    one_triangle_by_hand,
    each_scheme_follows_its_paper,
    the_euler_characteristic_is_kept,
    affine_maps_commute_with_subdivision,
    two_levels_are_one_level_twice,
    old_vertices_are_passed_through,
    the_limit_is_where_further_levels_lead,
    a_crease_angle_keeps_a_cube,
    a_concave_corner_does_not_fold_and_what_does_is_noticed,
    a_crack_of_rounding_is_noticed_and_can_be_welded,
    normals_are_those_of_the_faces_around,
    a_messy_copy_gives_the_clean_surface,
    sheets_stay_joined_where_they_meet,
    textures_colours_and_materials_are_kept,
    a_texture_slides_with_its_vertices,
    map_coordinates_keep_their_millimetres,
    a_kept_subdivision_takes_new_positions,
    devices_and_threads_agree,
    what_cannot_be_done_is_refused,
);
