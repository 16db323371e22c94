//! The pose of one more photo, from its matches to the points of a model.

use std::convert::Infallible;

use nalgebra::{U6, Vector3};
use tiepoint_geometry::Intrinsics;
use tiepoint_geometry::absolute_pose::p3p;
use tiepoint_geometry::rigid::{self, Pose};
use tiepoint_scene::Observation;
use tiepoint_solve::ransac::{self, Estimator, Score};
use tiepoint_solve::{DenseSystem, Loss, Options, Problem, Step, minimize};

use super::lenses::{focal_length, longer_side, with_focal_length};

/// A point is an inlier within this share of the photo's longer side. That leaves room for a lens that is not yet adjusted.
const INLIER_SHARE: f64 = 0.005;
/// At most this many points are used.
const MAX_POINTS: usize = 400;
const MAX_SAMPLES: usize = 1000;
const REFIT_ITERATIONS: usize = 5;
/// An unknown focal length is tried at so many steps of this factor to either side of its guess.
const FOCAL_FACTOR: f64 = 1.15;
const FOCAL_STEPS: i32 = 9;

/// A point of the model, and where the photo shows it.
pub type Sighting = (Vector3<f64>, Observation);

/// The `camera_from_world` that most `sightings` agree on, the camera that goes with it, and the share that agree.
pub fn resect(
    camera: &Intrinsics,
    focal_is_known: bool,
    sightings: &[Sighting],
    seed: u64,
) -> Option<(Pose, Intrinsics, f64)> {
    let sightings: Vec<_> =
        sightings.iter().step_by(sightings.len().div_ceil(MAX_POINTS).max(1)).copied().collect();
    let steps = if focal_is_known { 0..=0 } else { -FOCAL_STEPS..=FOCAL_STEPS };
    let attempt = |step: i32| {
        let camera = if step == 0 {
            *camera
        } else {
            with_focal_length(camera, focal_length(camera) * FOCAL_FACTOR.powi(step))
        };
        let problem = Resection {
            camera: &camera,
            sightings: &sightings,
            threshold: INLIER_SHARE * longer_side(&camera),
        };
        let (pose, score) = ransac::estimate(
            &problem,
            &ransac::Options { max_samples: MAX_SAMPLES, seed, ..Default::default() },
        )?;
        Some((pose, camera, score))
    };
    let (pose, camera, score) = steps.filter_map(attempt).min_by(|a, b| a.2.cost.total_cmp(&b.2.cost))?;
    Some((pose, camera, score.inliers as f64 / sightings.len() as f64))
}

#[derive(Clone, Copy)]
struct Resection<'a> {
    camera: &'a Intrinsics,
    sightings: &'a [Sighting],
    /// In pixels.
    threshold: f64,
}

impl Resection<'_> {
    /// The squared reprojection errors, none above the square of `limit`.
    fn squared_errors(&self, pose: &Pose, limit: f64) -> impl Iterator<Item = f64> {
        self.sightings.iter().map(move |(point, seen)| {
            let pixel = self.camera.project(&pose.transform_point(&(*point).into()).coords);
            pixel.map_or(f64::INFINITY, |pixel| (pixel - seen.position()).norm_squared()).min(limit * limit)
        })
    }

    fn loss(&self) -> Loss {
        Loss::GemanMcClure(self.threshold)
    }
}

impl Estimator for Resection<'_> {
    type Model = Pose;

    fn population(&self) -> usize {
        self.sightings.len()
    }

    fn sample_size(&self) -> usize {
        3
    }

    fn solve(&self, sample: &[usize], models: &mut Vec<Pose>) {
        let sample = [0, 1, 2].map(|index| self.sightings[sample[index]]);
        if let [Some(a), Some(b), Some(c)] = sample.map(|(_, seen)| self.camera.unproject(&seen.position())) {
            models.extend(p3p(sample.map(|(point, _)| point), [a, b, c]));
        }
    }

    fn score(&self, pose: &Pose) -> Score {
        let add = |score: Score, squared: f64| Score {
            cost: score.cost + squared,
            inliers: score.inliers + usize::from(squared < self.threshold * self.threshold),
        };
        self.squared_errors(pose, self.threshold).fold(Score { cost: 0.0, inliers: 0 }, add)
    }

    fn refit(&self, pose: &Pose) -> Option<Pose> {
        let mut pose = *pose;
        let Ok(_) = minimize(
            &mut { *self },
            &mut pose,
            &Options { max_iterations: REFIT_ITERATIONS, ..Options::default() },
        );
        Some(pose)
    }
}

impl Problem for Resection<'_> {
    type State = Pose;
    type System = DenseSystem<U6>;
    type Error = Infallible;

    fn linearize(&mut self, pose: &Pose, _: usize) -> Result<(f64, Self::System), Infallible> {
        let mut system = DenseSystem::zeros(U6);
        for (point, seen) in self.sightings {
            let point = pose.transform_point(&(*point).into()).coords;
            let Some(projected) = self.camera.project_with_jacobians(&point) else { continue };
            let residual = projected.position - seen.position();
            let weight = self.loss().weight(residual.norm_squared());
            for (&value, by_point) in residual.iter().zip(projected.by_point.row_iter()) {
                system.add(value, &rigid::gradient_by_step(&point, 1.0, &by_point.transpose()), weight);
            }
        }
        Ok((self.cost(pose)?.unwrap_or_default(), system))
    }

    fn step(
        &self,
        pose: &Pose,
        system: &Self::System,
        damping: f64,
    ) -> Result<Option<Step<Pose>>, Infallible> {
        Ok(system.solve(damping).map(|step| Step { state: rigid::stepped(pose, &step), size: step.norm() }))
    }

    fn cost(&self, pose: &Pose) -> Result<Option<f64>, Infallible> {
        Ok(Some(
            self.squared_errors(pose, longer_side(self.camera))
                .map(|squared| self.loss().cost(squared))
                .sum(),
        ))
    }
}
