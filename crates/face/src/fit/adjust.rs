//! The least-squares problem of a [`Fit`]: landmarks, matches and priors, all in standard deviations.

use std::convert::Infallible;

use nalgebra::{DMatrix, DVector, Dyn, Matrix2, Matrix2x3, SMatrix, Vector2, Vector3};
use tiepoint_geometry::OrbitCamera;
use tiepoint_solve::{DenseSystem, Loss, Options, Problem, Step, minimize};

use super::matches::Match;
use super::surface::Surface;
use super::{Fit, Shot, USUAL_INVERSE_DISTANCE};
use crate::layout::{LAYOUT, OUTLINE, POINTS};
use crate::{Facing, Landmarks};

const PARAMETERS: usize = OrbitCamera::PARAMETERS;
const LOSS: Loss = Loss::Cauchy(2.0);
/// A point of the outline may slide this far along it, in millimetres.
const SLIDE: f64 = 8.0;
/// The landmarks of a turned head are this many times as far off as frontal ones.
const TURNED_DEVIATION: f64 = 2.0;
/// The deviation of a camera's inverse distance, where its focal length is not known.
const INVERSE_DISTANCE_DEVIATION: f64 = 1.0 / 1000.0;
/// The relative deviation of a known focal length. Focusing and cropping change it.
const FOCAL_DEVIATION: f64 = 0.1;
/// No camera is nearer than this, in millimetres.
const MIN_DISTANCE: f64 = 130.0;

/// Its unknowns are the first `free` coefficients of the shape, and then the cameras.
///
/// The residuals' units depend on the cameras, so costs do not compare, and every step is taken.
pub struct Adjustment<'a> {
    pub surface: &'a Surface,
    pub shots: &'a [Shot<'a>],
    pub matches: &'a [Match],
    pub free: usize,
}

/// Two residuals, and their Jacobians by a vertex and by each camera.
struct Observation {
    vertex: usize,
    residual: Vector2<f64>,
    by_point: Matrix2x3<f64>,
    by_cameras: [SMatrix<f64, 2, PARAMETERS>; 2],
}

impl Adjustment<'_> {
    pub fn run(mut self, fit: &mut Fit, steps: usize) {
        let Ok(_) = minimize(
            &mut self,
            fit,
            &Options { max_iterations: steps, dampings: &[0.0], ..Options::default() },
        );
    }

    fn observations(&self, fit: &Fit) -> Vec<Observation> {
        let vertices = self.surface.vertices(&fit.coefficients);
        let mut all: Vec<_> =
            self.matches.iter().filter_map(|found| fit.of_match(found, &vertices)).collect();
        for (index, shot) in self.shots.iter().enumerate() {
            let seen = (0..POINTS).filter(|&point| shot.landmarks.visible[point]);
            all.extend(seen.map(|point| fit.of_landmark(index, shot.landmarks, point, &vertices[point])));
        }
        all
    }

    /// The Jacobian is dense, so it is quickest to write it out and take one product.
    fn normal_equations(&self, observations: &[Observation]) -> DenseSystem<Dyn> {
        let (free, shots) = (self.free, self.shots.len());
        let mut transposed = DMatrix::zeros(free + shots * PARAMETERS, 2 * observations.len());
        let mut residuals = DVector::zeros(2 * observations.len());
        for (index, seen) in observations.iter().enumerate() {
            let weight = LOSS.weight(seen.residual.norm_squared()).sqrt();
            let basis = self.surface.basis.view((0, 3 * seen.vertex), (free, 3));
            for axis in 0..2 {
                let mut column = transposed.column_mut(2 * index + axis);
                column.rows_mut(0, free).gemv(weight, &basis, &seen.by_point.row(axis).transpose(), 0.0);
                for (shot, by_camera) in seen.by_cameras[..shots].iter().enumerate() {
                    column
                        .rows_mut(free + shot * PARAMETERS, PARAMETERS)
                        .tr_copy_from(&(by_camera.row(axis) * weight));
                }
                residuals[2 * index + axis] = weight * seen.residual[axis];
            }
        }
        DenseSystem { hessian: &transposed * transposed.transpose(), gradient: &transposed * residuals }
    }
}

impl Problem for Adjustment<'_> {
    type State = Fit;
    type System = DenseSystem<Dyn>;
    type Error = Infallible;

    fn linearize(&mut self, fit: &Fit, _: usize) -> Result<(f64, Self::System), Infallible> {
        let observations = self.observations(fit);
        let mut cost = observations.iter().map(|seen| LOSS.cost(seen.residual.norm_squared())).sum();
        let mut system = self.normal_equations(&observations);
        for index in 0..self.free {
            cost += system.add_prior(index, fit.coefficients[index], 1.0);
        }
        for (index, (camera, shot)) in fit.cameras.iter().zip(self.shots).enumerate() {
            let (mean, deviation) = match shot.focal_length {
                Some(length) => (camera.scale / length, FOCAL_DEVIATION * camera.scale / length),
                None => (USUAL_INVERSE_DISTANCE, INVERSE_DISTANCE_DEVIATION),
            };
            let last_parameter = self.free + (index + 1) * PARAMETERS - 1;
            cost += system.add_prior(last_parameter, camera.inverse_distance - mean, deviation);
        }
        Ok((cost, system))
    }

    fn step(&self, fit: &Fit, system: &Self::System, damping: f64) -> Result<Option<Step<Fit>>, Infallible> {
        Ok(system.solve(damping).map(|step| {
            let mut state = fit.clone();
            state.coefficients.rows_mut(0, self.free).axpy(1.0, &step.rows(0, self.free), 1.0);
            for (index, camera) in state.cameras.iter_mut().enumerate() {
                *camera =
                    camera.stepped(&step.fixed_rows::<PARAMETERS>(self.free + index * PARAMETERS).into());
                camera.inverse_distance = camera.inverse_distance.clamp(0.0, 1.0 / MIN_DISTANCE);
            }
            Step { state, size: step.norm() }
        }))
    }
}

impl Fit {
    fn of_landmark(
        &self,
        shot: usize,
        landmarks: &Landmarks,
        point: usize,
        vertex: &Vector3<f64>,
    ) -> Observation {
        let (camera, found) = (&self.cameras[shot], |point: usize| Vector2::from(landmarks.points[point]));
        let deviation =
            LAYOUT.deviation(point) * if landmarks.facing == Facing::Front { 1.0 } else { TURNED_DEVIATION };
        let mut whitening = Matrix2::identity() / deviation;
        if point < OUTLINE {
            let along = (found((point + 1) % OUTLINE) - found((point + OUTLINE - 1) % OUTLINE)).normalize();
            whitening = Matrix2::from_rows(&[
                along.transpose() / SLIDE,
                Vector2::new(-along.y, along.x).transpose() / deviation,
            ]);
        }
        let (whitening, seen) = (whitening / camera.scale, camera.project_with_jacobians(vertex));
        let mut by_cameras = [SMatrix::zeros(); 2];
        by_cameras[shot] = whitening * seen.by_parameters;
        Observation {
            vertex: point,
            residual: whitening * (seen.position - found(point)),
            by_point: whitening * seen.by_point,
            by_cameras,
        }
    }

    /// The rays of both pixels should meet the tangent plane in one point, wherever on it the vertex is.
    fn of_match(&self, found: &Match, vertices: &[Vector3<f64>]) -> Option<Observation> {
        let (vertex, by_cameras) = (found.vertex, [SMatrix::zeros(); 2]);
        let mut both =
            Observation { vertex, residual: Vector2::zeros(), by_point: Matrix2x3::zeros(), by_cameras };
        for (shot, sign) in [1.0, -1.0].into_iter().enumerate() {
            let seen = self.cameras[shot].project_with_jacobians(&vertices[vertex]);
            let whitening = sign * found.whitening * (seen.by_point * found.plane).try_inverse()?;
            both.residual += whitening * (seen.position - found.pixels[shot]);
            both.by_point += whitening * seen.by_point;
            both.by_cameras[shot] = whitening * seen.by_parameters;
        }
        Some(both)
    }
}
