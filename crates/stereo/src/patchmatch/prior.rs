//! The planes from which the second round starts. It runs on the host for both devices, as the coarse map is small.
//!
//! A pixel that other photos confirm keeps its plane. Any other looks for the nearest confirmed pixel in each of eight
//! directions. If nearly all of those lie in one plane, it is probably on a blank wall or roof, and takes that plane.

use nalgebra::{Matrix3, Vector2, Vector3};
use rayon::prelude::*;
use tiepoint_core::{Context, Result};
use tiepoint_scene::DepthPixel;

use super::Stage;
use super::plane::{Field, Hypothesis, Plane};
use crate::knob;
use crate::transfer::Pinhole;

/// In the order in which they lie around a pixel.
const DIRECTIONS: [[i32; 2]; 8] = [[1, 0], [1, 1], [0, 1], [-1, 1], [-1, 0], [-1, -1], [0, -1], [1, -1]];

/// From a view's `coarse` map, and the part of it that is `confirmed`.
pub(super) fn planar_prior(
    context: &Context,
    stage: &Stage,
    coarse: &[DepthPixel],
    confirmed: &[DepthPixel],
) -> Result<Field> {
    let (camera, layout) = (&stage.camera, stage.layout);
    let steps: Vec<_> =
        DIRECTIONS.par_iter().map(|&direction| steps_to_confirmed(camera, confirmed, direction)).collect();
    let (tolerance, min_anchors) = (knob("P_TOL", 0.3) * stage.disparity_unit, knob("P_MIN", 7.0) as usize);
    let filled_confidence = (255.0 * knob("P_CONF", 0.7)) as u8;
    let hypothesis = |[x, y]: [i32; 2]| {
        let (index, at) = (camera.index([x, y]), Vector2::new(x, y).cast());
        let own = |pixel: &DepthPixel, confidence| Hypothesis {
            plane: Plane::of_pixel(camera, at, pixel),
            confidence,
            ..Default::default()
        };
        if confirmed[index].is_valid() {
            return own(&confirmed[index], coarse[index].confidence);
        }
        let anchors = std::array::from_fn(|way| {
            let [across, down] = DIRECTIONS[way].map(|step| step * i32::from(steps[way][index]));
            let anchor = confirmed[camera.index([x + across, y + down])];
            anchor.is_valid().then(|| Vector3::new(across as f32, down as f32, anchor.inverse_depth))
        });
        match common_plane(anchors, tolerance, min_anchors) {
            Some(plane) => Hypothesis { plane, confidence: filled_confidence, ..Default::default() },
            None => own(&coarse[index], 0),
        }
    };
    let stored = |index: usize| {
        let (row, column) =
            ((index / layout.columns as usize) as i32, (index % layout.columns as usize) as i32);
        let (colour, y) = (row / layout.rows, row % layout.rows);
        let at = [2 * column + ((y + colour) & 1), y];
        if camera.has(at) { hypothesis(at) } else { Hypothesis::default() }
    };
    let hypotheses = (0..2 * layout.half()).into_par_iter().with_min_len(1 << 12).map(stored).collect();
    Ok(Field { layout, hypotheses: context.adopt(hypotheses)? })
}

/// For each pixel, the steps in a `direction` to the next valid one; 0 if there is none.
fn steps_to_confirmed(camera: &Pinhole, confirmed: &[DepthPixel], direction: [i32; 2]) -> Vec<u16> {
    let mut steps = vec![0_u16; confirmed.len()];
    let against = |axis: usize| {
        let (side, is_reversed) = (camera.size[axis], direction[axis] > 0);
        (0..side).map(move |at| if is_reversed { side - 1 - at } else { at })
    };
    for y in against(1) {
        for x in against(0) {
            let next = [x + direction[0], y + direction[1]];
            if camera.has(next) {
                let (is_valid, further) =
                    (confirmed[camera.index(next)].is_valid(), steps[camera.index(next)]);
                steps[camera.index([x, y])] = if is_valid { 1 } else { further + u16::from(further > 0) };
            }
        }
    }
    steps
}

/// The plane within `tolerance` of at least `min_anchors` of the `anchors`, which are offsets with their inverse depths.
fn common_plane(anchors: [Option<Vector3<f32>>; 8], tolerance: f32, min_anchors: usize) -> Option<Plane> {
    let anchors = anchors.iter().flatten();
    if anchors.clone().count() < min_anchors {
        return None;
    }
    let mut points = [Vector3::zeros(); 8];
    let mut count = points.iter_mut().zip(anchors).map(|(point, anchor)| *point = *anchor).count();
    while count >= min_anchors {
        let terms =
            points[..count].iter().map(|point| (point.xy().push(1.0).cast::<f64>(), f64::from(point.z)));
        let (normal, right) = terms
            .fold((Matrix3::zeros(), Vector3::zeros()), |(normal, right), (row, value)| {
                (normal + row * row.transpose(), right + row * value)
            });
        let fit: Vector3<f32> = (normal.try_inverse()? * right).cast();
        let plane = Plane { inverse_depth: fit.z, gradient: fit.xy() };
        let misses =
            points[..count].iter().map(|point| (plane.moved(point.xy()).inverse_depth - point.z).abs());
        let (worst, miss) = misses.enumerate().max_by(|a, b| a.1.total_cmp(&b.1))?;
        if miss < tolerance {
            return Some(plane);
        }
        count -= 1;
        points.swap(worst, count);
    }
    None
}
