//! The models through a minimal sample. Coordinates should be of the order of 1.

use std::f64::consts::TAU;

use nalgebra::{Matrix3, SMatrix};

use super::Correspondence;

/// `None` if the sample is collinear or mirrored, as no triangle is between two views.
#[inline]
pub fn affine(sample: [Correspondence; 3]) -> Option<Matrix3<f64>> {
    let (weights_from_a, b_from_weights) = barycentric(sample)?;
    let mut matrix = b_from_weights * weights_from_a;
    matrix.set_row(2, &[0.0, 0.0, 1.0].into());
    Some(matrix)
}

/// Of norm 1; `None` if one of the sample's triangles is collinear or mirrored.
#[inline]
pub fn homography([triangle @ .., [a, b]]: [Correspondence; 4]) -> Option<Matrix3<f64>> {
    let (weights_from_a, b_from_weights) = barycentric(triangle)?;
    let gains = (b_from_weights.try_inverse()? * b.push(1.0)).component_div(&(weights_from_a * a.push(1.0)));
    let is_sound = gains.iter().all(|&gain| gain > 0.0 && gain.is_finite());
    is_sound.then(|| (b_from_weights * Matrix3::from_diagonal(&gains) * weights_from_a).normalize())
}

/// The matrices from a point of A to its barycentric coordinates in a `triangle`, and from those to B.
#[inline]
fn barycentric(triangle: [Correspondence; 3]) -> Option<(Matrix3<f64>, Matrix3<f64>)> {
    let [from, to] = [0, 1].map(|side| Matrix3::from_columns(&triangle.map(|corner| corner[side].push(1.0))));
    if from.determinant() * to.determinant() <= 0.0 { None } else { Some((from.try_inverse()?, to)) }
}

/// Up to three fundamental matrices of norm 1, by the seven-point algorithm.
pub fn fundamental(sample: [Correspondence; 7]) -> impl Iterator<Item = Matrix3<f64>> {
    let mut constraints = SMatrix::<f64, 9, 7>::zeros();
    for ([a, b], mut column) in sample.iter().zip(constraints.column_iter_mut()) {
        column.copy_from_slice((b.push(1.0) * a.push(1.0).transpose()).as_slice());
    }
    // The last two rows of Qᵀ are at right angles to every constraint, whatever their rank.
    let mut basis = SMatrix::<f64, 9, 9>::identity();
    constraints.qr().q_tr_mul(&mut basis);
    let [first, second] = [7, 8].map(|row| Matrix3::from_iterator(basis.row(row).iter().copied()));
    let lead = second.determinant();
    let rest = [cofactors(&second).dot(&first), cofactors(&first).dot(&second), first.determinant()];
    let roots = cubic_roots(rest.map(|coefficient| coefficient / lead));
    roots.into_iter().filter(|root| root.is_finite()).map(move |root| (first + second * root).normalize())
}

/// The fundamental matrix that holds for the homography of a `plane`, and for two points `off` it.
pub fn plane_and_parallax(plane: &Matrix3<f64>, off: [Correspondence; 2]) -> Option<Matrix3<f64>> {
    let [first, second] = off.map(|[a, b]| (plane * a.push(1.0)).cross(&b.push(1.0)));
    (first.cross(&second).cross_matrix() * plane).try_normalize(0.0)
}

/// The gradient of the determinant.
#[inline]
pub fn cofactors(matrix: &Matrix3<f64>) -> Matrix3<f64> {
    Matrix3::from_columns(
        &[0, 1, 2].map(|column| matrix.column((column + 1) % 3).cross(&matrix.column((column + 2) % 3))),
    )
}

/// The real roots of x³ + a·x² + b·x + c, and NaN for the others.
pub(crate) fn cubic_roots([a, b, c]: [f64; 3]) -> [f64; 3] {
    let (q, r) = ((a * a - 3.0 * b) / 9.0, (2.0 * a * a * a - 9.0 * a * b + 27.0 * c) / 54.0);
    if r * r < q * q * q {
        let angle = (r / (q * q.sqrt())).acos();
        [0.0, TAU, -TAU].map(|offset| -2.0 * q.sqrt() * ((angle + offset) / 3.0).cos() - a / 3.0)
    } else {
        let part = -r.signum() * (r.abs() + (r * r - q * q * q).sqrt()).cbrt();
        [part + q / part - a / 3.0, f64::NAN, f64::NAN]
    }
}
