use nalgebra::{Matrix2, Vector2};
use tiepoint_core::{Context, cuda_test, device_tests, testing};
use tiepoint_image::synthetic::{Texture, render};
use tiepoint_image::{Grey, Image, Sample};

use super::{Fitted, refine};
use crate::levels::Pairing;

const TRUTH: Pairing = Pairing {
    from: Vector2::new(0.0, 0.0),
    to: Vector2::new(30.37, 2.81),
    affine: Matrix2::new(1.05, -0.2, 0.15, 0.97),
};

fn fitted(context: &Context, images: [&Image; 2], starts: &[Pairing]) -> Vec<Fitted> {
    let planes = images.map(|image| Grey::of(image).upload_with_gaps(context).unwrap());
    refine(context, planes.each_ref(), starts).unwrap()
}

/// Fits from a start that is 0.8 px and 5% off, to an image with another gain and offset, and `noise`.
fn noisy_fits(context: &Context, noise: f64) -> Vec<Fitted> {
    let b = render(220, 220, |x, y| {
        let at = TRUTH.reversed().moved_to(Vector2::new(x as f32, y as f32)).to.cast::<f64>();
        (1000.0 + 0.5 * (Texture(1).at(at.x, at.y) + noise * Texture(2).noise(x as i64, y as i64))) as f32
    });
    let start = |index: usize| {
        let right = TRUTH
            .moved_to(Vector2::new(20.3 + 12.0 * (index % 11) as f32, 19.6 + 12.0 * (index / 11) as f32));
        Pairing { to: right.to + Vector2::new(0.6, -0.5), affine: right.affine * 1.05, ..right }
    };
    fitted(context, [&Texture(1).image(180, 180), &b], &(0..121).map(start).collect::<Vec<_>>())
}

fn shape_gain_and_place_are_recovered_with_an_honest_error(context: &Context) {
    let rms = |values: Vec<f32>| {
        (values.iter().map(|value| value * value).sum::<f32>() / values.len() as f32).sqrt()
    };
    let misses = |fits: &[Fitted]| {
        rms(fits.iter().map(|fit| (fit.pairing.to - TRUTH.moved_to(fit.pairing.from).to).norm()).collect())
    };
    let (clean, noisy) = (noisy_fits(context, 0.0), noisy_fits(context, 30.0));
    assert!(clean.iter().all(|fit| fit.score > 0.99 && (fit.pairing.affine - TRUTH.affine).norm() < 0.03));
    assert!(misses(&clean) < 0.01, "{}", misses(&clean));
    let honesty = misses(&noisy) / rms(noisy.iter().map(|fit| fit.error).collect());
    assert!(misses(&noisy) < 0.1 && (0.5..2.0).contains(&honesty), "{} {honesty}", misses(&noisy));
}

fn gaps_edges_flat_and_other_ground_do_not_fit(context: &Context) {
    let a = render(200, 100, |x, y| u8::nearest(if x > 160.0 { 50.0 } else { Texture(1).at(x, y) }));
    let b = render(200, 100, |x, y| {
        if y > 80.0 {
            f32::NAN
        } else {
            Texture(if (100.0..150.0).contains(&x) { 2 } else { 1 }).at(x, y) as f32
        }
    });
    let places = [[40.0, 40.0], [40.0, 75.0], [5.0, 40.0], [180.0, 40.0], [125.0, 40.0], [f32::NAN, 1.0]];
    let starts =
        places.map(|place| Pairing { from: place.into(), to: place.into(), affine: Matrix2::identity() });
    let good: Vec<bool> = fitted(context, [&a, &b], &starts).iter().map(|fit| fit.score > 0.7).collect();
    assert_eq!(good, [true, false, false, false, false, false]);
}

device_tests!(
    shape_gain_and_place_are_recovered_with_an_honest_error,
    gaps_edges_flat_and_other_ground_do_not_fit
);

cuda_test! {
    fn the_gpu_agrees_with_the_cpu() {
        for (host, gpu) in noisy_fits(&testing::cpu(), 20.0).iter().zip(noisy_fits(&testing::cuda(), 20.0)) {
            assert!((host.pairing.to - gpu.pairing.to).norm() < 0.01 && (host.score - gpu.score).abs() < 1e-3 && (host.error - gpu.error).abs() < 1e-3);
        }
    }
}
