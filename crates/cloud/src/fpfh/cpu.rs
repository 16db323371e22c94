//! FPFH on the CPU: first a vector's lanes are neighbours, and then they are bins.

use fearless_simd::Level;
use nalgebra::Vector3;

use super::{BINS, EDGES, Histogram, LENGTH};
use crate::index::cpu::{Tree, each};
use crate::index::{Index, Near, Reach};
use crate::normals::Normal;

const LANES: usize = 16;
/// Adding this to a small float leaves the nearest integer in its last bits.
const ROUNDER: f32 = 12_582_912.0;

pub fn histograms(
    simd: Level,
    index: &Index,
    normals: &[Normal],
    radius: f32,
    own_share: f32,
) -> Vec<Histogram> {
    let (tree, reach) = (Tree::of(index), Reach::Radius(radius));
    let simple = each(
        simd,
        index,
        index,
        reach,
        #[inline(always)]
        |own, near| simple(&tree, normals, own, near),
    );
    each(
        simd,
        index,
        index,
        reach,
        #[inline(always)]
        |own, near| {
            let mut sums = [0.0; LENGTH + 3];
            for near in near {
                let weight = if near.square() > 0.0 { radius * radius / near.square() } else { 0.0 };
                sums.iter_mut()
                    .zip(&simple[near.position()].0)
                    .for_each(|(sum, value)| *sum += weight * value);
            }
            // Each third has the same total.
            let scale = 100.0 / sums[..BINS].iter().sum::<f32>().max(1e-20);
            sums.iter_mut()
                .zip(&simple[own].0)
                .for_each(|(sum, value)| *sum = *sum * scale + own_share * value);
            Histogram(sums)
        },
    )
}

#[inline(always)]
fn simple(tree: &Tree, normals: &[Normal], own: usize, near: &[Near]) -> Histogram {
    let (at, normal, mut counts) = (tree.at(own), normals[own].direction, [0i32; 64]);
    for near in near.chunks(LANES) {
        let (mut values, mut found) = ([[0.0; LANES]; 6], [[0; LANES]; 3]);
        for (lane, near) in near.iter().enumerate() {
            let (step, other) = (tree.at(near.position()) - at, normals[near.position()].direction);
            (0..3).for_each(|axis| (values[axis][lane], values[axis + 3][lane]) = (step[axis], other[axis]));
        }
        for lane in 0..LANES {
            let vector = |first: usize| {
                Vector3::new(values[first][lane], values[first + 1][lane], values[first + 2][lane])
            };
            [found[0][lane], found[1][lane], found[2][lane]] = bins(vector(0), normal, vector(3));
        }
        for lane in 0..near.len() {
            (0..3).for_each(|third| counts[found[third][lane] as usize % 64] += 1);
        }
    }
    // The point met itself, and that pair has the middle bins.
    (0..3).for_each(|third| counts[third * BINS + BINS / 2] -= 1);
    let (mut histogram, share) = (Histogram::default(), 100.0 / (near.len().max(2) - 1) as f32);
    histogram.0.iter_mut().zip(&counts).for_each(|(value, &count)| *value = count as f32 * share);
    histogram
}

/// The three bins of a pair. Points at one place, and a normal along the step, give the middle ones.
#[inline(always)]
fn bins(step: Vector3<f32>, own: Vector3<f32>, other: Vector3<f32>) -> [u32; 3] {
    let dot = |a: Vector3<f32>, b: Vector3<f32>| a.x * b.x + a.y * b.y + a.z * b.z;
    let across = Vector3::new(
        step.y * own.z - step.z * own.y,
        step.z * own.x - step.x * own.z,
        step.x * own.y - step.y * own.x,
    );
    let shortening = dot(step, step).sqrt().recip();
    let (first, second, x) = (dot(own, step) * shortening, dot(other, step) * shortening, dot(own, other));
    let (phi, rest) = if first.abs() < second.abs() { (-second, -first) } else { (first, second) };
    let widening = (1.0 - phi * phi).sqrt().recip();
    let (y, alpha) = ((rest - phi * x) * widening, dot(across, other) * shortening * widening);
    let length = (x * x + y * y).sqrt();
    let passed = EDGES.iter().map(|edge| u32::from(x < edge * length)).sum::<u32>();
    let linear = |value: f32| {
        ((value * 5.5 + (ROUNDER + 5.0)).to_bits() as i32).wrapping_sub(ROUNDER.to_bits() as i32).clamp(0, 10)
            as u32
    };
    let defined = widening < f32::INFINITY;
    let or_middle = |bin: u32| if defined { bin } else { 5 };
    [
        or_middle(if y < 0.0 { 5 - passed } else { 5 + passed }),
        or_middle(linear(alpha)) + 11,
        or_middle(linear(phi)) + 22,
    ]
}
