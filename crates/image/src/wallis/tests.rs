use tiepoint_core::{Context, Error, device_tests};

use super::{WallisOptions, filter_and_fill, filter_grey, filtered, wallis};
use crate::synthetic::{Texture, render};
use crate::testing::{Windows, cramped, values};
use crate::{Grey, GreyPlane, Image, Sample, Source};

/// The formula as written, at one pixel. NaN is missing.
fn reference(values: &[f64], width: usize, index: usize, options: &WallisOptions) -> f64 {
    let radius = options.window / 2;
    let span = |centre: usize, size: usize| centre.saturating_sub(radius)..(centre + radius + 1).min(size);
    let rows = span(index / width, values.len() / width)
        .flat_map(|y| &values[y * width..][span(index % width, width)]);
    let window: Vec<f64> = rows.copied().filter(|value| !value.is_nan()).collect();
    let m = window.iter().sum::<f64>() / window.len() as f64;
    let s = (window.iter().map(|value| (value - m).powi(2)).sum::<f64>() / window.len() as f64).sqrt();
    let (c, b) = (options.contrast, options.brightness);
    let (mean, std) = (options.mean.unwrap_or(127.0), options.std.unwrap_or(50.0));
    (values[index] - m) * c * std / (c * s + (1.0 - c) * std).max(1e-300) + b * mean + (1.0 - b) * m
}

/// Compares about 1,500 pixels, the first and the last among them.
fn assert_close(context: &Context, image: &Image, options: &WallisOptions, top: f64, tolerance: f64) {
    let (input, output) = (values(image), values(&wallis(context, image, options).unwrap()));
    for index in (0..input.len()).step_by((input.len() / 1500) | 1).chain([input.len() - 1]) {
        let wanted = reference(&input, image.width(), index, options)
            .clamp(if top.is_finite() { 0.0 } else { -top }, top);
        let close =
            (output[index] - wanted).abs() <= tolerance || (wanted.is_nan() && output[index].is_nan());
        assert!(
            close,
            "pixel {index} of {} x {}, {options:?}: {} for {wanted}",
            image.width(),
            image.height(),
            output[index]
        );
    }
}

fn three_pixels_by_hand(context: &Context) {
    // The middle window has m = 20 and s = 8.165; the outer ones m = 15 or 25, and s = 5.
    let image = Image::new(3, 1, 1, vec![10u8, 20, 30]).unwrap();
    let options = WallisOptions { window: 3, contrast: 1.0, ..Default::default() };
    assert_eq!(values(&wallis(context, &image, &options).unwrap()), [77.0, 127.0, 177.0]);
}

fn bytes_follow_the_formula_at_any_size(context: &Context) {
    let other =
        WallisOptions { window: 21, mean: Some(110.0), std: Some(65.0), contrast: 0.6, brightness: 0.5 };
    for [width, height] in [[1, 1], [2, 90], [131, 77], [2056, 40], [10_000, 3], [1031, 9]] {
        for options in [WallisOptions::default(), other] {
            assert_close(context, &Texture(1).image(width, height), &options, 255.0, 0.501);
        }
    }
}

fn wide_windows_do_not_overflow(context: &Context) {
    let image = render(320, 270, |x, y| if Texture(2).noise(x as i64, y as i64) > 0.49 { 0u8 } else { 255 });
    for window in [257, 259, 4095] {
        assert_close(context, &image, &WallisOptions { window, ..Default::default() }, 255.0, 0.501);
    }
}

fn a_saturated_image_becomes_the_mean(context: &Context) {
    let options = WallisOptions { contrast: 1.0, ..Default::default() };
    let output = wallis(context, &render(70, 65, |_, _| 255u8), &options).unwrap();
    assert!(values(&output).iter().all(|&value| value == 127.0));
}

fn bright_sixteen_bit_data_stays_exact(context: &Context) {
    let faint = |x: f64, y: f64| 65_530.0 + 4.0 * Texture(3).noise(x as i64, y as i64);
    let image = render(1500, 90, |x, y| if x < 3.0 { 0 } else { u16::nearest(faint(x, y)) });
    let options =
        WallisOptions { mean: Some(30_000.0), std: Some(9000.0), contrast: 1.0, ..Default::default() };
    assert_close(context, &image, &options, 65_535.0, 0.6);
}

fn floats_leave_out_nan(context: &Context) {
    let image =
        render(
            150,
            100,
            |x, y| if x + y < 40.0 { f32::NAN } else { Texture(4).at(x, y) as f32 / 255.0 - 3.0 },
        );
    let options =
        WallisOptions { window: 15, mean: Some(0.0), std: Some(0.2), brightness: 0.7, ..Default::default() };
    assert_close(context, &image, &options, f64::INFINITY, 1e-5);
}

fn bands_are_filtered_apart_and_nodata_is_kept(context: &Context) {
    let pixel = |index: usize| {
        if index == 5 { [0, 0, 7] } else { [1 + (index % 250) as u8, 255 - (index % 90) as u8, 7] }
    };
    let mut image = Image::new(40, 30, 3, (0..1200).flat_map(pixel).collect()).unwrap();
    (image.alpha, image.nodata) = (true, Some(0.0));
    let options = WallisOptions { std: Some(200.0), ..Default::default() };
    let output = wallis(context, &image, &options).unwrap();
    assert_eq!(output.validity(), image.validity());
    let green: Vec<f64> =
        (0..1200).map(|index| if index == 5 { f64::NAN } else { pixel(index)[1].into() }).collect();
    for (index, pixel) in values(&output).chunks(3).enumerate().filter(|(index, _)| *index != 5) {
        assert!((pixel[1] - reference(&green, 40, index, &options).clamp(0.0, 255.0)).abs() < 0.501);
        assert_eq!(pixel[2], 7.0);
    }
}

fn stretched_grey_levels_are_filtered_on_the_device(context: &Context) {
    let image = render(90, 70, |x, y| u16::nearest(9000.0 + Texture(5).at(x, y)));
    let grey = Grey::of(&image);
    let levels: Vec<f64> = (0..6300).map(|index| grey.level(index % 90, index / 90).into()).collect();
    let options = WallisOptions::default();
    let Ok(GreyPlane::Floats(output)) = filter_grey(context, &grey.upload(context).unwrap(), &options) else {
        panic!()
    };
    for (index, value) in output.into_vec().unwrap().into_iter().enumerate().step_by(7) {
        assert!((f64::from(value) - reference(&levels, 90, index, &options)).abs() < 0.02);
    }
}

fn gaps_are_filled_after_the_filter_and_not_before(context: &Context) {
    let image = render(90, 70, |x, y| if x < 40.0 { f32::NAN } else { Texture(5).at(x, y) as f32 });
    let plane = Grey::of(&image).upload_with_gaps(context).unwrap();
    let [with_gaps, filled] = [f32::NAN, 127.0].map(|missing| {
        match filter_and_fill(context, &plane, &WallisOptions::default(), missing) {
            Ok(GreyPlane::Floats(output)) => output.into_vec().unwrap(),
            _ => panic!(),
        }
    });
    assert!((0..6300).all(|index| filled[index] == if index % 90 < 40 { 127.0 } else { with_gaps[index] }));
}

fn tiles_leave_no_seam(context: &Context) {
    let small = cramped(context);
    // Brighter to the right, so that no tile has the range of the whole.
    let level = |x: f64, y: f64| Texture(7).at(x, y) * (1.0 + x / 50.0);
    let mut bordered = render(530, 300, |x, y| if x + y < 290.0 { 0 } else { u16::nearest(level(x, y)) });
    bordered.nodata = Some(0.0);
    let pixel = |index: usize| [(index % 251) as u8, if index == 9 { 0 } else { 255 }];
    let blank = render(530, 300, |_, _| f32::NAN);
    assert!(wallis(context, &blank, &WallisOptions::default()).is_ok());
    let mut clear = Image::new(530, 300, 2, (0..530 * 300).flat_map(pixel).collect()).unwrap();
    clear.alpha = true;
    for image in [Texture(7).image(530, 300), bordered, clear, render(530, 300, |x, y| level(x, y) as f32)] {
        let options = WallisOptions { window: 31, brightness: 0.7, ..Default::default() };
        let gather = |tiled: &dyn Source| Ok(tiled.header().describe(tiled.read(image.header().rect())?));
        let tiled = filtered(&small, &Windows(&image), &options).and_then(|tiled| gather(&tiled));
        assert!(tiled.unwrap() == wallis(context, &image, &options).unwrap(), "{:?}", image.header());
    }
}

device_tests!(
    tiles_leave_no_seam,
    three_pixels_by_hand,
    bytes_follow_the_formula_at_any_size,
    wide_windows_do_not_overflow,
    a_saturated_image_becomes_the_mean,
    bright_sixteen_bit_data_stays_exact,
    floats_leave_out_nan,
    bands_are_filtered_apart_and_nodata_is_kept,
    stretched_grey_levels_are_filtered_on_the_device,
    gaps_are_filled_after_the_filter_and_not_before,
);

#[test]
fn bad_options_and_undeclared_nodata_are_named() {
    let context = tiepoint_core::testing::cpu();
    let image = render(99, 99, |x, y| if x + y == 0.0 { f32::MIN } else { Texture(6).at(x, y) as f32 });
    let even = wallis(&context, &image, &WallisOptions { window: 64, ..Default::default() });
    assert!(matches!(even, Err(Error::InvalidOption(message)) if message.contains("window is 64")));
    assert!(wallis(&context, &image, &WallisOptions::default()).unwrap_err().to_string().contains("nodata"));
}
