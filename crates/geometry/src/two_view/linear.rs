//! Matrices between pairs of viewing rays, by the direct linear transform. They are `None` if a ray is not finite.

use nalgebra::{Matrix3, SMatrix, SVector, Vector3};

use super::Rays;

/// The matrix E that best fits bᵀ E a = 0, of any rank.
pub fn epipolar(rays: impl Iterator<Item = Rays>) -> Option<Matrix3<f64>> {
    solve(rays)
}

/// The matrix H for which H a points most nearly along b.
pub fn homography(rays: impl Iterator<Item = Rays> + Clone) -> Option<Matrix3<f64>> {
    let across = |[a, b]: Rays| [0, 1, 2].map(|column| [a, b.cross_matrix().column(column).into()]);
    let matrix = solve(rays.clone().flat_map(across))?;
    // Rays must be mapped forwards.
    Some(matrix * rays.map(|[a, b]| b.dot(&(matrix * a))).sum::<f64>().signum())
}

/// The matrix M of norm 1 with the least sum of (leftᵀ M right)², over constraints `[right, left]`.
fn solve(constraints: impl Iterator<Item = [Vector3<f64>; 2]>) -> Option<Matrix3<f64>> {
    let mut normal = SMatrix::<f64, 9, 9>::zeros();
    for [right, left] in constraints {
        let row = SVector::<f64, 9>::from_column_slice((left * right.transpose()).as_slice());
        normal += row * row.transpose();
    }
    let eigen = normal.sum().is_finite().then(|| normal.symmetric_eigen())?;
    Some(Matrix3::from_iterator(eigen.eigenvectors.column(eigen.eigenvalues.imin()).iter().copied()))
}
