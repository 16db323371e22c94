//! The transform on the CPU: both steps along an axis are one matrix, from two blocks' worth of samples to one.
//!
//! Down the columns a vector holds neighbouring columns, and along a row the outputs of one group. So nothing is
//! transposed, and each row of groups passes through memory once.

use std::ops::Range;

use fearless_simd::{Level, dispatch, f32x4, f32x8, f32x16, prelude::*};
use rayon::prelude::*;

use super::matrices::Transform;

/// The sums that are under way together.
const TOGETHER: usize = 8;
/// The columns of one task, whose rows stay in the cache between the two axes.
const STRIP: usize = 1024;

/// The outputs of `range`, from the inputs from `first` on. `weights` has a row for each of those.
#[derive(Clone)]
struct Group<'a, const N: usize> {
    range: Range<usize>,
    first: usize,
    weights: &'a [[f32; N]],
}

/// The groups of a line. They are its blocks; for the inverse with overlap, they lie across the edges.
struct Axis<const N: usize> {
    length: usize,
    /// How far before a multiple of `N` a group starts, and how far it reads beyond both its ends.
    shift: usize,
    reach: usize,
    /// Of the first group, of those in the middle, and of the last.
    weights: [Vec<[f32; N]>; 3],
}

impl<const N: usize> Axis<N> {
    fn new(transform: &Transform, length: usize) -> Self {
        let reach = if transform.overlap { N / 2 } else { 0 };
        let shift = if transform.inverse { reach } else { 0 };
        // A line of three blocks has every kind of group.
        let short = Self { length: length.min(3 * N), shift, reach, weights: Default::default() };
        let weights = |index: usize| {
            let (outputs, inputs) = short.spans(index);
            let response = |input: usize| {
                let mut line: Vec<f64> = (0..short.length).map(|at| f64::from(at == input)).collect();
                transform.line(&mut line);
                std::array::from_fn(|at| outputs.clone().nth(at).map_or(0.0, |output| line[output] as f32))
            };
            inputs.map(response).collect()
        };
        Self { length, shift, reach, weights: [0, 1.min(short.count() - 1), short.count() - 1].map(weights) }
    }

    fn count(&self) -> usize {
        (self.length + self.shift).div_ceil(N)
    }

    /// The outputs and the inputs of a group.
    #[inline(always)]
    fn spans(&self, index: usize) -> (Range<usize>, Range<usize>) {
        let span = |reach: usize| {
            (index * N).saturating_sub(self.shift + reach)
                ..((index + 1) * N + reach - self.shift).min(self.length)
        };
        (span(0), span(self.reach))
    }

    #[inline(always)]
    fn group(&self, index: usize) -> Group<'_, N> {
        let (range, inputs) = self.spans(index);
        let kind = if index == 0 { 0 } else { 1 + usize::from(index + 1 == self.count()) };
        Group { range, first: inputs.start, weights: &self.weights[kind] }
    }
}

pub(super) fn run(level: Level, input: &[f32], size: [usize; 2], transform: &Transform, output: &mut [f32]) {
    macro_rules! with {
        ($block:literal, $vector:ident) => {{
            let [across, down] = transform.filled(size).map(|length| Axis::<$block>::new(transform, length));
            let (top, rest) = output.split_at_mut(down.group(0).range.len() * across.length);
            let rows: Vec<_> = std::iter::once(top).chain(rest.chunks_mut($block * across.length)).collect();
            let scratch = || vec![0.0; $block * (STRIP + 48)];
            rows.into_par_iter().enumerate().for_each_init(scratch, |between, (index, output)| {
                dispatch!(level, simd => {
                    group_of_rows::<_, $vector<_>, $block>(simd, input, size, &down.group(index), &across, between, output)
                })
            })
        }};
    }
    match transform.block {
        4 => with!(4, f32x4),
        8 => with!(8, f32x8),
        _ => with!(16, f32x16),
    }
}

#[inline(always)]
fn group_of_rows<S: Simd, V: SimdFloat<S, Element = f32>, const N: usize>(
    simd: S,
    input: &[f32],
    [width, height]: [usize; 2],
    down: &Group<N>,
    across: &Axis<N>,
    between: &mut [f32],
    output: &mut [f32],
) {
    let stride = between.len() / N;
    let rows: Vec<&[f32]> = (down.first..)
        .take(down.weights.len())
        .map(|y| &input[y.min(height - 1) * width..][..width])
        .collect();
    for first in (0..across.count()).step_by(STRIP / N) {
        let groups = first..across.count().min(first + STRIP / N);
        let columns = across.spans(groups.start).1.start..across.spans(groups.end - 1).1.end;
        down_columns(simd, &rows, down.weights, columns.clone(), between);
        for (row, output) in between.chunks(stride).zip(output.chunks_mut(across.length)) {
            along_row::<S, V, N>(simd, row, columns.start, across, groups.clone(), output);
        }
    }
}

/// Fills the `N` rows of `between` with the sums over `rows`. Past their end stands their last column.
#[inline(always)]
fn down_columns<S: Simd, const N: usize>(
    simd: S,
    rows: &[&[f32]],
    weights: &[[f32; N]],
    columns: Range<usize>,
    between: &mut [f32],
) {
    let (stride, width, lanes) = (between.len() / N, rows[0].len(), S::f32s::LEN);
    for (at, x) in (0..).step_by(lanes).zip(columns.step_by(lanes)) {
        for first in (0..N).step_by(TOGETHER) {
            let mut sums = [S::f32s::splat(simd, 0.0); TOGETHER];
            for (row, weights) in rows.iter().zip(weights) {
                let value = match row.get(x..x + lanes) {
                    Some(whole) => S::f32s::from_slice(simd, whole),
                    None => S::f32s::from_fn(simd, |lane| row[(x + lane).min(width - 1)]),
                };
                for (sum, &weight) in sums.iter_mut().zip(&weights[first..]) {
                    *sum = value.mul_add(weight, *sum);
                }
            }
            for (y, sum) in sums.iter().enumerate().take(N) {
                sum.store_slice(&mut between[(first + y) * stride + at..][..lanes]);
            }
        }
    }
}

/// `row` starts at column `left`.
#[inline(always)]
fn along_row<S: Simd, V: SimdFloat<S, Element = f32>, const N: usize>(
    simd: S,
    row: &[f32],
    left: usize,
    across: &Axis<N>,
    groups: Range<usize>,
    output: &mut [f32],
) {
    let mut index = groups.start;
    while index < groups.end {
        let Group { range, first, weights } = across.group(index);
        if index > 0 && index + TOGETHER <= groups.end.min(across.count() - 1) {
            let sums = sums::<S, V, N, TOGETHER>(simd, &row[first - left..], weights);
            let outputs = output[range.start..].chunks_exact_mut(N);
            outputs.zip(sums).for_each(|(output, sum)| sum.store_slice(output));
            index += TOGETHER;
        } else {
            let [sum] = sums::<S, V, N, 1>(simd, &row[first - left..], weights);
            output[range.clone()].copy_from_slice(&sum.as_slice()[..range.len()]);
            index += 1;
        }
    }
}

/// The outputs of `COUNT` groups in a row that have the same `weights`.
#[inline(always)]
fn sums<S: Simd, V: SimdFloat<S, Element = f32>, const N: usize, const COUNT: usize>(
    simd: S,
    values: &[f32],
    weights: &[[f32; N]],
) -> [V; COUNT] {
    let mut sums = [V::splat(simd, 0.0); COUNT];
    for (weights, values) in weights.iter().zip(values.windows((COUNT - 1) * N + 1)) {
        let weights = V::from_slice(simd, weights);
        for (group, sum) in sums.iter_mut().enumerate() {
            *sum = weights.mul_add(values[group * N], *sum);
        }
    }
    sums
}
