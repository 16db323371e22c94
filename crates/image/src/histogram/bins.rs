//! Even bins, with their edges rounded as NumPy 2 rounds them.

use std::ops::{Add, Div, Mul, Sub};

use tiepoint_core::{Error, Result};

use super::Histogram;
use crate::Sample;

/// The type of the edges: `f32` for such data, and `f64` for all other.
pub(super) trait Edge:
    Sample + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
}

impl Edge for f32 {}
impl Edge for f64 {}

#[derive(Clone)]
pub(super) struct Bins<E> {
    pub edges: Vec<E>,
    /// Bins to one unit of the values.
    pub scale: E,
}

impl<E: Edge> Bins<E> {
    /// Over a range that the user gave, whose edges are computed in double precision.
    pub fn given(range: [f64; 2], count: usize) -> Result<Self> {
        let edges = spaced(range, count).map(E::nearest).collect();
        Self::of(edges).ok_or_else(|| Error::InvalidOption(Self::too_many(range, count)))
    }

    /// Over the extremes of the data, whose edges are computed in the data's own precision.
    pub fn found(extremes: Option<[E; 2]>, count: usize) -> Result<Self> {
        let range = extremes.unwrap_or([0.0, 1.0].map(E::nearest));
        // NumPy fails on a range too narrow for the type's digits. Ours grows until each bin has a few of their steps.
        let margin = range[0].into().abs()
            * count as f64
            * if size_of::<E>() == 4 { f32::EPSILON.into() } else { f64::EPSILON };
        let wider = [E::nearest(range[0].into() - 2.0 * margin), E::nearest(range[1].into() + 2.0 * margin)];
        let bins = [range, wider].into_iter().find_map(|range| Self::of(spaced(range, count).collect()));
        bins.ok_or_else(|| Error::InvalidInput(Self::too_many(range.map(Into::into), count)))
    }

    fn too_many([low, high]: [f64; 2], count: usize) -> String {
        let name = E::TYPE.name();
        format!(
            "{name} cannot hold the edges of {count} bins from {low:?} to {high:?}; give fewer bins or another range"
        )
    }

    fn of(edges: Vec<E>) -> Option<Self> {
        let (count, span) = (edges.len() - 1, edges[edges.len() - 1] - edges[0]);
        let scale = E::nearest(count as f64) / span;
        let usable = edges.is_sorted_by(|a, b| a < b) && span.into().is_finite() && scale.into().is_finite();
        usable.then_some(Self { edges, scale })
    }

    pub fn ends(&self) -> [E; 2] {
        [self.edges[0], self.edges[self.edges.len() - 1]]
    }

    /// The bin of `value`, if it has one.
    pub fn place(&self, value: E) -> Option<usize> {
        let [low, high] = self.ends();
        (value >= low && value <= high)
            .then(|| self.settle(value, ((value - low) * self.scale).into() as usize))
    }

    /// The bin of `value`, which lies in the range and near bin `guess`.
    #[inline(always)]
    pub fn settle(&self, value: E, guess: usize) -> usize {
        let last = self.edges.len() - 2;
        let mut bin = guess.min(last);
        while value < self.edges[bin] {
            bin -= 1;
        }
        while bin < last && value >= self.edges[bin + 1] {
            bin += 1;
        }
        bin
    }

    pub fn with(&self, counts: Vec<u64>) -> Histogram {
        Histogram { edges: self.edges.iter().map(|&edge| edge.into()).collect(), counts }
    }
}

/// The edges of `count` bins. A range of one value is widened by a half on either side.
fn spaced<E: Edge>([low, high]: [E; 2], count: usize) -> impl Iterator<Item = E> {
    let margin = E::nearest(if low == high { 0.5 } else { 0.0 });
    let (low, high) = (low - margin, high + margin);
    let step = (high - low) / E::nearest(count as f64);
    (0..count).map(move |edge| E::nearest(edge as f64) * step + low).chain([high])
}
