//! Affine maps of the plane, and the parameters of each kind of motion.

use nalgebra::{Matrix2, Matrix3, Vector2};

/// The most parameters of any motion: translation along x and y, rotation, the logarithm of the scale, and two stretches.
/// A simpler motion has the first few of them.
pub const PARAMETERS: usize = 6;

pub fn affine(linear: Matrix2<f64>, translation: Vector2<f64>) -> Matrix3<f64> {
    linear.to_homogeneous().append_translation(&translation)
}

pub fn apply(matrix: &Matrix3<f64>, point: Vector2<f64>) -> Vector2<f64> {
    (matrix * point.push(1.0)).xy()
}

/// NaN if there is none, which then finds no data anywhere.
pub fn inverse(matrix: &Matrix3<f64>) -> Matrix3<f64> {
    matrix.try_inverse().unwrap_or(Matrix3::repeat(f64::NAN))
}

/// Without the translation.
pub fn linear(matrix: &Matrix3<f64>) -> Matrix2<f64> {
    matrix.fixed_view::<2, 2>(0, 0).into_owned()
}

/// The mean rotation from x towards y, in radians.
pub fn rotation_angle(matrix: &Matrix3<f64>) -> f64 {
    (matrix.m21 - matrix.m12).atan2(matrix.m11 + matrix.m22)
}

/// The mean scale.
pub fn zoom(matrix: &Matrix3<f64>) -> f64 {
    matrix.determinant().abs().sqrt()
}

/// Stretches, scales and rotates about the origin, then translates. Mirrored in `information/kernel.cu`.
pub fn motion(parameters: &[f64]) -> Matrix3<f64> {
    let [x, y, angle, log_scale, along_axes, along_diagonals] =
        std::array::from_fn(|index| parameters.get(index).copied().unwrap_or(0.0));
    let (sine, cosine) = angle.sin_cos();
    let stretch = Matrix2::new(1.0 + along_axes, along_diagonals, along_diagonals, 1.0 - along_axes);
    affine(Matrix2::new(cosine, -sine, sine, cosine) * log_scale.exp() * stretch, Vector2::new(x, y))
}

/// The nearest pose that has only the first 3 or 4 parameters of a motion, and takes `centre` to the same place.
pub fn simplified(pose: &Matrix3<f64>, parameters: usize, centre: Vector2<f64>) -> Matrix3<f64> {
    let simple = linear(&motion(&[0.0, 0.0, rotation_angle(pose), zoom(pose).ln(), 0.0, 0.0][..parameters]));
    affine(simple, apply(pose, centre) - simple * centre)
}

/// The least and the greatest coordinates.
pub fn extent(points: impl IntoIterator<Item = Vector2<f64>>) -> [Vector2<f64>; 2] {
    let none = [f64::INFINITY, f64::NEG_INFINITY].map(Vector2::repeat);
    points.into_iter().fold(none, |[low, high], point| [low.inf(&point), high.sup(&point)])
}

/// The mean of `points`, and their root mean square distance from it.
pub fn spread(points: &[Vector2<f64>]) -> (Vector2<f64>, f64) {
    let centre = points.iter().sum::<Vector2<f64>>() / points.len() as f64;
    let squares: f64 = points.iter().map(|point| (point - centre).norm_squared()).sum();
    (centre, (squares / points.len() as f64).sqrt())
}

/// The root mean square of how far two poses take `points` apart, on the ground that they start from.
pub fn distance(one: &Matrix3<f64>, other: &Matrix3<f64>, points: &[Vector2<f64>]) -> f64 {
    let difference = one - other;
    let squares: f64 = points.iter().map(|&point| apply(&difference, point).norm_squared()).sum();
    (squares / points.len() as f64).sqrt() / zoom(one)
}
