//! What the operations on patches share: grey levels of either type, and a patch's place in two images.

use bytemuck::{Pod, Zeroable};
use nalgebra::{Matrix2, Vector2};
use tiepoint_core::cuda::DevicePointer;
use tiepoint_image::GreyPlane;

pub(crate) const HEADERS: &[(&str, &str)] = &[("levels.cuh", include_str!("levels.cuh"))];

/// The most that a patch may be stretched along an axis. It bounds an [`Excerpt`].
const MAX_STRETCH: f32 = 8.0;
/// No image reaches this far.
const MAX_PLACE: f32 = 1e7;

/// A point of one image, and where its surroundings lie in another. Mirrors `Pairing` in `levels.cuh`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Pairing {
    /// In the image that gives the patch.
    pub from: Vector2<f32>,
    /// In the other.
    pub to: Vector2<f32>,
    /// Takes a step in the first to a step in the other.
    pub affine: Matrix2<f32>,
}

impl Pairing {
    /// The same, seen from the other image.
    pub fn reversed(&self) -> Self {
        Self {
            from: self.to,
            to: self.from,
            affine: self.affine.try_inverse().unwrap_or_else(Matrix2::identity),
        }
    }

    /// The same map, at another point.
    pub fn moved_to(&self, from: Vector2<f32>) -> Self {
        Self { from, to: self.to + self.affine * (from - self.from), affine: self.affine }
    }

    /// Itself, if it is finite and within what patches can bridge. Else one whose patch reaches past the edge,
    /// so that every operation gives up on it.
    pub(crate) fn or_hopeless(&self) -> Self {
        let limits = [[MAX_PLACE; 4], [MAX_STRETCH; 4]];
        let entries = bytemuck::cast::<Self, [f32; 8]>(*self).into_iter().zip(limits.as_flattened());
        if entries.fold(true, |sane, (entry, limit)| sane & (entry.abs() <= *limit)) {
            *self
        } else {
            Self::zeroed()
        }
    }

    /// The same map, at the nearest pixel.
    pub fn on_pixel(&self) -> Self {
        self.moved_to(self.from.map(f32::round))
    }
}

/// A plane as kernels take it. Mirrors `Levels` in `levels.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Levels {
    values: DevicePointer,
    size: [u32; 2],
    floats: u64,
}

impl Levels {
    pub fn of(plane: &GreyPlane) -> Self {
        let (values, floats) = match plane {
            GreyPlane::Bytes(plane) => (plane.values().pointer(), 0),
            GreyPlane::Floats(plane) => (plane.values().pointer(), 1),
        };
        Self { values, size: plane.size().map(|side| side as u32), floats }
    }
}

/// Fills `target` with the levels of a plane on the host from (x, y) to the right, and NaN outside it.
#[inline(always)]
pub(crate) fn read_row(plane: &GreyPlane, x: isize, y: isize, target: &mut [f32]) {
    let [width, height] = plane.size().map(|side| side as isize);
    let (first, end) = (x.max(0), x.saturating_add_unsigned(target.len()).min(width));
    if first >= end || !(0..height).contains(&y) {
        return target.fill(f32::NAN);
    }
    let (before, rest) = target.split_at_mut((first - x) as usize);
    let (inside, after) = rest.split_at_mut((end - first) as usize);
    before.fill(f32::NAN);
    after.fill(f32::NAN);
    let span = (y * width + first) as usize..(y * width + end) as usize;
    match plane {
        GreyPlane::Floats(plane) => inside.copy_from_slice(&plane.values().host()[span]),
        GreyPlane::Bytes(plane) => {
            for (level, &byte) in inside.iter_mut().zip(&plane.values().host()[span]) {
                *level = byte.into();
            }
        }
    }
}

/// A rectangle of a plane on the host, as floats, with NaN outside the plane.
#[derive(Default)]
pub(crate) struct Excerpt {
    pub values: Vec<f32>,
    pub width: usize,
    /// The place of the first value in the plane.
    pub origin: Vector2<f32>,
}

impl Excerpt {
    /// Reads what lies within `reach` steps of `pairing.to` along each axis of the patch, and `margin` pixels more.
    #[inline(always)]
    pub fn read(&mut self, plane: &GreyPlane, pairing: &Pairing, reach: f32, margin: f32) {
        let half = (pairing.affine.abs().column_sum() * reach).add_scalar(margin);
        self.origin = (pairing.to - half).map(f32::floor);
        let [width, height] = [half.x, half.y].map(|half| (2.0 * half) as usize + 3);
        self.width = width;
        self.values.resize(width * height, 0.0);
        for (row, y) in self.values.chunks_exact_mut(width).zip(self.origin.y as isize..) {
            read_row(plane, self.origin.x as isize, y, row);
        }
    }
}
