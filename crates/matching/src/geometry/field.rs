//! A smooth map from A to B: a planar model, and displacements on top of it.
//!
//! The displacements are cubic B-splines on grids that halve from level to level, each fitted to what the
//! coarser ones leave (after Lee, Wolberg and Shin, 1997). Where there are no matches a level stays at zero,
//! so the field falls back on the coarser ones. Matches held out of the fit decide how many levels there are.

use nalgebra::Vector2;
use serde::{Deserialize, Serialize};
use tiepoint_core::quantile;

use super::fit::Fit;
use super::{Frame, Match, median};

/// One match in this many is held out.
const HELD_OUT: usize = 5;
/// Jacobi sweeps of each level.
const SWEEPS: usize = 4;
/// Holds a coefficient at zero against this weight of matches.
const INERTIA: f64 = 0.05;
/// A further level must lower the held-out error by this share to be worth having.
const GAIN: f64 = 0.02;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Spline {
    /// Half of A's size, and the side of a cell.
    half: Vector2<f64>,
    side: f64,
    /// Cells across and down. There are three more coefficients each way.
    cells: [usize; 2],
    coefficients: Vec<Vector2<f64>>,
}

/// The 4 × 4 coefficients that bear on a point: the first, and the weights along each axis.
struct Stencil(usize, [[f64; 4]; 2]);

impl Spline {
    fn new(size: Vector2<f64>, level: usize) -> Self {
        let side = size.max() / f64::from(1 << level);
        let cells = [size.x, size.y].map(|length| (length / side).ceil().max(1.0) as usize);
        Self {
            half: size / 2.0,
            side,
            cells,
            coefficients: vec![Vector2::zeros(); (cells[0] + 3) * (cells[1] + 3)],
        }
    }

    fn stencil(&self, point: Vector2<f64>) -> Stencil {
        let along = |axis: usize| {
            let at = ((point[axis] + self.half[axis]) / self.side).clamp(0.0, self.cells[axis] as f64);
            let cell = (at as usize).min(self.cells[axis] - 1);
            let inner = |t: f64| (3.0 * t * t * t - 6.0 * t * t + 4.0) / 6.0;
            let (t, s) = (at - cell as f64, 1.0 - at + cell as f64);
            (cell, [s * s * s / 6.0, inner(t), inner(s), t * t * t / 6.0])
        };
        let ((column, across), (row, down)) = (along(0), along(1));
        Stencil(row * (self.cells[0] + 3) + column, [across, down])
    }

    #[inline]
    fn each(&self, Stencil(first, [across, down]): &Stencil, mut visit: impl FnMut(usize, f64)) {
        for (row, down) in down.iter().enumerate() {
            across.iter().enumerate().for_each(|(column, across)| {
                visit(first + row * (self.cells[0] + 3) + column, down * across)
            });
        }
    }

    fn sum(&self, stencil: &Stencil) -> Vector2<f64> {
        let mut sum = Vector2::zeros();
        self.each(stencil, |index, weight| sum += self.coefficients[index] * weight);
        sum
    }

    /// Fits the displacements `b` of `rest`, and leaves in them what it does not explain.
    fn absorb(mut self, rest: &mut [Match]) -> Self {
        let stencils: Vec<Stencil> = rest.iter().map(|seen| self.stencil(seen.a)).collect();
        for _ in 0..SWEEPS {
            let mut pulls: Vec<_> = self.coefficients.iter().map(|own| (own * -INERTIA, INERTIA)).collect();
            for (stencil, seen) in stencils.iter().zip(&*rest) {
                let miss = seen.b - self.sum(stencil);
                self.each(stencil, |index, weight| {
                    pulls[index] = (pulls[index].0 + miss * weight, pulls[index].1 + weight)
                });
            }
            self.coefficients.iter_mut().zip(pulls).for_each(|(own, (pull, weight))| *own += pull / weight);
        }
        rest.iter_mut().zip(&stencils).for_each(|(seen, stencil)| seen.b -= self.sum(stencil));
        self
    }
}

/// How a field misses matches that it was not fitted to, in B.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct HeldOut {
    pub rms: f64,
    pub median: f64,
    /// What 95% of them stay within.
    pub bound: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Field {
    pub frame: Frame,
    pub base: Fit,
    splines: Vec<Spline>,
}

impl Field {
    /// A planar model alone.
    pub fn plain(frame: Frame, base: Fit) -> Self {
        Self { frame, base, splines: Vec::new() }
    }

    /// The field through `matches`, and its held-out error in pixels.
    pub fn fit(frame: Frame, base: Fit, matches: &[Match]) -> (Self, HeldOut) {
        let mut all: Vec<Match> =
            matches.iter().map(|seen| Match { a: seen.a, b: seen.b - base.transfer(seen.a) }).collect();
        let part = |held: bool| {
            all.iter()
                .enumerate()
                .filter(|(index, _)| (index % HELD_OUT == 0) == held)
                .map(|(_, seen)| *seen)
                .collect::<Vec<_>>()
        };
        let (mut held, mut used) = (part(true), part(false));
        let misses = |held: &[Match]| held.iter().map(|seen| seen.b.norm() / frame.pixel).collect::<Vec<_>>();
        let mut best = (0, misses(&held));
        // Matches may crowd into a small part of A, so cells may outnumber them.
        for level in (0..).take_while(|level| 1 << (2 * level) <= 4 * matches.len()) {
            let spline = Spline::new(frame.size(0), level).absorb(&mut used);
            held.iter_mut().for_each(|seen| seen.b -= spline.sum(&spline.stencil(seen.a)));
            if misses(&held).iter().sum::<f64>() < (1.0 - GAIN) * best.1.iter().sum::<f64>() {
                best = (level + 1, misses(&held));
            }
        }
        let (levels, misses) = best;
        let splines = (0..levels).map(|level| Spline::new(frame.size(0), level).absorb(&mut all)).collect();
        let rms = (misses.iter().map(|miss| miss * miss).sum::<f64>() / misses.len() as f64).sqrt();
        let [median, bound] = [0.5, 0.95].map(|share| quantile(misses.iter().copied(), share).unwrap_or(0.0));
        (Self { frame, base, splines }, HeldOut { rms, median, bound })
    }

    /// Translated by its median miss of `matches`.
    pub fn centred_on(mut self, matches: &[Match]) -> Self {
        let miss = self.median_miss(matches);
        self.base.matrix.append_translation_mut(&miss);
        self
    }

    pub fn median_miss(&self, matches: &[Match]) -> Vector2<f64> {
        median(matches.iter().map(|seen| seen.b - self.transfer(seen.a)))
    }

    pub fn transfer(&self, a: Vector2<f64>) -> Vector2<f64> {
        self.splines.iter().fold(self.base.transfer(a), |b, spline| b + spline.sum(&spline.stencil(a)))
    }

    /// The length in B of a pixel of the coarser image.
    pub fn coarser_pixel(&self) -> f64 {
        self.frame.pixel * self.base.zoom().max(1.0)
    }

    /// From a pixel of A to a pixel of B.
    pub fn in_pixels(&self, a: Vector2<f64>) -> Vector2<f64> {
        self.frame.pixels(1, self.transfer(self.frame.point(0, a)))
    }
}
