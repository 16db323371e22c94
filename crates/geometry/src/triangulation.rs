//! A point from the rays on which several cameras see it.

use nalgebra::{Matrix3, Vector3};

/// A half-line in the world.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ray {
    /// The projection centre.
    pub origin: Vector3<f64>,
    /// Of length 1.
    pub direction: Vector3<f64>,
    /// The inverse variance of that direction, in any unit that all rays share.
    pub weight: f64,
}

/// The point with about the least weighted squared angles to the `rays`; `None` if they are parallel. It may lie behind them.
///
/// The first pass finds the point nearest to their lines, and the second divides each distance by that point's range.
pub fn triangulate(rays: impl Iterator<Item = Ray> + Clone) -> Option<Vector3<f64>> {
    let nearest = |guess: Option<Vector3<f64>>| {
        let (mut hessian, mut pull) = (Matrix3::zeros(), Vector3::zeros());
        for Ray { origin, direction, weight } in rays.clone() {
            let squared_range = guess.map_or(1.0, |point| (point - origin).norm_squared());
            let across = (Matrix3::identity() - direction * direction.transpose()) * (weight / squared_range);
            hessian += across;
            pull += across * origin;
        }
        Some(hessian.try_inverse()? * pull).filter(|point| point.sum().is_finite())
    };
    nearest(Some(nearest(None)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_nearer_camera_has_more_say_and_parallel_rays_give_nothing() {
        let near = Ray { origin: Vector3::new(-1.0, 0.0, 0.0), direction: Vector3::x(), weight: 1.0 };
        let far = Ray { origin: Vector3::new(0.0, -3.0, 0.01), direction: Vector3::y(), weight: 1.0 };
        let point = triangulate([near, far].into_iter()).unwrap();
        assert!((point - Vector3::z() * 0.001).norm() < 1e-6, "{point}");
        assert_eq!(triangulate([near, Ray { direction: Vector3::x(), ..far }].into_iter()), None);
    }
}
