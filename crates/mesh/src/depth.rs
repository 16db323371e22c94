//! Which triangle a camera sees at each pixel.

use std::sync::atomic::{AtomicU64, Ordering};

use nalgebra::Vector3;
use rayon::prelude::*;

use crate::raster::cover;

const TRIANGLES_PER_TASK: usize = 1 << 8;
const SIGN: u32 = 1 << 31;

/// The nearest triangle at each pixel, row after row.
pub struct DepthBuffer {
    /// Its nearness as an integer of the same order, above its number. 0 stands for none.
    pixels: Vec<u64>,
}

/// What a pixel shows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hit {
    /// The triangle's number.
    pub triangle: usize,
    /// Its nearness at the pixel.
    pub nearness: f32,
}

impl DepthBuffer {
    /// Of an image of `size`, for any camera. `project` gives a vertex's x and y in pixels, and its nearness.
    ///
    /// The nearness grows towards the camera, and is linear across the image: a height without perspective, and one over
    /// the depth with it. Of triangles that are equally near, the last wins.
    pub fn render(
        size: [usize; 2],
        triangles: &[[u32; 3]],
        project: impl Fn(u32) -> Vector3<f64> + Sync,
    ) -> Self {
        let pixels = Vec::from_iter((0..size[0] * size[1]).map(|_| AtomicU64::new(0)));
        triangles.par_iter().enumerate().with_min_len(TRIANGLES_PER_TASK).for_each(|(triangle, vertices)| {
            let corners = vertices.map(&project);
            let nearness = Vector3::from(corners.map(|corner| corner.z));
            cover(&corners.map(|corner| corner.xy()), size, |x, y, weights| {
                let bits = (weights.dot(&nearness) as f32).to_bits();
                let ordered = if bits & SIGN == 0 { bits | SIGN } else { !bits };
                pixels[y * size[0] + x]
                    .fetch_max(u64::from(ordered) << 32 | triangle as u64, Ordering::Relaxed);
            });
        });
        Self { pixels: pixels.into_iter().map(AtomicU64::into_inner).collect() }
    }

    /// At the pixel of this index, if any triangle covers it.
    #[inline]
    pub fn hit(&self, pixel: usize) -> Option<Hit> {
        let (ordered, triangle) = ((self.pixels[pixel] >> 32) as u32, self.pixels[pixel] as u32 as usize);
        let bits = if ordered & SIGN == 0 { !ordered } else { ordered ^ SIGN };
        (ordered != 0).then(|| Hit { triangle, nearness: f32::from_bits(bits) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_of_two_crossing_triangles_shows_where_it_is_nearer() {
        let corners = [[-0.5, -0.5], [9.0, -0.5], [-0.5, 9.0]];
        let project = |vertex: u32| {
            let [x, y] = corners[vertex as usize % 3];
            Vector3::new(x, y, if vertex < 3 { x - 4.0 } else { -1.5 })
        };
        let buffer = DepthBuffer::render([8, 8], &[[0, 1, 2], [3, 4, 5]], project);
        let seen = |pixel| buffer.hit(pixel).map(|hit| (hit.triangle, hit.nearness));
        assert_eq!([2, 3, 7, 63].map(seen), [Some((1, -1.5)), Some((0, -1.0)), Some((0, 3.0)), None]);
    }
}
