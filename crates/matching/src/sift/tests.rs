use tiepoint_core::testing::{self, reopen};
use tiepoint_core::{Context, Error, cuda_test, device_tests};
use tiepoint_image::synthetic::{Texture, render};
use tiepoint_image::{Grey, Image, Sample};

use super::reference::Pyramid;
use super::{Features, Keypoint, Sift, SiftOptions};

fn extract(context: &Context, image: &Image, options: &SiftOptions) -> Features {
    let plane = Grey::of(image).upload(context).unwrap();
    Sift::new(context).extract(&plane, options).unwrap().into_host().unwrap()
}

fn features(context: &Context, image: &Image) -> Features {
    extract(context, image, &SiftOptions::default())
}

fn places(features: &Features) -> Vec<Keypoint> {
    let mut places = features.keypoints.clone();
    places.dedup_by(|a, b| a.same_place(b));
    places
}

fn distance(keypoint: &Keypoint, x: f64, y: f64) -> f64 {
    (f64::from(keypoint.x) - x).hypot(f64::from(keypoint.y) - y)
}

fn a_blob_is_found_at_its_centre_and_size(context: &Context) {
    for (x0, y0, sigma) in [(40.0, 41.0, 1.5), (40.5, 40.5, 3.0), (43.3, 38.8, 6.0)] {
        let image = render(91, 85, |x, y| {
            u8::nearest(20.0 + 200.0 * (-0.5 * ((x - x0).hypot(y - y0) / sigma).powi(2)).exp())
        });
        let [found] = places(&features(context, &image))[..] else { panic!("one blob of {sigma}") };
        assert!(distance(&found, x0, y0) < 0.05, "{found:?}");
        // A difference of levels σ and 2^(1/3) σ answers most to a blob midway between them.
        assert!((f64::from(found.size) / 2.0 * 2f64.powf(1.0 / 6.0) / sigma - 1.0).abs() < 0.05, "{found:?}");
    }
}

fn every_stage_follows_the_textbook(context: &Context) {
    let image = Texture(1).image(151, 117);
    let grey = Grey::of(&image);
    let (ours, reference) =
        (features(context, &image), Pyramid::new(grey.size(), |x, y| grey.level(x, y).into()));

    let wanted = reference.keypoints(0.04);
    let is = |keypoint: &Keypoint, [x, y, size]: [f64; 3]| {
        distance(keypoint, x, y) < 0.03 && (f64::from(keypoint.size) / size - 1.0).abs() < 0.02
    };
    let found =
        wanted.iter().filter(|&&wanted| ours.keypoints.iter().any(|keypoint| is(keypoint, wanted))).count();
    assert!(wanted.len() > 150 && found * 100 >= wanted.len() * 95, "{found} of {}", wanted.len());
    assert!(places(&ours).iter().filter(|keypoint| keypoint.octave < 2).count() * 100 < wanted.len() * 125);

    let inside = |keypoint: &Keypoint| {
        keypoint.x.min(keypoint.y).min(150.0 - keypoint.x).min(116.0 - keypoint.y) > 5.0 * keypoint.size
    };
    let compared = ours
        .keypoints
        .iter()
        .zip(&ours.descriptors)
        .filter(|(keypoint, _)| keypoint.octave < 2 && inside(keypoint));
    for (keypoint, descriptor) in compared.step_by(3) {
        assert!(reference.directions(keypoint)[keypoint.angle.round() as usize % 360] > 0.72, "{keypoint:?}");
        let cosine: f64 = reference
            .descriptor(keypoint)
            .iter()
            .zip(descriptor)
            .map(|(a, &b)| a * f64::from(b) / 512.0)
            .sum();
        assert!((0.985..1.01).contains(&cosine), "{cosine} at {keypoint:?}");
    }
}

fn a_quarter_turn_moves_no_keypoint(context: &Context) {
    // With sides of 2ⁿ + 1, every octave samples the same points either way up.
    let upright = features(context, &Texture(2).image(257, 129));
    let turned = features(context, &render(129, 257, |x, y| u8::nearest(Texture(2).at(256.0 - y, x))));
    let has_twin = |own: &&Keypoint| {
        let turn = |other: &Keypoint| (own.angle - other.angle).rem_euclid(360.0);
        turned.keypoints.iter().any(|other| {
            distance(other, own.y.into(), 256.0 - f64::from(own.x)) < 0.005
                && (turn(other) - 90.0).abs() < 0.1
        })
    };
    assert!(upright.keypoints.len() > 400);
    assert!(upright.keypoints.iter().filter(has_twin).count() * 100 >= upright.keypoints.len() * 99);
}

fn tiles_and_threads_change_no_byte(context: &Context) {
    let images = [Texture(3).image(701, 533), render(2100, 90, |x, y| Texture(4).at(x, y) as f32)];
    let (small, single) = (reopen(context, Some(3), Some(9 << 20)), reopen(context, Some(1), None));
    for image in &images {
        for max_keypoints in [None, Some(700), Some(5)] {
            let options = SiftOptions { max_keypoints, ..Default::default() };
            let whole = extract(context, image, &options);
            assert!(extract(&small, image, &options) == whole, "in tiles, {max_keypoints:?}");
            assert!(extract(&single, image, &options) == whole, "on one thread, {max_keypoints:?}");
            assert!(max_keypoints.is_none_or(|cap| places(&whole).len() == cap));
        }
    }
}

fn the_cap_keeps_strong_points_and_spreads_them(context: &Context) {
    let image = render(512, 256, |x, y| {
        u8::nearest(128.0 + (Texture(5).at(x, y) - 128.0) * if x < 256.0 { 1.0 } else { 0.6 })
    });
    let mut all = places(&features(context, &image));
    let kept =
        places(&extract(context, &image, &SiftOptions { max_keypoints: Some(200), ..Default::default() }));
    all.sort_by(|a, b| b.response.total_cmp(&a.response));
    let faint_half = |keypoints: &[Keypoint]| keypoints.iter().filter(|keypoint| keypoint.x > 260.0).count();
    assert!(faint_half(&all[..200]) < 5 && faint_half(&kept) > 40, "{}", faint_half(&kept));
    assert!(all[..10].iter().all(|strong| kept.contains(strong)));
}

fn tiny_thin_and_flat_images_have_no_features(context: &Context) {
    let mut images = [[1, 1], [2, 2], [10_000, 3], [3, 10_000], [6, 6]]
        .map(|[width, height]| Texture(6).image(width, height))
        .to_vec();
    images.push(render(200, 100, |_, _| 255u8));
    for image in &images {
        assert_eq!(features(context, image), Features::default());
    }
}

fn odd_sizes_keep_their_features_inside(context: &Context) {
    for [width, height] in [[7, 7], [9, 300], [113, 17], [225, 33], [129, 65]] {
        let found = features(context, &Texture(7).image(width, height));
        assert!(width * height < 1000 || !found.keypoints.is_empty());
        for keypoint in found.keypoints {
            assert!(
                (2.0..width as f32 - 2.0).contains(&keypoint.x)
                    && (2.0..height as f32 - 2.0).contains(&keypoint.y)
            );
            assert!((0.0..360.0).contains(&keypoint.angle));
        }
    }
}

fn a_checkerboard_has_one_place_in_each_square(context: &Context) {
    let image =
        render(
            192,
            192,
            |x, y| if (x as usize / 12 + y as usize / 12).is_multiple_of(2) { 0u8 } else { 255 },
        );
    let places = places(&features(context, &image));
    for (column, row) in
        (2..14).flat_map(|row| (2..14).map(move |column| (f64::from(column), f64::from(row))))
    {
        assert_eq!(
            places
                .iter()
                .filter(|place| distance(place, 12.0 * column + 5.5, 12.0 * row + 5.5) < 0.3)
                .count(),
            1
        );
    }
}

/// Noisy dots as close as SIFT resolves them: more extrema than a GPU makes room for at first.
fn crowded() -> Image {
    render(300, 200, |x, y| {
        u8::nearest(
            128.0 + 90.0 * (0.9 * x).sin() * (0.9 * y).sin() + 30.0 * Texture(8).noise(x as i64, y as i64),
        )
    })
}

fn a_full_buffer_loses_nothing(context: &Context) {
    let found = features(context, &crowded());
    let pyramid_pixels = 4 * 300 * 200 * 4 / 3;
    assert!(places(&found).len() > pyramid_pixels / 100, "{}", places(&found).len());
    assert!(places(&found).len().abs_diff(places(&features(&testing::cpu(), &crowded())).len()) < 5);
    assert!(features(context, &crowded()) == found);
}

fn too_little_memory_is_an_error(context: &Context) {
    let small = reopen(context, None, Some(3 << 20));
    let plane = Grey::of(&Texture(9).image(1000, 1000)).upload(&small).unwrap();
    assert!(matches!(Sift::new(&small).extract(&plane, &SiftOptions::default()), Err(Error::OutOfMemory(_))));
}

device_tests!(
    a_blob_is_found_at_its_centre_and_size,
    every_stage_follows_the_textbook,
    a_quarter_turn_moves_no_keypoint,
    tiles_and_threads_change_no_byte,
    the_cap_keeps_strong_points_and_spreads_them,
    tiny_thin_and_flat_images_have_no_features,
    odd_sizes_keep_their_features_inside,
    a_checkerboard_has_one_place_in_each_square,
    a_full_buffer_loses_nothing,
    too_little_memory_is_an_error,
);

cuda_test! {
    fn the_gpu_agrees_with_the_cpu() {
        let (cpu, cuda) = (testing::cpu(), testing::cuda());
        for (image, max_keypoints) in [(Texture(10).image(1001, 777), None), (Texture(11).image(640, 480), Some(2000)), (crowded(), None)] {
            let options = SiftOptions { max_keypoints, ..Default::default() };
            let (host, gpu) = (extract(&cpu, &image, &options), extract(&cuda, &image, &options));
            let (host_places, gpu_places) = (places(&host), places(&gpu));
            assert_eq!(host_places.len(), gpu_places.len());
            assert!(host_places.iter().zip(&gpu_places).all(|(a, b)| a.same_place(b)));
            let agrees = |index: &usize| {
                let nearby = index.saturating_sub(20)..(index + 20).min(gpu.keypoints.len());
                nearby.into_iter().any(|other| {
                    gpu.keypoints[other].same_place(&host.keypoints[*index])
                        && (gpu.keypoints[other].angle - host.keypoints[*index].angle).abs() < 0.05
                        && gpu.descriptors[other].iter().zip(host.descriptors[*index]).all(|(a, b)| a.abs_diff(b) <= 1)
                })
            };
            assert!((0..host.keypoints.len()).filter(agrees).count() * 1000 >= host.keypoints.len() * 999);
        }
    }
}
