//! Rigid motions: fitting them, stepping them, and measuring how far two are apart.

use nalgebra::{Isometry3, Matrix3, Matrix4, Rotation3, Translation3, UnitQuaternion, Vector3, Vector6};
use tiepoint_core::{Error, Result};

/// A rigid motion.
pub type Pose = Isometry3<f64>;
/// A 4 × 4 matrix as a list of rows.
pub type Rows = [[f64; 4]; 4];

/// A typed matrix may be this far from a rotation.
const ROUNDING: f64 = 1e-2;

/// The motion that takes the first of each pair nearest to the second (Umeyama, 1991), about z alone if `levelled`.
pub fn fit(pairs: impl Iterator<Item = [Vector3<f64>; 2]> + Clone, levelled: bool) -> Pose {
    let (count, from, to) =
        pairs.clone().fold((0.0, Vector3::zeros(), Vector3::zeros()), |(count, from, to), [a, b]| {
            (count + 1.0, from + a, to + b)
        });
    let (from, to) = (from / count, to / count);
    let products: Matrix3<f64> = pairs.map(|[a, b]| (b - to) * (a - from).transpose()).sum();
    let turn = if levelled { nearest_yaw(&products) } else { nearest_turn(&products) };
    Pose::from_parts((to - turn * from).into(), turn)
}

fn nearest_turn(matrix: &Matrix3<f64>) -> UnitQuaternion<f64> {
    let Some((mut u, v_t)) = matrix.try_svd(true, true, f64::EPSILON, 100).and_then(|svd| svd.u.zip(svd.v_t))
    else {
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

/// `pose`, and then a small turn about the origin and a shift, in that order in `step`.
pub fn stepped(pose: &Pose, step: &Vector6<f64>) -> Pose {
    Pose::new(step.fixed_rows::<3>(3).into(), step.fixed_rows::<3>(0).into()) * pose
}

/// About how far apart `a` and `b` put the points within `radius` of the origin.
pub fn distance(a: &Pose, b: &Pose, radius: f64) -> f64 {
    (a.translation.vector - b.translation.vector).norm() + 0.5 * radius * a.rotation.angle_to(&b.rotation)
}

/// The `count` of `others` whose origins `poses` put nearest to that of `own`.
pub fn nearest(poses: &[Pose], own: usize, others: impl Iterator<Item = usize>, count: usize) -> Vec<usize> {
    let mut others: Vec<usize> = others.filter(|&other| other != own).collect();
    others.sort_by_key(|&other| distance(&poses[own], &poses[other], 0.0).to_bits());
    others.truncate(count);
    others
}

/// A pose between two frames that count from `origins`, as one between the frames themselves.
pub fn in_files(pose: &Pose, [from, to]: [Vector3<f64>; 2]) -> Pose {
    Translation3::from(to) * pose * Translation3::from(-from)
}

pub fn rows(pose: &Pose) -> Rows {
    pose.to_homogeneous().transpose().into()
}

/// The inverse of [`in_files`], for a matrix that a user gives. Fails unless that is rigid.
pub fn from_rows(rows: &Rows, [from, to]: [Vector3<f64>; 2]) -> Result<Pose> {
    let matrix = Matrix4::from(*rows).transpose();
    let linear = matrix.fixed_view::<3, 3>(0, 0).into_owned();
    let rigid = matrix.amax() < 1e15
        && matrix.sum().is_finite()
        && linear.is_special_orthogonal(ROUNDING)
        && rows[3] == [0.0, 0.0, 0.0, 1.0];
    let rule = "a rotation and a shift, row after row, with 0 0 0 1 as the last";
    Error::require(rigid, "init", format_args!("{rows:?}"), rule)?;
    // Rounded digits matter far from the origin, so the cloud's own centre goes where the matrix as given puts it.
    Ok(Pose::from_parts((matrix.transform_point(&from.into()).coords - to).into(), nearest_turn(&linear)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn three_points_give_their_motion_and_never_a_mirror() {
        let points = [Vector3::new(1.0, 0.0, 0.0), Vector3::new(0.0, 2.0, 0.0), Vector3::new(-1.0, 0.5, 0.0)];
        for (axis, level) in [(Vector3::new(2.0, -1.0, 0.5), false), (Vector3::z() * -2.5, true)] {
            let truth = Pose::new(Vector3::new(5.0, 6.0, 7.0), axis);
            let found =
                fit(points.iter().map(|&point| [point, truth.transform_point(&point.into()).coords]), level);
            assert!(distance(&found, &truth, 1.0) < 1e-6);
        }
    }

    #[test]
    fn a_typed_matrix_is_taken_if_it_is_rigid() {
        let origins = [Vector3::new(4e5, 5e6, 0.0); 2];
        let truth = Pose::new(Vector3::x(), Vector3::new(0.1, 0.2, 0.3));
        let typed = rows(&in_files(&truth, origins));
        assert!(distance(&from_rows(&typed, origins).unwrap(), &truth, 10.0) < 1e-6);
        assert!(from_rows(&typed.map(|row| row.map(|entry| entry * 2.0)), origins).is_err());
        assert!(from_rows(&Matrix4::from(typed).transpose().into(), origins).is_err());
    }
}
