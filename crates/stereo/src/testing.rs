//! A slanted wall before a row of cameras, for the tests.

use std::sync::Arc;

use nalgebra::{Vector2, Vector3};
use tiepoint_core::Context;
use tiepoint_geometry::rigid::Pose;
use tiepoint_geometry::{CameraModel, Intrinsics};
use tiepoint_image::synthetic::Texture;
use tiepoint_scene::{DepthMap, PosedImage, SparseModel};

use crate::transfer::{Pinhole, depth_pixel};
use crate::{Photo, Picture, Pyramid, Task, View};

/// Odd, so that the halves and the checkerboard have a last column to get wrong.
pub const SIZE: [usize; 2] = [161, 121];
const FOCAL: f64 = 150.0;
/// The wall is z = 5 + 0.3 x − 0.2 y.
pub const WALL_NORMAL: Vector3<f64> = Vector3::new(0.3, -0.2, -1.0);
const WALL_DISTANCE: f64 = 5.0;

/// Cameras that look along z from these `centres`. It has no points.
pub fn model(camera: Intrinsics, centres: &[[f64; 3]]) -> SparseModel {
    let image = |&[x, y, z]: &[f64; 3]| PosedImage {
        name: String::new(),
        camera: 0,
        camera_from_world: Pose::translation(-x, -y, -z),
    };
    SparseModel {
        cameras: vec![camera],
        images: centres.iter().map(image).collect(),
        ..SparseModel::default()
    }
}

/// So many pinholes in a row along x, with about 20 pixels of disparity from one to the next.
pub fn row(count: usize) -> SparseModel {
    let centres: Vec<_> =
        (0..count).map(|number| [0.7 * (number as f64 - (count / 2) as f64), 0.0, 0.0]).collect();
    model(Intrinsics::new(CameraModel::SimplePinhole, SIZE, &[FOCAL, 80.0, 60.0]), &centres)
}

/// The ray of a pixel, and the depth at which it meets the wall.
pub fn wall_depth(view: &View, level: usize, at: [i32; 2]) -> (Vector3<f64>, f64) {
    let ray = Pinhole::new(view, level).ray(Vector2::from(at).cast()).cast::<f64>();
    (ray, -(WALL_DISTANCE + WALL_NORMAL.dot(&view.centre())) / WALL_NORMAL.dot(&ray))
}

/// The wall's true depths.
pub fn wall_map(view: &View) -> DepthMap {
    let pixel = |at| depth_pixel(wall_depth(view, 0, at).1.recip() as f32, WALL_NORMAL.cast(), 240);
    DepthMap { size: view.size, pixels: Pinhole::new(view, 0).pixels().map(pixel).collect() }
}

/// The wall in a `view`, with noise and an exposure of its own. `paint` may give a point another colour.
pub fn wall_picture(view: &View, paint: impl Fn(&Vector3<f64>) -> Option<[f64; 3]>) -> Arc<Picture> {
    let colour = |at: [i32; 2]| {
        let (ray, depth) = wall_depth(view, 0, at);
        let point = view.centre() + ray * depth;
        let colour = paint(&point).unwrap_or([Texture(1).at(point.x * 25.0, point.y * 25.0); 3]);
        let noise = 2.0 * Texture(view.photo as u64 + 2).noise(at[0].into(), at[1].into());
        colour.map(|level| (level * (1.0 - 0.05 * view.photo as f64) + noise) as u8)
    };
    let colours: Vec<_> = Pinhole::new(view, 0).pixels().map(colour).collect();
    Arc::new(Picture::new(view, Photo { camera: &view.intrinsics(), colours: &colours, validity: None }))
}

pub fn pyramids(context: &Context, pictures: impl Iterator<Item = Arc<Picture>>) -> Vec<Pyramid> {
    pictures.map(|picture| Pyramid::new(context, &picture).unwrap()).collect()
}

/// Those of `all` that belong to the views of a `task`.
pub fn of_task<'a, T>(task: &Task, all: &'a [T]) -> Vec<&'a T> {
    task.views.iter().map(|view| &all[view.index]).collect()
}
