use tiepoint_core::{Context, device_tests};

use super::{UpscaleOptions, plain, upscale, upscaled};
use crate::Image;
use crate::synthetic::Texture;
use crate::testing::{Windows, assert_windows_equal, band, banded, noise, same, values};

fn doubled(context: &Context, image: &Image) -> Image {
    upscale(context, image, &UpscaleOptions::default()).unwrap()
}

/// Rings with sharp edges in every direction, from 40 to 200, at a pixel of the result.
fn rings(x: usize, y: usize) -> f64 {
    120.0 + 80.0 * (4.0 * ((x as f64 + 30.0).hypot(y as f64 - 50.0) / 4.0).sin()).tanh()
}

fn a_ramp_stays_a_ramp(context: &Context) {
    let found = values(&doubled(context, &banded([60, 60], 1, |x, y, _| (1000 + 6 * x + 10 * y) as u16)));
    assert!(
        (0..14_400)
            .filter(|at| (20..100).contains(&(at % 120)) && (20..100).contains(&(at / 120)))
            .all(|at| found[at] == (1000 + at % 120 * 3 + at / 120 * 5) as f64)
    );
    assert_eq!(values(&doubled(context, &Image::new(1, 1, 1, vec![7u8]).unwrap())), [7.0; 4]);
}

fn the_steps_follow_the_plain_method(context: &Context) {
    for [width, height] in [[1, 9], [2, 2], [47, 31], [300, 160]] {
        let image = banded([width, height], 1, |x, y, _| {
            (Texture(2).at(x as f64, y as f64) + rings(2 * x, 2 * y)) as f32
        });
        let wanted =
            plain::double(&values(&image).iter().map(|&value| value as f32).collect::<Vec<_>>(), width);
        let found = values(&doubled(context, &image));
        assert!(
            found.len() == wanted.len()
                && found.iter().zip(wanted).all(|(a, b)| (a - f64::from(b)).abs() < 5e-3),
            "{width}"
        );
    }
}

fn edges_beat_the_cubic_and_do_not_ring(context: &Context) {
    let found = values(&doubled(context, &banded([80, 80], 1, |x, y, _| rings(2 * x, 2 * y) as f32)));
    let taps = |at: usize| {
        if at.is_multiple_of(2) {
            vec![(at, 1.0)]
        } else {
            [at - 3, at - 1, at + 1, at + 3].into_iter().zip([-0.0625, 0.5625, 0.5625, -0.0625]).collect()
        }
    };
    let cubic = |x, y| {
        taps(x)
            .iter()
            .flat_map(|&(x, a)| taps(y).into_iter().map(move |(y, b)| a * b * rings(x, y)))
            .sum::<f64>()
    };
    let error = |value: &dyn Fn(usize, usize) -> f64| {
        (0..19_600)
            .map(|at| (10 + at % 140, 10 + at / 140))
            .map(|(x, y)| (value(x, y) - rings(x, y)).powi(2))
            .sum::<f64>()
    };
    let gain = 10.0 * (error(&cubic) / error(&|x, y| found[y * 160 + x])).log10();
    assert!(gain > 3.0, "{gain} dB");
    assert!(found.iter().all(|value| (40.0..=200.0).contains(value)));
}

fn bands_share_their_edges(context: &Context) {
    // Two colours and mixtures of them, so no other may come up.
    let image =
        banded([50, 50], 3, |x, y, band| (rings(2 * x, 2 * y) * [1.0, -0.5, 0.1][band] + 100.0) as f32);
    let found = values(&doubled(context, &image));
    assert!(
        found.chunks(3).all(|pixel| (pixel[0] + 2.0 * pixel[1] - 300.0).abs()
            + (pixel[0] - 10.0 * pixel[2] + 900.0).abs()
            < 0.01)
    );
}

fn given_samples_stay_exactly_at_either_factor(context: &Context) {
    let image = banded([23, 17], 2, |x, y, band| noise(x, y, band) / 3.0 + 1e3);
    let (twice, found) = (
        doubled(context, &doubled(context, &image)),
        upscale(context, &image, &UpscaleOptions { factor: 4 }).unwrap(),
    );
    assert!(same(&found, &twice) && (found.width(), found.height()) == (92, 68));
    let samples = values(&found);
    assert!(same(&banded([23, 17], 2, |x, y, band| samples[(4 * y * 92 + 4 * x) * 2 + band]), &image));
}

fn a_gap_takes_its_neighbours_and_leaves_no_mark(context: &Context) {
    let missing = |x: usize, y: usize| (10..40).contains(&x) && (5..35).contains(&y);
    let taken = |at: usize| (19..80).contains(&(at % 100)) && (9..70).contains(&(at / 100));
    let mut image = banded([50, 40], 1, |x, y, _| if missing(x, y) { -9999i16 } else { 5000 });
    image.nodata = Some(-9999.0);
    let found = values(&doubled(context, &image));
    assert!((0..8000).all(|at| found[at] == if taken(at) { -9999.0 } else { 5000.0 }));
    let mut image =
        banded([50, 40], 2, |x, y, band| if missing(x, y) { [255u8, 0][band] } else { [90, 200][band] });
    image.alpha = true;
    let found = doubled(context, &image);
    let (grey, opacity) = (band(&found, 0), band(&found, 1));
    assert!(
        found.alpha
            && (0..8000).all(|at| if taken(at) {
                opacity[at] == 0.0
            } else {
                [grey[at], opacity[at]] == [90.0, 200.0]
            })
    );
}

fn tiles_equal_the_whole(context: &Context) {
    let small = tiepoint_core::testing::reopen(context, Some(3), Some(12 << 20));
    let value = |x: usize, y: usize, band| {
        if x / 20 % 5 + y / 30 % 3 == 0 { f32::NAN } else { noise(x, y, band).powi(9) as f32 }
    };
    for (size, bands, factor) in [([330, 170], 2, 2), ([150, 90], 1, 4)] {
        let (image, options) = (banded(size, bands, value), UpscaleOptions { factor });
        assert_windows_equal(
            &*upscaled(&small, &Windows(&image), &options).unwrap(),
            &upscale(context, &image, &options).unwrap(),
        );
    }
}

fn devices_agree_to_the_bit(context: &Context) {
    let image = banded([310, 170], 3, |x, y, band| (rings(x, y) * noise(x, y, band)) as f32);
    assert!(same(&doubled(context, &image), &doubled(&tiepoint_core::testing::cpu(), &image)));
}

device_tests!(
    a_ramp_stays_a_ramp,
    the_steps_follow_the_plain_method,
    edges_beat_the_cubic_and_do_not_ring,
    bands_share_their_edges,
    given_samples_stay_exactly_at_either_factor,
    a_gap_takes_its_neighbours_and_leaves_no_mark,
    tiles_equal_the_whole,
    devices_agree_to_the_bit,
);

#[test]
fn a_bad_factor_and_too_long_a_result_are_named() {
    let (context, image) = (tiepoint_core::testing::cpu(), banded([600_000, 1], 1, |_, _, _| 0u8));
    let refusal = |factor| upscale(&context, &image, &UpscaleOptions { factor }).unwrap_err().to_string();
    assert!(refusal(3).contains("2 or 4") && refusal(2).contains("1200000 x 2"));
}
