//! The pose of a calibrated camera from three known points (P3P).
//!
//! The distances between the points give three quadratic equations in their depths, and so two homogeneous ones. One
//! combination of those is a pair of planes, and each plane meets the other equation in two lines (Persson and Nordberg, 2018).

use nalgebra::{Matrix3, Vector3};

use crate::rigid::{self, Pose};
use crate::two_view::minimal::{cofactors, cubic_roots};

/// Up to four values of `camera_from_world` that put each of the `points` on its unit ray.
pub fn p3p(points: [Vector3<f64>; 3], rays: [Vector3<f64>; 3]) -> Vec<Pose> {
    // With depths d, the square of a side is dᵀ M d. Each M is divided by that square.
    let side = |a: usize, b: usize| {
        let mut form = Matrix3::zeros();
        let cosine = rays[a].dot(&rays[b]);
        [form[(a, a)], form[(b, b)], form[(a, b)], form[(b, a)]] = [1.0, 1.0, -cosine, -cosine];
        form / (points[a] - points[b]).norm_squared()
    };
    let unit = side(1, 2);
    let (first, second) = ((side(0, 1) - unit).normalize(), (side(0, 2) - unit).normalize());
    let (first, second) = match first.determinant().abs() > second.determinant().abs() {
        true => (second, first),
        false => (first, second),
    };
    let rest = [cofactors(&second).dot(&first), cofactors(&first).dot(&second), first.determinant()];
    let roots = cubic_roots(rest.map(|coefficient| coefficient / second.determinant()));
    let planes =
        roots.into_iter().filter(|root| root.is_finite()).find_map(|root| plane_pair(first + second * root));
    let lines = planes.into_iter().flatten().flat_map(|plane| lines_in(plane, &second));
    let depths = lines.map(|line| line * line.x.signum() / line.dot(&(unit * line)).sqrt());
    let ahead = depths.filter(|depths| depths.iter().all(|&depth| depth > 0.0 && depth.is_finite()));
    ahead.map(|depths| rigid::fit((0..3).map(|own| [points[own], rays[own] * depths[own]]), false)).collect()
}

/// The two planes on which a singular quadratic `form` is zero, each by two directions; `None` if they are not real.
fn plane_pair(form: Matrix3<f64>) -> Option<[[Vector3<f64>; 2]; 2]> {
    let eigen = form.symmetric_eigen();
    let values = eigen.eigenvalues;
    let (null, low, high) = (values.iamin(), values.imin(), values.imax());
    let axis = |index: usize| eigen.eigenvectors.column(index).into_owned();
    (null != low && null != high).then(|| {
        [1.0, -1.0].map(|sign| {
            [axis(null), axis(high) * (-values[low]).sqrt() + axis(low) * sign * values[high].sqrt()]
        })
    })
}

/// The two directions in the plane of `u` and `v` on which a quadratic `form` is zero. They are NaN if they are not real.
fn lines_in([u, v]: [Vector3<f64>; 2], form: &Matrix3<f64>) -> [Vector3<f64>; 2] {
    let (a, b, c) = (u.dot(&(form * u)), u.dot(&(form * v)), v.dot(&(form * v)));
    let q = -b - b.signum() * (b * b - a * c).sqrt();
    [u * q + v * a, u * c + v * q]
}

#[cfg(test)]
mod tests {
    use rand::Rng;

    use super::*;

    #[test]
    fn the_true_pose_is_among_the_solutions() {
        let mut rng = tiepoint_core::seeded_rng(1);
        let mut vector = || Vector3::from_fn(|_, _| rng.random_range(-1.0..1.0));
        for _ in 0..500 {
            let truth = Pose::new(vector() * 5.0, vector() * 2.0);
            let seen = [(); 3].map(|()| vector() + Vector3::z() * 3.0);
            let points = seen.map(|point| truth.inverse_transform_point(&point.into()).coords);
            let poses = p3p(points, seen.map(|point| point.normalize()));
            assert!(poses.iter().any(|pose| rigid::to_step(&(pose / truth)).norm() < 1e-5), "{poses:?}");
        }
    }

    #[test]
    fn a_repeated_point_gives_no_pose() {
        let rays = [Vector3::x(), Vector3::y(), Vector3::z()];
        assert!(p3p([Vector3::x(), Vector3::x(), Vector3::z()], rays).is_empty());
    }
}
