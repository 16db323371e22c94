//! One formula for the distortion of every lens. `sight.cuh` repeats it operation for operation.

use bytemuck::{Pod, Zeroable};
use nalgebra::{Matrix2, Vector2};

/// The tangent of the widest angle from the axis that a lens is taken to see: 89.4°.
const WIDEST: f32 = 100.0;
const DIRECTIONS: usize = 16;

/// How a lens bends rays, as in OpenCV and COLMAP. The default bends none.
///
/// A ray (x, y, 1) is first scaled by atan(r) / r in a fisheye. With s = x² + y², x then becomes
/// x (1 + k₁s + k₂s² + k₃s³ + k₄s⁴) / (1 + d₁s + d₂s² + d₃s³) + 2p₁xy + p₂(s + 2x²) + q₁s, and y likewise.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Distortion {
    /// Whether the image's radius follows the ray's angle, not its tangent.
    pub fisheye: bool,
    /// k₁ to k₄.
    pub radial: [f64; 4],
    /// d₁ to d₃.
    pub divisor: [f64; 3],
    /// p₁ and p₂.
    pub tangential: [f64; 2],
    /// q₁ and q₂.
    pub prism: [f64; 2],
}

/// Mirrors `Lens` in `sight.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Lens {
    fisheye: u32,
    radial: [f32; 4],
    divisor: [f32; 3],
    tangential: [f32; 2],
    prism: [f32; 2],
    /// Rays farther from the axis are not seen, whatever the formula says: it may fold them back into the frame.
    pub reach: f32,
    /// Within the reach, no two rays end up more than this many times as far apart.
    pub stretch: f32,
}

/// atan(r) / r for r² = `square`, by halving the angle thrice, in operations that every device rounds alike.
#[inline(always)]
fn angle_over_tangent(mut square: f32) -> f32 {
    let mut factor = 8.0;
    for _ in 0..3 {
        let half = 1.0 / (1.0 + (1.0 + square).sqrt());
        factor *= half;
        square *= half * half;
    }
    factor * (1.0 - square * (1.0 / 3.0 - square * (1.0 / 5.0 - square * (1.0 / 7.0 - square * (1.0 / 9.0)))))
}

impl Lens {
    /// `corner` is the farthest that the frame lies from the axis, in focal lengths.
    pub fn new(distortion: &Distortion, corner: f32) -> Self {
        let single = |value: f64| value as f32;
        let mut lens = Self {
            fisheye: distortion.fisheye.into(),
            radial: distortion.radial.map(single),
            divisor: distortion.divisor.map(single),
            tangential: distortion.tangential.map(single),
            prism: distortion.prism.map(single),
            reach: 0.0,
            stretch: 1.0,
        };
        while lens.reach < WIDEST {
            let radius = lens.reach + 0.01 * lens.reach.max(corner.min(1.0));
            let ring: [_; DIRECTIONS] = std::array::from_fn(|step| {
                let (sin, cos) = (std::f32::consts::TAU * step as f32 / DIRECTIONS as f32).sin_cos();
                let ray = Vector2::new(cos, sin) * radius;
                (Vector2::from(lens.bend(ray.into())).norm(), lens.slopes(ray))
            });
            if !ring.iter().all(|(_, slopes)| slopes.determinant() > 0.0 && slopes.trace() > 0.0) {
                break;
            }
            // The norm of Frobenius exceeds the greatest stretch by enough for the rays between those that are tried.
            lens.stretch = ring.iter().fold(lens.stretch, |most, (_, slopes)| most.max(1.05 * slopes.norm()));
            lens.reach = radius;
            if ring.iter().all(|&(bent, _)| bent > 1.02 * corner) {
                break;
            }
        }
        lens
    }

    #[inline(always)]
    pub fn bend(&self, [x, y]: [f32; 2]) -> [f32; 2] {
        let scale = if self.fisheye == 0 { 1.0 } else { angle_over_tangent(x * x + y * y) };
        let (x, y, k, d, p) = (x * scale, y * scale, self.radial, self.divisor, self.tangential);
        let s = x * x + y * y;
        let radial = (1.0 + s * (k[0] + s * (k[1] + s * (k[2] + s * k[3]))))
            / (1.0 + s * (d[0] + s * (d[1] + s * d[2])));
        [
            x * radial + 2.0 * p[0] * x * y + p[1] * (s + 2.0 * x * x) + self.prism[0] * s,
            y * radial + 2.0 * p[1] * x * y + p[0] * (s + 2.0 * y * y) + self.prism[1] * s,
        ]
    }

    fn slopes(&self, ray: Vector2<f32>) -> Matrix2<f32> {
        let (step, bend) =
            (1e-3 * ray.norm().max(1.0), |ray: Vector2<f32>| Vector2::from(self.bend(ray.into())));
        let slope = |axis: Vector2<f32>| (bend(ray + axis * step) - bend(ray - axis * step)) / (2.0 * step);
        Matrix2::from_columns(&[slope(Vector2::x()), slope(Vector2::y())])
    }

    /// The ray within the reach that is bent to `bent`, by Newton's method.
    pub fn straighten(&self, bent: [f32; 2]) -> Option<[f32; 2]> {
        let (bent, mut ray) = (Vector2::from(bent), Vector2::zeros());
        for _ in 0..40 {
            let miss = bent - Vector2::from(self.bend(ray.into()));
            if miss.norm() <= 1e-5 * bent.norm() {
                return Some(ray.into());
            }
            ray = (ray + self.slopes(ray).try_inverse()? * miss).cap_magnitude(self.reach);
        }
        None
    }
}
