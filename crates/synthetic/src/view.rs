//! One camera before a surface, by ray casting.

use nalgebra::{Vector2, Vector3};
use rayon::prelude::*;
use tiepoint_geometry::Intrinsics;
use tiepoint_geometry::rigid::Pose;
use tiepoint_image::synthetic::{Texture, render};
use tiepoint_image::{Image, Sample};

/// The range of the sensor's noise, in grey levels.
const NOISE: f64 = 6.0;
/// A point is hidden if its ray meets the surface this share of its distance away from it.
const HIDDEN_SHARE: f64 = 1e-4;
/// [`Intrinsics`] have the centre of the first pixel here.
pub(crate) const FIRST_CENTRE: f64 = 0.5;
/// A pixel on an edge is the mean of this many rays. They lie on a Fibonacci lattice with this stride.
const EDGE_RAYS: usize = 13;
const EDGE_STRIDE: usize = 8;

/// Something to photograph.
pub trait Surface: Sync {
    /// Whether it has no colour.
    const IS_GREY: bool;

    /// The first of its points on the ray from `origin` along the unit vector `direction`.
    fn intersect(&self, origin: &Vector3<f64>, direction: &Vector3<f64>) -> Option<Vector3<f64>>;
    /// What a pixel that spans `pixel_angle` radians sees along such a ray; `None` for the background.
    fn shade(&self, origin: &Vector3<f64>, direction: &Vector3<f64>, pixel_angle: f64) -> Option<Shade>;
    /// The grey level of a pixel that does not show it.
    fn background(&self, pixel: [f64; 2]) -> f64;
}

/// What is seen along one ray.
#[derive(Clone, Copy, Debug)]
pub struct Shade {
    /// Red, green and blue, from 0 to 255.
    pub colour: Vector3<f64>,
    /// Numbers the smooth piece of the surface that it lies on. Edges between two patches are anti-aliased.
    pub patch: u8,
}

impl Shade {
    pub(crate) fn grey(level: f64) -> Self {
        Self { colour: Vector3::repeat(level), patch: 0 }
    }
}

/// One photo's truth.
#[derive(Clone, Copy, Debug)]
pub struct View<S> {
    /// What it shows.
    pub surface: S,
    /// Its lens and size.
    pub camera: Intrinsics,
    /// The camera looks along its z, with x to the right and y down.
    pub world_from_camera: Pose,
    /// Multiplies all levels.
    pub exposure: f64,
    /// Seeds its noise.
    pub seed: u64,
}

impl<S: Surface> View<S> {
    /// The projection centre.
    pub fn centre(&self) -> Vector3<f64> {
        self.world_from_camera.translation.vector
    }

    /// The point of the surface that a `pixel` shows, if it shows one.
    pub fn point(&self, pixel: [f64; 2]) -> Option<Vector3<f64>> {
        self.surface.intersect(&self.centre(), &self.direction(pixel)?)
    }

    /// The pixel that shows a `point` of the surface; `None` if it is outside the photo, or hidden.
    pub fn pixel(&self, point: &Vector3<f64>) -> Option<[f64; 2]> {
        let offset = point - self.centre();
        let projected = self.camera.project(&self.world_from_camera.inverse_transform_vector(&offset))?;
        let is_inside = (0..2).all(|axis| (0.0..self.camera.size()[axis] as f64).contains(&projected[axis]));
        let pixel = projected.add_scalar(-FIRST_CENTRE).into();
        (is_inside && (self.point(pixel)? - point).norm() < HIDDEN_SHARE * offset.norm()).then_some(pixel)
    }

    /// The red, green and blue of its photo, row after row, with a little noise of its own.
    pub fn colours(&self) -> Vec<[u8; 3]> {
        let ([width, height], pixel_angle) = (self.camera.size(), self.pixel_angle());
        let (mut colours, mut patches) = (vec![[0; 3]; width * height], vec![0; width * height]);
        let rows = colours.par_chunks_mut(width).zip(patches.par_chunks_mut(width));
        rows.enumerate().for_each(|(y, (colours, patches))| {
            for x in 0..width {
                let shade = self.shade([x as f64, y as f64], pixel_angle);
                (colours[x], patches[x]) = (self.record(shade.colour, x, y), shade.patch);
            }
        });
        colours.par_chunks_mut(width).enumerate().for_each(|(y, colours)| {
            let [above, own, below] =
                [y.saturating_sub(1), y, (y + 1).min(height - 1)].map(|y| &patches[y * width..][..width]);
            for x in 0..width {
                if [above[x], below[x], own[x.saturating_sub(1)], own[(x + 1).min(width - 1)]] != [own[x]; 4]
                {
                    colours[x] = self.record(self.mean_colour(x, y, pixel_angle), x, y);
                }
            }
        });
        colours
    }

    /// Its [colours](Self::colours) in three bands, or in one if the surface is grey.
    pub fn photo(&self) -> Image {
        let ([width, height], colours) = (self.camera.size(), self.colours());
        let (bands, levels) = match S::IS_GREY {
            true => (1, colours.iter().map(|colour| colour[0]).collect()),
            false => (3, colours.into_flattened()),
        };
        Image::new(width, height, bands, levels).expect("the size is within the limits")
    }

    /// 255 where the photo shows the surface, and 0 on the background.
    pub fn mask(&self) -> Image {
        let [width, height] = self.camera.size();
        render(width, height, |x, y| self.point([x, y]).map_or(0, |_| u8::MAX))
    }

    /// About the radians that a pixel spans, from one in the middle of the photo.
    pub fn pixel_angle(&self) -> f64 {
        let [x, y] = self.camera.size().map(|side| side as f64 / 2.0);
        let rays = self.direction([x, y]).zip(self.direction([x + 1.0, y]));
        rays.map_or(0.0, |(left, right)| (right - left).norm())
    }

    /// The unit vector in the world along which a `pixel` looks.
    pub(crate) fn direction(&self, pixel: [f64; 2]) -> Option<Vector3<f64>> {
        let ray = self.camera.unproject(&Vector2::from(pixel).add_scalar(FIRST_CENTRE))?;
        Some(self.world_from_camera.rotation * ray)
    }

    pub(crate) fn shade(&self, pixel: [f64; 2], pixel_angle: f64) -> Shade {
        let along = |direction| self.surface.shade(&self.centre(), &direction, pixel_angle);
        self.direction(pixel).and_then(along).unwrap_or_else(|| Shade::grey(self.surface.background(pixel)))
    }

    fn mean_colour(&self, x: usize, y: usize, pixel_angle: f64) -> Vector3<f64> {
        let within = |pixel: usize, step: usize| pixel as f64 + (step as f64 + 0.5) / EDGE_RAYS as f64 - 0.5;
        let places = (0..EDGE_RAYS).map(|ray| [within(x, ray), within(y, ray * EDGE_STRIDE % EDGE_RAYS)]);
        places.map(|place| self.shade(place, pixel_angle).colour).sum::<Vector3<f64>>() / EDGE_RAYS as f64
    }

    /// What the sensor makes of a `colour` at one of its pixels.
    fn record(&self, colour: Vector3<f64>, x: usize, y: usize) -> [u8; 3] {
        let noise = NOISE * Texture(self.seed).noise(x as i64, y as i64);
        colour.map(|level| u8::nearest(level * self.exposure + noise)).into()
    }
}

/// A seeded number from −1 to 1, for one `quantity` of the item `index`.
pub(crate) fn chance(seed: u64, index: usize, quantity: usize) -> f64 {
    2.0 * Texture(seed).noise(index as i64, quantity as i64)
}

/// A lens without distortion, whose focal length is the width of its photos.
pub(crate) fn pinhole(size: [usize; 2]) -> Intrinsics {
    let [width, height] = size.map(|side| side as f64);
    Intrinsics::new(tiepoint_geometry::CameraModel::SimplePinhole, size, &[width, width / 2.0, height / 2.0])
}
