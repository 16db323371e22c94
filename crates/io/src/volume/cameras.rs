//! Calibrated cameras, from a Middlebury file or a COLMAP model.

use std::path::{Path, PathBuf};

use tiepoint_core::Result;
use tiepoint_geometry::Camera;
use tiepoint_scene::PosedImage;

use crate::colmap::model::{ModelFiles, check_count};
use crate::problem::{Problem, Reading};
use crate::text::{Row, quoted};

/// K, R and t.
const MIDDLEBURY_NUMBERS: usize = 21;

/// The files that [`read_cameras`] reads for `path`: that one, or the two of a COLMAP model.
pub fn camera_files(path: &Path) -> Vec<PathBuf> {
    ModelFiles::find(path).map_or_else(|| vec![path.to_owned()], |files| vec![files.cameras, files.images])
}

/// Reads a Middlebury file, or the COLMAP model that `path` is the folder or a file of.
///
/// A model may be text or binary. A folder that has both is refused unless they agree.
pub fn read_cameras(path: &Path) -> Result<Vec<Camera>> {
    let Some(files) = ModelFiles::find(path) else {
        return read_middlebury(path).map_err(|problem| problem.about(path));
    };
    let model = files.read_poses()?;
    let posed = |image: PosedImage| {
        let intrinsics = &model.cameras[image.camera];
        intrinsics.posed(image.name, &image.camera_from_world).ok_or_else(|| {
            let feature = format!("the camera model {}", quoted(intrinsics.model().name().as_bytes()));
            Problem::unsupported(feature, "undistort the photos first").about(&files.cameras)
        })
    };
    model.images.into_iter().map(posed).collect()
}

fn read_middlebury(path: &Path) -> Reading<Vec<Camera>> {
    let mut cameras = Vec::new();
    Row::for_each(path, MIDDLEBURY_NUMBERS, |row| {
        // Other lines are the count of cameras, a title or the columns' names.
        if row.cells.iter().skip(1).filter(|cell| row.is_number(cell)).count() >= 4 {
            cameras.push(middlebury_camera(row)?);
        }
        check_count(cameras.len())
    })?;
    let none = "has no cameras; give a line for each photo with its name and the 21 numbers of K, R and t, or a COLMAP model";
    if cameras.is_empty() { Err(Problem::Mistyped(none.into())) } else { Ok(cameras) }
}

fn middlebury_camera(row: &Row) -> Reading<Camera> {
    let (name, cells) = row.cells.split_at(row.cells.len().saturating_sub(MIDDLEBURY_NUMBERS));
    if name.is_empty() || name.len() > 1 && row.is_number(name[name.len() - 1]) {
        let numbers = row.cells.len() - 1;
        return Err(row.wrong(format_args!(
            "has {numbers} cells after its name, not the {MIDDLEBURY_NUMBERS} of K, R and t; a COLMAP model needs both \
             cameras.txt and images.txt"
        )));
    }
    let numbers = row.numbers(cells)?;
    let intrinsics = [0, 3, 6].map(|start| [0, 1, 2].map(|column| numbers[start + column]));
    let pose =
        [0, 1, 2].map(|axis| [9 + 3 * axis, 10 + 3 * axis, 11 + 3 * axis, 18 + axis].map(|at| numbers[at]));
    Ok(Camera::new(Row::name(name), intrinsics, pose))
}
