//! `transforms.json`, with the photos as ideal pinhole cameras would have taken them.

use std::path::Path;

use nalgebra::{Vector2, Vector3};
use tiepoint_geometry::{CameraModel, Intrinsics};
use tiepoint_image::bilinear::{Cell, interpolate};
use tiepoint_io::{Folder, OutputFolder, PhotoFile, StagedFile, TransformsFrame};
use tiepoint_matching::block::MAX_PHOTO_PIXELS;

use super::SfmGroup;
use super::graph::{MatchedBlock, by_name};
use super::outputs::for_each_photo;
use crate::jobs::run::Run;
use crate::{Image, Result};

pub(super) const TRANSFORMS: &str = "transforms.json";
const POINTS: &str = "undistorted/points.ply";
/// The focal length grows by this factor, at most so many times, until the photo fills the picture.
const ZOOM_STEP: f64 = 1.002;
const MAX_ZOOM_STEPS: i32 = 500;
/// Each edge of the picture is tested at this many places and one more.
const EDGE_STEPS: usize = 32;

/// Writes it for a `group`, in the model's own coordinates, which stay small.
pub(super) fn write_transforms(
    run: &mut Run,
    output: &OutputFolder,
    folder: &Folder,
    block: &MatchedBlock,
    group: &SfmGroup,
) -> Result<Vec<StagedFile>> {
    let (model, photos) = (&group.model, by_name(folder));
    let pinholes: Vec<_> = model.cameras.iter().map(pinhole).collect();
    let (images, panoramas): (Vec<_>, Vec<_>) = model
        .images
        .iter()
        .partition(|image| model.cameras[image.camera].model() != CameraModel::Equirectangular);
    let count = panoramas.len();
    run.warnings.extend(
        panoramas
            .first()
            .map(|first| format!("{TRANSFORMS} leaves out panoramas: {count}, such as {}", first.name)),
    );
    // Nerfstudio wants a mask for every photo or for none.
    let has_masks = block.colours.values().any(|photo| photo.is_masked);
    let frames: Vec<_> = images
        .iter()
        .map(|image| TransformsFrame {
            file_path: format!("undistorted/images/{}", as_jpeg(&image.name)),
            mask_path: has_masks.then(|| format!("undistorted/masks/{}.png", image.name)),
            pinhole: pinholes[image.camera],
            camera_from_world: image.camera_from_world,
        })
        .collect();
    let sizes = frames.iter().map(|frame| frame.pinhole.size()).collect();
    run.context.stage("undistort", || {
        let write = |index: usize| {
            let image = images[index];
            write_frame(output, photos[image.name.as_str()], &model.cameras[image.camera], &frames[index])
        };
        let mut files: Vec<_> =
            for_each_photo(&run.context, "undistort", sizes, write)?.into_iter().flatten().collect();
        files.push(output.stage(
            tiepoint_io::write_cloud(&output.output(POINTS.as_ref()), &group.cloud_from([0.0; 3]))?.0,
        )?);
        files.push(output.stage(tiepoint_io::write_transforms(
            &output.output(TRANSFORMS.as_ref()),
            &frames,
            POINTS,
        )?)?);
        Ok(files)
    })
}

/// Any other extension stays in the name, so that `a.png` and `a.tif` remain two files.
fn as_jpeg(name: &str) -> String {
    let is_jpeg = [".jpg", ".jpeg"].iter().any(|extension| name.to_lowercase().ends_with(extension));
    if is_jpeg { name.into() } else { format!("{name}.jpg") }
}

/// A camera of the same size with square pixels, and with its principal point in the middle, as Gaussian splatting
/// assumes. Its focal length is that of `camera`, or as much longer as leaves no part of its picture empty.
fn pinhole(camera: &Intrinsics) -> Intrinsics {
    let size = Vector2::from(camera.size()).cast::<f64>();
    let zoomed = |step: i32| {
        let focal = camera.calibration().m11 * ZOOM_STEP.powi(step);
        Intrinsics::new(CameraModel::SimplePinhole, camera.size(), &[focal, size.x / 2.0, size.y / 2.0])
    };
    let shares = (0..=EDGE_STEPS).map(|step| step as f64 / EDGE_STEPS as f64);
    let edges = shares.flat_map(|share| [[share, 0.0], [share, 1.0], [0.0, share], [1.0, share]]);
    let centres =
        edges.map(|shares| Vector2::from(shares).component_mul(&size.add_scalar(-1.0)).add_scalar(0.5));
    let is_filled = |pinhole: &Intrinsics| {
        let is_inside = |pixel| camera.contains(&pixel);
        centres.clone().all(|centre| source_pixel(camera, pinhole, centre).is_some_and(is_inside))
    };
    (0..MAX_ZOOM_STEPS).map(zoomed).find(is_filled).unwrap_or_else(|| zoomed(MAX_ZOOM_STEPS))
}

/// Where `camera` shows what the `pinhole` shows at `pixel`.
fn source_pixel(camera: &Intrinsics, pinhole: &Intrinsics, pixel: Vector2<f64>) -> Option<Vector2<f64>> {
    let &[focal, centre_x, centre_y] = pinhole.parameters() else { return None };
    camera.project(&Vector3::new(pixel.x - centre_x, pixel.y - centre_y, focal))
}

fn write_frame(
    output: &OutputFolder,
    file: &PhotoFile,
    camera: &Intrinsics,
    frame: &TransformsFrame,
) -> Result<Vec<StagedFile>> {
    let photo = file.read(MAX_PHOTO_PIXELS, true)?;
    let (colours, valid, [width, height]) = (photo.colours(), photo.image.validity(), frame.pinhole.size());
    let (mut pixels, mut mask) = (vec![[0_u8; 3]; width * height], vec![0_u8; width * height]);
    for (index, (pixel, kept)) in pixels.iter_mut().zip(&mut mask).enumerate() {
        let centre = Vector2::new(index % width, index / width).cast::<f64>().add_scalar(0.5);
        let Some(source) = source_pixel(camera, &frame.pinhole, centre) else { continue };
        let cell =
            Cell::clamped([photo.image.width(), photo.image.height()], source.add_scalar(-0.5).cast().into());
        let corners = cell.corners(&colours).map(|colour| Vector3::from(colour).cast::<f32>());
        *pixel = interpolate(corners, cell.fractions).map(|level| (level + 0.5) as u8).into();
        *kept = if valid.as_ref().is_none_or(|valid| cell.corners(valid) == [true; 4]) { u8::MAX } else { 0 };
    }
    let write = |name: &str, bands: usize, levels: Vec<u8>| {
        let image = Image::new(width, height, bands, levels)?;
        output.stage(tiepoint_io::write_image(&output.output(Path::new(name)), &image)?.0)
    };
    let mask = frame.mask_path.as_ref().map(|name| write(name, 1, mask));
    mask.into_iter().chain([write(&frame.file_path, 3, pixels.into_flattened())]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_lens_that_would_leave_the_corners_empty_is_zoomed() {
        let focal = |k| {
            pinhole(&Intrinsics::new(CameraModel::SimpleRadial, [800, 600], &[500.0, 400.0, 300.0, k]))
                .parameters()[0]
        };
        assert_eq!([focal(0.0), focal(-0.1)], [500.0; 2]);
        // A corner lies 500 pixels out, where r (1 + 0.1 r²) = 1 gives r = 0.9217.
        assert!((focal(0.1) * 0.9217 - 500.0).abs() < 1.5, "{}", focal(0.1));
    }
}
