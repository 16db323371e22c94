//! A drone's photos of hilly ground, with 80% of overlap along its strips and 60% between them.

use super::{Texture, render};
use crate::{Image, Sample};

/// The heights of the ground and of the drone vary by this share of its height, to either side.
const RELIEF: f64 = 0.06;
const SWAY: f64 = 0.02;
/// In radians.
const YAW: f64 = 0.05;

/// Strips run along y, in turn forwards and backwards. A unit on the ground is about a pixel.
#[derive(Clone, Copy, Debug)]
pub struct Flight {
    /// Of a photo, whose width is also its focal length.
    pub size: [usize; 2],
    /// The photos in one strip.
    pub strip: usize,
}

impl Flight {
    /// The point that lies straight under the photo numbered `view`.
    pub fn centre(&self, view: usize) -> [f64; 2] {
        let (strip, step) = (view / self.strip, view % self.strip);
        let place = [strip, if strip % 2 == 0 { step } else { self.strip - 1 - step }];
        [0, 1].map(|axis| {
            (place[axis] as f64 * [0.4, 0.2][axis] + SWAY * Self::chance(view, axis)) * self.size[axis] as f64
        })
    }

    /// The share of one photo that another shows too, on level ground and with no yaw.
    pub fn overlap(&self, a: usize, b: usize) -> f64 {
        let (a, b) = (self.centre(a), self.centre(b));
        (0..2).map(|axis| (1.0 - (a[axis] - b[axis]).abs() / self.size[axis] as f64).max(0.0)).product()
    }

    /// The point of the ground that a `pixel` shows.
    pub fn ground(&self, view: usize, pixel: [f64; 2]) -> [f64; 2] {
        self.camera(view)(pixel)
    }

    /// In grey, with a little noise of its own.
    pub fn photo(&self, view: usize) -> Image {
        let (camera, grain) = (self.camera(view), Texture(view as u64 + 100));
        render(self.size[0], self.size[1], |x, y| {
            let [u, v] = camera([x, y]);
            u8::nearest(Texture(1).at(u, v) + 6.0 * grain.noise(x as i64, y as i64))
        })
    }

    fn camera(&self, view: usize) -> impl Fn([f64; 2]) -> [f64; 2] + Sync + use<> {
        let (centre, size) = (self.centre(view), self.size.map(|side| side as f64));
        let turn = std::f64::consts::PI * (view / self.strip) as f64 + YAW * Self::chance(view, 2);
        let ((sine, cosine), height) = (turn.sin_cos(), 1.0 + SWAY * Self::chance(view, 3));
        move |[x, y]| {
            let (x, y) = (x - (size[0] - 1.0) / 2.0, y - (size[1] - 1.0) / 2.0);
            let at = |depth: f64| {
                [centre[0] + depth * (cosine * x - sine * y), centre[1] + depth * (sine * x + cosine * y)]
            };
            let depth = |[u, v]: [f64; 2]| {
                height - 2.0 * RELIEF * Texture(2).layer(2.0 * u / size[0], 2.0 * v / size[0], 0)
            };
            (0..3).fold(at(height), |point, _| at(depth(point)))
        }
    }

    /// From −1 to 1.
    fn chance(view: usize, of: usize) -> f64 {
        2.0 * Texture(3).noise(view as i64, of as i64)
    }
}
