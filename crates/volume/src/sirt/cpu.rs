//! The steps on the CPU. Places and weights are found once for a group's slices, which lie in SIMD lanes.

use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use rayon::prelude::*;

use super::geometry::{Geometry, LANES, Lanes, Tilt};
use super::slab::{Projector, Slab, Spreading};

/// Neighbouring tilts that are projected together, while the same lines are in the cache.
const FAN: usize = 4;
/// Lines, or tilts, that are summed in registers.
const DEPTH: usize = 8;
/// Rays, or voxels, whose places are found together.
const RUN: usize = 16;
/// Rows of voxels that are corrected together, while the same rays are in the cache.
const ROWS: usize = 8;

/// For each of a run, the first of two neighbours to read, and their weights.
#[derive(Clone, Copy, Default)]
struct Taps {
    first: [i32; RUN],
    weights: [[f32; RUN]; 2],
}

impl Taps {
    #[inline(always)]
    fn at<S: Simd>(simd: S, place: impl Fn(f32) -> f32, end: f32, weights: impl Fn(f32) -> [f32; 2]) -> Self {
        let mut places = [0.0; RUN];
        (0..RUN).for_each(|index| places[index] = place(index as f32));
        let places = f32x16::from_slice(simd, &places).max(0.0).min(end);
        let whole: fearless_simd::i32x16<S> = places.to_int();
        let fractions: [f32; RUN] = (places - whole.to_float::<f32x16<S>>()).into();
        let mut taps = Self { first: whole.into(), ..Self::default() };
        for (index, fraction) in fractions.into_iter().enumerate() {
            [taps.weights[0][index], taps.weights[1][index]] = weights(fraction);
        }
        taps
    }
}

/// Adds to each of `sums` what its `taps` read from `values`, where a tap's row starts and steps as `rows` says.
#[inline(always)]
fn add_taps<S: Simd>(
    simd: S,
    sums: &mut [Lanes],
    taps: &[Taps],
    values: &[Lanes],
    [start, next, step]: [usize; 3],
) {
    let halves =
        |lanes: &Lanes| [f32x16::from_slice(simd, &lanes.0[..16]), f32x16::from_slice(simd, &lanes.0[16..])];
    for (index, sum) in sums.iter_mut().enumerate().take(RUN) {
        let mut parts = [halves(sum), [f32x16::splat(simd, 0.0); 2]];
        for (row, taps) in taps.iter().enumerate() {
            let at = start + row * next + taps.first[index] as usize * step;
            for (side, part) in parts.iter_mut().enumerate() {
                let ([low, high], weight) = (halves(&values[at + side * step]), taps.weights[side][index]);
                *part = [low.mul_add(weight, part[0]), high.mul_add(weight, part[1])];
            }
        }
        (parts[0][0] + parts[1][0]).store_slice(&mut sum.0[..16]);
        (parts[0][1] + parts[1][1]).store_slice(&mut sum.0[16..]);
    }
}

/// Adds the lines from `first` on to the `rays` of one tilt.
#[inline(always)]
fn project_lines<S: Simd>(simd: S, tilt: &Tilt, first: usize, voxels: &[Lanes], rays: &mut [Lanes]) {
    let count = (tilt.lines as usize).saturating_sub(first).min(DEPTH);
    let (mut taps, line_stride) = ([Taps::default(); DEPTH], tilt.line_stride as usize);
    for (run, sums) in rays.chunks_mut(RUN).enumerate().filter(|_| count > 0) {
        let crossing = |ray: f32, line: usize| tilt.crossing((run * RUN) as f32 + ray, (first + line) as f32);
        let last = (RUN - 1) as f32;
        let corners =
            [crossing(0.0, 0), crossing(0.0, count - 1), crossing(last, 0), crossing(last, count - 1)];
        if corners.iter().all(|&at| at <= 0.0) || corners.iter().all(|&at| at >= tilt.end) {
            continue;
        }
        for (line, taps) in taps[..count].iter_mut().enumerate() {
            *taps =
                Taps::at(simd, |ray| crossing(ray, line), tilt.end, |fraction| [1.0 - fraction, fraction]);
        }
        add_taps(
            simd,
            sums,
            &taps[..count],
            voxels,
            [(first + 1) * line_stride, line_stride, tilt.stride as usize],
        );
    }
}

/// Turns the sums in `rays` into corrections, and returns the sum of their squared misfits.
#[inline(always)]
fn weigh(tilt: &Tilt, rays: &mut [Lanes], measured: &[Lanes], weights: &[f32]) -> f64 {
    let mut squares = [0.0; LANES];
    for ((ray, measured), weight) in rays.iter_mut().zip(measured).zip(weights) {
        for ((value, measured), square) in ray.0.iter_mut().zip(measured.0).zip(&mut squares) {
            let misfit = if measured.is_nan() { 0.0 } else { measured - *value * tilt.length };
            *square += misfit * misfit;
            *value = misfit * weight;
        }
    }
    squares.into_iter().map(f64::from).sum()
}

pub(super) fn compare(level: Level, projector: &Projector, slab: &mut Slab) -> Vec<f64> {
    let (geometry, groups, weights) = (projector.geometry, slab.groups, projector.ray_weights.host());
    let (pitch, width, measured, voxels) =
        (geometry.pitch(), geometry.width, slab.measured.host(), slab.voxels.host());
    let fans =
        slab.corrections.host_mut().par_chunks_mut(FAN * groups * pitch).zip(geometry.tilts.par_chunks(FAN));
    let compare_fan = |(fan, (rays, tilts)): (usize, (&mut [Lanes], &[Tilt]))| {
        bytemuck::fill_zeroes(rays);
        let mut misfits = vec![0.0; groups];
        for (group, voxels) in voxels.chunks(geometry.area()).enumerate() {
            let row = |tilt: usize| (tilt * groups + group) * pitch + 1;
            dispatch!(level, simd => {
                for first in (0..width.max(geometry.thickness)).step_by(DEPTH) {
                    for (index, tilt) in tilts.iter().enumerate() {
                        project_lines(simd, tilt, first, voxels, &mut rays[row(index)..][..width]);
                    }
                }
                for (index, tilt) in tilts.iter().enumerate() {
                    let (rays, number) = (&mut rays[row(index)..][..width], fan * FAN + index);
                    misfits[group] += weigh(tilt, rays, &measured[row(number)..], &weights[number * width..]);
                }
            });
        }
        misfits
    };
    let by_fan: Vec<_> = fans.enumerate().map(compare_fan).collect();
    (0..groups).map(|group| by_fan.iter().map(|fan| fan[group]).sum()).collect()
}

/// The backprojection of `rays`, whose tilts lie `next` apart, in the rows and the run that start at `corner`.
#[inline(always)]
fn tile_sums<S: Simd>(
    simd: S,
    tilts: &[Tilt],
    rays: &[Lanes],
    next: usize,
    end: f32,
    corner: [usize; 2],
) -> [[Lanes; RUN]; ROWS] {
    let (mut sums, mut taps) = ([[Lanes([0.0; LANES]); RUN]; ROWS], [Taps::default(); DEPTH]);
    for (batch, tilts) in tilts.chunks(DEPTH).enumerate() {
        for (row, sums) in sums.iter_mut().enumerate() {
            for (tilt, taps) in tilts.iter().zip(&mut taps) {
                let shadow = |x: f32| tilt.shadow(corner[0] as f32 + x, (corner[1] + row) as f32);
                *taps = Taps::at(simd, shadow, end, |fraction| tilt.weights(fraction));
            }
            add_taps(simd, sums, &taps[..tilts.len()], rays, [batch * DEPTH * next, next, 1]);
        }
    }
    sums
}

pub(super) fn spread(level: Level, geometry: &Geometry, spreading: &Spreading, slab: &mut Slab, floor: f32) {
    let (pitch, width, tilts) = (geometry.pitch(), geometry.width, spreading.tilts.host());
    for (group, voxels) in slab.voxels.host_mut().chunks_mut(geometry.area()).enumerate() {
        let (rays, next) = (&slab.corrections.host()[group * pitch..], slab.groups * pitch);
        let bands = voxels[pitch..]
            .par_chunks_mut(ROWS * pitch)
            .zip(spreading.voxel_weights.host().par_chunks(ROWS * width));
        bands.enumerate().for_each(|(band, (voxels, weights))| {
            dispatch!(level, simd => for x in (0..width).step_by(RUN) {
                let sums = tile_sums(simd, tilts, rays, next, (width + 1) as f32, [x, band * ROWS]);
                for ((row, weights), sums) in voxels.chunks_mut(pitch).zip(weights.chunks(width)).zip(&sums) {
                    for ((voxel, weight), sum) in row[x + 1..].iter_mut().zip(&weights[x..]).zip(sums) {
                        for (value, sum) in voxel.0.iter_mut().zip(sum.0) {
                            *value = (*value + weight * sum).max(floor);
                        }
                    }
                }
            });
        });
    }
}

/// The ramp's weights sum to zero, so it is applied to differences from the ray itself: one without data adds nothing.
#[inline(always)]
fn filter_row(ramp: &[[f32; 2]], share: f32, measured: &[Lanes], filtered: &mut [Lanes]) {
    let last = measured.len() - 1;
    for (ray, (own, filtered)) in measured.iter().zip(filtered).enumerate() {
        let mut sums = [0.0; LANES];
        let mut add = |other: usize, weight: f32| {
            for ((sum, other), own) in sums.iter_mut().zip(&measured[other].0).zip(&own.0) {
                *sum += if (other - own).is_nan() { 0.0 } else { weight * (other - own) };
            }
        };
        for other in (1 - ray % 2..=last).step_by(2) {
            add(other, ramp[ray.abs_diff(other)][0]);
        }
        add(0, ramp[ray][1]);
        add(last, ramp[last - ray][1]);
        filtered.0 = sums.map(|sum| sum * share);
    }
}

pub(super) fn filter(level: Level, geometry: &Geometry, ramp: &[[f32; 2]], slab: &mut Slab) {
    let (pitch, width) = (geometry.pitch(), geometry.width);
    let rows = slab.corrections.host_mut().par_chunks_mut(pitch).zip(slab.measured.host().par_chunks(pitch));
    rows.enumerate().for_each(|(row, (filtered, measured))| {
        let share = geometry.tilts[row / slab.groups].share;
        dispatch!(level, _simd => filter_row(ramp, share, &measured[1..=width], &mut filtered[1..=width]));
    });
}
