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
use super::{Inputs, Prior};
use crate::transfer::Pinhole;

/// One thread takes at least this many rows, whose windows overlap.
const MIN_ROWS: usize = 4;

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

/// The hypotheses with at least `min_confidence`, as a depth map's pixels.
pub(super) fn finish(
    stage: &super::Stage,
    (pyramid, level): (&crate::Pyramid, usize),
    voids: &super::Voids,
    field: &Field,
    min_confidence: u32,
) -> Vec<DepthPixel> {
    let camera = &stage.camera;
    let reach = crate::knob("SR", 2.0) as i32;
    let step = crate::knob("SS", 1.0) as i32;
    let ex = crate::knob("SEX", 0.5);
    let ridge = crate::knob("RIDGE", 1.0);
    let mut pixels = bytemuck::zeroed_vec::<DepthPixel>(camera.pixel_count());
    pixels.par_chunks_mut(camera.size[0] as usize).enumerate().for_each(|(y, row)| {
        for (x, pixel) in row.iter_mut().enumerate() {
            let Hypothesis { plane, confidence, .. } =
                field.hypotheses.host()[field.layout.index([x as i32, y as i32])];
            let void =
                voids.colours.host()[(y >> voids.halvings) * voids.width as usize + (x >> voids.halvings)];
            let is_void = void.luma != 0
                && stage.costs.colour_difference(void, pyramid.host(level).0.row(y)[x])
                    < stage.costs.void_range;
            if !is_void && u32::from(confidence) >= min_confidence && plane.inverse_depth > 0.0 {
                let mut plane = plane;
                if stage.costs.smooth_tol > 0.0 {
                    let tol = stage.costs.smooth_tol * stage.disparity_unit;
                    let (mut sw, mut sd, mut sg, mut sxx) =
                        (0.0, 0.0, Vector2::zeros(), Vector2::repeat(ridge));
                    let mut mg = Vector2::zeros();
                    for dy in -reach..=reach {
                        for dx in -reach..=reach {
                            let at = [x as i32 + dx * step, y as i32 + dy * step];
                            if !camera.has(at) {
                                continue;
                            }
                            let o = field.hypotheses.host()[field.layout.index(at)];
                            let off = Vector2::new(dx * step, dy * step).cast::<f32>();
                            let d = o.plane.inverse_depth - plane.moved(off).inverse_depth;
                            let w = (1.0 - d.abs() / tol).max(0.0) * f32::from(o.confidence) / 255.0;
                            sw += w;
                            sd += w * (d - ex * (o.plane.gradient - plane.gradient).dot(&off));
                            sg += off * (w * d);
                            sxx += off.component_mul(&off) * w;
                            mg += o.plane.gradient * w;
                        }
                    }
                    plane.inverse_depth += sd / sw;
                    plane.gradient = (plane.gradient + sg.component_div(&sxx)) * 0.5 + mg / sw * 0.5;
                }
                let normal =
                    plane.normal(camera, &camera.ray(Vector2::new(x, y).cast())) / plane.inverse_depth;
                let stored = (normal.normalize() * DepthPixel::NORMAL_LENGTH)
                    .map(|part| (part + 0.5_f32.copysign(part)) as i8);
                *pixel = DepthPixel { inverse_depth: plane.inverse_depth, normal: stored.into(), confidence };
            }
        }
    });
    pixels
}
