//! The formulas of every lens, with their Jacobians. `lens.cuh` repeats the formulas for the GPU.
//!
//! Throughout, p is a point (x, y) of the plane z = 1, and s its squared distance from the axis.

use std::f64::consts::{PI, TAU};
use std::ops::{Add, Div, Mul};

use nalgebra::{Matrix2, Matrix2x3, SMatrix, Vector2, Vector3};

use super::Projected;

/// The most terms that a lens has.
pub(super) const TERMS: usize = 12;
/// Below this, the square of an angle or of its tangent goes into a series, as the closed form would cancel.
const SERIES_LIMIT: f64 = 1e-4;
/// Undistortion ends when it is off by this share of the distance from the axis, and fails after so many tries.
const NEWTON_TOLERANCE: f64 = 1e-13;
const MAX_NEWTON_STEPS: usize = 100;
/// Its longest step, as a share of the distance from the axis or of 1. A longer one might jump across a fold.
const MAX_NEWTON_STRIDE: f64 = 0.5;

/// How a lens distorts rays, as in OpenCV and COLMAP. The default distorts none.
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

/// The formulas that the camera models share, and the terms of each. Mirrors `LensKind` in `lens.cuh`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum LensKind {
    /// The numbers of a [`Distortion`]: k₁ to k₄ from place 0, d₁ to d₃ from 4, p₁ and p₂ from 7, q₁ and q₂ from 9.
    Polynomial,
    /// The same, after the step from tangents to angles.
    Fisheye,
    /// Six radial terms; then two tangential and four thin-prism terms, which act on the result.
    TwoStageFisheye,
    /// ω.
    Fov,
    /// k.
    Division,
    /// α and β.
    Unified,
    /// None. Its normalised coordinates are the azimuth over 2π and the depression over π.
    Equirectangular,
}

/// Takes points in a camera's frame to normalised coordinates, and back to rays.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lens {
    pub(super) kind: LensKind,
    pub(super) terms: [f64; TERMS],
}

/// The image of a point of the plane, with its Jacobians.
pub(super) struct Distorted {
    pub position: Vector2<f64>,
    pub by_point: Matrix2<f64>,
    by_terms: SMatrix<f64, 2, TERMS>,
}

impl Lens {
    /// The lens that a `distortion` describes.
    pub fn from_distortion(distortion: &Distortion) -> Self {
        let Distortion {
            fisheye,
            radial: [k1, k2, k3, k4],
            divisor: [d1, d2, d3],
            tangential: [p1, p2],
            prism: [q1, q2],
        } = *distortion;
        let kind = if fisheye { LensKind::Fisheye } else { LensKind::Polynomial };
        Self { kind, terms: [k1, k2, k3, k4, d1, d2, d3, p1, p2, q1, q2, 0.0] }
    }

    /// The inverse of [`from_distortion`](Self::from_distortion); `None` for a lens with another formula.
    pub fn distortion(&self) -> Option<Distortion> {
        let ([k1, k2, k3, k4, d1, d2, d3, p1, p2, q1, q2, _], fisheye) =
            (self.terms, self.kind == LensKind::Fisheye);
        (fisheye || self.kind == LensKind::Polynomial).then_some(Distortion {
            fisheye,
            radial: [k1, k2, k3, k4],
            divisor: [d1, d2, d3],
            tangential: [p1, p2],
            prism: [q1, q2],
        })
    }

    /// Whether it distorts nothing.
    #[inline]
    pub fn is_pinhole(&self) -> bool {
        self.kind == LensKind::Polynomial && self.terms == [0.0; TERMS]
    }

    /// The normalised coordinates of a `point`; `None` where its formula has no value, or unless z > 0. Only an
    /// equirectangular panorama sees all around.
    #[inline(always)]
    pub fn project(&self, point: &Vector3<f64>) -> Option<Vector2<f64>> {
        Some(self.project_with_jacobians(point)?.position)
    }

    /// Always inlined, so that [`project`](Self::project) does not pay for the Jacobians.
    #[inline(always)]
    pub(super) fn project_with_jacobians(&self, point: &Vector3<f64>) -> Option<Projected<TERMS>> {
        if self.kind == LensKind::Equirectangular {
            return (point.norm_squared() > 0.0).then(|| equirectangular(point));
        }
        let p = point.xy() / point.z;
        let Distorted { position, by_point, by_terms } = self.distort(p);
        let by_point = by_point * Matrix2x3::new(1.0, 0.0, -p.x, 0.0, 1.0, -p.y) / point.z;
        (point.z > 0.0 && position.sum().is_finite()).then_some(Projected {
            position,
            by_point,
            by_parameters: by_terms,
        })
    }

    /// The unit ray that is seen at `normalized` coordinates; `None` if there is none before the lens folds back.
    pub fn unproject(&self, normalized: &Vector2<f64>) -> Option<Vector3<f64>> {
        if self.kind == LensKind::Equirectangular {
            let (azimuth, depression) = (TAU * normalized.x, PI * normalized.y);
            let level = depression.cos();
            return Some(Vector3::new(level * azimuth.sin(), depression.sin(), level * azimuth.cos()));
        }
        Some(self.undistort(*normalized)?.push(1.0).normalize())
    }

    /// The inverse of [`distort`](Self::distort), by Newton's method from the axis. A step that fails is halved.
    pub(super) fn undistort(&self, target: Vector2<f64>) -> Option<Vector2<f64>> {
        if self.is_pinhole() {
            return Some(target);
        }
        let (mut p, mut step, mut least_error) = (Vector2::zeros(), Vector2::zeros(), f64::INFINITY);
        for _ in 0..MAX_NEWTON_STEPS {
            let tried = self.distort(p + step);
            let residual = target - tried.position;
            if tried.is_unfolded() && residual.norm() < least_error {
                (p, least_error) = (p + step, residual.norm());
                if least_error <= NEWTON_TOLERANCE * target.norm() {
                    return Some(p);
                }
                step = (tried.by_point.try_inverse()? * residual)
                    .cap_magnitude(MAX_NEWTON_STRIDE * p.norm().max(1.0));
            } else {
                step /= 2.0;
            }
        }
        None
    }

    #[inline(always)]
    pub(super) fn distort(&self, p: Vector2<f64>) -> Distorted {
        let terms = &self.terms;
        match self.kind {
            LensKind::Polynomial => polynomial(terms, p),
            LensKind::Fisheye => equidistant(p).then(|p| polynomial(terms, p)),
            LensKind::TwoStageFisheye => {
                equidistant(p).then(|p| six_radial(terms, p)).then(|p| decentred(terms, p))
            }
            LensKind::Fov => fov(terms[0], p),
            LensKind::Division => division(terms[0], p),
            LensKind::Unified => unified(terms[0], terms[1], p),
            LensKind::Equirectangular => unreachable!("a panorama has no image plane"),
        }
    }
}

impl Distorted {
    /// p times a `factor`, which has those derivatives by s and by the first terms.
    #[inline(always)]
    fn radial<const N: usize>(p: Vector2<f64>, factor: f64, by_square: f64, by_terms: [f64; N]) -> Self {
        Self {
            position: p * factor,
            by_point: Matrix2::identity() * factor + p * p.transpose() * (2.0 * by_square),
            by_terms: SMatrix::from_fn(|axis, term| {
                by_terms.get(term).map_or(0.0, |by_term| p[axis] * by_term)
            }),
        }
    }

    /// The chain rule.
    #[inline(always)]
    fn then(self, next: impl FnOnce(Vector2<f64>) -> Self) -> Self {
        let next = next(self.position);
        Self {
            position: next.position,
            by_point: next.by_point * self.by_point,
            by_terms: next.by_point * self.by_terms + next.by_terms,
        }
    }

    /// Whether points near here keep their order, as they do from the axis out to where a polynomial turns back.
    pub fn is_unfolded(&self) -> bool {
        self.by_point.determinant() > 0.0 && self.by_point.trace() > 0.0
    }
}

/// The formula of a [`Distortion`], in either precision. `lens.cuh` repeats it operation for operation.
#[inline(always)]
pub(super) fn polynomial_value<T>(terms: &[T; TERMS], [x, y]: [T; 2]) -> [T; 2]
where
    T: Copy + From<f32> + Add<Output = T> + Mul<Output = T> + Div<Output = T>,
{
    let [k1, k2, k3, k4, d1, d2, d3, p1, p2, q1, q2, _] = *terms;
    let (one, two, s) = (T::from(1.0), T::from(2.0), x * x + y * y);
    let radial = (one + s * (k1 + s * (k2 + s * (k3 + s * k4)))) / (one + s * (d1 + s * (d2 + s * d3)));
    [
        x * radial + two * p1 * x * y + p2 * (s + two * x * x) + q1 * s,
        y * radial + two * p2 * x * y + p1 * (s + two * y * y) + q2 * s,
    ]
}

#[inline(always)]
fn polynomial(terms: &[f64; TERMS], p: Vector2<f64>) -> Distorted {
    let s = p.norm_squared();
    let ([above, above_by_square], [below, below_by_square]) =
        (series(&terms[..4], s), series(&terms[4..7], s));
    let factor = above / below;
    let [s1, s2, s3, s4] = powers(s).map(|power| power / below);
    let by_terms = [s1, s2, s3, s4, -factor * s1, -factor * s2, -factor * s3];
    let mut all =
        Distorted::radial(p, factor, (above_by_square - factor * below_by_square) / below, by_terms);
    let (by_point, by_tangential) = tangential(Vector2::new(terms[8], terms[7]), p);
    all.position = polynomial_value(terms, p.into()).into();
    all.by_point += by_point + Vector2::new(terms[9], terms[10]) * p.transpose() * 2.0;
    all.by_terms.set_column(7, &by_tangential.column(1));
    all.by_terms.set_column(8, &by_tangential.column(0));
    all.by_terms.fixed_columns_mut::<2>(9).fill_diagonal(s);
    all
}

/// The Jacobians by p and by t of the tangential distortion 2 (t · p) p + s t.
#[inline(always)]
fn tangential(t: Vector2<f64>, p: Vector2<f64>) -> (Matrix2<f64>, Matrix2<f64>) {
    let by_point = (Matrix2::identity() * t.dot(&p) + p * t.transpose() + t * p.transpose()) * 2.0;
    (by_point, p * p.transpose() * 2.0 + Matrix2::identity() * p.norm_squared())
}

/// From the tangent of the angle off the axis to that angle.
#[inline(always)]
fn equidistant(p: Vector2<f64>) -> Distorted {
    let [factor, by_square] = angle_over_tangent(p.norm_squared());
    Distorted::radial(p, factor, by_square, [])
}

#[inline(always)]
fn six_radial(terms: &[f64; TERMS], p: Vector2<f64>) -> Distorted {
    let [factor, by_square] = series(&terms[..6], p.norm_squared());
    Distorted::radial(p, factor, by_square, powers::<6>(p.norm_squared()))
}

/// The tangential and thin-prism terms that follow [`six_radial`].
#[inline(always)]
fn decentred(terms: &[f64; TERMS], p: Vector2<f64>) -> Distorted {
    let (t, prism) = (Vector2::new(terms[6], terms[7]), Matrix2::from_row_slice(&terms[8..]));
    let ((by_point, by_tangential), s) = (tangential(t, p), p.norm_squared());
    let mut by_terms = SMatrix::<f64, 2, TERMS>::zeros();
    by_terms.fixed_columns_mut::<2>(6).copy_from(&by_tangential);
    [by_terms[(0, 8)], by_terms[(0, 9)], by_terms[(1, 10)], by_terms[(1, 11)]] = [s, s * s, s, s * s];
    Distorted {
        position: p + by_tangential * t + prism * Vector2::new(s, s * s),
        by_point: Matrix2::identity() + by_point + prism * Vector2::new(2.0, 4.0 * s) * p.transpose(),
        by_terms,
    }
}

/// The radius r becomes atan(r t) / ω, with t = 2 tan(ω / 2) (Devernay and Faugeras, 2001).
#[inline(always)]
fn fov(omega: f64, p: Vector2<f64>) -> Distorted {
    let (t, s) = (2.0 * (omega / 2.0).tan(), p.norm_squared());
    let t_by_omega = 1.0 + t * t / 4.0;
    let (gain, gain_by_omega) = match omega * omega < SERIES_LIMIT {
        true => (1.0 + omega * omega / 12.0, omega / 6.0),
        false => (t / omega, (t_by_omega - t / omega) / omega),
    };
    let [ratio, derivative] = angle_over_tangent(t * t * s);
    let by_omega = gain_by_omega * ratio + gain * derivative * 2.0 * t * t_by_omega * s;
    Distorted::radial(p, gain * ratio, gain * derivative * t * t, [by_omega])
}

/// The inverse of p / (1 + k s) (Fitzgibbon, 2001), which is a case of the unified model.
#[inline(always)]
fn division(k: f64, p: Vector2<f64>) -> Distorted {
    let unified = unified(0.5, -4.0 * k, p);
    let mut by_terms = SMatrix::<f64, 2, TERMS>::zeros();
    by_terms.set_column(0, &(unified.by_terms.column(1) * -4.0));
    Distorted { by_terms, ..unified }
}

/// p / (α √(1 + β s) + 1 − α) (Khomutenko, Garcia and Martinet, 2016).
#[inline(always)]
fn unified(alpha: f64, beta: f64, p: Vector2<f64>) -> Distorted {
    let s = p.norm_squared();
    let root = (1.0 + beta * s).sqrt();
    let factor = (alpha * root + 1.0 - alpha).recip();
    let by_radicand = -factor * factor * alpha / (2.0 * root);
    Distorted::radial(p, factor, by_radicand * beta, [factor * factor * (1.0 - root), by_radicand * s])
}

#[inline(always)]
fn equirectangular(point: &Vector3<f64>) -> Projected<TERMS> {
    let ([x, y, z], level) = ((*point).into(), point.xz().norm());
    let by_azimuth = Vector3::new(z, 0.0, -x) / (level * level);
    let by_depression = Vector3::new(-x * y / level, level, -z * y / level) / point.norm_squared();
    Projected {
        position: Vector2::new(x.atan2(z) / TAU, y.atan2(level) / PI),
        by_point: Matrix2x3::from_rows(&[by_azimuth.transpose() / TAU, by_depression.transpose() / PI]),
        by_parameters: SMatrix::zeros(),
    }
}

/// atan(r) / r for r² = s, and its derivative by s.
#[inline(always)]
fn angle_over_tangent(s: f64) -> [f64; 2] {
    if s < SERIES_LIMIT {
        return series(&[-1.0 / 3.0, 1.0 / 5.0, -1.0 / 7.0], s);
    }
    let ratio = s.sqrt().atan() / s.sqrt();
    [ratio, ((1.0 + s).recip() - ratio) / (2.0 * s)]
}

/// 1 + c₁ s + c₂ s² + … and its derivative by s, by Horner's scheme.
#[inline(always)]
fn series(coefficients: &[f64], s: f64) -> [f64; 2] {
    let step =
        |[value, derivative]: [f64; 2], coefficient: &f64| [value * s + coefficient, derivative * s + value];
    coefficients.iter().rev().chain(&[1.0]).fold([0.0; 2], step)
}

/// s, s², …
#[inline(always)]
fn powers<const N: usize>(s: f64) -> [f64; N] {
    std::array::from_fn(|index| s.powi(index as i32 + 1))
}
