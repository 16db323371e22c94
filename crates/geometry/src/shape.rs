//! Statistics of numbers and points, and the layouts in which points cannot fix a transform.

use nalgebra::{Matrix3, Vector3};
use tiepoint_core::quantile;

use crate::rigid::Correspondence;

/// Of an even number of values, the upper one.
pub fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    quantile(values, 0.5)
}

/// The median of each coordinate; zero if there are no points.
pub fn median_point(points: impl Iterator<Item = Vector3<f64>> + Clone) -> Vector3<f64> {
    Vector3::from_fn(|axis, _| median(points.clone().map(|point| point[axis])).unwrap_or(0.0))
}

/// Zero if there are no vectors.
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

/// The `correspondences` with x and y swapped in the second frame, which makes that a mirror image.
pub fn mirrored(correspondences: &[Correspondence]) -> Vec<Correspondence> {
    correspondences.iter().map(|&[from, to]| [from, to.yxz()]).collect()
}

/// The principal axes of a distribution, from the longest to the shortest.
pub struct Spread {
    /// Of length 1.
    pub axes: [Vector3<f64>; 3],
    /// The standard deviation along each.
    pub deviations: Vector3<f64>,
}

impl Spread {
    /// That of some `points`.
    pub fn of(points: impl Iterator<Item = Vector3<f64>> + Clone) -> Self {
        let (centre, count) = (mean(points.clone()), points.clone().count().max(1));
        let moments: Matrix3<f64> = points.map(|point| (point - centre) * (point - centre).transpose()).sum();
        Self::of_covariance(moments / count as f64)
    }

    /// That of a distribution with this `covariance`.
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

    /// Whether the points stray from a line in this unit `direction` by at most this `share` of their spread along it.
    pub fn is_line(&self, direction: &Vector3<f64>, share: f64) -> bool {
        let cosines = Vector3::from(self.axes.map(|axis| axis.dot(direction)));
        let along = cosines.component_mul(&self.deviations).norm_squared();
        self.deviations.norm_squared() - along <= share.powi(2) * along
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thin_cross_is_a_line_along_its_longer_arm_only() {
        let points =
            [[10.0, 0.0], [-10.0, 0.0], [0.0, 0.1], [0.0, -0.1]].map(|[x, y]| Vector3::new(x, y, 7.0));
        let spread = Spread::of(points.into_iter());
        assert!((spread.deviations - Vector3::new(10.0, 0.1, 0.0) / f64::sqrt(2.0)).norm() < 1e-9);
        assert!(spread.is_line(&spread.axes[0], 0.011) && !spread.is_line(&spread.axes[0], 0.009));
        assert!(!spread.is_line(&Vector3::z(), 0.011));
        assert_eq!(median_point(points.into_iter()), Vector3::new(0.0, 0.0, 7.0));
    }
}
