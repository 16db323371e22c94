//! Normals and spreads on the CPU.

use fearless_simd::Level;
use nalgebra::{Matrix3, Vector3};

use super::{Normal, RIDGE, SQUARINGS, Spread};
use crate::index::cpu::{Tree, each};
use crate::index::{Index, Near, Reach};

/// xx, yy, zz, xy, yz and zx of a symmetric matrix.
type Symmetric = [f32; 6];

/// The mean and the covariance of the steps from a point to its neighbours.
#[inline(always)]
fn moments(tree: &Tree, position: usize, near: &[Near]) -> (Vector3<f32>, Symmetric) {
    let (own, mut sum, mut squares, mut products) = (tree.at(position), [0.0; 4], [0.0; 4], [0.0; 4]);
    for near in near {
        let step = tree.at(near.position()) - own;
        let (step, next) = ([step.x, step.y, step.z, 0.0], [step.y, step.z, step.x, 0.0]);
        for axis in 0..4 {
            sum[axis] += step[axis];
            squares[axis] += step[axis] * step[axis];
            products[axis] += step[axis] * next[axis];
        }
    }
    let share = (near.len() as f32).recip();
    let [x, y, z, _] = sum.map(|sum| sum * share);
    let ([xx, yy, zz, _], [xy, yz, zx, _]) =
        (squares.map(|sum| sum * share), products.map(|sum| sum * share));
    (Vector3::new(x, y, z), [xx - x * x, yy - y * y, zz - z * z, xy - x * y, yz - y * z, zx - z * x])
}

/// With a trace of 1.
#[inline(always)]
fn normalised(m: Symmetric) -> Symmetric {
    let share = (m[0] + m[1] + m[2]).max(f32::MIN_POSITIVE).recip();
    m.map(|entry| entry * share)
}

#[inline(always)]
fn adjugate([xx, yy, zz, xy, yz, zx]: Symmetric) -> Symmetric {
    [
        yy * zz - yz * yz,
        zz * xx - zx * zx,
        xx * yy - xy * xy,
        yz * zx - xy * zz,
        zx * xy - yz * xx,
        xy * yz - zx * yy,
    ]
}

/// Of a covariance with a trace of 1.
#[inline(always)]
fn normal(c: Symmetric) -> Normal {
    let mut m = adjugate([c[0] + RIDGE, c[1] + RIDGE, c[2] + RIDGE, c[3], c[4], c[5]]);
    for squaring in 0..SQUARINGS {
        // A trace of 1 falls to no less than 3⁻⁷ in three squarings.
        let [xx, yy, zz, xy, yz, zx] = if squaring % 3 == 0 { normalised(m) } else { m };
        m = [
            xx * xx + xy * xy + zx * zx,
            yy * yy + yz * yz + xy * xy,
            zz * zz + zx * zx + yz * yz,
            xy * (xx + yy) + zx * yz,
            yz * (yy + zz) + xy * zx,
            zx * (zz + xx) + yz * xy,
        ];
    }
    let whole = |[xx, yy, zz, xy, yz, zx]: Symmetric| Matrix3::new(xx, xy, zx, xy, yy, yz, zx, yz, zz);
    let longest = if m[2] >= m[0].max(m[1]) { 2 } else { usize::from(m[1] >= m[0]) };
    let direction = whole(m).column(longest).normalize();
    Normal { direction, roughness: direction.dot(&(whole(c) * direction)).max(0.0) }
}

pub fn normals(simd: Level, index: &Index, reach: Reach, facing: Vector3<f32>) -> Vec<Normal> {
    let tree = Tree::of(index);
    each(
        simd,
        index,
        index,
        reach,
        #[inline(always)]
        |position, near| {
            let own = normal(normalised(moments(&tree, position, near).1));
            Normal {
                direction: own.direction * 1f32.copysign(own.direction.dot(&(facing - tree.at(position)))),
                ..own
            }
        },
    )
}

pub fn spreads(simd: Level, index: &Index, reach: Reach) -> Vec<Spread> {
    let tree = Tree::of(index);
    each(
        simd,
        index,
        index,
        reach,
        #[inline(always)]
        |position, near| {
            let (offset, covariance) = moments(&tree, position, near);
            let (trace, unit) = (covariance[0] + covariance[1] + covariance[2], normalised(covariance));
            // The other two follow from their sum, and from the sum of all three's products in pairs.
            let (least, minors) = (normal(unit).roughness, adjugate(unit));
            let half = 0.5 * (1.0 - least);
            let apart =
                (half * half - (minors[0] + minors[1] + minors[2] - 2.0 * half * least)).max(0.0).sqrt();
            Spread {
                offset,
                count: near.len() as u32,
                variances: [least, half - apart, half + apart].map(|share| share * trace),
                distances: near.iter().map(|near| near.square().sqrt()).sum(),
                furthest: near.iter().max().map_or(0.0, |near| near.square().sqrt()),
            }
        },
    )
}
