//! Robust statistics of numbers and points.

use nalgebra::{Matrix3, Vector3};
use tiepoint_core::quantile;

/// Of an even number of values, the upper one.
pub fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    quantile(values, 0.5)
}

/// The median of each coordinate; zero if there are no points.
pub fn median_point(points: impl Iterator<Item = Vector3<f64>> + Clone) -> Vector3<f64> {
    Vector3::from_fn(|axis, _| median(points.clone().map(|point| point[axis])).unwrap_or(0.0))
}

pub fn mean(vectors: impl Iterator<Item = Vector3<f64>>) -> Vector3<f64> {
    let (sum, count) =
        vectors.fold((Vector3::zeros(), 0.0), |(sum, count), vector| (sum + vector, count + 1.0));
    sum / f64::max(count, 1.0)
}

/// `None` if there are no values.
pub fn root_mean_square(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value * value, count + 1.0));
    (count > 0.0).then(|| f64::sqrt(sum / count))
}

/// The principal axes of a distribution, from the longest to the shortest.
pub struct Spread {
    pub axes: [Vector3<f64>; 3],
    /// The standard deviation along each.
    pub deviations: Vector3<f64>,
}

impl Spread {
    pub fn of(points: impl Iterator<Item = Vector3<f64>> + Clone) -> Self {
        let (centre, count) = (mean(points.clone()), points.clone().count().max(1));
        let moments: Matrix3<f64> = points.map(|point| (point - centre) * (point - centre).transpose()).sum();
        Self::of_covariance(moments / count as f64)
    }

    pub fn of_covariance(covariance: Matrix3<f64>) -> Self {
        let (eigen, mut order) = (covariance.symmetric_eigen(), [0, 1, 2]);
        order.sort_by(|&a, &b| eigen.eigenvalues[b].total_cmp(&eigen.eigenvalues[a]));
        Self {
            axes: order.map(|index| eigen.eigenvectors.column(index).into()),
            deviations: order.map(|index| eigen.eigenvalues[index].max(0.0).sqrt()).into(),
        }
    }

    /// The root mean square distance from the centre.
    pub fn radius(&self) -> f64 {
        self.deviations.norm()
    }
}
