//! Tests whether the cameras belong to the photos. It runs on the host for both devices, at the coarse level.
//!
//! Edges and smooth areas find some match along any epipolar line, and two photos then agree on a surface that is not
//! there. A corner tells the two cases apart. A true match is better than any a pixel beside the line, whereas about half of
//! all chance matches are not.

use nalgebra::{Matrix2, SVector, Vector2};
use tiepoint_image::bilinear::{Cell, interpolate};
use tiepoint_scene::DepthPixel;

use super::plane::Plane;
use crate::picture::Level;
use crate::transfer::{Pinhole, Transfer};

/// One corner is taken from each of about so many squares.
const SQUARES: usize = 800;
/// Only the stronger share of those is tested.
const TESTED_SHARE: f64 = 0.8;
/// A window reaches so many pixels from its centre.
const REACH: i32 = 3;
const SIDE: usize = 2 * REACH as usize + 1;
/// A corner that correlates less has no say: it may be hidden, or in water or foliage.
const MIN_CORRELATION: f32 = 0.85;
/// From the strongest corner on, one that matches best on the line counts 1, and one that does beside it takes away
/// more. The source fits once that sum reaches the lead, which chance does less than once in 100 times.
const COST_OF_BESIDE: i32 = 4;
const MIN_LEAD: i32 = 10;
/// Nor has one whose correlations on the line and beside it differ by less than this. It lies on an edge.
const MIN_MARGIN: f32 = 0.02;

/// The grey levels of a window, less their mean, with a length of 1.
type Window = SVector<f32, { SIDE * SIDE }>;

/// Whether the corners of a `picture` are where its depth `map` puts them, in at least one of the `sources`.
pub(super) fn fits_any_source<'a>(
    camera: &Pinhole,
    picture: &Level,
    map: &[DepthPixel],
    mut sources: impl Iterator<Item = (Transfer, &'a Level)>,
) -> bool {
    let corners = corners(camera, picture);
    sources.any(|(transfer, source)| {
        let test = |&at: &[i32; 2]| {
            let (pixel, at) = (&map[camera.index(at)], Vector2::from(at).cast());
            pixel
                .is_valid()
                .then(|| is_on_line(picture, at, &Plane::of_pixel(camera, at, pixel), &transfer, source))?
        };
        let mut leads = corners.iter().filter_map(test).scan(0, |lead, is_on_line| {
            *lead += if is_on_line { 1 } else { -COST_OF_BESIDE };
            Some(*lead)
        });
        leads.any(|lead| lead >= MIN_LEAD)
    })
}

/// The pixels at which the lesser eigenvalue of the structure tensor is greatest, all over the `picture`, the strongest first.
fn corners(camera: &Pinhole, picture: &Level) -> Vec<[i32; 2]> {
    let strength = |[x, y]: [i32; 2]| {
        let luma = |across: i32, down: i32| f32::from(picture.at([x + across, y + down]).luma);
        let gradients = [[-1, -1], [1, -1], [0, 0], [-1, 1], [1, 1]]
            .map(|[x, y]| Vector2::new(luma(x + 1, y) - luma(x - 1, y), luma(x, y + 1) - luma(x, y - 1)));
        let tensor: Matrix2<f32> = gradients.iter().map(|gradient| gradient * gradient.transpose()).sum();
        tensor.determinant() / (tensor.trace() + 1.0)
    };
    let side = (camera.pixel_count() / SQUARES).isqrt().max(SIDE / 2) as i32;
    let starts = |axis: usize| (REACH..camera.size[axis] - REACH - side).step_by(side as usize);
    let strongest = |[left, top]: [i32; 2]| {
        let steps = (0..side).step_by((side as usize).div_ceil(SIDE));
        let pixels =
            steps.clone().flat_map(|down| steps.clone().map(move |across| [left + across, top + down]));
        pixels.map(|at| (strength(at), at)).max_by(|a, b| a.0.total_cmp(&b.0))
    };
    let squares = starts(1).flat_map(|top| starts(0).map(move |left| [left, top]));
    let has_data =
        |&(_, at): &(f32, [i32; 2])| window(picture, |offset| Vector2::from(at).cast() + offset).is_some();
    let mut corners: Vec<_> = squares.filter_map(strongest).filter(has_data).collect();
    corners.sort_by(|a, b| b.0.total_cmp(&a.0));
    corners.iter().take((corners.len() as f64 * TESTED_SHARE) as usize).map(|corner| corner.1).collect()
}

/// Whether a corner matches the `source` best on its epipolar line; `None` if it does not match there at all.
fn is_on_line(
    picture: &Level,
    at: Vector2<f32>,
    plane: &Plane,
    transfer: &Transfer,
    source: &Level,
) -> Option<bool> {
    let (own, landing) = (window(picture, |offset| at + offset)?, transfer.land(at, plane.inverse_depth)?);
    let axes = [0, 1].map(|axis| transfer.homography.column(axis) + transfer.epipole * plane.gradient[axis]);
    let warp = Matrix2::from_columns(&axes.map(|change| Transfer::motion(&landing, change)));
    // Steps of one pixel in whichever picture has the wider ones.
    let along =
        Transfer::motion(&landing, transfer.epipole).normalize() * warp.determinant().abs().sqrt().max(1.0);
    let correlation =
        |shift: Vector2<f32>| Some(window(source, |offset| landing.pixel + shift + warp * offset)?.dot(&own));
    let on_line = correlation(Vector2::zeros()).filter(|&on_line| on_line >= MIN_CORRELATION)?;
    let beside = [-1.0, 1.0].into_iter().flat_map(|side| {
        [-1.0, 0.0, 1.0].map(|steps| Vector2::new(-along.y, along.x) * side + along * steps)
    });
    let margin = on_line - beside.filter_map(correlation).reduce(f32::max)?;
    (margin.abs() >= MIN_MARGIN).then_some(margin > 0.0)
}

/// With each sample at the `place` of its offset; `None` if one has no data, or all are equal.
fn window(level: &Level, place: impl Fn(Vector2<f32>) -> Vector2<f32>) -> Option<Window> {
    let mut levels = Window::zeros();
    for (index, grey) in levels.iter_mut().enumerate() {
        let offset = Vector2::new(index % SIDE, index / SIDE).cast::<f32>().add_scalar(-REACH as f32);
        let cell = Cell::inside([level.stride, level.size[1]], place(offset).into())?;
        let lumas = cell.corners(&level.pixels).map(|pixel| f32::from(pixel.luma));
        *grey = (!lumas.contains(&0.0)).then(|| interpolate(lumas, cell.fractions))?;
    }
    levels.add_scalar(-levels.mean()).try_normalize(1.0)
}
