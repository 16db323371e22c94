use nalgebra::{Matrix3, Vector2};
use tiepoint_core::testing::{self, reopen};
use tiepoint_core::{Context, Error, cuda_test, device_tests};
use tiepoint_image::synthetic::{Texture, render};
use tiepoint_image::{Image, Sample};

use super::rendered::{Camera, SIZE, Scene};
use super::{MatchOptions, PairMatch, TiePoint, match_images};
use crate::geometry::ModelKind;

fn matched(context: &Context, a: &Image, b: &Image) -> PairMatch {
    match_images(context, a, b, &MatchOptions::default()).unwrap()
}

fn reason(context: &Context, a: &Image, b: &Image, model: Option<ModelKind>) -> String {
    match match_images(context, a, b, &MatchOptions { model, ..Default::default() }) {
        Err(Error::NoReliableResult(reason)) => reason,
        other => panic!("not refused: {:?}", other.map(|pair| pair.to_string())),
    }
}

fn apply(matrix: &Matrix3<f64>, [x, y]: [f64; 2]) -> Vector2<f64> {
    matrix.transform_point(&[x, y].into()).coords
}

/// What `Texture(1).image` shows, after `b_from_a`.
fn warped([width, height]: [usize; 2], b_from_a: &Matrix3<f64>) -> Image {
    let a_from_b = b_from_a.try_inverse().unwrap();
    render(width, height, |x, y| {
        u8::nearest(Texture(1).at(apply(&a_from_b, [x, y]).x, apply(&a_from_b, [x, y]).y))
    })
}

fn share_within(pair: &PairMatch, pixels: f64, truth: impl Fn([f64; 2]) -> Vector2<f64>) -> f64 {
    let within = |point: &&TiePoint| (truth(point.a) - Vector2::from(point.b)).norm() < pixels;
    pair.tie_points.iter().filter(within).count() as f64 / pair.tie_points.len() as f64
}

fn the_simplest_model_is_chosen_and_is_right(context: &Context) {
    let cases = [
        (ModelKind::Translation, Matrix3::identity()),
        (ModelKind::Translation, Matrix3::new(1.0, 0.0, 37.3, 0.0, 1.0, -21.6, 0.0, 0.0, 1.0)),
        (ModelKind::Affine, Matrix3::new(0.8, -0.55, 130.0, 0.6, 0.9, -90.0, 0.0, 0.0, 1.0)),
        (ModelKind::Homography, Matrix3::new(1.1, 0.1, -10.0, 0.05, 1.2, 5.0, 4e-4, 3e-4, 1.0)),
    ];
    for (kind, truth) in cases {
        let pair = matched(context, &Texture(1).image(401, 333), &warped([401, 333], &truth));
        assert_eq!((pair.model.kind, pair.model.lens), (kind, None));
        assert!(
            pair.tie_points.len() > 800 && share_within(&pair, 1.0, |a| apply(&truth, a)) > 0.99,
            "{pair}"
        );
        let found = Matrix3::from(pair.model.matrix).transpose();
        for corner in [[50.0, 50.0], [350.0, 50.0], [200.0, 300.0]] {
            assert!((apply(&found, corner) - apply(&truth, corner)).norm() < 0.1);
        }
        for point in &pair.tie_points {
            assert!(((apply(&found, point.a) - Vector2::from(point.b)).norm() - point.residual).abs() < 1e-6);
            assert!((0.5..=1.0).contains(&point.score));
        }
    }
}

fn photographed(context: &Context, scene: &Scene, k1: f64) -> (PairMatch, f64) {
    let [first, second] = Camera::pair(k1);
    let pair = matched(context, &scene.photo(&first), &scene.photo(&second));
    let right = share_within(&pair, 1.0, |a| second.project(scene.point(&first, a)));
    println!("{pair}; {:.2}% within 1 px", 100.0 * right);
    (pair, right)
}

fn no_point_is_invented_along_an_epipolar_line(context: &Context) {
    for scene in [Scene::new(40.0, 0), Scene::new(25.0, 9)] {
        let (pair, right) = photographed(context, &scene, 0.0);
        assert_eq!((pair.model.kind, pair.model.lens), (ModelKind::Fundamental, None));
        assert!(right >= 0.99 && pair.tie_points.len() > 2500 && pair.tie_points.len() > pair.verified);
    }
}

fn the_corners_keep_their_points_through_a_barrel_lens(context: &Context) {
    // The outer sixth of each axis, on both ends.
    let in_corner =
        |point: &&TiePoint| (0..2).all(|axis| (point.a[axis] / SIZE[axis] as f64 - 0.5).abs() > 1.0 / 3.0);
    for (relief, kind) in [(40.0, ModelKind::Fundamental), (0.0, ModelKind::Homography)] {
        let [(straight, _), (bent, right)] =
            [0.0, -0.1].map(|k1| photographed(context, &Scene::new(relief, 0), k1));
        let [before, after] = [&straight, &bent].map(|pair| pair.tie_points.iter().filter(in_corner).count());
        println!("corners: {after} of {before}");
        assert!(before > 200 && after * 10 >= before * 8 && right >= 0.99);
        assert_eq!(bent.model.kind, kind);
        assert!((bent.model.lens.unwrap().k1[0] + 0.1).abs() < 0.01);
    }
}

fn narrow_sixteen_bit_data_matches_as_well_as_bytes(context: &Context) {
    let narrow =
        |shift: f64| render(320, 240, |x, y| u16::nearest(30_000.0 + 1.5 * Texture(1).at(x + shift, y)));
    let bytes = |shift: f64| render(320, 240, |x, y| u8::nearest(Texture(1).at(x + shift, y)));
    let wanted = matched(context, &bytes(0.0), &bytes(20.4)).tie_points.len();
    for b in [narrow(20.4), bytes(20.4)] {
        assert!(matched(context, &narrow(0.0), &b).tie_points.len() * 100 >= wanted * 95);
    }
}

fn images_of_very_different_sizes(context: &Context) {
    let large = Texture(1).image(1200, 900);
    let crop = Matrix3::new_translation(&Vector2::new(-800.5, -300.0));
    let closer = Matrix3::new(3.0, 0.0, -900.0, 0.0, 3.0, -900.0, 0.0, 0.0, 1.0);
    for (size, truth) in [([121, 97], crop), ([500, 400], closer)] {
        let (small, back) = (warped(size, &truth), truth.try_inverse().unwrap());
        assert!(share_within(&matched(context, &small, &large), 1.0, |a| apply(&back, a)) > 0.95);
        let pair = matched(context, &large, &small);
        assert!(share_within(&pair, truth.m11, |a| apply(&truth, a)) > 0.95);
        assert!(pair.coverage[0].share < 0.06 && pair.coverage[1].share > 0.2, "{pair}");
    }
}

fn deep_shadow_turns_the_wallis_filter_on(context: &Context) {
    let photo = |shift: f64| {
        render(640, 400, |x, y| u8::nearest(Texture(1).at(x + shift, y) * if y < 180.0 { 0.06 } else { 1.0 }))
    };
    let (auto, off) = (
        matched(context, &photo(0.0), &photo(9.5)),
        MatchOptions { wallis: Some(false), ..Default::default() },
    );
    let off = match_images(context, &photo(0.0), &photo(9.5), &off).unwrap();
    assert!(auto.wallis && auto.coverage[0].share > off.coverage[0].share + 0.15, "{auto}\n{off}");
    assert!(!matched(context, &Texture(1).image(200, 200), &Texture(1).image(210, 200)).wallis);
}

fn replaced_ground_and_missing_data_get_no_points(context: &Context) {
    let hole = |x: f64, y: f64| x > 300.0 && y > 220.0;
    let a = render(480, 360, |x, y| if hole(x, y) { f32::NAN } else { Texture(1).at(x, y) as f32 });
    let b = render(480, 360, |x, y| {
        u8::nearest(Texture(if x < 240.0 && y < 180.0 { 2 } else { 1 }).at(x + 7.0, y))
    });
    for model in [ModelKind::Homography, ModelKind::Fundamental] {
        let pair = match_images(context, &a, &b, &MatchOptions { model: Some(model), ..Default::default() })
            .unwrap();
        assert!(pair.tie_points.iter().filter(|point| point.b[0] < 236.0 && point.b[1] < 176.0).count() <= 2);
        assert!(!pair.tie_points.iter().any(|point| hole(point.a[0] + 2.0, point.a[1] + 2.0)));
        assert_eq!(
            pair.warnings.iter().any(|warning| warning.contains("flat")),
            model == ModelKind::Fundamental
        );
    }
}

fn what_cannot_be_trusted_is_refused_with_its_reason(context: &Context) {
    let photo = Texture(1).image(500, 400);
    let blanks = [render(300, 200, |_, _| 255u8), Texture(1).image(1, 1), Texture(1).image(10_000, 3)];
    for blank in &blanks {
        assert!(reason(context, &photo, blank, None).contains("the second image has 0 features"));
        assert!(reason(context, blank, &photo, None).contains("the first image has 0 features"));
    }
    for model in [None, Some(ModelKind::Translation), Some(ModelKind::Fundamental)] {
        assert!(reason(context, &photo, &Texture(2).image(500, 400), model).contains("different scenes"));
    }
    let stamped =
        render(500, 400, |x, y| u8::nearest(Texture(if x < 90.0 && y < 60.0 { 1 } else { 2 }).at(x, y)));
    assert!(reason(context, &photo, &stamped, None).contains("barely overlap"));
    let turned = render(400, 500, |x, y| u8::nearest(Texture(1).at(y, 399.0 - x)));
    assert!(reason(context, &photo, &turned, Some(ModelKind::Translation)).contains("--model auto"));
    // Every square looks like every other, so no shift can be told from the next.
    let board = |shift: f64| {
        render(320, 240, |x, y| {
            if ((x + shift) as usize / 16 + y as usize / 16).is_multiple_of(2) { 0u8 } else { 255 }
        })
    };
    reason(context, &board(0.0), &board(37.0), None);
}

fn the_wings_of_a_symmetric_building_are_not_tied_to_each_other(context: &Context) {
    // A pavilion and a wall, side by side. `place` gives the texture's x within each.
    let wing = |order: [u64; 2], place: fn(f64) -> f64| {
        render(480, 300, move |x, y| u8::nearest(Texture(order[x as usize / 240]).at(place(x % 240.0), y)))
    };
    let symmetric = |x: f64| (x - 119.5).abs();
    let model = Some(ModelKind::Fundamental);
    let refusal = reason(context, &wing([1, 2], symmetric), &wing([2, 1], symmetric), model);
    assert!(refusal.contains("opposite halves"), "{refusal}");
    // Two things that parallax has exchanged have no mirror image.
    let [a, b] = [[1, 2], [2, 1]].map(|order| wing(order, |x| x));
    let pair = match_images(context, &a, &b, &MatchOptions { model, ..Default::default() }).unwrap();
    assert!(share_within(&pair, 1.0, |[x, y]| Vector2::new((x + 240.0) % 480.0, y)) > 0.98, "{pair}");
}

fn threads_and_memory_change_no_bit(context: &Context) {
    let [a, b] = Camera::pair(-0.05).map(|camera| Scene::new(30.0, 3).photo(&camera));
    assert!(
        matched(&reopen(context, Some(1), Some(48 << 20)), &a, &b)
            == matched(&reopen(context, Some(5), None), &a, &b)
    );
}

device_tests!(
    pipeline:
    the_simplest_model_is_chosen_and_is_right,
    no_point_is_invented_along_an_epipolar_line,
    the_corners_keep_their_points_through_a_barrel_lens,
    narrow_sixteen_bit_data_matches_as_well_as_bytes,
    images_of_very_different_sizes,
    deep_shadow_turns_the_wallis_filter_on,
    replaced_ground_and_missing_data_get_no_points,
    what_cannot_be_trusted_is_refused_with_its_reason,
    the_wings_of_a_symmetric_building_are_not_tied_to_each_other,
    threads_and_memory_change_no_bit,
);

cuda_test! {
    fn the_gpu_agrees_with_the_cpu() {
        let [a, b] = Camera::pair(0.0).map(|camera| Scene::new(30.0, 5).photo(&camera));
        let [host, gpu] = [testing::cpu(), testing::cuda()].map(|context| matched(&context, &a, &b));
        let shared = host.tie_points.iter().filter(|own| gpu.tie_points.iter().any(|other| own.a == other.a && (Vector2::from(own.b) - Vector2::from(other.b)).norm() < 0.01)).count();
        println!("{shared} of {} and {}", host.tie_points.len(), gpu.tie_points.len());
        assert!(shared * 100 >= host.tie_points.len().max(gpu.tie_points.len()) * 99);
        assert!(host.model.kind == gpu.model.kind && (host.rms_px - gpu.rms_px).abs() < 0.01);
    }
}
