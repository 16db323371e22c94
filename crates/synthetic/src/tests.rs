use nalgebra::Vector3;
use tiepoint_geometry::{CameraModel, Intrinsics};

use super::*;

/// Of the points that `from` shows in a grid of pixels, the share that `to` shows too. It must show them in the same grey.
fn share_seen_again<S: Surface>(from: &View<S>, to: &View<S>) -> f64 {
    let [width, height] = from.camera.size();
    let pixels =
        (0..width).step_by(9).flat_map(|x| (0..height).step_by(9).map(move |y| [x as f64, y as f64]));
    let (mut points, mut seen_again) = (0.0, 0.0);
    for (pixel, point) in pixels.filter_map(|pixel| Some((pixel, from.point(pixel)?))) {
        let back = from.pixel(&point).unwrap();
        assert!((back[0] - pixel[0]).hypot(back[1] - pixel[1]) < 1e-3);
        points += 1.0;
        if let Some(there) = to.pixel(&point) {
            assert!((to.shade(there, 0.0).colour - from.shade(pixel, 0.0).colour).amax() < 1.0);
            seen_again += 1.0;
        }
    }
    seen_again / points
}

#[test]
fn a_flight_overlaps_as_planned_through_any_lens() {
    let plain = Flight { tilt: 0.02, ..Flight::new([320, 240], 4) };
    assert!((0.7..0.9).contains(&plain.overlap(1, 2)) && (0.5..0.7).contains(&plain.overlap(1, 6)));
    assert!((share_seen_again(&plain.view(1), &plain.view(2)) - plain.overlap(1, 2)).abs() < 0.1);
    let parameters = [180.0, 180.0, 163.0, 118.0, 0.03, -0.01, 0.0, 0.0];
    let fisheye =
        Flight { camera: Intrinsics::new(CameraModel::OpenCvFisheye, [320, 240], &parameters), ..plain };
    assert!(share_seen_again(&fisheye.view(1), &fisheye.view(2)) > 0.7);
    let point = fisheye.view(1).point([5.0, 5.0]).unwrap();
    assert!((fisheye.terrain.at(point.xy()) - point).norm() < 1e-3);
}

#[test]
fn a_figure_hides_its_far_side_and_its_background_stands_still() {
    let table = Turntable::new([160, 120], 12);
    let [first, next, opposite] = [0, 1, 6].map(|number| table.view(number));
    assert!(share_seen_again(&first, &next) > 0.7 && share_seen_again(&first, &opposite) < 0.3);
    assert!(first.point([80.0, 60.0]).is_some() && first.point([0.0, 0.0]).is_none());
    let corner = |view: &View<Figure>| f64::from(tiepoint_image::Grey::of(&view.photo()).level(0, 0));
    assert!((corner(&first) - corner(&opposite)).abs() < 7.0);
}

#[test]
fn a_point_of_the_site_lies_where_pycolmap_puts_it() {
    let expected = Vector3::new(710_238.731_925, 5_151_249.225_910, 981.018_154);
    assert!((site::on_map(&Vector3::new(3000.0, -2000.0, 80.0)) - expected).norm() < 1e-3);
}
