//! A relative pose by robust least squares on viewing rays. A point at X in A's frame lies at R X + t in B's.
//!
//! It is fitted from several starts: the linear essential matrix, and the two decompositions of the dominant plane's
//! homography. So scenes with depth, flat scenes and pure rotations need no separate cases.

use std::convert::Infallible;

use nalgebra::{Matrix3, Matrix5, Rotation3, U5, Unit, UnitQuaternion, Vector3, Vector5};
use tiepoint_core::quantile;
use tiepoint_solve::{DenseSystem, Loss, Options, Problem, Step, minimize};

use super::{Rays, decompose, linear};
use crate::rigid::Pose;

/// The linear essential matrix needs this many tie points.
const MIN_TIES: usize = 8;
/// The dominant plane starts from the best of those that fit this many tie points.
const GROUP_SIZE: usize = 5;
/// A second pose is possible if its residuals are at most this many times the best one's.
const RIVAL_RESIDUALS: f64 = 2.0;
/// A pose is impossible if it puts more than this share of the points behind a camera.
const MAX_SHARE_BEHIND: f64 = 0.2;
/// The fits of the first translation, and the most steps that follow.
const REWEIGHTINGS: usize = 3;
const MAX_ITERATIONS: usize = 20;
/// A step of fewer radians ends the fit.
const CONVERGED: f64 = 2e-4;
/// Added to the normal equations, since a pure rotation says nothing of the translation.
const REGULARISER: f64 = 1e-12;
/// The standard deviation of normal noise, in medians of its magnitude.
const DEVIATION_PER_MEDIAN: f64 = 1.48;
/// A residual of this many standard deviations has half its weight.
const HALF_WEIGHT_DEVIATIONS: f64 = 2.5;

/// The pose of camera B against camera A, without the length of their baseline.
#[derive(Clone, Copy, Debug)]
pub struct RelativePose {
    /// R.
    pub rotation: UnitQuaternion<f64>,
    /// The direction of t. It is arbitrary if the camera only rotated.
    pub translation: Unit<Vector3<f64>>,
    /// The standard deviation of the residuals, in radians.
    pub noise: f64,
    /// That of the rotation.
    pub rotation_deviation: f64,
}

impl RelativePose {
    /// The poses that `rays` allow, the best fit first. Two views of a plane often allow two, and too few rays give none.
    ///
    /// No ray is taken to be better than `min_noise` radians.
    pub fn candidates(rays: &[Rays], min_noise: f64) -> Vec<Self> {
        if rays.len() < MIN_TIES {
            return Vec::new();
        }
        let mut poses: Vec<Self> =
            starts(rays).filter_map(|start| Self::fit(rays, start, min_noise)).collect();
        let is_possible = |pose: &Self| pose.share_behind(rays) <= MAX_SHARE_BEHIND;
        // With a poor focal length, even the right pose may put distant points behind the cameras.
        if poses.iter().any(is_possible) {
            poses.retain(is_possible);
        }
        poses.sort_by(|a, b| a.noise.total_cmp(&b.noise));
        let least_noise = poses.first().map_or(0.0, |best| best.noise);
        poses.retain(|pose| pose.noise <= RIVAL_RESIDUALS * least_noise);
        poses
    }

    /// The nearest minimum from a `rotation`; `None` if the rays are degenerate.
    pub fn fit(rays: &[Rays], rotation: UnitQuaternion<f64>, min_noise: f64) -> Option<Self> {
        let translation = translation(rays, rotation)?;
        let mut pose = Self { rotation, translation, noise: 0.0, rotation_deviation: 0.0 };
        let mut problem = Refinement { rays, min_noise, noise: min_noise, hessian: Matrix5::zeros() };
        let options = Options {
            max_iterations: MAX_ITERATIONS,
            cost_tolerance: 0.0,
            step_tolerance: CONVERGED,
            ..Options::default()
        };
        let Ok(_) = minimize(&mut problem, &mut pose, &options);
        let covariance = problem.hessian.cholesky()?.inverse();
        pose.noise = problem.noise;
        pose.rotation_deviation = pose.noise * covariance.fixed_view::<3, 3>(0, 0).trace().sqrt();
        pose.rotation_deviation.is_finite().then(|| pose.untwisted(rays).facing(rays))
    }

    /// The pose from the cameras' values of `camera_from_world`. Its noise is unknown, and given as zero.
    pub fn between([a, b]: [&Pose; 2]) -> Self {
        let b_from_a = b / a;
        let translation = Unit::try_new(b_from_a.translation.vector, 0.0).unwrap_or(Vector3::x_axis());
        Self { rotation: b_from_a.rotation, translation, noise: 0.0, rotation_deviation: 0.0 }
    }

    /// With the two cameras exchanged.
    pub fn reversed(self) -> Self {
        let rotation = self.rotation.inverse();
        Self { rotation, translation: -(rotation * self.translation), ..self }
    }

    /// Sampson's distance of two rays from their epipolar plane, in radians.
    #[inline]
    pub fn distance(&self, [a, b]: &Rays) -> f64 {
        let (a, t) = (self.rotation * a, &self.translation);
        t.dot(&a.cross(b)).abs() / (2.0 - t.dot(&a).powi(2) - t.dot(b).powi(2)).max(REGULARISER).sqrt()
    }

    /// The share of points that lie behind the cameras.
    fn share_behind(&self, rays: &[Rays]) -> f64 {
        let [_, behind] = self.ahead_and_behind(rays);
        behind as f64 / rays.len() as f64
    }

    /// With the sign of the translation that puts more points ahead of the cameras.
    fn facing(self, rays: &[Rays]) -> Self {
        let [ahead, behind] = self.ahead_and_behind(rays);
        if behind > ahead { Self { translation: -self.translation, ..self } } else { self }
    }

    fn ahead_and_behind(&self, rays: &[Rays]) -> [usize; 2] {
        let (mut ahead, mut behind) = (0_usize, 0_usize);
        for [a, b] in rays {
            let parallax = (self.rotation * a).cross(b);
            // With less parallax, the depth has no certain sign.
            if parallax.norm() > HALF_WEIGHT_DEVIATIONS * (self.noise + self.rotation_deviation) {
                *(if b.cross(&self.translation).dot(&parallax) > 0.0 { &mut ahead } else { &mut behind }) +=
                    1;
            }
        }
        [ahead, behind]
    }

    /// Half a turn about the baseline fits as well, but puts each point ahead of one camera and behind the other.
    fn untwisted(mut self, rays: &[Rays]) -> Self {
        let is_twisted = |[a, b]: &&Rays| {
            (self.rotation * a).cross(&self.translation).dot(&b.cross(&self.translation)) < 0.0
        };
        if 2 * rays.iter().filter(is_twisted).count() > rays.len() {
            self.rotation =
                UnitQuaternion::from_axis_angle(&self.translation, std::f64::consts::PI) * self.rotation;
        }
        self
    }

    /// Two directions across the baseline.
    fn tangents(&self) -> [Vector3<f64>; 2] {
        let first = self.translation.cross(&Vector3::ith(self.translation.iamin(), 1.0)).normalize();
        [first, self.translation.cross(&first)]
    }

    /// A step is a rotation vector in B's frame, and a move of the translation along its [tangents](Self::tangents).
    fn moved(&self, step: &Vector5<f64>) -> Self {
        let [first, second] = self.tangents();
        Self {
            rotation: UnitQuaternion::from_scaled_axis(step.xyz()) * self.rotation,
            translation: Unit::new_normalize(*self.translation + first * step[3] + second * step[4]),
            ..*self
        }
    }

    /// Sampson's distance of each pair of rays, in radians, and its Jacobian by a step.
    fn residuals(&self, rays: &[Rays]) -> impl Iterator<Item = (f64, Vector5<f64>)> {
        let (rotation, t, [first, second]) =
            (self.rotation.to_rotation_matrix(), *self.translation, self.tangents());
        let residual = move |[a, b]: &Rays| {
            let a = rotation * a;
            let (along_a, along_b, normal) = (t.dot(&a), t.dot(b), a.cross(b));
            let squared_norm = (2.0 - along_a * along_a - along_b * along_b).max(REGULARISER);
            let (product, scale) = (t.dot(&normal), squared_norm.sqrt().recip());
            let by_rotation = a.cross(&b.cross(&t)) + a.cross(&t) * (along_a * product / squared_norm);
            let by_translation = normal + (a * along_a + b * along_b) * (product / squared_norm);
            let jacobian = by_rotation.push(by_translation.dot(&first)).push(by_translation.dot(&second));
            (product * scale, jacobian * scale)
        };
        rays.iter().map(residual)
    }
}

/// The direction of the baseline for a `rotation`: it lies in the plane of most pairs of rays.
fn translation(rays: &[Rays], rotation: UnitQuaternion<f64>) -> Option<Unit<Vector3<f64>>> {
    let normals: Vec<_> = rays.iter().map(|[a, b]| (rotation * a).cross(b)).collect();
    // Before there is a direction, the pairs of rays that differ most count least.
    let (mut squares, mut direction): (Vec<f64>, _) =
        (normals.iter().map(Vector3::norm_squared).collect(), None);
    for _ in 0..REWEIGHTINGS {
        let loss = Loss::GemanMcClure((quantile(squares.iter().copied(), 0.5)? + REGULARISER).sqrt());
        let weighted =
            |(normal, square): (&Vector3<f64>, &f64)| normal * normal.transpose() * loss.weight(*square);
        let scatter: Matrix3<f64> = normals.iter().zip(&squares).map(weighted).sum();
        let eigen = scatter.sum().is_finite().then(|| scatter.symmetric_eigen())?;
        let least = Unit::new_normalize(eigen.eigenvectors.column(eigen.eigenvalues.imin()).into_owned());
        (squares, direction) =
            (normals.iter().map(|normal| normal.dot(&least).powi(2)).collect(), Some(least));
    }
    direction
}

/// The least-squares problem of a [`RelativePose`]. The scale of its loss follows the noise.
struct Refinement<'a> {
    rays: &'a [Rays],
    min_noise: f64,
    /// Both as they were at the last linearisation.
    noise: f64,
    hessian: Matrix5<f64>,
}

impl Refinement<'_> {
    fn loss(&self) -> Loss {
        Loss::Cauchy(HALF_WEIGHT_DEVIATIONS * self.noise)
    }
}

impl Problem for Refinement<'_> {
    type State = RelativePose;
    type System = DenseSystem<U5>;
    type Error = Infallible;

    fn linearize(&mut self, pose: &RelativePose, _: usize) -> Result<(f64, Self::System), Infallible> {
        let residuals: Vec<_> = pose.residuals(self.rays).collect();
        let median = quantile(residuals.iter().map(|(residual, _)| residual.abs()), 0.5).unwrap_or(0.0);
        self.noise = self.min_noise.max(DEVIATION_PER_MEDIAN * median);
        let (mut cost, mut system) = (0.0, DenseSystem::zeros(U5));
        system.hessian.fill_diagonal(REGULARISER);
        for (residual, jacobian) in residuals {
            cost += self.loss().cost(residual * residual);
            system.add(residual, &jacobian, self.loss().weight(residual * residual));
        }
        self.hessian = system.hessian;
        Ok((cost, system))
    }

    fn step(
        &self,
        pose: &RelativePose,
        system: &Self::System,
        damping: f64,
    ) -> Result<Option<Step<RelativePose>>, Infallible> {
        Ok(system.solve(damping).map(|step| Step { state: pose.moved(&step), size: step.xyz().norm() }))
    }

    fn cost(&self, pose: &RelativePose) -> Result<Option<f64>, Infallible> {
        Ok(Some(pose.residuals(self.rays).map(|(residual, _)| self.loss().cost(residual * residual)).sum()))
    }
}

fn starts(rays: &[Rays]) -> impl Iterator<Item = UnitQuaternion<f64>> {
    let with_depth = linear::epipolar(rays.iter().copied()).and_then(decompose::essential_rotation);
    let flat = dominant_homography(rays).and_then(decompose::homography_rotations);
    let matrices = with_depth.into_iter().chain(flat.into_iter().flatten());
    matrices.map(|matrix| UnitQuaternion::from_rotation_matrix(&Rotation3::from_matrix_unchecked(matrix)))
}

/// The homography of the better half of the rays, found by the least median of squares.
///
/// On a facade, some tie points join the wrong windows along an epipolar line, and they would bias a fit to all.
fn dominant_homography(rays: &[Rays]) -> Option<Matrix3<f64>> {
    let square = |matrix: &Matrix3<f64>, [a, b]: &Rays| ((matrix * a).normalize() - b).norm_squared();
    let groups = rays.len() / GROUP_SIZE;
    let of_group = |group: usize| {
        let matrix = linear::homography(rays.iter().copied().skip(group).step_by(groups))?;
        Some((matrix, quantile(rays.iter().map(|own| square(&matrix, own)), 0.5)?))
    };
    let (best, median) = (0..groups).filter_map(of_group).min_by(|a, b| a.1.total_cmp(&b.1))?;
    linear::homography(rays.iter().copied().filter(|own| square(&best, own) <= median))
}
