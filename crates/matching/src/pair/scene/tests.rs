mod motions;
mod reach;

use nalgebra::{Rotation2, Vector2};
use tiepoint_core::testing::{self, reopen};
use tiepoint_core::{Context, Error, cuda_test, device_tests};
use tiepoint_image::synthetic::{Texture, render};
use tiepoint_image::{Band, Georeference, Image, Sample};

use crate::geometry::ModelKind;
use crate::pair::{MatchOptions, Method, PairMatch, match_bands, match_images};

const NCC: MatchOptions = MatchOptions {
    method: Method::Ncc,
    model: None,
    wallis: None,
    refine: None,
    max_keypoints: None,
    points: Some(3000),
    seed: 0,
};

/// The texture with larger shapes too, which still show in an overview.
fn ground(at: Vector2<f64>) -> f64 {
    1000.0 + 4.0 * Texture(1).at(at.x, at.y) + 2.0 * Texture(2).at(at.x / 5.0, at.y / 5.0)
}

/// A scene whose pixel p shows the ground at `place(p)`.
fn scene([width, height]: [usize; 2], place: impl Fn(Vector2<f64>) -> Vector2<f64> + Sync) -> Image {
    render(width, height, |x, y| u16::nearest(ground(place(Vector2::new(x, y)))))
}

/// With pixels of `size` metres, and the first one's corner at `corner`.
fn placed(mut image: Image, epsg: u16, corner: [f64; 2], size: f64) -> Image {
    let mut georeference = Georeference::default();
    georeference.pixel_scale = vec![size, size, 0.0];
    georeference.tie_points = vec![0.0, 0.0, 0.0, corner[0], corner[1], 0.0];
    georeference.keys = vec![1, 1, 0, 3, 1024, 0, 1, 1, 3072, 0, 1, epsg, 3076, 0, 1, 9001];
    image.georeference = Some(georeference);
    image
}

/// The RMS error of the tie points, if A is the ground itself and B shows it at `place`.
fn rms(pair: &PairMatch, place: impl Fn(Vector2<f64>) -> Vector2<f64>) -> f64 {
    let squares =
        pair.tie_points.iter().map(|point| (place(point.b.into()) - Vector2::from(point.a)).norm_squared());
    (squares.sum::<f64>() / pair.tie_points.len() as f64).sqrt()
}

fn reason(context: &Context, a: &Image, b: &Image) -> String {
    match match_images(context, a, b, &NCC) {
        Err(Error::NoReliableResult(reason)) => reason,
        other => panic!("not refused: {:?}", other.map(|pair| pair.to_string())),
    }
}

fn turn_and_pixel_size_need_no_guess(context: &Context) {
    for (turn, zoom, size) in [(0.0, 1.0, [500, 400]), (2.0, 1.3, [400, 400]), (-0.3, 0.35, [900, 800])] {
        let place = |pixel: Vector2<f64>| {
            Rotation2::new(turn) * (pixel - Vector2::from(size).cast() / 2.0) * zoom
                + Vector2::new(281.3, 228.4)
        };
        let pair =
            match_images(context, &scene([520, 460], |pixel| pixel), &scene(size, place), &NCC).unwrap();
        assert!(pair.tie_points.len() > 400 && rms(&pair, place) < 0.05, "{pair}: {}", rms(&pair, place));
        assert_eq!(pair.model.kind, if turn == 0.0 { ModelKind::Translation } else { ModelKind::Affine });
    }
}

fn a_smooth_field_of_five_pixels_is_recovered(context: &Context) {
    let place = |at: Vector2<f64>| {
        at + Vector2::new((at.y / 90.0).sin() * (at.x / 140.0).cos(), (at.x / 110.0 + at.y / 200.0).sin())
            * 5.0
    };
    let [a, b] = [scene([900, 700], |pixel| pixel), scene([900, 700], place)]
        .map(|image| placed(image, 32621, [5e5, 4e6], 30.0));
    for method in [Method::Ncc, Method::Sift] {
        let pair = match_images(context, &a, &b, &MatchOptions { method, ..NCC }).unwrap();
        let (mapping, inside) = (
            pair.mapping().unwrap(),
            (20..880).step_by(7).flat_map(|x| (20..680).step_by(7).map(move |y| [x, y].map(f64::from))),
        );
        let misses: Vec<f64> = inside
            .map(|at| (place(mapping.b_from_a(at).into()) - Vector2::from(at)).norm_squared())
            .collect();
        let error = (misses.iter().sum::<f64>() / misses.len() as f64).sqrt();
        println!("{pair}; the field is {error:.3} px off");
        assert!(pair.warnings.is_empty(), "{:?}", pair.warnings);
        assert!(pair.model.kind == ModelKind::Local && error < 0.2 && pair.held_out_rms_px.unwrap() < 0.2);
    }
}

fn tiles_leave_no_seam_and_change_no_bit(context: &Context) {
    let place = |pixel: Vector2<f64>| pixel + Vector2::new(37.3, -21.6);
    let (a, b) = (scene([9000, 620], |pixel| pixel), scene([9000, 620], place));
    let pair = match_images(context, &a, &b, &NCC).unwrap();
    assert!(rms(&pair, place) < 0.03 && pair.tie_points.len() > 2700, "{pair}");
    let mut columns = [0; 18];
    pair.tie_points.iter().for_each(|point| columns[point.a[0] as usize / 500] += 1);
    assert!(columns[1..].iter().all(|count| (140..200).contains(count)), "{columns:?}");
    assert!(pair.tie_points.windows(2).all(|two| two[0].a != two[1].a));
    assert!(match_images(&reopen(context, Some(1), Some(300 << 20)), &a, &b, &NCC).unwrap() == pair);
}

fn georeferencing_starts_the_search_and_its_error_is_reported(context: &Context) {
    // B has pixels of twice the size, and is placed 25 m too far east and 12 m too far south.
    let place = |pixel: Vector2<f64>| pixel * 2.0 + Vector2::new(100.5, 60.5);
    let a = placed(scene([700, 600], |pixel| pixel), 32621, [5e5, 4e6], 10.0);
    let b =
        |epsg, east: f64| placed(scene([300, 260], place), epsg, [5e5 + 1000.0 + east, 4e6 - 612.0], 20.0);
    for east in [25.0, 2500.0, 9e4] {
        let shift = match_images(context, &a, &b(32621, east), &NCC).unwrap().map_shift.unwrap();
        assert!((shift.x + east).hypot(shift.y - 12.0) < 0.5 && shift.unit == "m", "{shift:?}");
    }
    let elsewhere = match_images(context, &a, &b(32622, 9e4), &NCC).unwrap();
    assert!(
        elsewhere.map_shift.is_none()
            && elsewhere.warnings.iter().any(|line| line.contains("32621") && line.contains("32622"))
    );
    let apart = placed(scene([300, 260], |pixel| pixel.add_scalar(9000.0)), 32621, [6e5, 4e6], 10.0);
    assert!(reason(context, &a, &apart).contains("do not overlap"));
}

fn cloud_water_and_nodata_get_no_points(context: &Context) {
    let same = |image| placed(image, 32621, [5e5, 4e6], 10.0);
    let a = same(scene([500, 400], |pixel| pixel));
    let cloud = same(scene([500, 400], |pixel| pixel.add_scalar(9000.0)));
    let water =
        same(render(500, 400, |x, y| u16::nearest(300.0 + 9.0 * Texture(5).noise(x as i64, y as i64))));
    for b in [cloud, water, same(render(500, 400, |_, _| f32::NAN))] {
        assert!(reason(context, &a, &b).contains("cloud or water"));
        assert!(reason(context, &b, &a).contains("overlap"));
    }
    let mask = render(500, 400, |x, y| u8::from((x - 250.0).hypot(y - 200.0) < 90.0));
    let mut masked = Band::of(&a);
    masked.mask = Some(&mask);
    for method in [Method::Ncc, Method::Sift] {
        let pair = match_bands(context, [Band::of(&a), masked], &MatchOptions { method, ..NCC }).unwrap();
        assert!(pair.tie_points.iter().all(|point| (point.b[0] - 250.0).hypot(point.b[1] - 200.0) > 92.0));
    }
}

fn dropped_pixels_and_scan_line_gaps_are_bridged(context: &Context) {
    let place = |pixel: Vector2<f64>| pixel + Vector2::new(3.3, -1.6);
    let dropped = |seed: u64, x: f64, y: f64| Texture(seed).noise(x as i64, y as i64).abs() < 0.005;
    // Wedges that widen to 12 pixels in every 33 rows.
    let striped = |seed: u64, x: f64, y: f64| (y + 0.15 * x + 5.0 * seed as f64) % 33.0 < x / 50.0;
    for (missing, least) in [(dropped as fn(u64, f64, f64) -> bool, 1200), (striped, 400)] {
        let [a, b] = [(1, Vector2::zeros()), (2, place(Vector2::zeros()))].map(|(seed, shift)| {
            let level =
                |x, y| if missing(seed, x, y) { f32::NAN } else { ground(Vector2::new(x, y) + shift) as f32 };
            placed(render(600, 500, level), 32621, [5e5, 4e6], 30.0)
        });
        let pair = match_images(context, &a, &b, &NCC).unwrap();
        assert!(pair.tie_points.len() > least && rms(&pair, place) < 0.15, "{pair}: {}", rms(&pair, place));
        let clear = |seed, [x, y]: [f64; 2]| {
            (0..9).all(|at| {
                !missing(seed, x.round() + f64::from(at % 3 - 1), y.round() + f64::from(at / 3 - 1))
            })
        };
        assert!(pair.tie_points.iter().all(|point| clear(1, point.a) && clear(2, point.b)));
    }
}

fn a_repeated_pattern_is_not_taken_for_the_next_repeat(context: &Context) {
    let orchard = |border: f64, shift: f64| {
        let place = |pixel: Vector2<f64>| {
            let at = pixel + Vector2::x() * shift;
            if at.min() < border { at } else { at.map(|along| along % 40.0) }
        };
        placed(scene([600, 500], place), 32621, [5e5, 4e6], 10.0)
    };
    let pair = match_images(context, &orchard(150.0, 0.0), &orchard(150.0, 45.0), &NCC).unwrap();
    assert!((pair.map_shift.unwrap().x - 450.0).abs() < 1.0, "{:?}", pair.map_shift);
    assert!(reason(context, &orchard(0.0, 0.0), &orchard(0.0, 45.0)).contains("repeated pattern"));
    let coarse = placed(scene([300, 300], |pixel| pixel), 32621, [5e5, 4e6], 30.0);
    let fine = placed(scene([900, 900], |pixel| pixel.add_scalar(-1.0) / 3.0), 32621, [5e5, 4e6], 10.0);
    assert_eq!(match_images(context, &coarse, &fine, &NCC).unwrap().warnings, [""; 0]);
}

fn a_warp_is_refused_where_no_smooth_field_fits(context: &Context) {
    // Strips that slide against each other, as roofs do against the street.
    let place = |at: Vector2<f64>| {
        at + Vector2::x() * if ((at.y / 70.0) as usize).is_multiple_of(2) { 0.0 } else { 14.0 }
    };
    let options =
        MatchOptions { model: Some(ModelKind::Fundamental), max_keypoints: Some(800), ..Default::default() };
    let pair = match_images(context, &scene([600, 500], |pixel| pixel), &scene([600, 500], place), &options)
        .unwrap();
    assert!(matches!(pair.mapping(), Err(Error::NoReliableResult(reason)) if reason.contains("smear")));
}

device_tests!(
    pipeline:
    turn_and_pixel_size_need_no_guess,
    a_smooth_field_of_five_pixels_is_recovered,
    tiles_leave_no_seam_and_change_no_bit,
    georeferencing_starts_the_search_and_its_error_is_reported,
    cloud_water_and_nodata_get_no_points,
    dropped_pixels_and_scan_line_gaps_are_bridged,
    a_repeated_pattern_is_not_taken_for_the_next_repeat,
    a_warp_is_refused_where_no_smooth_field_fits,
);

cuda_test! {
    fn the_gpu_agrees_with_the_cpu() {
        let (a, b) = (scene([700, 600], |pixel| pixel), scene([700, 600], |pixel| Rotation2::new(0.1) * pixel));
        let [host, gpu] = [testing::cpu(), testing::cuda()].map(|context| match_images(&context, &a, &b, &NCC).unwrap());
        let has_twin = |own: &&crate::pair::TiePoint| gpu.tie_points.iter().any(|other| own.a == other.a && (Vector2::from(own.b) - Vector2::from(other.b)).norm() < 0.01);
        assert!(host.tie_points.iter().filter(has_twin).count() * 100 >= host.tie_points.len().max(gpu.tie_points.len()) * 99);
    }
}
