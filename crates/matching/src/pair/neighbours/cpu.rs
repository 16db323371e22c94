//! The neighbours' verdict on the CPU.

use bytemuck::Zeroable;
use nalgebra::{Matrix3, Matrix3x2, Vector3};
use rayon::prelude::*;

use super::{ERROR_PER_SIZE, MIN_WITNESSES, NEIGHBOURS, ROUGHLY, SCATTERS, Surface};
use crate::pair::correspondence::{Correspondence, SAME_POINT};
use crate::pair::grid::{Grid, Point};

const LINKS_PER_TASK: usize = 64;

pub fn surfaces(grid: &Grid, correspondences: &[Correspondence], reach: f32, tolerance: f32) -> Vec<Surface> {
    let judge = |(index, correspondence): (usize, &Correspondence)| {
        let (mut steps, mut count) = ([[Point::zeros(); 2]; NEIGHBOURS + 1], 0);
        let zoom = correspondence.similarity.determinant().sqrt();
        for (other, squared) in grid.nearest::<{ NEIGHBOURS + 1 }>(correspondence.a, reach) {
            if squared < SAME_POINT * SAME_POINT {
                if (correspondences[other].size, other) < (correspondence.size, index) {
                    return None;
                }
                continue;
            }
            let step = correspondences[other].a - correspondence.a;
            let miss = correspondences[other].b - correspondence.b - correspondence.similarity * step;
            if miss.norm() < ROUGHLY * zoom * squared.sqrt() + tolerance * zoom.max(1.0) {
                steps[count] = [step, miss];
                count += 1;
            }
        }
        (count >= MIN_WITNESSES)
            .then(|| surface(correspondence, &steps[..count], tolerance * zoom.max(1.0), tolerance))?
    };
    let judged = correspondences.par_iter().enumerate().with_min_len(LINKS_PER_TASK).map(judge);
    judged.map(|surface| surface.unwrap_or(Surface::zeroed())).collect()
}

/// `steps` holds each witness's place from the correspondence in A, and how far the correspondence's similarity misses it in B.
fn surface(
    correspondence: &Correspondence,
    steps: &[[Point; 2]],
    tolerance: f32,
    coarse_tolerance: f32,
) -> Option<Surface> {
    let radius = steps[steps.len() - 1][0].norm();
    let terms = |step: Point| (step / radius).push(1.0);
    let mut weights = [1.0; NEIGHBOURS + 1];
    let (mut map, mut inverse, mut scatter) = (Matrix3x2::zeros(), Matrix3::zeros(), 0.0);
    for _ in 0..2 {
        // The small prior keeps the similarity in a direction where witnesses in a row say nothing.
        let (mut normal, mut right) =
            (Matrix3::from_diagonal(&Vector3::new(1e-3, 1e-3, 0.0)), Matrix3x2::zeros());
        for (&[step, miss], weight) in steps.iter().zip(weights) {
            normal += terms(step) * weight * terms(step).transpose();
            right += terms(step) * weight * miss.transpose();
        }
        inverse = normal.try_inverse()?;
        map = inverse * right;
        let mut squares = [0.0; NEIGHBOURS + 1];
        let squares = &mut squares[..steps.len()];
        squares
            .iter_mut()
            .zip(steps)
            .for_each(|(square, &[step, miss])| *square = (map.tr_mul(&terms(step)) - miss).norm_squared());
        let typical = typical(squares).max((0.1 * tolerance).powi(2));
        weights
            .iter_mut()
            .zip(squares)
            .for_each(|(weight, square)| *weight = (1.0 + *square / (4.0 * typical)).powi(-2));
        scatter = typical.sqrt();
    }
    // A large feature may be a pixel or more off with nothing wrong, so only a close fit vouches for it.
    let precise = ERROR_PER_SIZE * correspondence.size < coarse_tolerance;
    let allowed =
        if precise { tolerance.max(SCATTERS * scatter * (1.0 + inverse.m33).sqrt()) } else { tolerance };
    let affine = correspondence.similarity + map.fixed_rows::<2>(0).transpose() / radius;
    (map.row(2).norm() < allowed && affine.determinant() > 0.0).then_some(Surface { affine, scatter, radius })
}

/// The median of the `squares`, after the three that a fit can make zero.
fn typical(squares: &[f32]) -> f32 {
    let rank = (squares.len() + 2) / 2;
    let at_most = |limit: f32| squares.iter().filter(|&&square| square <= limit).count();
    squares.iter().copied().filter(|&square| at_most(square) > rank).fold(f32::INFINITY, f32::min)
}
