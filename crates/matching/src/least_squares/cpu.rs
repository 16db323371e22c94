//! Least-squares matching on the CPU: points in parallel, and a patch's pixels eight at a time.

use std::sync::LazyLock;

use bytemuck::Zeroable;
use fearless_simd::{Level, dispatch, f32x4, f32x8, i32x8, prelude::*};
use nalgebra::{Matrix2, SMatrix, SVector, Vector2};
use rayon::prelude::*;
use tiepoint_image::GreyPlane;

use super::{Fitted, MAX_MOVE, MAX_STEPS, RADIUS, REACH, SETTLED, SIDE, STIFFNESS, WINDOW_SIGMA};
use crate::levels::{Excerpt, Pairing, read_row};

/// A value for each pixel of the patch, and for repeats of its centre that weigh nothing, up to whole vectors.
type Pixels = [f32; (SIDE * SIDE).next_multiple_of(8)];

/// Each pixel's x and y from the centre, and the root of its weight.
static GRID: LazyLock<[Pixels; 3]> = LazyLock::new(|| {
    let each = |value: fn(f32, f32) -> f32| {
        let from_centre = |at: usize| at as f32 - RADIUS as f32;
        std::array::from_fn(|index| {
            if index < SIDE * SIDE {
                value(from_centre(index % SIDE), from_centre(index / SIDE))
            } else {
                0.0
            }
        })
    };
    [each(|x, _| x), each(|_, y| y), each(|x, y| (-0.25 * (x * x + y * y) / WINDOW_SIGMA.powi(2)).exp())]
});

pub fn refine(simd: Level, planes: [&GreyPlane; 2], starts: &[Pairing]) -> Vec<Fitted> {
    let fit =
        |excerpt: &mut Excerpt, start: &Pairing| dispatch!(simd, simd => fit(simd, planes, start, excerpt));
    starts
        .par_iter()
        .with_min_len(8)
        .map_init(Excerpt::default, fit)
        .map(|fit| fit.unwrap_or(Fitted::zeroed()))
        .collect()
}

#[inline(always)]
fn dot<S: Simd>(simd: S, a: &Pixels, b: &Pixels) -> f32 {
    let mut sums = [f32x8::splat(simd, 0.0); 4];
    for (a, b) in a.as_chunks::<32>().0.iter().zip(b.as_chunks::<32>().0) {
        for (part, sum) in sums.iter_mut().enumerate() {
            *sum = f32x8::from_slice(simd, &a[8 * part..][..8])
                .mul_add(f32x8::from_slice(simd, &b[8 * part..][..8]), *sum);
        }
    }
    (sums[0] + sums[1] + sums[2] + sums[3]).reduce_sum()
}

/// The eight regressors, weighed. x and y count in radii, and the patch from its centre's level.
#[inline(always)]
fn regressors(plane: &GreyPlane, centre: Vector2<f32>) -> [Pixels; 8] {
    let (mut levels, [xs, ys, weights]) = ([[0.0; 2 * REACH + 1]; 2 * REACH + 1], &*GRID);
    for (row, y) in levels.iter_mut().zip(centre.y as isize - REACH as isize..) {
        read_row(plane, centre.x as isize - REACH as isize, y, row);
    }
    let mut columns = [[0.0; _]; 8];
    for (y, rows) in levels.windows(5).enumerate() {
        for x in 0..SIDE {
            let (index, row) = (y * SIDE + x, &rows[2][x..x + 5]);
            columns[0][index] = (8.0 * (row[3] - row[1]) - (row[4] - row[0])) * (weights[index] / 12.0);
            columns[1][index] = (8.0 * (rows[3][x + 2] - rows[1][x + 2]) - (rows[4][x + 2] - rows[0][x + 2]))
                * (weights[index] / 12.0);
            columns[6][index] = (row[2] - levels[REACH][REACH]) * weights[index];
        }
    }
    for (term, steps) in [(2, xs), (4, ys)] {
        for axis in 0..2 {
            columns[term + axis] =
                std::array::from_fn(|index| columns[axis][index] * steps[index] * (1.0 / RADIUS as f32));
        }
    }
    columns[7] = *weights;
    columns
}

/// Catmull and Rom's weights of four pixels, for a point `t` past the second.
#[inline(always)]
fn cubic<S: Simd>(t: f32x8<S>) -> [[f32; 8]; 4] {
    let (square, cube) = (t * t, t * t * t);
    let weights = [
        square - (cube + t) * 0.5,
        cube * 1.5 - square * 2.5 + 1.0,
        square * 2.0 - cube * 1.5 + t * 0.5,
        (cube - square) * 0.5,
    ];
    [weights[0].to_array(), weights[1].to_array(), weights[2].to_array(), weights[3].to_array()]
}

/// The excerpt through `pairing`, weighed, and counted from the level at the centre.
#[inline(always)]
fn sample<S: Simd>(simd: S, excerpt: &Excerpt, pairing: &Pairing) -> Option<Pixels> {
    let (Excerpt { values, width, origin }, m) = (excerpt, pairing.affine);
    let (centre, [xs, ys, weights], mut samples) = ((pairing.to - origin).add_scalar(-1.0), &*GRID, [0.0; _]);
    for (first, samples) in (0..).step_by(8).zip(<Pixels>::as_mut_slice(&mut samples).chunks_exact_mut(8)) {
        let (u, v) = (f32x8::from_slice(simd, &xs[first..][..8]), f32x8::from_slice(simd, &ys[first..][..8]));
        let (x, y) = (u * m.m11 + v * m.m12 + centre.x, u * m.m21 + v * m.m22 + centre.y);
        let starts =
            (y.floor().to_int::<i32x8<S>>() * *width as i32 + x.floor().to_int::<i32x8<S>>()).to_array();
        let (across, down) = (cubic(x - x.floor()), cubic(y - y.floor()));
        for (lane, sample) in samples.iter_mut().enumerate() {
            let square = values.get(starts[lane] as usize..)?.get(..3 * width + 4)?;
            let mut column = f32x4::splat(simd, 0.0);
            for (row, down) in down.iter().enumerate() {
                column = f32x4::from_slice(simd, &square[row * width..][..4]).mul_add(down[lane], column);
            }
            *sample = (column
                * f32x4::from_slice(
                    simd,
                    &[across[0][lane], across[1][lane], across[2][lane], across[3][lane]],
                ))
            .reduce_sum();
        }
    }
    let middle = samples[SIDE * SIDE / 2];
    Some(std::array::from_fn(|index| (samples[index] - middle) * weights[index]))
}

#[inline(always)]
fn fit<S: Simd>(simd: S, planes: [&GreyPlane; 2], start: &Pairing, excerpt: &mut Excerpt) -> Option<Fitted> {
    let columns = regressors(planes[0], start.from);
    let mut normal = SMatrix::<f32, 8, 8>::zeros();
    for row in 0..8 {
        for column in 0..row + 1 {
            normal[(row, column)] = dot(simd, &columns[row], &columns[column]);
        }
    }
    let (stiffness, weight) = (STIFFNESS * (normal[(0, 0)] + normal[(1, 1)]), normal[(7, 7)]);
    (2..6).for_each(|term| normal[(term, term)] += stiffness);
    let factors = normal.cholesky().filter(|_| stiffness > 0.0)?;
    excerpt.read(planes[1], start, RADIUS as f32 + 2.0 * MAX_MOVE, 2.0);

    // The map so far, within the patch: the pairing is the start composed with it.
    let (mut translation, mut shape) = (Vector2::zeros(), Matrix2::identity());
    let composed = |translation, shape| Pairing {
        to: start.to + start.affine * translation,
        affine: start.affine * shape,
        ..*start
    };
    for _ in 0..MAX_STEPS {
        let samples = sample(simd, excerpt, &composed(translation, shape))?;
        let mut right = SVector::<f32, 8>::zeros();
        for (right, column) in right.iter_mut().zip(&columns) {
            *right = dot(simd, column, &samples);
        }
        let solution = factors.solve(&right);
        let gain = Some(solution[6]).filter(|&gain| gain > 0.0)?;
        let step = solution.fixed_rows::<2>(0) / gain;
        shape *= (Matrix2::identity()
            + Matrix2::from_column_slice(&solution.as_slice()[2..6]) / (gain * RADIUS as f32))
            .try_inverse()?;
        translation -= shape * step;
        let stretch = (shape - Matrix2::identity()).abs().column_sum() * RADIUS as f32;
        if !translation.iter().chain(&stretch).all(|moved| moved.abs() < MAX_MOVE) {
            return None;
        }
        if step.norm() < SETTLED {
            let squares = dot(simd, &samples, &samples);
            let spreads =
                (normal[(6, 6)] - normal[(7, 6)].powi(2) / weight) * (squares - right[7].powi(2) / weight);
            let [along_x, along_y] = [0, 1].map(|axis| factors.solve(&SVector::<f32, 8>::ith(axis, 1.0)));
            let worst = 0.5 * (along_x[0] + along_y[1]) + (0.5 * (along_x[0] - along_y[1])).hypot(along_x[1]);
            return Some(Fitted {
                pairing: composed(translation, shape),
                score: (right[6] - normal[(7, 6)] * right[7] / weight) / spreads.sqrt(),
                error: ((squares - solution.dot(&right)).max(0.0) / weight * worst).sqrt() / gain,
            });
        }
    }
    None
}
