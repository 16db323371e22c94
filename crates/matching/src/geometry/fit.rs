//! A model in a frame's coordinates: how far it misses a match, and how that changes with its parameters.

use nalgebra::{Matrix3, SVector, Vector2, Vector3};

use super::{Match, ModelKind};

/// The matrix's entries, column after column, then the lens terms of A and B.
pub type Parameters = SVector<f64, 11>;

#[derive(Clone, Copy, Debug)]
pub struct Fit {
    pub kind: ModelKind,
    /// Between ideal points.
    pub matrix: Matrix3<f64>,
    /// k of each image: the ideal point u is seen at u · (1 + k · |u|²).
    pub lens: [f64; 2],
}

/// One component of a miss, and its derivatives.
pub struct Row {
    pub value: f64,
    pub derivatives: Parameters,
}

impl Row {
    #[inline(always)]
    fn new(value: f64, left: Vector3<f64>, right: Vector3<f64>, by_lens: [f64; 2]) -> Self {
        let entry =
            |index: usize, _| if index < 9 { left[index % 3] * right[index / 3] } else { by_lens[index - 9] };
        Self { value, derivatives: Parameters::from_fn(entry) }
    }
}

/// A point with its distortion taken out.
struct Ideal {
    point: Vector2<f64>,
    k: f64,
}

impl Ideal {
    #[inline(always)]
    fn of(seen: Vector2<f64>, k: f64) -> Self {
        if k == 0.0 {
            return Self { point: seen, k };
        }
        // Newton's method for g + c·g³ = 1, from its series.
        let c = k * seen.norm_squared();
        let mut gain = (1.0 + 2.0 * c) / (1.0 + 3.0 * c);
        for _ in 0..3 {
            let bend = c * gain * gain;
            gain = (1.0 + 2.0 * bend * gain) / (1.0 + 3.0 * bend);
        }
        Self { point: seen * gain, k }
    }

    #[inline(always)]
    fn bend(&self) -> f64 {
        self.k * self.point.norm_squared()
    }

    /// How the point moves as k rises.
    #[inline(always)]
    fn by_lens(&self) -> Vector2<f64> {
        self.point * (-self.point.norm_squared() / (1.0 + 3.0 * self.bend()))
    }

    /// A small step from here, as the image shows it.
    #[inline(always)]
    fn seen_step(&self, step: Vector2<f64>) -> Vector2<f64> {
        step * (1.0 + self.bend()) + self.point * (2.0 * self.k * self.point.dot(&step))
    }

    /// A gradient with respect to this point, as one with respect to the point seen.
    #[inline(always)]
    fn seen_gradient(&self, gradient: Vector2<f64>) -> Vector2<f64> {
        if self.k == 0.0 {
            return gradient;
        }
        let radial = 2.0 * self.k * self.point.dot(&gradient) / (1.0 + 3.0 * self.bend());
        (gradient - self.point * radial) / (1.0 + self.bend())
    }
}

impl Fit {
    pub fn plain(kind: ModelKind, matrix: Matrix3<f64>) -> Self {
        Self { kind, matrix, lens: [0.0; 2] }
    }

    pub fn has_lens(&self) -> bool {
        self.lens != [0.0; 2]
    }

    /// The match between ideal points.
    pub fn straighten(&self, seen: &Match) -> Match {
        Match { a: Ideal::of(seen.a, self.lens[0]).point, b: Ideal::of(seen.b, self.lens[1]).point }
    }

    /// Where a planar model takes a point of A.
    pub fn transfer(&self, a: Vector2<f64>) -> Vector2<f64> {
        let mapped = self.matrix * Ideal::of(a, self.lens[0]).point.push(1.0);
        let ideal = mapped.xy() / mapped.z;
        ideal * (1.0 + self.lens[1] * ideal.norm_squared())
    }

    /// The distance that users are told: in B for a planar model, else Sampson's.
    pub fn residual(&self, seen: &Match) -> f64 {
        if self.kind.is_planar() { (self.transfer(seen.a) - seen.b).norm() } else { self.misfit(seen).sqrt() }
    }

    /// The squared distance that decides: as [`residual`](Self::residual), but in the coarser of the two
    /// images, and infinite where a planar model mirrors.
    #[inline(always)]
    pub fn misfit(&self, seen: &Match) -> f64 {
        self.linearise(seen, |_, _| ())
    }

    /// The [`misfit`](Self::misfit). `visit` is given it, with each component of the miss.
    #[inline(always)]
    pub fn linearise(&self, seen: &Match, mut visit: impl FnMut(f64, Row)) -> f64 {
        let (a, b) = (Ideal::of(seen.a, self.lens[0]), Ideal::of(seen.b, self.lens[1]));
        let (from, to) = (a.point.push(1.0), b.point.push(1.0));
        let mapped = self.matrix * from;
        if !self.kind.is_planar() {
            let (in_a, in_b, product) = (self.matrix.tr_mul(&to).xy(), mapped.xy(), mapped.dot(&to));
            let share = (a.seen_gradient(in_a).norm_squared() + b.seen_gradient(in_b).norm_squared()).recip();
            let (misfit, scale) = (product * product * share, share.sqrt());
            // To first order, the derivative is that of the product at the nearest points that fit.
            let nearest =
                |point: Vector3<f64>, gradient: Vector2<f64>| point - gradient.push(0.0) * (product * share);
            let by_lens = [in_a.dot(&a.by_lens()) * scale, in_b.dot(&b.by_lens()) * scale];
            visit(misfit, Row::new(product * scale, nearest(to, in_b) * scale, nearest(from, in_a), by_lens));
            return misfit;
        }
        let depth = mapped.z.recip();
        let (ideal, area) = (mapped.xy() * depth, self.matrix.determinant() * depth * depth * depth);
        if area <= 0.0 {
            return f64::INFINITY;
        }
        let (miss, share) = (ideal - b.point, area.max(1.0).recip());
        let (misfit, scale) = (b.seen_step(miss).norm_squared() * share, share.sqrt());
        let moved = self.matrix * a.by_lens().push(0.0);
        for axis in 0..2 {
            let left = (Vector3::ith(axis, 1.0) - Vector3::z() * ideal[axis]) * (depth * scale);
            visit(
                misfit,
                Row::new(miss[axis] * scale, left, from, [left.dot(&moved), -b.by_lens()[axis] * scale]),
            );
        }
        misfit
    }
}
