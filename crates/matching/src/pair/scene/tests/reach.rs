//! How far a model reaches beyond its tie points.

use super::*;
use crate::pair::Mapping;

const SIZE: [usize; 2] = [800, 640];

/// A, and B that is clear only in its top-left corner and shows the ground at `place` there.
fn clear_corner(place: impl Fn(Vector2<f64>) -> Vector2<f64> + Sync) -> [Image; 2] {
    let level = |at: Vector2<f64>| if at.max() < 170.0 { ground(place(at)) } else { 2500.0 };
    [scene(SIZE, |pixel| pixel), render(SIZE[0], SIZE[1], |x, y| u16::nearest(level(Vector2::new(x, y))))]
        .map(|image| placed(image, 32621, [5e5, 4e6], 10.0))
}

/// The errors of an orthophoto: under a pixel, but alike over tens of pixels.
fn uneven(at: Vector2<f64>) -> Vector2<f64> {
    let error = |seed| (Texture(seed).at(at.x / 1.5, at.y / 1.5) - 128.0) / 200.0;
    at + Vector2::new(2.0 + error(3), error(4) - 1.0)
}

/// The share of A that `mapping` has an answer for, and its worst error there.
fn reach_and_error(mapping: &Mapping, place: impl Fn(Vector2<f64>) -> Vector2<f64>) -> (f64, f64) {
    let places: Vec<[f64; 2]> =
        (0..80 * 64).map(|index| [index % 80, index / 80].map(|step| 10.0 * f64::from(step))).collect();
    let errors = places.iter().map(|&at| (place(mapping.b_from_a(at).into()) - Vector2::from(at)).norm());
    let errors: Vec<f64> = errors.filter(|error| !error.is_nan()).collect();
    (errors.len() as f64 / places.len() as f64, errors.into_iter().fold(0.0, f64::max))
}

fn one_clear_corner_gives_a_simpler_model_or_a_smaller_warp(context: &Context) {
    let [a, b] = clear_corner(uneven);
    for model in [None, Some(ModelKind::Affine), Some(ModelKind::Homography), Some(ModelKind::Local)] {
        let pair = match_images(context, &a, &b, &MatchOptions { model, ..NCC }).unwrap();
        let (mapping, limits) = (pair.mapping().unwrap(), pair.control_limits());
        let (reach, error) = reach_and_error(&mapping, uneven);
        assert!(reach > 0.05 && error < 1.5, "{pair}: {reach} of A, up to {error} px off");
        assert_eq!(reach < 0.99, !mapping.warnings.is_empty(), "{pair}");
        assert!(limits.window.size() != SIZE || limits.anchors.len() > 20, "{pair}: {limits:?}");
    }
}

fn an_exact_model_reaches_far_and_a_rotation_is_not_simplified_away(context: &Context) {
    let turned = |at: Vector2<f64>| Rotation2::new(0.01) * at;
    let [a, b] = clear_corner(turned);
    let (reach, error) =
        reach_and_error(&match_images(context, &a, &b, &NCC).unwrap().mapping().unwrap(), turned);
    assert!(reach == 1.0 && error < 0.5, "{reach} of A, up to {error} px off");

    let both = |at: Vector2<f64>| uneven(Rotation2::new(0.02) * at);
    let [a, b] = clear_corner(both);
    let pair = match_images(context, &a, &b, &NCC).unwrap();
    let (reach, error) = reach_and_error(&pair.mapping().unwrap(), both);
    assert!(
        pair.model.kind != ModelKind::Translation && reach < 0.9 && error < 1.5,
        "{pair}: {reach}, {error}"
    );
}

fn a_field_ends_near_its_points(context: &Context) {
    let bent = |at: Vector2<f64>| at + Vector2::x() * 3.0 * (at.y / 80.0 + at.x / 100.0).sin();
    let half = scene(SIZE, |at| if at.x > 400.0 { at.add_scalar(9000.0) } else { bent(at) });
    let with = |model| {
        match_images(context, &scene(SIZE, |pixel| pixel), &half, &MatchOptions { model, ..NCC }).unwrap()
    };
    let pair = with(Some(ModelKind::Local));
    let by_chance: Vec<_> = pair.tie_points.iter().filter(|point| point.b[0] > 410.0).collect();
    assert!(by_chance.is_empty(), "{by_chance:?}");
    let mapping = pair.mapping().unwrap();
    let (reach, error) = reach_and_error(&mapping, bent);
    assert!((0.48..0.65).contains(&reach) && error < 2.0, "{reach} of A, up to {error} px off");
    assert!(mapping.warnings[0].contains("no tie point nearby"));
    assert!(with(Some(ModelKind::Translation)).mapping().is_err());
}

device_tests!(
    pipeline:
    one_clear_corner_gives_a_simpler_model_or_a_smaller_warp,
    an_exact_model_reaches_far_and_a_rotation_is_not_simplified_away,
    a_field_ends_near_its_points,
);
