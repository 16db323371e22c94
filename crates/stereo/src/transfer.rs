//! The geometry of two views, as both devices use it. `transfer.cuh` is its twin.
//!
//! Pixels count from (0, 0) at the first one's centre. A pixel of the reference with the inverse depth q lands on the
//! homogeneous pixel H (x, y, 1) + e q of the source, where H is the homography of the plane at infinity and e is the epipole.

use bytemuck::{Pod, Zeroable};
use nalgebra::{Matrix3, Vector2, Vector3};
use tiepoint_scene::DepthPixel;

use crate::View;

pub(crate) const HEADER: (&str, &str) = ("transfer.cuh", include_str!("transfer.cuh"));

/// From a pixel to its four neighbours.
pub(crate) const DIRECTIONS: [[i32; 2]; 4] = [[-1, 0], [1, 0], [0, -1], [0, 1]];

/// The grid and the threads of a kernel that has a thread for each pixel of a `camera`, as in `transfer.cuh`.
pub(crate) fn tiles(camera: &Pinhole) -> ([usize; 2], usize) {
    const TILE: [usize; 2] = [32, 8];
    ([0, 1].map(|axis| (camera.size[axis] as usize).div_ceil(TILE[axis])), TILE[0] * TILE[1])
}

/// A view at one level.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Pinhole {
    pub size: [i32; 2],
    pub focal: Vector2<f32>,
    pub principal_point: Vector2<f32>,
}

impl Pinhole {
    pub fn new(view: &View, level: usize) -> Self {
        let calibration = view.calibration_at(level).cast::<f32>();
        Self {
            size: view.size_at(level).map(|side| side as i32),
            focal: calibration.diagonal().xy(),
            principal_point: calibration.column(2).xy(),
        }
    }

    /// The point of a `pixel` at a depth of 1.
    #[inline(always)]
    pub fn ray(&self, pixel: Vector2<f32>) -> Vector3<f32> {
        let [x, y] = [0, 1].map(|axis| (pixel[axis] - self.principal_point[axis]) / self.focal[axis]);
        Vector3::new(x, y, 1.0)
    }

    #[inline(always)]
    pub fn has(&self, [x, y]: [i32; 2]) -> bool {
        (x as u32) < self.size[0] as u32 && (y as u32) < self.size[1] as u32
    }

    /// The place of a pixel that it [has](Self::has), row after row.
    #[inline(always)]
    pub fn index(&self, [x, y]: [i32; 2]) -> usize {
        y as usize * self.size[0] as usize + x as usize
    }

    /// Row after row.
    pub fn pixels(&self) -> impl Iterator<Item = [i32; 2]> {
        (0..self.size[1]).flat_map(|y| (0..self.size[0]).map(move |x| [x, y]))
    }

    pub fn pixel_count(&self) -> usize {
        self.size[0] as usize * self.size[1] as usize
    }
}

/// From the pixels of a reference to those of a source.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Transfer {
    pub homography: Matrix3<f32>,
    pub epipole: Vector3<f32>,
    pub source: Pinhole,
}

/// Where a point lands in the source.
#[derive(Clone, Copy)]
pub(crate) struct Landing {
    pub pixel: Vector2<f32>,
    /// Its depth in the reference over that in the source.
    pub depth_ratio: f32,
}

impl Landing {
    /// The pixel that holds it.
    #[inline(always)]
    pub fn nearest(&self) -> [i32; 2] {
        [(self.pixel.x + 0.5) as i32, (self.pixel.y + 0.5) as i32]
    }
}

impl Transfer {
    /// Each view comes with its level.
    pub fn new((reference, level): (&View, usize), (source, source_level): (&View, usize)) -> Self {
        let source_from_reference = source.camera_from_world * reference.camera_from_world.inverse();
        let to_ray = reference.calibration_at(level).try_inverse().unwrap_or_default();
        let to_pixel = source.calibration_at(source_level);
        Self {
            homography: (to_pixel * source_from_reference.rotation.to_rotation_matrix() * to_ray).cast(),
            epipole: (to_pixel * source_from_reference.translation.vector).cast(),
            source: Pinhole::new(source, source_level),
        }
    }

    /// `None` unless the point lies in the source.
    #[inline(always)]
    pub fn land(&self, pixel: Vector2<f32>, inverse_depth: f32) -> Option<Landing> {
        let (h, e) = (&self.homography, &self.epipole);
        let [x, y, z] = [0, 1, 2]
            .map(|row| h[(row, 0)] * pixel.x + h[(row, 1)] * pixel.y + h[(row, 2)] + e[row] * inverse_depth);
        let depth_ratio = 1.0 / z;
        let (x, y, [width, height]) = (x * depth_ratio, y * depth_ratio, self.source.size);
        let is_inside =
            z > 0.0 && x >= 0.0 && y >= 0.0 && x <= (width - 1) as f32 && y <= (height - 1) as f32;
        is_inside.then_some(Landing { pixel: Vector2::new(x, y), depth_ratio })
    }

    /// How a `landing` moves for a `change` of its homogeneous pixel.
    #[inline(always)]
    pub fn motion(landing: &Landing, change: Vector3<f32>) -> Vector2<f32> {
        (change.xy() - landing.pixel * change.z) * landing.depth_ratio
    }

    /// The pixels by which a `landing` moves for each unit of inverse depth.
    #[inline(always)]
    pub fn parallax(&self, landing: &Landing) -> f32 {
        Self::motion(landing, self.epipole).norm()
    }
}

/// The `normal` may have any length.
#[inline(always)]
pub(crate) fn depth_pixel(inverse_depth: f32, normal: Vector3<f32>, confidence: u8) -> DepthPixel {
    let stored = normal * (DepthPixel::NORMAL_LENGTH / normal.norm());
    DepthPixel {
        inverse_depth,
        normal: [0, 1, 2].map(|axis| (stored[axis] + 0.5_f32.copysign(stored[axis])) as i8),
        confidence,
    }
}
