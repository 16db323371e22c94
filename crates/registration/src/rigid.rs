//! Poses of scans: how far two are apart, and their matrices in the frames of files.

use nalgebra::{Matrix4, Translation3, Vector3};
use tiepoint_core::{Error, Result};
use tiepoint_geometry::rigid::nearest_rotation;
pub use tiepoint_geometry::rigid::{Pose, fit, levelled, stepped};

/// A 4 × 4 matrix as a list of rows.
pub type Rows = [[f64; 4]; 4];

/// A typed matrix may be this far from a rotation.
const ROUNDING: f64 = 1e-2;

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
    let rule = "a rotation and a translation, row after row, with 0 0 0 1 as the last";
    Error::require(rigid, "init", format_args!("{rows:?}"), rule)?;
    // Rounded digits matter far from the origin, so the cloud's own centre goes where the matrix as given puts it.
    Ok(Pose::from_parts((matrix.transform_point(&from.into()).coords - to).into(), nearest_rotation(&linear)))
}

#[cfg(test)]
mod tests {
    use super::*;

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
