//! The rotations from A to B that a matrix between viewing rays allows.

use nalgebra::{Matrix3, Vector3};

/// One of the two rotations of an essential matrix. The other differs by half a turn about the baseline.
pub fn essential_rotation(essential: Matrix3<f64>) -> Option<Matrix3<f64>> {
    let svd = essential.svd(true, true);
    let quarter_turn = Matrix3::new(0.0, -1.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 1.0);
    let rotation = svd.u? * quarter_turn * svd.v_t?;
    Some(rotation * rotation.determinant().signum())
}

/// The two rotations R for which a homography is a multiple of R + t nᵀ (Ma, Soatto, Košecká and Sastry, 2004).
///
/// Scaled to a middle singular value of 1, it keeps the lengths of vectors in two planes, and acts as R in one of them.
pub fn homography_rotations(homography: Matrix3<f64>) -> Option<[Matrix3<f64>; 2]> {
    let svd = homography.svd(false, true);
    let (axes, values) = (svd.v_t?.transpose(), svd.singular_values / svd.singular_values.y);
    let (first, middle, last) = (axes.column(0), axes.column(1).into_owned(), axes.column(2));
    let angle = (values.x.powi(2) - 1.0).max(0.0).sqrt().atan2((1.0 - values.z.powi(2)).max(0.0).sqrt());
    let frame = |x: Vector3<f64>, y| Matrix3::from_columns(&[x, y, x.cross(&y)]);
    Some([angle, -angle].map(|angle| {
        let kept = first * angle.cos() + last * angle.sin();
        frame((homography * middle).normalize(), (homography * kept).normalize())
            * frame(middle, kept).transpose()
    }))
}
