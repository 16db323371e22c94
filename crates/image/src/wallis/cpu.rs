//! The filter on the CPU: bands of rows in parallel, with loops that the compiler vectorises.

use std::num::Wrapping;
use std::ops::{Add, Mul, Sub};

use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use super::Filter;

/// Adding this to a float from 0 to 2²² leaves its nearest integer in the low bits.
const ROUNDER: f32 = 12_582_912.0;

/// A value that the filter takes, with the integer type of its sums.
pub(super) trait Value: Copy + Send + Sync {
    type Sum: Copy + Default + Add<Output = Self::Sum> + Sub<Output = Self::Sum> + Mul<Output = Self::Sum>;
    /// Whether a value can be missing, so that the count of a window is a sum too.
    const GAPS: bool;

    fn sum_of(count: u32) -> Self::Sum;
    fn signed(sum: Self::Sum) -> f32;
    fn unsigned(sum: Self::Sum) -> f32;
    /// How often the value counts, and its place on the grid; zeros if it is missing.
    fn terms(self, filter: &Filter) -> [Self::Sum; 2];
    /// What replaces the value, given the filter's answer.
    fn replace(self, filtered: f32, filter: &Filter) -> Self;
}

impl Value for u8 {
    type Sum = Wrapping<u32>;
    const GAPS: bool = false;

    #[inline(always)]
    fn sum_of(count: u32) -> Self::Sum {
        Wrapping(count)
    }
    #[inline(always)]
    fn signed(sum: Self::Sum) -> f32 {
        sum.0 as i32 as f32
    }
    #[inline(always)]
    fn unsigned(sum: Self::Sum) -> f32 {
        sum.0 as f32
    }
    #[inline(always)]
    fn terms(self, _: &Filter) -> [Self::Sum; 2] {
        [Wrapping(1), Wrapping(self.into())]
    }
    #[inline(always)]
    fn replace(self, filtered: f32, _: &Filter) -> Self {
        (filtered.clamp(0.0, 255.0) + ROUNDER).to_bits() as u8
    }
}

impl Value for f32 {
    type Sum = Wrapping<u64>;
    const GAPS: bool = true;

    #[inline(always)]
    fn sum_of(count: u32) -> Self::Sum {
        Wrapping(count.into())
    }
    #[inline(always)]
    fn signed(sum: Self::Sum) -> f32 {
        sum.0 as i64 as f32
    }
    #[inline(always)]
    fn unsigned(sum: Self::Sum) -> f32 {
        sum.0 as f32
    }
    #[inline(always)]
    fn terms(self, filter: &Filter) -> [Self::Sum; 2] {
        let on_grid = ((self - filter.grid_origin) * filter.grid_scale).round_ties_even() as u32;
        [Self::sum_of(u32::from(!self.is_nan())), Self::sum_of(on_grid)]
    }
    #[inline(always)]
    fn replace(self, filtered: f32, filter: &Filter) -> Self {
        if self.is_nan() { filter.missing } else { filtered }
    }
}

pub(super) fn run<T: Value>(level: Level, input: &[T], output: &mut [T], width: usize, filter: &Filter) {
    // Each band sums one window's rows before its first, so bands are kept tall.
    let rows = (input.len() / width).div_ceil(4 * rayon::current_num_threads()).max(filter.radius as usize);
    output.par_chunks_mut(rows * width).enumerate().for_each(|(band, output)| {
        dispatch!(level, _simd => filter_band(input, output, width, band * rows, filter));
    });
}

/// The count, sum and sum of squares at each of some columns.
struct Sums<T: Value>([Vec<T::Sum>; 3]);

impl<T: Value> Sums<T> {
    fn zeros(len: usize) -> Self {
        Self(std::array::from_fn(|_| vec![T::Sum::default(); len]))
    }

    /// Adds a row of values, or takes it away.
    #[inline(always)]
    fn update(&mut self, row: &[T], filter: &Filter, apply: impl Fn(T::Sum, T::Sum) -> T::Sum) {
        let [counts, sums, squares] = &mut self.0;
        for (((value, count), sum), square) in row.iter().zip(counts).zip(sums).zip(squares) {
            let [present, level] = value.terms(filter);
            if T::GAPS {
                *count = apply(*count, present);
            }
            *sum = apply(*sum, level);
            *square = apply(*square, level * level);
        }
    }

    /// Becomes the prefix sums of `columns`, padded so that the window at x is `[x + window] − [x]`.
    #[inline(always)]
    fn accumulate(&mut self, columns: &Self, radius: usize) {
        let width = columns.0[0].len();
        let [counts, sums, squares] = self.0.each_mut().map(|prefix| &mut prefix[radius + 1..][..width]);
        let [column_counts, column_sums, column_squares] =
            columns.0.each_ref().map(|column| &column[..width]);
        let mut totals = [T::Sum::default(); 3];
        for x in 0..width {
            totals =
                [totals[0] + column_counts[x], totals[1] + column_sums[x], totals[2] + column_squares[x]];
            if T::GAPS {
                counts[x] = totals[0];
            }
            (sums[x], squares[x]) = (totals[1], totals[2]);
        }
        for (prefix, total) in self.0.iter_mut().zip(totals) {
            prefix[radius + 1 + width..].fill(total);
        }
    }
}

#[inline(always)]
fn filter_band<T: Value>(input: &[T], output: &mut [T], width: usize, first_row: usize, filter: &Filter) {
    let (radius, height) = (filter.radius as usize, input.len() / width);
    let window = 2 * radius + 1;
    let row = |y: usize| &input[y * width..][..width];
    let span = |centre: usize, size: usize| {
        T::sum_of(((centre + radius + 1).min(size) - centre.saturating_sub(radius)) as u32)
    };
    let widths: Vec<T::Sum> = (0..width).map(|x| span(x, width)).collect();
    let (mut columns, mut prefix) = (Sums::<T>::zeros(width), Sums::<T>::zeros(width + window));
    for y in first_row.saturating_sub(radius)..(first_row + radius).min(height) {
        columns.update(row(y), filter, Add::add);
    }
    for (y, output) in (first_row..).zip(output.chunks_exact_mut(width)) {
        if y + radius < height {
            columns.update(row(y + radius), filter, Add::add);
        }
        prefix.accumulate(&columns, radius);
        let before = prefix.0.each_ref().map(|prefix| &prefix[..width]);
        let through = prefix.0.each_ref().map(|prefix| &prefix[window..][..width]);
        let (values, widths, rows) = (row(y), &widths[..width], span(y, height));
        for x in 0..width {
            let count = if T::GAPS { through[0][x] - before[0][x] } else { widths[x] * rows };
            output[x] =
                apply(values[x], [count, through[1][x] - before[1][x], through[2][x] - before[2][x]], filter);
        }
        if y >= radius {
            columns.update(row(y - radius), filter, Sub::sub);
        }
    }
}

#[inline(always)]
fn apply<T: Value>(value: T, [count, sum, squares]: [T::Sum; 3], filter: &Filter) -> T {
    let level = value.terms(filter)[1];
    let centred_sum = sum - count * level;
    let centred_squares = squares - level * (sum + centred_sum);
    let share = T::signed(count).recip();
    let to_mean = T::signed(centred_sum) * share;
    let deviation = (T::unsigned(centred_squares) * share - to_mean * to_mean).max(0.0).sqrt();
    let gain = filter.gain_top / (filter.gain_slope * deviation + filter.gain_floor);
    value
        .replace(filter.mean_base + filter.mean_slope * (T::signed(level) + to_mean) - to_mean * gain, filter)
}
