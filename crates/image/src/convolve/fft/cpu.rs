//! The FFT on the CPU: a pair of blocks to a task.
//!
//! The way back is a forward transform too, of the conjugate.

use fearless_simd::{Level, dispatch};
use rustfft::num_complex::Complex32;

use super::Plan;
use crate::convolve::border::Padded;
use crate::tiling::{patches, with_scratch};

/// Columns that are taken out of a block together: one cache line.
const GROUP: usize = 8;

struct Scratch {
    /// Rows are a cache line longer than the side, which keeps those of a column in different sets.
    block: Vec<Complex32>,
    /// As long.
    columns: Vec<Complex32>,
    halves: [Vec<f32>; 2],
    of_fft: Vec<Complex32>,
}

pub fn run(level: Level, padded: Padded, plan: &Plan, output: &mut [f32], width: usize) {
    let (side, zeros) = (plan.blocks.side, |length| vec![Complex32::ZERO; length]);
    let scratch = || Scratch {
        block: zeros(side * (side + GROUP)),
        columns: zeros(GROUP * (side + GROUP)),
        halves: [vec![0.0; side], vec![0.0; side]],
        of_fft: zeros(plan.forward.get_inplace_scratch_len()),
    };
    with_scratch(patches(output, width, plan.blocks.pair()), scratch, |scratch, ([left, top], mut rows)| {
        for (offset, spectrum) in plan.blocks.offsets().zip(plan.spectra.host().chunks(side * side)) {
            dispatch!(level, _simd => {
                scratch.rows_in(plan, padded, [left + offset[0], top + offset[1]]);
                scratch.columns(plan, spectrum, rows.len());
                scratch.rows_out(plan, &mut rows, offset != [0, 0]);
            });
        }
    });
}

impl Scratch {
    #[inline(always)]
    fn rows_in(&mut self, plan: &Plan, padded: Padded, [left, top]: [usize; 2]) {
        let ([real, imaginary], side) = (&mut self.halves, plan.blocks.side);
        for (row, y) in self.block.chunks_mut(side + GROUP).zip(top..) {
            if padded.lines[1].source(y).is_none() {
                row.fill(Complex32::ZERO);
                continue;
            }
            padded.read(left, y, real);
            padded.read(left + plan.blocks.valid()[0], y, imaginary);
            for (value, (&re, &im)) in row.iter_mut().zip(real.iter().zip(&*imaginary)) {
                *value = Complex32 { re, im };
            }
            plan.forward.process_with_scratch(&mut row[..side], &mut self.of_fft);
        }
    }

    /// Transforms each column, multiplies it and transforms it back. Only the first `kept` rows are put back.
    #[inline(always)]
    fn columns(&mut self, plan: &Plan, spectrum: &[[f32; 2]], kept: usize) {
        let (side, stride) = (plan.blocks.side, plan.blocks.side + GROUP);
        for (left, spectrum) in (0..).step_by(GROUP).zip(spectrum.chunks(GROUP * side)) {
            for y in (0..side).step_by(GROUP) {
                transpose(&self.block[y * stride + left..], &mut self.columns[y..], stride);
            }
            for (column, factors) in self.columns.chunks_mut(stride).zip(spectrum.chunks(side)) {
                plan.forward.process_with_scratch(&mut column[..side], &mut self.of_fft);
                for (value, &[re, im]) in column.iter_mut().zip(factors) {
                    *value = (*value * Complex32 { re, im }).conj();
                }
                plan.forward.process_with_scratch(&mut column[..side], &mut self.of_fft);
            }
            for y in (0..kept).step_by(GROUP) {
                transpose(&self.columns[y..], &mut self.block[y * stride + left..], stride);
            }
        }
    }

    #[inline(always)]
    fn rows_out(&mut self, plan: &Plan, outputs: &mut [&mut [f32]], adds: bool) {
        let side = plan.blocks.side;
        for (output, row) in outputs.iter_mut().zip(self.block.chunks_mut(side + GROUP)) {
            plan.forward.process_with_scratch(&mut row[..side], &mut self.of_fft);
            let (first, second) = output.split_at_mut(output.len().min(plan.blocks.valid()[0]));
            if adds {
                first.iter_mut().zip(&*row).for_each(|(sum, value)| *sum += value.re);
                second.iter_mut().zip(&*row).for_each(|(sum, value)| *sum -= value.im);
            } else {
                first.iter_mut().zip(&*row).for_each(|(sum, value)| *sum = value.re);
                second.iter_mut().zip(&*row).for_each(|(sum, value)| *sum = -value.im);
            }
        }
    }
}

/// A square of `GROUP`, between arrays whose rows are `stride` apart.
#[inline(always)]
fn transpose(from: &[Complex32], to: &mut [Complex32], stride: usize) {
    let mut square = [[Complex32::ZERO; GROUP]; GROUP];
    for (y, row) in square.iter_mut().enumerate() {
        row.copy_from_slice(&from[y * stride..][..GROUP]);
    }
    for x in 0..GROUP {
        to[x * stride..][..GROUP].iter_mut().zip(&square).for_each(|(value, row)| *value = row[x]);
    }
}
