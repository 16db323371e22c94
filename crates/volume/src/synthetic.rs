//! Generated scenes of balls, whose silhouettes and projections are known exactly.

use nalgebra::{Isometry3, Point3, Vector3};
use rayon::prelude::*;
use tiepoint_image::Image;

use crate::hull::{Camera, Projection, Silhouette};

/// A ball of even density.
#[derive(Clone, Copy, Debug)]
pub struct Ball {
    /// In the world, or in voxels from the middle of a volume.
    pub centre: [f64; 3],
    /// In the same unit.
    pub radius: f64,
    /// Added to that of the balls that it overlaps.
    pub density: f64,
}

/// A camera at `position` that looks at the origin with y up, and sees about 44° across.
pub fn camera_at(name: &str, position: [f64; 3], [width, height]: [usize; 2]) -> Camera {
    let pose = Isometry3::look_at_lh(&Point3::from(position), &Point3::origin(), &-Vector3::y()).to_matrix();
    let (focal, [x, y]) = (1.25 * width as f64, [width, height].map(|side| (side - 1) as f64 / 2.0));
    let rows = pose.fixed_rows::<3>(0).transpose();
    Camera::new(name, [[focal, 0.0, x], [0.0, focal, y], [0.0, 0.0, 1.0]], rows.into())
}

/// Cameras spread evenly over a sphere about the origin, named `view0.png` and so on.
pub fn cameras_around(count: usize, distance: f64, size: [usize; 2]) -> Vec<Camera> {
    let camera = |index: usize| {
        let (up, (sin, cos)) =
            (1.0 - (2 * index + 1) as f64 / count as f64, (2.39996 * index as f64).sin_cos());
        let out = (1.0 - up * up).sqrt();
        camera_at(&format!("view{index}.png"), [out * cos, up, out * sin].map(|value| value * distance), size)
    };
    (0..count).map(camera).collect()
}

/// What a sound camera sees of `balls` in front of it.
pub fn silhouette(camera: &Camera, size: [usize; 2], balls: &[Ball]) -> Silhouette {
    let projection = Projection::new(camera, size).expect("the camera is sound");
    let hits = |[from, along]: [Vector3<f64>; 2]| {
        balls.iter().any(|ball| (Vector3::from(ball.centre) - from).cross(&along).norm() < ball.radius)
    };
    Silhouette::new(size[0], size[1], |x, y| projection.ray([x as f64, y as f64]).is_some_and(hits))
        .expect("the size is sound")
}

/// The sums along the rays of each of `angles` through `balls`, with the axis along y.
pub fn tilts(balls: &[Ball], [width, height]: [usize; 2], angles: &[f64]) -> Vec<Image> {
    let tilt = |angle: &f64| {
        let ((sin, cos), mut sums) = (angle.to_radians().sin_cos(), vec![0.0_f32; width * height]);
        for &Ball { centre: [x, y, z], radius, density } in balls {
            let (x, y) = (x * cos + z * sin + (width - 1) as f64 / 2.0, y + (height - 1) as f64 / 2.0);
            let within =
                |at: f64, count: usize| (at - radius) as usize..count.min((at + radius) as usize + 1);
            for (row, column) in
                within(y, height).flat_map(|row| within(x, width).map(move |column| (row, column)))
            {
                let square = radius * radius - (column as f64 - x).powi(2) - (row as f64 - y).powi(2);
                sums[row * width + column] += (2.0 * density * square.max(0.0).sqrt()) as f32;
            }
        }
        Image::new(width, height, 1, sums).expect("the size is sound")
    };
    angles.par_iter().map(tilt).collect()
}

/// A cell with a wall and some grains, in a cube of `side` voxels.
pub fn specimen(side: usize) -> Vec<Ball> {
    let ball = |centre: [f64; 3], radius: f64, density| Ball {
        centre: centre.map(|at| at * side as f64),
        radius: radius * side as f64,
        density,
    };
    let grain = |index: u32| {
        let (azimuth, up) = (2.39996 * f64::from(index), f64::from(index % 7) / 3.0 - 1.0);
        let out = 0.04 + 0.2 * f64::from(index) / 60.0;
        ball(
            [
                out * azimuth.cos(),
                0.15 * up * f64::from(!index.is_multiple_of(3)),
                out * azimuth.sin() * f64::from(index % 2),
            ],
            0.015 + 0.006 * f64::from(index % 5),
            0.6,
        )
    };
    [ball([0.0; 3], 0.38, 1.0), ball([0.0; 3], 0.35, -0.8)].into_iter().chain((0..60).map(grain)).collect()
}
