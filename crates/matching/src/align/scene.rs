//! One image of the pair, at every level of detail.
//!
//! All poses are between *grounds*. An image's ground has its origin at the image's centre. Its unit is the
//! image's pixel, unless both images are georeferenced in one system: then B's ground has the axes and the unit
//! of A's.

use std::borrow::Cow;

use nalgebra::{Matrix2, Matrix3, Vector2};
use tiepoint_core::Result;
use tiepoint_image::Band;
use tiepoint_image::Layer;
use tiepoint_image::tiling::Rect;

use super::pose::{affine, apply, inverse, linear, zoom};

/// The largest level that is held whole. Finer ones are read by windows.
const MAX_HELD_PIXELS: usize = 1 << 21;
/// In a level's pixels. It keeps interpolation from smoothing noise more at some offsets than at others.
const SMOOTHING: f32 = 0.7;
/// The pixels that smoothing and interpolation need around a window.
const HALO: f64 = 4.0;

#[derive(Clone)]
pub struct Scene<'a> {
    band: Band<'a>,
    pub pixel_from_ground: Matrix3<f64>,
    /// The first of `levels` is reduced by 2 to this power.
    first: usize,
    levels: Vec<Layer<f32>>,
    /// Of the ground that holds data.
    pub area: f64,
    /// Whether all its data has one value.
    pub is_flat: bool,
}

/// A level, or a part of one.
pub struct Window<'a> {
    pub raster: Cow<'a, Layer<f32>>,
    pub raster_from_ground: Matrix3<f64>,
}

impl Window<'_> {
    pub fn resampled(&self, ground_from_grid: &Matrix3<f64>, size: [usize; 2]) -> Layer<f32> {
        let (raster, matrix) = (&*self.raster, (self.raster_from_ground * ground_from_grid).cast::<f32>());
        Layer::from_fn(size, |x, y| raster.at((matrix * Vector2::new(x as f32, y as f32).push(1.0)).xy()))
    }
}

impl<'a> Scene<'a> {
    /// `pixel_from_ground` is without the translation to the centre.
    pub fn read(band: Band<'a>, pixel_from_ground: Matrix2<f64>) -> Result<Self> {
        let fits = |first: &usize| band.size(1 << first).iter().product::<usize>() <= MAX_HELD_PIXELS;
        let first = (0..).find(fits).expect("a reduction fits at last");
        let mut sharp =
            Layer::of(&band.read(Rect { start: [0, 0], end: band.size(1 << first) }, 1 << first)?);
        let valid = || sharp.pixels.iter().filter(|value| !value.is_nan());
        let area = (valid().count() << (2 * first)) as f64 / pixel_from_ground.determinant().abs();
        let is_flat = valid().zip(valid().skip(1)).all(|(one, next)| one == next);
        let mut levels = vec![sharp.blurred(SMOOTHING)];
        while sharp.size.iter().all(|&side| side >= 8) {
            sharp = sharp.halved();
            levels.push(sharp.blurred(SMOOTHING));
        }
        let centre = Vector2::from(band.size(1).map(|side| (side as f64 - 1.0) / 2.0));
        Ok(Self { band, pixel_from_ground: affine(pixel_from_ground, centre), first, levels, area, is_flat })
    }

    /// The same image, on a ground whose y is reversed.
    pub fn mirrored(&self) -> Self {
        let flip = Matrix3::new_nonuniform_scaling(&Vector2::new(1.0, -1.0));
        Self { pixel_from_ground: self.pixel_from_ground * flip, ..self.clone() }
    }

    /// The side of a pixel on the ground.
    pub fn pixel(&self) -> f64 {
        zoom(&self.pixel_from_ground).recip()
    }

    /// On the ground.
    pub fn corners(&self) -> [Vector2<f64>; 4] {
        let [x, y] = self.band.size(1).map(|side| side as f64 / 2.0);
        let ground_from_pixel = linear(&inverse(&self.pixel_from_ground));
        [[-x, -y], [x, -y], [x, y], [-x, y]].map(|corner| ground_from_pixel * Vector2::from(corner))
    }

    /// How far the image reaches from its centre along each axis of the ground.
    pub fn reach(&self) -> Vector2<f64> {
        self.corners().iter().fold(Vector2::zeros(), |reach, corner| reach.sup(corner))
    }

    /// The level whose pixels are nearest to `step` on the ground.
    fn level_for(&self, step: f64) -> usize {
        ((step / self.pixel()).log2().round() as usize).min(self.first + self.levels.len() - 1)
    }

    fn level_from_ground(&self, level: usize) -> Matrix3<f64> {
        let shrink = 0.5f64.powi(level as i32);
        affine(Matrix2::identity() * shrink, Vector2::repeat(0.5 * shrink - 0.5)) * self.pixel_from_ground
    }

    /// The whole image, with pixels of about `step`, or the finest that are held.
    pub fn whole(&self, step: f64) -> Window<'_> {
        let level = self.level_for(step).max(self.first);
        Window {
            raster: Cow::Borrowed(&self.levels[level - self.first]),
            raster_from_ground: self.level_from_ground(level),
        }
    }

    /// At least what lies within `radius` of `centre`, with pixels of about `step`.
    pub fn around(&self, centre: Vector2<f64>, radius: f64, step: f64) -> Result<Window<'_>> {
        let level = self.level_for(step);
        if level >= self.first {
            return Ok(self.whole(step));
        }
        let (level_from_ground, size) = (self.level_from_ground(level), self.band.size(1 << level));
        let reach = |axis: usize| radius * level_from_ground.fixed_view::<1, 2>(axis, 0).norm() + HALO;
        let middle = apply(&level_from_ground, centre);
        let start = [0, 1].map(|axis| ((middle[axis] - reach(axis)) as usize).min(size[axis] - 1));
        let end =
            [0, 1].map(|axis| ((middle[axis] + reach(axis)) as usize).clamp(start[axis] + 1, size[axis]));
        let raster = Layer::of(&self.band.read(Rect { start, end }, 1 << level)?).blurred(SMOOTHING);
        let origin = Vector2::from(start.map(|at| at as f64));
        Ok(Window {
            raster: Cow::Owned(raster),
            raster_from_ground: Matrix3::new_translation(&-origin) * level_from_ground,
        })
    }
}
