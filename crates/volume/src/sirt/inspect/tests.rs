use rand::Rng;
use tiepoint_core::testing::cpu;
use tiepoint_core::{Context, Error, device_tests, seeded_rng};
use tiepoint_image::Image;

use super::super::tests::{distance, mapped, solve, steps, values};
use super::super::{Background, SirtOptions, TiltSeries, Tomogram, sirt};
use crate::synthetic::{Ball, tilts};

device_tests!(pipeline: the_axis_of_a_free_specimen_is_found);

const SIZE: [usize; 2] = [64, 64];

fn angles() -> Vec<f64> {
    steps(-60.0, 4.0, 31)
}

fn quick() -> SirtOptions {
    SirtOptions { iterations: 3, ..Default::default() }
}

/// `count` balls within `reach` of the middle along x, y and z.
fn scattered(count: usize, reach: [f64; 3], radius: f64) -> Vec<Ball> {
    let mut rng = seeded_rng(3);
    let ball = |_| Ball {
        centre: reach.map(|reach| rng.random_range(-reach..reach)),
        radius: radius * rng.random_range(0.6..1.4),
        density: rng.random_range(0.5..1.0),
    };
    (0..count).map(ball).collect()
}

fn particles() -> Vec<Ball> {
    scattered(7, [13.0; 3], 4.5)
}

/// It fills the frame at every tilt.
fn slab() -> Vec<Ball> {
    scattered(700, [85.0, 50.0, 10.0], 2.0)
}

fn coarse_slab() -> Vec<Ball> {
    scattered(300, [85.0, 50.0, 8.0], 4.0)
}

/// With more noise, which is uniform from 0 to `range`.
fn noisy(images: &[Image], range: f32) -> Vec<Image> {
    let noise: Vec<f32> = seeded_rng(5).random_iter().take(images.len() * SIZE[0] * SIZE[1]).collect();
    mapped(images, |tilt, at, value| value + range * noise[tilt * SIZE[0] * SIZE[1] + at])
}

/// Noisy tilts about an axis at `degrees`, each moved across that axis and along it by `offset` of its number.
fn series(balls: &[Ball], degrees: f64, offset: impl Fn(usize) -> [f64; 2]) -> Vec<Image> {
    let (axis_sin, axis_cos) = degrees.to_radians().sin_cos();
    let tilt = |(number, angle): (usize, f64)| {
        let ((sin, cos), [shift, rise]) = (angle.to_radians().sin_cos(), offset(number));
        let seen = |ball: &Ball| {
            let (across, along) =
                (ball.centre[0] * cos + ball.centre[2] * sin + shift, ball.centre[1] + rise);
            Ball {
                centre: [across * axis_cos - along * axis_sin, across * axis_sin + along * axis_cos, 0.0],
                ..*ball
            }
        };
        tilts(&balls.iter().map(seen).collect::<Vec<_>>(), SIZE, &[0.0]).remove(0)
    };
    let clean: Vec<_> = angles().into_iter().enumerate().map(tilt).collect();
    let noise: Vec<f32> = seeded_rng(4).random_iter().take(clean.len() * SIZE[0] * SIZE[1]).collect();
    mapped(&clean, |tilt, at, value| value + 0.4 * (noise[tilt * SIZE[0] * SIZE[1] + at] - 0.5))
}

fn about(balls: &[Ball], degrees: f64, shift: f64) -> Vec<Image> {
    series(balls, degrees, |_| [shift, 0.0])
}

fn reason(images: &[Image], angles: &[f64]) -> String {
    let series = TiltSeries::of_images(images.to_vec(), angles.to_vec());
    assert!(sirt(&cpu(), &series, &SirtOptions { as_given: true, ..quick() }).is_ok());
    match sirt(&cpu(), &series, &quick()) {
        Err(Error::NoReliableResult(reason)) => reason,
        other => panic!("{:?}", other.map(|found| found.fit)),
    }
}

fn the_axis_of_a_free_specimen_is_found(context: &Context) {
    for (degrees, shift) in [(90.0, 0.0), (4.0, 0.0), (85.0, -3.0), (0.0, 3.0)] {
        let images = about(&particles(), degrees, shift);
        let Tomogram { fit, volume } = solve(context, &images, &angles(), &quick());
        assert!((fit.axis - degrees).abs() < 0.7 && (fit.axis_shift - shift).abs() < 0.4, "{fit:?}");
        assert!(fit.axis_corrected && fit.warnings[0].contains("which was used in place of 0°"), "{fit:?}");
        let told = solve(
            context,
            &images,
            &angles(),
            &SirtOptions { axis: fit.axis, axis_shift: fit.axis_shift, ..quick() },
        );
        assert!(told.volume == volume && !told.fit.axis_corrected);
    }
}

#[test]
fn a_sound_series_is_left_as_it_is() {
    let lit = |images: Vec<Image>| mapped(&images, |_, at, value| value + 0.004 * (at % SIZE[0]) as f32);
    let cell = crate::synthetic::specimen(SIZE[0]);
    let scenes = [
        about(&particles(), 0.0, 0.0),
        lit(about(&particles(), 0.0, 0.0)),
        about(&slab(), 0.0, 0.0),
        about(&coarse_slab(), 0.0, 0.0),
        about(&cell, 0.0, 0.0),
        about(&crate::synthetic::specimen(2 * SIZE[0]), 0.0, 0.0),
    ];
    // All tilts, a narrow range, few tilts, and the order of a dose-symmetric recording.
    let mut dose_symmetric: Vec<usize> = (0..31).collect();
    dose_symmetric.sort_by_key(|tilt| tilt.abs_diff(15));
    for chosen in [(0..31).collect(), (9..22).collect(), (0..31).step_by(4).collect(), dose_symmetric] {
        for images in &scenes {
            let (images, angles): (Vec<_>, Vec<_>) =
                chosen.iter().map(|&tilt| (images[tilt].clone(), angles()[tilt])).unzip();
            let [checked, unchecked] = [false, true].map(|as_given| {
                solve(
                    &cpu(),
                    &images,
                    &angles,
                    &SirtOptions { as_given, iterations: 1, background: Background::Value(0.0), ..quick() },
                )
            });
            assert!(checked.volume == unchecked.volume && !checked.fit.axis_corrected, "{:?}", checked.fit);
        }
    }
}

#[test]
fn a_wrong_axis_through_a_slab_is_refused() {
    for (degrees, shift) in [(90.0, 0.0), (-20.0, 0.0), (10.0, 0.0), (-3.0, 0.0), (0.0, 6.0), (0.0, 2.0)] {
        let images = about(&slab(), degrees, shift);
        let reason = reason(&images, &angles());
        let mut numbers =
            reason.split("roughly at").nth(1).expect(&reason).split([' ', '°']).flat_map(str::parse::<f64>);
        assert!(
            (numbers.next().unwrap() - degrees).abs() <= 0.7
                && (numbers.next().unwrap() - shift).abs() <= 2.0,
            "{reason}"
        );
        assert!(
            !solve(&cpu(), &images, &angles(), &SirtOptions { axis: degrees, axis_shift: shift, ..quick() })
                .fit
                .axis_corrected
        );
    }
}

#[test]
fn tilts_that_are_not_aligned_are_refused() {
    let jitter = |tilt: usize| seeded_rng(tilt as u64).random::<[f64; 2]>().map(|part| 6.0 * part - 3.0);
    for balls in [particles(), slab()] {
        assert!(reason(&series(&balls, 0.0, jitter), &angles()).contains("jumps by"));
        assert!(reason(&series(&balls, 0.0, |tilt| [jitter(tilt)[0], 0.0]), &angles()).contains("jumps by"));
    }
    assert!(
        reason(&series(&particles(), 0.0, |tilt| [0.0, (tilt as f64 / 3.0).sin() * 3.0]), &angles())
            .contains("strays by")
    );
}

#[test]
fn angles_in_the_wrong_order_or_unit_are_refused() {
    let mut dose_symmetric = angles();
    dose_symmetric.sort_by(|a, b| a.abs().total_cmp(&b.abs()));
    for balls in [particles(), coarse_slab()] {
        let images = about(&balls, 0.0, 0.0);
        let both_ways: Vec<_> = (15..31).chain((0..15).rev()).map(|tilt| images[tilt].clone()).collect();
        assert!(reason(&both_ways, &angles()).contains("order"));
        assert!(reason(&images, &dose_symmetric).contains("order"));
        assert!(
            reason(&images, &angles().into_iter().map(f64::to_radians).collect::<Vec<_>>())
                .contains("radians")
        );
    }
}

#[test]
fn strong_noise_hides_neither_a_wrong_order_nor_a_wrong_axis() {
    let shuffled = |images: &[Image]| (0..31).map(|tilt| images[tilt * 12 % 31].clone()).collect::<Vec<_>>();
    let coarse = noisy(&about(&coarse_slab(), 0.0, 0.0), 18.0);
    assert!(reason(&shuffled(&coarse), &angles()).contains("order"));
    assert!(reason(&noisy(&about(&slab(), 4.0, 0.0), 9.0), &angles()).contains("tilt axis"));
    for sound in [coarse, noisy(&about(&slab(), 0.0, 0.0), 9.0)] {
        assert!(!solve(&cpu(), &sound, &angles(), &quick()).fit.axis_corrected);
    }
}

#[test]
fn a_small_shift_of_the_axis_through_a_thin_slab_is_refused() {
    let thin = scattered(250, [85.0, 50.0, 3.0], 3.0);
    assert!(!solve(&cpu(), &about(&thin, 0.0, 0.0), &angles(), &quick()).fit.axis_corrected);
    for shift in [-1.5, 1.5] {
        assert!(reason(&about(&thin, 0.0, shift), &angles()).contains("tilt axis"));
    }
}

#[test]
fn oblique_filaments_in_noise_do_not_pass_for_a_wrong_axis() {
    let filament = |ball: Ball| {
        (-20..20).map(f64::from).map(move |step| Ball {
            centre: [ball.centre[0] + 1.4 * step, ball.centre[1] + 0.6 * step, ball.centre[2]],
            ..ball
        })
    };
    let filaments: Vec<Ball> = scattered(45, [75.0, 40.0, 7.0], 1.5).into_iter().flat_map(filament).collect();
    for noise in [0.0, 6.0, 12.0] {
        let images = noisy(&about(&filaments, 0.0, 0.0), noise);
        assert!(!solve(&cpu(), &images, &angles(), &quick()).fit.axis_corrected);
    }
}

#[test]
fn levels_that_would_spoil_the_volume_are_taken_off_or_refused() {
    let images = about(&particles(), 0.0, 0.0);
    let [plain, raised] = [0.0, 30.0]
        .map(|level| solve(&cpu(), &mapped(&images, |_, _, value| value + level), &angles(), &quick()));
    assert!(distance(&raised, &plain) < 0.1 && (raised.fit.background - 30.0).abs() < 0.1);
    assert!(reason(&mapped(&images, |_, _, value| 50.0 - value), &angles()).contains("--bright-field"));
    let slab = about(&slab(), 0.0, 0.0);
    let means: Vec<_> =
        slab.iter().map(|tilt| values(tilt).iter().sum::<f32>() / (SIZE[0] * SIZE[1]) as f32).collect();
    let normalised = mapped(&slab, |tilt, _, value| value - means[tilt]);
    assert!(reason(&normalised, &angles()).contains("--allow-negative"));
}
