//! The whole pipeline, on painted heads.

use nalgebra::{Matrix3, Vector2, Vector3};
use tiepoint_core::testing::{cpu, reopen};
use tiepoint_core::{Context, Error};
use tiepoint_image::{Image, Samples};
use tiepoint_mesh::Scheme;

use crate::layout::{POINTS, PUPILS};
use crate::synthetic::Head;
use crate::*;

const SIZE: [usize; 2] = [600, 700];

fn bytes(image: &Image) -> &[u8] {
    let Samples::U8(bytes) = image.samples() else { panic!("8 bits are due") };
    bytes
}

/// A photo of `size` whose pixels come from `source` of their place in `photo`.
fn remapped(photo: &Image, size: [usize; 2], source: impl Fn(Vector2<f64>) -> Vector2<f64>) -> Image {
    let pixel = |at: usize| {
        let from = source(Vector2::new(at % size[0], at / size[0]).cast());
        let (x, y) = (
            (from.x.round() as usize).min(photo.width() - 1),
            (from.y.round() as usize).min(photo.height() - 1),
        );
        bytes(photo).as_chunks::<3>().0[y * photo.width() + x]
    };
    Image::new(size[0], size[1], 3, (0..size[0] * size[1]).flat_map(pixel).collect::<Vec<u8>>()).unwrap()
}

/// The mean distance of the visible points from the truth, in pixels.
fn miss(found: &Landmarks, truth: &[[f64; 2]], back: impl Fn(Vector2<f64>) -> Vector2<f64>) -> f64 {
    let seen: Vec<usize> = (0..truth.len()).filter(|&point| found.visible[point]).collect();
    seen.iter()
        .map(|&point| (back(found.points[point].into()) - Vector2::from(truth[point])).norm())
        .sum::<f64>()
        / seen.len() as f64
}

fn build(context: &Context, photos: &[&Image], options: FaceOptions) -> Result<Face, Error> {
    let photos: Vec<_> =
        photos.iter().zip(["first", "second"]).map(|(image, name)| FacePhoto::new(image, name)).collect();
    face(context, &LandmarkModel::built_in(), &photos, &options)
}

/// The mean distance from the true head's vertices, in millimetres, once the landmarks are laid on its own.
fn surface_error(face: &Face, head: &Head) -> f64 {
    let found: Vec<Vector3<f64>> = face.mesh.vertices.iter().map(Vector3::from).collect();
    let [from, to] =
        [&found, &head.vertices].map(|points| points[..POINTS].iter().sum::<Vector3<f64>>() / POINTS as f64);
    let pairs = || found.iter().zip(&head.vertices).take(POINTS).map(|(a, b)| (a - from, b - to));
    let parts = pairs().map(|(a, b)| b * a.transpose()).sum::<Matrix3<f64>>().svd(true, true);
    let map = parts.u.unwrap() * parts.v_t.unwrap() * parts.singular_values.sum()
        / pairs().map(|(a, _)| a.norm_squared()).sum::<f64>();
    let nearest = |point: Vector3<f64>| {
        head.vertices.iter().map(|other| (other - point).norm()).fold(f64::MAX, f64::min)
    };
    found.iter().map(|point| nearest(map * (point - from) + to)).sum::<f64>() / found.len() as f64
}

#[test]
fn points_are_found_from_the_front_and_from_both_sides() {
    let (context, model) = (cpu(), LandmarkModel::built_in());
    for (yaw, facing) in [(0.0, Facing::Front), (40.0, Facing::Right), (-40.0, Facing::Left)] {
        let (photo, truth) = Head::new(&context, 1).unwrap().photo(yaw, SIZE);
        let found = landmarks(&context, &model, &photo).unwrap();
        assert_eq!((found.facing, found.faces, found.warning()), (facing, 1, None));
        assert_eq!([found.visible[5], found.visible[13]], [yaw >= 0.0, yaw <= 0.0]);
        assert!(miss(&found, &truth, |point| point) < 9.0, "{yaw}: {}", miss(&found, &truth, |point| point));
    }
}

#[test]
fn a_rolled_face_a_dim_one_and_the_larger_of_two_are_found() {
    let (context, model) = (cpu(), LandmarkModel::built_in());
    let photo = Head::new(&context, 2).unwrap().photo(0.0, SIZE).0;
    let plain = landmarks(&context, &model, &photo).unwrap().points;
    let middle = Vector2::new(300.0, 350.0);
    let roll = |point: Vector2<f64>| nalgebra::Rotation2::new(0.6) * (point - middle) + middle;
    assert!(miss(&landmarks(&context, &model, &remapped(&photo, SIZE, roll)).unwrap(), &plain, roll) < 2.0);
    let dim =
        Image::new(600, 700, 3, bytes(&photo).iter().map(|level| level / 6).collect::<Vec<u8>>()).unwrap();
    assert!(miss(&landmarks(&context, &model, &dim).unwrap(), &plain, |point| point) < 2.0);
    let beside =
        |point: Vector2<f64>| if point.x < 600.0 { point } else { (point - Vector2::x() * 600.0) * 1.4 };
    let two = landmarks(&context, &model, &remapped(&photo, [1030, 700], beside)).unwrap();
    assert!(miss(&two, &plain, |point| point) < 2.0 && two.warning().unwrap().contains("2 faces"));
}

#[test]
fn what_is_no_usable_face_is_refused_with_advice() {
    let (context, model) = (cpu(), LandmarkModel::built_in());
    let head = Head::new(&context, 0).unwrap();
    let front = head.photo(0.0, SIZE).0;
    let upside_down = remapped(&front, SIZE, |point| Vector2::new(599.0, 699.0) - point);
    let cases = [
        (head.photo(90.0, SIZE).0, "45°"),
        (upside_down, "upright"),
        (remapped(&front, [1, 1], |point| point), "no face"),
        (head.photo(0.0, [70, 80]).0, "closer"),
    ];
    for (photo, advice) in cases {
        let refusal = landmarks(&context, &model, &photo).unwrap_err();
        assert!(matches!(&refusal, Error::NoReliableResult(reason) if reason.contains(advice)), "{refusal}");
    }
    let covered =
        remapped(
            &front,
            SIZE,
            |point| if (310.0..370.0).contains(&point.y) { Vector2::zeros() } else { point },
        );
    let confidence = |photo| landmarks(&context, &model, photo).map_or(0.0, |found| found.confidence);
    assert!(confidence(&covered) < confidence(&front) - 0.15);
}

fn two_photos_give_a_truer_surface_than_one(context: &Context) {
    let (mut errors, options) = ([0.0; 2], FaceOptions { pupil_distance: 70.0, ..Default::default() });
    for (seed, yaw) in [(3, 45.0), (4, -33.0)] {
        let head = Head::new(context, seed).unwrap();
        let [front, side] = [3.0, yaw].map(|yaw| head.photo(yaw, SIZE).0);
        let [one, two] =
            [&[&front][..], &[&front, &side]].map(|photos| build(context, photos, options).unwrap());
        two.mesh.validate().unwrap();
        assert_eq!((two.mesh.vertices.len(), two.mesh.triangles.len(), two.warnings.len()), (1125, 2176, 0));
        assert!(
            (two.views[1].yaw_deg - yaw).abs() < 6.0 && one.warnings[0].contains("no side photo"),
            "{:?}",
            two.views[1].yaw_deg
        );
        assert!((two.landmarks_mm()[PUPILS[1]][0] - 35.0).abs() < 0.1);
        errors = [errors[0] + surface_error(&one, &head) / 2.0, errors[1] + surface_error(&two, &head) / 2.0];
    }
    assert!(errors[1] < 1.6 && errors[1] < errors[0] - 0.2, "{errors:?}");
}

fn order_threads_and_device_do_not_matter(context: &Context) {
    let head = Head::new(context, 5).unwrap();
    let [front, side] = [0.0, 40.0].map(|yaw| head.photo(yaw, SIZE).0);
    let options = FaceOptions { scheme: Scheme::Sqrt3, levels: 3, ..Default::default() };
    let wanted = build(&reopen(&cpu(), Some(1), None), &[&front, &side], options).unwrap();
    let swapped = build(&reopen(context, Some(3), None), &[&side, &front], options).unwrap();
    assert!(swapped.warnings[0].contains("swapped") && swapped.views[0].yaw_deg == wanted.views[1].yaw_deg);
    assert!(
        swapped.mesh == wanted.mesh
            && swapped.texture == wanted.texture
            && wanted.mesh.triangles.len() == 136 * 27
    );
}

tiepoint_core::device_tests!(pipeline: two_photos_give_a_truer_surface_than_one, order_threads_and_device_do_not_matter);

#[test]
fn the_texture_has_the_frontal_exposure_and_no_background() {
    let (context, head) = (cpu(), Head::new(&cpu(), 6).unwrap());
    let [front, side] = [0.0, 42.0].map(|yaw| head.photo(yaw, SIZE).0);
    let dim =
        Image::new(600, 700, 3, bytes(&side).iter().map(|level| level / 2).collect::<Vec<u8>>()).unwrap();
    let [even, uneven] =
        [&side, &dim].map(|side| build(&context, &[&front, side], FaceOptions::default()).unwrap().texture);
    let apart = bytes(&even).iter().zip(bytes(&uneven)).map(|(a, b)| f64::from(a.abs_diff(*b))).sum::<f64>();
    assert!(apart < 3.0 * bytes(&even).len() as f64);
    // Only the background is bluer than it is red.
    assert_eq!(bytes(&even).chunks(3).filter(|texel| texel[2] > texel[0]).count(), 0);
}

#[test]
fn photos_that_do_not_make_a_pair_are_noticed() {
    let (context, options) = (cpu(), FaceOptions::default());
    let [front, side] = [0.0, 42.0].map(|yaw| Head::new(&context, 7).unwrap().photo(yaw, SIZE).0);
    assert!(build(&context, &[&front, &front], options).unwrap_err().to_string().contains("hardly turns"));
    assert!(
        build(&context, &[&side, &side], options).unwrap_err().to_string().contains("straight to the camera")
    );
    let stranger = Head::new(&context, 8).unwrap().photo(42.0, SIZE).0;
    assert!(build(&context, &[&front, &side], options).unwrap().agreement.unwrap() > 0.6);
    let refused = build(&context, &[&front, &stranger], options);
    assert!(
        matches!(&refused, Err(Error::NoReliableResult(reason)) if reason.contains("its skin")),
        "{:?}",
        refused.map(|face| face.agreement)
    );
    assert!(matches!(
        build(&context, &[&front], FaceOptions { levels: 30, ..options }),
        Err(Error::InvalidOption(_))
    ));
}

#[test]
fn a_model_learns_any_layout() {
    let context = cpu();
    let photo = |seed: u64| Head::new(&context, seed).unwrap().photo(0.0, [300, 350]);
    let photos: Vec<_> = (0..7).map(photo).collect();
    for (layout, mirror) in [(&[39, 64, 21, 49, 74][..], &[1, 0, 2, 4, 3][..]), (&[33, 39, 22, 74, 0], &[])] {
        let picked = |points: &[[f64; 2]]| layout.iter().map(|&point| points[point]).collect::<Vec<_>>();
        let example = |(photo, points): &(Image, Vec<_>)| {
            Example::new(photo, &picked(points), &[], Facing::Front).unwrap()
        };
        let model = train(
            &context,
            &photos[1..].iter().map(example).collect::<Vec<_>>(),
            &TrainOptions { samples: 500, seed: 1 },
        )
        .unwrap();
        assert_eq!(model.mirror, mirror);
        assert_eq!(LandmarkModel::from_bytes(&model.to_bytes()).unwrap(), model);
        assert!(
            miss(&landmarks(&context, &model, &photos[0].0).unwrap(), &picked(&photos[0].1), |point| point)
                < 1.5
        );
    }
}

#[test]
fn a_damaged_or_newer_model_is_refused() {
    let whole = LandmarkModel::built_in().to_bytes();
    let refusal = |bytes: &[u8]| LandmarkModel::from_bytes(bytes).unwrap_err().to_string();
    let changed = |at: usize| [&whole[..at], &[whole[at] + 1], &whole[at + 1..]].concat();
    assert!(whole.len() < 5_000_000 && refusal(b"").contains("no landmark model"));
    assert!(
        [12, 14, 500, whole.len() - 1].iter().all(|&length| refusal(&whole[..length]).contains("cut short"))
    );
    assert!(refusal(&changed(12)).contains("version 2") && refusal(&changed(16)).contains("damaged"));
}
