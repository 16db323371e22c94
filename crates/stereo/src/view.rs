//! The ideal pinhole cameras that stand in for photos.
//!
//! A photo through an ordinary lens becomes one view, which holds all of it. One through a very wide lens becomes the
//! faces of a cube, as far as it covers them.

use std::f64::consts::{FRAC_PI_2, PI};

use nalgebra::{Matrix3, UnitQuaternion, Vector2, Vector3};
use serde::{Deserialize, Serialize};
use tiepoint_geometry::rigid::Pose;
use tiepoint_geometry::{CameraModel, Intrinsics};
use tiepoint_scene::SparseModel;

/// A photo with a ray further from its axis than this many degrees is split.
const MAX_SINGLE_VIEW_ANGLE: f64 = 60.0;
/// A face of the cube reaches to this tangent, so that it overlaps the next.
const FACE_REACH: f64 = 1.08;
/// A face has this share of the photo's pixels per radian in its middle, and twice that at its edges.
const FACE_RESOLUTION: f64 = 0.8;
/// A face that the photo covers for fewer pixels than this is left out.
const MIN_FACE_SIDE: usize = 24;
/// The outline of a photo is found from a grid of rays with this many steps on a side.
const OUTLINE_STEPS: usize = 64;
/// Halving ends once no side is longer than this.
const MAX_TOP_SIDE: usize = 128;
/// The coarse map is halved twice, but only once if the view has no side of this length.
const MIN_SIDE_TO_QUARTER: usize = 600;

/// An ideal pinhole camera at the place of a photo.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct View {
    /// Its place in [`Plan::views`](crate::Plan::views).
    pub index: usize,
    /// Its photo's place among the model's images.
    pub photo: usize,
    /// Its width and height.
    pub size: [usize; 2],
    /// In pixels, along x and y.
    pub focal: [f64; 2],
    /// The centre of the first pixel is at (0.5, 0.5).
    pub principal_point: [f64; 2],
    /// It looks along its z, with x to the right and y down.
    pub camera_from_world: Pose,
    /// The identity, unless the photo is split into several views.
    pub photo_from_view: UnitQuaternion<f64>,
    /// By how much it was reduced to fit the greatest side allowed; 1 if it was not.
    pub reduction: f64,
}

impl View {
    /// As a camera of COLMAP.
    pub fn intrinsics(&self) -> Intrinsics {
        Intrinsics::new(CameraModel::Pinhole, self.size, [self.focal, self.principal_point].as_flattened())
    }

    /// About the bytes that its [`Picture`](crate::Picture) takes on the host, and its [`Pyramid`](crate::Pyramid)
    /// again on a device.
    pub fn picture_bytes(&self) -> usize {
        6 * self.size[0] * self.size[1]
    }

    /// About the bytes that [`depth_map`](crate::depth_map) needs on its device, besides its arguments.
    pub fn working_bytes(&self) -> usize {
        32 * self.size[0] * self.size[1]
    }

    /// The projection centre, in the world.
    pub fn centre(&self) -> Vector3<f64> {
        self.camera_from_world.inverse().translation.vector
    }

    /// The size after so many halvings.
    pub(crate) fn size_at(&self, level: usize) -> [usize; 2] {
        self.size.map(|side| side.div_ceil(1 << level))
    }

    /// K after so many halvings, for pixels that count from (0, 0) at the first one's centre.
    pub(crate) fn calibration_at(&self, level: usize) -> Matrix3<f64> {
        let scale = 0.5_f64.powi(level as i32);
        let centre = (Vector2::from(self.principal_point) * scale).add_scalar(-0.5);
        Matrix3::new_nonuniform_scaling(&(Vector2::from(self.focal) * scale)).append_translation(&centre)
    }

    /// The level of its coarse depth map.
    pub(crate) fn coarse_level(&self) -> usize {
        if self.size[0].max(self.size[1]) >= MIN_SIDE_TO_QUARTER { 2 } else { 1 }
    }

    /// Its smallest level, where the search starts.
    pub(crate) fn top_level(&self) -> usize {
        let halvings = self.size[0].max(self.size[1]).div_ceil(MAX_TOP_SIDE).next_power_of_two().ilog2();
        self.coarse_level().max(halvings as usize)
    }

    /// The width of a pixel at a `point` of the world; `None` unless that lies in the view.
    pub(crate) fn footprint(&self, point: &Vector3<f64>) -> Option<f64> {
        let local = self.camera_from_world.transform_point(&(*point).into());
        let is_inside = |axis: usize| {
            let pixel = self.focal[axis] * local[axis] / local.z + self.principal_point[axis];
            (0.0..self.size[axis] as f64).contains(&pixel)
        };
        (local.z > 0.0 && is_inside(0) && is_inside(1)).then(|| local.z / self.focal[0])
    }

    fn reduced_to(self, max_side: usize) -> Self {
        let reduction = (self.size[0].max(self.size[1]) as f64 / max_side as f64).max(1.0);
        Self {
            size: self.size.map(|side| ((side as f64 / reduction).round() as usize).max(1)),
            focal: self.focal.map(|focal| focal / reduction),
            principal_point: self.principal_point.map(|centre| centre / reduction),
            reduction,
            ..self
        }
    }

    /// With the smallest picture that holds these `points` of the plane z = 1.
    fn framing(self, points: impl Iterator<Item = Vector2<f64>>) -> Option<Self> {
        let pixels = points.map(|point| point.component_mul(&Vector2::from(self.focal)));
        let (low, high) = pixels.map(|pixel| (pixel, pixel)).reduce(|a, b| (a.0.inf(&b.0), a.1.sup(&b.1)))?;
        let size = (high - low).map(|side| side.round().max(1.0) as usize);
        Some(Self { size: size.into(), principal_point: (-low).into(), ..self })
    }
}

/// The views of all photos of a `model`, with no side above `max_side`. Their indices are not set.
pub(crate) fn views_of(model: &SparseModel, max_side: usize) -> Vec<View> {
    let of_cameras: Vec<_> = model.cameras.iter().map(views_of_camera).collect();
    let of_photo = |photo: usize| {
        let image = &model.images[photo];
        of_cameras[image.camera].iter().map(move |view| {
            let camera_from_world = view.photo_from_view.inverse() * image.camera_from_world;
            View { photo, camera_from_world, ..view.reduced_to(max_side) }
        })
    };
    (0..model.images.len()).flat_map(of_photo).collect()
}

/// The most pixels on a side of any view of a `model`, before it is reduced.
pub fn longest_side(model: &SparseModel) -> usize {
    model.cameras.iter().flat_map(views_of_camera).flat_map(|view| view.size).max().unwrap_or(0)
}

fn views_of_camera(camera: &Intrinsics) -> Vec<View> {
    let calibration = camera.calibration();
    let whole = View {
        index: 0,
        photo: 0,
        size: camera.size(),
        focal: [calibration.m11, calibration.m22],
        principal_point: [calibration.m13, calibration.m23],
        camera_from_world: Pose::identity(),
        photo_from_view: UnitQuaternion::identity(),
        reduction: 1.0,
    };
    if camera.lens().is_pinhole() {
        return vec![whole];
    }
    let step = Vector2::from(camera.size()).cast::<f64>() / OUTLINE_STEPS as f64;
    let grid = (0..=OUTLINE_STEPS).flat_map(|y| (0..=OUTLINE_STEPS).map(move |x| Vector2::new(x, y).cast()));
    let rays: Vec<_> = grid.filter_map(|node| camera.unproject(&node.component_mul(&step))).collect();
    if rays.iter().all(|ray| ray.z > MAX_SINGLE_VIEW_ANGLE.to_radians().cos()) {
        return whole.framing(rays.iter().map(|ray| ray.xy() / ray.z)).into_iter().collect();
    }
    let focal = [FACE_RESOLUTION * pixels_per_radian(camera); 2];
    let face = |rotation: Vector3<f64>| {
        let photo_from_view = UnitQuaternion::new(rotation);
        let local = rays.iter().map(|ray| photo_from_view.inverse() * ray);
        // Rays somewhat past the face count too, so that it is framed up to its edge.
        let near = local.filter(|ray| ray.xy().amax() < FACE_REACH * FACE_REACH * ray.z);
        let points = near.map(|ray| (ray.xy() / ray.z).map(|tangent| tangent.clamp(-FACE_REACH, FACE_REACH)));
        View { focal, photo_from_view, ..whole }.framing(points)
    };
    let yaws = [0.0, FRAC_PI_2, PI, -FRAC_PI_2].map(|angle| Vector3::y() * angle);
    let pitches = [FRAC_PI_2, -FRAC_PI_2].map(|angle| Vector3::x() * angle);
    let faces = yaws.into_iter().chain(pitches).filter_map(face);
    faces.filter(|view| view.size[0].min(view.size[1]) >= MIN_FACE_SIDE).collect()
}

/// On the axis.
fn pixels_per_radian(camera: &Intrinsics) -> f64 {
    camera.project_with_jacobians(&Vector3::z()).map_or(camera.calibration().m11, |axis| axis.by_point.m11)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each ray of the photo, and whether some view holds it.
    fn covered_share(camera: &Intrinsics) -> f64 {
        let ([width, height], views) = (camera.size(), views_of_camera(camera));
        let pixels = (2..height)
            .step_by(7)
            .flat_map(|y| (2..width).step_by(7).map(move |x| Vector2::new(x, y).cast()));
        let rays: Vec<_> = pixels.filter_map(|pixel| camera.unproject(&pixel)).collect();
        let is_held = |ray: &&Vector3<f64>| {
            views.iter().any(|view| view.footprint(&(view.photo_from_view.inverse() * *ray)).is_some())
        };
        rays.iter().filter(is_held).count() as f64 / rays.len() as f64
    }

    #[test]
    fn the_views_of_any_lens_hold_its_whole_photo() {
        let cameras = [
            (CameraModel::Pinhole, &[300.0, 310.0, 330.0, 150.0][..], 1),
            (CameraModel::SimpleRadial, &[500.0, 320.0, 160.0, -0.15], 1),
            (CameraModel::OpenCvFisheye, &[230.0, 230.0, 320.0, 160.0, 0.0, 0.0, 0.0, 0.0], 5),
            (CameraModel::Equirectangular, &[640.0, 320.0], 6),
        ];
        for (model, parameters, count) in cameras {
            let camera = Intrinsics::new(model, [640, 320], parameters);
            assert_eq!(views_of_camera(&camera).len(), count, "{model:?}");
            assert!(covered_share(&camera) > 0.995, "{model:?}: {}", covered_share(&camera));
        }
    }

    #[test]
    fn a_reduced_view_keeps_its_field_of_view() {
        let camera = Intrinsics::new(CameraModel::Pinhole, [4000, 3000], &[3000.0, 3000.0, 2010.0, 1490.0]);
        let view = views_of_camera(&camera)[0].reduced_to(3200);
        assert_eq!(
            (view.size, view.focal, view.principal_point),
            ([3200, 2400], [2400.0; 2], [1608.0, 1192.0])
        );
        assert_eq!(
            (view.size_at(view.coarse_level()), view.size_at(view.top_level())),
            ([800, 600], [100, 75])
        );
    }
}
