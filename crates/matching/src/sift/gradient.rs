//! Gradients in polar form, for orientations and descriptors.

use fearless_simd::prelude::*;

/// The length of (x, y), and its direction in eighths of a turn, from 0 to 8, good to 0.07°.
#[inline(always)]
pub fn polar<S: Simd, V: SimdFloat<S, Element = f32>>(simd: S, x: V, y: V) -> (V, V) {
    let constant = |value: f32| V::splat(simd, value);
    let (across, down) = (x.abs(), y.abs());
    let t = across.min(down) / across.max(down).max(constant(1e-20));
    // An odd polynomial for atan(t) · 4/π that is exactly 1 at t = 1, so that the octants join.
    let square = t * t;
    let angle =
        t * square.mul_add(square.mul_add(constant(0.100_234), constant(-0.367_558)), constant(1.267_324));
    let angle = down.simd_gt(across).select(constant(2.0) - angle, angle);
    let angle = x.simd_lt(constant(0.0)).select(constant(4.0) - angle, angle);
    (x.mul_add(x, y * y).sqrt(), y.simd_lt(constant(0.0)).select(constant(8.0) - angle, angle))
}
