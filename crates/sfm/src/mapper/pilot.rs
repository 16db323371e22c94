//! Calibrating a camera on a few of its photos, before a large group is solved.
//!
//! Distortion that is not allowed for bends the rough poses into a dome. Bundle adjustment straightens a small dome in a
//! few steps, but that of a long flight line only in hundreds.

use tiepoint_core::{Context, Error, Result};
use tiepoint_geometry::Intrinsics;
use tiepoint_scene::{Calibration, InitialCamera};

use super::block::Block;
use super::group::Group;
use super::lenses::{focal_length, is_adjustable, is_fisheye, refocused};
use super::terms::could_be_stated;

/// A pilot has so many photos, and counts if so many are registered.
const PHOTOS: usize = 12;
const MIN_REGISTERED: usize = 9;
/// A camera gets one if it has at least so many photos.
const MIN_GROUP: usize = 32;

/// Improves the cameras of a `group` that many photos share.
pub fn calibrate(context: &Context, group: &mut Group) -> Result<()> {
    let mut photos = vec![0; group.cameras.len()];
    group.images.iter().for_each(|image| photos[image.camera] += 1);
    for camera in (0..photos.len()).filter(|&camera| photos[camera] >= MIN_GROUP) {
        let initial = group.cameras[camera];
        if !is_adjustable(&initial) {
            continue;
        }
        let members = group.best_tied(PHOTOS, |image| image.camera == camera);
        let Some(pilot) = group.split(|image| members.contains(&image)).into_iter().next() else { continue };
        match Block::new(context, &pilot, &pilot).and_then(Block::with_converged_lenses) {
            Ok(block) if block.len() >= MIN_REGISTERED => {
                group.cameras[camera] = improved(initial, &block.model.cameras[0])
            }
            Ok(_) | Err(Error::Refused(_)) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// The `adjusted` camera, but with the focal length of the tags where that could be right, since few photos fix it poorly.
fn improved(initial: InitialCamera, adjusted: &Intrinsics) -> InitialCamera {
    let (stated, found) = (focal_length(&initial.intrinsics), focal_length(adjusted));
    if !could_be_stated(&initial, found) || is_fisheye(adjusted) != is_fisheye(&initial.intrinsics) {
        return InitialCamera { intrinsics: *adjusted, calibration: Calibration::Guessed, ..initial };
    }
    InitialCamera { intrinsics: refocused(adjusted, stated / found), ..initial }
}
