//! Rendered views of ground with known depth: hills, and flat-roofed blocks that hide some of it.

use nalgebra::{Rotation3, Vector2, Vector3};
use tiepoint_image::synthetic::{Texture, render};
use tiepoint_image::{Image, Sample};

pub const SIZE: [usize; 2] = [800, 600];
const FOCAL: f64 = 700.0;
/// Half the diagonal.
const RADIUS: f64 = 500.0;

/// Looks along z. The ground lies near z = `FOCAL`, so a unit there is about a pixel.
#[derive(Clone, Copy)]
pub struct Camera {
    pub centre: Vector3<f64>,
    pub world_from_camera: Rotation3<f64>,
    pub k1: f64,
}

impl Camera {
    pub fn pair(k1: f64) -> [Self; 2] {
        let moved = Vector3::new(110.0, 25.0, -20.0);
        [
            Self { centre: Vector3::zeros(), world_from_camera: Rotation3::identity(), k1 },
            Self { centre: moved, world_from_camera: Rotation3::from_euler_angles(0.03, -0.15, 0.05), k1 },
        ]
    }

    fn middle() -> Vector2<f64> {
        Vector2::from(SIZE).cast::<f64>().add_scalar(-1.0) / 2.0
    }

    fn ray(&self, pixel: [f64; 2]) -> Vector3<f64> {
        let seen = (Vector2::from(pixel) - Self::middle()) / RADIUS;
        let ideal = (0..20).fold(seen, |ideal, _| seen / (1.0 + self.k1 * ideal.norm_squared()));
        self.world_from_camera * (ideal * RADIUS).push(FOCAL)
    }

    pub fn project(&self, point: Vector3<f64>) -> Vector2<f64> {
        let local = self.world_from_camera.inverse() * (point - self.centre);
        let ideal = local.xy() * (FOCAL / local.z / RADIUS);
        ideal * (1.0 + self.k1 * ideal.norm_squared()) * RADIUS + Self::middle()
    }
}

pub struct Scene {
    /// The height of the hills.
    pub relief: f64,
    /// The least and the greatest corner of each block.
    pub blocks: Vec<[Vector3<f64>; 2]>,
}

impl Scene {
    pub fn new(relief: f64, blocks: usize) -> Self {
        let block = |index: usize| {
            let noise = |axis| Texture(77).noise(index as i64, axis);
            let corner = Vector3::new(
                700.0 * noise(0) - 50.0,
                500.0 * noise(1) - 40.0,
                FOCAL - 110.0 + 60.0 * noise(2),
            );
            [corner, corner + Vector3::new(100.0, 80.0, 300.0)]
        };
        Self { relief, blocks: (0..blocks).map(block).collect() }
    }

    /// The point that a pixel shows.
    pub fn point(&self, camera: &Camera, pixel: [f64; 2]) -> Vector3<f64> {
        let (origin, ray) = (camera.centre, camera.ray(pixel));
        let ground = |at: Vector3<f64>| FOCAL + self.relief * (at.x / 110.0).sin() * (at.y / 90.0).cos();
        let to_ground = (0..8).fold(1.0, |along, _| (ground(origin + ray * along) - origin.z) / ray.z);
        let to_block = |corners: &[Vector3<f64>; 2]| {
            let [low, high] = corners.map(|corner| (corner - origin).component_div(&ray));
            Some(low.inf(&high).max()).filter(|&entry| entry < low.sup(&high).min())
        };
        origin + ray * self.blocks.iter().filter_map(to_block).fold(to_ground, f64::min)
    }

    /// With a little noise of its own.
    pub fn photo(&self, camera: &Camera) -> Image {
        let grain = Texture(camera.centre.x as u64 + 100);
        render(SIZE[0], SIZE[1], |x, y| {
            let at = self.point(camera, [x, y]);
            // Height shifts the texture, so that walls have some too.
            let level = Texture(1).at(0.8 * at.x + 0.3 * at.z, 0.8 * at.y + 0.3 * at.z);
            u8::nearest(level + 6.0 * grain.noise(x as i64, y as i64))
        })
    }
}
