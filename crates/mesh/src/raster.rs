//! The pixels that a triangle covers. Their centres are at whole coordinates.

use nalgebra::{Vector2, Vector3};

/// The barycentric coordinates of a pixel. They are not numbers in a triangle without area.
#[inline]
pub fn shares(corners: &[Vector2<f64>; 3], x: usize, y: usize) -> Vector3<f64> {
    let pixel = Vector2::new(x as f64, y as f64);
    let (a, b, c) = (corners[0] - pixel, corners[1] - pixel, corners[2] - pixel);
    let areas = Vector3::new(b.perp(&c), c.perp(&a), a.perp(&b));
    areas / areas.sum()
}

/// Visits each pixel of a picture of `size` that lies in the triangle or on its edge, with its [`shares`].
#[inline]
pub fn cover(
    corners: &[Vector2<f64>; 3],
    size: [usize; 2],
    mut visit: impl FnMut(usize, usize, Vector3<f64>),
) {
    let [a, b, c] = corners;
    let (least, most) = (a.inf(b).inf(c), a.sup(b).sup(c));
    let span = |axis: usize| least[axis].ceil() as usize..size[axis].min((most[axis] + 1.0) as usize);
    for y in span(1) {
        for x in span(0) {
            let shares = shares(corners, x, y);
            if shares.iter().all(|&share| share >= -1e-9) {
                visit(x, y, shares);
            }
        }
    }
}
