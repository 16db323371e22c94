use tiepoint_core::{Context, device_tests};

use super::matrices::Transform;
use super::{LappedOptions, apparent_block, forward, inverse, lapped, lapped_coding, lapped_inverse};
use crate::Image;
use crate::synthetic::Texture;
use crate::testing::{Windows, assert_windows_equal, band, banded, cramped, noise, values};

fn all_options() -> impl Iterator<Item = LappedOptions> {
    [4, 8, 16]
        .into_iter()
        .flat_map(|block| [true, false].map(|overlap| LappedOptions { block, overlap, ..Default::default() }))
}

/// Each row and then each column, in double precision.
fn reference(values: &[f64], [width, height]: [usize; 2], transform: &Transform) -> Vec<f64> {
    let [across, down] = transform.filled([width, height]);
    let mut result: Vec<f64> = (0..across * down)
        .map(|at| values[(at / across).min(height - 1) * width + (at % across).min(width - 1)])
        .collect();
    result.chunks_mut(across).for_each(|row| transform.line(row));
    for x in 0..across {
        let mut column: Vec<f64> = result[x..].iter().step_by(across).copied().collect();
        transform.line(&mut column);
        result[x..].iter_mut().step_by(across).zip(column).for_each(|(value, new)| *value = new);
    }
    result
}

fn worst(a: &[f64], b: &[f64]) -> f64 {
    assert_eq!(a.len(), b.len());
    a.iter().zip(b).map(|(a, b)| (a - b).abs()).max_by(f64::total_cmp).unwrap()
}

fn a_flat_image_has_only_dc(context: &Context) {
    let found = values(&lapped(context, &banded([13, 8], 1, |_, _, _| 10u8), &Default::default()).unwrap());
    assert!(
        worst(&found, &(0..128).map(|at| if at == 0 || at == 8 { 80.0 } else { 0.0 }).collect::<Vec<_>>())
            < 1e-4
    );
}

fn both_ways_follow_the_plain_transform(context: &Context) {
    for (size, bands) in [([1, 1], 1), ([3, 40], 1), ([32, 17], 2), ([203, 131], 1), ([1100, 20], 1)] {
        let image = banded(size, bands, |x, y, band| (noise(x, y, band) * 256.0) as u8);
        for options in all_options() {
            let coefficients = lapped(context, &image, &options).unwrap();
            let wanted = reference(&band(&image, bands - 1), size, &Transform::new(&options, false));
            assert!(worst(&band(&coefficients, bands - 1), &wanted) < 2e-3, "{size:?}, {options:?}");
            let back = lapped_inverse(context, &coefficients, Some(size), &options).unwrap();
            assert!(worst(&values(&back), &values(&image)) < 5e-4, "{size:?}, {options:?}");
        }
    }
}

fn a_gap_spoils_the_blocks_that_it_reaches(context: &Context) {
    let mut image = banded([40, 40], 1, |x, y, _| if (x, y) == (17, 22) { -1i16 } else { 5 });
    image.nodata = Some(-1.0);
    for (overlap, columns, rows) in [(true, 8..24, 16..32), (false, 16..24, 16..24)] {
        let found =
            values(&lapped(context, &image, &LappedOptions { overlap, ..Default::default() }).unwrap());
        assert!(
            (0..1600)
                .all(|at| found[at].is_nan() == (columns.contains(&(at % 40)) && rows.contains(&(at / 40))))
        );
    }
}

fn tiles_equal_the_whole(context: &Context) {
    let (small, size) = (cramped(context), [531, 301]);
    let image = banded(size, 2, |x, y, band| (noise(x, y, band) * 6e4) as u16);
    for options in all_options() {
        let coefficients = lapped(context, &image, &options).unwrap();
        assert_windows_equal(&forward(&small, &Windows(&image), &options).unwrap(), &coefficients);
        let back = lapped_inverse(context, &coefficients, Some(size), &options).unwrap();
        assert_windows_equal(&inverse(&small, &Windows(&coefficients), Some(size), &options).unwrap(), &back);
    }
}

fn coding_reports_what_the_rounded_coefficients_give(context: &Context) {
    let (image, options) =
        (Texture(3).image(200, 120), LappedOptions { step: Some(24.0), ..Default::default() });
    let (rounded, coding) =
        (lapped(context, &image, &options).unwrap(), lapped_coding(context, &image, &options).unwrap());
    let (levels, back) =
        (values(&rounded), values(&lapped_inverse(context, &rounded, None, &options).unwrap()));
    assert!(levels.iter().all(|value| value % 24.0 == 0.0));
    let squares: f64 =
        back.iter().zip(values(&image)).map(|(a, b)| (a.round().clamp(0.0, 255.0) - b).powi(2)).sum();
    assert!((coding.psnr_db - 10.0 * (255.0 * 255.0 * 24_000.0 / squares).log10()).abs() < 1e-3);
    let entropy = |place: usize| {
        let mut own: Vec<f64> =
            (0..24_000).filter(|at| at % 8 + at / 200 % 8 * 8 == place).map(|at| levels[at] + 0.0).collect();
        own.sort_by(f64::total_cmp);
        own.chunk_by(|a, b| a == b)
            .map(|run| run.len() as f64 / 375.0)
            .map(|share| -share * share.log2())
            .sum::<f64>()
    };
    assert!((coding.entropy_bits - (0..64).map(entropy).sum::<f64>() / 64.0).abs() < 1e-9);
}

device_tests!(
    a_flat_image_has_only_dc,
    both_ways_follow_the_plain_transform,
    a_gap_spoils_the_blocks_that_it_reaches,
    tiles_equal_the_whole,
    coding_reports_what_the_rounded_coefficients_give,
);

/// In dB, for a first-order Markov signal with a correlation of 0.95.
fn coding_gain(options: &LappedOptions) -> f64 {
    let (block, length) = (options.block, 3 * options.block);
    let response = |at: usize, inverse: bool| {
        let mut line: Vec<f64> = (0..length).map(|own| f64::from(own == at)).collect();
        Transform::new(options, inverse).line(&mut line);
        line
    };
    let loss = |coefficient: usize| {
        let analysis: Vec<f64> = (0..length).map(|sample| response(sample, false)[coefficient]).collect();
        let pairs = (0..length * length).map(|at| (at / length, at % length));
        let variance: f64 =
            pairs.map(|(a, b)| analysis[a] * analysis[b] * 0.95f64.powi(a.abs_diff(b) as i32)).sum();
        (variance * response(coefficient, true).iter().map(|weight| weight * weight).sum::<f64>()).log10()
    };
    -10.0 * (block..2 * block).map(loss).sum::<f64>() / block as f64
}

#[test]
fn the_coding_gains_are_the_published_ones() {
    let gains: Vec<f64> = all_options().map(|options| coding_gain(&options)).collect();
    assert!(gains[2] >= 9.6, "{gains:?}");
    assert!(worst(&gains, &[8.635, 7.570, 9.600, 8.826, 9.905, 9.455]) < 1e-3, "{gains:?}");
}

/// Coefficients that users have stored must keep their meaning.
#[test]
fn the_filters_never_change() {
    let lifted = |block: usize| {
        let mut differences: Vec<f64> = (1..=block / 2).map(|at| at as f64).collect();
        Transform::new(&LappedOptions { block, ..Default::default() }, false).lift(&mut differences);
        differences.iter().sum::<f64>()
    };
    assert!(worst(&[4, 8, 16].map(lifted), &[5.1904144287, 17.1449646626, 54.0387507750]) < 1e-9);
}

#[test]
fn the_block_shows_in_the_coefficients_and_a_wrong_size_is_named() {
    let (context, image) = (tiepoint_core::testing::cpu(), Texture(1).image(256, 128));
    for options in all_options() {
        assert_eq!(
            apparent_block(&lapped(&context, &image, &options).unwrap()).unwrap(),
            Some(options.block)
        );
    }
    assert_eq!(apparent_block(&image).unwrap(), None);
    let refusal = |image: &Image, size, block| {
        lapped_inverse(&context, image, size, &LappedOptions { block, ..Default::default() })
            .unwrap_err()
            .to_string()
    };
    assert!(refusal(&Texture(1).image(20, 16), None, 8).contains("whole blocks of 8"));
    assert!(refusal(&image, Some([248, 128]), 8).contains("248 x 128"));
    assert!(refusal(&image, None, 5).contains("4, 8 or 16"));
}
