//! Rigid transforms: their closed-form fit, and the small steps by which a solver moves them.
//!
//! A step is a rotation vector in radians and then a translation. It rotates about the origin first.

use nalgebra::{Isometry3, Matrix3, Matrix6, Rotation3, UnitQuaternion, Vector3, Vector6};

const MAX_SVD_ITERATIONS: usize = 100;

/// A rotation and then a translation.
pub type Pose = Isometry3<f64>;
/// One point in the frame that a transform starts from, and in the frame that it leads to.
pub type Correspondence = [Vector3<f64>; 2];

/// The transform with the least squared residuals (Umeyama, 1991). It rotates about z alone if `levelled`.
pub fn fit(correspondences: impl Iterator<Item = Correspondence> + Clone, levelled: bool) -> Pose {
    let [from, to] = centroids(correspondences.clone());
    let covariance: Matrix3<f64> = correspondences.map(|[a, b]| (b - to) * (a - from).transpose()).sum();
    let rotation = if levelled { nearest_yaw(&covariance) } else { nearest_rotation(&covariance) };
    Pose::from_parts((to - rotation * from).into(), rotation)
}

/// The mean point in each frame.
pub fn centroids(correspondences: impl Iterator<Item = Correspondence>) -> Correspondence {
    let add = |(count, [from, to]): (f64, Correspondence), [a, b]: Correspondence| {
        (count + 1.0, [from + a, to + b])
    };
    let (count, sums) = correspondences.fold((0.0, [Vector3::zeros(); 2]), add);
    sums.map(|sum| sum / count)
}

/// The rotation whose entries are nearest to those of `matrix`. It is never a reflection.
pub fn nearest_rotation(matrix: &Matrix3<f64>) -> UnitQuaternion<f64> {
    let svd = matrix.try_svd(true, true, f64::EPSILON, MAX_SVD_ITERATIONS);
    let Some((mut u, v_t)) = svd.and_then(|svd| svd.u.zip(svd.v_t)) else {
        return UnitQuaternion::identity();
    };
    if (u * v_t).determinant() < 0.0 {
        u.column_mut(2).neg_mut();
    }
    Rotation3::from_matrix_unchecked(u * v_t).into()
}

fn nearest_yaw(matrix: &Matrix3<f64>) -> UnitQuaternion<f64> {
    UnitQuaternion::new(Vector3::z() * (matrix.m21 - matrix.m12).atan2(matrix.m11 + matrix.m22))
}

/// `pose` without its tilt. The origin goes where it went.
pub fn levelled(pose: &Pose) -> Pose {
    Pose::from_parts(pose.translation, nearest_yaw(pose.rotation.to_rotation_matrix().matrix()))
}

/// The transform that a `step` stands for.
pub fn from_step(step: &Vector6<f64>) -> Pose {
    Pose::new(step.fixed_rows::<3>(3).into(), step.fixed_rows::<3>(0).into())
}

/// The inverse of [`from_step`].
pub fn to_step(pose: &Pose) -> Vector6<f64> {
    Vector6::from_iterator(pose.rotation.scaled_axis().iter().chain(&pose.translation.vector).copied())
}

/// `pose`, and then a `step`.
pub fn stepped(pose: &Pose, step: &Vector6<f64>) -> Pose {
    from_step(step) * pose
}

/// The gradient of a value by a step, from its gradient by a `point` that the step moves.
///
/// The point is homogeneous: its `weight` is 1 for an ordinary point, and 0 for one at infinity.
#[inline(always)]
pub fn gradient_by_step(point: &Vector3<f64>, weight: f64, by_point: &Vector3<f64>) -> Vector6<f64> {
    let (rotation, translation) = (point.cross(by_point), by_point * weight);
    Vector6::new(rotation.x, rotation.y, rotation.z, translation.x, translation.y, translation.z)
}

/// The matrix that takes a small step before `pose` to the step after it that does the same.
pub fn adjoint(pose: &Pose) -> Matrix6<f64> {
    let (rotation, mut adjoint) = (pose.rotation.to_rotation_matrix().into_inner(), Matrix6::zeros());
    adjoint.fixed_view_mut::<3, 3>(0, 0).copy_from(&rotation);
    adjoint.fixed_view_mut::<3, 3>(3, 3).copy_from(&rotation);
    adjoint.fixed_view_mut::<3, 3>(3, 0).copy_from(&(pose.translation.vector.cross_matrix() * rotation));
    adjoint
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn three_points_give_their_transform_and_never_a_reflection() {
        let points = [Vector3::new(1.0, 0.0, 0.0), Vector3::new(0.0, 2.0, 0.0), Vector3::new(-1.0, 0.5, 0.0)];
        for (axis, levelled) in [(Vector3::new(2.0, -1.0, 0.5), false), (Vector3::z() * -2.5, true)] {
            let truth = Pose::new(Vector3::new(5.0, 6.0, 7.0), axis);
            let moved = points.iter().map(|&point| [point, truth.transform_point(&point.into()).coords]);
            assert!(to_step(&(fit(moved, levelled) / truth)).norm() < 1e-6);
        }
    }

    #[test]
    fn the_adjoint_carries_a_step_across_a_pose() {
        let pose = Pose::new(Vector3::new(5.0, 6.0, 7.0), Vector3::new(2.0, -1.0, 0.5));
        let step = Vector6::new(1.0, -2.0, 3.0, 4.0, 5.0, -6.0) * 1e-6;
        assert!((to_step(&(pose * from_step(&step) / pose)) - adjoint(&pose) * step).norm() < 1e-9);
    }
}
