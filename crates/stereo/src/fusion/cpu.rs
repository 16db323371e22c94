//! Fusion on the CPU. `kernel.cu` follows it step by step.

use fearless_simd::{Level, dispatch};
use nalgebra::{Vector2, Vector3};
use rayon::prelude::*;
use tiepoint_scene::DepthPixel;

use super::{DeviceMap, Rules, Witness};
use crate::transfer::{Pinhole, depth_pixel};

/// The company of a point is counted up to this many pixels away, at every second pixel.
const COMPANY_REACH: i32 = 4;
/// A pixel keeps a point company if it lies within so many times its distance of the point's plane.
const MAX_COMPANY_SLOPE: f32 = 0.7;

/// The confirmed pixels, and whether each is the reference's own.
pub(super) fn fuse(
    simd: Level,
    rules: &Rules,
    camera: &Pinhole,
    map: &DeviceMap,
    sources: &[(Witness, &DeviceMap)],
) -> (Vec<DepthPixel>, Vec<u8>) {
    let (width, count) = (map.size[0], camera.pixel_count());
    let sources: Vec<_> = sources.iter().map(|(witness, map)| (witness, map.pixels.host())).collect();
    let (mut confirmed, mut is_own) = (bytemuck::zeroed_vec::<DepthPixel>(count), vec![0_u8; count]);
    let rows = confirmed
        .par_chunks_mut(width)
        .zip(is_own.par_chunks_mut(width))
        .zip(map.pixels.host().par_chunks(width));
    rows.enumerate().for_each(|(y, ((confirmed, is_own), pixels))| {
        dispatch!(simd, _ => for (x, &pixel) in pixels.iter().enumerate() {
            if pixel.is_valid() && let Some(found) = confirm(rules, camera, Vector2::new(x, y).cast(), pixel, &sources) {
                (confirmed[x], is_own[x]) = (found.0, found.1.into());
            }
        });
    });
    let mut kept = bytemuck::zeroed_vec::<DepthPixel>(count);
    kept.par_chunks_mut(width).zip(is_own.par_chunks_mut(width)).enumerate().for_each(
        |(y, (kept, is_own))| {
            dispatch!(simd, _ => for (x, &pixel) in confirmed[y * width..][..width].iter().enumerate() {
                if pixel.is_valid() && has_company(rules, camera, &confirmed, [x as i32, y as i32]) {
                    kept[x] = pixel;
                } else {
                    is_own[x] = 0;
                }
            });
        },
    );
    (kept, is_own)
}

/// The mean of the views that agree on a `pixel`, and whether it is the reference's own; `None` if too few do.
#[inline(always)]
fn confirm(
    rules: &Rules,
    camera: &Pinhole,
    at: Vector2<f32>,
    pixel: DepthPixel,
    sources: &[(&Witness, &[DepthPixel])],
) -> Option<(DepthPixel, bool)> {
    let (ray, normal, inverse_depth) = (camera.ray(at), pixel.unit_normal(), pixel.inverse_depth);
    let own_density = density(&normal, &ray, inverse_depth);
    let (mut depth_sum, mut normal_sum, mut doubt) = (inverse_depth, normal, 1.0);
    let (mut confirmations, mut contradictions, mut last_photo, mut is_own) = (0, 0, u32::MAX, true);
    for (witness, map) in sources {
        let transfer = &witness.transfer;
        let Some(landing) = transfer.land(at, inverse_depth) else { continue };
        let (nearest, disparity) = (landing.nearest(), inverse_depth * transfer.parallax(&landing));
        let other = map[transfer.source.index(nearest)];
        if !other.is_valid() {
            continue;
        }
        // Where the ray meets the source's plane, as a share of its own inverse depth.
        let other_ray = transfer.source.ray(Vector2::from(nearest).cast());
        let other_normal = witness.reference_from_source * other.unit_normal();
        let distance =
            other.unit_normal().dot(&other_ray) / other.inverse_depth + other_normal.dot(&witness.centre);
        let other_depth = other_normal.dot(&ray) / distance;
        let tolerance = (rules.max_disparity_error / disparity).min(rules.max_relative_error);
        let has_say = disparity >= rules.min_angle * transfer.source.focal.x && witness.photo != last_photo;
        if (other_depth - inverse_depth).abs() < tolerance * inverse_depth
            && other_normal.dot(&normal) > rules.min_normal_cosine
        {
            let other_density = density(&other.unit_normal(), &other_ray, other.inverse_depth);
            is_own &= other_density * witness.claim * witness.claim <= own_density;
            if has_say {
                (confirmations, last_photo) = (confirmations + 1, witness.photo);
                (depth_sum, normal_sum) = (depth_sum + other_depth, normal_sum + other_normal);
                doubt *= 1.0 - f32::from(other.confidence) / 255.0;
            }
        } else if has_say {
            let free_depth = other.inverse_depth * (1.0 + rules.contradiction_margin * tolerance);
            contradictions +=
                i32::from(inverse_depth * landing.depth_ratio > free_depth && other_depth < inverse_depth);
        }
    }
    let confidence = f32::from(pixel.confidence) / 255.0;
    let is_in_range = (rules.lone_inverse_depths[0]..rules.lone_inverse_depths[1]).contains(&inverse_depth);
    let is_sure =
        confirmations > 1 || is_in_range && confidence.min(1.0 - doubt) >= rules.min_lone_confidence;
    (confirmations > contradictions && is_sure).then(|| {
        let share = (confirmations - contradictions) as f32 / (confirmations as f32 + 0.5);
        (
            depth_pixel(
                depth_sum / (confirmations + 1) as f32,
                normal_sum,
                (255.0 * confidence * share + 0.5) as u8,
            ),
            is_own,
        )
    })
}

/// The pixels on a unit of surface, for a focal length of 1.
#[inline(always)]
fn density(normal: &Vector3<f32>, ray: &Vector3<f32>, inverse_depth: f32) -> f32 {
    normal.dot(ray).abs() * inverse_depth * inverse_depth
}

/// Whether enough pixels around one lie on its surface. Specks are chance agreements.
#[inline(always)]
fn has_company(rules: &Rules, camera: &Pinhole, map: &[DepthPixel], [x, y]: [i32; 2]) -> bool {
    let own = map[camera.index([x, y])];
    let (normal, mut company) = (own.unit_normal(), 0);
    let is_doubtful = u32::from(own.confidence) < rules.doubtful_confidence;
    let needed = if is_doubtful { rules.min_doubtful_company } else { rules.min_company };
    // In units of the depth of the point, its plane has this distance from the camera.
    let distance = normal.dot(&camera.ray(Vector2::new(x, y).cast()));
    let gradient = normal.xy().component_div(&camera.focal);
    for down in (-COMPANY_REACH..=COMPANY_REACH).step_by(2) {
        for across in (-COMPANY_REACH..=COMPANY_REACH).step_by(2) {
            if camera.has([x + across, y + down]) {
                let other = map[camera.index([x + across, y + down])].inverse_depth;
                let along_normal =
                    (distance + gradient.dot(&Vector2::new(across, down).cast())) * own.inverse_depth;
                let limit = MAX_COMPANY_SLOPE * (across.abs() + down.abs()) as f32 / camera.focal.x;
                company += i32::from((along_normal - distance * other).abs() < limit * other);
            }
        }
        if company >= needed {
            return true;
        }
    }
    false
}
