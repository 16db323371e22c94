//! Whether a link moves as its neighbours do.
//!
//! A fundamental matrix says nothing about where on its line a point lies, so a look-alike on that line
//! fits as well as the right point. But surfaces are mostly smooth: the links nearby give a local affine
//! map, and a link must lie where that map puts it, as closely as its neighbours do themselves.

use nalgebra::{Matrix2, Matrix3, Matrix3x2, Vector3};
use rayon::prelude::*;

use super::grid::{Grid, Point};
use super::link::Link;

const NEIGHBOURS: usize = 10;
/// Of those, this many must roughly follow the link's own turn and zoom.
const MIN_WITNESSES: usize = 4;
/// How roughly, as a share of their distance. It covers a change of view of about 55°.
const ROUGHLY: f32 = 0.6;
/// Links nearer than this in pixels are the same point, found at two scales.
const SAME_POINT: f32 = 0.75;
/// A link may miss the local map by this many times its neighbours' scatter.
const SCATTERS: f32 = 3.0;
/// A feature's place is good to about this share of its size.
const ERROR_PER_SIZE: f32 = 0.1;
const LINKS_PER_TASK: usize = 64;

/// A link that agrees with its neighbours, and the surface around it.
#[derive(Clone, Copy, Debug)]
pub struct Patch {
    pub link: Link,
    /// Takes a step from the link in A to a step in B.
    pub affine: Matrix2<f32>,
    /// How far the neighbours miss that map, in B.
    pub scatter: f32,
    /// How far away they lie, in A.
    pub radius: f32,
}

/// The `links` that agree with their neighbours, in the same order. `tolerance` is the noise in pixels.
pub fn agreeing(size: [usize; 2], links: &[Link], tolerance: f32) -> Vec<Patch> {
    let grid = Grid::new(size, links.iter().map(|link| link.a), 0.5);
    let judge = |(index, link): (usize, &Link)| {
        let (mut steps, mut count) = ([[Point::zeros(); 2]; NEIGHBOURS + 1], 0);
        let zoom = link.similarity.determinant().sqrt();
        for (other, squared) in grid.nearest::<{ NEIGHBOURS + 1 }>(link.a, (size[0] + size[1]) as f32) {
            if squared < SAME_POINT * SAME_POINT {
                if (links[other].size, other) < (link.size, index) {
                    return None;
                }
                continue;
            }
            let step = links[other].a - link.a;
            let miss = links[other].b - link.b - link.similarity * step;
            if miss.norm() < ROUGHLY * zoom * squared.sqrt() + tolerance * zoom.max(1.0) {
                steps[count] = [step, miss];
                count += 1;
            }
        }
        (count >= MIN_WITNESSES)
            .then(|| patch(link, &steps[..count], tolerance * zoom.max(1.0), tolerance))?
    };
    let judged: Vec<_> = links.par_iter().enumerate().with_min_len(LINKS_PER_TASK).map(judge).collect();
    judged.into_iter().flatten().collect()
}

/// `steps` holds each witness's place from the link in A, and how far the link's similarity misses it in B.
fn patch(link: &Link, steps: &[[Point; 2]], tolerance: f32, coarse_tolerance: f32) -> Option<Patch> {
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
    let precise = ERROR_PER_SIZE * link.size < coarse_tolerance;
    let allowed =
        if precise { tolerance.max(SCATTERS * scatter * (1.0 + inverse.m33).sqrt()) } else { tolerance };
    let affine = link.similarity + map.fixed_rows::<2>(0).transpose() / radius;
    (map.row(2).norm() < allowed && affine.determinant() > 0.0).then_some(Patch {
        link: *link,
        affine,
        scatter,
        radius,
    })
}

/// The median of the `squares`, after the three that a fit can make zero.
fn typical(squares: &[f32]) -> f32 {
    let rank = (squares.len() + 2) / 2;
    let at_most = |limit: f32| squares.iter().filter(|&&square| square <= limit).count();
    squares.iter().copied().filter(|&square| at_most(square) > rank).fold(f32::INFINITY, f32::min)
}
