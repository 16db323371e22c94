use std::collections::HashSet;
use std::f64::consts::PI;

use nalgebra::Vector3;
use rand::Rng;
use tiepoint_core::testing::cpu;
use tiepoint_core::{device_tests, seeded_rng};
use tiepoint_image::Image;

use super::*;
use crate::synthetic::{Ball, camera_at, cameras_around, silhouette};

device_tests!(blocks_give_what_single_voxels_give, noise_gives_a_closed_surface_and_the_same_on_every_device);
device_tests!(pipeline: a_sphere_has_its_volume, the_bounds_cut_a_hull_flat, frames_do_not_affect_each_other);

const SIZE: [usize; 2] = [162, 121];
const BALL: Ball = Ball { centre: [0.1, -0.05, 0.0], radius: 0.7, density: 1.0 };
const CUBE: Option<[[f64; 3]; 2]> = Some([[-1.0; 3], [1.0; 3]]);

fn masks(cameras: &[Camera], balls: &[Ball]) -> Vec<Silhouette> {
    cameras.iter().map(|camera| silhouette(camera, SIZE, balls)).collect()
}

fn mask(shows_object: impl Fn(usize, usize) -> bool) -> Silhouette {
    Silhouette::new(SIZE[0], SIZE[1], shows_object).unwrap()
}

/// Asserts that each side of a triangle is met once in each direction, and that every vertex is used.
fn enclosed_volume(mesh: &Mesh) -> f64 {
    let sides: HashSet<_> = mesh.triangles.iter().flat_map(|&[a, b, c]| [(a, b), (b, c), (c, a)]).collect();
    assert!(
        sides.len() == 3 * mesh.triangles.len()
            && sides.iter().all(|&(a, b)| a != b && sides.contains(&(b, a)))
    );
    assert_eq!(sides.iter().map(|side| side.0).collect::<HashSet<_>>().len(), mesh.vertices.len());
    let corner =
        |index: u32| Vector3::from(mesh.vertices.at(index as usize)) - Vector3::from(mesh.vertices.at(0));
    mesh.triangles.iter().map(|&[a, b, c]| corner(a).dot(&corner(b).cross(&corner(c))) / 6.0).sum()
}

fn lenses() -> [Distortion; 4] {
    let mut lenses = [Distortion::default(); 4];
    let [_, barrel, rational, fisheye] = &mut lenses;
    barrel.radial[0] = -0.9;
    (rational.radial, rational.divisor, rational.tangential) =
        ([0.2, -0.1, 0.02, 0.0], [0.1, 0.0, 0.01], [0.01, -0.02]);
    (fisheye.fisheye, fisheye.radial, fisheye.prism) = (true, [0.05, 0.01, 0.0, -0.001], [0.01, 0.02]);
    lenses
}

fn blocks_give_what_single_voxels_give(context: &Context) {
    let mut rng = seeded_rng(3);
    for (views, resolution, tolerance) in [(5, 100, 0), (9, 63, 1), (70, 64, 3), (3, 31, 0), (2, 2, 1)] {
        let mut cameras = cameras_around(views, 4.0, SIZE);
        cameras[0] = camera_at("inside the grid", [0.9, 0.2, 0.9], SIZE);
        cameras[1].intrinsics[0][1] = 7.0;
        cameras
            .iter_mut()
            .zip(lenses().into_iter().cycle())
            .for_each(|(camera, lens)| camera.distortion = lens);
        let mut ball = || Ball {
            centre: [0; 3].map(|_| rng.random_range(-0.6..0.6)),
            radius: rng.random_range(0.1..0.7),
            ..BALL
        };
        let silhouettes = masks(&cameras, &[ball(), ball(), ball(), BALL]);
        let carver = Carver::new(
            context,
            &cameras,
            &silhouettes,
            &HullOptions { bounds: CUBE, resolution, tolerance },
        )
        .unwrap();
        let (mut found, mut count) = (Occupancy::default(), 0);
        carver.read_voxels(&mut found).unwrap();
        for z in 0..resolution {
            for (at, stays) in carver.plain_layer(z).enumerate() {
                assert_eq!(found.contains([at % resolution, at / resolution, z]), stays, "{views} views");
                count += u64::from(stays);
            }
        }
        assert!(count > 0 && carver.voxels() == count);
    }
}

#[test]
fn a_voxel_falls_on_its_nearest_pixel() {
    // Voxel centres at x = 0.5 and 1.5 fall on columns 1.4 and 2.6.
    let camera = Camera::new(
        "a",
        [[1.2, 0.0, 0.8], [0.0, 0.1, 0.0], [0.0, 0.0, 1.0]],
        [[1.0, 0.0, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0], [0.0, 0.0, 1.0, 1.0]],
    );
    let options =
        HullOptions { bounds: Some([[0.0, -1.0, -1e-3], [2.0, 1.0, 1e-3]]), resolution: 2, tolerance: 0 };
    let voxels = |width, column| {
        let silhouette = Silhouette::new(width, 1, |x, _| x == column).unwrap();
        Carver::new(&cpu(), std::slice::from_ref(&camera), &[silhouette], &options).unwrap().voxels()
    };
    assert_eq!(
        [voxels(4, 0), voxels(4, 1), voxels(4, 2), voxels(4, 3), voxels(3, 0), voxels(3, 1)],
        [0, 4, 0, 4, 4, 8]
    );
}

fn noise_gives_a_closed_surface_and_the_same_on_every_device(context: &Context) {
    let (mut cameras, mut rng) = (cameras_around(2, 3.0, SIZE), seeded_rng(5));
    cameras[1].distortion = lenses()[3];
    for (resolution, tolerance, share) in [(40, 0, 0.7), (64, 1, 0.3), (31, 0, 0.9)] {
        let noise: Vec<_> = (0..2 * SIZE[0] * SIZE[1]).map(|_| rng.random_bool(share)).collect();
        let silhouettes = [0, 1].map(|view| mask(|x, y| noise[2 * (y * SIZE[0] + x) + view]));
        let options = HullOptions { bounds: CUBE, resolution, tolerance };
        let [found, reference] =
            [context, &cpu()].map(|device| hull(device, &cameras, &silhouettes, &options).unwrap());
        assert!((enclosed_volume(&found.mesh) / found.volume - 1.0).abs() < 0.3);
        assert!(
            found.mesh.vertices == reference.mesh.vertices
                && found.mesh.triangles == reference.mesh.triangles
        );
    }
}

fn a_sphere_has_its_volume(context: &Context) {
    for distortion in lenses() {
        let mut cameras = cameras_around(40, 3.5, SIZE);
        cameras.iter_mut().for_each(|camera| camera.distortion = distortion);
        let options = HullOptions { resolution: 48, ..Default::default() };
        let found = hull(context, &cameras, &masks(&cameras, &[BALL]), &options).unwrap();
        let truth = 4.0 / 3.0 * PI * BALL.radius.powi(3);
        // Each view may carve half a pixel too deep, which is 3.7% of the volume.
        assert!(
            [found.volume, enclosed_volume(&found.mesh)]
                .iter()
                .all(|volume| (volume / truth - 1.0).abs() < 0.03)
        );
        let off = |vertex| (Vector3::from(vertex) - Vector3::from(BALL.centre)).norm() - BALL.radius;
        assert!(
            found.mesh.vertices.iter().all(|vertex| off(vertex).abs() < 0.02) && found.warnings.is_empty(),
            "{:?}",
            found.warnings
        );
        assert!((0..3).all(|axis| found.bounds[1][axis] - found.bounds[0][axis] < 2.0));
    }
}

fn the_bounds_cut_a_hull_flat(context: &Context) {
    let (mut cameras, far) = (cameras_around(4, 9.0, SIZE), [5e5, 4e6, 0.0]);
    for row in cameras.iter_mut().flat_map(|camera| &mut camera.camera_from_world) {
        row[3] -= row[0] * far[0] + row[1] * far[1];
    }
    for resolution in [31, 32, 96] {
        let options = HullOptions { bounds: Some([far, far.map(|at| at + 1.0)]), resolution, tolerance: 0 };
        let found = hull(context, &cameras, &vec![mask(|_, _| true); 4], &options).unwrap();
        assert!(
            found.voxels == resolution.pow(3) as u64 && (enclosed_volume(&found.mesh) - 1.0).abs() < 0.002
        );
        assert_eq!(found.warnings, ["the hull touches the bounds, and is cut flat there"]);
    }
}

fn frames_do_not_affect_each_other(context: &Context) {
    let (cameras, options) =
        (cameras_around(6, 4.0, SIZE), HullOptions { bounds: CUBE, resolution: 90, tolerance: 0 });
    let frames = [0.3, 0.9, 0.0, 0.5].map(|radius| masks(&cameras, &[Ball { radius, ..BALL }]));
    let mut carver = Carver::new(context, &cameras, &frames[0], &options).unwrap();
    for frame in &frames {
        let mut fresh = Carver::new(context, &cameras, frame, &options).unwrap();
        assert_eq!(carver.carve(frame).unwrap(), fresh.voxels());
        let (reused, fresh) = (carver.mesh().unwrap(), fresh.mesh().unwrap());
        assert!(reused.vertices == fresh.vertices && reused.triangles == fresh.triangles);
    }
    assert!(carver.carve(&frames[0][1..]).is_err());
}

#[test]
fn a_flawed_mask_is_named_or_tolerated() {
    let (cameras, context) = (cameras_around(12, 4.0, SIZE), cpu());
    let sound = masks(&cameras, &[BALL]);
    let with = |flawed: &Silhouette, bounds, tolerance| {
        let silhouettes = [&sound[..7], std::slice::from_ref(flawed), &sound[8..]].concat();
        hull(&context, &cameras, &silhouettes, &HullOptions { bounds, resolution: 40, tolerance })
    };
    let whole = with(&sound[7], CUBE, 0).unwrap().volume;
    let flaws = [
        mask(|x, y| !sound[7].contains(x, y)),
        mask(|_, _| false),
        mask(|x, y| (5..9).contains(&x) && (5..9).contains(&y)),
        mask(|x, y| sound[7].contains(x, y) && x < 65),
    ];
    for (flawed, bounds) in flaws.iter().flat_map(|flawed| [(flawed, CUBE), (flawed, None)]) {
        let Err(Error::NoReliableResult(said)) = with(flawed, bounds, 0) else { panic!("{bounds:?}") };
        assert!(said.contains("view7.png"), "{said}");
        assert!((with(flawed, bounds, 1).unwrap().volume / whole - 1.0).abs() < 0.05);
    }
    let squeezed: Vec<_> = sound.iter().map(|sound| mask(|x, y| sound.contains(x * 9 / 8, y))).collect();
    assert!(
        hull(&context, &cameras, &squeezed, &HullOptions::default())
            .unwrap_err()
            .to_string()
            .contains("fills only")
    );
    let cluttered =
        with(&mask(|x, y| sound[7].contains(x, y) || (5..30).contains(&x) && (20..80).contains(&y)), CUBE, 0)
            .unwrap();
    assert!(
        cluttered.warnings.concat().contains("view7.png") && (cluttered.volume / whole - 1.0).abs() < 0.01
    );
    let inverted: Vec<_> = sound.iter().map(|sound| mask(|x, y| !sound.contains(x, y))).collect();
    assert!(
        hull(&context, &cameras, &inverted, &HullOptions::default())
            .unwrap_err()
            .to_string()
            .contains("inverted")
    );
    let bounded = HullOptions { bounds: CUBE, ..HullOptions::default() };
    assert!(hull(&context, &cameras, &inverted, &bounded).unwrap_err().to_string().contains("inverted"));
    let alone = hull(&context, &cameras[..1], &sound[..1], &HullOptions::default());
    assert!(alone.unwrap_err().to_string().contains("--bounds"));
}

#[test]
fn a_mask_may_be_scaled_but_not_turned() {
    let (mut cameras, options) =
        (cameras_around(8, 4.0, SIZE), HullOptions { bounds: CUBE, resolution: 40, tolerance: 0 });
    let silhouettes = masks(&cameras, &[BALL]);
    let volume = hull(&cpu(), &cameras, &silhouettes, &options).unwrap().volume;
    for (camera, large) in cameras.iter_mut().zip(cameras_around(8, 4.0, SIZE.map(|side| 3 * side))) {
        *camera = large;
        camera.size = Some(SIZE.map(|side| 3 * side));
    }
    assert!((hull(&cpu(), &cameras, &silhouettes, &options).unwrap().volume / volume - 1.0).abs() < 1e-4);
    cameras[2].size = Some([SIZE[1], SIZE[0]]);
    assert!(
        hull(&cpu(), &cameras, &silhouettes, &options)
            .unwrap_err()
            .to_string()
            .contains("view2.png is for 121 x 162")
    );
}

#[test]
fn masks_of_any_two_levels_and_photos_on_any_colour_give_the_object() {
    let [width, height] = SIZE;
    let truth = silhouette(&camera_at("a", [0.0, 0.0, 4.0], SIZE), SIZE, &[BALL]);
    let image = |bands: usize, value: &dyn Fn(bool, usize, usize) -> u8| {
        let values = (0..width * height * bands)
            .map(|at| value(truth.contains(at / bands % width, at / bands / width), at / bands, at % bands));
        Image::new(width, height, bands, values.collect()).unwrap()
    };
    let mut clear = image(4, &|object, at, band| if band == 3 { 255 * u8::from(object) } else { at as u8 });
    clear.alpha = true;
    let (ones, noisy) = (
        image(1, &|object, _, _| object.into()),
        image(1, &|object, at, _| 240 * u8::from(object) + at as u8 % 9),
    );
    for mask in [ones, noisy, image(3, &|object, _, band| 128 * u8::from(object && band == 0)), clear] {
        assert_eq!(Silhouette::of_mask(&mask).unwrap(), truth);
    }
    // With a speck, a hole and a crack.
    let photo = image(3, &|object, at, band| {
        let missing = at == 9800 || at % width == 75 && (50..70).contains(&(at / width));
        if object && !missing || at == 1000 {
            100 + (at % 150) as u8
        } else {
            [20, 200, 30][band] + at as u8 % 5
        }
    });
    for threshold in [Threshold::Auto, Threshold::Share(0.1)] {
        assert_eq!(Silhouette::of_photo(&photo, threshold).unwrap(), truth);
    }
    let shaded = image(1, &|object, at, _| u8::from(object) * (40 + (at % 200) as u8));
    assert!(Silhouette::of_mask(&shaded).unwrap_err().to_string().contains("--threshold"));
}
