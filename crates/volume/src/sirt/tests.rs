use std::sync::{Arc, Mutex};

use rand::Rng;
use tiepoint_core::testing::{cpu, first_device_fails, reopen, several_devices};
use tiepoint_core::{ContextOptions, device_tests, seeded_rng};
use tiepoint_image::{Image, with_samples};

use super::geometry::{Geometry, LANES, Lanes};
use super::slab::Projector;
use super::*;
use crate::synthetic::{Ball, specimen, tilts};

device_tests!(
    projects_as_the_plain_matrix_and_spreads_as_its_adjoint,
    iterates_as_the_plain_formula,
    backprojection_finds_the_density
);
device_tests!(pipeline: finds_a_ball_where_it_is, slabs_and_devices_change_no_value, leaves_pixels_without_data_out);

pub(super) fn steps(from: f64, step: f64, count: usize) -> Vec<f64> {
    (0..count).map(|index| from + step * index as f64).collect()
}

fn options(iterations: usize) -> SirtOptions {
    SirtOptions { iterations, ..Default::default() }
}

pub(super) fn values(image: &Image) -> Vec<f32> {
    with_samples!(image.samples(), values => values.iter().map(|&value| Into::<f64>::into(value) as f32).collect())
}

pub(super) fn mapped(images: &[Image], change: impl Fn(usize, usize, f32) -> f32) -> Vec<Image> {
    let changed = |(tilt, image): (usize, &Image)| {
        let values = values(image).into_iter().enumerate().map(|(at, value)| change(tilt, at, value));
        Image::new(image.width(), image.height(), 1, values.collect()).unwrap()
    };
    images.iter().enumerate().map(changed).collect()
}

pub(super) fn solve(context: &Context, images: &[Image], angles: &[f64], options: &SirtOptions) -> Tomogram {
    sirt(context, &TiltSeries::of_images(images.to_vec(), angles.to_vec()), options).unwrap()
}

pub(super) fn distance(a: &Tomogram, b: &Tomogram) -> f32 {
    assert_eq!(a.volume.size, b.volume.size);
    let squares = a.volume.values.iter().zip(&b.volume.values).map(|(a, b)| (a - b).powi(2)).sum::<f32>();
    (squares / b.volume.values.iter().map(|value| value * value).sum::<f32>()).sqrt()
}

/// A row for each ray, and a column for each voxel.
fn matrix(angles: &[f64], width: usize, thickness: usize, shift: f64) -> nalgebra::DMatrix<f64> {
    let centred = |at: usize, count: usize| at as f64 - (count - 1) as f64 / 2.0;
    nalgebra::DMatrix::from_fn(angles.len() * width, width * thickness, |ray, voxel| {
        let (sin, cos) = angles[ray / width].to_radians().sin_cos();
        let falls = centred(voxel % width, width) * cos + centred(voxel / width, thickness) * sin + shift;
        let step = sin.abs().max(cos.abs());
        (1.0 - (centred(ray % width, width) - falls).abs() / step).max(0.0) / step
    })
}

fn projects_as_the_plain_matrix_and_spreads_as_its_adjoint(context: &Context) {
    let angles = [-135.0, -90.0, -61.0, -45.0, -3.0, 0.0, 20.0, 44.0, 46.0, 88.0, 170.0];
    for (width, thickness, shift, groups) in
        [(37, 37, 0.0, 2), (50, 9, 2.5, 1), (5, 41, -1.0, 1), (1, 1, 0.0, 1)]
    {
        let (geometry, mut rng) = (Geometry::new(&angles, width, thickness, shift), seeded_rng(1));
        let (pitch, plain) = (geometry.pitch(), matrix(&angles, width, thickness, shift));
        let (voxel, ray) = (
            |group, at: usize| group * geometry.area() + (at / width + 1) * pitch + at % width + 1,
            |group, at: usize| (at / width * groups + group) * pitch + at % width + 1,
        );
        let mut random = |len: usize, count: usize, place: &dyn Fn(usize, usize) -> usize| {
            let mut lanes = vec![Lanes([0.0; LANES]); len];
            (0..groups * count).for_each(|at| lanes[place(at / count, at % count)].0 = rng.random());
            lanes
        };
        let x = random(groups * geometry.area(), plain.ncols(), &voxel);
        let y = random(angles.len() * groups * pitch, plain.nrows(), &ray);
        let weights = [vec![-1.0; plain.nrows()], vec![1.0; plain.ncols()]];
        let projector = Projector::new(context, &geometry, &weights).unwrap();
        let empty = || projector.slab(vec![Lanes([0.0; LANES]); y.len()]).unwrap();

        let (mut forward, mut back) = (empty(), empty());
        forward.voxels.write(&x).unwrap();
        projector.compare(&mut forward).unwrap();
        let length = |at: usize| geometry.tilts[at / (groups * pitch)].length;
        let scaled: Vec<_> =
            (0..).zip(&y).map(|(at, ray)| Lanes(ray.0.map(|value| value * length(at)))).collect();
        back.corrections.write(&scaled).unwrap();
        projector.correct(&mut back, f32::MIN).unwrap();
        let (ax, aty) = (forward.corrections.into_vec().unwrap(), back.voxels.into_vec().unwrap());

        let dot = |a: &[Lanes], b: &[Lanes]| -> f64 {
            a.iter().zip(b).flat_map(|(a, b)| a.0.into_iter().zip(b.0)).map(|(a, b)| f64::from(a * b)).sum()
        };
        assert!((dot(&ax, &y) / dot(&x, &aty) - 1.0).abs() < 1e-6, "{width} x {thickness}");
        for (group, lane) in [(0, 0), (0, 13), (groups - 1, LANES - 1)] {
            let pick = |lanes: &[Lanes], count, place: &dyn Fn(usize, usize) -> usize| {
                nalgebra::DVector::from_fn(count, |at, _| f64::from(lanes[place(group, at)].0[lane]))
            };
            let (rays, voxels) = plain.shape();
            assert!((&plain * pick(&x, voxels, &voxel) - pick(&ax, rays, &ray)).amax() < 2e-4);
            assert!((plain.tr_mul(&pick(&y, rays, &ray)) - pick(&aty, voxels, &voxel)).amax() < 2e-4);
        }
    }
}

fn iterates_as_the_plain_formula(context: &Context) {
    let (angles, width, thickness) = ([30.0, -70.0, 0.0, 55.0, -20.0], 21, 12);
    let images = tilts(&specimen(width), [width, 3], &angles);
    let settings = SirtOptions { thickness: Some(thickness), relaxation: 1.5, ..options(6) };
    let (found, plain) =
        (solve(context, &images, &angles, &settings), matrix(&angles, width, thickness, 0.0));
    let (mut misfit, mut squares) = (0.0, 0.0);
    for y in 0..3 {
        let b = nalgebra::DVector::from_fn(plain.nrows(), |ray, _| {
            f64::from(values(&images[ray / width])[y * width + ray % width])
        });
        let inverse = |sum: f64| if sum > 0.02 { sum.recip() } else { 0.0 };
        let (rows, columns) = (plain.column_sum().map(inverse), plain.row_sum_tr().map(inverse));
        let mut v = nalgebra::DVector::zeros(plain.ncols());
        for _ in 0..6 {
            let spread = plain.tr_mul(&(&b - &plain * &v).component_mul(&rows));
            v = (v + spread.component_mul(&columns) * 1.5).map(|value: f64| value.max(0.0));
        }
        (0..v.len()).for_each(|at| {
            assert!(
                (f64::from(found.volume.row(y, at / width)[at % width]) - v[at]).abs() < 1e-4,
                "{:?}",
                found.fit
            )
        });
        (misfit, squares) = (misfit + (&b - &plain * &v).norm_squared(), squares + b.norm_squared());
    }
    assert!((found.fit.residual - (misfit / squares).sqrt()).abs() < 1e-5);
    assert!(found.fit.residuals.len() == 7 && (found.fit.residuals[0] - 1.0).abs() < 1e-5);
}

const BALL: Ball = Ball { centre: [6.5, -2.5, -4.5], radius: 8.0, density: 2.0 };

fn assert_is_the_ball(found: &Tomogram) {
    let at = |x: usize, z: usize| found.volume.row(7, z)[x];
    assert!(
        (at(26, 15) - 2.0).abs() < 0.1 && at(13, 15).abs() < 0.1 && at(26, 28).abs() < 0.1,
        "{}",
        at(26, 15)
    );
}

fn backprojection_finds_the_density(context: &Context) {
    let quick = SirtOptions { method: Reconstruction::Backprojection, ..Default::default() };
    let uneven = [steps(0.0, 1.0, 60), steps(60.0, 3.0, 40)].concat();
    for angles in [steps(-90.0, 2.0, 90), steps(0.0, 4.0, 90), uneven] {
        assert_is_the_ball(&solve(context, &tilts(&[BALL], [40, 20], &angles), &angles, &quick));
    }
}

fn finds_a_ball_where_it_is(context: &Context) {
    let angles = steps(-88.0, 4.0, 45);
    let images = tilts(&[BALL], [40, 20], &angles);
    let found = solve(context, &images, &angles, &options(60));
    assert_is_the_ball(&found);
    assert!(found.fit.residual < 0.04 && found.fit.warnings.is_empty(), "{:?}", found.fit);
    assert!(
        found.volume.values.iter().all(|&value| value >= 0.0)
            && found.fit.residuals.is_sorted_by(|a, b| a > b)
    );
    let started = SirtOptions { method: Reconstruction::SirtFromBackprojection, ..options(5) };
    assert!(solve(context, &images, &angles, &started).fit.residual < found.fit.residuals[5] / 2.0);
}

fn slabs_and_devices_change_no_value(context: &Context) {
    let angles = steps(-60.0, 12.0, 11);
    let images = tilts(&specimen(60), [40, 135], &angles);
    let whole = solve(context, &images, &angles, &options(3));
    let others = [
        reopen(context, Some(1), Some(2 << 20)),
        several_devices(context, 3, None),
        several_devices(context, 2, first_device_fails(1)),
    ];
    for other in others {
        let parts = solve(&other, &images, &angles, &options(3));
        assert!(parts.volume == whole.volume && parts.fit == whole.fit);
    }
}

fn leaves_pixels_without_data_out(context: &Context) {
    let angles = steps(-88.0, 4.0, 45);
    let holed = mapped(&tilts(&[BALL], [40, 20], &angles), |tilt, at, value| match (tilt * 7 + at) % 23 {
        0 => f32::NAN,
        1 => f32::INFINITY,
        _ => value,
    });
    for method in [Reconstruction::Sirt, Reconstruction::SirtFromBackprojection] {
        assert_is_the_ball(&solve(context, &holed, &angles, &SirtOptions { method, ..options(60) }));
    }
}

#[test]
fn a_turned_or_shifted_axis_gives_the_same_volume() {
    let (angles, context) = (steps(-80.0, 10.0, 17), cpu());
    let images = tilts(&[BALL], [48, 40], &angles);
    let upright = solve(&context, &images, &angles, &options(20));
    let turn = |image: &Image| {
        let stored = values(image);
        Image::new(40, 48, 1, (0..48 * 40).map(|at| stored[(39 - at % 40) * 48 + at / 40]).collect()).unwrap()
    };
    let turned: Vec<_> = images.iter().map(turn).collect();
    assert_eq!(
        solve(&context, &turned, &angles, &SirtOptions { axis: 90.0, ..options(20) }).volume,
        upright.volume
    );

    let moved = |place: &dyn Fn(f64, f64) -> [f64; 2]| -> Vec<_> {
        let tilt = |angle: &f64| {
            let (sin, cos) = angle.to_radians().sin_cos();
            let [x, y] = place(BALL.centre[0] * cos + BALL.centre[2] * sin, BALL.centre[1]);
            tilts(&[Ball { centre: [x, y, 0.0], ..BALL }], [48, 40], &[0.0]).remove(0)
        };
        angles.iter().map(tilt).collect()
    };
    let (sin, cos) = 25_f64.to_radians().sin_cos();
    let oblique = moved(&|x, y| [x * cos - y * sin, x * sin + y * cos]);
    assert!(
        distance(&solve(&context, &oblique, &angles, &SirtOptions { axis: 25.0, ..options(20) }), &upright)
            < 0.1
    );
    let shifted = moved(&|x, y| [x + 3.0, y]);
    assert!(
        distance(
            &solve(&context, &shifted, &angles, &SirtOptions { axis_shift: 3.0, ..options(20) }),
            &upright
        ) < 0.05
    );
    for wrong in [&turned, &oblique, &shifted] {
        let warnings = solve(&context, wrong, &angles, &SirtOptions { as_given: true, ..options(100) })
            .fit
            .warnings
            .concat();
        assert!(warnings.contains("alignment") && warnings.contains("--axis"), "{warnings}");
    }
}

#[test]
fn backgrounds_and_bright_field_data_give_the_same_volume() {
    let (angles, context) = (steps(-80.0, 10.0, 17), cpu());
    let images = tilts(&[Ball { density: 0.05, ..BALL }], [40, 20], &angles);
    let plain = solve(&context, &images, &angles, &options(40));
    let with = |background, bright_field, change: &dyn Fn(f32, f32) -> f32| {
        let changed = mapped(&images, |tilt, _, value| change(tilt as f32, value));
        let found =
            solve(&context, &changed, &angles, &SirtOptions { background, bright_field, ..options(40) });
        (distance(&found, &plain) < 1e-3, found.fit.warnings.concat())
    };
    let clean = (true, String::new());
    assert_eq!(with(Background::Value(5.0), false, &|_, value| value + 5.0), clean);
    assert_eq!(with(Background::Measured, false, &|tilt, value| value + tilt), clean);
    assert_eq!(with(Background::Zero, true, &|tilt, value| (900.0 + 9.0 * tilt) * (-value).exp()), clean);
    assert_eq!(with(Background::Zero, true, &|_, value| 0.1 - value), clean);
    let (same, warning) = with(Background::Zero, false, &|_, value| value - 30.0);
    assert!(same && warning.contains("about -30"), "{warning}");
    let (same, warning) = with(Background::Zero, false, &|_, value| value + 30.0);
    assert!(same && warning.contains("level of about 30"), "{warning}");
}

#[test]
fn bad_series_are_named() {
    let images = tilts(&[BALL], [40, 20], &[0.0, 30.0, 60.0]);
    let fails = |context: &Context, images: &[Image], angles: &[f64], words: &str| {
        let series = TiltSeries::of_images(images.to_vec(), angles.to_vec());
        let message = sirt(context, &series, &options(2)).unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    };
    let (context, angles) = (cpu(), [0.0, 30.0, 60.0]);
    fails(&context, &images, &angles[..2], "2 angles for 3 tilts");
    fails(&context, &images[..1], &angles[..1], "at least 2");
    fails(&context, &images, &[5.0; 3], "all tilts have the angle 5");
    fails(&context, &images, &[0.0, f64::NAN, 1.0], "tilt 2 is NaN");
    fails(&context, &[&images[..2], &tilts(&[BALL], [9, 9], &[0.0])].concat(), &angles, "tilt 3 has 9 x 9");
    fails(&context, &mapped(&images, |_, _, _| 0.0), &angles, "show nothing");
    fails(&context, &mapped(&images, |_, _, _| f32::NAN), &angles, "no data");
    fails(&context, &mapped(&images, |_, _, value| value * 1e30), &angles, "too large");
    fails(
        &reopen(&context, None, Some(1 << 20)),
        &tilts(&[BALL], [400, 2], &angles),
        &angles,
        "raise --memory",
    );
    fails(&context, &images, &angles.map(f64::to_radians), "radians");
}

#[test]
fn progress_counts_iterations_up_to_the_end() {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let record = Arc::clone(&seen);
    let mut settings = ContextOptions::default();
    settings.device = tiepoint_core::Device::Cpu;
    settings.progress =
        Some(Arc::new(move |step| record.lock().unwrap().push((step.stage, step.done, step.total))));
    solve(
        &Context::new(&settings).unwrap(),
        &tilts(&[BALL], [20, 40], &[0.0, 50.0]),
        &[0.0, 50.0],
        &options(9),
    );
    assert!((1..=20).all(|done| seen.lock().unwrap().contains(&("reconstruct", done, 20))));
}
