//! A pixel's hypothesis, and the field of them that PatchMatch improves.

use bytemuck::{Pod, Zeroable};
use nalgebra::{Vector2, Vector3};
use tiepoint_core::{Buffer, Context, Result};
use tiepoint_scene::DepthPixel;

use crate::transfer::Pinhole;

/// A plane as one pixel sees it. Its inverse depth is linear in the pixel's coordinates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Plane {
    pub inverse_depth: f32,
    /// The change of that from one pixel to the next.
    pub gradient: Vector2<f32>,
}

impl Plane {
    /// That of a valid `pixel` of a depth map.
    pub fn of_pixel(camera: &Pinhole, at: Vector2<f32>, pixel: &DepthPixel) -> Self {
        /// Rounding can turn a normal at a grazing angle away from the camera.
        const MIN_COSINE: f32 = 0.02;
        let normal = pixel.unit_normal();
        let scale = pixel.inverse_depth / normal.dot(&camera.ray(at)).min(-MIN_COSINE);
        Self {
            inverse_depth: pixel.inverse_depth,
            gradient: normal.xy().component_div(&camera.focal) * scale,
        }
    }

    /// As the pixel sees it that lies `offset` further.
    #[inline(always)]
    pub fn moved(self, offset: Vector2<f32>) -> Self {
        Self { inverse_depth: self.inverse_depth + self.gradient.dot(&offset), ..self }
    }

    /// Towards the camera, and of any length. Its product with the pixel's `ray` is minus the inverse depth.
    #[inline(always)]
    pub fn normal(&self, camera: &Pinhole, ray: &Vector3<f32>) -> Vector3<f32> {
        let slope = self.gradient.component_mul(&camera.focal);
        Vector3::new(-slope.x, -slope.y, slope.dot(&ray.xy()) - self.inverse_depth)
    }

    /// The most by which the two differ in inverse depth, within about `reach` pixels.
    #[inline(always)]
    pub fn distance(&self, other: &Self, reach: f32) -> f32 {
        let tilt = self.gradient - other.gradient;
        (self.inverse_depth - other.inverse_depth).abs() + reach * (tilt.x.abs() + tilt.y.abs())
    }
}

/// A plane, with the sources that see it.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Hypothesis {
    pub plane: Plane,
    /// How well it fits the photos: one less its cost, times [`SCORE_UNIT`](Self::SCORE_UNIT).
    pub score: u16,
    /// A bit for each source that is used.
    pub views: u8,
    /// From 0 to 255.
    pub confidence: u8,
}

impl Hypothesis {
    pub const SCORE_UNIT: f32 = 65535.0;

    #[inline(always)]
    pub fn cost(&self) -> f32 {
        1.0 - f32::from(self.score) * (1.0 / Self::SCORE_UNIT)
    }
}

/// A hypothesis for each pixel of a level. The two colours of the checkerboard are stored one after the other, so that
/// a sweep writes one half and reads the other.
pub(super) struct Field {
    pub layout: Layout,
    pub hypotheses: Buffer<Hypothesis>,
}

/// Where a field stores each pixel.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Layout {
    /// The pixels of one colour in a row, and the rows.
    pub columns: i32,
    pub rows: i32,
}

impl Layout {
    pub fn of(camera: &Pinhole) -> Self {
        Self { columns: (camera.size[0] + 1) / 2, rows: camera.size[1] }
    }

    /// The length of one colour's half.
    #[inline(always)]
    pub fn half(&self) -> usize {
        self.columns as usize * self.rows as usize
    }

    #[inline(always)]
    pub fn index_in_half(&self, [x, y]: [i32; 2]) -> usize {
        y as usize * self.columns as usize + x as usize / 2
    }

    #[inline(always)]
    pub fn index(&self, [x, y]: [i32; 2]) -> usize {
        ((x + y) & 1) as usize * self.half() + self.index_in_half([x, y])
    }
}

impl Field {
    /// With the `hypothesis` of each pixel.
    pub fn from_fn(
        context: &Context,
        camera: &Pinhole,
        hypothesis: impl Fn([i32; 2]) -> Hypothesis,
    ) -> Result<Self> {
        let layout = Layout::of(camera);
        let mut hypotheses = bytemuck::zeroed_vec(2 * layout.half());
        for at in camera.pixels() {
            hypotheses[layout.index(at)] = hypothesis(at);
        }
        Ok(Self { layout, hypotheses: context.adopt_alone(hypotheses)? })
    }

    /// Of unspecified content.
    pub fn allocate(context: &Context, camera: &Pinhole) -> Result<Self> {
        let layout = Layout::of(camera);
        Ok(Self { layout, hypotheses: context.allocate(2 * layout.half())? })
    }
}
