use nalgebra::{Matrix3, Vector2};
use tiepoint_core::testing::{cpu, cuda, reopen};
use tiepoint_core::{Context, Error, cuda_test, device_tests};
use tiepoint_image::synthetic::{Texture, render};
use tiepoint_image::{Band, Image, Sample};

use super::AlignModel::{Affine, Rigid, Similarity};
use super::pose::{apply, distance, inverse, motion};
use super::{AlignModel, AlignOptions, ImageAlignment, align_bands, align_images};

device_tests!(pipeline:
    each_model_is_found_and_named,
    speckle_and_holes_do_not_stop_it,
    strangers_and_blanks_are_refused,
    repeats_are_refused,
    a_model_that_does_not_fit_is_refused,
    threads_change_nothing,
);

const SIDE: usize = 176;

type Ground = fn(f64, f64) -> f64;

fn texture(x: f64, y: f64) -> f64 {
    Texture(5).at(x, y)
}

/// From A to B, where the motion is about the middle of a square of `SIDE`.
fn truth(parameters: &[f64]) -> Matrix3<f64> {
    let middle = Vector2::repeat(SIDE as f64 / 2.0);
    Matrix3::new_translation(&middle) * motion(parameters) * Matrix3::new_translation(&-middle)
}

fn photo(ground: Ground) -> Image {
    render(SIDE, SIDE, |x, y| u8::nearest(ground(x, y)))
}

/// `ground` through `b_from_a` in 16 bits, with noise, and folded so that dark and bright look alike.
fn folded(ground: Ground, b_from_a: &Matrix3<f64>, [width, height]: [usize; 2]) -> Image {
    let a_from_b = inverse(b_from_a);
    render(width, height, |x, y| {
        let place = apply(&a_from_b, Vector2::new(x, y));
        u16::nearest(
            9000.0
                + 90.0 * (ground(place.x, place.y) - 128.0).abs()
                + 900.0 * Texture(9).noise(x as i64, y as i64),
        )
    })
}

fn options(model: Option<AlignModel>) -> AlignOptions {
    AlignOptions { model, ..AlignOptions::default() }
}

/// Over the corners of a square of `side`.
fn miss(found: &ImageAlignment, truth: &Matrix3<f64>, side: usize) -> f64 {
    let corners = [[0, 0], [side, 0], [0, side], [side, side]].map(|corner| Vector2::from(corner).cast());
    distance(truth, &Matrix3::from(found.matrix).transpose(), &corners)
}

fn reason(context: &Context, a: &Image, b: &Image, model: Option<AlignModel>) -> String {
    match align_images(context, a, b, &options(model)) {
        Err(Error::NoReliableResult(reason)) => reason,
        other => panic!("{other:?}"),
    }
}

fn each_model_is_found_and_named(context: &Context) {
    let motions: [(_, &[f64]); 3] = [
        (Rigid, &[21.3, -14.6, 2.4]),
        (Similarity, &[-9.0, 6.5, -1.1, 0.4]),
        (Affine, &[4.0, 12.0, 0.3, -0.2, 0.06, -0.04]),
    ];
    for (model, parameters) in motions {
        let b = folded(texture, &truth(parameters), [190, 160]);
        for wanted in [Some(model), None] {
            let found = align_images(context, &photo(texture), &b, &options(wanted)).unwrap();
            assert!(found.model == model && miss(&found, &truth(parameters), SIDE) < 0.25, "{found:?}");
            assert!(
                found.error_px < 0.3 && found.agreeing > found.patches / 2 && found.warnings.is_empty(),
                "{found:?}"
            );
        }
    }
}

fn speckle_and_holes_do_not_stop_it(context: &Context) {
    let b_from_a = truth(&[-12.0, 8.0, -2.9]);
    let radar = render(SIDE, SIDE, |x, y| {
        let place = apply(&inverse(&b_from_a), Vector2::new(x, y));
        let speckle = (0..4).map(|look| -(Texture(look).noise(x as i64, y as i64) + 0.501).ln()).sum::<f64>();
        if (x - 60.0).hypot(y - 50.0) < 25.0 {
            f32::NAN
        } else {
            ((-texture(place.x, place.y) / 60.0).exp() * speckle) as f32
        }
    });
    let found = align_images(context, &photo(texture), &radar, &options(Some(Rigid))).unwrap();
    assert!(miss(&found, &b_from_a, SIDE) < 0.5, "{found:?}");
}

fn strangers_and_blanks_are_refused(context: &Context) {
    let (a, stranger) = (photo(texture), folded(|x, y| Texture(6).at(x, y), &truth(&[]), [SIDE; 2]));
    assert!(reason(context, &a, &stranger, Some(Rigid)).contains("stands out from chance"));
    assert!(reason(context, &a, &photo(|_, _| 7.0), None).contains("second image is blank"));
    assert!(
        reason(context, &render(99, 99, |_, _| f32::NAN), &a, None).contains("first image holds too little")
    );
    for (width, height) in [(1, 1), (300, 47), (48, 9601)] {
        assert!(
            reason(context, &a, &render(width, height, |x, _| x as u8), None)
                .contains("too small or too narrow")
        );
    }
    // What little there is to see lies in one corner.
    assert!(!reason(context, &photo(|x, y| f64::from(x < 3.0 && y < 3.0)), &a, Some(Rigid)).is_empty());
}

fn repeats_are_refused(context: &Context) {
    let grounds: [Ground; 3] = [
        |x, y| texture(x.rem_euclid(57.0), y.rem_euclid(43.0)),
        |x, y| texture(3.0 * x.rem_euclid(13.0), 3.0 * y.rem_euclid(14.0)),
        |x, y| 0.5 * (texture(x, y) + texture(180.0 - x, 170.0 - y)),
    ];
    for ground in grounds {
        let reason = reason(
            context,
            &photo(ground),
            &folded(ground, &truth(&[5.0, 3.0, 0.7]), [SIDE; 2]),
            Some(Rigid),
        );
        assert!(reason.contains("equally well"), "{reason}");
    }
}

fn a_model_that_does_not_fit_is_refused(context: &Context) {
    let scaled = reason(
        context,
        &photo(texture),
        &folded(texture, &truth(&[5.0, 3.0, 1.0, 0.03]), [SIDE; 2]),
        Some(Rigid),
    );
    assert!(scaled.ends_with("use --model similarity"), "{scaled}");
    let bent: Ground = |x, y| texture(x + (y - 88.0).powi(2) / 1100.0, y);
    let (a, b) = (photo(texture), folded(bent, &truth(&[5.0, 3.0, 1.0]), [SIDE; 2]));
    assert!(reason(context, &a, &b, None).contains("perspective or relief"));
    let found =
        align_images(context, &a, &b, &AlignOptions { tolerance_px: Some(6.0), ..options(None) }).unwrap();
    assert!((1.0..5.0).contains(&found.error_px) && found.warnings.len() == 1, "{found:?}");
}

fn threads_change_nothing(context: &Context) {
    let (a, b) = (photo(texture), folded(texture, &truth(&[3.0, -30.0, 0.2]), [SIDE; 2]));
    let [one, three] = [1, 3]
        .map(|threads| align_images(&reopen(context, Some(threads), None), &a, &b, &options(None)).unwrap());
    assert_eq!(one, three);
}

#[test]
fn a_large_image_is_read_by_windows() {
    let (side, b_from_a) = (1600, truth(&[900.0, -200.0, 1.0, -0.1]));
    let ground: Ground = |x, y| 0.5 * (texture(x / 8.0, y / 8.0) + texture(y, x));
    let (a, b) = (render(side, side, |x, y| u8::nearest(ground(x, y))), folded(ground, &b_from_a, [side; 2]));
    let found = align_images(&cpu(), &a, &b, &options(Some(Similarity))).unwrap();
    assert!(miss(&found, &b_from_a, side) < 0.1, "{found:?}");
}

#[test]
fn a_mask_hides_a_part_that_moved() {
    // The left of B lies 20 pixels from where its right does.
    let torn = folded(|x, y| texture(x, y + if x < 88.0 { 20.0 } else { 0.0 }), &truth(&[]), [SIDE; 2]);
    let (a, mask) = (photo(texture), render(SIDE, SIDE, |x, _| u8::from(x < 90.0)));
    assert!(!reason(&cpu(), &a, &torn, Some(Rigid)).is_empty());
    let mut masked = Band::of(&torn);
    masked.mask = Some(&mask);
    let found = align_bands(&cpu(), [Band::of(&a), masked], &options(Some(Rigid))).unwrap();
    assert!(miss(&found, &truth(&[]), SIDE) < 0.3, "{found:?}");
}

#[test]
fn the_mirror_image_of_a_nearly_symmetric_scene_is_refused() {
    const MIDDLE: f64 = SIDE as f64 / 2.0;
    // Only a strip down the middle is not symmetric.
    fn facade(x: f64, y: f64) -> f64 {
        texture(if x > MIDDLE + 28.0 { 2.0 * MIDDLE - x } else { x }, y)
    }
    let (a, motion) = (photo(facade), truth(&[4.0, -3.0, 0.1]));
    let flipped = folded(|x, y| facade(2.0 * MIDDLE - x, y), &motion, [SIDE; 2]);
    assert!(reason(&cpu(), &a, &flipped, None).contains("the mirror image fits more"));
    let found = align_images(&cpu(), &a, &folded(facade, &motion, [SIDE; 2]), &options(None)).unwrap();
    assert!(miss(&found, &motion, SIDE) < 0.3, "{found:?}");
}

cuda_test! {
    fn the_gpu_finds_the_motion_of_the_cpu() {
        let (a, b) = (photo(texture), folded(texture, &truth(&[-9.0, 6.5, -1.1, 0.4]), [SIDE; 2]));
        let [on_gpu, on_cpu] = [cuda(), cpu()].map(|context| align_images(&context, &a, &b, &options(None)).unwrap());
        assert!(miss(&on_gpu, &Matrix3::from(on_cpu.matrix).transpose(), SIDE) < 0.02);
    }
}
