use nalgebra::{Matrix2, Vector2};
use tiepoint_core::{Context, device_tests};
use tiepoint_image::synthetic::{Texture, render};
use tiepoint_image::{Grey, Image, Sample};

use super::{Peak, peaks};
use crate::levels::Pairing;

fn sought(context: &Context, images: [&Image; 2], pairings: &[Pairing], radius: usize) -> Vec<Peak> {
    let planes = images.map(|image| Grey::of(image).upload_with_gaps(context).unwrap());
    peaks(context, planes.each_ref(), pairings, radius).unwrap()
}

fn upright(x: f32, y: f32) -> Pairing {
    Pairing { from: Vector2::new(x, y), to: Vector2::new(x, y), affine: Matrix2::identity() }
}

fn pearson(a: impl Fn(f64, f64) -> f64, b: impl Fn(f64, f64) -> f64) -> f64 {
    let centred = |level: &dyn Fn(f64, f64) -> f64| {
        let values = nalgebra::DVector::from_fn(441, |index, _| {
            level((index % 21) as f64 - 10.0, (index / 21) as f64 - 10.0)
        });
        values.add_scalar(-values.mean()).normalize()
    };
    centred(&a).dot(&centred(&b))
}

fn scores_are_pearsons_even_on_bright_sixteen_bit_ground(context: &Context) {
    let a = Texture(1).image(140, 120);
    let bright = |x: f64, y: f64| {
        (65_000.0 + 0.2 * Texture(1).at(x - 5.0, y + 3.0) + 8.0 * Texture(2).noise(x as i64, y as i64))
            .round()
    };
    let (b, grey) = (render(140, 120, |x, y| u16::nearest(bright(x, y))), Grey::of(&a));
    for radius in [6i32, 13, 32] {
        let peak = sought(context, [&a, &b], &[upright(70.0, 60.0)], radius as usize)[0];
        let score = |dx: i32, dy: i32| {
            pearson(
                |x, y| grey.level((70.0 + x) as usize, (60.0 + y) as usize).into(),
                |x, y| bright(70.0 + x + f64::from(dx), 60.0 + y + f64::from(dy)),
            )
        };
        let table: Vec<Vec<f64>> =
            (-radius..=radius).map(|dy| (-radius..=radius).map(|dx| score(dx, dy)).collect()).collect();
        let at = |x: usize, y: usize| table.get(y).and_then(|row| row.get(x)).map_or(-1.0, |score| *score);
        let leads = |&(x, y): &(usize, usize)| {
            (0..9).all(|step| at((x + step % 3).wrapping_sub(1), (y + step / 3).wrapping_sub(1)) <= at(x, y))
        };
        let mut maxima: Vec<f64> = (0..table.len())
            .flat_map(|y| (0..table.len()).map(move |x| (x, y)))
            .filter(leads)
            .map(|(x, y)| at(x, y))
            .collect();
        maxima.sort_by(|a, b| b.total_cmp(a));
        assert!((peak.offset - Vector2::new(5.0, -3.0)).norm() < 0.15, "{peak:?}");
        assert!(
            (f64::from(peak.score) - maxima[0]).abs() < 1e-4
                && (f64::from(peak.rival) - maxima[1]).abs() < 1e-4,
            "{peak:?} {maxima:?}"
        );
    }
}

fn a_turned_and_scaled_window_is_resampled(context: &Context) {
    let affine = Matrix2::new(0.9, -0.8, 0.8, 0.9);
    let source = |x, y| affine.try_inverse().unwrap() * Vector2::new(x as f32 - 80.0, y as f32 - 80.0);
    let b = render(160, 160, |x, y| {
        u8::nearest(Texture(1).at(f64::from(source(x, y).x) + 50.0, f64::from(source(x, y).y) + 50.0))
    });
    let pairing = Pairing {
        from: Vector2::new(50.0, 50.0),
        to: Vector2::new(80.0, 80.0) - affine * Vector2::new(4.3, -7.0),
        affine,
    };
    let peak = sought(context, [&Texture(1).image(100, 100), &b], &[pairing], 12)[0];
    assert!(peak.score > 0.97 && (peak.offset - Vector2::new(4.3, -7.0)).norm() < 0.15, "{peak:?}");
}

fn edges_gaps_and_flat_ground_give_no_peak(context: &Context) {
    let level = |x: f64, y: f64| if y > 150.0 { 100.0 } else { Texture(1).at(x, y) as f32 };
    let (a, b) = (
        render(200, 200, level),
        render(200, 200, |x, y| if x > 130.0 { f32::NAN } else { level(x - 8.0, y) }),
    );
    let wild = Pairing { affine: Matrix2::repeat(f32::NAN), ..upright(50.0, 50.0) };
    let pairings = [
        upright(50.0, 50.0),
        wild,
        upright(108.0, 50.0),
        upright(112.0, 50.0),
        upright(50.0, 180.0),
        upright(3.0, 3.0),
        upright(-9e5, 9e5),
    ];
    let found: Vec<bool> =
        sought(context, [&a, &b], &pairings, 16).iter().map(|peak| peak.score > 0.9).collect();
    assert_eq!(found, [true, false, true, false, false, false, false]);
    assert_eq!(sought(context, [&a, &b], &pairings[..1], 8)[0].score, -1.0);
    assert!(sought(context, [&a, &b], &[], 8).is_empty());
}

device_tests!(
    scores_are_pearsons_even_on_bright_sixteen_bit_ground,
    a_turned_and_scaled_window_is_resampled,
    edges_gaps_and_flat_ground_give_no_peak
);
