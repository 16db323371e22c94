//! Similarity transforms.

use nalgebra::Vector3;

use crate::rigid::{self, Correspondence, Pose};

/// A scale about the origin, and then a rigid transform.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Similarity {
    /// Applied second.
    pub pose: Pose,
    /// Applied first.
    pub scale: f64,
}

impl Similarity {
    /// The transform with the least squared residuals (Umeyama, 1991), at a given `scale` or else at the best one.
    /// It rotates about z alone if `levelled`.
    pub fn fit(correspondences: &[Correspondence], scale: Option<f64>, levelled: bool) -> Self {
        let all = correspondences.iter().copied();
        let (rotation, [from, to]) =
            (rigid::fit(all.clone(), levelled).rotation, rigid::centroids(all.clone()));
        let scale = scale.unwrap_or_else(|| {
            let covariance: f64 = all.clone().map(|[a, b]| (rotation * (a - from)).dot(&(b - to))).sum();
            covariance / all.map(|[a, _]| (a - from).norm_squared()).sum::<f64>()
        });
        Self { pose: Pose::from_parts((to - rotation * from * scale).into(), rotation), scale }
    }

    /// Where it takes a `point`.
    pub fn apply(&self, point: &Vector3<f64>) -> Vector3<f64> {
        self.pose.transform_point(&(point * self.scale).into()).coords
    }

    /// Where it takes the first point, less the second.
    pub fn residual(&self, [from, to]: &Correspondence) -> Vector3<f64> {
        self.apply(from) - to
    }

    /// The root mean square of the residuals' lengths.
    pub fn rmse(&self, correspondences: &[Correspondence]) -> f64 {
        let squares: f64 = correspondences.iter().map(|own| self.residual(own).norm_squared()).sum();
        (squares / correspondences.len() as f64).sqrt()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_scale_is_found_in_map_coordinates_or_held() {
        let truth = Pose::new(Vector3::new(4e5, 5e6, 300.0), Vector3::new(0.1, -0.2, 2.0));
        let correspondences = [Vector3::x(), -Vector3::x(), Vector3::y(), -Vector3::y()]
            .map(|point| [point, truth.transform_point(&(point * 2.5).into()).coords]);
        let [free, held] = [None, Some(2.0)].map(|scale| Similarity::fit(&correspondences, scale, false));
        assert!((free.scale - 2.5).abs() < 1e-8 && free.rmse(&correspondences) < 1e-8);
        assert!(held.scale == 2.0 && (held.rmse(&correspondences) - 0.5).abs() < 1e-8);
    }
}
