//! The mathematics of one tie point. `track.cuh` repeats it.
//!
//! A point with direction u and inverse distance w from its anchor a lies along R (u + w (a − c)) for a camera with rotation
//! R and centre c. Its step δ turns u by the part across u, and lowers w by δ · u typical inverse distances.

use nalgebra::{Matrix2x3, Matrix3, Vector2, Vector3};
use tiepoint_geometry::Intrinsics;

use tiepoint_geometry::rigid::Pose;
use tiepoint_scene::{Observation, PosedImage};

use crate::adjust::Orientation;
use crate::adjust::layout::CameraLayout;
use crate::adjust::points::Point;
use crate::adjust::problem::{Bundle, LINEAR_POINT_STEP, MAX_POINT_STEPS, MAX_SQUARED_RESIDUAL};

/// The images at one orientation, ready to project.
pub struct Views<'a> {
    bundle: Bundle<'a>,
    views: Vec<View<'a>>,
}

pub struct View<'a> {
    rotation: Matrix3<f64>,
    centre: Vector3<f64>,
    pub camera: &'a Intrinsics,
    pub layout: &'a CameraLayout,
}

/// A point as one image sees it.
pub struct Sight<'a> {
    pub view: &'a View<'a>,
    /// From the projection centre to the point's anchor.
    baseline: Vector3<f64>,
    /// Towards the point, in the camera's frame.
    pub ray: Vector3<f64>,
}

impl<'a> Views<'a> {
    pub fn new(bundle: Bundle<'a>, orientation: &'a Orientation) -> Self {
        let view = |(image, pose): (&PosedImage, &Pose)| View {
            rotation: pose.rotation.to_rotation_matrix().into_inner(),
            centre: pose.inverse().translation.vector,
            camera: &orientation.cameras[image.camera],
            layout: &bundle.layout.cameras[image.camera],
        };
        Self { bundle, views: bundle.model.images.iter().zip(&orientation.poses).map(view).collect() }
    }

    #[inline(always)]
    fn view(&self, observation: &Observation) -> &View<'a> {
        &self.views[observation.image as usize]
    }

    /// For one `observation` of the `track` of a `point`.
    #[inline(always)]
    pub fn sight(&self, point: &Point, track: &[Observation], observation: &Observation) -> Sight<'_> {
        let view = self.view(observation);
        let baseline = self.view(&track[0]).centre - view.centre;
        Sight { view, baseline, ray: view.rotation * (point.direction + baseline * point.inverse_distance) }
    }

    /// The Jacobian by the step of a `point`, from that by its ray.
    #[inline(always)]
    pub fn by_point(&self, point: &Point, sight: &Sight, by_ray: &Matrix2x3<f64>) -> Matrix2x3<f64> {
        let by_direction = by_ray * sight.view.rotation;
        let by_outward =
            by_direction * sight.baseline * (point.inverse_distance - self.bundle.typical_inverse_distance);
        by_direction + by_outward * point.direction.transpose()
    }

    /// One over the variance of an `observation`, in pixels.
    #[inline(always)]
    fn information(&self, observation: &Observation) -> f64 {
        (self.bundle.adjustment.pixel_deviation * f64::from(observation.deviation)).powi(-2)
    }

    /// The weight of an `observation` that is off by an `error` in pixels; `None` if its residual is cut off.
    #[inline(always)]
    pub fn weight(&self, observation: &Observation, error: &Vector2<f64>) -> Option<f64> {
        let information = self.information(observation);
        let squared = error.norm_squared() * information;
        (squared < MAX_SQUARED_RESIDUAL).then_some(self.bundle.adjustment.loss.weight(squared) * information)
    }

    /// In pixels; infinite where the lens has none.
    #[inline(always)]
    fn error(&self, point: &Point, track: &[Observation], observation: &Observation) -> Vector2<f64> {
        let Sight { view, ray, .. } = self.sight(point, track, observation);
        view.camera.project(&ray).unwrap_or(Vector2::repeat(f64::INFINITY)) - observation.position()
    }

    #[inline(always)]
    pub fn cost(&self, point: &Point, track: &[Observation]) -> f64 {
        let mut cost = 0.0;
        for observation in track {
            let squared =
                self.error(point, track, observation).norm_squared() * self.information(observation);
            cost += self.bundle.adjustment.loss.cost(squared.min(MAX_SQUARED_RESIDUAL));
        }
        cost
    }

    /// The `point` that suits the `stepped` views, under the weights that it has here. Those are left in `weights`.
    #[inline(always)]
    pub fn stepped_point(
        &self,
        point: &Point,
        track: &[Observation],
        damping: f64,
        stepped: &Self,
        weights: &mut Vec<Option<f64>>,
    ) -> Point {
        weights.clear();
        for observation in track {
            weights.push(self.weight(observation, &self.error(point, track, observation)));
        }
        let Some(first) = track.first() else { return *point };
        // It starts from where it was for its first camera, and so keeps up with a block that moves as a whole.
        let direction = stepped.view(first).rotation.tr_mul(&(self.view(first).rotation * point.direction));
        let mut point = Point { direction, ..*point };
        for _ in 0..MAX_POINT_STEPS {
            let Some(step) = stepped.point_step(&point, track, weights, damping) else { break };
            let outward = step.dot(&point.direction);
            let direction = point.direction * (1.0 - outward) + step;
            let inverse_distance = point.inverse_distance - outward * self.bundle.typical_inverse_distance;
            let shrink = direction.norm().recip();
            point = Point { direction: direction * shrink, inverse_distance: inverse_distance * shrink };
            if step.norm_squared() < LINEAR_POINT_STEP * LINEAR_POINT_STEP {
                break;
            }
        }
        point
    }

    #[inline(always)]
    fn point_step(
        &self,
        point: &Point,
        track: &[Observation],
        weights: &[Option<f64>],
        damping: f64,
    ) -> Option<Vector3<f64>> {
        let mut equations = PointEquations::default();
        for (observation, weight) in track.iter().zip(weights) {
            let sight = self.sight(point, track, observation);
            let (Some(weight), Some(projected)) =
                (weight, sight.view.camera.project_with_jacobians(&sight.ray))
            else {
                continue;
            };
            let by_point = self.by_point(point, &sight, &projected.by_point);
            equations.add(&by_point, &(projected.position - observation.position()), *weight);
        }
        let inverse = equations.inverse_factor(damping)?;
        Some(-inverse.tr_mul(&(inverse * equations.gradient)))
    }
}

/// The normal equations of one point.
#[derive(Default)]
pub struct PointEquations {
    hessian: Matrix3<f64>,
    pub gradient: Vector3<f64>,
}

impl PointEquations {
    #[inline(always)]
    pub fn add(&mut self, by_point: &Matrix2x3<f64>, error: &Vector2<f64>, weight: f64) {
        let weighted = by_point.transpose() * weight;
        self.hessian += weighted * by_point;
        self.gradient += weighted * error;
    }

    /// L⁻¹, where L Lᵀ is the Hessian, damped alike in all directions; `None` if no observation counts.
    #[inline(always)]
    pub fn inverse_factor(&self, damping: f64) -> Option<Matrix3<f64>> {
        let (h, shift) = (&self.hessian, damping * self.hessian.trace());
        let first = (h.m11 + shift).sqrt().recip();
        let (l21, l31) = (h.m21 * first, h.m31 * first);
        let second = (h.m22 + shift - l21 * l21).sqrt().recip();
        let l32 = (h.m32 - l31 * l21) * second;
        let third = (h.m33 + shift - l31 * l31 - l32 * l32).sqrt().recip();
        let m21 = -l21 * first * second;
        let m31 = -(l31 * first + l32 * m21) * third;
        third
            .is_finite()
            .then(|| Matrix3::new(first, 0.0, 0.0, m21, second, 0.0, m31, -l32 * second * third, third))
    }
}
