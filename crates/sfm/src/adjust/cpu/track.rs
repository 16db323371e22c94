//! The mathematics of one tie point. `track.cuh` repeats it.
//!
//! A point with direction u and inverse distance w from its anchor a lies along R (u + w (a − c)) for a camera with rotation
//! R and centre c. Its step δ turns u by the part across u, and lowers w by δ · u typical inverse distances.

use nalgebra::{Matrix2x3, Matrix3, SMatrix, Vector2, Vector3, Vector6};
use tiepoint_geometry::Intrinsics;
use tiepoint_geometry::rigid::Pose;
use tiepoint_scene::{Observation, PosedImage};

use crate::adjust::Orientation;
use crate::adjust::layout::CameraLayout;
use crate::adjust::points::Point;
use crate::adjust::problem::{Block, MAX_RESIDUAL};
use crate::adjust::reduced::NODE;

/// The images at one orientation, ready to project.
pub struct Views<'a> {
    block: Block<'a>,
    views: Vec<View<'a>>,
}

struct View<'a> {
    rotation: Matrix3<f64>,
    centre: Vector3<f64>,
    camera: &'a Intrinsics,
    layout: &'a CameraLayout,
}

/// One observation's residual and Jacobians, in standard deviations, and times the root of the loss's weight.
pub struct Linearized<'a> {
    pub residual: Vector2<f64>,
    /// Towards the point, in the camera's frame.
    pub ray: Vector3<f64>,
    pub by_ray: Matrix2x3<f64>,
    pub by_point: Matrix2x3<f64>,
    /// The Jacobian by the camera's parameters is this times the `scale`.
    pub by_parameters: SMatrix<f64, 2, { Intrinsics::MAX_PARAMETERS }>,
    pub scale: f64,
    pub layout: &'a CameraLayout,
}

impl<'a> Views<'a> {
    pub fn new(block: Block<'a>, orientation: &'a Orientation) -> Self {
        let view = |(image, pose): (&PosedImage, &Pose)| View {
            rotation: pose.rotation.to_rotation_matrix().into_inner(),
            centre: pose.inverse().translation.vector,
            camera: &orientation.cameras[image.camera],
            layout: &block.layout.cameras[image.camera],
        };
        Self { block, views: block.model.images.iter().zip(&orientation.poses).map(view).collect() }
    }

    #[inline(always)]
    fn view(&self, observation: &Observation) -> &View<'a> {
        &self.views[observation.image as usize]
    }

    #[inline(always)]
    fn inverse_deviation(&self, observation: &Observation) -> f64 {
        (self.block.adjustment.pixel_deviation * f64::from(observation.deviation)).recip()
    }

    #[inline(always)]
    pub fn cost(&self, point: &Point, track: &[Observation]) -> f64 {
        let mut cost = 0.0;
        for observation in track {
            let view = self.view(observation);
            let baseline = self.view(&track[0]).centre - view.centre;
            let ray = view.rotation * (point.direction + baseline * point.inverse_distance);
            let squared = view.camera.project(&ray).map_or(f64::INFINITY, |pixel| {
                ((pixel - observation.position()) * self.inverse_deviation(observation)).norm_squared()
            });
            cost += self.block.adjustment.loss.cost(squared.min(MAX_RESIDUAL * MAX_RESIDUAL));
        }
        cost
    }

    /// For one `observation` of a `track`; `None` if its residual is cut off.
    #[inline(always)]
    pub fn linearize(
        &self,
        point: &Point,
        track: &[Observation],
        observation: &Observation,
    ) -> Option<Linearized<'a>> {
        let view = self.view(observation);
        let baseline = self.view(&track[0]).centre - view.centre;
        let ray = view.rotation * (point.direction + baseline * point.inverse_distance);
        let projected = view.camera.project_with_jacobians(&ray)?;
        let (error, inverse_deviation) =
            (projected.position - observation.position(), self.inverse_deviation(observation));
        let squared = (error * inverse_deviation).norm_squared();
        let scale = self.block.adjustment.loss.weight(squared).sqrt() * inverse_deviation;
        let by_ray = projected.by_point * scale;
        let by_direction = by_ray * view.rotation;
        let by_outward =
            by_direction * baseline * (point.inverse_distance - self.block.typical_inverse_distance);
        (squared < MAX_RESIDUAL * MAX_RESIDUAL && by_ray.sum().is_finite()).then_some(Linearized {
            residual: error * scale,
            ray,
            by_ray,
            by_point: by_direction + by_outward * point.direction.transpose(),
            by_parameters: projected.by_parameters,
            scale,
            layout: view.layout,
        })
    }

    /// The `point` after the `steps` of all nodes, which lead to the `stepped` views.
    #[inline(always)]
    pub fn stepped_point(
        &self,
        point: &Point,
        track: &[Observation],
        damping: f64,
        steps: &[Vector6<f64>],
        stepped: &Self,
    ) -> Point {
        let mut equations = PointEquations::default();
        for observation in track {
            let Some(own) = self.linearize(point, track, observation) else { continue };
            let moved = motion(&steps[observation.image as usize], &own.ray, point);
            let mut residual = own.residual + own.by_ray * moved;
            for &(parameter, place) in &own.layout.places {
                let step = steps[own.layout.nodes.start + place / NODE][place % NODE];
                residual += own.by_parameters.column(parameter) * (step * own.scale);
            }
            equations.add(&own.by_point, &residual);
        }
        let Some(inverse) = equations.inverse_factor(damping) else { return *point };
        let step = -inverse.tr_mul(&(inverse * equations.gradient));

        // In the anchor's frame, a point keeps up with a block that turns or shifts as a whole.
        let (rotation, outward) = (&self.view(&track[0]).rotation, step.dot(&point.direction));
        let ray = rotation * point.direction;
        let change = rotation * (step - point.direction * outward)
            + motion(&steps[track[0].image as usize], &ray, point);
        let stretch = change.dot(&ray);
        let inverse_distance =
            point.inverse_distance * (1.0 - stretch) - outward * self.block.typical_inverse_distance;
        let direction = stepped.view(&track[0]).rotation.tr_mul(&(ray + change - ray * stretch));
        let shrink = direction.norm().recip();
        Point { direction: direction * shrink, inverse_distance: inverse_distance * shrink }
    }
}

/// How a pose's `step` changes the `ray` of a `point`, to first order.
#[inline(always)]
fn motion(step: &Vector6<f64>, ray: &Vector3<f64>, point: &Point) -> Vector3<f64> {
    step.xyz().cross(ray) + step.fixed_rows::<3>(3) * point.inverse_distance
}

/// The normal equations of one point.
#[derive(Default)]
pub struct PointEquations {
    hessian: Matrix3<f64>,
    pub gradient: Vector3<f64>,
}

impl PointEquations {
    #[inline(always)]
    pub fn add(&mut self, by_point: &Matrix2x3<f64>, residual: &Vector2<f64>) {
        self.hessian += by_point.transpose() * by_point;
        self.gradient += by_point.transpose() * residual;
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
