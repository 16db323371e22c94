//! One value from the 4 × 4 samples around a position. NaN is a missing sample.

use std::ops::{Add, Div, Mul, Sub};

use crate::Sample;

/// Keys's weights of the four samples, as the coefficients of t³, t², t and 1.
const CUBIC: [[f64; 4]; 4] =
    [[-0.5, 1.5, -1.5, 0.5], [1.0, -2.5, 2.0, -0.5], [-0.5, 0.0, 0.5, 0.0], [0.0, 1.0, 0.0, 0.0]];

/// The type in which samples are weighted: `f32` or `f64`.
pub trait Real:
    Sample + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    fn is_present(self) -> bool;
}

impl Real for f32 {
    #[inline(always)]
    fn is_present(self) -> bool {
        self.is_finite()
    }
}

impl Real for f64 {
    #[inline(always)]
    fn is_present(self) -> bool {
        self.is_finite()
    }
}

/// Four rows of four samples. The position lies `fraction` past the second sample of the second row.
#[derive(Clone, Copy)]
pub struct Taps<'a, R> {
    pub rows: [&'a [R; 4]; 4],
    pub fraction: [R; 2],
}

impl<R: Real> Taps<'_, R> {
    #[inline(always)]
    pub fn nearest(self) -> R {
        let [x, y] = self.fraction;
        self.rows[1 + usize::from(y >= R::nearest(0.5))][1 + usize::from(x >= R::nearest(0.5))]
    }

    #[inline(always)]
    pub fn bilinear(self) -> R {
        let ([x, y], [_, upper, lower, _]) = (self.fraction, self.rows);
        let (upper, lower) = (upper[1] + (upper[2] - upper[1]) * x, lower[1] + (lower[2] - lower[1]) * x);
        self.or_around_gaps(upper + (lower - upper) * y)
    }

    #[inline(always)]
    pub fn cubic(self) -> R {
        let (across, down) = (cubic_weights(self.fraction[0]), cubic_weights(self.fraction[1]));
        let [first, second, third, fourth] = self.rows;
        let mut columns = [R::zeroed(); 4];
        for x in 0..4 {
            let column =
                (first[x] * down[0] + second[x] * down[1]) + (third[x] * down[2] + fourth[x] * down[3]);
            columns[x] = column * across[x];
        }
        self.or_around_gaps((columns[0] + columns[2]) + (columns[1] + columns[3]))
    }

    /// A missing sample spoils any sum that it is in, so one test finds it.
    #[inline(always)]
    fn or_around_gaps(self, value: R) -> R {
        if value.is_present() {
            return value;
        }
        let [_, upper, lower, _] = self.rows;
        let nearest = self.nearest();
        if nearest.is_present() {
            around_gaps([upper[1], upper[2], lower[1], lower[2]], self.fraction)
        } else {
            nearest
        }
    }
}

/// Bilinear over the samples that are present. The nearest is one, so their weights reach a quarter.
#[cold]
fn around_gaps<R: Real>(samples: [R; 4], [x, y]: [R; 2]) -> R {
    let one = R::nearest(1.0);
    let weights = [(one - x) * (one - y), x * (one - y), (one - x) * y, x * y];
    let (mut sum, mut total) = (R::zeroed(), R::zeroed());
    for (sample, weight) in samples.into_iter().zip(weights).filter(|(sample, _)| sample.is_present()) {
        (sum, total) = (sum + sample * weight, total + weight);
    }
    sum / total
}

#[inline(always)]
fn cubic_weights<R: Real>(t: R) -> [R; 4] {
    let mut weights = [R::zeroed(); 4];
    for (tap, weight) in weights.iter_mut().enumerate() {
        let term = |power: usize| R::nearest(CUBIC[power][tap]);
        *weight = ((term(0) * t + term(1)) * t + term(2)) * t + term(3);
    }
    weights
}
