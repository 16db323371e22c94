use nalgebra::Vector3;

use super::*;
use crate::block::simulated::{View, scatter, ties};

/// A wall at z = 10, with so much `relief`.
fn sample(views: [&View; 2], relief: f64) -> Vec<SampledTie> {
    let point =
        |index| scatter(2, index).component_mul(&Vector3::new(9.0, 4.0, relief)) + 10.0 * Vector3::z();
    let points: Vec<_> = (0..1500).map(point).collect();
    ties(views, &points, (0..1500).map(|index| [index; 2]))[..32].to_vec()
}

/// The error of each candidate, and its tolerance, in degrees.
fn errors([a, b]: [&View; 2], cameras: [CameraPrior; 2], ties: &[SampledTie]) -> Vec<[f64; 2]> {
    let error = |own: RelativeRotation| {
        [own.b_from_a.angle_to(&a.rotation_to(b)), own.tolerance].map(f64::to_degrees)
    };
    candidates(cameras, ties).into_iter().map(error).collect()
}

#[test]
fn depth_pure_rotation_other_lenses_and_spheres_give_one_rotation() {
    let first = View::new(1000.0, [0.0; 3], 0.0);
    let sphere = |view: View| View { camera: CameraPrior::spherical([4000, 2000]), ..view };
    let moved = View::new(1000.0, [4.0, 0.5, 1.0], -30.0);
    let cases = [
        [first, moved],
        [first, first],
        [first, View::new(1000.0, [0.0; 3], 35.0)],
        [first, View::new(1000.0, [0.1, 0.0, 3.0], 2.0)],
        [first, View::new(2500.0, [4.0, 0.5, 1.0], -20.0)],
        [first, sphere(View::new(1.0, [4.0, 0.5, 1.0], 140.0))],
        [sphere(first), sphere(View::new(1.0, [4.0, 0.5, 1.0], -100.0))],
    ];
    for (case, [a, b]) in cases.iter().enumerate() {
        let found = errors([a, b], [a.camera, b.camera], &sample([a, b], 3.0));
        assert!(
            matches!(found[..], [[error, tolerance]] if error < 0.5 && tolerance < 15.0),
            "{case}: {found:?}"
        );
    }
}

#[test]
fn a_plane_allows_two_rotations_at_the_most_and_one_is_right() {
    let (a, mut ambiguous) = (View::new(1000.0, [0.0; 3], 0.0), 0);
    for index in 0..40 {
        let step = scatter(3, index) * 4.0;
        let b = View::new(1000.0, step.into(), -4.0 * step.x);
        let mut ties = sample([&a, &b], 0.0);
        // Two tie points join the wrong windows.
        ties[3..5].iter_mut().for_each(|tie| tie.pixels[1][0] += 150.0);
        let found = errors([&a, &b], [a.camera; 2], &ties);
        assert!(
            found.len() <= 2 && found.iter().any(|[error, tolerance]| *error < tolerance.min(3.0)),
            "{index}: {found:?}"
        );
        ambiguous += found.len() - 1;
    }
    assert!(ambiguous > 0);
}

#[test]
fn the_tolerance_covers_a_focal_length_that_is_only_guessed() {
    for focal in [600.0, 3000.0] {
        for centre in [[0.0; 3], [3.0, 0.5, 1.0]] {
            let (a, b) = (View::new(focal, [0.0; 3], 0.0), View::new(focal, centre, -12.0));
            let found =
                errors([&a, &b], [CameraPrior::pinhole(a.camera.size, None); 2], &sample([&a, &b], 3.0));
            assert!(found.iter().any(|[error, tolerance]| error < tolerance), "{focal}: {found:?}");
        }
    }
}

#[test]
fn too_few_or_damaged_tie_points_give_nothing() {
    let view = View::new(1000.0, [0.0; 3], 0.0);
    let mut ties = sample([&view; 2], 3.0);
    assert!(candidates([view.camera; 2], &ties[..7]).is_empty());
    ties[5].pixels[0][0] = f32::NAN;
    assert!(candidates([view.camera; 2], &ties).is_empty());
    assert!(candidates([view.camera; 2], &[ties[0]; 32]).iter().all(|own| own.tolerance > 1.0));
}
