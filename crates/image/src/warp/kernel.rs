//! Values from the 4 × 4 samples around each of a run of positions. NaN is a missing sample.
//!
//! Each step is a loop of its own over the run, so that the compiler vectorises it.

use std::ops::{Add, Div, Mul, Sub};

use super::lattice::STEP;
use crate::Sample;
use crate::bilinear::interpolate;

/// Keys's weight of each of the four samples, as the coefficients of t³, t², t and 1.
const CUBIC: [[f64; 4]; 4] =
    [[-0.5, 1.0, -0.5, 0.0], [1.5, -2.5, 0.0, 1.0], [-1.5, 2.0, 0.5, 0.0], [0.5, -0.5, 0.0, 0.0]];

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

/// A run of positions among `samples`, whose rows have `width`.
pub struct Run<'a, R> {
    pub samples: &'a [R],
    pub width: usize,
    /// For each position, the index of the first of its 4 × 4 samples.
    pub firsts: [usize; STEP],
    /// How far each lies past the second sample of the second row, along x and along y.
    pub fractions: [[R; STEP]; 2],
}

impl<R: Real> Run<'_, R> {
    #[inline(always)]
    pub fn nearest(&self) -> [R; STEP] {
        each(|at| self.nearest_at(at))
    }

    #[inline(always)]
    pub fn bilinear(&self) -> [R; STEP] {
        self.mend(each(
            #[inline(always)]
            |at| interpolate(self.inner(at), [self.fractions[0][at], self.fractions[1][at]]),
        ))
    }

    #[inline(always)]
    pub fn cubic(&self) -> [R; STEP] {
        let (across, down) = (cubic_weights(&self.fractions[0]), cubic_weights(&self.fractions[1]));
        let mut columns = [[R::zeroed(); 4]; STEP];
        for (at, sums) in columns.iter_mut().enumerate() {
            let block = &self.samples[self.firsts[at]..][..3 * self.width + 4];
            for (y, weights) in down.iter().enumerate() {
                for (sum, &sample) in sums.iter_mut().zip(&block[y * self.width..][..4]) {
                    *sum = *sum + sample * weights[at];
                }
            }
        }
        self.mend(each(
            #[inline(always)]
            |at| {
                let term = |x: usize| columns[at][x] * across[x][at];
                (term(0) + term(1)) + (term(2) + term(3))
            },
        ))
    }

    /// A missing sample spoils any sum that it is in, so the sums show where to go around one.
    #[inline(always)]
    fn mend(&self, mut values: [R; STEP]) -> [R; STEP] {
        if !values.iter().fold(true, |all, value| all & value.is_present()) {
            for (at, value) in values.iter_mut().enumerate().filter(|(_, value)| !value.is_present()) {
                *value = self.around_gaps(at);
            }
        }
        values
    }

    /// Bilinear over the samples that are present. If the nearest is one, their weights reach a quarter.
    #[inline(never)]
    fn around_gaps(&self, at: usize) -> R {
        let nearest = self.nearest_at(at);
        if !nearest.is_present() {
            return nearest;
        }
        let (one, x, y) = (R::nearest(1.0), self.fractions[0][at], self.fractions[1][at]);
        let weights = [(one - x) * (one - y), x * (one - y), (one - x) * y, x * y];
        let (mut sum, mut total) = (R::zeroed(), R::zeroed());
        for (sample, weight) in
            self.inner(at).into_iter().zip(weights).filter(|(sample, _)| sample.is_present())
        {
            (sum, total) = (sum + sample * weight, total + weight);
        }
        sum / total
    }

    #[inline(always)]
    fn nearest_at(&self, at: usize) -> R {
        let step = |axis: usize| 1 + usize::from(self.fractions[axis][at] >= R::nearest(0.5));
        self.samples[self.firsts[at] + step(1) * self.width + step(0)]
    }

    /// The 2 × 2 samples in the middle.
    #[inline(always)]
    fn inner(&self, at: usize) -> [R; 4] {
        let block = &self.samples[self.firsts[at] + self.width + 1..][..self.width + 2];
        [block[0], block[1], block[self.width], block[self.width + 1]]
    }
}

/// As `array::from_fn`, but always inlined, and so compiled for the caller's instruction set.
#[inline(always)]
pub fn each<T: bytemuck::Zeroable + Copy>(value: impl Fn(usize) -> T) -> [T; STEP] {
    let mut values = [T::zeroed(); STEP];
    for (at, target) in values.iter_mut().enumerate() {
        *target = value(at);
    }
    values
}

#[inline(always)]
fn cubic_weights<R: Real>(fractions: &[R; STEP]) -> [[R; STEP]; 4] {
    let mut weights = [[R::zeroed(); STEP]; 4];
    for (weights, terms) in weights.iter_mut().zip(CUBIC) {
        let term = |index: usize| R::nearest(terms[index]);
        *weights = each(|at| {
            ((term(0) * fractions[at] + term(1)) * fractions[at] + term(2)) * fractions[at] + term(3)
        });
    }
    weights
}
