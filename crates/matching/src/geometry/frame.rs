//! The coordinates that models are fitted in: from each image's centre, with one unit of length for both.

use nalgebra::{Matrix3, Vector2};
use serde::{Deserialize, Serialize};

use super::fit::{Fit, LANES};
use super::{Lens, Model, ModelKind};

/// One point in both images, in a [`Frame`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Match {
    pub a: Vector2<f64>,
    pub b: Vector2<f64>,
}

impl Match {
    /// The least and the greatest coordinates of `matches` in A.
    pub fn bounds(matches: &[Self]) -> [Vector2<f64>; 2] {
        let none = [f64::INFINITY, f64::NEG_INFINITY].map(Vector2::repeat);
        matches.iter().fold(none, |[low, high], seen| [low.inf(&seen.a), high.sup(&seen.a)])
    }

    /// x and y in A, then in B, of up to [`LANES`] matches. NaN fills the rest.
    #[inline(always)]
    pub fn lanes(matches: &[Self]) -> [[f64; LANES]; 4] {
        let mut lanes = [[f64::NAN; LANES]; 4];
        for (lane, Self { a, b }) in (0..LANES).zip(matches) {
            [lanes[0][lane], lanes[1][lane], lanes[2][lane], lanes[3][lane]] = [a.x, a.y, b.x, b.y];
        }
        lanes
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Frame {
    sizes: [Vector2<f64>; 2],
    /// The length of a pixel. The unit is half of the longer diagonal.
    pub pixel: f64,
}

impl Frame {
    pub fn new(sizes: [[usize; 2]; 2]) -> Self {
        let sizes = sizes.map(|[width, height]| Vector2::new(width as f64, height as f64));
        Self { sizes, pixel: 2.0 / sizes[0].norm().max(sizes[1].norm()) }
    }

    /// Width and height of an image.
    pub fn size(&self, image: usize) -> Vector2<f64> {
        self.sizes[image] * self.pixel
    }

    /// The same, in pixels.
    pub fn pixel_size(&self, image: usize) -> [usize; 2] {
        self.sizes[image].map(|length| length as usize).into()
    }

    /// Whether one camera may have taken both, upright or on its side.
    pub fn one_camera(&self) -> bool {
        self.sizes[0] == self.sizes[1] || self.sizes[0] == self.sizes[1].yx()
    }

    /// The squared distance from an image's centre to its corners.
    pub fn squared_radius(&self, image: usize) -> f64 {
        self.size(image).norm_squared() / 4.0
    }

    /// In pixels.
    pub fn centre(&self, image: usize) -> Vector2<f64> {
        self.sizes[image].add_scalar(-1.0) / 2.0
    }

    pub fn point(&self, image: usize, pixels: Vector2<f64>) -> Vector2<f64> {
        (pixels - self.centre(image)) * self.pixel
    }

    pub fn pixels(&self, image: usize, point: Vector2<f64>) -> Vector2<f64> {
        point / self.pixel + self.centre(image)
    }

    fn frame_from_pixels(&self, image: usize) -> Matrix3<f64> {
        Matrix3::new_translation(&-self.centre(image)).append_scaling(self.pixel)
    }

    /// An affine model that is given between pixels.
    pub fn affine(&self, b_from_a: &Matrix3<f64>) -> Fit {
        let pixels_from_frame = Matrix3::new_scaling(self.pixel.recip()).append_translation(&self.centre(0));
        Fit::plain(ModelKind::Affine, self.frame_from_pixels(1) * b_from_a * pixels_from_frame)
    }

    /// `fit` in pixels, with `plain` standing in for it where the lens is ignored.
    pub fn model(&self, fit: &Fit, plain: &Fit) -> Model {
        let k1 = [0, 1].map(|image| fit.lens[image] * self.squared_radius(image));
        let lens = fit.has_lens().then(|| Lens { k1, matrix: self.matrix(fit) });
        Model { kind: fit.kind, matrix: self.matrix(plain), lens }
    }

    fn matrix(&self, fit: &Fit) -> [[f64; 3]; 3] {
        let matrix = if fit.kind.is_planar() {
            // Scaling both sides alike leaves the linear part as it is, to the last bit.
            let mut scaled = fit.matrix;
            scaled.fixed_view_mut::<2, 1>(0, 2).unscale_mut(self.pixel);
            scaled.fixed_view_mut::<1, 2>(2, 0).scale_mut(self.pixel);
            let matrix = Matrix3::new_translation(&self.centre(1))
                * scaled
                * Matrix3::new_translation(&-self.centre(0));
            matrix / if matrix.m33.is_normal() { matrix.m33 } else { matrix.norm() }
        } else {
            (self.frame_from_pixels(1).transpose() * fit.matrix * self.frame_from_pixels(0)).normalize()
        };
        matrix.transpose().into()
    }
}
