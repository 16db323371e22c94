//! Photo-consistency: where the skin around each vertex, as the frontal photo shows it, lies in the other photo.
//!
//! Both photos are sampled on the vertex's tangent plane, which undoes their foreshortening. The correlation at each
//! shift gives a likelihood, whose mean and covariance are the match. So an edge counts only across itself, and bare skin
//! not at all.

use nalgebra::{Matrix2, Matrix3x2, Vector2, Vector3};
use rayon::prelude::*;
use tiepoint_geometry::OrbitCamera;
use tiepoint_image::pyramid::Pyramid;

use super::Shot;
use super::surface::normals;
use super::visibility::Visibility;

/// Samples along a side of a patch, and the shifts to each side.
const PATCH: usize = 12;
const REACH: usize = 4;
const AREA: usize = PATCH + 2 * REACH;
const SHIFTS: usize = 2 * REACH + 1;
/// The cosine of the most oblique view of a patch.
const LEAST_FACING: f64 = 0.35;
/// Half the number of independent samples that a patch is worth.
const SHARPNESS: i32 = 14;

/// One vertex in both photos.
pub struct Match {
    pub vertex: usize,
    /// The axes of its tangent plane.
    pub plane: Matrix3x2<f64>,
    pub pixels: [Vector2<f64>; 2],
    /// Turns a miss on the tangent plane into standard deviations.
    pub whitening: Matrix2<f64>,
    /// The best correlation.
    pub correlation: f64,
}

/// The matches of the vertices that both `cameras` see well, with samples that are `step` millimetres apart.
pub fn find(
    shots: &[Shot],
    cameras: &[OrbitCamera],
    vertices: &[Vector3<f64>],
    triangles: &[[u32; 3]],
    step: f64,
) -> Vec<Match> {
    let sights = [0, 1].map(|shot| Visibility::new(&cameras[shot], vertices, triangles));
    let one = |(vertex, (point, normal)): (usize, (&Vector3<f64>, Vector3<f64>))| {
        let is_clear = |visibility: &Visibility| {
            normal.dot(&visibility.camera.towards(point)) > LEAST_FACING
                && visibility.clearance(point).is_some_and(|clearance| clearance >= 2.0 * step)
        };
        sights.iter().all(is_clear).then_some(())?;
        let across = Vector3::y().cross(&normal).normalize();
        let plane = Matrix3x2::from_columns(&[across, normal.cross(&across)]);
        let patch = detail::<PATCH>(shots[0].photo, &cameras[0], point, &(plane * step));
        let area = detail::<AREA>(shots[1].photo, &cameras[1], point, &(plane * step));
        let (shift, covariance, correlation) = likeliest(&correlations(&patch, &area));
        // What is left of the information, once that of a flat likelihood is taken out.
        let eigen = (covariance * step * step).symmetric_eigen();
        let flat = (SHIFTS * SHIFTS - 1) as f64 / 12.0 * step * step;
        let weight = |variance: f64| (1.0 / (variance + (0.5 * step).powi(2)) - 2.0 / flat).max(0.0).sqrt();
        let whitening =
            Matrix2::from_diagonal(&eigen.eigenvalues.map(weight)) * eigen.eigenvectors.transpose();
        let pixels = [cameras[0].project(point).0, cameras[1].project(&(point + plane * shift * step)).0];
        Some(Match { vertex, plane, pixels, whitening, correlation })
    };
    vertices.par_iter().zip(normals(vertices, triangles)).enumerate().filter_map(one).collect()
}

/// A square of samples around `point`, each as a share of the mean around it. That takes out the shading.
fn detail<const SIDE: usize>(
    photo: &Pyramid<1>,
    camera: &OrbitCamera,
    point: &Vector3<f64>,
    steps: &Matrix3x2<f64>,
) -> [[f32; SIDE]; SIDE] {
    const AROUND: usize = 2;
    let (seen, wide) = (camera.project_with_jacobians(point), SIDE + 2 * AROUND);
    let (sampler, axes) =
        (photo.sampler((camera.scale * steps.column(0).norm()) as f32), seen.by_point * steps);
    let level = |at: usize| {
        let pixel = seen.position
            + axes
                * Vector2::new((at % wide) as f64, (at / wide) as f64).add_scalar(-(wide as f64 - 1.0) / 2.0);
        sampler.at(pixel.cast().into())[0] + 8.0
    };
    let levels: Vec<f32> = (0..wide * wide).map(level).collect();
    let rows: Vec<f32> = levels.windows(2 * AROUND + 1).map(|row| row.iter().sum()).collect();
    let share = |x: usize, y: usize| {
        let sum: f32 = (y..=y + 2 * AROUND).map(|row| rows[row * wide + x]).sum();
        levels[(y + AROUND) * wide + x + AROUND] * ((2 * AROUND + 1).pow(2) as f32) / sum - 1.0
    };
    std::array::from_fn(|y| std::array::from_fn(|x| share(x, y)))
}

fn correlations(patch: &[[f32; PATCH]; PATCH], area: &[[f32; AREA]; AREA]) -> [f64; SHIFTS * SHIFTS] {
    // The energy of a photo's noise, so that two blank patches do not correlate.
    const NOISE: f32 = 0.002 * 0.002 * (PATCH * PATCH) as f32;
    let energy = NOISE + patch.as_flattened().iter().map(|value| value * value).sum::<f32>();
    std::array::from_fn(|shift| {
        let (mut products, mut squares) = ([0.0; PATCH], [0.0; PATCH]);
        for (own, other) in patch.iter().zip(&area[shift / SHIFTS..]) {
            for (x, other) in other[shift % SHIFTS..][..PATCH].iter().enumerate() {
                products[x] += own[x] * other;
                squares[x] += other * other;
            }
        }
        (products.iter().sum::<f32>() / (energy * (NOISE + squares.iter().sum::<f32>())).sqrt()).into()
    })
}

/// The mean and the covariance of the shift, in samples, and the best correlation.
fn likeliest(correlations: &[f64; SHIFTS * SHIFTS]) -> (Vector2<f64>, Matrix2<f64>, f64) {
    let (mut total, mut sum, mut squares) = (0.0, Vector2::zeros(), Matrix2::zeros());
    for (at, correlation) in correlations.iter().enumerate() {
        let likelihood = (1.02 - correlation.max(0.0).powi(2)).powi(-SHARPNESS);
        let shift = Vector2::new((at % SHIFTS) as f64, (at / SHIFTS) as f64).add_scalar(-(REACH as f64));
        total += likelihood;
        sum += likelihood * shift;
        squares += likelihood * shift * shift.transpose();
    }
    let mean = sum / total;
    (mean, squares / total - mean * mean.transpose(), correlations.iter().copied().fold(0.0, f64::max))
}
