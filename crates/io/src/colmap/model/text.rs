//! The text form of a COLMAP model.

use std::path::Path;

use tiepoint_geometry::{CameraModel, Intrinsics};

use super::check_count;
use super::draft::{Draft, known_model};
use crate::problem::Reading;
use crate::text::Row;

/// The fewest numbers in a line of each file.
const CAMERA_NUMBERS: usize = 5;
const POINT_NUMBERS: usize = 7;
const KEYPOINT_NUMBERS: usize = 3;

/// Titles and the names of columns do not.
fn starts_with_number(row: &Row) -> bool {
    row.cells.first().is_some_and(|cell| row.is_number(cell))
}

pub fn read_cameras(path: &Path, draft: &mut Draft) -> Reading<()> {
    Row::for_each(path, CAMERA_NUMBERS, |row| {
        let ([id, name, cells @ ..], true) = (&row.cells[..], starts_with_number(row)) else { return Ok(()) };
        let model = known_model(str::from_utf8(name).ok().and_then(CameraModel::from_name), name)?;
        let numbers = row.numbers(cells)?;
        if numbers.len() != 2 + model.parameter_count() {
            let (name, parameters) = (model.name(), model.parameter_names());
            return Err(row.wrong(format_args!("must give the width, height and {parameters} of {name}")));
        }
        let intrinsics = Intrinsics::new(model, [numbers[0] as usize, numbers[1] as usize], &numbers[2..]);
        draft.add_camera(row.numbers(&[id])?[0] as u64, intrinsics).map_err(|fault| row.wrong(fault))?;
        check_count(draft.model.cameras.len())
    })
}

pub fn read_points(path: &Path, draft: &mut Draft) -> Reading<()> {
    Row::for_each(path, POINT_NUMBERS, |row| {
        if !starts_with_number(row) {
            return Ok(());
        }
        let cells = row.cells.get(..POINT_NUMBERS);
        let numbers =
            row.numbers(cells.ok_or_else(|| row.wrong("must give POINT3D_ID, X, Y, Z, R, G and B"))?)?;
        let colour = [4, 5, 6].map(|column| numbers[column] as u8);
        draft.add_point(numbers[0] as u64, &numbers[1..4], colour).map_err(|fault| row.wrong(fault))
    })
}

pub fn read_images(path: &Path, draft: &mut Draft) -> Reading<()> {
    Row::for_each(path, KEYPOINT_NUMBERS, |row| {
        if !starts_with_number(row) {
            return Ok(());
        }
        // The line of an image's keypoints may be blank or gone, so it is known by its triples.
        if row.cells.len() % KEYPOINT_NUMBERS == 0 && row.is_number(row.cells[row.cells.len() - 1]) {
            return if draft.has_points() { read_keypoints(row, draft) } else { Ok(()) };
        }
        if row.cells.len() < 10 {
            return Err(row.wrong("must give IMAGE_ID, QW, QX, QY, QZ, TX, TY, TZ, CAMERA_ID and NAME"));
        }
        let (numbers, name) = (row.numbers(&row.cells[1..9])?, Row::name(&row.cells[9..]));
        draft.add_image(name, numbers[7] as u64, &numbers).map_err(|fault| row.wrong(fault))?;
        check_count(draft.model.images.len())
    })
}

fn read_keypoints(row: &Row, draft: &mut Draft) -> Reading<()> {
    for (feature, &[x, y, point]) in row.numbers(&row.cells)?.as_chunks().0.iter().enumerate() {
        // A keypoint without a point has -1.
        if point >= 0.0 {
            draft.add_keypoint(feature, [x, y], point as u64);
        }
    }
    Ok(())
}
