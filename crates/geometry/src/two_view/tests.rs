use nalgebra::{Matrix3, Rotation3, Vector3};

use super::*;

const TRANSLATION: Vector3<f64> = Vector3::new(-1.0, 0.2, 0.1);
/// The plane z = 5 + x / 4 holds the points whose product with this is 1.
const PLANE: Vector3<f64> = Vector3::new(-0.05, 0.0, 0.2);

fn rotation() -> Matrix3<f64> {
    Rotation3::new(Vector3::new(0.05, 0.2, -0.1)).into()
}

/// Of points on a spiral, up to `relief` off the plane.
fn rays<const N: usize>(relief: f64) -> [Rays; N] {
    std::array::from_fn(|index| {
        let (angle, radius) = (2.4 * index as f64, 0.5 + 0.2 * index as f64);
        let (x, y) = (radius * angle.cos(), radius * angle.sin());
        let point = Vector3::new(x, y, 5.0 + x / 4.0 + relief * (angle * angle + 1.0).cos());
        [point.normalize(), (rotation() * point + TRANSLATION).normalize()]
    })
}

fn correspondences<const N: usize>(relief: f64) -> [Correspondence; N] {
    rays(relief).map(|both| both.map(|ray| ray.xy() / ray.z))
}

fn is_multiple(found: &Matrix3<f64>, truth: &Matrix3<f64>) -> bool {
    (found.normalize() * found.dot(truth).signum() - truth.normalize()).norm() < 1e-7
}

#[test]
fn exact_correspondences_give_the_true_matrices() {
    let (homography, essential) =
        (rotation() + TRANSLATION * PLANE.transpose(), TRANSLATION.cross_matrix() * rotation());
    assert!(is_multiple(&minimal::homography(correspondences(0.0)).unwrap(), &homography));
    assert!(is_multiple(&linear::homography(rays::<9>(0.0).into_iter()).unwrap(), &homography));
    assert!(minimal::fundamental(correspondences(1.0)).any(|found| is_multiple(&found, &essential)));
    assert!(is_multiple(
        &minimal::plane_and_parallax(&homography, correspondences(1.0)).unwrap(),
        &essential
    ));
    assert!(is_multiple(&linear::epipolar(rays::<12>(1.0).into_iter()).unwrap(), &essential));

    assert!(
        decompose::homography_rotations(homography)
            .unwrap()
            .iter()
            .any(|found| is_multiple(found, &rotation()))
    );
    let twisted = Rotation3::new(TRANSLATION.normalize() * std::f64::consts::PI) * rotation();
    let found = decompose::essential_rotation(essential).unwrap();
    assert!(is_multiple(&found, &rotation()) || is_multiple(&found, &twisted));
}

#[test]
fn an_affine_model_goes_through_its_triangle_unless_that_is_mirrored() {
    let triangle = correspondences(0.0);
    let matrix = minimal::affine(triangle).unwrap();
    assert!(triangle.iter().all(|[a, b]| (matrix * a.push(1.0) - b.push(1.0)).norm() < 1e-12));
    assert_eq!(minimal::affine(triangle.map(|[a, b]| [a, b.yx()])), None);
}
