use std::collections::HashSet;

use super::*;
use crate::{Survey, true_model};

const SIZE: [usize; 2] = [320, 240];

fn pixels() -> impl Iterator<Item = [f64; 2]> {
    (0..SIZE[0] * SIZE[1]).map(|index| [(index % SIZE[0]) as f64, (index / SIZE[0]) as f64])
}

#[test]
fn distances_are_to_the_nearest_face_or_edge() {
    let before_the_blank_wall = [4.0, 0.7, 2.0];
    let past_a_corner_of_the_hall = [7.8, 0.6, 4.5];
    let under_the_lintel = [-0.3, -1.2, 3.4];
    let underground = [40.0, 0.0, -2.0];
    for (point, expected) in [
        (before_the_blank_wall, 0.3),
        (past_a_corner_of_the_hall, 0.5),
        (under_the_lintel, 0.2),
        (underground, 2.0),
    ] {
        assert!((Village::distance(&point.into()) - expected).abs() < 1e-9, "{point:?}");
    }
}

#[test]
fn all_that_is_shown_but_the_cart_lies_on_a_true_surface() {
    let mut parts = HashSet::new();
    for view in [Survey::arc(SIZE, 5).view(2), Survey::aerial(SIZE, 3).view(1)] {
        for pixel in pixels().step_by(7) {
            let distance = view.point(pixel).map(|point| Village::distance(&point));
            assert_eq!(
                distance.is_some_and(|distance| distance > 1e-6),
                view.part(pixel) == Some(Part::Cart)
            );
            parts.insert(view.part(pixel));
        }
    }
    assert_eq!(parts.len(), 9, "the sky and every part show");
}

#[test]
fn only_the_pond_and_the_cart_change_between_moments() {
    let view = Survey::arc(SIZE, 5).view(2);
    let later = View { surface: Village::at(3), ..view };
    let changed =
        pixels().filter(|&pixel| view.shade(pixel, 0.003).colour != later.shade(pixel, 0.003).colour);
    let parts: HashSet<_> = changed
        .map(|pixel| later.part(pixel).filter(|&part| part == Part::Cart).or(view.part(pixel)).unwrap())
        .collect();
    assert_eq!(parts, [Part::Pond, Part::Cart].into());
}

/// Aliased texture or jagged edges would change much when the camera turns by half a pixel. Noise alone gives a mean of 1.7.
#[test]
fn a_photo_can_be_interpolated() {
    let view = Survey::arc(SIZE, 5).view(2);
    let turn = Pose::rotation(Vector3::x() * view.pixel_angle() / 2.0);
    let turned = View { world_from_camera: view.world_from_camera * turn, ..view };
    let [own, between] =
        [view, turned].map(|view| Vec::from_iter(view.colours().iter().map(|at| f64::from(at[1]))));
    let error = |at: usize| (own[at].midpoint(own[at - SIZE[0]]) - between[at]).abs();
    let errors = Vec::from_iter((SIZE[0]..own.len()).map(error));
    let (mean, worst) =
        (errors.iter().sum::<f64>() / errors.len() as f64, errors.into_iter().fold(0.0, f64::max));
    assert!(mean < 2.5 && worst < 50.0, "{mean} {worst}");
}

#[test]
fn the_true_model_has_no_reprojection_error() {
    let model = true_model(&Survey::aerial(SIZE, 8).views(), 20);
    assert!(model.cameras.len() == 1 && model.images.len() == 8 && model.points.len() > 100);
    for (point, track) in model.points.iter().zip(model.tracks.iter()) {
        assert!(track.iter().all(|observation| model.reprojection_error(point, observation) < 1e-3));
    }
}
