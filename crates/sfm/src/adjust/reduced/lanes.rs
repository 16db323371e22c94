//! Products of matrices with six rows, whose columns are padded to fill a SIMD vector.

use fearless_simd::{f64x8, prelude::*};
use nalgebra::{Matrix6, Vector6};

use super::NODE;

/// Six numbers, and two zeros.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
pub struct Column(pub [f64; 8]);

/// The columns of a 6 × 6 matrix.
pub type PaddedBlock = [Column; NODE];

impl Column {
    #[inline(always)]
    pub fn new([a, b, c, d, e, f]: [f64; NODE]) -> Self {
        Self([a, b, c, d, e, f, 0.0, 0.0])
    }

    #[inline(always)]
    pub fn vector(&self) -> Vector6<f64> {
        Vector6::from_column_slice(&self.0[..NODE])
    }
}

#[inline(always)]
pub fn unpadded(block: &PaddedBlock) -> Matrix6<f64> {
    Matrix6::from_fn(|row, column| block[column].0[row])
}

/// `start`, plus each of the `columns` times its factor.
#[inline(always)]
pub fn combine<S: Simd>(simd: S, start: &Column, columns: &[Column], factors: &[f64]) -> Column {
    let mut sum = f64x8::load_array_ref(simd, &start.0);
    for (column, &factor) in columns.iter().zip(factors) {
        sum = f64x8::load_array_ref(simd, &column.0).mul_add(factor, sum);
    }
    Column(sum.to_array())
}

/// Adds `weight` · `left` · `right`ᵀ to a `block`.
#[inline(always)]
pub fn add_products<S: Simd>(
    simd: S,
    block: &mut PaddedBlock,
    weight: f64,
    left: &[Column],
    right: &[Column],
) {
    let mut sums = [f64x8::splat(simd, 0.0); NODE];
    for (sum, column) in sums.iter_mut().zip(&*block) {
        *sum = f64x8::load_array_ref(simd, &column.0);
    }
    for (left, right) in left.iter().zip(right) {
        let left = f64x8::load_array_ref(simd, &left.0) * weight;
        for (sum, &factor) in sums.iter_mut().zip(&right.0) {
            *sum = left.mul_add(factor, *sum);
        }
    }
    for (sum, column) in sums.into_iter().zip(block) {
        sum.store_array(&mut column.0);
    }
}
