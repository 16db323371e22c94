//! The steps on the CPU, on tiles whose planes stay in the cache.

use fearless_simd::{Level, dispatch, f32x16, prelude::*};

use super::steps::{DAMPING, FAR_WEIGHT, HALO, Kind, Layout, RIDGE, Step, TINY};
use crate::tiling::{Rect, patches, with_scratch};

const LANES: usize = 16;
/// Cells at the most, without the halo.
const TILE: [usize; 2] = [278, 150];

type Vector = [f32; LANES];

/// Doubles `core` of `values`, which are bands of `size` one after the other, into one of `outputs` each.
pub(super) fn double(level: Level, values: &[f32], size: [usize; 2], core: Rect, outputs: &mut [Vec<f32>]) {
    let tile = [0, 1].map(|axis| core.size()[axis].div_ceil(core.size()[axis].div_ceil(TILE[axis])));
    let layout = Layout::around(tile, outputs.len());
    let (steps, pixels) = (layout.steps(), tile.map(|cells| 2 * cells));
    let mut bands: Vec<_> =
        outputs.iter_mut().map(|band| patches(band, 2 * core.size()[0], pixels).into_iter()).collect();
    let tasks =
        core.cut(tile).map(|part| (part, bands.iter_mut().flat_map(Iterator::next).collect::<Vec<_>>()));
    let planes = || vec![vec![0.0; layout.cells() + LANES]; layout.planes()];
    with_scratch(tasks.collect(), planes, |planes, (part, targets)| {
        for (band, values) in values.chunks(size[0] * size[1]).enumerate() {
            pad(values, size, part.start, &mut planes[layout.pixels(band)][..layout.cells()], layout.size[0]);
        }
        steps.iter().for_each(|step| dispatch!(level, simd => run(simd, step, &layout, planes)));
        for (band, (_, mut rows)) in targets.into_iter().enumerate() {
            dispatch!(level, _simd => weave(&planes[layout.pixels(band)..], layout.size[0], &mut rows));
        }
    });
}

/// Fills `plane` with the pixels from a halo before `corner` on. Outside the image stands its nearest pixel.
fn pad(values: &[f32], [width, height]: [usize; 2], corner: [usize; 2], plane: &mut [f32], stride: usize) {
    let (before, left) = (HALO.saturating_sub(corner[0]), corner[0].saturating_sub(HALO));
    for (target, y) in plane.chunks_mut(stride).zip(corner[1]..) {
        let row = &values[y.saturating_sub(HALO).min(height - 1) * width..][..width];
        let count = (width - left).min(stride - before);
        target[..before].fill(row[0]);
        target[before..][..count].copy_from_slice(&row[left..][..count]);
        target[before + count..].fill(row[width - 1]);
    }
}

#[inline(always)]
fn weave(sites: &[Vec<f32>], stride: usize, rows: &mut [&mut [f32]]) {
    for (y, row) in rows.iter_mut().enumerate() {
        let cells = |site: usize| &sites[y % 2 * 2 + site][(y / 2 + HALO) * stride + HALO..];
        for (pair, (&left, &right)) in row.as_chunks_mut().0.iter_mut().zip(cells(0).iter().zip(cells(1))) {
            *pair = [left, right];
        }
    }
}

#[inline(always)]
fn run<S: Simd>(simd: S, step: &Step, layout: &Layout, planes: &mut [Vec<f32>]) {
    let mut numbers = [0.0; 7];
    numbers[..step.numbers.len()].copy_from_slice(&step.numbers);
    macro_rules! each {
        ($inputs:literal -> $outputs:literal, |$values:ident, $old:pat_param| $body:expr) => {
            each::<S, $inputs, $outputs>(
                simd,
                step,
                layout,
                planes,
                #[inline(always)]
                |$values, $old| $body,
            )
        };
    }
    match step.kind {
        Kind::Cubic => each!(4 -> 1, |line, _| [cubic(line)]),
        Kind::Moments if numbers[0] == 0.0 => each!(5 -> 3, |star, _| moments(star)),
        Kind::Moments => each!(5 -> 3, |star, [a, b, c]| {
            let more = moments(star);
            [a + more[0], b + more[1], c + more[2]]
        }),
        Kind::Sum => each!(6 -> 1, |values, _| [sum(values, &numbers)]),
        Kind::Share => each!(18 -> 2, |moments, _| {
            let (apart, leaning) = (sum(moments, &numbers), sum(&moments[6..], &numbers));
            let inverse = f32x16::splat(simd, 1.0) / (apart + sum(&moments[12..], &numbers) * RIDGE + TINY);
            [(leaning * inverse * (numbers[6] / 2.0) + 0.5).max(-0.5).min(1.5), apart * inverse]
        }),
        Kind::Misfit => each!(6 -> 1, |star, _| [mixed(star, star[5]) * numbers[0]]),
        Kind::Relax => each!(12 -> 1, |stars, [pixel]| {
            let gradient = mixed(stars, stars[10]) + mixed(&stars[5..], stars[11]) * FAR_WEIGHT;
            let curvature = arms(stars[10]) * numbers[0] + (arms(stars[11]) + 4.0) * FAR_WEIGHT + 4.0;
            [pixel - gradient * DAMPING / curvature]
        }),
        Kind::Settle => each!(9 -> 1, |values, [pixel]| {
            let (cubic, [a, b, c, d]) = (cubic(values), [values[4], values[5], values[6], values[7]]);
            [(cubic + (pixel - cubic) * values[8]).max(a.min(b).min(c.min(d))).min(a.max(b).max(c.max(d)))]
        }),
    }
}

/// Replaces each vector of the step's outputs by what `make` makes of its inputs and of it.
#[inline(always)]
fn each<S: Simd, const INPUTS: usize, const OUTPUTS: usize>(
    simd: S,
    step: &Step,
    layout: &Layout,
    planes: &mut [Vec<f32>],
    make: impl Fn(&[f32x16<S>; INPUTS], [f32x16<S>; OUTPUTS]) -> [f32x16<S>; OUTPUTS],
) {
    let (count, zero) = ((layout.cells() - 2 * layout.margin()).div_ceil(LANES), f32x16::splat(simd, 0.0));
    let mut taken: [Vec<f32>; OUTPUTS] =
        std::array::from_fn(|at| std::mem::take(&mut planes[step.outputs[at]]));
    let mut inputs: [&[Vector]; INPUTS] = [&[]; _];
    let mut outputs: [&mut [Vector]; OUTPUTS] = std::array::from_fn(|_| Default::default());
    for (at, vectors) in inputs.iter_mut().enumerate() {
        *vectors = &planes[step.inputs[at].plane][step.inputs[at].start..].as_chunks().0[..count];
    }
    for (vectors, plane) in outputs.iter_mut().zip(&mut taken) {
        *vectors = &mut plane[layout.margin()..].as_chunks_mut().0[..count];
    }
    for index in 0..count {
        let (mut values, mut old) = ([zero; INPUTS], [zero; OUTPUTS]);
        for (value, vectors) in values.iter_mut().zip(&inputs) {
            *value = f32x16::from_slice(simd, &vectors[index]);
        }
        for (value, vectors) in old.iter_mut().zip(&outputs) {
            *value = f32x16::from_slice(simd, &vectors[index]);
        }
        for (value, vectors) in make(&values, old).iter().zip(&mut outputs) {
            value.store_slice(&mut vectors[index]);
        }
    }
    step.outputs.iter().zip(taken).for_each(|(&plane, values)| planes[plane] = values);
}

#[inline(always)]
fn cubic<S: Simd>(line: &[f32x16<S>]) -> f32x16<S> {
    let inner = line[1] + line[2];
    inner * 0.5 + (inner - (line[0] + line[3])) * 0.0625
}

#[inline(always)]
fn second_differences<S: Simd>(star: &[f32x16<S>]) -> [f32x16<S>; 2] {
    let twice = star[0] + star[0];
    [twice - (star[1] + star[2]), twice - (star[3] + star[4])]
}

#[inline(always)]
fn mixed<S: Simd>(star: &[f32x16<S>], share: f32x16<S>) -> f32x16<S> {
    let [a, b] = second_differences(star);
    b + (a - b) * share
}

#[inline(always)]
fn moments<S: Simd>(star: &[f32x16<S>]) -> [f32x16<S>; 3] {
    let [a, b] = second_differences(star);
    let weight = f32x16::splat(a.simd, 1.0) / (a.abs() + b.abs() + TINY);
    let (first, second) = (a * weight * a, b * weight * b);
    [(a - b) * weight * (a - b), second - first, first + second]
}

#[inline(always)]
fn sum<S: Simd>(values: &[f32x16<S>], weights: &[f32; 7]) -> f32x16<S> {
    let mut sum = values[0] * weights[0];
    for at in 1..6 {
        sum += values[at] * weights[at];
    }
    sum
}

/// The sum of the squared weights of a star's four arms.
#[inline(always)]
fn arms<S: Simd>(share: f32x16<S>) -> f32x16<S> {
    (share - 1.0) * share * 4.0 + 2.0
}
