//! Descriptors on the CPU.

use fearless_simd::{Level, dispatch, f32x8, f32x16, i32x16, prelude::*};
use rayon::prelude::*;

use super::{CLIP, EDGE_GAP, POINTS, SQUARES, STEP_IN_SIGMAS, WEIGHTS};
use crate::sift::gradient::polar;
use crate::sift::plan::{Piece, Site};
use crate::sift::{Descriptor, Keypoint};

const KEYPOINTS_PER_TASK: usize = 64;
/// The grid's points, and repeats of the last up to whole vectors.
const SAMPLES: usize = (POINTS * POINTS).next_multiple_of(16);
/// Each sample's column and row, counted from the middle.
const GRID: [[f32; SAMPLES]; 2] = {
    let mut grid = [[(SQUARES / 2) as f32; SAMPLES]; 2];
    let mut index = 0;
    while index < POINTS * POINTS {
        grid[0][index] = (index % POINTS) as f32 - (SQUARES / 2) as f32;
        grid[1][index] = (index / POINTS) as f32 - (SQUARES / 2) as f32;
        index += 1;
    }
    grid
};

pub fn descriptors(
    simd: Level,
    workspace: &[f32],
    pieces: &[Piece],
    keypoints: &[Keypoint],
) -> Vec<Descriptor> {
    let describe = |keypoint: &Keypoint| {
        dispatch!(simd, simd => {
            let samples = sample(simd, &Site::of(keypoint, pieces, workspace), keypoint.angle);
            normalise(simd, histogram(simd, &samples))
        })
    };
    keypoints.par_iter().with_min_len(KEYPOINTS_PER_TASK).map(describe).collect()
}

#[inline(always)]
fn sample<S: Simd>(simd: S, site: &Site, degrees: f32) -> [f32; SAMPLES] {
    let (sine, cosine) = degrees.to_radians().sin_cos();
    let (sine, cosine) = (sine * STEP_IN_SIGMAS * site.sigma, cosine * STEP_IN_SIGMAS * site.sigma);
    let [width, height, pitch] = site.view.shape().map(|length| length as i32);
    let [column, row] = site.pixel;
    let (mut starts, mut fractions) = ([0; SAMPLES], [[0.0; SAMPLES]; 2]);
    for first in (0..SAMPLES).step_by(16) {
        let (u, v) = (
            f32x16::from_slice(simd, &GRID[0][first..][..16]),
            f32x16::from_slice(simd, &GRID[1][first..][..16]),
        );
        let x = u
            .mul_add(cosine, v.mul_add(-sine, site.fraction[0]))
            .max(-column as f32)
            .min((width - 1 - column) as f32 - EDGE_GAP);
        let y = u
            .mul_add(sine, v.mul_add(cosine, site.fraction[1]))
            .max(-row as f32)
            .min((height - 1 - row) as f32 - EDGE_GAP);
        (x - x.floor()).store_slice(&mut fractions[0][first..][..16]);
        (y - y.floor()).store_slice(&mut fractions[1][first..][..16]);
        (y.floor().to_int::<i32x16<S>>() * pitch + x.floor().to_int::<i32x16<S>>())
            .store_slice(&mut starts[first..][..16]);
    }
    let centre = row as usize * pitch as usize + column as usize;
    let (upper_rows, lower_rows) = (site.pixels, &site.pixels[pitch as usize..]);
    let (mut upper, mut lower) = ([[0.0; 2]; SAMPLES], [[0.0; 2]; SAMPLES]);
    for index in 0..SAMPLES {
        let start = centre.wrapping_add_signed(starts[index] as isize);
        lower[index].copy_from_slice(&lower_rows[start..start + 2]);
        upper[index].copy_from_slice(&upper_rows[start..start + 2]);
    }
    let mut samples = [0.0; SAMPLES];
    for (index, sample) in samples.iter_mut().enumerate() {
        let blend = |[a, b]: [f32; 2], share: f32| a + (b - a) * share;
        *sample = blend(
            [blend(upper[index], fractions[0][index]), blend(lower[index], fractions[0][index])],
            fractions[1][index],
        );
    }
    samples
}

/// The eight directions of each of the 4 × 4 bins.
#[inline(always)]
fn histogram<S: Simd>(simd: S, samples: &[f32; SAMPLES]) -> [f32x8<S>; 16] {
    let (mut lengths, mut angles) = ([[0.0; SQUARES]; SQUARES], [[0.0; SQUARES]; SQUARES]);
    for row in 0..SQUARES {
        let corners = &samples[row * POINTS..][..2 * POINTS];
        let falling =
            f32x16::from_slice(simd, &corners[POINTS + 1..]) - f32x16::from_slice(simd, &corners[..SQUARES]);
        let rising = f32x16::from_slice(simd, &corners[1..POINTS])
            - f32x16::from_slice(simd, &corners[POINTS..][..SQUARES]);
        // Directions count from the grid's x towards its −y, as OpenCV's do.
        let (length, angle) = polar(simd, falling + rising, rising - falling);
        (lengths[row], angles[row]) = (length.to_array(), angle.to_array());
    }
    let directions = f32x8::from_slice(simd, &[0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]);
    let mut bins = [f32x8::splat(simd, 0.0); 16];
    for row in 0..SQUARES {
        let mut line = [f32x8::splat(simd, 0.0); 4];
        // The left half reaches the first three bins only, and the right half mirrors it.
        for (column, weights) in WEIGHTS.iter().enumerate().take(SQUARES / 2) {
            let mirrored = SQUARES - 1 - column;
            let left = spread(directions, angles[row][column]) * lengths[row][column];
            let right = spread(directions, angles[row][mirrored]) * lengths[row][mirrored];
            for bin in 0..3 {
                if weights[bin] > 0.0 {
                    line[bin] = left.mul_add(weights[bin], line[bin]);
                    line[3 - bin] = right.mul_add(weights[bin], line[3 - bin]);
                }
            }
        }
        for (index, bin) in bins.iter_mut().enumerate() {
            *bin = line[index % 4].mul_add(WEIGHTS[row][index / 4], *bin);
        }
    }
    bins
}

/// The share of each direction in `angle`: 1 less the distance around the circle, at least 0.
#[inline(always)]
fn spread<S: Simd>(directions: f32x8<S>, angle: f32) -> f32x8<S> {
    (((directions - angle).abs() - 4.0).abs() - 3.0).max(0.0)
}

#[inline(always)]
fn normalise<S: Simd>(simd: S, mut bins: [f32x8<S>; 16]) -> Descriptor {
    let (mut squares, mut sum) = (f32x8::splat(simd, 0.0), f32x8::splat(simd, 0.0));
    for bin in bins {
        squares = bin.mul_add(bin, squares);
    }
    let ceiling = CLIP * squares.reduce_sum().sqrt();
    for bin in &mut bins {
        *bin = bin.min(ceiling);
        sum += *bin;
    }
    let scale = 512.0 * 512.0 / sum.reduce_sum().max(1e-20);
    let mut words = [0; 128];
    for (bin, words) in bins.into_iter().zip(words.chunks_exact_mut(8)) {
        ((bin * scale).sqrt().min(255.0) + 0.5).to_int::<fearless_simd::i32x8<S>>().store_slice(words);
    }
    let mut descriptor = [0; 128];
    descriptor.iter_mut().zip(words).for_each(|(byte, word)| *byte = word as u8);
    descriptor
}
