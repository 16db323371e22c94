//! Scenes with a second motion.

use super::*;

const SIZE: [usize; 2] = [420, 360];
/// B shows the ground this far on.
const SHIFT: Vector2<f64> = Vector2::new(2.3, -1.4);
const WHITE: f64 = 5000.0;

/// Cloud wherever irregular waves from about -1 to 1, with `size` pixels to a radian, are above `level`.
#[derive(Clone, Copy)]
struct Sky {
    size: f64,
    level: f64,
    drift: Vector2<f64>,
    has_shadows: bool,
}

const BANKS: Sky = Sky { size: 45.0, level: 0.0, drift: Vector2::new(3.0, 2.0), has_shadows: false };
const CUMULUS: Sky = Sky { size: 4.0, level: 0.5, ..BANKS };

impl Sky {
    fn cover(&self, at: Vector2<f64>) -> f64 {
        let [x, y] = (at / self.size).into();
        let waves = (x + 0.7 * (1.3 * y).sin()).sin() * (1.2 * y + 0.7 * (0.6 * x).sin()).sin();
        let height = waves + (Texture(7).at(at.x / 2.0, at.y / 2.0) - 128.0) / 200.0;
        ((height - self.level) * self.size / 2.0 + 0.5).clamp(0.0, 1.0)
    }

    /// A, and B whose pixel p shows the ground at `place(p)`.
    fn over(&self, place: impl Fn(Vector2<f64>) -> Vector2<f64> + Sync) -> [Image; 2] {
        let level = |at: Vector2<f64>, drift: Vector2<f64>| {
            let shadow =
                if self.has_shadows { self.cover(at + drift + Vector2::new(19.0, -11.0)) } else { 0.0 };
            let (lit, cover) = (ground(at) * (1.0 - 0.7 * shadow), self.cover(at + drift));
            let cloud = WHITE + 4.0 * Texture(8).at(at.x + drift.x, at.y + drift.y);
            u16::nearest(lit + cover * (cloud - lit))
        };
        [
            render(SIZE[0], SIZE[1], |x, y| level(Vector2::new(x, y), Vector2::zeros())),
            render(SIZE[0], SIZE[1], |x, y| level(place(Vector2::new(x, y)), self.drift)),
        ]
    }
}

fn on_map(images: [Image; 2]) -> [Image; 2] {
    images.map(|image| placed(image, 32621, [5e5, 4e6], 10.0))
}

fn shifted(pixel: Vector2<f64>) -> Vector2<f64> {
    pixel + SHIFT
}

fn the_ground_is_reported_under_drifting_cloud(context: &Context) {
    let cases = [
        (BANKS, Method::Ncc, None),
        (BANKS, Method::Sift, Some(ModelKind::Homography)),
        (Sky { level: -0.35, ..BANKS }, Method::Ncc, Some(ModelKind::Translation)),
        (Sky { level: 0.8, ..BANKS }, Method::Ncc, Some(ModelKind::Local)),
        (Sky { drift: Vector2::new(1.0, -0.7), ..BANKS }, Method::Ncc, Some(ModelKind::Affine)),
        (Sky { drift: Vector2::new(-31.0, 22.0), level: -0.1, ..BANKS }, Method::Sift, None),
        (Sky { has_shadows: true, level: 0.4, ..BANKS }, Method::Ncc, None),
    ];
    for (number, (sky, method, model)) in cases.into_iter().enumerate() {
        let [a, b] = if number % 2 == 0 { on_map(sky.over(shifted)) } else { sky.over(shifted) };
        let pair = match_images(context, &a, &b, &MatchOptions { method, model, ..NCC })
            .unwrap_or_else(|error| panic!("case {number}: {error}"));
        assert!(rms(&pair, shifted) < 0.25, "case {number}: {pair}: {}", rms(&pair, shifted));
        assert!(
            pair.map_shift.is_none_or(|shift| (shift.x - 23.0).hypot(shift.y - 14.0) < 1.0),
            "case {number}"
        );
    }
}

fn cumulus_that_holds_every_point_is_not_taken_for_the_ground(context: &Context) {
    for (level, method) in [(0.5, Method::Ncc), (0.5, Method::Sift), (0.1, Method::Ncc)] {
        let [a, b] = on_map(Sky { level, ..CUMULUS }.over(shifted));
        match match_images(context, &a, &b, &MatchOptions { method, ..NCC }) {
            Ok(pair) => assert!(rms(&pair, shifted) < 0.3, "{pair}: {}", rms(&pair, shifted)),
            Err(error) => assert!(error.to_string().contains("drifting cloud"), "{error}"),
        }
    }
}

fn dense_cumulus_that_drifts_far_is_not_taken_for_the_ground(context: &Context) {
    for (level, drift, has_shadows) in [(-0.2, [61.0, -34.0], false), (0.1, [-57.0, 9.0], true)] {
        let [a, b] = Sky { level, drift: drift.into(), has_shadows, ..CUMULUS }.over(shifted);
        let refusal = reason(context, &a, &b);
        assert!(refusal.contains("drifting cloud") && refusal.contains("or by +2."), "{refusal}");
    }
}

fn soft_cloud_at_many_heights_is_not_followed_by_a_field(context: &Context) {
    // It has no edge, and the thicker it is, the higher it reaches and the further it drifts.
    let thickness = |at: Vector2<f64>| {
        (0.5 + 0.9 * (at.x / 47.0 + (at.y / 61.0).sin()).sin() * (at.y / 39.0).cos()).max(0.0)
    };
    let level = |at: Vector2<f64>, drift: f64| {
        let aloft = at + Vector2::y() * drift * (0.8 + 1.5 * thickness(at));
        let cover = (3.0 * thickness(aloft)).min(1.0);
        let cloud = 2500.0 + 1500.0 * thickness(aloft) + 5.0 * Texture(8).at(aloft.x, aloft.y);
        u16::nearest(ground(at) + cover * (cloud - ground(at)))
    };
    let [a, b] = on_map([0.0, 1.0].map(|drift| render(600, 500, |x, y| level(Vector2::new(x, y), drift))));
    for method in [Method::Ncc, Method::Sift] {
        match match_images(context, &a, &b, &MatchOptions { method, ..NCC }) {
            Ok(pair) => assert!(rms(&pair, |pixel| pixel) < 0.3, "{pair}: {}", rms(&pair, |pixel| pixel)),
            Err(error) => assert!(method == Method::Sift && error.to_string().contains("cloud"), "{error}"),
        }
    }
}

fn deformed_ground_is_followed_between_clouds(context: &Context) {
    let bent = |at: Vector2<f64>| at + Vector2::new((at.y / 90.0).sin(), (at.x / 110.0).cos()) * 3.0;
    let [a, b] = on_map(Sky { level: 0.3, ..BANKS }.over(bent));
    let pair = match_images(context, &a, &b, &NCC).unwrap();
    assert!(pair.model.kind == ModelKind::Local && rms(&pair, bent) < 0.25, "{pair}: {}", rms(&pair, bent));
    assert!(pair.warnings[0].contains("cloud"), "{:?}", pair.warnings);
}

fn two_like_motions_are_told_apart_by_the_map_or_refused(context: &Context) {
    let halves =
        |left: f64| scene(SIZE, move |at| at + Vector2::x() * (left + if at.x < 200.0 { 0.0 } else { 6.0 }));
    let a = scene(SIZE, |pixel| pixel);
    for method in [Method::Ncc, Method::Sift] {
        let refusal =
            match_images(context, &a, &halves(3.0), &MatchOptions { method, ..NCC }).unwrap_err().to_string();
        assert!(refusal.contains("+3.0 in x") && refusal.contains("+9.0 in x"), "{refusal}");
    }
    let [a, b] = on_map([a, halves(0.0)]);
    let pair = match_images(context, &a, &b, &NCC).unwrap();
    assert!(rms(&pair, |pixel| pixel) < 0.1 && pair.warnings[0].contains("second motion"), "{pair}");
}

device_tests!(
    pipeline:
    the_ground_is_reported_under_drifting_cloud,
    cumulus_that_holds_every_point_is_not_taken_for_the_ground,
    dense_cumulus_that_drifts_far_is_not_taken_for_the_ground,
    soft_cloud_at_many_heights_is_not_followed_by_a_field,
    deformed_ground_is_followed_between_clouds,
    two_like_motions_are_told_apart_by_the_map_or_refused,
);
