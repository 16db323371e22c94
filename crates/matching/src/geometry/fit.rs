//! A model in a frame's coordinates: how far it misses matches, and how that changes with its parameters.

use fearless_simd::{Level, dispatch, f64x8, prelude::*};
use nalgebra::{Matrix3, Vector2};
use serde::{Deserialize, Serialize};

use super::{Match, ModelKind};

/// The matrix's entries, column after column, then the lens terms of A and B.
pub const PARAMETERS: usize = 11;
/// Matches measured at once.
pub const LANES: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fit {
    pub kind: ModelKind,
    /// Between ideal points.
    pub matrix: Matrix3<f64>,
    /// k of each image: the ideal point u is seen at u · (1 + k · |u|²).
    pub lens: [f64; 2],
}

/// One component of a miss: its derivative by each parameter, and last its value.
pub type Row<S> = [f64x8<S>; PARAMETERS + 1];

/// How a model misses up to [`LANES`] matches.
pub struct Misses<S: Simd> {
    /// The squared distance that decides. It is Sampson's for a fundamental matrix. For a planar model it
    /// is measured in the coarser image, and is infinite where the model mirrors. Spare lanes are NaN.
    pub misfit: f64x8<S>,
    /// A fundamental matrix has only the first.
    pub rows: [Row<S>; 2],
}

/// The factor that takes a point seen at squared radius r² to its ideal place, given k · r².
macro_rules! undistortion {
    ($distortion:expr) => {{
        // Newton's method for g + c·g³ = 1, from 1.
        let c = $distortion;
        let mut gain = (c * 2.0 + 1.0) / (c * 3.0 + 1.0);
        for _ in 0..3 {
            gain = (c * gain * gain * gain * 2.0 + 1.0) / (c * gain * gain * 3.0 + 1.0);
        }
        gain
    }};
}

/// Points with their distortion taken out.
struct Ideal<S: Simd> {
    x: f64x8<S>,
    y: f64x8<S>,
    k: f64,
    /// How much the lens stretches a small step along the circle through the point, and across it.
    along: f64x8<S>,
    across: f64x8<S>,
    /// The point moves by this share of itself as k rises.
    by_lens: f64x8<S>,
}

impl<S: Simd> Ideal<S> {
    #[inline(always)]
    fn of(mut x: f64x8<S>, mut y: f64x8<S>, k: f64) -> Self {
        if k != 0.0 {
            let gain = undistortion!((x * x + y * y) * k);
            (x, y) = (x * gain, y * gain);
        }
        let squared = x * x + y * y;
        let across = squared * (3.0 * k) + 1.0;
        Self { x, y, k, along: squared * k + 1.0, across, by_lens: -squared / across }
    }

    /// The squared length of a small step from here, as the image shows it.
    #[inline(always)]
    fn seen_step(&self, x: f64x8<S>, y: f64x8<S>) -> f64x8<S> {
        let radial = (self.x * x + self.y * y) * (2.0 * self.k);
        let (x, y) = (x * self.along + self.x * radial, y * self.along + self.y * radial);
        x * x + y * y
    }

    /// The squared length of a gradient with respect to this point, as one with respect to the point seen.
    #[inline(always)]
    fn seen_gradient(&self, x: f64x8<S>, y: f64x8<S>) -> f64x8<S> {
        if self.k == 0.0 {
            return x * x + y * y;
        }
        let radial = (self.x * x + self.y * y) * (2.0 * self.k) / self.across;
        let (x, y) = (x - self.x * radial, y - self.y * radial);
        (x * x + y * y) / (self.along * self.along)
    }
}

/// The derivatives `left` · (x, y, 1)ᵀ by the matrix, then the rest of a [`Row`].
#[inline(always)]
fn row<S: Simd>([a, b, c]: [f64x8<S>; 3], x: f64x8<S>, y: f64x8<S>, rest: [f64x8<S>; 3]) -> Row<S> {
    [a * x, b * x, c * x, a * y, b * y, c * y, a, b, c, rest[0], rest[1], rest[2]]
}

impl Fit {
    pub fn plain(kind: ModelKind, matrix: Matrix3<f64>) -> Self {
        Self { kind, matrix, lens: [0.0; 2] }
    }

    pub fn has_lens(&self) -> bool {
        self.lens != [0.0; 2]
    }

    /// How many times larger a planar model shows things in B, at the centre of A.
    pub fn zoom(&self) -> f64 {
        (self.matrix.determinant() / self.matrix.m33.powi(3)).abs().sqrt()
    }

    fn ideal(&self, image: usize, seen: Vector2<f64>) -> Vector2<f64> {
        if self.has_lens() { seen * undistortion!(self.lens[image] * seen.norm_squared()) } else { seen }
    }

    /// The match between ideal points.
    pub fn undistort(&self, seen: &Match) -> Match {
        Match { a: self.ideal(0, seen.a), b: self.ideal(1, seen.b) }
    }

    /// Where a planar model takes a point of A.
    pub fn transfer(&self, a: Vector2<f64>) -> Vector2<f64> {
        let mapped = self.matrix * self.ideal(0, a).push(1.0);
        let ideal = mapped.xy() / mapped.z;
        ideal * (1.0 + self.lens[1] * ideal.norm_squared())
    }

    /// The point of A that a planar model takes to `b`; `None` if it lies beyond the horizon.
    pub fn transfer_back(&self, b: Vector2<f64>) -> Option<Vector2<f64>> {
        let mapped = self.matrix.try_inverse()? * self.ideal(1, b).push(1.0);
        let ideal = mapped.xy() / mapped.z;
        (mapped.z * self.matrix.determinant() > 0.0)
            .then(|| ideal * (1.0 + self.lens[0] * ideal.norm_squared()))
    }

    /// The distances that users are told: in B for a planar model, else Sampson's.
    pub fn residuals(&self, simd: Level, matches: &[Match]) -> Vec<f64> {
        if self.kind.is_planar() {
            matches.iter().map(|seen| (self.transfer(seen.a) - seen.b).norm()).collect()
        } else {
            self.misfits(simd, matches).into_iter().map(f64::sqrt).collect()
        }
    }

    /// The [misfit](Misses::misfit) of each match.
    pub fn misfits(&self, simd: Level, matches: &[Match]) -> Vec<f64> {
        let mut misfits = vec![0.0; matches.len().next_multiple_of(LANES)];
        dispatch!(simd, simd => for (some, misfits) in matches.chunks(LANES).zip(misfits.chunks_exact_mut(LANES)) {
            self.misses(simd, some).misfit.store_slice(misfits);
        });
        misfits.truncate(matches.len());
        misfits
    }

    #[inline(always)]
    pub fn misses<S: Simd>(&self, simd: S, matches: &[Match]) -> Misses<S> {
        let [ax, ay, bx, by] = Match::lanes(matches);
        let a = Ideal::of(f64x8::from_slice(simd, &ax), f64x8::from_slice(simd, &ay), self.lens[0]);
        let b = Ideal::of(f64x8::from_slice(simd, &bx), f64x8::from_slice(simd, &by), self.lens[1]);
        let m = &self.matrix;
        let linear = [a.x * m.m11 + a.y * m.m12, a.x * m.m21 + a.y * m.m22, a.x * m.m31 + a.y * m.m32];
        let mapped = [linear[0] + m.m13, linear[1] + m.m23, linear[2] + m.m33];
        let [zero, one] = [f64x8::splat(simd, 0.0), f64x8::splat(simd, 1.0)];
        if !self.kind.is_planar() {
            let [x, y, z] = mapped;
            let (u, v) = (b.x * m.m11 + b.y * m.m21 + m.m31, b.x * m.m12 + b.y * m.m22 + m.m32);
            let (product, share) =
                (b.x * x + b.y * y + z, one / (a.seen_gradient(u, v) + b.seen_gradient(x, y)));
            // To first order, the derivative is that of the product at the nearest points that fit.
            let (step, scale) = (product * share, share.sqrt());
            let left = [(b.x - x * step) * scale, (b.y - y * step) * scale, scale];
            let rest = [
                (u * a.x + v * a.y) * a.by_lens * scale,
                (x * b.x + y * b.y) * b.by_lens * scale,
                product * scale,
            ];
            return Misses {
                misfit: product * step,
                rows: [row(left, a.x - u * step, a.y - v * step, rest); 2],
            };
        }
        let depth = one / mapped[2];
        let (x, y, area) = (mapped[0] * depth, mapped[1] * depth, depth * depth * depth * m.determinant());
        let scale = one / area.max(one).sqrt();
        let (gain, miss_x, miss_y) = (depth * scale, (x - b.x) * scale, (y - b.y) * scale);
        let (by_a, by_b) = (a.by_lens * gain, -b.by_lens * scale);
        Misses {
            misfit: area.simd_le(zero).select(f64x8::splat(simd, f64::INFINITY), b.seen_step(miss_x, miss_y)),
            rows: [
                row(
                    [gain, zero, -x * gain],
                    a.x,
                    a.y,
                    [(linear[0] - x * linear[2]) * by_a, b.x * by_b, miss_x],
                ),
                row(
                    [zero, gain, -y * gain],
                    a.x,
                    a.y,
                    [(linear[1] - y * linear[2]) * by_a, b.y * by_b, miss_y],
                ),
            ],
        }
    }
}
