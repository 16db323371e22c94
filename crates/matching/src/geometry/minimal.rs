//! The models through a minimal sample (Hartley and Zisserman, chapters 4 and 11).

use std::f64::consts::TAU;

use nalgebra::{Matrix3, SMatrix, Vector2};

use super::refine::cofactors;
use super::{Match, ModelKind};

/// Gives `found` each model of `kind` through the matches `sample(0)`, `sample(1)` and so on.
pub fn solve(kind: ModelKind, sample: impl Fn(usize) -> Match, mut found: impl FnMut(Matrix3<f64>)) {
    match kind {
        ModelKind::Translation => found(Matrix3::new_translation(&(sample(0).b - sample(0).a))),
        ModelKind::Affine | ModelKind::Homography | ModelKind::Local => {
            planar(kind, sample).into_iter().for_each(found)
        }
        ModelKind::Fundamental => seven_point(sample, found),
    }
}

/// `None` if the sample is collinear, or if one of its triangles is mirrored, as none is between two views.
fn planar(kind: ModelKind, sample: impl Fn(usize) -> Match) -> Option<Matrix3<f64>> {
    let triangle = |side: fn(Match) -> Vector2<f64>| {
        Matrix3::from_columns(&[0, 1, 2].map(|index| side(sample(index)).push(1.0)))
    };
    let (from, to) = (triangle(|seen| seen.a), triangle(|seen| seen.b));
    if from.determinant() * to.determinant() <= 0.0 {
        return None;
    }
    let weights_from_a = from.try_inverse()?;
    if kind == ModelKind::Affine {
        let mut matrix = to * weights_from_a;
        matrix.set_row(2, &[0.0, 0.0, 1.0].into());
        return Some(matrix);
    }
    let gains =
        (to.try_inverse()? * sample(3).b.push(1.0)).component_div(&(weights_from_a * sample(3).a.push(1.0)));
    let sound = gains.iter().all(|&gain| gain > 0.0 && gain.is_finite());
    sound.then(|| (to * Matrix3::from_diagonal(&gains) * weights_from_a).normalize())
}

fn seven_point(sample: impl Fn(usize) -> Match, mut found: impl FnMut(Matrix3<f64>)) {
    let mut constraints = SMatrix::<f64, 9, 7>::zeros();
    for (index, mut column) in constraints.column_iter_mut().enumerate() {
        column
            .copy_from_slice((sample(index).b.push(1.0) * sample(index).a.push(1.0).transpose()).as_slice());
    }
    // The last two rows of Qᵀ are at right angles to every constraint, whatever their rank.
    let mut basis = SMatrix::<f64, 9, 9>::identity();
    constraints.qr().q_tr_mul(&mut basis);
    let [first, second] = [7, 8].map(|row| Matrix3::from_iterator(basis.row(row).iter().copied()));
    let lead = second.determinant();
    let rest = [cofactors(&second).dot(&first), cofactors(&first).dot(&second), first.determinant()];
    for root in
        cubic_roots(rest.map(|coefficient| coefficient / lead)).into_iter().filter(|root| root.is_finite())
    {
        found((first + second * root).normalize());
    }
}

/// The real roots of x³ + a·x² + b·x + c, and NaN for the others.
fn cubic_roots([a, b, c]: [f64; 3]) -> [f64; 3] {
    let (q, r) = ((a * a - 3.0 * b) / 9.0, (2.0 * a * a * a - 9.0 * a * b + 27.0 * c) / 54.0);
    if r * r < q * q * q {
        let angle = (r / (q * q.sqrt())).acos();
        [0.0, TAU, -TAU].map(|turn| -2.0 * q.sqrt() * ((angle + turn) / 3.0).cos() - a / 3.0)
    } else {
        let part = -r.signum() * (r.abs() + (r * r - q * q * q).sqrt()).cbrt();
        [part + q / part - a / 3.0, f64::NAN, f64::NAN]
    }
}

/// The fundamental matrix that holds for a plane, and for two matches off it.
pub fn plane_and_parallax(plane: &Matrix3<f64>, off: [Match; 2]) -> Option<Matrix3<f64>> {
    let [first, second] = off.map(|seen| (plane * seen.a.push(1.0)).cross(&seen.b.push(1.0)));
    (first.cross(&second).cross_matrix() * plane).try_normalize(0.0)
}
