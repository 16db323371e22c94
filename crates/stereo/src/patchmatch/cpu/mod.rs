//! PatchMatch on the CPU. A window's samples are the lanes of vectors, and all decisions are taken for one pixel at a
//! time, so that a plane which cannot win costs little. The kernels follow these files step by step.

mod search;
mod sources;
mod window;

use fearless_simd::{Level, dispatch};
use nalgebra::Vector2;
use rayon::prelude::*;
use tiepoint_scene::DepthPixel;

use self::search::Sweep;
use super::plane::{Field, Hypothesis, Layout, Plane};
use super::settings::Moves;
use super::stage::{Inputs, Prior, Stage, Voids};
use crate::transfer::{Pinhole, depth_pixel};

/// One thread takes at least this many rows, whose windows overlap.
const MIN_ROWS: usize = 4;
/// One of each pair of pixels that a depth is averaged with.
const SMOOTHING_OFFSETS: [[i32; 2]; 4] = [[2, 0], [2, 2], [0, 2], [-2, 2]];

/// The hypothesis of the `prior` for a pixel of the level that is searched.
#[inline(always)]
fn inherited(prior: &Prior, [x, y]: [i32; 2]) -> Hypothesis {
    let parent =
        prior.field.hypotheses.host()[prior.field.layout.index([x >> prior.halvings, y >> prior.halvings])];
    if prior.halvings == 0 {
        return parent;
    }
    let halved = Plane { gradient: parent.plane.gradient * 0.5, ..parent.plane };
    Hypothesis { plane: halved.moved(Vector2::new((x & 1) as f32 - 0.5, (y & 1) as f32 - 0.5)), ..parent }
}

/// The columns of the pixels of one `colour` in the row `y`.
fn columns(camera: &Pinhole, colour: i32, y: i32) -> impl Iterator<Item = i32> {
    ((y + colour) & 1..camera.size[0]).step_by(2)
}

/// Fills the `field` from the prior. Without one, it stays at infinity, where no source sees it.
pub(super) fn start(inputs: &Inputs, field: &mut Field) {
    let (Some(prior), Layout { columns: width, rows }) = (&inputs.prior, field.layout) else { return };
    field.hypotheses.host_mut().par_chunks_mut(width as usize).enumerate().for_each(|(row, hypotheses)| {
        let (colour, y) = (row as i32 / rows, row as i32 % rows);
        let pixels = hypotheses.iter_mut().zip(columns(&inputs.stage.camera, colour, y));
        pixels.for_each(|(hypothesis, x)| *hypothesis = inherited(prior, [x, y]));
    });
}

/// Improves the pixels of one `colour`.
pub(super) fn sweep(level: Level, inputs: &Inputs, moves: &Moves, colour: i32, seed: u32, field: &mut Field) {
    let layout = field.layout;
    let (first, second) = field.hypotheses.host_mut().split_at_mut(layout.half());
    let (own, other) = if colour == 0 { (first, second) } else { (second, first) };
    let sweep = Sweep::new(inputs, moves, seed, other);
    own.par_chunks_mut(layout.columns as usize).enumerate().with_min_len(MIN_ROWS).for_each(
        |(y, hypotheses)| {
            let pixels = hypotheses.iter_mut().zip(columns(&inputs.stage.camera, colour, y as i32));
            dispatch!(level, simd => for (hypothesis, x) in pixels {
                *hypothesis = sweep.visit(simd, [x, y as i32], *hypothesis);
            });
        },
    );
}

/// The inverse depth of a pixel's `plane`, averaged with the pairs of opposite pixels that lie on it.
///
/// They are the edge of its window, so this takes away noise and hardly any detail. A pair's mean does not depend on the slant.
#[inline]
fn smoothed(stage: &Stage, field: &Field, [x, y]: [i32; 2], plane: &Plane) -> f32 {
    if stage.costs.smoothing_range == 0.0 {
        return plane.inverse_depth;
    }
    let (hypotheses, scale) =
        (field.hypotheses.host(), 1.0 / (stage.costs.smoothing_range * stage.disparity_unit));
    let (mut total, mut sum) = (1.0, 0.0);
    for [across, down] in SMOOTHING_OFFSETS {
        let pair = [[x + across, y + down], [x - across, y - down]];
        if stage.camera.has(pair[0]) && stage.camera.has(pair[1]) {
            let [ahead, behind] =
                pair.map(|at| hypotheses[field.layout.index(at)].plane.inverse_depth - plane.inverse_depth);
            let rise = plane.gradient.dot(&Vector2::new(across as f32, down as f32));
            let weight = (1.0 - (ahead - rise).abs().max((behind + rise).abs()) * scale).max(0.0);
            (total, sum) = (total + 2.0 * weight, sum + weight * (ahead + behind));
        }
    }
    plane.inverse_depth + sum / total
}

/// The hypotheses that have some confidence and are no fringe, as a depth map's pixels.
pub(super) fn finish(inputs: &Inputs, field: &Field, voids: Option<&Voids>) -> Vec<DepthPixel> {
    let (Stage { camera, costs, .. }, picture) = (&inputs.stage, inputs.reference.host(inputs.level).0);
    let is_fringe = |[x, y]: [i32; 2]| {
        voids.is_some_and(|Voids { colours, halvings, width }| {
            let void = colours.host()[((y >> halvings) * width + (x >> halvings)) as usize];
            void.luma != 0 && void.difference(picture.at([x, y])) < costs.void_range
        })
    };
    let mut pixels = bytemuck::zeroed_vec::<DepthPixel>(camera.pixel_count());
    pixels.par_chunks_mut(camera.size[0] as usize).enumerate().for_each(|(y, row)| {
        for (pixel, at) in row.iter_mut().zip((0..).map(|x| [x, y as i32])) {
            let Hypothesis { plane, confidence, .. } = field.hypotheses.host()[field.layout.index(at)];
            if u32::from(confidence) >= costs.min_confidence && plane.inverse_depth > 0.0 && !is_fringe(at) {
                let normal =
                    plane.normal(camera, &camera.ray(Vector2::from(at).cast())) / plane.inverse_depth;
                *pixel = depth_pixel(smoothed(&inputs.stage, field, at, &plane), normal, confidence);
            }
        }
    });
    pixels
}
